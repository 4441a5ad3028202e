/* Decodes Parquet's hybrid of repeated and bit-packed runs: levels, dictionary codes and booleans. */
#pragma once

#include "base/cpu.h"

typedef struct {
    slice rest;         /* After the current run. Padded. */
    unsigned width;     /* Of a number, in bits: up to 32. */
    uint32_t run_left;  /* Numbers left in the current run. */
    uint32_t repeated;  /* What that run repeats, unless it is packed. It fits the width. */
    const char *packed; /* The packed run's start, or NULL. */
    uint64_t packed_bit;
} pq_hybrid;

static inline pq_hybrid pq_hybrid_of(slice runs, unsigned width) { return (pq_hybrid){runs, width}; }
/* Single bits with no runs around them, as PLAIN booleans are. */
static inline pq_hybrid pq_hybrid_of_bits(slice bits) {
    return (pq_hybrid){.width = 1, .run_left = (uint32_t)MIN((uint64_t)bits.size * 8, UINT32_MAX), .packed = bits.data};
}

/* Those that move on return false if the runs are malformed or end too soon. Each may write 64 bytes too many. */
typedef struct {
    bool (*read_words)(pq_hybrid *h, uint32_t count, uint32_t *out);
    /* For widths up to 8. */
    bool (*read_bytes)(pq_hybrid *h, uint32_t count, uint8_t *out);
    /* For width 1. */
    bool (*read_bits)(pq_hybrid *h, uint32_t count, uint64_t *out);
    /* Passes over `count` numbers, and reads only those whose bit in `picks` is set. */
    bool (*pick_words)(pq_hybrid *h, uint32_t count, const uint64_t *picks, uint32_t *out);
    bool (*skip)(pq_hybrid *h, uint32_t count);
    /* How many of the next numbers are known to be `h->repeated`; maybe none. */
    uint32_t (*peek_repeats)(pq_hybrid *h);
} pq_hybrid_kernel_table;

SIMD_DECLARE(pq_hybrid_kernel_table, pq_hybrid_kernels);
