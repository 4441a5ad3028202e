/* Dictionaries, runs and unions, for all of which values are compared or held in their packed form. */
#include "vector/arrow/layout_internal.h"
#include "vector/pack.h"

/* The bytes last until `space->text` is used again. */
static fletch_status pack_slot(const vec *v, uint32_t slot, const arrow_workspace *space, slice *out,
                               fletch_error *err) {
    pack_value(v, slot, space->text);
    TRY(buf_status(space->text, err));
    *out = buf_slice(space->text);
    buf_clear(space->text);
    return FLETCH_OK;
}

static uint64_t largest_integer(const ipc_type *t) { return low_bits((size_t)(t->bit_width - t->is_signed)); }

static fletch_status check_code_count(const arrow_field *f, const arrow_dictionary *d, fletch_error *err) {
    if (d->count <= MIN(largest_integer(&f->format), INT32_MAX - 1) + 1) return FLETCH_OK;
    err_fill(err, FLETCH_VALUE,
             "cannot write \"%s\" as Arrow: it has more distinct values than its dictionary's %d-bit codes can number",
             EXCERPT(slice_of(f->type->origin->name)), f->format.bit_width);
    return err_hint(err, "cast it to %s, which is written with no dictionary", TYPE_NAME(f->type));
}

static fletch_status lay_out_entries(const arrow_field *f, const arrow_dictionary *d, const arrow_workspace *space,
                                     array *out, fletch_error *err) {
    vec values;
    TRY(vec_alloc(f->type, d->count, space->scratch, &values, err));
    for (uint32_t code = 0; code < d->count; code++) {
        const char *packed = d->packed[code].data;
        TRY(unpack_value(&packed, &values, code, space->scratch, err));
    }
    return layout_array(f->dictionary, &values, d->count, space, out, err);
}

fletch_status arrow_lay_out_kept(const arrow_field *f, const arrow_workspace *space, array *out, fletch_error *err) {
    return lay_out_entries(f, &space->kept[f->dictionary_index], space, out, err);
}

fletch_status layout_dictionary(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                                fletch_error *err) {
    arrow_dictionary own = {space->scratch}, *d = space->kept ? &space->kept[f->dictionary_index] : &own;
    if (f->dictionary->order) TRY(arrow_order_give(f->dictionary->order, d, err));
    size_t width = f->format.slot_bytes;
    char *codes = layout_add_buffer(space, out, ARROW_VALUES_BUFFER, length_of(out) * width);
    if (!codes) return err_nomem(err);
    for (uint32_t slot = 0; slot < length_of(out); slot++) {
        uint32_t code = 0;
        if (!vec_slot_is_null(v, slot)) {
            slice packed;
            TRY(pack_slot(v, slot, space, &packed, err));
            TRY(arrow_dictionary_code(d, packed, &code, err));
        }
        memcpy(codes + slot * width, &(uint64_t){code}, width);
    }
    TRY(check_code_count(f, d, err));
    if (space->kept) return FLETCH_OK;
    out->dictionary = ARENA_NEW(space->mem, array, 1);
    return out->dictionary ? lay_out_entries(f, d, space, out->dictionary, err) : err_nomem(err);
}

ALWAYS_INLINE void narrow_codes(const uint32_t *codes, uint32_t length, size_t width, char *restrict out) {
    for (size_t i = 0; i < length; i++) {
        uint64_t code = codes[i] - (codes[i] != 0);
        memcpy(out + i * width, &code, width);
    }
}

fletch_status layout_own_codes(const arrow_field *f, const vec *v, uint32_t length, const arrow_workspace *space,
                               array *out, fletch_error *err) {
    TRY(layout_start_array(f, length, space->mem, out, err));
    size_t width = f->format.slot_bytes;
    char *codes = layout_add_buffer(space, out, ARROW_VALUES_BUFFER, length * width);
    if (!codes) return err_nomem(err);
    switch (width) {
    case 1: narrow_codes(v->codes, length, 1, codes); break;
    case 2: narrow_codes(v->codes, length, 2, codes); break;
    case 4: narrow_codes(v->codes, length, 4, codes); break;
    default: narrow_codes(v->codes, length, 8, codes);
    }
    uint32_t null_count = 0;
    for (size_t i = 0; i < length; i++) null_count += v->codes[i] == 0;
    if (!null_count) return FLETCH_OK;
    uint64_t *validity = ARENA_NEW(space->mem, uint64_t, bitmap_words(length));
    if (!validity) return err_nomem(err);
    for (size_t i = 0; i < length; i++) validity[i / 64] |= (uint64_t)(v->codes[i] != 0) << i % 64;
    out->buffers[ARROW_VALIDITY_BUFFER] = validity;
    out->null_count = null_count;
    return FLETCH_OK;
}

fletch_status layout_runs(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                          fletch_error *err) {
    uint32_t length = length_of(out), count = 0, *starts = ARENA_NEW(space->scratch, uint32_t, length);
    if (!starts) return err_nomem(err);
    if (length > largest_integer(&f->children[0].format))
        return layout_fail_on_size("the ends of its runs can count", err);
    slice current = {0};
    for (uint32_t slot = 0; slot < length; slot++) {
        slice packed;
        TRY(pack_slot(v, slot, space, &packed, err));
        if (slice_equal(packed, current)) continue;
        current = (slice){arena_copy(space->scratch, packed), packed.size};
        if (!current.data) return err_nomem(err);
        starts[count++] = slot;
    }
    vec ends, values;
    TRY(vec_alloc(f->children[0].type, count, space->scratch, &ends, err));
    for (uint32_t run = 0; run < count; run++) vec_set_integer(&ends, run, run + 1 < count ? starts[run + 1] : length);
    TRY(vec_take(v, starts, count, space->scratch, &values, err));
    TRY(layout_array(&f->children[0], &ends, count, space, out->children[0], err));
    return layout_array(&f->children[1], &values, count, space, out->children[1], err);
}

/* A union has no NULL of its own, so that is a NULL of the first member which may have one. */
static size_t member_for_nulls(const arrow_field *f) {
    for (size_t i = 0; i < f->child_count; i++)
        if (f->children[i].type->origin->flags & ARROW_FLAG_NULLABLE) return i;
    return 0;
}

fletch_status layout_union(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                           fletch_error *err) {
    uint32_t length = length_of(out);
    bool is_dense = f->format.shape == ARROW_DENSE_UNION;
    if (length && !f->child_count) return err_set(err, FLETCH_VALUE, "cannot write a union with no members as Arrow");
    uint8_t *codes = layout_add_buffer(space, out, ARROW_CODES_BUFFER, length);
    uint32_t *offsets = is_dense ? layout_add_buffer(space, out, ARROW_OFFSETS_BUFFER, length * sizeof *offsets) : NULL;
    vec *members = ARENA_NEW(space->scratch, vec, f->child_count);
    if (!codes || (is_dense && !offsets) || !members) return err_nomem(err);
    for (size_t i = 0; i < f->child_count; i++)
        TRY(vec_alloc(f->children[i].type, is_dense ? 0 : length, space->scratch, &members[i], err));
    const char null_value[] = {(char)member_for_nulls(f), false};
    for (uint32_t slot = 0; slot < length; slot++) {
        const char *packed = vec_slot_is_null(v, slot) ? null_value : vec_slot_text(v, slot).data;
        size_t chosen = (uint8_t)*packed++;
        codes[slot] = f->union_codes[chosen];
        if (is_dense) {
            offsets[slot] = members[chosen].count;
            TRY(vec_extend(&members[chosen], 1, space->scratch, err));
        }
        TRY(unpack_value(&packed, &members[chosen], is_dense ? offsets[slot] : slot, space->scratch, err));
        for (size_t i = 0; !is_dense && i < f->child_count; i++)
            if (i != chosen) vec_set_null(&members[i], slot);
    }
    for (size_t i = 0; i < f->child_count; i++)
        TRY(layout_array(&f->children[i], &members[i], members[i].count, space, out->children[i], err));
    return FLETCH_OK;
}
