/* Numbers to and from text. Nothing here depends on the locale, allocates, or reads outside the text it is given. */
#pragma once

#include "base/number_scan.h"
#include "base/slice.h"

#define MAX_DECIMAL_DIGITS 38
/* Doubles hold every integer up to here. */
#define MAX_EXACT_DOUBLE (INT64_C(1) << 53)
/* Room for whatever a `format_*` function here writes. */
#define NUMBER_TEXT_BYTES 48

/* 10^0 to 10^38. */
extern const i128 powers_of_ten[MAX_DECIMAL_DIGITS + 1];

/* The parsers take the whole text or fail. They accept a leading + or -, and no spaces. */
bool parse_int64(slice text, int64_t *out);
bool parse_int128(slice text, i128 *out);
/* Digits with an optional point and exponent, correctly rounded. Fails on "inf", "nan" and on overflow. */
bool parse_double(slice text, double *out);
bool parse_float(slice text, float *out);
/* A count of bytes. 512MB and 512M count in thousands, as DuckDB does, and 512MiB in 1024s. */
bool parse_size(slice text, int64_t *out);
/* The same syntax, as an integer scaled by 10^scale, rounded half away from zero; `*is_exact` says whether it was
 * spared that. Fails past 38 digits. */
bool parse_decimal(slice text, unsigned scale, i128 *out, bool *is_exact);

/* A number's significant digits, however many: its magnitude is 0.HEADTAIL times 10^exponent. They come in two runs
 * because the point may lie between them. Neither the first digit nor the last is 0, so zero has none. */
typedef struct {
    slice head, tail;
    int64_t exponent;
    bool is_negative;
} significant_digits;

/* The same syntax again. `out` points into `text`. */
bool parse_significant_digits(slice text, significant_digits *out);
ALWAYS_INLINE size_t significant_digit_count(const significant_digits *d) { return d->head.size + d->tail.size; }
/* The value of a digit; 0 past the last. */
ALWAYS_INLINE unsigned significant_digit_at(const significant_digits *d, size_t index) {
    if (index < d->head.size) return (unsigned)(d->head.data[index] - '0');
    return index < significant_digit_count(d) ? (unsigned)(d->tail.data[index - d->head.size] - '0') : 0;
}

/* These return the end of what they wrote, with no NUL. They may scribble past it, within NUMBER_TEXT_BYTES. */
char *format_int64(char *out, int64_t value);
char *format_uint64(char *out, uint64_t value);
char *format_int128(char *out, i128 value);
char *format_decimal(char *out, i128 value, unsigned scale);
/* The shortest text that reads back the same, laid out as DuckDB does: 1.0, 0.001, 1e+20, 1e-07, inf, -inf, nan. */
char *format_double(char *out, double value);
char *format_float(char *out, float value);
/* The same digits, laid out as DuckDB's JSON: 100000000000000000000.0, 1e21, 1e-7, Infinity, -Infinity, NaN. */
char *format_json_double(char *out, double value);
char *format_json_float(char *out, float value);

/* The eight digits of a value below 10^8, one to a byte and in writing order; add ASCII_ZEROS to get text. Each step
 * divides all lanes at once, by multiplying. */
ALWAYS_INLINE uint64_t eight_digits(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486) >> 20 & UINT64_C(0x0000007F0000007F);
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (pairs * 103) >> 10 & UINT64_C(0x000F000F000F000F);
    return tens | (pairs - 10 * tens) << 8;
}
