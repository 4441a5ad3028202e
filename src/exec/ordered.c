#include "exec/ordered.h"

/* Enough for each worker to have a few pieces in hand, yet little enough to be still in the cache when it is read. */
#define WAITING_BYTES_PER_WORKER (4 * MIB)
/* To stay busy, a worker that is not on the morsel that is due must be able to put most of its own aside. */
#define MAX_WAITING_BYTES_PER_WORKER (48 * MIB)
#define PIECE_BYTES MIB
/* Each lane has batches and a piece in hand, so a small budget is better served by fewer of them. */
#define BUDGET_BYTES_PER_LANE (3 * MIB)

/* A lane, and how far it has come. */
typedef struct morsel_run {
    lane *lane;
    morsel_id morsel;
    bool is_in_morsel;
    uint64_t row_count; /* These two count what the morsel has given so far. */
    size_t size_bytes;
    struct morsel_run *next;
} morsel_run;

size_t piece_bytes(const piece *p) { return 4 * KIB + p->bytes.capacity + p->mem.size_bytes + p->other_bytes; }

static void free_pieces(piece *p) {
    while (p) {
        piece *next = p->next;
        arena_release(&p->mem);
        buf_release(&p->bytes);
        mem_free(p);
        p = next;
    }
}

static void release(void *context) {
    ordered_output *o = context;
    for (const morsel_run *run = o->unopened - o->opened_count; run < o->unopened; run++) lane_close(run->lane);
    free_pieces(o->first);
    free_pieces(o->spare);
    pthread_cond_destroy(&o->changed);
    pthread_mutex_destroy(&o->lock);
}

ordered_output *ordered_new(builder *b, const pipeline *p, collector target, uint64_t row_goal) {
    ordered_output *o = BLD_NEW(b, ordered_output, 1);
    *o = (ordered_output){p, target, row_goal, .last_part = UINT32_MAX, .has_ended = row_goal == 0};
    o->unopened = BLD_NEW(b, morsel_run, b->env->settings.thread_count);
    pthread_mutex_init(&o->lock, NULL);
    pthread_cond_init(&o->changed, NULL);
    bld_own(b, release, o);
    return o;
}

static void note_change(ordered_output *o) {
    o->change_count++;
    pthread_cond_broadcast(&o->changed);
}

static size_t waiting_limit_bytes(const ordered_output *o) {
    const query_env *env = o->pipeline->env;
    uint64_t share_bytes = MIN(MAX(o->longest_morsel_bytes, WAITING_BYTES_PER_WORKER), MAX_WAITING_BYTES_PER_WORKER);
    return (size_t)MIN(share_bytes * env->settings.thread_count, mem_limit_bytes(env->budget) / 8);
}

/* With the queue full of later parts, the part that is due must still go on. False if no morsel may start. */
static bool find_room(const ordered_output *o, uint32_t *last_part) {
    size_t limit_bytes = waiting_limit_bytes(o), due_bytes = 0;
    *last_part = o->last_part;
    if (o->waiting_bytes < limit_bytes) return true;
    *last_part = MIN(o->last_part, o->due.part);
    for (const piece *p = o->first; p && p->morsel.part == o->due.part; p = p->next) due_bytes += piece_bytes(p);
    return due_bytes <= limit_bytes;
}

static bool has_due_piece(const ordered_output *o) {
    return o->first && !morsel_comes_before(o->due, o->first->morsel);
}

static bool has_free_lane(const ordered_output *o) {
    size_t fitting_count = MAX(mem_limit_bytes(o->pipeline->env->budget) / BUDGET_BYTES_PER_LANE, 1);
    return o->idle || o->opened_count < MIN(pipeline_worker_count(o->pipeline), fitting_count);
}

/* With the queue full, the earliest paused morsel goes on only if the reader would otherwise wait for ever: it is due,
 * or the one that is due needs its lane. */
static bool may_resume(const ordered_output *o) {
    if (o->waiting_bytes < waiting_limit_bytes(o)) return true;
    if (has_due_piece(o)) return false;
    return !morsel_comes_before(o->due, o->paused->morsel) ||
           (o->busy_count == 0 && (o->is_exhausted || !has_free_lane(o)));
}

/* NULL if nothing may run now. */
static morsel_run *take_run(ordered_output *o, uint32_t *last_part) {
    morsel_run **list = &o->paused;
    if (!o->paused || !may_resume(o)) {
        if (o->is_exhausted || !has_free_lane(o) || !find_room(o, last_part)) return NULL;
        list = &o->idle;
    }
    morsel_run *run = *list;
    if (run)
        *list = run->next;
    else
        o->opened_count++;
    return run ? run : o->unopened++;
}

static void put_run_back(ordered_output *o, morsel_run *run) {
    morsel_run **link = run->is_in_morsel ? &o->paused : &o->idle;
    while (run->is_in_morsel && *link && morsel_comes_before((*link)->morsel, run->morsel)) link = &(*link)->next;
    run->next = *link;
    *link = run;
    o->longest_morsel_bytes = MAX(o->longest_morsel_bytes, run->size_bytes);
}

static void enqueue(ordered_output *o, piece *p) {
    piece *before = o->last;
    while (before && morsel_comes_before(p->morsel, before->morsel)) before = before->previous;
    p->previous = before;
    p->next = before ? before->next : o->first;
    *(before ? &before->next : &o->first) = p;
    *(p->next ? &p->next->previous : &o->last) = p;
    o->waiting_bytes += piece_bytes(p);
    if (p->error.status != FLETCH_OK) o->last_part = MIN(o->last_part, p->morsel.part);
}

typedef struct {
    const ordered_output *output;
    morsel_run *run;
    piece *piece;
} collection;

static fletch_status collect(void *context, evaluator *ev, const batch *in, bool *has_enough, fletch_error *err) {
    const collection *c = context;
    size_t size_before = c->piece->bytes.size;
    fletch_status status = c->output->collector.collect(c->output->collector.context, ev, in, c->piece, err);
    if (status == FLETCH_OK) status = buf_status(&c->piece->bytes, err);
    if (status != FLETCH_OK) c->piece->bytes.size = size_before;
    TRY(status);
    c->piece->row_count += in->row_count;
    c->run->row_count += in->row_count;
    *has_enough = c->run->row_count >= c->output->row_goal;
    return FLETCH_OK;
}

static size_t filled_bytes(const piece *p) {
    return p->bytes.size + (p->mem.size_bytes - p->mem.free_bytes) + p->other_bytes;
}

/* Stops before the batch that would overfill the piece, to judge by the last one, so that its buffer need not grow. */
static fletch_status collect_batches(const ordered_output *o, morsel_run *run, piece *p) {
    size_t limit_bytes = o->collector.piece_bytes;
    if (!limit_bytes) limit_bytes = MIN(PIECE_BYTES, mem_limit_bytes(o->pipeline->env->budget) / 64);
    size_t start_bytes = filled_bytes(p), size_bytes = 0, step_bytes = 0;
    consumer target = {collect, &(collection){o, run, p}};
    while (!p->ends_morsel && size_bytes + step_bytes + step_bytes / 8 < limit_bytes) {
        TRY(lane_step(run->lane, &target, &p->ends_morsel, &p->error));
        step_bytes = filled_bytes(p) - start_bytes - size_bytes;
        size_bytes += step_bytes;
    }
    return FLETCH_OK;
}

static fletch_status fill_piece(ordered_output *o, morsel_run *run, uint32_t last_part, piece *p,
                                claim_outcome *outcome) {
    if (!run->lane) TRY(lane_open(o->pipeline, &run->lane, &p->error));
    if (run->is_in_morsel) {
        *outcome = CLAIM_GRANTED;
    } else {
        *run = (morsel_run){run->lane};
        TRY(lane_claim(run->lane, last_part, &run->morsel, outcome, &p->error));
        if (*outcome != CLAIM_GRANTED) return FLETCH_OK;
    }
    fletch_status status = collect_batches(o, run, p);
    if (!o->collector.seal || !p->row_count) return status;
    fletch_status sealed = o->collector.seal(o->collector.context, lane_consumer_evaluator(run->lane), p, &p->error);
    if (sealed != FLETCH_OK) p->row_count = 0;
    return sealed != FLETCH_OK ? sealed : status;
}

static piece *take_spare(ordered_output *o) {
    mem_budget *budget = o->pipeline->env->budget;
    piece *p = o->spare ? o->spare : mem_alloc_zeroed(budget, sizeof *p);
    if (!p) return NULL;
    o->spare = p->next;
    p->bytes.budget = p->mem.budget = budget;
    p->row_count = p->other_bytes = 0;
    p->ends_morsel = false;
    return p;
}

static void keep_spare(ordered_output *o, piece *p) {
    p->next = o->spare;
    o->spare = p;
}

static bool is_all_here(const ordered_output *o) { return o->is_exhausted && o->busy_count == 0 && !o->paused; }

/* Called, and returns, with the lock held. */
static step_result work(ordered_output *o) {
    if (is_all_here(o) || o->has_ended || o->failure.status != FLETCH_OK) return STEP_FINISHED;
    uint32_t last_part = 0;
    morsel_run *run = take_run(o, &last_part);
    if (!run) return STEP_BLOCKED;
    piece *p = take_spare(o);
    if (!p) {
        (void)err_nomem(&o->failure);
        note_change(o);
        return STEP_FINISHED;
    }
    o->busy_count++;
    pthread_mutex_unlock(&o->lock);
    claim_outcome outcome = CLAIM_NONE_LEFT;
    p->error.status = fill_piece(o, run, last_part, p, &outcome);
    p->morsel = run->morsel;
    run->is_in_morsel = outcome == CLAIM_GRANTED && !p->ends_morsel && p->error.status == FLETCH_OK;
    run->size_bytes += piece_bytes(p);
    pthread_mutex_lock(&o->lock);
    o->busy_count--;
    put_run_back(o, run);
    if (outcome == CLAIM_GRANTED) {
        enqueue(o, p);
    } else {
        if (p->error.status != FLETCH_OK) o->failure = p->error;
        o->is_exhausted |= outcome == CLAIM_NONE_LEFT;
        keep_spare(o, p);
    }
    if (outcome != CLAIM_REFUSED || o->busy_count == 0) note_change(o);
    return outcome == CLAIM_REFUSED ? STEP_BLOCKED : STEP_WORKED;
}

step_result ordered_work(ordered_output *o) {
    pthread_mutex_lock(&o->lock);
    step_result result = work(o);
    pthread_mutex_unlock(&o->lock);
    return result;
}

static piece *take_due(ordered_output *o) {
    piece *p = o->first;
    if (!p || (!has_due_piece(o) && !is_all_here(o))) {
        o->has_ended = !p && is_all_here(o);
        return NULL;
    }
    o->first = p->next;
    *(p->next ? &p->next->previous : &o->last) = NULL;
    p->next = NULL;
    o->waiting_bytes -= piece_bytes(p);
    o->due = p->ends_morsel ? morsel_after(p->morsel) : p->morsel;
    p->first_row = o->given_rows;
    p->sequence = o->given_count++;
    o->given_rows += p->row_count;
    o->has_ended = o->given_rows >= o->row_goal || p->error.status != FLETCH_OK;
    if (o->given_rows >= o->row_goal) p->error.status = FLETCH_OK;
    note_change(o);
    return p;
}

fletch_status ordered_next(ordered_output *o, piece **out, fletch_error *err) {
    *out = NULL;
    pthread_mutex_lock(&o->lock);
    while (!o->has_ended && o->failure.status == FLETCH_OK && !(*out = take_due(o)) && !o->has_ended) {
        uint64_t change_count = o->change_count;
        if (work(o) == STEP_WORKED) continue;
        while (change_count == o->change_count) pthread_cond_wait(&o->changed, &o->lock);
    }
    fletch_status status = *out || o->has_ended ? FLETCH_OK : o->failure.status;
    if (status != FLETCH_OK) *err = o->failure;
    pthread_mutex_unlock(&o->lock);
    if (*out && o->job) pool_wake(o->pipeline->env->pool, o->job);
    return status;
}

void ordered_recycle(ordered_output *o, piece *p) {
    if (!p) return;
    arena_reset(&p->mem);
    buf_clear(&p->bytes);
    pthread_mutex_lock(&o->lock);
    keep_spare(o, p);
    pthread_mutex_unlock(&o->lock);
}
