/* Ranks: the values of any type up to eight bytes wide as unsigned words in the same order, so that one loop can
 * compare them all. A rank gives its value back. NaN is one value above all others, and -0.0 lies just below 0.0. */
#pragma once

#include "base/cpu.h"
#include "vector/vec.h"

#define RANK_SIGN_BIT (UINT64_C(1) << 63)
#define RANK_OF_NEGATIVE_ZERO (RANK_SIGN_BIT - 1)

static inline bool type_has_ranks(const type *t) { return !type_is_nested(t) && t->width_bytes <= 8; }
/* What turns a word into a rank, by exclusive or. */
static inline uint64_t rank_bias(const type *t) { return t->layout == LAYOUT_U64 ? 0 : RANK_SIGN_BIT; }

/* Turns a double's bits into a signed integer in the same order, and back. */
ALWAYS_INLINE uint64_t flip_negative_double(uint64_t bits) { return bits ^ (0 - (bits >> 63)) >> 1; }

typedef struct {
    /* The first `count` slots of a flat vector, each extended to a word and then xored with `flip`; 0 for a NULL. */
    void (*words_of)(const vec *v, uint32_t count, uint64_t flip, uint64_t *out);
} rank_kernel_table;

SIMD_DECLARE(rank_kernel_table, rank_kernels);

static inline void ranks_of(const vec *v, uint32_t count, uint64_t *out) {
    SIMD_PICK(rank_kernels)->words_of(v, count, rank_bias(v->type), out);
}

static inline double rank_to_double(const type *t, uint64_t rank) {
    uint64_t word = rank ^ rank_bias(t);
    if (!type_is_float(t)) return t->layout == LAYOUT_U64 ? (double)word : (double)(int64_t)word;
    double value;
    store_u64(&value, flip_negative_double(word));
    return value;
}

static inline void vec_set_rank(vec *v, uint32_t slot, uint64_t rank) {
    if (v->type->layout == LAYOUT_F64)
        VEC_DATA(v, double)[slot] = rank_to_double(v->type, rank);
    else if (v->type->layout == LAYOUT_F32)
        VEC_DATA(v, float)[slot] = (float)rank_to_double(v->type, rank);
    else
        vec_set_integer(v, slot, rank ^ rank_bias(v->type));
}
