/* The optimizer's rules, each in a file of its own. A rule is shown every node, from the bottom up, and returns the
 * node that takes its place. */
#pragma once

#include "plan/plan.h"

plan *rule_push_fields(builder *b, query_plan *query, plan *node);
plan *rule_push_filters(builder *b, query_plan *query, plan *node);
plan *rule_top_n(builder *b, query_plan *query, plan *node);
