/* What the snappy decoder's loops share. Include it from snappy_decode.simd.c alone. */
#pragma once

#include "base/simd.h"
#include "io/snappy.h"

/* An element is begun only while `in < in_end` and `out < out_end`, and a short one touches at most 64 bytes past
 * either, which padding allows. So lengths need no checks of their own: a block is good if it ends at both ends. */
typedef struct {
    const uint8_t *in, *in_end;
    uint8_t *out, *out_start, *out_end;
} snappy_cursor;

enum { LANE_BYTES = 16, MAX_SPAN_BYTES = 1024 };

/* HALF_INTERLEAVED lists the places in two vectors that weave half of each together. */
#define TWO_PAIRS(i) (i), (i) + sizeof(widest_move), (i) + 1, (i) + 1 + sizeof(widest_move)
#define EIGHT_PAIRS(i) TWO_PAIRS(i), TWO_PAIRS((i) + 2), TWO_PAIRS((i) + 4), TWO_PAIRS((i) + 6)
#if defined(SIMD_AVX2) || defined(SIMD_AVX512)
typedef uint8_t widest_move __attribute__((vector_size(2 * LANE_BYTES), aligned(1)));
#define HALF_INTERLEAVED(half) EIGHT_PAIRS(16 * (half)), EIGHT_PAIRS(16 * (half) + 8)
#else
typedef uint8_t widest_move __attribute__((vector_size(LANE_BYTES), aligned(1)));
#define HALF_INTERLEAVED(half) EIGHT_PAIRS(8 * (half))
#endif
typedef uint8_t lane_move __attribute__((vector_size(LANE_BYTES), aligned(1)));

/* `size_bytes` is a constant power of two. If the two overlap, only the bytes that lay before `to` come out right. */
ALWAYS_INLINE void move_bytes(uint8_t *to, const uint8_t *from, size_t size_bytes) {
    if (size_bytes == LANE_BYTES) {
        *(lane_move *)to = *(const lane_move *)from;
        return;
    }
    for (size_t i = 0; i < size_bytes; i += sizeof(widest_move))
        *(widest_move *)(to + i) = *(const widest_move *)(from + i);
}

/* A copy that is longer than its offset, which is at most LANE_BYTES. That many bytes lie before `to`. */
ALWAYS_INLINE void repeat_pattern(uint8_t *to, size_t offset) {
#if defined(SIMD_AVX2) || defined(SIMD_AVX512) || defined(SIMD_NEON) || defined(SIMD_WASM)
    simd_block repeated = simd_lookup_low(simd_table_of(to - LANE_BYTES), simd_load(snappy_sources[offset] + 64));
    memcpy(to, &repeated, sizeof repeated);
#else
    enum { WORD_BYTES = sizeof(uint64_t) };
    if (offset > WORD_BYTES) {
        for (size_t i = 0; i < SNAPPY_MAX_COPY; i += WORD_BYTES) store_u64(to + i, load_u64(to + i - offset));
        return;
    }
    /* Each word is the one before, turned by however much of the pattern was left over. */
    uint64_t word = load_u64(to - offset) & low_bits(8 * offset);
    for (size_t filled = offset; filled < WORD_BYTES; filled *= 2) word |= word << 8 * filled;
    unsigned left_bits = 8 * (snappy_sources[offset][64 + WORD_BYTES] - snappy_sources[offset][64]);
    for (size_t i = 0; i < SNAPPY_MAX_COPY; i += WORD_BYTES) {
        store_u64(to + i, word);
        word = word >> left_bits | word << (8 * offset - left_bits) % 64;
    }
#endif
}

/* Any copy. `offset` is not 0, and is within the output. */
ALWAYS_INLINE void copy_back(const snappy_cursor *c, uint8_t *to, size_t offset, size_t length) {
    const uint8_t *from = to - offset;
    if (offset >= length) {
        move_bytes(to, from, SNAPPY_MAX_COPY);
    } else if (offset > LANE_BYTES) {
        for (size_t i = 0; i < SNAPPY_MAX_COPY; i += LANE_BYTES) move_bytes(to + i, from + i, LANE_BYTES);
    } else if (to - c->out_start >= LANE_BYTES) {
        repeat_pattern(to, offset);
    } else {
        for (size_t i = 0; i < length; i++) to[i] = from[i];
    }
}

/* Compilers would make a branch of the choice, which no processor can predict. */
ALWAYS_INLINE const uint8_t *choose(bool takes_first, const uint8_t *first, const uint8_t *second) {
    __asm__("" : "+r"(first), "+r"(second));
    return takes_first ? first : second;
}

ALWAYS_INLINE bool take_long_literal(snappy_cursor *c, size_t width_bytes) {
    uint64_t length = (load_u32(c->in) & low_bits(8 * width_bytes)) + 1;
    if (width_bytes + length > (size_t)(c->in_end - c->in) || length > (size_t)(c->out_end - c->out)) return false;
    memcpy(c->out, c->in + width_bytes, (size_t)length);
    c->in += width_bytes + length;
    c->out += length;
    return true;
}

ALWAYS_INLINE bool take_element(snappy_cursor *c) {
    size_t tag = *c->in++, length = tag / 4 + 1;
    snappy_kind kind = tag % 4;
    if (kind == SNAPPY_LITERAL) {
        if (length > SNAPPY_MAX_SHORT_LITERAL) return take_long_literal(c, length - SNAPPY_MAX_SHORT_LITERAL);
        move_bytes(c->out, c->in, SNAPPY_MAX_COPY);
        c->in += length;
    } else {
        size_t offset = load_u32(c->in);
        if (kind != SNAPPY_COPY_4)
            offset = kind == SNAPPY_COPY_2 ? offset % 0x10000 : offset % 0x100 + tag / 32 * 0x100;
        if (kind == SNAPPY_COPY_1) length = tag / 4 % 8 + 4;
        if (offset == 0 || offset > (size_t)(c->out - c->out_start)) return false;
        copy_back(c, c->out, offset, length);
        c->in += kind == SNAPPY_COPY_4 ? 4 : kind;
    }
    c->out += length;
    return true;
}

/* Adds to each size the one that it leads to, so that the chain of loads through a span is half as long. */
ALWAYS_INLINE void add_next_sizes(const uint8_t *sizes, size_t span_bytes, uint8_t *restrict pair_sizes) {
    for (size_t first = 0; first < span_bytes; first += 64) {
        uint8_t seconds[64];
        simd_look_ahead(sizes + first, sizes + first, seconds);
        for (size_t i = 0; i < 64; i++) pair_sizes[first + i] = (uint8_t)(sizes[first + i] + seconds[i]);
    }
}
