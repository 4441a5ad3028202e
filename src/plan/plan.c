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

plan *plan_new_join(builder *b, join_kind kind, plan *left, plan *right) {
    plan *node = plan_new(b, PLAN_JOIN, left);
    node->right = right;
    node->join = BLD_NEW(b, plan_join, 1);
    node->join->kind = kind;
    return node;
}

void plan_add_condition(builder *b, expr_list *conditions, expr *condition) {
    if (condition->kind != EXPR_AND) LIST_PUSH(b, conditions, condition);
    for (size_t i = 0; condition->kind == EXPR_AND && i < condition->arg_count; i++)
        plan_add_condition(b, conditions, condition->args[i]);
}

plan *plan_new_filter(builder *b, plan *input, expr *condition) {
    plan *filter = plan_new(b, PLAN_FILTER, input);
    plan_add_condition(b, &filter->exprs, condition);
    return filter;
}

expr *plan_compute(builder *b, query_plan *query, plan *compute, expr *value, slice name) {
    expr *output = plan_new_column(b, query, value->type, name);
    LIST_PUSH(b, &compute->exprs, value);
    LIST_PUSH(b, &compute->outputs, output);
    return output;
}

plan *plan_read_shared(builder *b, query_plan *query, shared_plan *shared, expr_list columns) {
    plan *node = plan_new(b, PLAN_SHARED, NULL);
    node->shared = shared;
    for (size_t i = 0; i < columns.count; i++) {
        expr *column = columns.items[i];
        LIST_PUSH(b, &node->originals, column);
        LIST_PUSH(b, &node->outputs, query ? plan_new_column(b, query, column->type, column->name) : column);
    }
    return node;
}
