/* AVX-512 only: vectors of 64 bytes or 32 words, on which C's operators work lane by lane, and the permutes and masks
 * that the operators lack. A kernel that uses them needs another way for the other instruction sets. */
#pragma once

#include <immintrin.h>

#include "base/base.h"

typedef uint8_t simd_bytes __attribute__((vector_size(64), aligned(1)));
typedef uint16_t simd_words __attribute__((vector_size(64), aligned(1)));

typedef uint64_t simd_longs __attribute__((vector_size(64), aligned(1)));

ALWAYS_INLINE simd_bytes simd_bytes_at(const uint8_t *from) { return *(const simd_bytes *)from; }
ALWAYS_INLINE simd_words simd_words_at(const uint16_t *from) { return *(const simd_words *)from; }
ALWAYS_INLINE void simd_store_bytes(uint8_t *to, simd_bytes bytes) { *(simd_bytes *)to = bytes; }
ALWAYS_INLINE void simd_store_words(uint16_t *to, simd_words words) { *(simd_words *)to = words; }
ALWAYS_INLINE simd_bytes simd_bytes_of(size_t value) { return (simd_bytes)_mm512_set1_epi8((char)value); }
ALWAYS_INLINE simd_words simd_words_of(size_t value) { return (simd_words)_mm512_set1_epi16((short)value); }

/* Byte i is table[places[i] % 64]. */
ALWAYS_INLINE simd_bytes simd_permute(simd_bytes table, simd_bytes places) {
    return (simd_bytes)_mm512_permutexvar_epi8((__m512i)places, (__m512i)table);
}
/* The same where the mask is set; elsewhere places[i] itself. */
ALWAYS_INLINE simd_bytes simd_permute_some(uint64_t mask, simd_bytes table, simd_bytes places) {
    return (simd_bytes)_mm512_mask_permutexvar_epi8((__m512i)places, mask, (__m512i)places, (__m512i)table);
}
/* For a table of 128 bytes. */
ALWAYS_INLINE simd_bytes simd_permute_pair(simd_bytes low, simd_bytes high, simd_bytes places) {
    return (simd_bytes)_mm512_permutex2var_epi8((__m512i)low, (__m512i)places, (__m512i)high);
}

ALWAYS_INLINE simd_bytes simd_choose_bytes(uint64_t mask, simd_bytes if_set, simd_bytes if_clear) {
    return (simd_bytes)_mm512_mask_mov_epi8((__m512i)if_clear, mask, (__m512i)if_set);
}
ALWAYS_INLINE simd_words simd_choose_words(uint32_t mask, simd_words if_set, simd_words if_clear) {
    return (simd_words)_mm512_mask_mov_epi16((__m512i)if_clear, mask, (__m512i)if_set);
}

/* These give masks. */
ALWAYS_INLINE uint64_t simd_bytes_below(simd_bytes a, simd_bytes b) {
    return _mm512_cmplt_epu8_mask((__m512i)a, (__m512i)b);
}
ALWAYS_INLINE uint32_t simd_words_below(simd_words a, simd_words b) {
    return _mm512_cmplt_epu16_mask((__m512i)a, (__m512i)b);
}
ALWAYS_INLINE uint64_t simd_bytes_lacking(simd_bytes bytes, uint8_t bits) {
    return _mm512_testn_epi8_mask((__m512i)bytes, (__m512i)simd_bytes_of(bits));
}
ALWAYS_INLINE uint32_t simd_words_lacking(simd_words words, uint16_t bits) {
    return _mm512_testn_epi16_mask((__m512i)words, (__m512i)simd_words_of(bits));
}

ALWAYS_INLINE simd_words simd_larger_words(simd_words a, simd_words b) {
    return (simd_words)_mm512_max_epu16((__m512i)a, (__m512i)b);
}
/* Each word is below 2^15. */
ALWAYS_INLINE int32_t simd_sum_words(simd_words words) {
    return _mm512_reduce_add_epi32(_mm512_madd_epi16((__m512i)words, _mm512_set1_epi16(1)));
}

/* Word i is the sum of those up to it. */
ALWAYS_INLINE simd_words simd_running_sums(simd_words words) {
    words = (simd_words)((simd_longs)words * UINT64_C(0x0001000100010001));
    __m512i fours = _mm512_shufflehi_epi16(_mm512_shufflelo_epi16((__m512i)words, 0xFF), 0xFF), zero = {0};
    fours = _mm512_alignr_epi64(fours, zero, 7);
    fours = _mm512_add_epi16(fours, _mm512_alignr_epi64(fours, zero, 7));
    fours = _mm512_add_epi16(fours, _mm512_alignr_epi64(fours, zero, 6));
    return words + (simd_words)_mm512_add_epi16(fours, _mm512_alignr_epi64(fours, zero, 4));
}
ALWAYS_INLINE simd_words simd_last_word(simd_words words) {
    return (simd_words)_mm512_permutexvar_epi16(_mm512_set1_epi16(31), (__m512i)words);
}
/* Eight of them. */
ALWAYS_INLINE simd_longs simd_widen_words(const uint16_t *from) {
    return (simd_longs)_mm512_cvtepu16_epi64(_mm_loadu_si128((const __m128i *)from));
}
ALWAYS_INLINE simd_longs simd_choose_longs(uint8_t mask, simd_longs if_set, simd_longs if_clear) {
    return (simd_longs)_mm512_mask_mov_epi64((__m512i)if_clear, mask, (__m512i)if_set);
}
