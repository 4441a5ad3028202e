#include "vector/vec.h"

#include <pthread.h>

#define MAX_SLOTS (UINT32_MAX / 2)

i128 vec_integer(const vec *v, uint32_t row) {
    switch (v->type->layout) {
    case LAYOUT_I8: return VEC_AT(v, int8_t, row); /* NOLINT(bugprone-signed-char-misuse): it is a number. */
    case LAYOUT_I16: return VEC_AT(v, int16_t, row);
    case LAYOUT_I32: return VEC_AT(v, int32_t, row);
    case LAYOUT_I64: return VEC_AT(v, int64_t, row);
    case LAYOUT_U8: return VEC_AT(v, uint8_t, row);
    case LAYOUT_U16: return VEC_AT(v, uint16_t, row);
    case LAYOUT_U32: return VEC_AT(v, uint32_t, row);
    case LAYOUT_U64: return VEC_AT(v, uint64_t, row);
    default: assert(v->type->layout == LAYOUT_I128); return VEC_AT(v, i128, row);
    }
}

void vec_set_integer(vec *v, uint32_t slot, i128 value) {
    switch (v->type->width_bytes) {
    case 1: VEC_DATA(v, uint8_t)[slot] = (uint8_t)value; break;
    case 2: VEC_DATA(v, uint16_t)[slot] = (uint16_t)value; break;
    case 4: VEC_DATA(v, uint32_t)[slot] = (uint32_t)value; break;
    case 8: VEC_DATA(v, uint64_t)[slot] = (uint64_t)value; break;
    default: VEC_DATA(v, i128)[slot] = value;
    }
}

fletch_status vec_set_text(vec *v, uint32_t slot, slice text, arena *mem, fletch_error *err) {
    if (UNLIKELY(text.size > STR_MAX_BYTES)) return err_set(err, FLETCH_VALUE, "a string would be longer than 2 GiB");
    return str_copy(text, mem, &VEC_DATA(v, str)[slot]) ? FLETCH_OK : err_nomem(err);
}

/* Validity past `count` is kept filled, so that growing within the capacity costs nothing. */
static fletch_status move_to_capacity(vec *v, uint32_t capacity, arena *mem, fletch_error *err) {
    size_t width = v->type->width_bytes, words = bitmap_words(capacity), kept_words = bitmap_words(v->count);
    size_t data_bytes = round_up(capacity * width, 8);
    char *data = arena_alloc_padded(mem, data_bytes + words * 8);
    if (!data) return err_nomem(err);
    uint64_t *validity = (uint64_t *)(data + data_bytes);
    memset(validity, v->type->id == TYPE_NULL ? 0 : 0xFF, words * 8);
    if (v->count) {
        memcpy(data, v->data, v->count * width);
        memcpy(validity, v->validity, kept_words * 8);
    }
    v->data = data;
    v->validity = validity;
    v->capacity = capacity;
    return FLETCH_OK;
}

fletch_status vec_alloc(const type *t, uint32_t count, arena *mem, vec *out, fletch_error *err) {
    *out = (vec){.type = t, .has_nulls = t->id == TYPE_NULL};
    TRY(move_to_capacity(out, count, mem, err));
    out->count = count;
    if (!type_is_nested(t)) return FLETCH_OK;
    out->children = arena_alloc(mem, MAX(t->field_count, 1) * sizeof(vec));
    if (!out->children) return err_nomem(err);
    if (t->element) return vec_alloc(t->element, 0, mem, out->children, err);
    for (size_t i = 0; i < t->field_count; i++) TRY(vec_alloc(t->fields[i].type, count, mem, &out->children[i], err));
    return FLETCH_OK;
}

static void forget_slots(vec *v) {
    v->count = 0;
    for (size_t i = 0; i < v->type->field_count; i++) forget_slots(&v->children[i]);
}

fletch_status vec_reserve(const type *t, uint32_t capacity, arena *mem, vec *out, fletch_error *err) {
    TRY(vec_alloc(t, capacity, mem, out, err));
    forget_slots(out);
    return FLETCH_OK;
}

fletch_status vec_alloc_null(const type *t, arena *mem, vec *out, fletch_error *err) {
    TRY(vec_alloc(t, 1, mem, out, err));
    vec_set_null(out, 0);
    out->form = VEC_CONSTANT;
    return FLETCH_OK;
}

fletch_status vec_extend(vec *v, size_t extra_count, arena *mem, fletch_error *err) {
    if (extra_count > MAX_SLOTS - v->count)
        return err_set(err, FLETCH_VALUE, "the lists of one batch would hold more than %u elements", MAX_SLOTS);
    uint32_t count = v->count + (uint32_t)extra_count;
    if (count > v->capacity) TRY(move_to_capacity(v, MAX(count, MAX(2 * v->capacity, 16)), mem, err));
    v->count = count;
    for (size_t i = 0; i < v->type->field_count; i++) TRY(vec_extend(&v->children[i], extra_count, mem, err));
    return FLETCH_OK;
}

void vec_set_fields_null(vec *v, uint32_t slot) {
    for (size_t i = 0; i < v->type->field_count; i++) vec_set_null(&v->children[i], slot);
}

void vec_inherit_nulls(vec *v, const vec *source) {
    if (!source->has_nulls) return;
    if (source->form != VEC_FLAT) {
        for (uint32_t row = 0; row < v->count; row++)
            if (vec_is_null(source, row)) vec_set_null(v, row);
        return;
    }
    v->has_nulls = true;
    for (size_t word = 0; word < bitmap_words(v->count); word++)
        v->validity[word] &= source->validity[word] | ~low_bits(v->count - word * 64);
    for (size_t i = 0; i < v->type->field_count; i++) vec_inherit_nulls(&v->children[i], source);
}

vec vec_window(const vec *from, uint32_t first_slot, uint32_t count) {
    return (vec){from->type,
                 VEC_FLAT,
                 from->has_nulls,
                 count,
                 0,
                 VEC_DATA(from, char) + (size_t)first_slot * from->type->width_bytes,
                 from->has_nulls ? from->validity + first_slot / 64 : NULL,
                 from->children};
}

fletch_status vec_range(const vec *from, uint32_t first_slot, uint32_t count, arena *mem, vec *out, fletch_error *err) {
    *out = vec_window(from, first_slot, count);
    if (from->type->layout != LAYOUT_STRUCT) return FLETCH_OK;
    if (!(out->children = ARENA_NEW(mem, vec, from->type->field_count))) return err_nomem(err);
    for (size_t i = 0; i < from->type->field_count; i++)
        TRY(vec_range(&from->children[i], first_slot, count, mem, &out->children[i], err));
    return FLETCH_OK;
}

vec vec_field(const vec *from, size_t index) {
    vec child = from->children[index];
    child.form = from->form;
    child.codes = from->codes;
    child.dictionary_id = 0;
    return child;
}

uint64_t vec_new_dictionary_id(void) {
    static _Atomic uint64_t last_id;
    return ++last_id;
}

static uint32_t identity_rows[DEFAULT_BATCH_ROWS];

static void fill_identity_rows(void) {
    for (uint32_t row = 0; row < DEFAULT_BATCH_ROWS; row++) identity_rows[row] = row;
}

const uint32_t *vec_identity_rows(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_identity_rows);
    return identity_rows;
}
