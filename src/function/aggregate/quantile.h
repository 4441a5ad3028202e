/* Quantiles for a caller that can find the value at any rank by itself, as a window can. */
#pragma once

#include "function/aggregate.h"

/* How many values one result is made from; 0 if the call is no quantile. */
size_t quantile_pick_count(const agg_call *call);
/* Their ranks, from 0, among `size` values. */
void quantile_pick_ranks(const agg_call *call, uint32_t size, uint32_t *ranks);
/* Fills each slot of `out`, given its size. `picked` has the `s->count` values for those whose size is not 0. */
fletch_status quantile_emit_picked(const agg_states *s, const vec *picked, const uint32_t *sizes, vec *out);

typedef struct {
    const vec *values;
    uint32_t count; /* Of those that take part; not 0. */
    uint32_t (*row_at)(const void *context, uint32_t rank);
    const void *context;
} ranked_values;

/* Whether the call is `mad`; and its result, from about log2(count) looks at the values. */
bool quantile_is_deviation(const agg_call *call);
void quantile_store_deviation(const ranked_values *all, vec *out, uint32_t slot);
