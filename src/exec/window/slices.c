/* Computing a large partition range by range, which is how one that does not fit in memory is done.
 *
 * Rankings need only the counts of rows in other ranges. For the rest, a first pass writes each range back in order,
 * and notes its count of peers and the total of each aggregate. A slice is then a range with a margin of its
 * neighbours' rows, and maybe the partition's first and last ones; a frame that runs to an end of the partition, or of
 * a group of peers that is cut, gets what lies outside the range from the totals. */
#include <stdlib.h>

#include "base/pool.h"
#include "exec/window/operator.h"

static bool is_independent(const window_function *f) {
    return f->method == &ranking_method && f->call.kind != WINDOW_DENSE_RANK;
}

bool slices_are_independent(const window_scan *w) {
    for (size_t i = 0; i < w->function_count; i++)
        if (!is_independent(&w->functions[i])) return false;
    return true;
}

static bool is_at_peers(const window_call *call, frame_bound bound) {
    return call->unit != FRAME_ROWS && bound.kind == BOUND_CURRENT;
}

/* How far ahead a bound lies, in the frame's unit; for a RANGE, only in which direction. */
static int64_t reach_of(const window_call *call, frame_bound bound) {
    if (!bound.value) return 0;
    int64_t offset = call->unit == FRAME_RANGE ? 1 : VEC_AT(&bound.value->value, int64_t, 0);
    if (call->unit != FRAME_RANGE && expr_is_null(bound.value)) return 0;
    offset = MIN(MAX(offset, -INT32_MAX), INT32_MAX);
    return bound.kind == BOUND_PRECEDING ? -offset : offset;
}

static bool uses_totals(const window_function *f) {
    const window_call *call = &f->call;
    if (call->kind != WINDOW_AGGREGATE || f->identity || !call->aggregate->class->merge_keeps_source) return false;
    return call->start.kind == BOUND_UNBOUNDED || call->end.kind == BOUND_UNBOUNDED ||
           (is_at_peers(call, call->start) && is_at_peers(call, call->end));
}

static bool can_slice(const window_function *f, bool has_cut_peers) {
    const window_call *call = &f->call;
    if (f->method == &ranking_method) return true;
    if (call->arg_order || call->has_computed_bounds || call->kind == WINDOW_FILL) return false;
    if (f->method == &shift_method)
        return !call->ignores_nulls && (call->args.count < 2 || expr_is_constant(call->args.items[1]));
    bool has_open_start = call->start.kind == BOUND_UNBOUNDED, has_open_end = call->end.kind == BOUND_UNBOUNDED;
    bool counts_peers = call->unit != FRAME_ROWS && (call->start.value || call->end.value);
    if (has_cut_peers && (counts_peers || call->exclusion > EXCLUDE_CURRENT_ROW)) return false;
    /* A total is all or nothing, so the other bound must not lie on its side of the row. */
    if ((has_open_start && reach_of(call, call->end) < 0) || (has_open_end && reach_of(call, call->start) > 0))
        return false;
    if (uses_totals(f)) return true;
    bool needs_start = call->kind != WINDOW_LAST_VALUE, needs_end = call->kind != WINDOW_FIRST_VALUE;
    if (call->ignores_nulls || call->exclusion) needs_start = needs_end = true;
    if (has_cut_peers &&
        ((needs_start && is_at_peers(call, call->start)) || (needs_end && is_at_peers(call, call->end))))
        return false;
    return !(needs_start && needs_end) || (!has_open_start && !has_open_end);
}

bool slices_are_possible(const window_scan *w, const large_partition *p) {
    bool has_cut_peers = false;
    for (size_t i = p->first_range; i < p->end_range; i++) has_cut_peers |= w->ranges[i].cut == CUT_TIES;
    for (size_t i = 0; i < w->function_count; i++)
        if (!can_slice(&w->functions[i], has_cut_peers)) return false;
    return true;
}

static fletch_status add_up(const window_task *t, arena *heap, char **total) {
    if (!(*total = arena_alloc_zeroed(heap, 1, window_state_bytes(t)))) return err_nomem(t->err);
    update_queue queue = {t, t->eval, heap};
    for (uint32_t row = 0; row < t->index->taken_count; row++) {
        if (queue.count == 0) arena_reset(&t->eval->scratch);
        TRY(update_queue_add(&queue, *total, row));
    }
    return update_queue_flush(&queue);
}

static fletch_status summarize(window_scan *w, size_t range, arena *heap, evaluator *ev, own_slab *own,
                               fletch_error *err) {
    static const window_method only_gather = {0};
    window_range *place = &w->places[range];
    TRY(sorter_read(w->sorter, &w->ranges[range], &ev->scratch, &own->sorted, err));
    TRY(sorter_settle(w->sorter, &w->ranges[range], &own->sorted, err));
    TRY(slab_of_rows(w, own, err));
    own->slab.rows_before = place->rows_before;
    place->peer_group_count = own->slab.peer_count;
    if (!(place->totals = ARENA_NEW(heap, char *, w->function_count))) return err_nomem(err);
    for (size_t i = 0; i < w->function_count; i++) {
        window_function f = w->functions[i];
        if (!uses_totals(&f)) continue;
        f.method = &only_gather;
        TRY(slab_prepare(&f, &own->slab, i, ev, err));
        TRY(add_up(&(window_task){&f, &own->slab, &own->slab.indexes[i], ev, .err = err}, heap, &place->totals[i]));
    }
    return FLETCH_OK;
}

static bool is_slice(const window_range *place) { return place->partition && place->partition->is_sliced; }

static fletch_status summarize_range(void *context, size_t range, unsigned worker, fletch_error *err) {
    window_scan *w = context;
    if (!is_slice(&w->places[range])) return FLETCH_OK;
    evaluator ev = eval_start(w->env);
    own_slab own = own_slab_start(w->env->budget);
    fletch_status status = summarize(w, range, &w->heaps[worker], &ev, &own, err);
    own_slab_release(&own);
    eval_release(&ev);
    return status;
}

fletch_status slices_prepare(window_scan *w, fletch_error *err) {
    for (size_t i = 0; i < w->function_count; i++) {
        w->slice_functions[i] = w->functions[i];
        if (uses_totals(&w->functions[i])) w->slice_functions[i].method = &state_tree_method;
    }
    if (!slices_are_independent(w)) TRY(pool_for_each(w->env, w->range_count, summarize_range, w, err));
    for (size_t first = 0, end; first < w->range_count; first = end) {
        for (end = first + 1; end < w->range_count && w->ranges[end].cut == CUT_TIES;) end++;
        const window_range *last = w->ranges[first].cut == CUT_PEERS ? &w->places[first - 1] : NULL;
        for (window_range *place = w->places + first; place < w->places + end; place++) {
            place->first_tied = first;
            place->end_tied = end;
            place->peer_groups_before = last ? last->peer_groups_before + last->peer_group_count : 0;
        }
    }
    return FLETCH_OK;
}

/* What a slice has beside its range. */
typedef struct {
    uint64_t rows[2]; /* Before it and after it, at least. */
    bool has_end[2];  /* The partition's first row, and its last. */
} margins;

static margins margins_of(const window_scan *w) {
    margins m = {0};
    for (const window_function *f = w->functions; f < w->functions + w->function_count; f++) {
        const window_call *call = &f->call;
        int64_t reaches[2] = {0};
        if (f->method == &shift_method && !window_offset(&(window_task){f}, 0, reaches)) reaches[0] = 0;
        if (f->method->by_frames) reaches[0] = reach_of(call, call->start), reaches[1] = reach_of(call, call->end);
        for (size_t i = 0; i < 2; i++)
            m.rows[reaches[i] > 0] = MAX(m.rows[reaches[i] > 0], (uint64_t)llabs(reaches[i]));
        m.has_end[0] |= call->kind == WINDOW_FIRST_VALUE && call->start.kind == BOUND_UNBOUNDED;
        m.has_end[1] |= call->kind == WINDOW_LAST_VALUE && call->end.kind == BOUND_UNBOUNDED;
    }
    return m;
}

/* The blocks on one side of a range, from the nearest on. */
typedef struct {
    buf blocks;
    uint64_t near_count, row_count; /* Without the block from the partition's end, and with it. */
    bool is_whole;
} margin;

static void find_margin(const window_scan *w, size_t range, bool is_after, margins wanted, margin *out) {
    const large_partition *p = w->places[range].partition;
    size_t last = is_after ? p->end_range - 1 : p->first_range;
    *out = (margin){out->blocks};
    out->blocks.size = 0;
    while (range != last) {
        const spill_run *run = &w->ranges[is_after ? ++range : --range].spilled;
        for (size_t i = 0, count = spill_run_length(run); i < count; i++) {
            bool is_enough = out->near_count >= wanted.rows[is_after];
            if (is_enough && !wanted.has_end[is_after]) return;
            if (is_enough) run = &w->ranges[last].spilled, count = spill_run_length(run), i = count - 1;
            spill_block block = spill_run_block(run, is_after ? i : count - 1 - i);
            buf_append(&out->blocks, &block, sizeof block);
            out->row_count += block.row_count;
            if (is_enough) return;
            out->near_count = out->row_count;
        }
    }
    out->is_whole = true;
}

/* A RANGE or GROUPS reaches as far as the keys say. Frames only move on, so the first and last rows' reach farthest. */
static fletch_status widen_margins(const window_scan *w, own_slab *own, const margin sides[2], evaluator *ev,
                                   margins *wanted, bool *is_enough, fletch_error *err) {
    window_slab *slab = &own->slab;
    *is_enough = true;
    for (size_t at = 0; at < 2 * w->function_count; at++) {
        const window_function *f = &w->functions[at / 2];
        bool is_after = at % 2;
        frame_bound bound = is_after ? f->call.end : f->call.start;
        if (!f->method->by_frames || f->call.unit == FRAME_ROWS || !bound.value || sides[is_after].is_whole) continue;
        window_batch rows;
        window_frames frames;
        TRY(window_batch_of(slab, is_after ? slab->own_end - 1 : slab->own_start, 1, &ev->scratch, &rows, err));
        window_function whole = *f;
        whole.call.exclusion = EXCLUDE_NOTHING;
        TRY(window_frames_of(&(window_task){&whole, slab, &slab->indexes[at / 2], ev, .err = err}, &rows, &frames));
        if (is_after ? frames.ends[0][0] < slab->own_end + sides[1].near_count
                     : frames.starts[0][0] > slab->own_start - sides[0].near_count)
            continue;
        wanted->rows[is_after] = 2 * sides[is_after].near_count + 1;
        *is_enough = false;
    }
    return FLETCH_OK;
}

static fletch_status read_with_margins(const window_scan *w, size_t range, margin sides[2], sort_range *all,
                                       evaluator *ev, own_slab *own, fletch_error *err) {
    const sort_range *middle = &w->ranges[range];
    margins wanted = margins_of(w);
    for (bool is_enough = false; !is_enough;) {
        buf *blocks = &all->spilled.blocks;
        for (size_t i = 0; i < 2; i++) find_margin(w, range, i, wanted, &sides[i]);
        blocks->size = 0;
        for (size_t end = sides[0].blocks.size; end; end -= sizeof(spill_block))
            buf_append(blocks, sides[0].blocks.data + end - sizeof(spill_block), sizeof(spill_block));
        buf_append_slice(blocks, buf_slice(&middle->spilled.blocks));
        buf_append_slice(blocks, buf_slice(&sides[1].blocks));
        if (blocks->has_failed || sides[0].blocks.has_failed || sides[1].blocks.has_failed) return err_nomem(err);
        all->chunks = middle->chunks;
        all->row_count = sides[0].row_count + middle->row_count + sides[1].row_count;
        TRY(sorter_read(w->sorter, all, &ev->scratch, &own->sorted, err));
        uint32_t start = (uint32_t)sides[0].row_count, end = start + (uint32_t)middle->row_count;
        if (start) own->sorted.cuts[start] = CUT_PEERS;
        if (end < own->sorted.count) own->sorted.cuts[end] = CUT_PEERS;
        TRY(slab_of_rows(w, own, err));
        own->slab.own_start = start;
        own->slab.own_end = end;
        TRY(widen_margins(w, own, sides, ev, &wanted, &is_enough, err));
    }
    return FLETCH_OK;
}

static fletch_status add_outside(const window_scan *w, size_t range, size_t function, const window_task *t) {
    const window_range *place = &w->places[range];
    const window_call *call = &t->function->call;
    size_t first = call->start.kind == BOUND_UNBOUNDED ? place->partition->first_range
                   : is_at_peers(call, call->start)    ? place->first_tied
                                                       : range;
    size_t end = call->end.kind == BOUND_UNBOUNDED ? place->partition->end_range
                 : is_at_peers(call, call->end)    ? place->end_tied
                                                   : range + 1;
    char *outside = t->index->outside = arena_alloc_zeroed(&t->index->mem, 1, window_state_bytes(t));
    if (!outside) return err_nomem(t->err);
    for (size_t i = first; i < end; i++)
        if (i != range) TRY(window_merge(t, &outside, &w->places[i].totals[function], 1, &t->index->mem));
    return FLETCH_OK;
}

/* The counts are of what lies outside the slab. They may wrap around, to undo what the margins add. */
static void place_slab(const window_scan *w, size_t range, const uint8_t *cuts, window_slab *slab) {
    const window_range *place = &w->places[range], *last_tied = &w->places[place->end_tied - 1];
    uint64_t own_count = w->ranges[range].row_count;
    slab->rows_before = place->rows_before - slab->own_start;
    slab->rows_after = place->partition->row_count - slab->rows_before - slab->row_count;
    slab->ties_before = place->rows_before - w->places[place->first_tied].rows_before;
    slab->ties_after =
        last_tied->rows_before + w->ranges[place->end_tied - 1].row_count - place->rows_before - own_count;
    slab->peer_groups_before = place->peer_groups_before;
    for (uint32_t row = 0; row < slab->own_start; row++) slab->peer_groups_before -= cuts[row] <= CUT_PEERS;
}

fletch_status slice_read(const window_scan *w, size_t range, evaluator *ev, own_slab *own, fletch_error *err) {
    margin sides[2] = {{{w->env->budget}}, {{w->env->budget}}};
    sort_range all = {.spilled = {{w->env->budget}}};
    fletch_status status = read_with_margins(w, range, sides, &all, ev, own, err);
    for (size_t i = 0; i < 2; i++) buf_release(&sides[i].blocks);
    buf_release(&all.spilled.blocks);
    TRY(status);
    place_slab(w, range, own->sorted.cuts, &own->slab);
    for (size_t i = 0; i < w->function_count; i++) {
        const window_function *f = &w->slice_functions[i];
        TRY(slab_prepare(f, &own->slab, i, ev, err));
        if (uses_totals(f))
            TRY(add_outside(w, range, i, &(window_task){f, &own->slab, &own->slab.indexes[i], ev, .err = err}));
    }
    return FLETCH_OK;
}
