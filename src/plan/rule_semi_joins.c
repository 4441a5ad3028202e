/* A subquery that only a WHERE tests needs no column: its join can drop the rows itself. */
#include "plan/rules.h"

static void count_read(const expr *column, void *counts) { ((size_t *)counts)[column->column]++; }

static plan *count_reads(builder *b, plan *node, void *counts) {
    plan_visit_reads(b, node, count_read, counts);
    for (size_t i = 0; i < node->originals.count; i++) count_read(node->originals.items[i], counts);
    return node;
}

static bool absorb(builder *b, const expr *condition, plan *node, const size_t *read_counts) {
    bool is_negated = expr_is_call_of(condition, "not");
    const expr *mark = is_negated ? condition->args[0] : condition;
    if (mark->kind != EXPR_COLUMN || read_counts[mark->column] != 1) return false;
    while (node->join && node->join->is_dependent && find_column_id(node->outputs, mark->column) < 0)
        node = node->input;
    if (!node->join || find_column_id(node->outputs, mark->column) < 0 || (is_negated && node->join->test))
        return false;
    if (node->join->test) plan_add_condition(b, &node->exprs, node->join->test);
    node->join->kind = is_negated ? JOIN_ANTI : JOIN_SEMI;
    node->join->test = NULL;
    node->outputs.count = 0;
    return true;
}

static plan *absorb_marks(builder *b, plan *node, void *read_counts) {
    if (node->kind != PLAN_FILTER) return node;
    size_t kept = 0;
    for (size_t i = 0; i < node->exprs.count; i++)
        if (!absorb(b, node->exprs.items[i], node->input, read_counts))
            node->exprs.items[kept++] = node->exprs.items[i];
    node->exprs.count = kept;
    return kept ? node : node->input;
}

void rule_semi_joins(builder *b, query_plan *query) {
    size_t *read_counts = BLD_NEW(b, size_t, query->column_id_count);
    plan_rewrite(b, query->root, count_reads, read_counts);
    for (size_t i = 0; i < query->outputs.count; i++) count_read(query->outputs.items[i], read_counts);
    query->root = plan_rewrite(b, query->root, absorb_marks, read_counts);
}
