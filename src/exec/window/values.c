/* The functions that give another row's value: lag, lead, first_value, last_value, nth_value; and fill. */
#include <math.h>

#include "exec/window/window.h"

fletch_status window_copy_values(const window_task *t, const uint32_t *sources, const uint32_t *rows, vec *out) {
    const expr_list args = t->function->call.args;
    uint32_t from[DEFAULT_BATCH_ROWS], slots[DEFAULT_BATCH_ROWS], count = 0, row_count = out->count;
    for (uint32_t i = 0; i < row_count; i++) {
        from[count] = sources[i];
        slots[count] = i;
        count += sources[i] < DEFAULT_ROW;
    }
    if (count)
        TRY(vec_copy(window_operand(t, args.items[0]), from, count, out, count < row_count ? slots : NULL, 0,
                     &t->eval->scratch, t->err));
    if (count == row_count) return FLETCH_OK;
    count = 0;
    for (uint32_t i = 0; i < row_count; i++) {
        if (sources[i] == DEFAULT_ROW && args.count == 3) {
            from[count] = rows[i];
            slots[count++] = i;
        } else if (sources[i] >= DEFAULT_ROW) {
            vec_set_null(out, i);
        }
    }
    if (count == 0) return FLETCH_OK;
    return vec_copy(window_operand(t, args.items[2]), from, count, out, slots, 0, &t->eval->scratch, t->err);
}

bool window_offset(const window_task *t, uint32_t row, int64_t *out) {
    const window_call *call = &t->function->call;
    const vec *offsets = call->args.count > 1 ? window_operand(t, call->args.items[1]) : NULL;
    int64_t offset = offsets ? MIN(MAX(VEC_AT(offsets, int64_t, row), -(int64_t)UINT32_MAX), UINT32_MAX) : 1;
    *out = call->kind == WINDOW_LAG ? -offset : offset;
    return !offsets || !vec_is_null(offsets, row);
}

static bool has_computed_offset(const window_task *t) {
    return t->function->call.args.count > 1 && !expr_is_constant(t->function->call.args.items[1]);
}

static fletch_status shift(const window_task *t, const window_batch *rows, vec *out) {
    const window_index *index = t->index;
    uint32_t sources[DEFAULT_BATCH_ROWS], own_rows[DEFAULT_BATCH_ROWS];
    int64_t offset;
    bool has_offset = window_offset(t, rows->first, &offset), is_computed = has_computed_offset(t);
    for (uint32_t i = 0; i < out->count; i++) {
        uint32_t row = own_rows[i] = rows->first + i;
        if (is_computed) has_offset = window_offset(t, row, &offset);
        int64_t taken = (int64_t)window_taken_before(index, row + (offset > 0)) + offset - (offset > 0);
        bool is_inside = taken >= window_taken_before(index, rows->partition_start[i]) &&
                         taken < window_taken_before(index, rows->partition_end[i]);
        sources[i] = !has_offset ? NO_ROW
                     : !offset   ? row
                     : is_inside ? window_taken_row(index, (uint32_t)taken)
                                 : DEFAULT_ROW;
    }
    return window_copy_values(t, sources, own_rows, out);
}

const window_method shift_method = {.by_rows = shift};

static fletch_status nth_values(const window_task *t, const window_frames *frames, vec *out) {
    uint32_t sources[DEFAULT_BATCH_ROWS];
    int64_t n;
    bool has_n = window_offset(t, frames->rows[0], &n), is_computed = has_computed_offset(t);
    for (uint32_t i = 0; i < out->count; i++) {
        if (is_computed) has_n = window_offset(t, frames->rows[i], &n);
        int64_t left = t->function->call.kind == WINDOW_LAST_VALUE ? frame_size(frames, i) : has_n ? n : 0;
        sources[i] = NO_ROW;
        for (uint32_t k = 0; k < frames->piece_count && left > 0; k++) {
            uint32_t start = frames->starts[k][i], size = frames->ends[k][i] - start;
            if (left <= size) sources[i] = window_taken_row(t->index, start + (uint32_t)left - 1);
            left -= size;
        }
    }
    return window_copy_values(t, sources, frames->rows, out);
}

const window_method nth_value_method = {.by_frames = nth_values};

static long double number_at(const vec *v, uint32_t row) {
    switch (v->type->layout) {
    case LAYOUT_F32: return VEC_AT(v, float, row);
    case LAYOUT_F64: return VEC_AT(v, double, row);
    case LAYOUT_INTERVAL: return (long double)sort_value_of_interval(VEC_AT(v, interval, row));
    default: return (long double)vec_integer(v, row);
    }
}

bool window_is_finite(const vec *v, uint32_t row) {
    if (vec_is_null(v, row)) return false;
    long double number = fabsl(number_at(v, row));
    if (v->type->id == TYPE_DATE) return number != DATE_INFINITY;
    return type_is_timestamp(v->type) ? number != TIMESTAMP_INFINITY : isfinite(number);
}

/* False if the type has no such value. */
static bool set_number(vec *out, uint32_t slot, long double number, bool rounds) {
    const type *t = out->type;
    if (t->layout == LAYOUT_F32) VEC_DATA(out, float)[slot] = (float)number;
    if (t->layout == LAYOUT_F64) VEC_DATA(out, double)[slot] = (double)number;
    if (type_is_float(t)) return true;
    if (!(fabsl(number) < 0x1p127L)) return false;
    i128 value = (i128)(rounds || type_is_temporal(t) ? roundl(number) : number);
    if (t->layout == LAYOUT_INTERVAL) {
        VEC_DATA(out, interval)
        [slot] = (interval){.days = (int32_t)(value / US_PER_DAY), .micros = (int64_t)(value % US_PER_DAY)};
        return VEC_DATA(out, interval)[slot].days == value / US_PER_DAY;
    }
    if (t->id == TYPE_DECIMAL && !(fabsl(number) < powl(10, t->precision))) return false;
    if (type_is_time(t) && (value < 0 || value > (i128)86400 * type_units_per_second(t))) return false;
    vec_set_integer(out, slot, value);
    return vec_integer(out, slot) == value && window_is_finite(out, slot);
}

static fletch_status fill(const window_task *t, const window_batch *rows, vec *out) {
    const window_index *index = t->index;
    const vec *values = window_operand(t, t->function->call.args.items[0]);
    const vec *keys = window_operand(t, t->function->call.range_key);
    for (uint32_t i = 0, row = rows->first; i < rows->count; i++, row++) {
        uint32_t low = index->taken_before[rows->partition_start[i]],
                 high = index->taken_before[rows->partition_end[i]];
        uint32_t copied = row;
        if (vec_is_null(values, row) && low < high && window_is_finite(keys, row)) {
            uint32_t second = MIN(MAX(index->taken_before[row], low + 1), high - 1);
            uint32_t to = index->taken_rows[second], from = index->taken_rows[second - (second > low)];
            long double x = number_at(keys, from), y = number_at(values, from), width = number_at(keys, to) - x;
            copied = from;
            if (width != 0) {
                bool is_outside = row < from || row > to; /* DuckDB rounds only there. */
                if (!set_number(out, i, y + (number_at(values, to) - y) * (number_at(keys, row) - x) / width,
                                is_outside))
                    vec_set_null(out, i);
                continue;
            }
        }
        TRY(vec_copy(values, &copied, 1, out, NULL, i, &t->eval->scratch, t->err));
    }
    return FLETCH_OK;
}

const window_method fill_method = {.by_rows = fill};
