/* The loops that test keys against bitmaps. Keys are ranks (function/rank.h), or hashes for a Bloom filter. */
#pragma once

#include "base/cpu.h"

/* One bit for each rank from `lowest` on. The bit at `span`, past the last, exists and is clear. */
typedef struct {
    uint64_t lowest, span;
    /* Plain words of 64 bits; or ranked ones, which have 32 bits below the count of those set in all words before. */
    uint64_t *words;
} key_bitmap;

/* Three bits of one word. */
ALWAYS_INLINE uint64_t bloom_bits(uint64_t hash) {
    return UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63) | UINT64_C(1) << (hash >> 46 & 63);
}

typedef struct {
    /* Lists the positions whose key is in a ranked bitmap, with how many of its keys are lower. Returns their count. */
    uint32_t (*find_ranked)(const key_bitmap *bitmap, const uint64_t *keys, uint32_t count, uint32_t *positions,
                            uint32_t *groups);
    /* Fills in the counts of a ranked bitmap, and returns the total. */
    uint32_t (*count_ranked)(const key_bitmap *bitmap);
    /* These set a flag for each key, and return how many are true. */
    uint32_t (*test_plain)(const key_bitmap *bitmap, const uint64_t *keys, uint32_t count, uint8_t *flags);
    uint32_t (*test_bloom)(const uint64_t *words, uint64_t word_mask, const uint64_t *hashes, uint32_t count,
                           uint8_t *flags);
} join_kernel_table;

SIMD_DECLARE(join_kernel_table, join_kernels);
