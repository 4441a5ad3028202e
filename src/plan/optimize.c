#include "plan/rules.h"

typedef plan *(*rule)(builder *b, query_plan *query, plan *node);

static const rule rules[] = {rule_push_fields, rule_push_filters, rule_top_n};

static plan *apply(builder *b, query_plan *query, rule rewrite, plan *node) {
    if (node->input) node->input = apply(b, query, rewrite, node->input);
    return rewrite(b, query, node);
}

void plan_optimize(builder *b, query_plan *query) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) query->root = apply(b, query, rules[i], query->root);
}
