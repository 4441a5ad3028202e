#include "plan/plan.h"

plan *plan_new(builder *b, plan_kind kind, plan *input) {
    plan *node = BLD_NEW(b, plan, 1);
    *node = (plan){kind, input, .limit = PLAN_NO_LIMIT, .counters = BLD_NEW(b, struct plan_counters, 1)};
    return node;
}

expr *plan_new_column(builder *b, query_plan *query, const type *t, slice name) {
    return expr_column(b, query->column_id_count++, t, name);
}

void plan_constant_table(builder *b, query_plan *query, const type *columns, expr_list cells) {
    assert(columns->field_count > 0);
    *query = (query_plan){plan_new(b, PLAN_VALUES, NULL), .columns = columns};
    for (size_t i = 0; i < columns->field_count; i++)
        LIST_PUSH(b, &query->outputs, plan_new_column(b, query, columns->fields[i].type, columns->fields[i].name));
    query->root->outputs = query->outputs;
    query->root->exprs = cells;
    query->root->row_count = cells.count / columns->field_count;
}
