/* Moves each condition as far down as its columns exist, and into a scan if it gets there.
 *
 * Conditions keep their order, inner queries' first, since an earlier one may be what keeps a later one from failing.
 */
#include "plan/rules.h"

typedef struct {
    const expr_list *defined;
    bool is_found;
} column_search;

static void look_for_column(const expr *column, void *context) {
    column_search *search = context;
    for (size_t i = 0; i < search->defined->count; i++)
        search->is_found |= search->defined->items[i]->column == column->column;
}

static bool can_pass(const expr *condition, const plan *node) {
    if (node->kind != PLAN_COMPUTE && node->kind != PLAN_SORT) return false;
    column_search search = {&node->outputs};
    expr_visit_columns(condition, look_for_column, &search);
    return !search.is_found && !expr_is_volatile(condition);
}

/* Returns the node that now stands where `node` did. */
static plan *push(builder *b, expr *condition, plan *node) {
    if (node->kind == PLAN_SCAN && !expr_has_effects(condition)) {
        LIST_PUSH(b, &node->scan->filters, condition);
        return node;
    }
    if (can_pass(condition, node)) {
        node->input = push(b, condition, node->input);
        return node;
    }
    if (node->kind != PLAN_FILTER) node = plan_new(b, PLAN_FILTER, node);
    LIST_PUSH(b, &node->exprs, condition);
    return node;
}

plan *rule_push_filters(builder *b, query_plan *query UNUSED, plan *node) {
    if (node->kind != PLAN_FILTER) return node;
    plan *result = node->input;
    for (size_t i = 0; i < node->exprs.count; i++) result = push(b, node->exprs.items[i], result);
    return result;
}
