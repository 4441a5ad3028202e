/* Primitives over blocks of 64 bytes: the only place for intrinsics. Include it from `*.simd.c` files alone.
 * In a mask, bit i stands for byte i of the block. */
#pragma once

#include "base/cpu.h"

#if defined(SIMD_AVX512)
#include "base/simd_avx512.h"
#elif defined(SIMD_AVX2)
#include "base/simd_avx2.h"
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
 *   simd_block simd_and(simd_block, simd_block), simd_set_bits(simd_block, uint8_t bits)
 *   simd_table simd_table_of(const uint8_t entries[16])
 *   simd_block simd_lookup_low(simd_table, simd_block)     each byte's entry, by its low four bits
 *   simd_block simd_lookup_high(simd_table, simd_block)    ... by its high four bits
 *   uint64_t simd_prefix_xor(uint64_t mask)                bit i is the parity of bits 0 to i
 *   uint64_t simd_deposit(uint64_t bits, uint64_t mask)    the lowest of `bits`, spread over the set bits of `mask`
 *   uint32_t *simd_positions(uint64_t mask, uint32_t base, uint32_t *out)
 *       appends base + i for each set bit i and returns the new end; `out` needs room for 64 entries
 */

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
