/* fast_float and Dragonbox, callable from C. Only number_text.c uses these. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These return the end of the longest prefix that is a number, or `start`. Overflow gives an infinity. */
const char *shim_parse_double(const char *start, const char *end, double *out);
const char *shim_parse_float(const char *start, const char *end, float *out);

/* significand * 10^exponent, with no trailing zeros in the significand. */
typedef struct {
    uint64_t significand;
    int exponent;
} shortest_digits;

/* The fewest digits that read back as the magnitude of `value`, which is finite and not zero. */
shortest_digits shim_shortest_double(double value);
shortest_digits shim_shortest_float(float value);

#ifdef __cplusplus
}
#endif
