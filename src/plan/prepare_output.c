#include "function/cast.h"
#include "plan/plan.h"

void plan_prepare_output(builder *b, query_plan *query) {
    plan *compute = NULL;
    field *fields = NULL;
    size_t count = query->outputs.count;
    for (size_t i = 0; i < count; i++) {
        expr **output = &query->outputs.items[i], *shown = expr_for_output(b, *output);
        if (shown == *output) continue;
        if (!compute) {
            query->root = compute = plan_new(b, PLAN_COMPUTE, query->root);
            fields = memcpy(BLD_NEW(b, field, count), query->columns->fields, count * sizeof *fields);
            query->columns = type_struct(b, fields, count);
        }
        *output = plan_compute(b, query, compute, shown, fields[i].name);
        fields[i].type = shown->type;
    }
}
