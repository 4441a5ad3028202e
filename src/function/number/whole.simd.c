/* Built for each CPU because plain x86-64 has no instruction that rounds. */
#include "function/number/whole.h"

ALWAYS_INLINE void round_each(const double *values, size_t count, double scale, rounding rule, double *restrict out) {
    if (scale == 1)
        for (size_t i = 0; i < count; i++) out[i] = whole_of(values[i], rule);
    else
        for (size_t i = 0; i < count; i++) out[i] = rounded_at(values[i], scale, false, rule);
}

static void round_doubles(const double *values, size_t count, double scale, rounding rule, double *out) {
    switch (rule) {
    case ROUND_NEAREST: round_each(values, count, scale, ROUND_NEAREST, out); break;
    case ROUND_EVEN: round_each(values, count, scale, ROUND_EVEN, out); break;
    case ROUND_DOWN: round_each(values, count, scale, ROUND_DOWN, out); break;
    case ROUND_UP: round_each(values, count, scale, ROUND_UP, out); break;
    default: round_each(values, count, scale, ROUND_TOWARD_ZERO, out);
    }
}

const whole_kernel_table SIMD_NAME(whole_kernels) = {round_doubles};
