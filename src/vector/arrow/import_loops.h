/* The loops of import that gain from wide registers. */
#pragma once

#include "base/cpu.h"
#include "vector/str.h"

/* A scan takes turns among its columns, which the CPU does not foresee. So it asks for memory this far ahead. */
#define IMPORT_PREFETCH_BYTES (16 * KIB)

typedef struct {
    uint64_t lowest, highest, total;
    bool is_wrong; /* A range ends before it starts, lies past 2^63 or is longer than 2^31 - 1. */
} range_summary;

typedef struct {
    /* Signed integers of 1, 2, 4 or 8 bytes. */
    void (*widen)(const void *integers, size_t width, size_t count, uint64_t *out);
    range_summary (*summarize_ranges)(const uint64_t *starts, const uint64_t *ends, size_t count);
    /* Unsigned integers of those widths, plus one. Returns the largest that it read. */
    uint64_t (*make_codes)(const void *integers, size_t width, size_t count, uint32_t *out);
    /* Views of the ranges of padded `bytes`, which starts at offset `base`. Returns whether a string starts with a
     * byte that continues a UTF-8 sequence. */
    bool (*make_strings)(const char *bytes, uint64_t base, const uint64_t *starts, const uint64_t *ends, size_t count,
                         str *out);
    bool (*is_ascii)(slice padded_text);
    /* One byte for each bit, in whole words. */
    void (*spread_bits)(const uint64_t *bits, size_t word_count, uint8_t *out);
} import_loop_table;

SIMD_DECLARE(import_loop_table, import_loops);
