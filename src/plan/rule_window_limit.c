/* Under `row_number() <= k` or `rank() <= k`, a window may drop each partition's later rows as they come in. The filter
 * stays, since it need not drop them all. */
#include "plan/rules.h"
#include "plan/window.h"

/* The highest value of `column` that the condition lets through, or 0 if it is no such bound. */
static uint64_t upper_bound(const expr *condition, const expr *column) {
    bool is_between = expr_is_call_of(condition, "between");
    bool is_strict = expr_is_call_of(condition, "<") || expr_is_call_of(condition, ">");
    bool is_equal = expr_is_call_of(condition, "=");
    bool is_first = is_between || is_equal || expr_is_call_of(condition, "<") || expr_is_call_of(condition, "<=");
    bool is_second = is_equal || expr_is_call_of(condition, ">") || expr_is_call_of(condition, ">=");
    const expr *bound = is_first && expr_equal(condition->args[0], column)    ? condition->args[1 + is_between]
                        : is_second && expr_equal(condition->args[1], column) ? condition->args[0]
                                                                              : NULL;
    if (!bound || !expr_is_constant(bound) || expr_is_null(bound) || bound->type->id != TYPE_BIGINT) return 0;
    return (uint64_t)(MAX(VEC_AT(&bound->value, int64_t, 0), 1 + is_strict) - is_strict);
}

/* Rows that are dropped come after those that are shown, and no such function looks ahead. */
static bool only_ranks(const plan_window *window) {
    for (size_t i = 0; i < window->calls.count; i++)
        if (window->calls.items[i].kind > WINDOW_DENSE_RANK || window->calls.items[i].arg_order) return false;
    return true;
}

static plan *limit_window(builder *b UNUSED, plan *node, void *context UNUSED) {
    if (node->kind != PLAN_FILTER) return node;
    plan *below = node->input;
    while (below->kind == PLAN_COMPUTE) below = below->input;
    plan_window *window = below->window;
    if (!window || !only_ranks(window)) return node;
    for (size_t i = 0; i < window->calls.count; i++) {
        window_kind kind = window->calls.items[i].kind;
        for (size_t k = 0; kind != WINDOW_DENSE_RANK && k < node->exprs.count; k++) {
            uint64_t bound = upper_bound(node->exprs.items[k], below->outputs.items[i]);
            if (!bound || (window->row_limit && window->row_limit <= bound)) continue;
            window->row_limit = bound;
            window->limits_rank = kind == WINDOW_RANK;
        }
    }
    if (window->is_streamed && window->row_limit) below->limit = window->row_limit;
    return node;
}

void rule_window_limit(builder *b, query_plan *query) { plan_rewrite(b, query->root, limit_window, NULL); }
