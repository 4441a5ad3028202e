/* The primitives of simd.h for AVX2. */
#pragma once

#include <immintrin.h>

#include "base/base.h"

typedef struct {
    __m256i low, high;
} simd_block;
typedef __m256i simd_table;

ALWAYS_INLINE uint64_t avx2_mask(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

ALWAYS_INLINE simd_block simd_load(const void *bytes) {
    return (simd_block){_mm256_loadu_si256(bytes), _mm256_loadu_si256((const __m256i *)bytes + 1)};
}
/* A load that stays within one page cannot fault. */
ALWAYS_INLINE simd_block simd_load_first(const void *bytes, size_t count) {
    if (LIKELY(!IS_SANITIZED && (uintptr_t)bytes % (4 * KIB) <= 4 * KIB - 64)) return simd_load(bytes);
    char copy[64] = {0};
    return simd_load(memcpy(copy, bytes, count));
}
ALWAYS_INLINE uint64_t simd_equal(simd_block b, char byte) {
    __m256i wanted = _mm256_set1_epi8(byte);
    return avx2_mask(_mm256_cmpeq_epi8(b.low, wanted), _mm256_cmpeq_epi8(b.high, wanted));
}
ALWAYS_INLINE uint64_t simd_at_most(simd_block b, uint8_t byte) {
    __m256i limit = _mm256_set1_epi8((char)byte);
    return avx2_mask(_mm256_cmpeq_epi8(_mm256_min_epu8(b.low, limit), b.low),
                     _mm256_cmpeq_epi8(_mm256_min_epu8(b.high, limit), b.high));
}
ALWAYS_INLINE uint64_t simd_non_ascii(simd_block b) { return avx2_mask(b.low, b.high); }
ALWAYS_INLINE uint64_t simd_nonzero(simd_block b) { return ~simd_equal(b, 0); }
ALWAYS_INLINE simd_block simd_and(simd_block a, simd_block b) {
    return (simd_block){_mm256_and_si256(a.low, b.low), _mm256_and_si256(a.high, b.high)};
}
ALWAYS_INLINE simd_block simd_or(simd_block a, simd_block b) {
    return (simd_block){_mm256_or_si256(a.low, b.low), _mm256_or_si256(a.high, b.high)};
}
ALWAYS_INLINE simd_block simd_set_bits(simd_block b, uint8_t bits) {
    __m256i set = _mm256_set1_epi8((char)bits);
    return (simd_block){_mm256_or_si256(b.low, set), _mm256_or_si256(b.high, set)};
}

ALWAYS_INLINE simd_table simd_table_of(const uint8_t entries[16]) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)entries));
}
ALWAYS_INLINE simd_block simd_lookup_low(simd_table lookup, simd_block b) {
    __m256i nibble = _mm256_set1_epi8(0x0F);
    return (simd_block){_mm256_shuffle_epi8(lookup, _mm256_and_si256(b.low, nibble)),
                        _mm256_shuffle_epi8(lookup, _mm256_and_si256(b.high, nibble))};
}
ALWAYS_INLINE simd_block simd_lookup_high(simd_table lookup, simd_block b) {
    return simd_lookup_low(lookup, (simd_block){_mm256_srli_epi16(b.low, 4), _mm256_srli_epi16(b.high, 4)});
}

#define SIMD_HAS_COSTLY_MASKS
ALWAYS_INLINE simd_block simd_flag_entries(simd_table lookup, simd_block keys, simd_block values) {
    return (simd_block){_mm256_cmpeq_epi8(_mm256_shuffle_epi8(lookup, keys.low), values.low),
                        _mm256_cmpeq_epi8(_mm256_shuffle_epi8(lookup, keys.high), values.high)};
}

ALWAYS_INLINE void simd_look_ahead(const uint8_t *bytes, const uint8_t *distances, uint8_t *out) {
    __m256i own_places = _mm256_broadcastsi128_si256(_mm_set_epi64x(0x0F0E0D0C0B0A0908, 0x0706050403020100));
    for (size_t half = 0; half < 64; half += 32) {
        __m256i places = _mm256_add_epi8(own_places, _mm256_loadu_si256((const __m256i_u *)(distances + half)));
        __m256i near = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i_u *)(bytes + half)), places);
        __m256i far = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i_u *)(bytes + half + 16)), places);
        _mm256_storeu_si256((__m256i_u *)(out + half), _mm256_blendv_epi8(near, far, _mm256_slli_epi16(places, 3)));
    }
}

ALWAYS_INLINE uint64_t simd_deposit(uint64_t bits, uint64_t mask) { return _pdep_u64(bits, mask); }

ALWAYS_INLINE uint64_t simd_prefix_xor(uint64_t mask) {
    return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)mask), _mm_set1_epi8(-1), 0));
}

/* Several at a time whether or not they are there: a branch for each bit would be mispredicted. */
#define SIMD_HAS_MANY_POSITIONS
ALWAYS_INLINE uint64_t avx2_put_positions(uint64_t mask, uint32_t base, unsigned count, uint32_t *out) {
#pragma GCC unroll 16
    for (unsigned i = 0; i < count; i++) {
        ((volatile uint32_t *)out)[i] = base + (uint32_t)_tzcnt_u64(mask); /* Volatile keeps the stores scalar. */
        mask = _blsr_u64(mask);
    }
    return mask;
}
ALWAYS_INLINE uint32_t *simd_many_positions(uint64_t mask, uint32_t base, unsigned usual_count, uint32_t *out) {
    uint32_t *end = out + count_bits(mask);
    mask = avx2_put_positions(mask, base, usual_count, out);
    for (out += usual_count; mask; out += 4) mask = avx2_put_positions(mask, base, 4, out);
    return end;
}
ALWAYS_INLINE uint32_t *simd_positions(uint64_t mask, uint32_t base, uint32_t *out) {
    return simd_many_positions(mask, base, 4, out);
}

ALWAYS_INLINE uint64_t simd_extract(uint64_t bits, uint64_t mask) { return _pext_u64(bits, mask); }

#define AVX2_BYTE_ONES UINT64_C(0x0101010101010101)
#define AVX2_BYTE_INDEXES UINT64_C(0x0706050403020100)

typedef struct {
    __m256i sources, shifts, mask;
    size_t width;
} simd_unpacker;

/* Bytes are shuffled only within each half of a register, so the upper four numbers get a load of their own. */
ALWAYS_INLINE simd_unpacker simd_word_unpacker(unsigned width) {
    int upper = (int)(width % 2 * 4);
    __m256i bits = _mm256_mullo_epi16(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3), _mm256_set1_epi32((int)width));
    bits = _mm256_add_epi32(bits, _mm256_setr_epi32(0, 0, 0, 0, upper, upper, upper, upper));
    __m256i first_bytes = _mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101));
    return (simd_unpacker){_mm256_add_epi32(first_bytes, _mm256_set1_epi32(0x03020100)),
                           _mm256_and_si256(bits, _mm256_set1_epi32(7)), _mm256_set1_epi32((int)low_bits(width)),
                           width};
}
ALWAYS_INLINE simd_unpacker simd_byte_unpacker(unsigned width) { return (simd_unpacker){.width = width}; }
ALWAYS_INLINE void simd_unpack_words(simd_unpacker u, const void *packed, uint32_t *out) {
    for (size_t half = 0; half < 2; half++) {
        const char *at = (const char *)packed + half * u.width;
        __m256i bytes = _mm256_loadu2_m128i((const __m128i_u *)(at + u.width / 2), (const __m128i_u *)at);
        __m256i words = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, u.sources), u.shifts);
        _mm256_storeu_si256((__m256i_u *)out + half, _mm256_and_si256(words, u.mask));
    }
}
ALWAYS_INLINE void simd_unpack_bytes(simd_unpacker u, const void *packed, uint8_t *out) {
    uint64_t places = AVX2_BYTE_ONES * low_bits(u.width);
    for (size_t group = 0; group < 8; group++)
        store_u64(out + 8 * group, _pdep_u64(load_u64((const char *)packed + group * u.width), places));
}

ALWAYS_INLINE uint64_t simd_equal_words(const uint32_t *words, uint32_t word) {
    simd_block b = simd_load(words);
    __m256i wanted = _mm256_set1_epi32((int)word);
    return (uint64_t)(_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(b.low, wanted))) |
                      _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(b.high, wanted))) << 8);
}

/* A byte of ones for each word of the picked lanes in one half of a block. */
ALWAYS_INLINE uint64_t avx2_word_flags(uint64_t mask, size_t lane_bytes, size_t half) {
    uint64_t lane_flags = low_bits(2 * lane_bytes);
    return _pdep_u64(mask >> half * 32 / lane_bytes, UINT64_MAX / lane_flags) * lane_flags;
}
ALWAYS_INLINE __m256i avx2_widen(uint64_t bytes) { return _mm256_cvtepi8_epi32(_mm_cvtsi64_si128((long long)bytes)); }

ALWAYS_INLINE void simd_compress(const void *lanes, size_t lane_bytes, uint64_t mask, void *out) {
    for (size_t half = 0; half < 2; half++) {
        uint64_t flags = avx2_word_flags(mask, lane_bytes, half);
        __m256i words = _mm256_loadu_si256((const __m256i_u *)lanes + half);
        _mm256_storeu_si256(out, _mm256_permutevar8x32_epi32(words, avx2_widen(_pext_u64(AVX2_BYTE_INDEXES, flags))));
        out = (char *)out + count_bits(flags) / 2;
    }
}
ALWAYS_INLINE void simd_expand(const void *lanes, size_t lane_bytes, uint64_t mask, uint32_t filler, void *out) {
    for (size_t half = 0; half < 2; half++) {
        uint64_t flags = avx2_word_flags(mask, lane_bytes, half);
        __m256i words =
            _mm256_permutevar8x32_epi32(_mm256_loadu_si256(lanes), avx2_widen(_pdep_u64(AVX2_BYTE_INDEXES, flags)));
        _mm256_storeu_si256((__m256i_u *)out + half,
                            _mm256_blendv_epi8(_mm256_set1_epi32((int)filler), words, avx2_widen(flags)));
        lanes = (const char *)lanes + count_bits(flags) / 2;
    }
}

ALWAYS_INLINE void simd_look_up_words(const uint32_t *lookup, const uint32_t *codes, uint32_t *out) {
    for (size_t half = 0; half < 16; half += 8) {
        __m256i picks = _mm256_loadu_si256((const __m256i *)(codes + half));
        __m256 bit_3 = _mm256_castsi256_ps(_mm256_slli_epi32(picks, 28)), quarters[4];
        for (size_t i = 0; i < 4; i++)
            quarters[i] = _mm256_permutevar8x32_ps(_mm256_loadu_ps((const float *)lookup + 8 * i), picks);
        _mm256_storeu_ps((float *)out + half, _mm256_blendv_ps(_mm256_blendv_ps(quarters[0], quarters[1], bit_3),
                                                               _mm256_blendv_ps(quarters[2], quarters[3], bit_3),
                                                               _mm256_castsi256_ps(_mm256_slli_epi32(picks, 27))));
    }
}
