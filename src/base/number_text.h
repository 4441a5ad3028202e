/* Numbers to and from text. Nothing here depends on the locale, allocates, or reads outside the text it is given. */
#pragma once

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
/* The same syntax, as an integer scaled by 10^scale, rounded half away from zero; `*is_exact` says whether it was
 * spared that. Fails past 38 digits. */
bool parse_decimal(slice text, unsigned scale, i128 *out, bool *is_exact);

/* These return the end of what they wrote, with no NUL. */
char *format_int64(char *out, int64_t value);
char *format_uint64(char *out, uint64_t value);
char *format_int128(char *out, i128 value);
char *format_decimal(char *out, i128 value, unsigned scale);
/* The shortest text that reads back the same, laid out as DuckDB does: 1.0, 0.001, 1e+20, 1e-07, inf, -inf, nan. */
char *format_double(char *out, double value);
char *format_float(char *out, float value);
