/* Values as bytes whose order under memcmp is the values' order in SQL, and which are equal when the values are.
 *
 * No key is a prefix of another, so the keys of several columns can be joined. NaN is one value above every number,
 * -0.0 equals 0.0, a month counts as 30 days, and inside a list or a struct NULL comes last. */
#pragma once

#include "vector/vec.h"

typedef struct {
    bool is_descending, has_nulls_first;
} sort_order;

void sort_key_append(const vec *v, uint32_t row, sort_order order, buf *out);
/* The joined keys of each row, in `mem`. `orders` may be NULL for ascending. */
fletch_status sort_keys_of(const vec *columns, const sort_order *orders, size_t column_count, uint32_t row_count,
                           arena *mem, str *out, fletch_error *err);

/* Appends bytes so that their end sorts before any further byte. */
void sort_key_append_bytes(slice bytes, buf *out);
void sort_key_append_i128(i128 value, buf *out);

/* An unsigned integer in the order of doubles. */
ALWAYS_INLINE uint64_t sort_bits_of_double(double value) {
    if (value != value) return UINT64_MAX;
    value += 0.0;
    uint64_t bits = load_u64(&value);
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | UINT64_C(1) << 63);
}

/* An integer in the order of intervals. */
ALWAYS_INLINE i128 sort_value_of_interval(interval value) {
    return ((i128)value.months * 30 + value.days) * US_PER_DAY + value.micros;
}
