/* What every part of a running statement shares. Any thread may use it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/mem.h"

#define DEFAULT_BATCH_ROWS 2048

typedef struct {
    unsigned thread_count;
    uint32_t batch_rows;   /* The most rows that a source puts in a batch; never above DEFAULT_BATCH_ROWS. */
    size_t chunk_bytes;    /* Text files are cut into morsels of this size; tests go as low as 1. */
    size_t sample_bytes;   /* About how much of a text source is read to guess its types. */
    uint32_t segment_rows; /* The most in one file of a table on disk. */
    bool maps_files;       /* The host handles SIGBUS, so files may be mapped. */
    bool optimizes;
    uint8_t null_order; /* Where NULLs sort unless a query says: bit 0 is set for first when ascending, bit 1 when
                           descending. */
    bool sorts_descending;
    bool divides_integers; /* `/` is `//`. */
    bool orders_by_literals;
    bool preserves_order; /* Only a permission to lose it, of which no use is made. */
    bool reports_progress;
    const struct time_zone *zone; /* NULL for UTC. */
    bool forces_spill;            /* For tests: operators use temporary files however little they hold. */
    uint64_t cold_cache_bytes;
    size_t query_memory_bytes;             /* What a restricted connection may use of the budget; 0 for half. */
    const struct permissions *permissions; /* NULL if the connection is not restricted. */
    char temp_directory[512];              /* Empty for the system's. */
} settings;

/* How a connection's statements and its user reach each other. */
typedef struct {
    _Atomic uint64_t cancel_count;
    _Atomic double progress;
    atomic_bool has_progress_handler;
    fletch_progress_handler progress_handler; /* These two change under process_lock. */
    void *progress_context;
} query_host;

typedef struct {
    mem_budget *budget;
    struct pool *pool;
    struct notices *notices;
    struct database_folder *folder; /* Of the database, if that is on disk. */
    settings settings;
    int64_t started_us;                  /* What now() returns. */
    const struct batch *parameters;      /* One row, or NULL. Only while the statement is bound. */
    const struct type **parameter_types; /* Optional: to be filled. See function/parameter_types.h. */
    struct function_set *functions;      /* The user's own, as they were when the statement began; or NULL. */
    bool cannot_run_twice;               /* Set by the binder, so that no guess is left to be tested by running. */
    bool cannot_start_over;        /* It uses up its input or calls the host, so not even a lost race repeats it. */
    bool reads_clock;              /* Set by the binder, if a constant came from `started_us`. */
    const struct catalog *catalog; /* Optional: what the statement's names mean. Only while it is bound. */
    struct secrets *secrets;       /* Optional: the connection's. */
    struct range_cache *ranges;    /* Optional: what the statement has fetched of URLs, or is about to. */
    query_host *host;              /* Optional. */
    uint64_t cancel_count;         /* The host's, when the statement began. */
    atomic_bool is_cancelled;
    _Atomic pthread_t caller; /* The thread that is in the API. */
    _Atomic uint64_t next_report_ns;
    _Atomic uint64_t work_done, work_total; /* Of the current pass over the input, in any one unit. */
} query_env;

/* For a task that is one of many in parallel, and so starts no more. */
query_env env_for_one_thread(const query_env *env);
/* Makes this thread the one that reports progress. */
void env_enter_call(query_env *env);
void env_report_progress(query_env *env);

static inline fletch_status env_check_cancel(const query_env *env, fletch_error *err) {
    const query_host *host = env->host;
    if (host && host->has_progress_handler) env_report_progress((query_env *)env);
    bool is_cancelled = env->is_cancelled || (host && host->cancel_count != env->cancel_count);
    return is_cancelled ? err_set(err, FLETCH_CANCELLED, "cancelled") : FLETCH_OK;
}

static inline void env_begin_work(query_env *env, uint64_t total) {
    env->work_done = 0;
    env->work_total = total;
    if (env->host) env->host->progress = total ? 0 : -1;
}

static inline void env_add_work(query_env *env, uint64_t amount) {
    uint64_t done = atomic_fetch_add_explicit(&env->work_done, amount, memory_order_relaxed) + amount,
             total = env->work_total;
    if (env->host && total)
        atomic_store_explicit(&env->host->progress, (double)MIN(done, total) / (double)total, memory_order_relaxed);
}
