/* Vectors as Arrow buffers. Each function here takes a flat vector, and lays out its first `out->length` slots. */
#include "vector/arrow/layout.h"

#include "base/number_text.h"
#include "vector/value_text.h"
#include "vector/variant.h"

#define BUFFER_ALIGNMENT 64
#define NS_PER_US 1000

enum { VALIDITY_BUFFER, VALUES_BUFFER, OFFSETS_BUFFER = VALUES_BUFFER, BYTES_BUFFER, MAX_BUFFERS };

typedef struct ArrowArray array;

static uint32_t length_of(const array *a) { return (uint32_t)a->length; }

/* The caller fills `size_bytes`; the padding that Arrow lets a consumer read is zeroed. NULL if out of memory. */
static void *add_buffer(const arrow_workspace *space, array *out, int index, size_t size_bytes) {
    size_t padded_bytes = round_up(size_bytes, BUFFER_ALIGNMENT);
    char *data = arena_alloc_padded(space->mem, padded_bytes);
    if (data) memset(data + size_bytes, 0, padded_bytes - size_bytes);
    out->buffers[index] = data;
    out->n_buffers = index + 1;
    return data;
}

static fletch_status start_array(uint32_t length, size_t child_count, arena *mem, array *out, fletch_error *err) {
    array *children = ARENA_NEW(mem, array, child_count);
    *out = (array){.length = length,
                   .n_buffers = 1,
                   .n_children = (int64_t)child_count,
                   .buffers = ARENA_NEW(mem, const void *, MAX_BUFFERS),
                   .children = ARENA_NEW(mem, array *, child_count)};
    if (!children || !out->buffers || !out->children) return err_nomem(err);
    for (size_t i = 0; i < child_count; i++) out->children[i] = &children[i];
    return FLETCH_OK;
}

static COLD fletch_status fail_on_value(const vec *v, uint32_t slot, const char *reason, const arrow_workspace *space,
                                        fletch_error *err) {
    value_append_text(v, slot, space->text);
    err_fill(err, FLETCH_VALUE, "cannot write the %s %s as Arrow: %s", TYPE_NAME(v->type),
             EXCERPT(buf_slice(space->text)), reason);
    buf_clear(space->text);
    return err_hint(err, "cast it to VARCHAR");
}

static COLD fletch_status fail_on_size(const char *what, fletch_error *err) {
    err_fill(err, FLETCH_VALUE, "cannot write a batch as Arrow: one column holds more than %s", what);
    return err_hint(err, "put fewer rows in a batch with the setting batch_rows");
}

static fletch_status lay_out_validity(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    if (!v->has_nulls) return FLETCH_OK;
    size_t length = length_of(out), words = bitmap_words(length);
    uint64_t *bits = add_buffer(space, out, VALIDITY_BUFFER, words * 8);
    if (!bits) return err_nomem(err);
    out->null_count = out->length;
    for (size_t i = 0; i < words; i++) {
        bits[i] = v->validity[i] & low_bits(length - i * 64);
        out->null_count -= count_bits(bits[i]);
    }
    if (out->null_count == 0) out->buffers[VALIDITY_BUFFER] = NULL;
    return FLETCH_OK;
}

/* Fixed-width values. */

static fletch_status lay_out_booleans(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    size_t length = length_of(out), words = bitmap_words(length);
    uint64_t *bits = add_buffer(space, out, VALUES_BUFFER, words * 8);
    if (!bits) return err_nomem(err);
    for (size_t i = 0; i < words; i++) {
        const uint8_t *values = VEC_DATA(v, uint8_t) + i * 64;
        uint64_t word = 0;
        for (size_t bit = 0; bit < MIN(64, length - i * 64); bit++) word |= (uint64_t)(values[bit] & 1) << bit;
        bits[i] = v->has_nulls ? word & v->validity[i] : word;
    }
    return FLETCH_OK;
}

ALWAYS_INLINE void zero_null_slots(const vec *v, size_t length, size_t width, char *values) {
    for (size_t first = 0; first < length; first += 64)
        for (uint64_t nulls = ~v->validity[first / 64] & low_bits(length - first); nulls; nulls &= nulls - 1)
            memset(values + (first + lowest_bit(nulls)) * width, 0, width);
}

static fletch_status lay_out_unchanged(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    size_t length = length_of(out), width = v->type->width_bytes;
    if (space->may_share && out->null_count == 0) {
        out->buffers[out->n_buffers++] = v->data;
        return FLETCH_OK;
    }
    char *values = add_buffer(space, out, VALUES_BUFFER, length * width);
    if (!values) return err_nomem(err);
    if (length) memcpy(values, v->data, length * width);
    if (out->null_count && width == 8)
        zero_null_slots(v, length, 8, values);
    else if (out->null_count)
        zero_null_slots(v, length, width, values);
    return FLETCH_OK;
}

static fletch_status lay_out_hugeints(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    i128 bound = powers_of_ten[MAX_DECIMAL_DIGITS];
    for (uint32_t slot = 0; slot < length_of(out); slot++)
        if (!vec_slot_is_null(v, slot) && (VEC_DATA(v, i128)[slot] >= bound || VEC_DATA(v, i128)[slot] <= -bound))
            return fail_on_value(v, slot, "it has more than 38 digits", space, err);
    return lay_out_unchanged(v, space, out, err);
}

static fletch_status lay_out_times(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    for (uint32_t slot = 0; slot < length_of(out); slot++)
        if (!vec_slot_is_null(v, slot) && VEC_DATA(v, int64_t)[slot] >= US_PER_DAY)
            return fail_on_value(v, slot, "a time must lie before 24:00:00", space, err);
    return lay_out_unchanged(v, space, out, err);
}

static fletch_status lay_out_short_decimals(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    i128 *values = add_buffer(space, out, VALUES_BUFFER, length_of(out) * sizeof *values);
    if (!values) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++)
        values[slot] = vec_slot_is_null(v, slot) ? 0 : VEC_DATA(v, int64_t)[slot];
    return FLETCH_OK;
}

static fletch_status lay_out_uuids(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    uint64_t(*halves)[2] = add_buffer(space, out, VALUES_BUFFER, length_of(out) * sizeof *halves);
    if (!halves) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        u128 bits = vec_slot_is_null(v, slot) ? 0 : VEC_DATA(v, u128)[slot] ^ (u128)1 << 127;
        halves[slot][0] = __builtin_bswap64((uint64_t)(bits >> 64));
        halves[slot][1] = __builtin_bswap64((uint64_t)bits);
    }
    return FLETCH_OK;
}

static fletch_status lay_out_intervals(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    struct {
        int32_t months, days;
        int64_t nanos;
    } *values = add_buffer(space, out, VALUES_BUFFER, length_of(out) * sizeof *values);
    if (!values) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        interval value = vec_slot_is_null(v, slot) ? (interval){0} : VEC_DATA(v, interval)[slot];
        values[slot].months = value.months;
        values[slot].days = value.days;
        if (__builtin_mul_overflow(value.micros, NS_PER_US, &values[slot].nanos))
            return fail_on_value(v, slot, "its hours do not fit in 64 bits of nanoseconds", space, err);
    }
    return FLETCH_OK;
}

/* Strings. */

static int32_t *add_offsets(const arrow_workspace *space, array *out) {
    int32_t *offsets = add_buffer(space, out, OFFSETS_BUFFER, ((size_t)length_of(out) + 1) * sizeof *offsets);
    if (offsets) offsets[0] = 0;
    return offsets;
}

static fletch_status lay_out_strings(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    const str *values = v->data;
    uint32_t length = length_of(out);
    int32_t *offsets = add_offsets(space, out);
    if (!offsets) return err_nomem(err);
    uint64_t total = 0;
    for (uint32_t slot = 0; slot < length; slot++) {
        total += vec_slot_is_null(v, slot) ? 0 : values[slot].size;
        offsets[slot + 1] = (int32_t)total;
    }
    if (total > INT32_MAX) return fail_on_size("2 GiB of strings", err);
    char *bytes = add_buffer(space, out, BYTES_BUFFER, (size_t)total);
    if (!bytes) return err_nomem(err);
    for (uint32_t slot = 0; slot < length; slot++) {
        size_t size = (size_t)(offsets[slot + 1] - offsets[slot]);
        if (size > STR_INLINE_BYTES)
            memcpy(bytes + offsets[slot], values[slot].pointer, size);
        else if (size) /* The zeros that follow it land under the next string, or in the padding. */
            memcpy(bytes + offsets[slot], values[slot].inlined, STR_INLINE_BYTES);
    }
    return FLETCH_OK;
}

static fletch_status render_variants(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    int32_t *offsets = add_offsets(space, out);
    if (!offsets) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        if (!vec_slot_is_null(v, slot)) variant_append_json(str_slice(&VEC_DATA(v, str)[slot]), space->text);
        if (space->text->size > INT32_MAX) return fail_on_size("2 GiB of strings", err);
        offsets[slot + 1] = (int32_t)space->text->size;
    }
    TRY(buf_status(space->text, err));
    slice json = buf_slice(space->text);
    char *bytes = add_buffer(space, out, BYTES_BUFFER, json.size);
    if (!bytes) return err_nomem(err);
    memcpy(bytes, json.data, json.size);
    return FLETCH_OK;
}

static fletch_status lay_out_variants(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    fletch_status status = render_variants(v, space, out, err);
    buf_clear(space->text);
    return status;
}

/* Nested values. */

static fletch_status lay_out(const vec *v, uint32_t length, const arrow_workspace *space, array *out,
                             fletch_error *err);

static list_range range_at(const vec *v, uint32_t slot) {
    return vec_slot_is_null(v, slot) ? (list_range){0} : VEC_DATA(v, list_range)[slot];
}

static fletch_status gather_elements(const vec *v, uint32_t length, uint32_t total, arena *scratch, vec *out,
                                     fletch_error *err) {
    uint32_t *slots = ARENA_NEW(scratch, uint32_t, total), *next = slots;
    if (!slots) return err_nomem(err);
    for (uint32_t slot = 0; slot < length; slot++) {
        list_range range = range_at(v, slot);
        for (uint32_t i = 0; i < range.count; i++) *next++ = range.offset + i;
    }
    return vec_take(v->children, slots, total, scratch, out, err);
}

static fletch_status lay_out_lists(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    int32_t *offsets = add_offsets(space, out);
    if (!offsets) return err_nomem(err);
    uint64_t total = 0;
    bool is_in_order = true;
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        list_range range = range_at(v, slot);
        is_in_order &= range.count == 0 || range.offset == total;
        total += range.count;
        offsets[slot + 1] = (int32_t)total;
    }
    if (total > INT32_MAX) return fail_on_size("2^31 list elements", err);
    vec elements = *v->children;
    if (!is_in_order) TRY(gather_elements(v, length_of(out), (uint32_t)total, space->scratch, &elements, err));
    TRY(lay_out(&elements, (uint32_t)total, space, out->children[0], err));
    if (v->type->id == TYPE_MAP && out->children[0]->children[0]->null_count)
        return err_set(err, FLETCH_VALUE, "cannot write a map as Arrow: one of its keys is NULL");
    return FLETCH_OK;
}

static fletch_status lay_out_fields(const vec *fields, const arrow_workspace *space, array *out, fletch_error *err) {
    for (int64_t i = 0; i < out->n_children; i++) {
        vec flat;
        TRY(vec_flatten(&fields[i], length_of(out), space->scratch, &flat, err));
        TRY(lay_out(&flat, length_of(out), space, out->children[i], err));
    }
    return FLETCH_OK;
}

static fletch_status lay_out(const vec *v, uint32_t length, const arrow_workspace *space, array *out,
                             fletch_error *err) {
    const type *t = v->type;
    TRY(start_array(length, t->element ? 1 : t->field_count, space->mem, out, err));
    if (t->id == TYPE_NULL) {
        out->null_count = length;
        out->n_buffers = 0;
        return FLETCH_OK;
    }
    TRY(lay_out_validity(v, space, out, err));
    switch (t->id) {
    case TYPE_BOOLEAN: return lay_out_booleans(v, space, out, err);
    case TYPE_HUGEINT: return lay_out_hugeints(v, space, out, err);
    case TYPE_DECIMAL:
        return (t->layout == LAYOUT_I64 ? lay_out_short_decimals : lay_out_unchanged)(v, space, out, err);
    case TYPE_TIME: return lay_out_times(v, space, out, err);
    case TYPE_INTERVAL: return lay_out_intervals(v, space, out, err);
    case TYPE_UUID: return lay_out_uuids(v, space, out, err);
    case TYPE_VARCHAR:
    case TYPE_JSON:
    case TYPE_BLOB: return lay_out_strings(v, space, out, err);
    case TYPE_VARIANT: return lay_out_variants(v, space, out, err);
    case TYPE_LIST:
    case TYPE_MAP: return lay_out_lists(v, space, out, err);
    case TYPE_STRUCT: return lay_out_fields(v->children, space, out, err);
    default: return lay_out_unchanged(v, space, out, err);
    }
}

fletch_status arrow_lay_out_batch(const batch *rows, const arrow_workspace *space, array *out, fletch_error *err) {
    buf_clear(space->text);
    TRY(start_array(rows->row_count, rows->column_count, space->mem, out, err));
    return lay_out_fields(rows->columns, space, out, err);
}
