/* How many rows an operator gives, from what the sources know and from rules of thumb. */
#pragma once

#include "plan/walk.h"

typedef struct {
    field_estimate values;
    double table_rows; /* Of where it comes from, before any filter. */
} column_estimate;

typedef struct {
    builder *b;
    column_estimate *columns; /* By id. */
    column_set read;          /* Those that a filter, a join or a grouping may ask about. */
    bool has_recursion;
} estimator;

estimator estimator_new(builder *b, const query_plan *query);
/* Sets its `estimated_rows`, to 1 at least, and what is known of its columns. Its inputs have theirs already. */
void estimate_node(estimator *est, plan *node);
/* The share of rows that meet all the conditions. */
double estimate_share(const estimator *est, expr *const *conditions, size_t count);
/* What is known of a value; its `distinct_count` is never 0. */
column_estimate estimate_value(const estimator *est, const expr *value);
