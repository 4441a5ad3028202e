/* Primitives over blocks of 64 bytes: the only place for intrinsics. Include it from `*.simd.c` files alone.
 * In a mask, bit i stands for byte i of the block. */
#pragma once

#include "base/cpu.h"

#if defined(SIMD_AVX512)
#include "base/simd_avx512.h"
#elif defined(SIMD_AVX2)
#include "base/simd_avx2.h"
#elif defined(SIMD_NEON) || defined(SIMD_WASM)
#include "base/simd_narrow.h"
#else
#include "base/simd_portable.h"
#endif

/* Each of those headers defines:
 *
 *   simd_block simd_load(const void *bytes)                64 bytes, at any alignment
 *   simd_block simd_load_first(const void *bytes, size_t count)
 *       `count` (1 to 64) bytes of text that is not padded; the rest of the block is junk
 *   uint64_t simd_equal(simd_block, char byte)             bytes equal to `byte`
 *   uint64_t simd_at_most(simd_block, uint8_t byte)        bytes up to `byte`, unsigned
 *   uint64_t simd_non_ascii(simd_block)                    bytes from 0x80
 *   uint64_t simd_nonzero(simd_block)
 *   simd_block simd_and(simd_block, simd_block), simd_or(...), simd_set_bits(simd_block, uint8_t bits)
 *   simd_table simd_table_of(const uint8_t entries[16])
 *   simd_block simd_lookup_low(simd_table, simd_block)     each byte's entry, by its low four bits
 *   simd_block simd_lookup_high(simd_table, simd_block)    ... by its high four bits
 *   void simd_look_ahead(const uint8_t bytes[80], const uint8_t distances[64], uint8_t out[64])
 *       out[i] is bytes[i + distances[i]], or junk if that distance is over 16
 *   uint64_t simd_prefix_xor(uint64_t mask)                bit i is the parity of bits 0 to i
 *   uint64_t simd_deposit(uint64_t bits, uint64_t mask)    the lowest of `bits`, spread over the set bits of `mask`
 *   uint32_t *simd_positions(uint64_t mask, uint32_t base, uint32_t *out)
 *       appends base + i for each set bit i and returns the new end; `out` needs room for 64 entries
 *   uint64_t simd_extract(uint64_t bits, uint64_t mask)    the bits that `mask` picks, moved together at the bottom
 *
 * Where a mask costs more than a comparison does, they also define SIMD_HAS_COSTLY_MASKS and:
 *
 *   simd_block simd_flag_entries(simd_table, simd_block keys, simd_block values)
 *       0xFF where the key is ASCII and the entry for its low four bits is the value, which is not 0; else 0
 *
 * These read up to 64 bytes and write 64. Packed numbers lie back to back, lowest bit first.
 *
 *   simd_unpacker simd_word_unpacker(unsigned width), simd_byte_unpacker(unsigned width)
 *       for numbers of up to SIMD_MAX_UNPACKED_BITS bits, or 8
 *   void simd_unpack_words(simd_unpacker, const void *packed, uint32_t *out)
 *   void simd_unpack_bytes(simd_unpacker, const void *packed, uint8_t *out)
 *   uint64_t simd_equal_words(const uint32_t *words, uint32_t word)        a bit for each of 16
 *   void simd_compress(const void *lanes, size_t lane_bytes, uint64_t mask, void *out)
 *       moves the lanes (of 4, 8 or 16 bytes) that `mask` picks to the front; the rest is junk
 *   void simd_expand(const void *lanes, size_t lane_bytes, uint64_t mask, uint32_t filler, void *out)
 *       the reverse, with `filler` in each word of the other lanes
 *   void simd_look_up_words(const uint32_t table[32], const uint32_t codes[16], uint32_t out[16])
 */

#define SIMD_MAX_UNPACKED_BITS 25 /* At any bit offset, that many lie within four bytes. */

#ifndef SIMD_HAS_MANY_POSITIONS
/* simd_positions, where few masks have more bits than `usual_count`, which is a constant multiple of 4 up to 16. */
ALWAYS_INLINE uint32_t *simd_many_positions(uint64_t mask, uint32_t base, UNUSED unsigned usual_count, uint32_t *out) {
    return simd_positions(mask, base, out);
}
#endif

/* The mask `bits` moved up by `count` (1 to 63) bytes, with the end of the previous block's mask coming in. */
ALWAYS_INLINE uint64_t simd_shift_in(uint64_t bits, uint64_t previous, unsigned count) {
    return bits << count | previous >> (64 - count);
}

/* What a block's last bytes demand of the next block's first, for checking UTF-8. Starts zeroed. */
typedef struct {
    uint8_t continuations; /* A mask of the bytes that must continue a sequence. */
    uint8_t last_byte;
} simd_utf8_state;

/* The bytes at which the text stops being well-formed UTF-8. Callers skip it for an ASCII block if no continuation is
 * due. A sequence that the text cuts off shows only in the block after, or as continuations left in the state. */
ALWAYS_INLINE uint64_t simd_utf8_errors(simd_block block, uint8_t last_byte, simd_utf8_state *state) {
    uint64_t leads_2 = ~simd_at_most(block, 0xBF), leads_3 = ~simd_at_most(block, 0xDF);
    uint64_t leads_4 = ~simd_at_most(block, 0xEF), to_8f = simd_at_most(block, 0x8F), to_9f = simd_at_most(block, 0x9F);
    uint64_t continuations = simd_non_ascii(block) & ~leads_2;
    uint64_t errors = continuations ^ (leads_2 << 1 | leads_3 << 2 | leads_4 << 3 | state->continuations);
    errors |= (leads_2 & simd_at_most(block, 0xC1)) | ~simd_at_most(block, 0xF4);
    uint8_t before = state->continuations ? state->last_byte : 0;
    errors |= (simd_equal(block, (char)0xE0) << 1 | (before == 0xE0)) & to_9f;
    errors |= (simd_equal(block, (char)0xED) << 1 | (before == 0xED)) & ~to_9f;
    errors |= (simd_equal(block, (char)0xF0) << 1 | (before == 0xF0)) & to_8f;
    errors |= (simd_equal(block, (char)0xF4) << 1 | (before == 0xF4)) & ~to_8f;
    *state = (simd_utf8_state){(uint8_t)(leads_2 >> 63 | leads_3 >> 62 | leads_4 >> 61), last_byte};
    return errors;
}

/* Scanners work on strips of up to 64 blocks. They first store each block's masks, and then combine those in plain
 * loops over the arrays, which the compiler vectorizes, so that one instruction serves up to eight blocks. */
#define STRIP_BLOCKS 64

/* One mask for each block, from entry 1. Entry 0, where it is used, is of the block before the strip. */
typedef uint64_t strip_masks[1 + STRIP_BLOCKS];
#define STRIP_BYTES (64 * STRIP_BLOCKS)

/* 1 << i, as a table because a loop that shifts by its counter is not vectorized. */
#define FOUR_BITS(i) UINT64_C(1) << (i), UINT64_C(2) << (i), UINT64_C(4) << (i), UINT64_C(8) << (i)
#define SIXTEEN_BITS(i) FOUR_BITS(i), FOUR_BITS((i) + 4), FOUR_BITS((i) + 8), FOUR_BITS((i) + 12)
static const uint64_t block_bits[STRIP_BLOCKS] UNUSED = {SIXTEEN_BITS(0), SIXTEEN_BITS(16), SIXTEEN_BITS(32),
                                                         SIXTEEN_BITS(48)};

/* Bit i is set if block i's mask is not empty. */
ALWAYS_INLINE uint64_t strip_nonempty(const uint64_t *masks, size_t count) {
    uint64_t blocks = 0;
    for (uint64_t i = 0; i < count; i++) blocks |= block_bits[i] & (0 - (uint64_t)(masks[i] != 0));
    return blocks;
}

/* simd_prefix_xor over a whole strip, going on from the top bit of `out[-1]`. */
ALWAYS_INLINE void strip_prefix_xor(const uint64_t *restrict masks, size_t count, uint64_t *restrict out) {
    uint64_t parities = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t mask = masks[i];
        mask ^= mask << 1;
        mask ^= mask << 2;
        mask ^= mask << 4;
        mask ^= mask << 8;
        mask ^= mask << 16;
        mask ^= mask << 32;
        out[i] = mask;
        parities |= block_bits[i] & (0 - (mask >> 63));
    }
    uint64_t flipped = simd_prefix_xor(parities << 1 | out[-1] >> 63);
    for (uint64_t i = 0; i < count; i++) out[i] ^= 0 - (uint64_t)((flipped & block_bits[i]) != 0);
}

/* The carry out of `a + b`, as 0 or 1, in a form that vectorizes. */
ALWAYS_INLINE uint64_t carry_of_sum(uint64_t a, uint64_t b) { return ((a & b) | ((a | b) & ~(a + b))) >> 63; }
