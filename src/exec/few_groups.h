/* With only a few groups, each row's update would wait for the last one's store to the same state. So the rows of each
 * group are marked in a bitmap instead, and an aggregate that skips NULLs takes that as the validity of its argument.
 */
#pragma once

#include "function/aggregate.h"

#define FEW_GROUPS_LIMIT 6

typedef struct {
    char *const *batch_rows; /* That this is about; NULL if they are in too many groups. */
    size_t count;
    char *rows[FEW_GROUPS_LIMIT];
    uint32_t sizes[FEW_GROUPS_LIMIT];
    uint64_t members[FEW_GROUPS_LIMIT][DEFAULT_BATCH_ROWS / 64];
} few_groups;

void few_groups_find(few_groups *groups, char *const *rows, uint32_t row_count);
/* As `agg_class.update`, for a class that `skips_nulls`. */
fletch_status few_groups_update(const few_groups *groups, agg_states states, const vec *args);
