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

const select_kernel_table SIMD_NAME(select_kernels) = {true_rows, bit_rows};
