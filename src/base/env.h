/* What every part of a running statement shares. Any thread may use it. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/mem.h"

#define DEFAULT_BATCH_ROWS 2048

typedef struct {
    unsigned thread_count;
    uint32_t batch_rows; /* The most rows that a source puts in a batch; never above DEFAULT_BATCH_ROWS. */
    size_t chunk_bytes;  /* Text files are cut into morsels of this size; tests go as low as 1. */
    size_t sample_bytes; /* About how much of a text source is read to guess its types. */
    bool maps_files;     /* The host handles SIGBUS, so files may be mapped. */
    bool optimizes;
} settings;

typedef struct {
    mem_budget *budget;
    struct pool *pool;
    struct notices *notices;
    settings settings;
    int64_t started_us; /* What now() returns. */
    atomic_bool is_cancelled;
    _Atomic uint64_t work_done, work_total; /* Of the current pass over the input, in any one unit. */
} query_env;

static inline fletch_status env_check_cancel(const query_env *env, fletch_error *err) {
    bool is_cancelled = atomic_load_explicit(&env->is_cancelled, memory_order_relaxed);
    return is_cancelled ? err_set(err, FLETCH_CANCELLED, "cancelled") : FLETCH_OK;
}

static inline void env_begin_work(query_env *env, uint64_t total) {
    env->work_done = 0;
    env->work_total = total;
}

static inline void env_add_work(query_env *env, uint64_t amount) {
    atomic_fetch_add_explicit(&env->work_done, amount, memory_order_relaxed);
}
