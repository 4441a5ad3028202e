/* Splits regular CSV into fields, 64 bytes at a time and with no branch on the data.
 *
 * Text is regular if it is UTF-8, each quote is at a field's edge or doubled, each record has the expected number of
 * fields, and none is empty throughout. The pass only finds out whether that is so; csv_rows.h deals with the rest. */
#pragma once

#include "base/cpu.h"

#define CSV_STRIP_BLOCKS 64

typedef struct {
    char separator, quote;
    uint64_t field_count;
    uint64_t record_pattern; /* Every `field_count`th bit, from bit 0. */

    /* What one strip hands to the next. */
    uint64_t separators_due; /* Before the next record's end. */
    bool is_record_empty;    /* So far. */
    bool is_in_quotes;
    uint64_t last_quotes, last_returns, last_text; /* Masks of the last block. */
    uint8_t utf8_continuations, utf8_last_byte;    /* As in simd_utf8_state. */

    size_t record_count;
    bool has_inner_quotes, has_returns;
    /* NULL, or where to append the position of each field's end: its separator, or the first byte of its line end. */
    uint32_t *ends;
} csv_mask_pass;

typedef struct {
    /* Goes on over 1 to CSV_STRIP_BLOCKS blocks, whose first byte has the position `base`. False if they are not
     * regular. `ends` needs room for one entry for each byte, and 64 more. */
    bool (*split_strip)(csv_mask_pass *pass, const char *blocks, size_t block_count, uint32_t base);
} csv_mask_table;

SIMD_DECLARE(csv_mask_table, csv_masks);
