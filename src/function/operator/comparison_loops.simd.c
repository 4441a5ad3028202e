#include "function/operator/loops.h"

#define T int8_t
#define FN(name) name##_i8
#include "function/operator/comparison_loops.inc"

#define T int16_t
#define FN(name) name##_i16
#include "function/operator/comparison_loops.inc"

#define T int32_t
#define FN(name) name##_i32
#include "function/operator/comparison_loops.inc"

#define T int64_t
#define FN(name) name##_i64
#include "function/operator/comparison_loops.inc"

#define T i128
#define FN(name) name##_i128
#include "function/operator/comparison_loops.inc"

#define T uint8_t
#define FN(name) name##_u8
#include "function/operator/comparison_loops.inc"

#define T uint16_t
#define FN(name) name##_u16
#include "function/operator/comparison_loops.inc"

#define T uint32_t
#define FN(name) name##_u32
#include "function/operator/comparison_loops.inc"

#define T uint64_t
#define FN(name) name##_u64
#include "function/operator/comparison_loops.inc"

#define T float
#define FN(name) name##_f32
#include "function/operator/comparison_loops.inc"

#define T double
#define FN(name) name##_f64
#include "function/operator/comparison_loops.inc"

const comparison_loop_table SIMD_NAME(comparison_loops) = {LOOPS_BY_NUMBER_LAYOUT};
