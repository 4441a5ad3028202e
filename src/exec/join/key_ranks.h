/* Passes over a whole column of keys, on all threads. */
#pragma once

#include "function/rank.h"

#define ROWS_PER_TASK (16 * DEFAULT_BATCH_ROWS)

static inline size_t key_task_count(uint32_t row_count) { return (row_count + ROWS_PER_TASK - 1) / ROWS_PER_TASK; }

typedef struct {
    uint64_t lowest, highest; /* Of those that are not NULL; the lowest is the higher if all are. */
} rank_range;

/* Up to DEFAULT_BATCH_ROWS slots from `first`, a multiple of 64, and before `end`. */
static inline vec key_batch_from(const vec *keys, uint32_t first, uint32_t end) {
    return vec_window(keys, first, MIN(end - first, DEFAULT_BATCH_ROWS));
}

fletch_status key_range_of(query_env *env, const vec *keys, uint32_t row_count, rank_range *out, fletch_error *err);

/* Whether a bitmap over the range takes little memory beside the rows, or little at all. */
static inline bool key_range_is_narrow(rank_range range, uint32_t row_count) {
    uint64_t span = range.highest - range.lowest, rows = row_count;
    return range.lowest <= range.highest && span < UINT32_MAX && span <= MAX(64 * rows, MIN(4096 * rows, 32 * MIB));
}

typedef struct {
    const vec *keys;
    uint32_t row_count;
    size_t word_count;
    /* Sets the bits of a batch of keys, which starts at row `first`. Any thread. */
    void (*set_bits)(void *context, const vec *part, uint32_t first, uint64_t *words);
    void *context;
} key_bits_job;

/* The words with the bits of all keys, in `mem`. */
fletch_status key_bits_of(query_env *env, key_bits_job job, arena *mem, uint64_t **out, fletch_error *err);
