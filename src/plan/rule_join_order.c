/* Orders the joins, and picks the side of each that becomes its table. A node that has an estimate is done. */
#include "plan/join_graph.h"
#include "plan/rules.h"

/* A semi join that streams its left side is cheaper for each row, and needs only the distinct keys of the right. */
#define SEMI_SWAP_RATIO 2

/* One that scans cannot be filtered by goes down only if its right side is this much smaller than the table. */
#define SINKING_RATIO 16

static plan *order(estimator *est, plan *node);

static bool is_free_inner(const plan *node) {
    return node->join && node->join->kind == JOIN_INNER && !node->join->is_asof && !node->join->keeps_order &&
           node->estimated_rows == 0;
}

typedef struct {
    LIST_OF(graph_table) tables;
    expr_list conditions;
    size_t join_count;
} region;

static bool is_changing(const estimator *est, plan *node) {
    return est->has_recursion && plan_is_changing(est->b, node);
}

static void collect(estimator *est, plan *node, region *r) {
    if (!is_free_inner(node) || r->join_count + 1 == JOIN_GRAPH_MAX_TABLES) {
        node = order(est, node);
        LIST_PUSH(est->b, &r->tables, (graph_table){node, is_changing(est, node)});
        return;
    }
    r->join_count++;
    collect(est, node->input, r);
    collect(est, node->right, r);
    for (size_t i = 0; i < node->exprs.count; i++) LIST_PUSH(est->b, &r->conditions, node->exprs.items[i]);
}

static bool reads_nothing_of(builder *b, plan *join, const plan *side) {
    return !plan_reads_any(b, join, plan_column_set(b, side));
}

/* A semi join with a small right side is a filter, and goes down to the one table that it is about. */
static plan *sink_semi_join(estimator *est, plan *node) {
    plan **place = &node->input;
    while (is_free_inner(*place) ||
           ((*place)->join && !join_gives_right((*place)->join->kind) && (*place)->estimated_rows == 0 &&
            !plan_reads_any(est->b, node, column_set_of(est->b, (*place)->outputs)))) {
        if (reads_nothing_of(est->b, node, (*place)->right))
            place = &(*place)->input;
        else if (reads_nothing_of(est->b, node, (*place)->input))
            place = &(*place)->right;
        else
            break;
    }
    if (place == &node->input || is_free_inner(*place)) return node;
    *place = order(est, *place);
    bool is_plain_filter = node->join->kind == JOIN_SEMI && node->exprs.count == 1;
    if (node->right->estimated_rows * (is_plain_filter ? 1 : SINKING_RATIO) > (*place)->estimated_rows) return node;
    plan *top = node->input;
    node->input = *place;
    *place = order(est, node);
    return top;
}

static void choose_sides(const estimator *est, plan *node) {
    static const join_kind swapped[] = {
        [JOIN_LEFT] = JOIN_RIGHT,      [JOIN_RIGHT] = JOIN_LEFT,      [JOIN_FULL] = JOIN_FULL,
        [JOIN_SEMI] = JOIN_RIGHT_SEMI, [JOIN_ANTI] = JOIN_RIGHT_ANTI, [JOIN_RIGHT_ANTI] = 0};
    plan_join *join = node->join;
    if (!swapped[join->kind] || join->keeps_order || join->is_asof) return;
    plan *left = node->input;
    double ratio = join_gives_right(join->kind) ? 1 : SEMI_SWAP_RATIO;
    if (node->right->estimated_rows <= ratio * left->estimated_rows || is_changing(est, left)) return;
    join->kind = swapped[join->kind];
    node->input = node->right;
    node->right = left;
}

static plan *order(estimator *est, plan *node) {
    if (node->estimated_rows > 0) return node;
    if (is_free_inner(node)) {
        region r = {0};
        collect(est, node, &r);
        return join_graph_solve(est, r.tables.items, r.tables.count, r.conditions);
    }
    if (node->join && (node->join->kind == JOIN_SEMI || node->join->kind == JOIN_ANTI) && !node->join->keeps_order) {
        node->right = order(est, node->right);
        plan *top = sink_semi_join(est, node);
        if (top != node) return order(est, top);
    }
    if (node->shared && node->shared->root) node->shared->root = order(est, node->shared->root);
    for (size_t i = 0; i < plan_child_count(node); i++) *plan_child(node, i) = order(est, *plan_child(node, i));
    if (node->join) choose_sides(est, node);
    estimate_node(est, node);
    return node;
}

void rule_join_order(builder *b, query_plan *query) {
    estimator est = estimator_new(b, query);
    query->root = order(&est, query->root);
}
