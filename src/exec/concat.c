/* Several pipelines, one after the other, as one source. Each reader runs a lane of the input that is at hand, and the
 * morsels of an input are numbered on from where the one before it ended. */
#include "exec/operators.h"

typedef struct {
    scan scan;
    pipeline *const *inputs;
    size_t count;
    bool waits;
    pthread_mutex_t lock;
    size_t current;
    morsel_id start, end; /* Of the current input's morsels so far. */
    bool is_exhausted;
    unsigned claiming_count, reading_count;
} concat_scan;

typedef struct {
    concat_scan *shared;
    lane *lane;
    size_t input; /* That the lane is of. */
    bool is_reading;
} concat_reader;

static fletch_status prepare(scan *s, fletch_error *err) {
    const concat_scan *c = (concat_scan *)s;
    for (size_t i = 0; i < c->count; i++) {
        TRY(pipeline_prepare(c->inputs[i], err));
        s->worker_limit = MAX(s->worker_limit, pipeline_worker_count(c->inputs[i]));
    }
    return FLETCH_OK;
}

static void close_reader(void *reader) { lane_close(((concat_reader *)reader)->lane); }

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err) {
    concat_reader *reader = ARENA_NEW(&ev->lasting, concat_reader, 1);
    if (!reader) return err_nomem(err);
    *reader = (concat_reader){(concat_scan *)s, .input = SIZE_MAX};
    *out = (scan_reader *)reader;
    return arena_own(&ev->lasting, close_reader, reader) ? FLETCH_OK : err_nomem(err);
}

static void end_morsel(concat_reader *reader) {
    if (!reader->is_reading) return;
    pthread_mutex_lock(&reader->shared->lock);
    reader->shared->reading_count--;
    pthread_mutex_unlock(&reader->shared->lock);
    reader->is_reading = false;
}

/* Called with the lock. False if the reader cannot claim from the input at hand, for the reason in `*outcome`. */
static bool begin_claim(concat_reader *reader, uint32_t last_part, claim_outcome *outcome) {
    concat_scan *c = reader->shared;
    if (c->is_exhausted && c->current + 1 < c->count && c->claiming_count == 0 && !(c->waits && c->reading_count)) {
        c->current++;
        c->start = c->end;
        c->is_exhausted = false;
    }
    *outcome = c->is_exhausted && c->current + 1 == c->count ? CLAIM_NONE_LEFT : CLAIM_REFUSED;
    if (c->is_exhausted || last_part < c->start.part) return false;
    c->claiming_count++;
    return true;
}

static fletch_status claim_from(concat_reader *reader, size_t input, uint32_t last_part, morsel_id *morsel,
                                claim_outcome *outcome, fletch_error *err) {
    if (reader->input != input) {
        lane_close(reader->lane);
        reader->input = input;
        TRY(lane_open(reader->shared->inputs[input], &reader->lane, err));
    }
    return lane_claim(reader->lane, last_part, morsel, outcome, err);
}

static void end_claim(concat_reader *reader, morsel_id *morsel, claim_outcome outcome) {
    concat_scan *c = reader->shared;
    pthread_mutex_lock(&c->lock);
    c->claiming_count--;
    c->is_exhausted |= outcome == CLAIM_NONE_LEFT;
    if ((reader->is_reading = outcome == CLAIM_GRANTED)) {
        c->reading_count++;
        morsel->index += morsel->part ? 0 : c->start.index;
        morsel->part += c->start.part;
        if (morsel_comes_before(c->end, morsel_after(*morsel))) c->end = morsel_after(*morsel);
    }
    pthread_mutex_unlock(&c->lock);
}

static fletch_status claim(scan_reader *opaque, uint32_t last_part, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err) {
    concat_reader *reader = (concat_reader *)opaque;
    concat_scan *c = reader->shared;
    end_morsel(reader);
    do {
        pthread_mutex_lock(&c->lock);
        bool may_claim = begin_claim(reader, last_part, outcome);
        size_t input = c->current;
        uint32_t own_last_part = last_part == UINT32_MAX ? last_part : last_part - c->start.part;
        pthread_mutex_unlock(&c->lock);
        if (!may_claim) break;
        fletch_status status = claim_from(reader, input, own_last_part, morsel, outcome, err);
        end_claim(reader, morsel, *outcome);
        TRY(status);
    } while (*outcome == CLAIM_NONE_LEFT);
    return FLETCH_OK;
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    concat_reader *reader = (concat_reader *)opaque;
    TRY(lane_next(reader->lane, out, is_done, err));
    if (*is_done) end_morsel(reader);
    return FLETCH_OK;
}

static void release(void *c) { pthread_mutex_destroy(&((concat_scan *)c)->lock); }

pipeline *concat_pipeline(builder *b, const plan *node, pipeline *const *inputs, size_t count, bool waits) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    concat_scan *c = BLD_NEW(b, concat_scan, 1);
    *c = (concat_scan){{1}, inputs, count, waits};
    pthread_mutex_init(&c->lock, NULL);
    bld_own(b, release, c);
    pipeline *p = pipeline_new(b, node, &class, &c->scan, inputs[0]->is_timed);
    p->prepare = prepare;
    p->only_relays = true;
    for (size_t i = 0; i < count; i++) {
        p->reads_tables |= inputs[i]->reads_tables;
        p->is_live |= inputs[i]->is_live;
    }
    return p;
}
