/* The scanners' fast path for numbers in padded text. It takes the common spellings and declines the rest, which go
 * to the parsers of number_text.h. */
#pragma once

#include "base/base.h"

#define ASCII_ZEROS UINT64_C(0x3030303030303030)

/* The high bit of each byte that is no digit, given the bytes' offsets from '0'. It may mark a byte too that follows
 * one that is not ASCII. */
ALWAYS_INLINE uint64_t non_digits(uint64_t offsets) {
    return ((offsets + UINT64_C(0x7676767676767676)) | offsets) & UINT64_C(0x8080808080808080);
}

/* How many of the eight bytes in `word` are digits before the first that is not. */
ALWAYS_INLINE unsigned leading_digit_count(uint64_t word) {
    uint64_t others = non_digits(word ^ ASCII_ZEROS);
    return others ? lowest_bit(others) / 8 : 8;
}

/* The value of the first `count` (1 to 8) bytes of `word`, which are digits. */
ALWAYS_INLINE uint64_t digits_value(uint64_t word, unsigned count) {
    uint64_t digits = (word & UINT64_C(0x0F0F0F0F0F0F0F0F)) << (64 - 8 * count);
    uint64_t pairs = (digits * (10 << 8 | 1)) >> 8 & UINT64_C(0x00FF00FF00FF00FF);
    uint64_t fours = (pairs * (100 << 16 | 1)) >> 16 & UINT64_C(0x0000FFFF0000FFFF);
    return (fours * (UINT64_C(10000) << 32 | 1)) >> 32;
}

/* Appends the digits at `at` to `*value` and returns their end. Stops after 24; the value wraps past 19. */
ALWAYS_INLINE const char *scan_digits(const char *at, uint64_t *value) {
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    for (int round = 0; round < 3; round++) {
        uint64_t word = load_u64(at);
        unsigned count = leading_digit_count(word);
        if (count == 0) break;
        *value = *value * scales[count] + digits_value(word, count);
        at += count;
        if (count < 8) break;
    }
    return at;
}

/* An optional minus and 1 to 18 digits with no leading zero. Returns their end, or NULL to decline. */
ALWAYS_INLINE const char *scan_integer(const char *at, int64_t *out) {
    bool is_negative = *at == '-';
    const char *digits = at + is_negative;
    uint64_t value = 0;
    const char *end = scan_digits(digits, &value);
    size_t count = (size_t)(end - digits);
    if (UNLIKELY((count - 1 >= 18) | ((*digits == '0') & (count > 1)))) return NULL;
    *out = (int64_t)(is_negative ? 0 - value : value);
    return end;
}

/* The same with an optional fraction after `point`, up to 15 digits in all: both the digits and the power of ten are
 * then exact doubles, so one division rounds correctly. The caller checks what follows, such as an exponent. */
ALWAYS_INLINE const char *scan_double(const char *at, char point, double *out) {
    static const double scales[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    bool is_negative = *at == '-';
    const char *digits = at + is_negative;
    uint64_t word = load_u64(digits), others = non_digits(word ^ ASCII_ZEROS), value = 0;
    size_t whole_count = leading_digit_count(word), fraction_count = 0;
    uint64_t has_point = digits[whole_count] == point, past_point = others & (others - has_point);
    if (LIKELY(past_point)) { /* It ends within the word. Whether it has a fraction is no branch, since that varies. */
        size_t count = lowest_bit(past_point) / 8 - has_point;
        uint64_t whole_bytes = low_bits(8 * whole_count);
        if (UNLIKELY((whole_count == 0) | (count < whole_count + has_point) | ((*digits == '0') & (whole_count > 1))))
            return NULL;
        value = digits_value((word & whole_bytes) | (word >> 8 & ~whole_bytes), (unsigned)count);
        double size = (double)(int64_t)value / scales[count - whole_count];
        store_u64(out, load_u64(&size) | (uint64_t)is_negative << 63);
        return digits + count + has_point;
    }
    const char *end = scan_digits(digits, &value);
    whole_count = (size_t)(end - digits);
    if (UNLIKELY((whole_count - 1 >= 15) | ((*digits == '0') & (whole_count > 1)))) return NULL;
    if (*end == point) {
        const char *fraction = end + 1;
        end = scan_digits(fraction, &value);
        fraction_count = (size_t)(end - fraction);
        if (UNLIKELY(fraction_count == 0 || whole_count + fraction_count > 15)) return NULL;
    }
    double magnitude = (double)(int64_t)value / scales[fraction_count];
    *out = is_negative ? -magnitude : magnitude;
    return end;
}
