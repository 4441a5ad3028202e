/* Aggregates that give the first argument of one row: the row that wins by one criterion, or on a tie by a second. */
#pragma once

#include "function/aggregate.h"

typedef enum { PICK_NONE, PICK_LOWEST, PICK_HIGHEST, PICK_SHORTEST_SPELLING } pick_rule;

typedef struct {
    pick_rule rule;
    size_t arg;
} pick_criterion;

/* Completes `call`. Rows are skipped in which any of the first `required_count` arguments is NULL; the criteria must
 * be among those, or never NULL. */
void pick_bind(builder *b, agg_call *call, pick_criterion first, pick_criterion second, size_t required_count);
/* After that: the first argument is not among the required ones after all. */
void pick_keep_null_values(agg_call *call);
