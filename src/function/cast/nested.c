/* Conversions among lists, maps and structs, one child vector at a time. */
#include "function/cast/convert.h"
#include "function/key_set.h"

/* What row(1, 2) makes. */
static bool is_unnamed(const type *record) {
    return !record->is_open && record->field_count && record->fields[0].name.size == 0;
}

bool structs_can_match(const type *first, const type *second) {
    return first->field_count == second->field_count || !(is_unnamed(first) || is_unnamed(second));
}

static ptrdiff_t find_exact_field(const type *record, slice name, size_t likely_index) {
    for (size_t step = 0; step < record->field_count; step++) {
        size_t i = (likely_index + step) % record->field_count;
        if (slice_equal(record->fields[i].name, name)) return (ptrdiff_t)i;
    }
    return -1;
}

ptrdiff_t find_source_field(const type *from, const type *to, size_t index) {
    if (is_unnamed(from) || is_unnamed(to)) return structs_can_match(from, to) ? (ptrdiff_t)index : -1;
    slice name = to->fields[index].name;
    ptrdiff_t exact = find_exact_field(from, name, index);
    if (exact >= 0) return exact;
    for (size_t i = 0; i < from->field_count; i++) {
        slice other = from->fields[i].name;
        if (slice_equal_nocase(slice_trim(other), slice_trim(name)) && find_exact_field(to, other, i) < 0)
            return (ptrdiff_t)i;
    }
    return -1;
}

static fletch_status convert_field(conversion *c, const vec *record, size_t index, const type *to, vec *out) {
    vec values = record->children[index];
    values.count = record->count;
    return convert_vector(c, &values, to, out);
}

static fletch_status convert_structs(conversion *c, const vec *in, vec *out) {
    for (size_t i = 0; i < out->type->field_count; i++) {
        ptrdiff_t source = find_source_field(in->type, out->type, i);
        if (source >= 0)
            TRY(convert_field(c, in, (size_t)source, out->type->fields[i].type, &out->children[i]));
        else
            for (uint32_t slot = 0; slot < out->count; slot++) vec_set_null(&out->children[i], slot);
    }
    return FLETCH_OK;
}

static fletch_status convert_lists(conversion *c, const vec *in, vec *out) {
    if (type_equal(in->type->element, out->type->element)) {
        out->data = in->data;
        out->children = in->children;
        return FLETCH_OK;
    }
    /* The child may hold elements of rows that were filtered out. They must not fail, or be counted. */
    vec used;
    TRY(vec_alloc(in->type, in->count, c->mem, &used, c->err));
    TRY(vec_copy(in, NULL, in->count, &used, NULL, 0, c->mem, c->err));
    out->data = used.data;
    return convert_vector(c, used.children, out->type->element, out->children);
}

static fletch_status structs_to_maps(conversion *c, const vec *in, vec *out) {
    uint32_t field_count = (uint32_t)in->type->field_count;
    vec *entries = out->children, names;
    TRY(vec_extend(entries, (size_t)in->count * field_count, c->mem, c->err));
    TRY(vec_alloc(type_of(TYPE_VARCHAR), entries->count, c->mem, &names, c->err));
    vec *keys = &entries->children[0], *values = &entries->children[1];
    uint32_t *slots = arena_alloc(c->mem, in->count * sizeof *slots);
    if (!slots) return err_nomem(c->err);
    for (uint32_t row = 0; row < in->count; row++)
        VEC_DATA(out, list_range)[row] = (list_range){row * field_count, field_count};
    for (uint32_t i = 0; i < field_count; i++) {
        for (uint32_t row = 0; row < in->count; row++) {
            slots[row] = row * field_count + i;
            VEC_DATA(&names, str)[slots[row]] = str_of(in->type->fields[i].name);
            if (vec_slot_is_null(in, row)) vec_set_null(&names, slots[row]);
        }
        vec converted;
        TRY(convert_field(c, in, i, values->type, &converted));
        TRY(vec_copy(&converted, NULL, in->count, values, slots, 0, c->mem, c->err));
    }
    return convert_vector(c, &names, keys->type, keys);
}

fletch_status convert_check_lengths(conversion *c, const vec *in, vec *out) {
    if (!out->type->fixed_length) return FLETCH_OK;
    FOR_EACH_VALID (out, slot) {
        uint32_t length = VEC_DATA(out, list_range)[slot].count;
        if (length != out->type->fixed_length && convert_reject(c, in, slot, out) != FLETCH_OK)
            return err_append(c->err, ": its length is %u", length);
    }
    return FLETCH_OK;
}

fletch_status convert_check_map_keys(conversion *c, const vec *in, vec *out) {
    const vec *keys = &out->children->children[0];
    str *key_bytes = arena_alloc(c->mem, keys->count * sizeof *key_bytes);
    if (!key_bytes) return err_nomem(c->err);
    TRY(sort_keys_of(keys, NULL, 1, keys->count, c->mem, key_bytes, c->err));
    FOR_EACH_VALID (out, slot) {
        list_range range = VEC_DATA(out, list_range)[slot];
        key_set seen;
        if (!key_set_init(&seen, range.count, c->mem)) return err_nomem(c->err);
        bool is_sound = true;
        for (uint32_t i = range.offset; is_sound && i < range.offset + range.count; i++)
            is_sound = !vec_slot_is_null(keys, i) && key_set_add(&seen, &key_bytes[i]);
        if (!is_sound && convert_reject(c, in, slot, out) != FLETCH_OK)
            return err_append(c->err, ": its keys must be unique and not NULL");
    }
    return FLETCH_OK;
}

fletch_status convert_nested(conversion *c, const vec *in, vec *out) {
    const type *from = in->type, *to = out->type;
    if (to->id == TYPE_STRUCT) return convert_structs(c, in, out);
    TRY(from->id == TYPE_STRUCT ? structs_to_maps(c, in, out) : convert_lists(c, in, out));
    if (to->id == TYPE_LIST) return convert_check_lengths(c, in, out);
    bool keeps_keys = from->id == TYPE_MAP && type_equal(from->element->fields[0].type, to->element->fields[0].type);
    return keeps_keys ? FLETCH_OK : convert_check_map_keys(c, in, out);
}
