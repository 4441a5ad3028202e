/* From flags to the rows that have them. `out` needs room for `count` rows and 64 more; each returns how many it got.
 */
#pragma once

#include "base/cpu.h"
#include "vector/vec.h"

typedef struct {
    /* The rows whose byte in the padded `flags` is not zero and whose bit in `validity`, unless that is NULL, is set.
     */
    uint32_t (*true_rows)(const uint8_t *flags, const uint64_t *validity, uint32_t count, uint32_t *out);
    /* The rows whose bit equals `wanted`. */
    uint32_t (*bit_rows)(const uint64_t *bits, bool wanted, uint32_t count, uint32_t *out);
    /* Sets one bit for each row of a BOOLEAN vector, in any form, that is true. Bits past `count` are junk. */
    void (*true_bits)(const vec *flags, uint32_t count, uint64_t *out);
} select_kernel_table;

SIMD_DECLARE(select_kernel_table, select_kernels);
