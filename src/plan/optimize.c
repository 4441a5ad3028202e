#include "plan/rules.h"

typedef plan *(*rule)(builder *b, query_plan *query, plan *node);

static const rule rules[] = {rule_push_fields, rule_push_filters, rule_top_n};

static plan *apply(builder *b, query_plan *query, rule rewrite, plan *node) {
    if (node->input) node->input = apply(b, query, rewrite, node->input);
    return rewrite(b, query, node);
}

static bool has_partitions(const query_plan *query) {
    for (size_t i = 0; i < query->scans.count; i++)
        if (query->scans.items[i]->source->class->skip_files) return true;
    return false;
}

/* The files that filters leave decide a table's columns, so that rule is no matter of the setting. */
void plan_optimize(builder *b, query_plan *query) {
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (b->env->settings.optimizes || (rules[i] == rule_push_filters && has_partitions(query)))
            query->root = apply(b, query, rules[i], query->root);
}
