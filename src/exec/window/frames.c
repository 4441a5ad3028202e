/* Where each row's partition, peers and frame lie. */
#include "exec/window/window.h"

/* The last of `starts` that is at or before `row`. */
static uint32_t find_run(const uint32_t *starts, uint32_t count, uint32_t row) {
    uint32_t low = 0;
    for (uint32_t half; (half = count / 2); count -= half) low += starts[low + half] <= row ? half : 0;
    return low;
}

static void find_peers(const window_slab *slab, window_batch *rows) {
    const uint32_t *starts = slab->peer_starts;
    uint32_t group = find_run(starts, slab->peer_count, rows->first), count = rows->count;
    uint32_t first_group = find_run(starts, slab->peer_count, rows->partition_start[0]);
    for (uint32_t i = 0, row = rows->first; i < count; i++, row++) {
        group += starts[group + 1] == row;
        first_group = rows->partition_start[i] == row ? group : first_group;
        rows->peer_group[i] = group;
        rows->first_peer_group[i] = first_group;
    }
    uint32_t end_group = find_run(starts, slab->peer_count + 1, rows->partition_end[count - 1]);
    for (uint32_t i = count; i-- > 0;) {
        rows->end_peer_group[i] = end_group;
        end_group = rows->partition_start[i] == rows->first + i ? rows->peer_group[i] : end_group;
    }
}

fletch_status window_batch_of(const window_slab *slab, uint32_t first, uint32_t count, arena *mem, window_batch *out,
                              fletch_error *err) {
    uint32_t *start = ARENA_ARRAY(mem, uint32_t, 5 * count), *end = start + count;
    if (!start) return err_nomem(err);
    *out = (window_batch){first, count, start, end, end + count, end + 2 * (size_t)count, end + 3 * (size_t)count};
    const uint32_t *at = slab->partition_starts + find_run(slab->partition_starts, slab->partition_count, first);
    for (uint32_t i = 0; i < count; at++) {
        uint32_t from = at[0], to = at[1];
        for (uint32_t stop = MIN(to - first, count); i < stop; i++) start[i] = from, end[i] = to;
    }
    if (slab->peer_starts) find_peers(slab, out);
    return FLETCH_OK;
}

bool window_frames_alloc(window_frames *frames, uint32_t count, uint32_t piece_count, arena *mem) {
    *frames = (window_frames){count, piece_count, ARENA_ARRAY(mem, uint32_t, (2 * piece_count + 1) * (size_t)count)};
    for (size_t k = 0; frames->rows && k < piece_count; k++) {
        frames->starts[k] = frames->rows + (2 * k + 1) * count;
        frames->ends[k] = frames->starts[k] + count;
    }
    return frames->rows;
}

static uint32_t clamp(int64_t value, uint32_t low, uint32_t high) { return (uint32_t)MIN(MAX(value, low), high); }

static int64_t signed_offset(frame_bound bound, int64_t offset) {
    offset = MIN(MAX(offset, -(int64_t)UINT32_MAX), UINT32_MAX);
    return bound.kind == BOUND_PRECEDING ? -offset : offset;
}

static fletch_status count_to_bound(const window_task *t, const window_batch *rows, frame_bound bound, bool is_end,
                                    uint32_t *restrict out) {
    const vec *offsets = bound.value ? window_operand(t, bound.value) : NULL;
    bool is_by_rows = t->function->call.unit == FRAME_ROWS, is_computed = offsets && offsets->form != VEC_CONSTANT;
    for (uint32_t i = 0; offsets && offsets->has_nulls && i < rows->count; i++)
        if (vec_is_null(offsets, rows->first + i))
            return err_set(t->err, FLETCH_VALUE, "the offset of a frame must not be NULL");
    int64_t step = is_end + (offsets ? signed_offset(bound, VEC_DATA(offsets, int64_t)[0]) : 0);
    if (is_by_rows && !is_computed) {
        const uint32_t *low = rows->partition_start, *high = rows->partition_end;
        step += rows->first;
        for (uint32_t i = 0, count = rows->count; i < count; i++) out[i] = clamp(step + i, low[i], high[i]);
        return FLETCH_OK;
    }
    for (uint32_t i = 0, row = rows->first; i < rows->count; i++, row++) {
        if (is_computed) step = is_end + signed_offset(bound, VEC_DATA(offsets, int64_t)[row]);
        out[i] = is_by_rows ? clamp(step + row, rows->partition_start[i], rows->partition_end[i])
                            : t->slab->peer_starts[clamp(step + rows->peer_group[i], rows->first_peer_group[i],
                                                         rows->end_peer_group[i])];
    }
    return FLETCH_OK;
}

/* A number in the order of the slab's rows. */
ALWAYS_INLINE i128 range_place(const vec *v, uint32_t slot, layout kind, bool is_descending) {
    i128 place;
    switch (kind) {
    case LAYOUT_I32: place = VEC_DATA(v, int32_t)[slot]; break;
    case LAYOUT_I64: place = VEC_DATA(v, int64_t)[slot]; break;
    case LAYOUT_F32: place = sort_bits_of_double(VEC_DATA(v, float)[slot]); break;
    case LAYOUT_F64: place = sort_bits_of_double(VEC_DATA(v, double)[slot]); break;
    case LAYOUT_INTERVAL: place = sort_value_of_interval(VEC_DATA(v, interval)[slot]); break;
    default: place = VEC_DATA(v, i128)[slot];
    }
    return is_descending ? ~place : place;
}

typedef struct {
    const vec *keys;
    layout kind;
    bool is_descending, is_end;
    uint32_t row;
    i128 target;
} range_search;

ALWAYS_INLINE bool is_before_bound(const range_search *s, uint32_t row) {
    if (vec_is_null(s->keys, row)) return row < s->row;
    i128 place = range_place(s->keys, vec_slot(s->keys, row), s->kind, s->is_descending);
    return s->is_end ? place <= s->target : place < s->target;
}

/* Gallops from `guess`, since a bound is mostly near the one before. */
ALWAYS_INLINE uint32_t find_bound(const range_search *s, uint32_t low, uint32_t high, uint32_t guess) {
    uint32_t step = 1;
    if (guess > low && !is_before_bound(s, guess - 1)) {
        for (high = guess - 1; step <= high - low && !is_before_bound(s, high - step); step *= 2) high -= step;
        if (step <= high - low) low = high - step + 1;
    } else {
        for (low = guess; step <= high - low && is_before_bound(s, low + step - 1); step *= 2) low += step;
        if (step <= high - low) high = low + step - 1;
    }
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (is_before_bound(s, middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static fletch_status search_bound(const window_task *t, const window_batch *rows, frame_bound bound, bool is_end,
                                  uint32_t *out) {
    const window_call *call = &t->function->call;
    const vec *keys = window_operand(t, call->range_key), *targets = window_operand(t, bound.value);
    range_search s = {keys, keys->type->layout, call->is_descending, is_end, rows->first};
    for (uint32_t i = 0, found = rows->first; i < rows->count; out[i++] = found, s.row++) {
        if (vec_is_null(keys, s.row) || vec_is_null(targets, s.row)) {
            found = t->slab->peer_starts[rows->peer_group[i] + is_end];
            continue;
        }
        s.target = range_place(targets, vec_slot(targets, s.row), s.kind, s.is_descending);
        i128 own = range_place(keys, vec_slot(keys, s.row), s.kind, s.is_descending);
        if (bound.kind == BOUND_PRECEDING ? s.target > own : s.target < own)
            return err_set(t->err, FLETCH_VALUE, "the offset of a RANGE must not be negative");
        uint32_t low = rows->partition_start[i], high = rows->partition_end[i];
        found = find_bound(&s, low, high, clamp(found, low, high));
    }
    return FLETCH_OK;
}

static fletch_status find_bounds(const window_task *t, const window_batch *rows, frame_bound bound, bool is_end,
                                 uint32_t *out) {
    if (bound.kind == BOUND_UNBOUNDED && t->index->outside) {
        for (uint32_t i = 0; i < rows->count; i++) out[i] = is_end ? t->slab->own_end : t->slab->own_start;
        return FLETCH_OK;
    }
    if (bound.kind == BOUND_UNBOUNDED) {
        memcpy(out, is_end ? rows->partition_end : rows->partition_start, rows->count * sizeof *out);
        return FLETCH_OK;
    }
    bool is_search = bound.value && t->function->call.unit == FRAME_RANGE;
    return (is_search ? search_bound : count_to_bound)(t, rows, bound, is_end, out);
}

static void exclude(const window_task *t, const window_batch *rows, window_frames *f) {
    frame_exclusion exclusion = t->function->call.exclusion;
    uint32_t last = f->piece_count - 1;
    for (uint32_t i = 0, row = rows->first; i < f->count; i++, row++) {
        uint32_t start = f->starts[0][i], end = f->ends[0][i], hole[] = {row, row + 1};
        if (exclusion != EXCLUDE_CURRENT_ROW) memcpy(hole, t->slab->peer_starts + rows->peer_group[i], sizeof hole);
        f->starts[1][i] = clamp(row, start, end);
        f->ends[1][i] = clamp(row + 1, start, end);
        f->ends[0][i] = clamp(hole[0], start, end);
        f->starts[last][i] = clamp(hole[1], start, end);
        f->ends[last][i] = end;
    }
}

fletch_status window_frames_of(const window_task *t, const window_batch *rows, window_frames *out) {
    const window_call *call = &t->function->call;
    uint32_t count = rows->count, piece_count = call->exclusion == EXCLUDE_TIES ? 3 : call->exclusion ? 2 : 1;
    if (!window_frames_alloc(out, count, piece_count, &t->eval->scratch)) return err_nomem(t->err);
    uint32_t *starts = out->starts[0], *ends = out->ends[0];
    TRY(find_bounds(t, rows, call->start, false, starts));
    TRY(find_bounds(t, rows, call->end, true, ends));
    for (uint32_t i = 0; i < count; i++) ends[i] = MAX(starts[i], ends[i]);
    for (uint32_t i = 0, first = rows->first; i < count; i++) out->rows[i] = first + i;
    if (call->exclusion) exclude(t, rows, out);
    const uint32_t *before = t->index->taken_before;
    for (uint32_t k = 0; before && k < piece_count; k++) {
        for (uint32_t i = 0; i < count; i++) {
            out->starts[k][i] = before[out->starts[k][i]];
            out->ends[k][i] = before[out->ends[k][i]];
        }
    }
    return FLETCH_OK;
}
