#include "exec/join/kernels.h"

#define CACHED_WORDS (128 * KIB)

static uint32_t find_ranked(const key_bitmap *bitmap, const uint64_t *keys, uint32_t count, uint32_t *positions,
                            uint32_t *groups) {
    key_bitmap map = *bitmap;
    size_t found_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t at = MIN(keys[i] - map.lowest, map.span), word = map.words[at / 32];
        positions[found_count] = i;
        groups[found_count] = (uint32_t)(word >> 32) + count_bits(word & ((UINT64_C(1) << at % 32) - 1));
        found_count += word >> at % 32 & 1;
    }
    return (uint32_t)found_count;
}

static uint32_t count_ranked(const key_bitmap *bitmap) {
    uint64_t total = 0, *words = bitmap->words;
    for (size_t i = 0, count = (size_t)(bitmap->span / 32 + 1); i < count; i++) {
        uint64_t bits = words[i];
        words[i] = bits | total << 32;
        total += count_bits(bits);
    }
    return (uint32_t)total;
}

static uint32_t test_plain(const key_bitmap *bitmap, const uint64_t *keys, uint32_t count, uint8_t *restrict flags) {
    key_bitmap map = *bitmap;
    uint32_t true_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t at = MIN(keys[i] - map.lowest, map.span);
        true_count += flags[i] = map.words[at / 64] >> at % 64 & 1;
    }
    return true_count;
}

static uint32_t test_bloom(const uint64_t *words, uint64_t word_mask, const uint64_t *hashes, uint32_t count,
                           uint8_t *restrict flags) {
    uint32_t true_count = 0;
    for (size_t i = 0; word_mask >= CACHED_WORDS && i < count; i++)
        __builtin_prefetch(&words[hashes[i] & word_mask], 0, 2);
    for (size_t i = 0; i < count; i++)
        true_count += flags[i] = !(bloom_bits(hashes[i]) & ~words[hashes[i] & word_mask]);
    return true_count;
}

const join_kernel_table SIMD_NAME(join_kernels) = {find_ranked, count_ranked, test_plain, test_bloom};
