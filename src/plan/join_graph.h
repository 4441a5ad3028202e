/* The cheapest order for a run of inner joins. */
#pragma once

#include "plan/estimate.h"

#define JOIN_GRAPH_MAX_TABLES 64

typedef struct {
    plan *root;       /* It has its estimate. */
    bool is_changing; /* From round to round of a recursion, so that a table of it cannot be kept. */
} graph_table;

/* Joins the tables by the conditions. Each of those reads nothing else. */
plan *join_graph_solve(estimator *est, const graph_table *tables, size_t table_count, expr_list conditions);
