/* count, and sums of integers, as differences of running totals. Both take only the rows that have a value. */
#include "exec/window/window.h"

static fletch_status count(const window_task *t UNUSED, const window_frames *frames, vec *out) {
    for (uint32_t i = 0; i < frames->count; i++) VEC_DATA(out, int64_t)[i] = frame_size(frames, i);
    return FLETCH_OK;
}

const window_method count_method = {.by_frames = count};

/* A slab's 32-bit values cannot overflow 64 bits. */
static bool is_narrow(const window_task *t) { return t->index->args->type->layout == LAYOUT_I32; }

static fletch_status add_up(const window_task *t) {
    size_t count = t->index->taken_count;
    const vec *values = t->index->args;
    void *totals = t->index->state = arena_alloc(&t->index->mem, (count + 1) * (is_narrow(t) ? 8 : 16));
    if (!totals) return err_nomem(t->err);
    if (is_narrow(t)) {
        int64_t *restrict narrow = totals, total = narrow[0] = 0;
        for (size_t i = 0; i < count; i++) narrow[i + 1] = total += VEC_DATA(values, int32_t)[i];
    } else {
        i128 *restrict wide = totals, total = wide[0] = 0;
        for (size_t i = 0; i < count; i++) wide[i + 1] = total += VEC_DATA(values, int64_t)[i];
    }
    return FLETCH_OK;
}

ALWAYS_INLINE void subtract(const void *totals, const window_frames *all, uint32_t piece_count, bool narrow, vec *out) {
    const window_frames frames = *all;
    i128 *restrict sums = out->data;
    for (uint32_t i = 0; i < frames.count; i++) {
        i128 sum = 0;
        uint32_t size = 0;
        for (uint32_t k = 0; k < piece_count; k++) {
            uint32_t start = frames.starts[k][i], end = frames.ends[k][i];
            sum += narrow ? ((const int64_t *)totals)[end] - ((const int64_t *)totals)[start]
                          : ((const i128 *)totals)[end] - ((const i128 *)totals)[start];
            size += end - start;
        }
        sums[i] = sum;
        if (UNLIKELY(!size)) vec_set_null(out, i);
    }
}

static fletch_status sum(const window_task *t, const window_frames *frames, vec *out) {
    if (is_narrow(t) && frames->piece_count == 1)
        subtract(t->index->state, frames, 1, true, out);
    else
        subtract(t->index->state, frames, frames->piece_count, is_narrow(t), out);
    return FLETCH_OK;
}

const window_method sum_method = {add_up, .by_frames = sum};
