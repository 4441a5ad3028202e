/* A sort under a limit keeps only the rows that the limit can reach. */
#include "plan/rules.h"

plan *rule_top_n(builder *b UNUSED, plan *node) {
    if (node->kind != PLAN_LIMIT || node->limit == PLAN_NO_LIMIT) return node;
    plan *below = node->input;
    while (below->kind == PLAN_COMPUTE) below = below->input;
    if (below->kind == PLAN_SORT) below->limit = MIN(below->limit, node->limit + node->offset);
    return node;
}
