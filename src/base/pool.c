#include "base/pool.h"

#include "base/pool_wait.h"
#include "base/process.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

#define WORKER_STACK_BYTES (8 * MIB)
#define CLEARED_PIECE_BYTES (2 * MIB)

typedef struct helper {
    pool *owner;
    pthread_t thread;
    unsigned worker;
    pool_job *job; /* While it is in a step. */
    bool is_waiting;
    struct helper *stand_in; /* The next thread that is the same worker. */
} helper;

static _Thread_local helper *this_helper;

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t has_work, job_left;
    pool_job *jobs;
    uint64_t step_count;
    bool is_closing;
    _Atomic uint64_t generation;
    unsigned started_count;
    unsigned worker_count; /* Those that have a thread, and the caller. */
    helper *first_of_worker[POOL_MAX_THREADS];
    helper helpers[POOL_MAX_THREADS - 1];
};

static void start_empty(pool *p) {
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->has_work, NULL);
    pthread_cond_init(&p->job_left, NULL);
    p->jobs = NULL;
    p->step_count = 0;
    p->is_closing = false;
    p->started_count = 0;
    p->worker_count = 1;
    p->generation = process_generation();
}

pool *pool_new(mem_budget *budget) {
    pool *p = mem_alloc(budget, sizeof *p);
    if (!p) return NULL;

    start_empty(p);
    return p;
}

/* A forked child has none of the threads, and one of them may have held the lock. */
static void forget_parent(pool *p) {
    if (p->generation == process_generation()) return;
    process_lock();
    if (p->generation != process_generation()) start_empty(p);
    process_unlock();
}

void pool_free(pool *p) {
    if (!p) return;
    forget_parent(p);
    pthread_mutex_lock(&p->lock);
    p->is_closing = true;
    pthread_cond_broadcast(&p->has_work);
    pthread_mutex_unlock(&p->lock);
    for (unsigned i = 0; i < p->started_count; i++) pthread_join(p->helpers[i].thread, NULL);
    pthread_mutex_destroy(&p->lock);
    pthread_cond_destroy(&p->has_work);
    pthread_cond_destroy(&p->job_left);
    mem_free(p);
}

/* A worker is in one step of a job at a time, and has one thread that does not wait. */
static bool is_free_for(const pool *p, unsigned worker, const pool_job *job) {
    for (const helper *h = p->first_of_worker[worker]; h; h = h->stand_in)
        if (h->job && (h->job == job || !h->is_waiting)) return false;
    return true;
}

/* The job with the fewest helpers, and of those the one that has waited longest, so that statements take turns. */
static pool_job *pick_job(const pool *p, unsigned worker) {
    pool_job *best = NULL;
    for (pool_job *job = p->jobs; job; job = job->next) {
        bool wants_help =
            !job->is_blocked && !job->is_finished && worker < job->worker_count && is_free_for(p, worker, job);
        if (wants_help && (!best || job->active_count < best->active_count ||
                           (job->active_count == best->active_count && job->last_step < best->last_step)))
            best = job;
    }
    return best;
}

static void *help(void *argument) {
    helper *self = this_helper = argument;
    pool *p = self->owner;
    unsigned worker = self->worker;
    pthread_mutex_lock(&p->lock);
    while (!p->is_closing) {
        pool_job *job = pick_job(p, worker);
        if (!job) {
            pthread_cond_wait(&p->has_work, &p->lock);
            continue;
        }
        uint64_t wake_count = job->wake_count;
        self->job = job;
        job->active_count++;
        job->last_step = ++p->step_count;
        pthread_mutex_unlock(&p->lock);
        step_result result = job->step(job, worker);
        pthread_mutex_lock(&p->lock);
        self->job = NULL;
        if (result == STEP_FINISHED) job->is_finished = true;
        if (result == STEP_BLOCKED && wake_count == job->wake_count) job->is_blocked = true;
        if (--job->active_count == 0 && job->is_finished) pthread_cond_broadcast(&p->job_left);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static bool start_helper(pool *p, unsigned worker, helper *others) {
    if (p->started_count == COUNT_OF(p->helpers)) return false;
    helper *next = &p->helpers[p->started_count];
    *next = (helper){p, .worker = worker, .stand_in = others};
    if (!process_start_thread(&next->thread, WORKER_STACK_BYTES, help, next)) return false;
    p->started_count++;
    p->first_of_worker[worker] = next;
    return true;
}

static void start_stand_in(pool *p, unsigned worker) {
    const helper *h = p->first_of_worker[worker];
    while (h && h->is_waiting) h = h->stand_in;
    if (!h) start_helper(p, worker, p->first_of_worker[worker]);
}

static void start_helpers(pool *p, unsigned worker_count) {
    while (p->worker_count < worker_count && start_helper(p, p->worker_count, NULL)) p->worker_count++;
    for (unsigned worker = 1; worker < p->worker_count; worker++) start_stand_in(p, worker);
}

static void set_waiting(bool is_waiting) {
    helper *self = this_helper;
    if (!self) return;
    pool *p = self->owner;
    pthread_mutex_lock(&p->lock);
    self->is_waiting = is_waiting;
    if (is_waiting && p->jobs->next) {
        start_stand_in(p, self->worker);
        pthread_cond_broadcast(&p->has_work);
    }
    pthread_mutex_unlock(&p->lock);
}

void pool_begin_wait(void) { set_waiting(true); }
void pool_end_wait(void) { set_waiting(false); }

void pool_start(pool *p, pool_job *job) {
    forget_parent(p);
    pthread_mutex_lock(&p->lock);
    job->active_count = 0;
    job->last_step = p->step_count;
    job->is_blocked = job->is_finished = false;
    job->next = p->jobs;
    p->jobs = job;
    if (job->worker_count > 1) {
        start_helpers(p, job->worker_count);
        pthread_cond_broadcast(&p->has_work);
    }
    pthread_mutex_unlock(&p->lock);
}

void pool_wake(pool *p, pool_job *job) {
    pthread_mutex_lock(&p->lock);
    job->wake_count++;
    if (job->is_blocked) pthread_cond_broadcast(&p->has_work);
    job->is_blocked = false;
    pthread_mutex_unlock(&p->lock);
}

void pool_stop(pool *p, pool_job *job) {
    pthread_mutex_lock(&p->lock);
    job->is_finished = true;
    while (job->active_count) pthread_cond_wait(&p->job_left, &p->lock);
    pool_job **link = &p->jobs;
    while (*link && *link != job) link = &(*link)->next;
    if (*link) *link = job->next;
    pthread_mutex_unlock(&p->lock);
}

typedef struct {
    pool_job job;
    query_env *env;
    pool_task task;
    pool_item_task item_task;
    void *context;
    size_t item_count;
    atomic_size_t next_item;
    atomic_bool has_failed;
    size_t failed_item; /* With `err`, guarded by the pool's lock. */
    fletch_error *err;
} loop;

static step_result step_loop(pool_job *job, unsigned worker) {
    loop *l = (loop *)job;
    size_t item = l->next_item++;
    if (l->has_failed || item >= l->item_count) return STEP_FINISHED;
    fletch_error err;
    bool is_done = false;
    fletch_status status = env_check_cancel(l->env, &err);
    if (status == FLETCH_OK)
        status = l->task ? l->task(l->context, worker, &is_done, &err) : l->item_task(l->context, item, worker, &err);
    if (status == FLETCH_OK) return is_done ? STEP_FINISHED : STEP_WORKED;
    pthread_mutex_lock(&l->env->pool->lock);
    if (!l->has_failed || item < l->failed_item) {
        *l->err = err;
        l->failed_item = item;
    }
    l->has_failed = true;
    pthread_mutex_unlock(&l->env->pool->lock);
    return STEP_FINISHED;
}

static fletch_status run_loop(loop *l, size_t worker_count) {
    l->job.step = step_loop;
    l->job.worker_count = (unsigned)MIN(worker_count, l->env->settings.thread_count);
    pool_start(l->env->pool, &l->job);
    while (step_loop(&l->job, 0) == STEP_WORKED) continue;
    pool_stop(l->env->pool, &l->job);
    return l->has_failed ? l->err->status : FLETCH_OK;
}

fletch_status pool_repeat(query_env *env, size_t worker_count, pool_task task, void *context, fletch_error *err) {
    loop l = {.env = env, .task = task, .context = context, .item_count = SIZE_MAX, .err = err};
    return run_loop(&l, worker_count);
}

fletch_status pool_for_each(query_env *env, size_t count, pool_item_task task, void *context, fletch_error *err) {
    loop l = {.env = env, .item_task = task, .context = context, .item_count = count, .err = err};
    return run_loop(&l, count);
}

static fletch_status clear_piece(void *context, size_t index, UNUSED unsigned worker, UNUSED fletch_error *err) {
    slice rest = slice_after(*(const slice *)context, index * CLEARED_PIECE_BYTES);
    memset((char *)rest.data, 0, MIN(rest.size, CLEARED_PIECE_BYTES));
    return FLETCH_OK;
}

fletch_status pool_alloc_zeroed(query_env *env, arena *mem, size_t size_bytes, void **out, fletch_error *err) {
    if (!(*out = arena_alloc(mem, size_bytes))) return err_nomem(err);
    size_t piece_count = (size_bytes + CLEARED_PIECE_BYTES - 1) / CLEARED_PIECE_BYTES;
    return pool_for_each(env, piece_count, clear_piece, &(slice){*out, size_bytes}, err);
}

void pool_pause(unsigned *round) {
    enum { SPIN_ROUNDS = 200, YIELD_ROUNDS = 4000, SHORT_SLEEP_ROUNDS = 4200 };
    unsigned waited = (*round)++;
    if (waited < SPIN_ROUNDS) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("isb"); /* On most cores `yield` takes no time at all. */
#endif
    } else if (waited < YIELD_ROUNDS) {
        sched_yield();
    } else {
        nanosleep(&(struct timespec){.tv_nsec = waited < SHORT_SLEEP_ROUNDS ? 50000 : 2000000}, NULL);
    }
}
