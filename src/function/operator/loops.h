/* The operators' loops over flat arrays of one layout. They run over NULL slots too, and never trap. */
#pragma once

#include "base/cpu.h"
#include "vector/vec.h"

/* Returns true if some slot has no result. A unary operator ignores `right`. */
typedef bool (*binary_loop)(const void *left, const void *right, size_t count, void *out);

/* Runs a loop over vectors that are flat or constant. */
bool run_binary_loop(binary_loop loop, const vec *left, const vec *right, uint32_t first_row, uint32_t row_count,
                     vec *out);

#define NUMBER_LAYOUT_COUNT (LAYOUT_F64 + 1)
/* The most that a DECIMAL of 64 bits has. */
#define MAX_SHORT_DECIMAL_DIGITS 18

/* Each writes bytes of 0 or 1. NaN equals itself and is the greatest number. */
typedef struct {
    binary_loop equal, not_equal, less, less_or_equal;
} comparison_loop_set;

typedef struct {
    const comparison_loop_set *by_layout[NUMBER_LAYOUT_COUNT];
} comparison_loop_table;

SIMD_DECLARE(comparison_loop_table, comparison_loops);

typedef enum {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_INTEGER_DIVIDE,
    OP_MODULO,
    OP_POWER,
    OP_NEGATE,
    OP_IDENTITY,
    OP_ABS,
    /* These take only integers. */
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_COMPLEMENT,
    OP_COUNT
} arithmetic_op;

/* A divisor whose magnitude is at least 2, ready for dividing by multiplication (Granlund and Montgomery, 1994). */
typedef struct {
    uint64_t magnitude, multiplier;
    unsigned shift;
    bool is_negative;
} fixed_divisor;

typedef struct {
    binary_loop by_op[OP_COUNT];
    /* For integers of up to 64 bits. */
    void (*divide_by_fixed)(const void *left, fixed_divisor divisor, size_t count, bool wants_remainder, void *out);
} arithmetic_loop_set;

typedef struct {
    const arithmetic_loop_set *by_layout[NUMBER_LAYOUT_COUNT];
    /* For + - and *, where a result can have more digits than a DECIMAL of its layout. */
    binary_loop short_decimal_multiply, long_decimal[OP_MULTIPLY + 1];
} arithmetic_loop_table;

SIMD_DECLARE(arithmetic_loop_table, arithmetic_loops);

/* For a file that has made its `loops_*` for each number type. */
#define LOOPS_BY_NUMBER_LAYOUT                                                                                         \
    {                                                                                                                  \
        [LAYOUT_I8] = &loops_i8, [LAYOUT_I16] = &loops_i16, [LAYOUT_I32] = &loops_i32, [LAYOUT_I64] = &loops_i64,      \
        [LAYOUT_I128] = &loops_i128, [LAYOUT_U8] = &loops_u8, [LAYOUT_U16] = &loops_u16, [LAYOUT_U32] = &loops_u32,    \
        [LAYOUT_U64] = &loops_u64, [LAYOUT_F32] = &loops_f32, [LAYOUT_F64] = &loops_f64                                \
    }
