/* Computes once a join or a grouping that the statement has in several places, if it leaves few of the rows that it
 * reads. It is the usual way to compare a value with its total. */
#include "plan/rules.h"

#define MAX_CANDIDATES 128
#define ROWS_READ_PER_ROW_KEPT 10

/* The columns of a second plan, and those of the first that they stand for. */
typedef struct {
    builder *b;
    expr_list second, first;
} matching;

static void match_columns(matching *m, expr *first, expr *second) {
    LIST_PUSH(m->b, &m->first, first);
    LIST_PUSH(m->b, &m->second, second);
}

static bool same_exprs(const matching *m, expr_list first, expr_list second) {
    for (size_t i = 0; first.count == second.count && i < first.count; i++)
        if (expr_has_effects(first.items[i]) ||
            !expr_equal(first.items[i], expr_substitute(m->b, second.items[i], m->second, m->first)))
            return false;
    return first.count == second.count;
}

static bool same_scan(matching *m, const plan_scan *first, const plan_scan *second) {
    if (first->source != second->source || first->columns.count != second->columns.count ||
        first->wants_whole_records != second->wants_whole_records)
        return false;
    for (size_t i = 0; i < first->columns.count; i++) {
        if (!scan_field_equal(&first->columns.items[i].field, &second->columns.items[i].field)) return false;
        match_columns(m, first->columns.items[i].column, second->columns.items[i].column);
    }
    return same_exprs(m, first->filters, second->filters);
}

static bool same_grouping(matching *m, const grouping *first, const grouping *second) {
    if (!same_exprs(m, first->keys, second->keys) || first->measures.count != second->measures.count) return false;
    for (size_t i = 0; i < first->measures.count; i++) {
        const agg_call *x = &first->measures.items[i].call, *y = &second->measures.items[i].call;
        if (x->function != y->function || x->class != y->class || x->option != y->option || x->data || y->data ||
            x->filter || y->filter || x->is_distinct || y->is_distinct ||
            !same_exprs(m, (expr_list){x->args, x->arg_count}, (expr_list){y->args, y->arg_count}))
            return false;
        match_columns(m, first->measures.items[i].output, second->measures.items[i].output);
    }
    for (size_t i = 0; i < first->keys.count; i++)
        match_columns(m, first->key_outputs.items[i], second->key_outputs.items[i]);
    return true;
}

static bool same_join(const plan_join *first, const plan_join *second) {
    return first->kind == second->kind && first->is_null_aware == second->is_null_aware && !first->is_asof &&
           !second->is_asof && !first->keeps_order && !second->keeps_order;
}

static bool same_plan(matching *m, const plan *first, const plan *second) {
    if (first->kind != second->kind) return false;
    if (first->scan) return same_scan(m, first->scan, second->scan);
    if (first->kind != PLAN_FILTER && first->kind != PLAN_COMPUTE && first->kind != PLAN_AGGREGATE && !first->join)
        return false;
    if (!same_plan(m, first->input, second->input)) return false;
    if (first->join && !(same_join(first->join, second->join) && same_plan(m, first->right, second->right)))
        return false;
    if (first->grouping) return same_grouping(m, first->grouping, second->grouping);
    if (!same_exprs(m, first->exprs, second->exprs)) return false;
    for (size_t i = 0; i < first->outputs.count; i++)
        match_columns(m, first->outputs.items[i], second->outputs.items[i]);
    return true;
}

static double rows_read(plan *node) {
    double rows = node->scan ? node->scan->estimated_rows : 0;
    for (size_t i = 0; i < plan_child_count(node); i++) rows += rows_read(*plan_child(node, i));
    return rows;
}

typedef struct {
    plan *root, **place;
    shared_plan *shared;
} candidate;

typedef LIST_OF(candidate) candidate_list;

static void read_instead(builder *b, candidate *first, plan **place, const matching *m) {
    if (!first->shared) {
        first->shared = BLD_NEW(b, shared_plan, 1);
        *first->shared = (shared_plan){first->root, SLICE("common rows")};
        *first->place = plan_read_shared(b, NULL, first->shared, plan_columns(b, first->root));
    }
    *place = plan_read_shared(b, NULL, first->shared, plan_columns(b, *place));
    for (size_t i = 0; i < (*place)->originals.count; i++)
        (*place)->originals.items[i] = expr_substitute(b, (*place)->originals.items[i], m->second, m->first);
}

/* From the top down, so that the largest common part is found first. */
static void share_repeats(builder *b, plan **place, candidate_list *seen) {
    plan *node = *place;
    if ((node->join || node->grouping) && seen->count < MAX_CANDIDATES && node->estimated_rows > 0 &&
        node->estimated_rows * ROWS_READ_PER_ROW_KEPT <= rows_read(node)) {
        for (size_t i = 0; i < seen->count; i++) {
            matching m = {b};
            if (!same_plan(&m, seen->items[i].root, node)) continue;
            read_instead(b, &seen->items[i], place, &m);
            return;
        }
        LIST_PUSH(b, seen, (candidate){node, place});
    }
    for (size_t i = 0; i < plan_child_count(node); i++) share_repeats(b, plan_child(node, i), seen);
}

void rule_common_plans(builder *b, query_plan *query) { share_repeats(b, &query->root, &(candidate_list){0}); }
