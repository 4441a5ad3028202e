/* The primitives of simd.h for registers of 16 bytes: NEON and WebAssembly. C's vector operators do all but two things.
 */
#pragma once

#include "base/simd_scalar.h"

typedef uint8_t narrow_bytes __attribute__((vector_size(16), aligned(1)));
typedef uint16_t narrow_halves __attribute__((vector_size(16), aligned(1)));
typedef uint32_t narrow_words __attribute__((vector_size(16), aligned(1)));

typedef struct {
    narrow_bytes a, b, c, d;
} simd_block;
typedef narrow_bytes simd_table;

/* narrow_pick: byte i is from[places[i]], or 0 if that is past the end.
 * narrow_mask: each byte of `flags` is 0 or 0xFF. */
#ifdef __aarch64__
#include <arm_neon.h>

ALWAYS_INLINE narrow_bytes narrow_pick(narrow_bytes from, narrow_bytes places) {
    return (narrow_bytes)vqtbl1q_u8((uint8x16_t)from, (uint8x16_t)places);
}
/* NEON cannot gather bits. Each flag keeps the bit of its place, and three rounds add up neighbours. */
ALWAYS_INLINE uint64_t narrow_mask(simd_block flags) {
    const narrow_bytes bits = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t fours = vpaddq_u8(vpaddq_u8((uint8x16_t)(flags.a & bits), (uint8x16_t)(flags.b & bits)),
                                 vpaddq_u8((uint8x16_t)(flags.c & bits), (uint8x16_t)(flags.d & bits)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}
#else
#include <wasm_simd128.h>

ALWAYS_INLINE narrow_bytes narrow_pick(narrow_bytes from, narrow_bytes places) {
    return (narrow_bytes)wasm_i8x16_swizzle((v128_t)from, (v128_t)places);
}
ALWAYS_INLINE uint64_t narrow_mask(simd_block flags) {
    uint32_t low = wasm_i8x16_bitmask((v128_t)flags.a) | wasm_i8x16_bitmask((v128_t)flags.b) << 16;
    return low | (uint64_t)(wasm_i8x16_bitmask((v128_t)flags.c) | wasm_i8x16_bitmask((v128_t)flags.d) << 16) << 32;
}
#endif

#define NARROW_EACH(block, operation)                                                                                  \
    ((simd_block){(narrow_bytes)((block).a operation), (narrow_bytes)((block).b operation),                            \
                  (narrow_bytes)((block).c operation), (narrow_bytes)((block).d operation)})

ALWAYS_INLINE simd_block simd_load(const void *bytes) {
    const narrow_bytes *parts = bytes;
    return (simd_block){parts[0], parts[1], parts[2], parts[3]};
}
/* A load that stays within one page cannot fault. */
ALWAYS_INLINE simd_block simd_load_first(const void *bytes, size_t count) {
    if (LIKELY(!IS_SANITIZED && (uintptr_t)bytes % (4 * KIB) <= 4 * KIB - 64)) return simd_load(bytes);
    char copy[64] = {0};
    return simd_load(memcpy(copy, bytes, count));
}
ALWAYS_INLINE uint64_t simd_equal(simd_block b, char byte) { return narrow_mask(NARROW_EACH(b, == (uint8_t)byte)); }
ALWAYS_INLINE uint64_t simd_at_most(simd_block b, uint8_t byte) { return narrow_mask(NARROW_EACH(b, <= byte)); }
ALWAYS_INLINE uint64_t simd_non_ascii(simd_block b) { return narrow_mask(NARROW_EACH(b, >= 0x80)); }
ALWAYS_INLINE uint64_t simd_nonzero(simd_block b) { return ~simd_equal(b, 0); }
ALWAYS_INLINE simd_block simd_and(simd_block x, simd_block y) {
    return (simd_block){x.a & y.a, x.b & y.b, x.c & y.c, x.d & y.d};
}
ALWAYS_INLINE simd_block simd_or(simd_block x, simd_block y) {
    return (simd_block){x.a | y.a, x.b | y.b, x.c | y.c, x.d | y.d};
}
ALWAYS_INLINE simd_block simd_set_bits(simd_block b, uint8_t bits) { return NARROW_EACH(b, | bits); }

ALWAYS_INLINE simd_table simd_table_of(const uint8_t entries[16]) { return *(const narrow_bytes *)entries; }
ALWAYS_INLINE simd_block narrow_look_up(simd_table lookup, simd_block b) {
    return (simd_block){narrow_pick(lookup, b.a), narrow_pick(lookup, b.b), narrow_pick(lookup, b.c),
                        narrow_pick(lookup, b.d)};
}
ALWAYS_INLINE simd_block simd_lookup_low(simd_table lookup, simd_block b) {
    return narrow_look_up(lookup, NARROW_EACH(b, &0x0F));
}
ALWAYS_INLINE simd_block simd_lookup_high(simd_table lookup, simd_block b) {
    return narrow_look_up(lookup, NARROW_EACH(b, >> 4));
}

#define SIMD_HAS_COSTLY_MASKS
ALWAYS_INLINE simd_block simd_flag_entries(simd_table lookup, simd_block keys, simd_block values) {
    simd_block entries = narrow_look_up(lookup, NARROW_EACH(keys, &0x8F));
    return (simd_block){(narrow_bytes)(entries.a == values.a), (narrow_bytes)(entries.b == values.b),
                        (narrow_bytes)(entries.c == values.c), (narrow_bytes)(entries.d == values.d)};
}

ALWAYS_INLINE void simd_look_ahead(const uint8_t *bytes, const uint8_t *distances, uint8_t *out) {
    const narrow_bytes own_places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const narrow_bytes *parts = (const narrow_bytes *)bytes;
    for (size_t i = 0; i < 4; i++) {
        narrow_bytes places = own_places + ((const narrow_bytes *)distances)[i];
        ((narrow_bytes *)out)[i] = narrow_pick(parts[i], places) | narrow_pick(parts[i + 1], places - 16);
    }
}

/* Each lane gets the bytes that hold its number. WebAssembly cannot shift lanes by different counts, so a
 * multiplication lines the numbers up, and one shift serves all. */
typedef struct {
    narrow_bytes sources[2], factors[2]; /* For four words that start on a byte, and for the four after those. */
    unsigned width;
} simd_unpacker;

ALWAYS_INLINE simd_unpacker simd_word_unpacker(unsigned width) {
    simd_unpacker u = {.width = width};
    for (unsigned half = 0; half < 2; half++) {
        narrow_words bits = (narrow_words){0, 1, 2, 3} * width + half * width % 2 * 4;
        u.sources[half] = (narrow_bytes)((bits >> 3) * 0x01010101 + 0x03020100);
        u.factors[half] =
            narrow_pick((narrow_bytes){128, 64, 32, 16, 8, 4, 2, 1}, (narrow_bytes)((bits & 7) | 0x10101000));
    }
    return u;
}
ALWAYS_INLINE void simd_unpack_words(simd_unpacker u, const void *packed, uint32_t *out) {
    for (size_t group = 0; group < 4; group++) {
        narrow_bytes bytes = *(const narrow_bytes *)((const char *)packed + group * u.width / 2);
        narrow_words words =
            (narrow_words)narrow_pick(bytes, u.sources[group % 2]) * (narrow_words)u.factors[group % 2];
        ((narrow_words *)out)[group] = words >> 7 & ((1U << u.width) - 1);
    }
}

#define NARROW_LOW_BYTES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30

ALWAYS_INLINE simd_unpacker simd_byte_unpacker(unsigned width) {
    narrow_halves bits = (narrow_halves){0, 1, 2, 3, 4, 5, 6, 7} * (uint16_t)width;
    narrow_bytes sources = (narrow_bytes)((bits >> 3) * 0x0101 + 0x0100);
    narrow_bytes factors =
        narrow_pick((narrow_bytes){128, 64, 32, 16, 8, 4, 2, 1}, (narrow_bytes)((bits & 7) | 0x1000));
    return (simd_unpacker){{sources, sources + (uint8_t)width}, {factors}, width};
}
ALWAYS_INLINE void simd_unpack_bytes(simd_unpacker u, const void *packed, uint8_t *out) {
    for (size_t group = 0; group < 4; group++) {
        narrow_bytes bytes = *(const narrow_bytes *)((const char *)packed + 2 * group * u.width);
        narrow_halves first = (narrow_halves)narrow_pick(bytes, u.sources[0]) * (narrow_halves)u.factors[0] >> 7;
        narrow_halves second = (narrow_halves)narrow_pick(bytes, u.sources[1]) * (narrow_halves)u.factors[0] >> 7;
        ((narrow_bytes *)out)[group] =
            __builtin_shufflevector((narrow_bytes)first, (narrow_bytes)second, NARROW_LOW_BYTES) &
            (uint8_t)low_bits(u.width);
    }
}

ALWAYS_INLINE uint64_t simd_equal_words(const uint32_t *words, uint32_t word) {
    const narrow_words *parts = (const narrow_words *)words;
    narrow_bytes low =
        __builtin_shufflevector((narrow_bytes)(parts[0] == word), (narrow_bytes)(parts[1] == word), NARROW_LOW_BYTES);
    narrow_bytes high =
        __builtin_shufflevector((narrow_bytes)(parts[2] == word), (narrow_bytes)(parts[3] == word), NARROW_LOW_BYTES);
    return narrow_mask((simd_block){__builtin_shufflevector(low, high, NARROW_LOW_BYTES)});
}
