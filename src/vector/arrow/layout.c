/* Vectors as Arrow buffers: validity, strings, lists and structs. */
#include "vector/arrow/layout_internal.h"
#include "vector/select.h"
#include "vector/value_text.h"
#include "vector/variant.h"

#define BUFFER_ALIGNMENT 64
#define MAX_BUFFERS 4

void *layout_add_buffer(const arrow_workspace *space, array *out, int index, size_t size_bytes) {
    size_t padded_bytes = round_up(size_bytes, BUFFER_ALIGNMENT);
    char *data = arena_alloc_padded(space->mem, padded_bytes);
    if (data) memset(data + size_bytes, 0, padded_bytes - size_bytes);
    out->buffers[index] = data;
    return data;
}

fletch_status layout_start_array(const arrow_field *f, uint32_t length, arena *mem, array *out, fletch_error *err) {
    size_t child_count = f->child_count;
    array *children = ARENA_NEW(mem, array, child_count);
    *out = (array){.length = length,
                   .n_buffers = (int64_t)arrow_buffer_count(f->format.shape),
                   .n_children = (int64_t)child_count,
                   .buffers = ARENA_NEW(mem, const void *, MAX_BUFFERS),
                   .children = ARENA_NEW(mem, array *, child_count)};
    if (!children || !out->buffers || !out->children) return err_nomem(err);
    for (size_t i = 0; i < child_count; i++) out->children[i] = &children[i];
    return FLETCH_OK;
}

fletch_status layout_fail_on_value(const vec *v, uint32_t slot, const char *reason, const arrow_workspace *space,
                                   fletch_error *err) {
    value_append_text(v, slot, space->text);
    err_fill(err, FLETCH_VALUE, "cannot write the %s %s as Arrow: %s", TYPE_NAME(v->type),
             EXCERPT(buf_slice(space->text)), reason);
    buf_clear(space->text);
    return err_hint(err, "cast it to VARCHAR");
}

fletch_status layout_fail_on_size(const char *what, fletch_error *err) {
    err_fill(err, FLETCH_VALUE, "cannot write a batch as Arrow: one column holds more than %s", what);
    return err_hint(err, "put fewer rows in a batch with the setting batch_rows");
}

static fletch_status lay_out_validity(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    if (!v->has_nulls) return FLETCH_OK;
    size_t length = length_of(out), words = bitmap_words(length);
    uint64_t *bits = layout_add_buffer(space, out, ARROW_VALIDITY_BUFFER, words * 8);
    if (!bits) return err_nomem(err);
    out->null_count = out->length;
    for (size_t i = 0; i < words; i++) {
        bits[i] = v->validity[i] & low_bits(length - i * 64);
        out->null_count -= count_bits(bits[i]);
    }
    if (out->null_count == 0) out->buffers[ARROW_VALIDITY_BUFFER] = NULL;
    return FLETCH_OK;
}

static fletch_status lay_out_booleans(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    size_t length = length_of(out), words = bitmap_words(length);
    uint64_t *bits = layout_add_buffer(space, out, ARROW_VALUES_BUFFER, words * 8);
    if (!bits) return err_nomem(err);
    SIMD_PICK(select_kernels)->true_bits(v, (uint32_t)length, bits);
    if (length % 64) bits[length / 64] &= low_bits(length % 64);
    return FLETCH_OK;
}

/* Strings. */

static int32_t *add_offsets(const arrow_workspace *space, array *out) {
    int32_t *offsets =
        layout_add_buffer(space, out, ARROW_OFFSETS_BUFFER, ((size_t)length_of(out) + 1) * sizeof *offsets);
    if (offsets) offsets[0] = 0;
    return offsets;
}

/* Words that overlap serve every size from 8 to 32, with neither a call nor a branch. */
ALWAYS_INLINE void copy_short_text(char *to, const char *from, size_t size) {
    size_t last = size - 8, second = MIN(last, 8), third = last - second;
    store_u64(to, load_u64(from));
    store_u64(to + second, load_u64(from + second));
    store_u64(to + third, load_u64(from + third));
    store_u64(to + last, load_u64(from + last));
}

static fletch_status lay_out_strings(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                                     fletch_error *err) {
    const str *values = v->data;
    uint32_t length = length_of(out);
    int32_t *offsets = add_offsets(space, out);
    if (!offsets) return err_nomem(err);
    const uint64_t *validity = v->has_nulls ? v->validity : NULL;
    uint64_t total = 0;
    for (size_t slot = 0; slot < length; slot++) {
        total += validity && !bitmap_get(validity, slot) ? 0 : values[slot].size;
        offsets[slot + 1] = (int32_t)total;
    }
    if (total > INT32_MAX) return layout_fail_on_size("2 GiB of strings", err);
    char *bytes = space->place_bytes ? space->place_bytes(space->place_context, f, (size_t)total) : NULL;
    out->buffers[ARROW_BYTES_BUFFER] = bytes;
    if (!bytes) bytes = layout_add_buffer(space, out, ARROW_BYTES_BUFFER, (size_t)total);
    if (!bytes) return err_nomem(err);
    for (size_t slot = 0; slot < length; slot++) {
        size_t size = (size_t)(offsets[slot + 1] - offsets[slot]);
        if (size > 32)
            memcpy(bytes, values[slot].pointer, size);
        else if (size > STR_INLINE_BYTES)
            copy_short_text(bytes, values[slot].pointer, size);
        else /* What follows it lands under the next string, or in the padding. */
            memcpy(bytes, values[slot].inlined, STR_INLINE_BYTES);
        bytes += size;
    }
    memset(bytes, 0, STR_INLINE_BYTES);
    return FLETCH_OK;
}

static fletch_status render_variants(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    int32_t *offsets = add_offsets(space, out);
    if (!offsets) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        if (!vec_slot_is_null(v, slot)) variant_append_json(str_slice(&VEC_DATA(v, str)[slot]), space->text);
        if (space->text->size > INT32_MAX) return layout_fail_on_size("2 GiB of strings", err);
        offsets[slot + 1] = (int32_t)space->text->size;
    }
    TRY(buf_status(space->text, err));
    slice json = buf_slice(space->text);
    char *bytes = layout_add_buffer(space, out, ARROW_BYTES_BUFFER, json.size);
    if (!bytes) return err_nomem(err);
    memcpy(bytes, json.data, json.size);
    return FLETCH_OK;
}

static fletch_status lay_out_variants(const vec *v, const arrow_workspace *space, array *out, fletch_error *err) {
    fletch_status status = render_variants(v, space, out, err);
    buf_clear(space->text);
    return status;
}

/* Offsets, or the sizes of list views, are made in 32 bits first. */
static fletch_status widen_buffer(const arrow_field *f, int index, size_t count, const arrow_workspace *space,
                                  array *out, fletch_error *err) {
    if (f->format.slot_bytes != 8) return FLETCH_OK;
    const int32_t *narrow = out->buffers[index];
    int64_t *wide = layout_add_buffer(space, out, index, count * sizeof *wide);
    if (!wide) return err_nomem(err);
    for (size_t i = 0; i < count; i++) wide[i] = narrow[i];
    return FLETCH_OK;
}

/* A view is a `str`, but with the index of a buffer and an offset in place of the pointer. */
static fletch_status replace_offsets_with_views(const arrow_workspace *space, array *out, fletch_error *err) {
    const int32_t *offsets = out->buffers[ARROW_OFFSETS_BUFFER];
    const char *bytes = out->buffers[ARROW_BYTES_BUFFER];
    str *views = layout_add_buffer(space, out, ARROW_VALUES_BUFFER, length_of(out) * sizeof *views);
    int64_t *size_bytes = layout_add_buffer(space, out, ARROW_BYTES_BUFFER + 1, sizeof *size_bytes);
    if (!views || !size_bytes) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        views[slot] = str_of_padded(bytes + offsets[slot], (size_t)(offsets[slot + 1] - offsets[slot]));
        if (views[slot].size > STR_INLINE_BYTES) views[slot].tail = (uint64_t)offsets[slot] << 32;
    }
    *size_bytes = offsets[out->length];
    out->n_buffers = MAX_BUFFERS;
    return FLETCH_OK;
}

static fletch_status lay_out_any_strings(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                                         fletch_error *err) {
    TRY(v->type->id == TYPE_VARIANT ? lay_out_variants(v, space, out, err) : lay_out_strings(f, v, space, out, err));
    if (f->format.shape == ARROW_VIEWS) return replace_offsets_with_views(space, out, err);
    return widen_buffer(f, ARROW_OFFSETS_BUFFER, (size_t)length_of(out) + 1, space, out, err);
}

/* Nested values. */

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

static fletch_status add_list_sizes(const arrow_field *f, const int32_t *offsets, const arrow_workspace *space,
                                    array *out, fletch_error *err) {
    int32_t *sizes = layout_add_buffer(space, out, ARROW_SIZES_BUFFER, length_of(out) * sizeof *sizes);
    if (!sizes) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++) sizes[slot] = offsets[slot + 1] - offsets[slot];
    return widen_buffer(f, ARROW_SIZES_BUFFER, length_of(out), space, out, err);
}

static fletch_status lay_out_lists(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                                   fletch_error *err) {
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
    if (total > INT32_MAX) return layout_fail_on_size("2^31 list elements", err);
    vec elements = *v->children;
    if (!is_in_order) TRY(gather_elements(v, length_of(out), (uint32_t)total, space->scratch, &elements, err));
    TRY(layout_array(f->children, &elements, (uint32_t)total, space, out->children[0], err));
    if (v->type->id == TYPE_MAP && out->children[0]->children[0]->null_count)
        return err_set(err, FLETCH_VALUE, "cannot write a map as Arrow: one of its keys is NULL");
    if (f->format.shape == ARROW_LIST_VIEW) TRY(add_list_sizes(f, offsets, space, out, err));
    return widen_buffer(f, ARROW_OFFSETS_BUFFER, (size_t)length_of(out) + 1, space, out, err);
}

/* A NULL list has its elements too, all NULL. */
static fletch_status lay_out_fixed_lists(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                                         fletch_error *err) {
    uint32_t size = (uint32_t)f->format.fixed_size, length = length_of(out);
    if ((uint64_t)size * length > INT32_MAX) return layout_fail_on_size("2^31 list elements", err);
    bool is_in_order = !out->null_count;
    for (uint32_t slot = 0; slot < length; slot++) {
        if (vec_slot_is_null(v, slot)) continue;
        if (range_at(v, slot).count != size)
            return layout_fail_on_value(v, slot, "the column's Arrow type has another length", space, err);
        is_in_order &= range_at(v, slot).offset == slot * size;
    }
    vec elements = *v->children;
    if (!is_in_order) TRY(vec_alloc(elements.type, 0, space->scratch, &elements, err));
    for (uint32_t slot = 0; !is_in_order && slot < length; slot++) {
        if (!vec_slot_is_null(v, slot)) {
            TRY(vec_append(v->children, range_at(v, slot).offset, size, &elements, space->scratch, err));
            continue;
        }
        TRY(vec_extend(&elements, size, space->scratch, err));
        for (uint32_t i = 0; i < size; i++) vec_set_null(&elements, slot * size + i);
    }
    return layout_array(f->children, &elements, length * size, space, out->children[0], err);
}

static fletch_status lay_out_fields(const arrow_field *f, const vec *fields, const arrow_workspace *space, array *out,
                                    fletch_error *err) {
    for (size_t i = 0; i < f->child_count; i++) {
        vec flat;
        TRY(vec_flatten(&fields[i], length_of(out), space->scratch, &flat, err));
        TRY(layout_array(&f->children[i], &flat, length_of(out), space, out->children[i], err));
    }
    return FLETCH_OK;
}

fletch_status layout_array(const arrow_field *f, const vec *v, uint32_t length, const arrow_workspace *space,
                           array *out, fletch_error *err) {
    TRY(layout_start_array(f, length, space->mem, out, err));
    if (arrow_has_validity(f->format.shape)) TRY(lay_out_validity(v, space, out, err));
    if (f->dictionary) return layout_dictionary(f, v, space, out, err);
    switch (f->format.shape) {
    case ARROW_NOTHING: out->null_count = length; return FLETCH_OK;
    case ARROW_RUNS: return layout_runs(f, v, space, out, err);
    case ARROW_SPARSE_UNION:
    case ARROW_DENSE_UNION: return layout_union(f, v, space, out, err);
    case ARROW_STRUCT: return lay_out_fields(f, v->children, space, out, err);
    case ARROW_FIXED_LIST: return lay_out_fixed_lists(f, v, space, out, err);
    case ARROW_BITS: return lay_out_booleans(v, space, out, err);
    case ARROW_VALUES: return layout_values(f, v, space, out, err);
    case ARROW_LIST:
    case ARROW_LIST_VIEW: return lay_out_lists(f, v, space, out, err);
    default: return lay_out_any_strings(f, v, space, out, err);
    }
}

fletch_status arrow_lay_out_batch(const arrow_field *table, const batch *rows, const arrow_workspace *space, array *out,
                                  fletch_error *err) {
    buf_clear(space->text);
    TRY(layout_start_array(table, rows->row_count, space->mem, out, err));
    return lay_out_fields(table, rows->columns, space, out, err);
}
