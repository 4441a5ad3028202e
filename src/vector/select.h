/* From flags to the rows that have them. `out` needs room for `count` rows and 64 more; each returns how many it got.
 */
#pragma once

#include "base/cpu.h"

typedef struct {
    /* The rows whose byte in the padded `flags` is not zero and whose bit in `validity`, unless that is NULL, is set.
     */
    uint32_t (*true_rows)(const uint8_t *flags, const uint64_t *validity, uint32_t count, uint32_t *out);
    /* The rows whose bit equals `wanted`. */
    uint32_t (*bit_rows)(const uint64_t *bits, bool wanted, uint32_t count, uint32_t *out);
} select_kernel_table;

SIMD_DECLARE(select_kernel_table, select_kernels);
