#include "function/nested/distance.h"

/* Sums that grow side by side, since the compiler may not reorder one. */
#define LANES 16

#define T float
#define FN(name) name##_floats
#include "function/nested/distance_loops.inc"

#define T double
#define FN(name) name##_doubles
#include "function/nested/distance_loops.inc"

const distance_kernel_table SIMD_NAME(distance_kernels) = {sum_floats, sum_doubles};
