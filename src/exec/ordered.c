#include "exec/ordered.h"

/* Enough for each worker to have a few pieces in hand, yet little enough to be still in the cache when it is read. */
#define WAITING_BYTES_PER_WORKER (4 * MIB)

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
    free_pieces(o->first);
    free_pieces(o->spare);
    pthread_cond_destroy(&o->changed);
    pthread_mutex_destroy(&o->lock);
}

ordered_output *ordered_new(builder *b, const pipeline *p, collector target, uint64_t row_goal) {
    ordered_output *o = BLD_NEW(b, ordered_output, 1);
    *o = (ordered_output){p, target, row_goal, .last_part = UINT32_MAX, .has_ended = row_goal == 0};
    pthread_mutex_init(&o->lock, NULL);
    pthread_cond_init(&o->changed, NULL);
    bld_own(b, release, o);
    return o;
}

static bool comes_before(morsel_id a, morsel_id b) { return a.part != b.part ? a.part < b.part : a.index < b.index; }

static void note_change(ordered_output *o) {
    o->change_count++;
    pthread_cond_broadcast(&o->changed);
}

/* With the queue full of later parts, the part that is due must still go on. False if nothing may start. */
static bool find_room(const ordered_output *o, uint32_t *last_part) {
    size_t limit_bytes = WAITING_BYTES_PER_WORKER * o->pipeline->env->settings.thread_count, due_bytes = 0;
    limit_bytes = MIN(limit_bytes, mem_limit_bytes(o->pipeline->env->budget) / 8);
    *last_part = o->last_part;
    if (o->waiting_bytes < limit_bytes) return true;
    *last_part = MIN(o->last_part, o->due.part);
    for (const piece *p = o->first; p && p->morsel.part == o->due.part; p = p->next) due_bytes += piece_bytes(p);
    return due_bytes <= limit_bytes;
}

static void enqueue(ordered_output *o, piece *p) {
    piece *before = o->last;
    while (before && comes_before(p->morsel, before->morsel)) before = before->previous;
    p->previous = before;
    p->next = before ? before->next : o->first;
    *(before ? &before->next : &o->first) = p;
    *(p->next ? &p->next->previous : &o->last) = p;
    o->waiting_bytes += piece_bytes(p);
    if (p->error.status != FLETCH_OK) o->last_part = MIN(o->last_part, p->morsel.part);
}

typedef struct {
    const ordered_output *output;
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
    *has_enough = c->piece->row_count >= c->output->row_goal;
    return FLETCH_OK;
}

static fletch_status fill_piece(ordered_output *o, lane **l, uint32_t last_part, piece *p, claim_outcome *outcome) {
    if (!*l) TRY(lane_open(o->pipeline, l, &p->error));
    TRY(lane_claim(*l, last_part, &p->morsel, outcome, &p->error));
    if (*outcome != CLAIM_GRANTED) return FLETCH_OK;
    return lane_run(*l, &(consumer){collect, &(collection){o, p}}, &p->error);
}

static piece *take_spare(ordered_output *o) {
    mem_budget *budget = o->pipeline->env->budget;
    piece *p = o->spare ? o->spare : mem_alloc_zeroed(budget, sizeof *p);
    if (!p) return NULL;
    o->spare = p->next;
    p->bytes.budget = p->mem.budget = budget;
    p->row_count = p->other_bytes = 0;
    return p;
}

static void keep_spare(ordered_output *o, piece *p) {
    p->next = o->spare;
    o->spare = p;
}

/* Called, and returns, with the lock held. */
static step_result work(ordered_output *o, lane **l) {
    uint32_t last_part;
    if (o->is_exhausted || o->has_ended || o->failure.status != FLETCH_OK) return STEP_FINISHED;
    if (!find_room(o, &last_part)) return STEP_BLOCKED;
    piece *p = take_spare(o);
    if (!p) {
        (void)err_nomem(&o->failure);
        note_change(o);
        return STEP_FINISHED;
    }
    o->busy_count++;
    pthread_mutex_unlock(&o->lock);
    claim_outcome outcome = CLAIM_NONE_LEFT;
    p->error.status = fill_piece(o, l, last_part, p, &outcome);
    pthread_mutex_lock(&o->lock);
    o->busy_count--;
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

step_result ordered_work(ordered_output *o, lane **l) {
    pthread_mutex_lock(&o->lock);
    step_result result = work(o, l);
    pthread_mutex_unlock(&o->lock);
    return result;
}

static piece *take_due(ordered_output *o) {
    piece *p = o->first;
    bool is_all_here = o->is_exhausted && o->busy_count == 0;
    if (!p || (comes_before(o->due, p->morsel) && !is_all_here)) {
        o->has_ended = !p && is_all_here;
        return NULL;
    }
    o->first = p->next;
    *(p->next ? &p->next->previous : &o->last) = NULL;
    p->next = NULL;
    o->waiting_bytes -= piece_bytes(p);
    o->due = p->morsel.is_last ? (morsel_id){p->morsel.part + 1} : (morsel_id){p->morsel.part, p->morsel.index + 1};
    p->first_row = o->given_rows;
    p->sequence = o->given_count++;
    o->given_rows += p->row_count;
    o->has_ended = o->given_rows >= o->row_goal || p->error.status != FLETCH_OK;
    if (o->given_rows >= o->row_goal) p->error.status = FLETCH_OK;
    note_change(o);
    return p;
}

fletch_status ordered_next(ordered_output *o, lane **l, piece **out, fletch_error *err) {
    *out = NULL;
    pthread_mutex_lock(&o->lock);
    while (!o->has_ended && o->failure.status == FLETCH_OK && !(*out = take_due(o)) && !o->has_ended) {
        uint64_t change_count = o->change_count;
        if (work(o, l) == STEP_WORKED) continue;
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
