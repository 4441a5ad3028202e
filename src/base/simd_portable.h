/* The primitives of simd.h in plain C. */
#pragma once

#include "base/simd_scalar.h"

typedef struct {
    uint8_t bytes[64];
} simd_block;
typedef struct {
    uint8_t entries[16];
} simd_table;

/* `flags` holds 0 or 1 in each byte. The multiplication gathers eight of them into the top byte. */
ALWAYS_INLINE uint64_t portable_mask(const simd_block *flags) {
    uint64_t mask = 0;
    for (size_t i = 0; i < 64; i += 8) mask |= (load_u64(flags->bytes + i) * UINT64_C(0x0102040810204080)) >> 56 << i;
    return mask;
}

ALWAYS_INLINE simd_block simd_load(const void *bytes) {
    simd_block b;
    memcpy(b.bytes, bytes, sizeof b.bytes);
    return b;
}
ALWAYS_INLINE simd_block simd_load_first(const void *bytes, size_t count) {
    simd_block b = {{0}};
    memcpy(b.bytes, bytes, count);
    return b;
}
ALWAYS_INLINE uint64_t simd_equal(simd_block b, char byte) {
    for (size_t i = 0; i < 64; i++) b.bytes[i] = b.bytes[i] == (uint8_t)byte;
    return portable_mask(&b);
}
ALWAYS_INLINE uint64_t simd_at_most(simd_block b, uint8_t byte) {
    for (size_t i = 0; i < 64; i++) b.bytes[i] = b.bytes[i] <= byte;
    return portable_mask(&b);
}
ALWAYS_INLINE uint64_t simd_non_ascii(simd_block b) { return ~simd_at_most(b, 0x7F); }
ALWAYS_INLINE uint64_t simd_nonzero(simd_block b) { return ~simd_equal(b, 0); }
ALWAYS_INLINE simd_block simd_and(simd_block a, simd_block b) {
    for (size_t i = 0; i < 64; i++) a.bytes[i] &= b.bytes[i];
    return a;
}
ALWAYS_INLINE simd_block simd_or(simd_block a, simd_block b) {
    for (size_t i = 0; i < 64; i++) a.bytes[i] |= b.bytes[i];
    return a;
}
ALWAYS_INLINE simd_block simd_set_bits(simd_block b, uint8_t bits) {
    for (size_t i = 0; i < 64; i++) b.bytes[i] |= bits;
    return b;
}

ALWAYS_INLINE simd_table simd_table_of(const uint8_t entries[16]) {
    simd_table lookup;
    memcpy(lookup.entries, entries, sizeof lookup.entries);
    return lookup;
}
ALWAYS_INLINE simd_block simd_lookup_low(simd_table lookup, simd_block b) {
    for (size_t i = 0; i < 64; i++) b.bytes[i] = lookup.entries[b.bytes[i] & 0x0F];
    return b;
}
ALWAYS_INLINE simd_block simd_lookup_high(simd_table lookup, simd_block b) {
    for (size_t i = 0; i < 64; i++) b.bytes[i] = lookup.entries[b.bytes[i] >> 4];
    return b;
}

typedef struct {
    unsigned width;
} simd_unpacker;

ALWAYS_INLINE simd_unpacker simd_word_unpacker(unsigned width) { return (simd_unpacker){width}; }
ALWAYS_INLINE simd_unpacker simd_byte_unpacker(unsigned width) { return (simd_unpacker){width}; }
ALWAYS_INLINE void simd_unpack_words(simd_unpacker u, const void *packed, uint32_t *out) {
    for (unsigned i = 0, bit = 0; i < 16; i++, bit += u.width)
        out[i] = load_u32((const char *)packed + bit / 8) >> bit % 8 & ((1U << u.width) - 1);
}
ALWAYS_INLINE void simd_unpack_bytes(simd_unpacker u, const void *packed, uint8_t *out) {
    for (size_t group = 0; group < 8; group++) {
        uint64_t bits = load_u64((const char *)packed + group * u.width);
        for (unsigned i = 0; i < 8; i++) *out++ = (uint8_t)(bits >> i * u.width & ((1U << u.width) - 1));
    }
}

ALWAYS_INLINE uint64_t simd_equal_words(const uint32_t *words, uint32_t word) {
    uint64_t mask = 0;
    for (unsigned i = 0; i < 16; i++) mask |= (uint64_t)(words[i] == word) << i;
    return mask;
}

ALWAYS_INLINE void simd_look_ahead(const uint8_t *bytes, const uint8_t *distances, uint8_t *out) {
    for (size_t i = 0; i < 64; i++) out[i] = bytes[i + MIN(distances[i], 16)];
}
