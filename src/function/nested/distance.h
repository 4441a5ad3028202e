/* The sums behind the distances between vectors. */
#pragma once

#include "base/cpu.h"

typedef enum { SUM_OF_PRODUCTS, SUM_OF_SQUARED_GAPS } pair_sum;

/* Every CPU adds in the same order. */
typedef struct {
    float (*sum_floats)(pair_sum kind, const float *a, const float *b, size_t count);
    double (*sum_doubles)(pair_sum kind, const double *a, const double *b, size_t count);
} distance_kernel_table;

SIMD_DECLARE(distance_kernel_table, distance_kernels);
