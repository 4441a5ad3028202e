/* The primitives of simd.h for AVX-512 with VBMI2. */
#pragma once

#include <immintrin.h>

#include "base/base.h"

typedef __m512i simd_block;
typedef __m512i simd_table;

ALWAYS_INLINE simd_block simd_load(const void *bytes) { return _mm512_loadu_si512(bytes); }
ALWAYS_INLINE simd_block simd_load_first(const void *bytes, size_t count) {
    return _mm512_maskz_loadu_epi8(_bzhi_u64(~UINT64_C(0), (unsigned)count), bytes);
}
ALWAYS_INLINE uint64_t simd_equal(simd_block b, char byte) { return _mm512_cmpeq_epi8_mask(b, _mm512_set1_epi8(byte)); }
ALWAYS_INLINE uint64_t simd_at_most(simd_block b, uint8_t byte) {
    return _mm512_cmple_epu8_mask(b, _mm512_set1_epi8((char)byte));
}
ALWAYS_INLINE uint64_t simd_non_ascii(simd_block b) { return _mm512_movepi8_mask(b); }
ALWAYS_INLINE uint64_t simd_nonzero(simd_block b) { return _mm512_test_epi8_mask(b, b); }
ALWAYS_INLINE simd_block simd_and(simd_block a, simd_block b) { return _mm512_and_si512(a, b); }
ALWAYS_INLINE simd_block simd_or(simd_block a, simd_block b) { return _mm512_or_si512(a, b); }
ALWAYS_INLINE simd_block simd_set_bits(simd_block b, uint8_t bits) {
    return _mm512_or_si512(b, _mm512_set1_epi8((char)bits));
}

ALWAYS_INLINE simd_table simd_table_of(const uint8_t entries[16]) {
    return _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)entries));
}
/* The permute reads six bits of each index, but the table repeats every 16 entries, so no mask is needed. */
ALWAYS_INLINE simd_block simd_lookup_low(simd_table lookup, simd_block b) { return _mm512_permutexvar_epi8(b, lookup); }
ALWAYS_INLINE simd_block simd_lookup_high(simd_table lookup, simd_block b) {
    return _mm512_permutexvar_epi8(_mm512_srli_epi16(b, 4), lookup);
}

ALWAYS_INLINE void simd_look_ahead(const uint8_t *bytes, const uint8_t *distances, uint8_t *out) {
    __m512i own_places = _mm512_broadcast_i32x4(_mm_set_epi64x(0x0F0E0D0C0B0A0908, 0x0706050403020100));
    __m512i places = _mm512_add_epi8(own_places, simd_load(distances));
    _mm512_storeu_si512(out, _mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(simd_load(bytes), places),
                                                      ~simd_at_most(places, 15), simd_load(bytes + 16), places));
}

ALWAYS_INLINE uint64_t simd_deposit(uint64_t bits, uint64_t mask) { return _pdep_u64(bits, mask); }

ALWAYS_INLINE uint64_t simd_prefix_xor(uint64_t mask) {
    return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)mask), _mm_set1_epi8(-1), 0));
}

ALWAYS_INLINE uint32_t *simd_positions(uint64_t mask, uint32_t base, uint32_t *out) {
    const __m512i indexes =
        _mm512_set_epi64(0x3F3E3D3C3B3A3938, 0x3736353433323130, 0x2F2E2D2C2B2A2928, 0x2726252423222120,
                         0x1F1E1D1C1B1A1918, 0x1716151413121110, 0x0F0E0D0C0B0A0908, 0x0706050403020100);
    __m512i packed = _mm512_maskz_compress_epi8(mask, indexes), bases = _mm512_set1_epi32((int)base);
    unsigned count = count_bits(mask);
    _mm512_storeu_si512(out, _mm512_add_epi32(bases, _mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed))));
    for (unsigned done = 16; UNLIKELY(done < count); done += 16) {
        packed = _mm512_alignr_epi32(packed, packed, 4);
        _mm512_storeu_si512(out + done, _mm512_add_epi32(bases, _mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed))));
    }
    return out + count;
}

ALWAYS_INLINE uint64_t simd_extract(uint64_t bits, uint64_t mask) { return _pext_u64(bits, mask); }

typedef struct {
    __m512i sources, shifts, mask;
} simd_unpacker;

ALWAYS_INLINE simd_unpacker simd_word_unpacker(unsigned width) {
    __m512i bits = _mm512_mullo_epi16(_mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0),
                                      _mm512_set1_epi32((int)width));
    __m512i first_bytes = _mm512_mullo_epi32(_mm512_srli_epi32(bits, 3), _mm512_set1_epi32(0x01010101));
    return (simd_unpacker){_mm512_add_epi32(first_bytes, _mm512_set1_epi32(0x03020100)),
                           _mm512_and_si512(bits, _mm512_set1_epi32(7)), _mm512_set1_epi32((int)low_bits(width))};
}
ALWAYS_INLINE simd_unpacker simd_byte_unpacker(unsigned width) {
    const long long ascending = 0x0706050403020100, ones = 0x0101010101010101;
    __m512i first_bytes = _mm512_mullo_epi64(_mm512_set_epi64(7, 6, 5, 4, 3, 2, 1, 0), _mm512_set1_epi64(ones * width));
    return (simd_unpacker){_mm512_add_epi8(first_bytes, _mm512_set1_epi64(ascending)),
                           _mm512_set1_epi64(ascending * width), _mm512_set1_epi8((char)low_bits(width))};
}
ALWAYS_INLINE void simd_unpack_words(simd_unpacker u, const void *packed, uint32_t *out) {
    __m512i words = _mm512_permutexvar_epi8(u.sources, simd_load(packed));
    _mm512_storeu_si512(out, _mm512_and_si512(_mm512_srlv_epi32(words, u.shifts), u.mask));
}
ALWAYS_INLINE void simd_unpack_bytes(simd_unpacker u, const void *packed, uint8_t *out) {
    __m512i groups = _mm512_permutexvar_epi8(u.sources, simd_load(packed));
    _mm512_storeu_si512(out, _mm512_and_si512(_mm512_multishift_epi64_epi8(u.shifts, groups), u.mask));
}

ALWAYS_INLINE uint64_t simd_equal_words(const uint32_t *words, uint32_t word) {
    return _mm512_cmpeq_epi32_mask(simd_load(words), _mm512_set1_epi32((int)word));
}

ALWAYS_INLINE __mmask16 avx512_word_mask(uint64_t mask, size_t lane_bytes) {
    return (__mmask16)(lane_bytes == 4   ? mask
                       : lane_bytes == 8 ? _pdep_u64(mask, 0x5555) * 3
                                         : _pdep_u64(mask, 0x1111) * 15);
}
ALWAYS_INLINE void simd_compress(const void *lanes, size_t lane_bytes, uint64_t mask, void *out) {
    __m512i block = simd_load(lanes); /* Merged into itself, since zeroing has a false dependency on some CPUs. */
    _mm512_storeu_si512(out, _mm512_mask_compress_epi32(block, avx512_word_mask(mask, lane_bytes), block));
}
ALWAYS_INLINE void simd_expand(const void *lanes, size_t lane_bytes, uint64_t mask, uint32_t filler, void *out) {
    __m512i fillers = _mm512_set1_epi32((int)filler);
    _mm512_storeu_si512(out, _mm512_mask_expand_epi32(fillers, avx512_word_mask(mask, lane_bytes), simd_load(lanes)));
}

ALWAYS_INLINE void simd_look_up_words(const uint32_t *lookup, const uint32_t *codes, uint32_t *out) {
    _mm512_storeu_si512(out, _mm512_permutex2var_epi32(simd_load(lookup), simd_load(codes), simd_load(lookup + 16)));
}
