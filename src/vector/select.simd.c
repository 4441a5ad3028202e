#include "vector/select.h"

#include "base/simd.h"

static uint32_t true_rows(const uint8_t *flags, const uint64_t *validity, uint32_t count, uint32_t *out) {
    uint32_t *end = out;
    for (uint32_t row = 0; row < count; row += 64) {
        uint64_t chosen = simd_nonzero(simd_load(flags + row)) & low_bits(count - row);
        end = simd_positions(validity ? chosen & validity[row / 64] : chosen, row, end);
    }
    return (uint32_t)(end - out);
}

static uint32_t bit_rows(const uint64_t *bits, bool wanted, uint32_t count, uint32_t *out) {
    uint32_t *end = out;
    for (uint32_t row = 0; row < count; row += 64)
        end = simd_positions((wanted ? bits[row / 64] : ~bits[row / 64]) & low_bits(count - row), row, end);
    return (uint32_t)(end - out);
}

ALWAYS_INLINE uint64_t true_slots(const vec *flags, uint32_t first) {
    uint64_t bits = simd_nonzero(simd_load(VEC_DATA(flags, uint8_t) + first));
    return flags->has_nulls ? bits & flags->validity[first / 64] : bits;
}

/* A small dictionary's truth is one word, which all the codes of a block can shift at once. */
static void look_up_codes(const vec *flags, uint32_t count, uint64_t *out) {
    const uint8_t *entries = flags->data;
    uint32_t small_truth = (uint32_t)true_slots(flags, 0);
    for (uint32_t first = 0; first < count; first += 64) {
        const uint32_t *codes = flags->codes + first;
        size_t size = MIN(count - first, 64);
        uint8_t found[64] = {0};
        if (flags->count <= 32)
            for (size_t i = 0; i < size; i++) found[i] = small_truth >> codes[i] & 1;
        else
            for (size_t i = 0; i < size; i++) found[i] = entries[codes[i]];
        uint64_t bits = simd_nonzero(simd_load(found));
        for (uint64_t left = flags->has_nulls && flags->count > 32 ? bits : 0; left; left &= left - 1)
            bits ^= (uint64_t)!bitmap_get(flags->validity, codes[lowest_bit(left)]) << lowest_bit(left);
        out[first / 64] = bits;
    }
}

static void true_bits(const vec *flags, uint32_t count, uint64_t *out) {
    if (flags->form == VEC_DICTIONARY)
        look_up_codes(flags, count, out);
    else if (flags->form == VEC_CONSTANT)
        memset(out, true_slots(flags, 0) & 1 ? 0xFF : 0, bitmap_words(count) * sizeof *out);
    else
        for (uint32_t first = 0; first < count; first += 64) out[first / 64] = true_slots(flags, first);
}

const select_kernel_table SIMD_NAME(select_kernels) = {true_rows, bit_rows, true_bits};
