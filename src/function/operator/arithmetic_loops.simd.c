#include "function/operator/loops.h"

#include <math.h>

#include "base/number_text.h"

ALWAYS_INLINE uint64_t divide_magnitude(uint64_t value, fixed_divisor divisor) {
    uint64_t high = (uint64_t)((u128)value * divisor.multiplier >> 64);
    return (high + ((value - high) >> 1)) >> divisor.shift;
}

#define T int8_t
#define U uint8_t
#define WIDE int16_t
#define FN(name) name##_i8
#include "function/operator/integer_loops.inc"

#define T int16_t
#define U uint16_t
#define WIDE int32_t
#define FN(name) name##_i16
#include "function/operator/integer_loops.inc"

#define T int32_t
#define U uint32_t
#define WIDE int64_t
#define FN(name) name##_i32
#include "function/operator/integer_loops.inc"

#define T int64_t
#define U uint64_t
#define FN(name) name##_i64
#include "function/operator/integer_loops.inc"

#define T i128
#define U u128
#define FN(name) name##_i128
#include "function/operator/integer_loops.inc"

#define T uint8_t
#define U uint8_t
#define WIDE uint16_t
#define FN(name) name##_u8
#include "function/operator/integer_loops.inc"

#define T uint16_t
#define U uint16_t
#define WIDE uint32_t
#define FN(name) name##_u16
#include "function/operator/integer_loops.inc"

#define T uint32_t
#define U uint32_t
#define WIDE uint64_t
#define FN(name) name##_u32
#include "function/operator/integer_loops.inc"

#define T uint64_t
#define U uint64_t
#define FN(name) name##_u64
#include "function/operator/integer_loops.inc"

#define T float
#define FN(name) name##_f32
#include "function/operator/float_loops.inc"

#define T double
#define FN(name) name##_f64
#include "function/operator/float_loops.inc"

static bool multiply_short_decimals(const void *left, const void *right, size_t count, void *out) {
    uint64_t largest = (uint64_t)powers_of_ten[MAX_SHORT_DECIMAL_DIGITS] - 1,
             failed = multiply_i64(left, right, count, out);
    for (size_t i = 0; i < count; i++) failed |= ((const uint64_t *)out)[i] + largest > 2 * largest;
    return failed;
}

static bool exceeds_long_decimals(const u128 *values, size_t count) {
    u128 largest = (u128)powers_of_ten[MAX_DECIMAL_DIGITS] - 1;
    bool failed = false;
    for (size_t i = 0; i < count; i++) failed |= values[i] + largest > 2 * largest;
    return failed;
}

static bool add_long_decimals(const void *left, const void *right, size_t count, void *out) {
    return add_i128(left, right, count, out) || exceeds_long_decimals(out, count);
}

static bool subtract_long_decimals(const void *left, const void *right, size_t count, void *out) {
    return subtract_i128(left, right, count, out) || exceeds_long_decimals(out, count);
}

static bool multiply_long_decimals(const void *left, const void *right, size_t count, void *out) {
    return multiply_i128(left, right, count, out) || exceeds_long_decimals(out, count);
}

const arithmetic_loop_table SIMD_NAME(arithmetic_loops) = {
    LOOPS_BY_NUMBER_LAYOUT,
    multiply_short_decimals,
    {add_long_decimals, subtract_long_decimals, multiply_long_decimals}};
