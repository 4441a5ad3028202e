/* A sort under a limit keeps only the rows that the limit can reach. If its first key comes straight from a scan, it
 * also tells that scan which values still stand a chance. A scan straight under a limit is told that limit. */
#include "io/file.h"
#include "plan/rules.h"
#include "scan/pruning.h"

static void bound_scan(builder *b, plan *sort) {
    if (sort->exprs.count == 0) return;
    const expr *key = sort->exprs.items[0];
    const plan *below = sort->input;
    bool drops_rows = false;
    for (; below->kind == PLAN_COMPUTE || below->kind == PLAN_FILTER; below = below->input) {
        drops_rows |= below->kind == PLAN_FILTER;
        for (size_t i = 0; key->kind == EXPR_COLUMN && i < below->outputs.count; i++)
            if (below->outputs.items[i]->column == key->column) key = below->exprs.items[i];
    }
    if (below->kind != PLAN_SCAN || key->kind != EXPR_COLUMN) return;
    for (size_t i = 0; i < below->scan->columns.count; i++) {
        if (below->scan->columns.items[i].column->column != key->column) continue;
        sort->bound = below->scan->bound = scan_bound_new(b, key->column, key->type, sort->orders[0]);
        below->scan->bound->row_count = drops_rows ? 0 : sort->limit;
        return;
    }
}

static plan *cut_sort(builder *b, plan *node, void *context UNUSED) {
    if (node->kind != PLAN_LIMIT || node->limit == PLAN_NO_LIMIT) return node;
    plan *below = node->input;
    while (below->kind == PLAN_COMPUTE) below = below->input;
    if (below->kind == PLAN_SCAN) below->scan->row_limit = node->limit + node->offset;
    const plan *origin = below;
    while (origin->kind == PLAN_COMPUTE || origin->kind == PLAN_FILTER) origin = origin->input;
    if (origin->kind == PLAN_SCAN) io_may_stop_early(b->env);
    if (below->kind != PLAN_SORT) return node;
    below->limit = MIN(below->limit, node->limit + node->offset);
    bound_scan(b, below);
    return node;
}

void rule_top_n(builder *b, query_plan *query) { plan_rewrite(b, query->root, cut_sort, NULL); }
