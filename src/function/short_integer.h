/* The fast path for integers in text and in VARIANTs. It reads nothing outside the string's view and bytes. */
#pragma once

#include "base/number_scan.h"
#include "vector/str.h"

/* Takes an optional minus and 1 to 16 digits, and declines all else. Zeros may lead. */
ALWAYS_INLINE bool str_short_integer(const str *s, int64_t *out) {
    const char *text = str_data(s);
    bool is_negative = s->inlined[0] == '-';
    unsigned count = s->size - is_negative;
    if (count - 1 >= 16) return false;
    uint64_t first = load_u64(text + is_negative), value;
    if (count <= 8) {
        if (leading_digit_count(first) != count) return false;
        value = digits_value(first, count);
    } else {
        uint64_t last = load_u64(text + s->size - 8);
        if (leading_digit_count(first) + leading_digit_count(last) != 16) return false;
        value = digits_value(first, count - 8) * 100000000 + digits_value(last, 8);
    }
    *out = is_negative ? -(int64_t)value : (int64_t)value;
    return true;
}
