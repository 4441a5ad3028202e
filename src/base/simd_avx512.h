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
ALWAYS_INLINE simd_block simd_set_bits(simd_block b, uint8_t bits) {
    return _mm512_or_si512(b, _mm512_set1_epi8((char)bits));
}

ALWAYS_INLINE simd_table simd_table_of(const uint8_t entries[16]) {
    return _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)entries));
}
/* The permute reads six bits of each index, but the table repeats every 16 entries, so no mask is needed. */
ALWAYS_INLINE simd_block simd_lookup_low(simd_table table, simd_block b) { return _mm512_permutexvar_epi8(b, table); }
ALWAYS_INLINE simd_block simd_lookup_high(simd_table table, simd_block b) {
    return _mm512_permutexvar_epi8(_mm512_srli_epi16(b, 4), table);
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
