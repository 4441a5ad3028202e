/* Folds of a whole batch into one value, for aggregates without groups. `validity` is NULL if no slot is NULL. Doubles
 * are added in the same order on every CPU. */
#pragma once

#include "base/cpu.h"

typedef struct {
    int64_t (*sum_i32)(const int32_t *values, const uint64_t *validity, size_t count);
    i128 (*sum_i64)(const int64_t *values, const uint64_t *validity, size_t count);
    double (*sum_doubles)(const double *values, const uint64_t *validity, size_t count);
    /* The sum of (x[i] - x_center) * (y[i] - y_center). */
    double (*sum_products)(const double *x, double x_center, const double *y, double y_center, size_t count);
    uint64_t (*max_words)(const uint64_t *words, size_t count);
    uint64_t (*or_words)(const uint64_t *words, size_t count);
    uint64_t (*xor_words)(const uint64_t *words, size_t count);
} reduce_kernel_table;

SIMD_DECLARE(reduce_kernel_table, reduce_kernels);
