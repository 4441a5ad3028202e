#include "vector/sort_key.h"

#include "vector/variant.h"

/* The byte before each value. */
enum { MARK_LIST_END = 0, MARK_NULL_FIRST = 0, MARK_VALUE = 1, MARK_NULL_LAST = 2 };

ALWAYS_INLINE void append_big_endian(uint64_t value, size_t width, buf *out) {
    char *at = buf_reserve(out, sizeof value);
    if (!at) return;
    store_u64(at, __builtin_bswap64(value << (64 - 8 * width)));
    out->size += width;
}

void sort_key_append_i128(i128 value, buf *out) {
    append_big_endian((uint64_t)(value >> 64) ^ UINT64_C(1) << 63, 8, out);
    append_big_endian((uint64_t)value, 8, out);
}

/* A zero ends the bytes, so 0 and 1 are written as 1 1 and 1 2. */
void sort_key_append_bytes(slice bytes, buf *out) {
    uint8_t lowest = UINT8_MAX;
    for (size_t i = 0; i < bytes.size; i++) lowest = MIN(lowest, (uint8_t)bytes.data[i]);
    char *at = buf_reserve(out, (lowest > 1 ? bytes.size : 2 * bytes.size) + 1);
    if (!at) return;
    if (lowest > 1) {
        if (bytes.size) at = mempcpy(at, bytes.data, bytes.size);
    } else {
        for (size_t i = 0; i < bytes.size; i++) {
            bool is_low = (uint8_t)bytes.data[i] <= 1;
            if (is_low) *at++ = 1;
            *at++ = (char)(bytes.data[i] + is_low);
        }
    }
    *at++ = 0;
    buf_commit(out, at);
}

static void append_value(const vec *v, uint32_t slot, buf *out);

static void append_member(const vec *v, uint32_t slot, buf *out) {
    bool is_null = vec_slot_is_null(v, slot);
    buf_append_char(out, is_null ? MARK_NULL_LAST : MARK_VALUE);
    if (!is_null) append_value(v, slot, out);
}

static void append_value(const vec *v, uint32_t slot, buf *out) {
    switch (v->type->layout) {
    case LAYOUT_I8: append_big_endian(VEC_DATA(v, uint8_t)[slot] ^ 0x80U, 1, out); break;
    case LAYOUT_I16: append_big_endian(VEC_DATA(v, uint16_t)[slot] ^ 0x8000U, 2, out); break;
    case LAYOUT_I32: append_big_endian(VEC_DATA(v, uint32_t)[slot] ^ 0x80000000U, 4, out); break;
    case LAYOUT_I64: append_big_endian(VEC_DATA(v, uint64_t)[slot] ^ UINT64_C(1) << 63, 8, out); break;
    case LAYOUT_I128: sort_key_append_i128(VEC_DATA(v, i128)[slot], out); break;
    case LAYOUT_U8: append_big_endian(VEC_DATA(v, uint8_t)[slot], 1, out); break;
    case LAYOUT_U16: append_big_endian(VEC_DATA(v, uint16_t)[slot], 2, out); break;
    case LAYOUT_U32: append_big_endian(VEC_DATA(v, uint32_t)[slot], 4, out); break;
    case LAYOUT_U64: append_big_endian(VEC_DATA(v, uint64_t)[slot], 8, out); break;
    case LAYOUT_F32: append_big_endian(sort_bits_of_double(VEC_DATA(v, float)[slot]), 8, out); break;
    case LAYOUT_F64: append_big_endian(sort_bits_of_double(VEC_DATA(v, double)[slot]), 8, out); break;
    case LAYOUT_INTERVAL: sort_key_append_i128(sort_value_of_interval(VEC_DATA(v, interval)[slot]), out); break;
    case LAYOUT_STR: {
        slice bytes = str_slice(&VEC_DATA(v, str)[slot]);
        (v->type->id == TYPE_VARIANT ? variant_append_key : sort_key_append_bytes)(bytes, out);
        break;
    }
    case LAYOUT_LIST: {
        list_range range = VEC_DATA(v, list_range)[slot];
        for (uint32_t i = 0; i < range.count; i++) append_member(v->children, range.offset + i, out);
        buf_append_char(out, MARK_LIST_END);
        break;
    }
    case LAYOUT_STRUCT:
        for (size_t i = 0; i < v->type->field_count; i++) append_member(&v->children[i], slot, out);
        break;
    }
}

void sort_key_append(const vec *v, uint32_t row, sort_order order, buf *out) {
    uint32_t slot = vec_slot(v, row);
    if (vec_slot_is_null(v, slot)) {
        buf_append_char(out, order.has_nulls_first ? MARK_NULL_FIRST : MARK_NULL_LAST);
        return;
    }
    buf_append_char(out, MARK_VALUE);
    size_t start = out->size;
    append_value(v, slot, out);
    if (order.is_descending)
        for (char *at = out->data + start, *end = out->data + out->size; at < end; at++) *at = (char)~*at;
}

static fletch_status fill_keys(const vec *columns, const sort_order *orders, size_t column_count, uint32_t row_count,
                               buf *key, arena *mem, str *out, fletch_error *err) {
    for (uint32_t row = 0; row < row_count; row++) {
        key->size = 0;
        for (size_t i = 0; i < column_count; i++)
            sort_key_append(&columns[i], row, orders ? orders[i] : (sort_order){0}, key);
        TRY(buf_status(key, err));
        if (key->size > STR_MAX_BYTES)
            return err_set(err, FLETCH_VALUE, "a key to sort or group by is longer than 2 GiB");
        if (!str_copy(buf_slice(key), mem, &out[row])) return err_nomem(err);
    }
    return FLETCH_OK;
}

/* The keys of one column of BIGINTs, timestamps or DOUBLEs, which fit in their views. */
static void fill_word_keys(const vec column, sort_order order, uint32_t row_count, str *restrict out) {
    uint64_t flip = 0 - (uint64_t)order.is_descending,
             null_mark = order.has_nulls_first ? MARK_NULL_FIRST : MARK_NULL_LAST;
    bool is_double = column.type->layout == LAYOUT_F64;
    for (uint32_t row = 0; row < row_count; row++) {
        uint64_t bits = is_double ? sort_bits_of_double(VEC_AT(&column, double, row))
                                  : VEC_AT(&column, uint64_t, row) ^ UINT64_C(1) << 63;
        uint64_t bytes = __builtin_bswap64(bits ^ flip);
        out[row] = vec_is_null(&column, row)
                       ? (str){.head = 1 | null_mark << 32}
                       : (str){.head = 9 | (uint64_t)MARK_VALUE << 32 | bytes << 40, .tail = bytes >> 24};
    }
}

fletch_status sort_keys_of(const vec *columns, const sort_order *orders, size_t column_count, uint32_t row_count,
                           arena *mem, str *out, fletch_error *err) {
    if (column_count == 1 && (columns->type->layout == LAYOUT_I64 || columns->type->layout == LAYOUT_F64)) {
        fill_word_keys(*columns, orders ? *orders : (sort_order){0}, row_count, out);
        return FLETCH_OK;
    }
    buf key = {mem->budget};
    fletch_status status = fill_keys(columns, orders, column_count, row_count, &key, mem, out, err);
    buf_release(&key);
    return status;
}
