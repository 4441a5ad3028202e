#include "plan/rules.h"

typedef plan *(*rule)(builder *b, plan *node);

static const rule rules[] = {rule_push_filters, rule_top_n};

static plan *apply(builder *b, rule rewrite, plan *node) {
    if (node->input) node->input = apply(b, rewrite, node->input);
    return rewrite(b, node);
}

void plan_optimize(builder *b, query_plan *query) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) query->root = apply(b, rules[i], query->root);
}
