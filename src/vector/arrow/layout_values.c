/* Values of a fixed width. */
#include "base/number_text.h"
#include "vector/arrow/half_float.h"
#include "vector/arrow/layout_internal.h"
#include "vector/encoded.h"

ALWAYS_INLINE void zero_null_slots(const vec *v, size_t length, size_t width, char *values) {
    for (size_t first = 0; first < length; first += 64)
        for (uint64_t nulls = ~v->validity[first / 64] & low_bits(length - first); nulls; nulls &= nulls - 1)
            memset(values + (first + lowest_bit(nulls)) * width, 0, width);
}

static fletch_status lay_out_unchanged(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    size_t length = length_of(out), width = v->type->width_bytes;
    if (space->may_share && out->null_count == 0) {
        out->buffers[ARROW_VALUES_BUFFER] = v->data;
        return FLETCH_OK;
    }
    char *values = layout_add_buffer(space, out, ARROW_VALUES_BUFFER, length * width);
    if (!values) return err_nomem(err);
    if (length) memcpy(values, v->data, length * width);
    if (out->null_count && width == 8)
        zero_null_slots(v, length, 8, values);
    else if (out->null_count)
        zero_null_slots(v, length, width, values);
    return FLETCH_OK;
}

static fletch_status lay_out_short_decimals(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    i128 *values = layout_add_buffer(space, out, ARROW_VALUES_BUFFER, length_of(out) * sizeof *values);
    if (!values) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++)
        values[slot] = vec_slot_is_null(v, slot) ? 0 : VEC_DATA(v, int64_t)[slot];
    return FLETCH_OK;
}

/* Each of these writes one value, or returns false if Arrow's type does not hold it. */
typedef bool (*value_store)(const arrow_field *f, const vec *v, uint32_t slot, char *out);

static bool store_scaled(const arrow_field *f, i128 value, char *out) {
    size_t width = f->format.slot_bytes;
    if (f->format.id == IPC_DATE) {
        value *= f->factor;
    } else if (f->factor != 1) {
        if (value % f->factor) return false;
        value /= f->factor;
    }
    memset(out, value < 0 ? 0xFF : 0, width);
    memcpy(out, &value, MIN(width, sizeof value));
    return width == 4 ? value == (int32_t)value : width != 8 || value == (int64_t)value;
}

static bool store_integer(const arrow_field *f, const vec *v, uint32_t slot, char *out) {
    return store_scaled(f, vec_integer(v, slot), out);
}

static bool store_span(const arrow_field *f, const vec *v, uint32_t slot, char *out) {
    span value = span_at(v, slot);
    if (f->format.id == IPC_DURATION) return !value.months && !value.days && store_scaled(f, value.nanos, out);
    if (f->format.unit == IPC_DAY_TIME) {
        int32_t millis = (int32_t)(value.nanos / 1000000);
        store_u32(out, (uint32_t)value.days);
        store_u32(out + 4, (uint32_t)millis);
        return !value.months && (i128)millis * 1000000 == value.nanos;
    }
    store_u32(out, (uint32_t)value.months);
    if (f->format.unit == IPC_YEAR_MONTH) return !value.days && !value.nanos;
    store_u32(out + 4, (uint32_t)value.days);
    store_u64(out + 8, (uint64_t)value.nanos);
    return value.nanos == (int64_t)value.nanos;
}

ALWAYS_INLINE bool store_usual_interval(UNUSED const arrow_field *f, const vec *v, uint32_t slot, char *out) {
    interval value = VEC_DATA(v, interval)[slot];
    bool overflows = __builtin_mul_overflow(value.micros, 1000, &value.micros);
    memcpy(out, &value, sizeof value);
    return !overflows;
}

static bool store_half(UNUSED const arrow_field *f, const vec *v, uint32_t slot, char *out) {
    return half_from_float(VEC_DATA(v, float)[slot], (uint16_t *)out);
}

static bool store_uuid(UNUSED const arrow_field *f, const vec *v, uint32_t slot, char *out) {
    u128 bits = VEC_DATA(v, u128)[slot] ^ (u128)1 << 127;
    store_u64(out, __builtin_bswap64((uint64_t)(bits >> 64)));
    store_u64(out + 8, __builtin_bswap64((uint64_t)bits));
    return true;
}

static bool store_bytes(const arrow_field *f, const vec *v, uint32_t slot, char *out) {
    slice bytes = vec_slot_text(v, slot);
    memcpy(out, bytes.data, MIN(bytes.size, f->format.slot_bytes));
    return bytes.size == f->format.slot_bytes;
}

static bool store_wide_decimal(const arrow_field *f, const vec *v, uint32_t slot, char *out) {
    char bytes[WIDE_DECIMAL_BYTES];
    wide_decimal_to_big_endian(vec_slot_text(v, slot).data, bytes);
    for (size_t i = 0; i < f->format.slot_bytes; i++) out[i] = bytes[WIDE_DECIMAL_BYTES - 1 - i];
    return true;
}

static bool is_month_day_nano(const arrow_field *f) {
    return f->format.id == IPC_INTERVAL && f->format.unit == IPC_MONTH_DAY_NANO;
}

ALWAYS_INLINE fletch_status lay_out_each(const arrow_field *f, const vec *v, value_store store,
                                         const arrow_workspace *space, array *out, fletch_error *err) {
    size_t width = f->format.slot_bytes;
    char *values = layout_add_buffer(space, out, ARROW_VALUES_BUFFER, length_of(out) * width);
    if (!values) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        if (vec_slot_is_null(v, slot)) {
            memset(values + slot * width, 0, width);
        } else if (!store(f, v, slot, values + slot * width)) {
            return layout_fail_on_value(v, slot,
                                        is_month_day_nano(f) ? "its hours do not fit in 64 bits of nanoseconds"
                                                             : "the column's Arrow type does not hold it",
                                        space, err);
        }
    }
    return FLETCH_OK;
}

/* A time of 24:00:00 that came from Arrow may go back there. */
static fletch_status check_range(const vec *v, const arrow_workspace *space, const array *out, fletch_error *err) {
    bool is_time = type_is_time(v->type);
    if (is_time ? v->type->origin != NULL : v->type->id != TYPE_HUGEINT) return FLETCH_OK;
    i128 bound = is_time ? type_units_per_second(v->type) * SECONDS_PER_DAY : powers_of_ten[MAX_DECIMAL_DIGITS];
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        i128 value = is_time ? VEC_DATA(v, int64_t)[slot] : VEC_DATA(v, i128)[slot];
        if ((value >= bound || value <= -bound) && !vec_slot_is_null(v, slot))
            return layout_fail_on_value(
                v, slot, is_time ? "a time must lie before 24:00:00" : "it has more than 38 digits", space, err);
    }
    return FLETCH_OK;
}

fletch_status layout_values(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                            fletch_error *err) {
    const type *t = v->type;
    TRY(check_range(v, space, out, err));
    if (t->id == TYPE_INTERVAL && is_month_day_nano(f))
        return lay_out_each(f, v, store_usual_interval, space, out, err);
    if (type_is_span(t)) return lay_out_each(f, v, store_span, space, out, err);
    if (t->id == TYPE_UUID) return lay_out_each(f, v, store_uuid, space, out, err);
    if (t->id == TYPE_BLOB) return lay_out_each(f, v, store_bytes, space, out, err);
    if (t->id == TYPE_WIDE_DECIMAL) return lay_out_each(f, v, store_wide_decimal, space, out, err);
    if (f->factor == 1 && f->format.slot_bytes == t->width_bytes) return lay_out_unchanged(v, space, out, err);
    if (f->factor == 1 && f->format.slot_bytes == 16) return lay_out_short_decimals(v, space, out, err);
    return lay_out_each(f, v, t->id == TYPE_FLOAT ? store_half : store_integer, space, out, err);
}
