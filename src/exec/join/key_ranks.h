/* A whole column of keys as ranks, a batch at a time. */
#pragma once

#include "function/rank.h"

typedef struct {
    uint64_t lowest, highest; /* Of those that are not NULL; the lowest is the higher if all are. */
} rank_range;

/* The ranks of up to DEFAULT_BATCH_ROWS slots from `first`, a multiple of 64. Returns how many. */
static inline uint32_t key_ranks_from(const vec *keys, uint32_t first, uint32_t row_count, uint64_t *out) {
    vec part = vec_window(keys, first, MIN(row_count - first, DEFAULT_BATCH_ROWS));
    ranks_of(&part, part.count, out);
    return part.count;
}

static inline rank_range key_range_of(const vec *keys, uint32_t row_count) {
    rank_range range = {UINT64_MAX, 0};
    uint64_t ranks[DEFAULT_BATCH_ROWS];
    for (uint32_t first = 0, count; first < row_count; first += count) {
        count = key_ranks_from(keys, first, row_count, ranks);
        for (uint32_t i = 0; i < count; i++)
            if (!vec_slot_is_null(keys, first + i))
                range = (rank_range){MIN(range.lowest, ranks[i]), MAX(range.highest, ranks[i])};
    }
    return range;
}

/* Whether a bitmap over the range takes little memory beside the rows, or little at all. */
static inline bool key_range_is_narrow(rank_range range, uint32_t row_count) {
    uint64_t span = range.highest - range.lowest, rows = row_count;
    return range.lowest <= range.highest && span < UINT32_MAX && span <= MAX(64 * rows, MIN(4096 * rows, 32 * MIB));
}
