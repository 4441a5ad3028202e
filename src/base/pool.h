/* The worker threads, shared by all statements of a database.
 *
 * The thread that starts a job is its worker 0 and does the work itself; pool threads only help, as workers 1 and up.
 * So a job for one worker starts no thread, and a thread that cannot be started costs only speed. */
#pragma once

#include "base/arena.h"
#include "base/env.h"

#define POOL_MAX_THREADS 1024

typedef struct pool pool;

typedef enum {
    STEP_WORKED,  /* Call again. */
    STEP_BLOCKED, /* Nothing to do until pool_wake. */
    STEP_FINISHED /* Nothing is left to start, though other workers may still be in a step. */
} step_result;

typedef struct pool_job {
    /* Does one bounded piece of work. Runs on many threads at once, each with its own `worker` below `worker_count`. */
    step_result (*step)(struct pool_job *job, unsigned worker);
    unsigned worker_count;
    /* The pool's own. */
    struct pool_job *next;
    unsigned active_count;
    uint64_t wake_count, last_step;
    bool is_blocked, is_finished;
} pool_job;

/* Threads start when a job first needs them. NULL if out of memory. */
pool *pool_new(mem_budget *budget);
void pool_free(pool *p);

/* Lets pool threads step the job, until pool_stop, which waits for those that are in a step. */
void pool_start(pool *p, pool_job *job);
void pool_wake(pool *p, pool_job *job);
void pool_stop(pool *p, pool_job *job);

/* Calls `task` again and again on up to `worker_count` workers, until one sets `*is_done` or fails. */
typedef fletch_status (*pool_task)(void *context, unsigned worker, bool *is_done, fletch_error *err);
fletch_status pool_repeat(query_env *env, size_t worker_count, pool_task task, void *context, fletch_error *err);

/* Calls `task` for each index below `count`, in parallel. Of several failures, the lowest index's is reported. */
typedef fletch_status (*pool_item_task)(void *context, size_t index, unsigned worker, fletch_error *err);
fletch_status pool_for_each(query_env *env, size_t count, pool_item_task task, void *context, fletch_error *err);

/* As ARENA_NEW, but all threads clear it, and so share the faults of its fresh pages. */
fletch_status pool_alloc_zeroed(query_env *env, arena *mem, size_t size_bytes, void **out, fletch_error *err);

/* One round of waiting for another worker that should be done within moments: spins at first, then sleeps. Start
 * `*round` at 0 and call this in a loop that checks the condition. */
void pool_pause(unsigned *round);
