/* Integers as decimal digits, in line, for loops that write many. These behave as number_text.h's `format_*` do. */
#pragma once

#include "base/number_text.h"

#define TEN_TO_8 UINT64_C(100000000)
#define TEN_TO_16 (TEN_TO_8 * TEN_TO_8)

ALWAYS_INLINE char *put_eight_digits(char *out, uint64_t value) {
    store_u64(out, eight_digits((uint32_t)value) + ASCII_ZEROS);
    return out + 8;
}

ALWAYS_INLINE char *put_sixteen_digits(char *out, uint64_t value) {
    return put_eight_digits(put_eight_digits(out, value / TEN_TO_8), value % TEN_TO_8);
}

/* Up to eight digits, with no leading zeros and no branch. */
ALWAYS_INLINE char *put_leading_digits(char *out, uint64_t value) {
    uint64_t digits = eight_digits((uint32_t)value);
    unsigned zero_count = lowest_bit(digits | UINT64_C(1) << 56) / 8;
    store_u64(out, (digits + ASCII_ZEROS) >> 8 * zero_count);
    return out + 8 - zero_count;
}

ALWAYS_INLINE char *put_uint64(char *out, uint64_t value) {
    if (value < TEN_TO_8) return put_leading_digits(out, value);
    if (value < TEN_TO_16) return put_eight_digits(put_leading_digits(out, value / TEN_TO_8), value % TEN_TO_8);
    return put_sixteen_digits(put_leading_digits(out, value / TEN_TO_16), value % TEN_TO_16);
}

ALWAYS_INLINE char *put_sign(char *out, bool is_negative) {
    *out = '-';
    return out + is_negative;
}

ALWAYS_INLINE char *put_int64(char *out, int64_t value) {
    return put_uint64(put_sign(out, value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}
