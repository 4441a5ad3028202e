#include "format/csv/csv_masks.h"

#include "base/simd.h"

#define PREFETCH_BYTES 2048

/* Checks the listed blocks. They were only listed, since a branch on each would be mispredicted in accented text. */
static bool check_utf8(csv_mask_pass *pass, const char *blocks, size_t size, const uint32_t *listed, size_t count) {
    simd_utf8_state state = {pass->utf8_continuations, pass->utf8_last_byte};
    uint64_t errors = 0;
    size_t checked_end = 0;
    for (size_t i = 0; i < count; i++) {
        const char *block = blocks + listed[i];
        errors |= (uint64_t)(listed[i] != checked_end) * state.continuations;
        errors |= simd_utf8_errors(simd_load(block), (uint8_t)block[63], &state);
        checked_end = listed[i] + 64;
    }
    pass->utf8_continuations = state.continuations;
    pass->utf8_last_byte = state.last_byte;
    return !errors && (checked_end == size || !state.continuations);
}

ALWAYS_INLINE bool split(csv_mask_pass *pass, const char *blocks, size_t block_count, uint32_t base,
                         bool expects_returns, bool wants_ends) {
    const char separator = pass->separator, quote = pass->quote;
    const uint64_t field_count = pass->field_count, record_pattern = pass->record_pattern;
    csv_carry carry = pass->carry;
    uint32_t *ends = pass->ends, non_ascii[CSV_STRIP_BLOCKS];
    size_t non_ascii_count = 0, record_count = 0, size = block_count * 64;
    uint64_t faults = 0, inner_quotes = 0;
    for (size_t at = 0; at < size; at += 64) {
        __builtin_prefetch(blocks + at + PREFETCH_BYTES);
        simd_block block = simd_load(blocks + at);
        non_ascii[non_ascii_count] = (uint32_t)at;
        non_ascii_count += simd_non_ascii(block) != 0;

        uint64_t quotes = simd_equal(block, quote);
        uint64_t outside = ~(simd_prefix_xor(quotes) ^ carry.in_quotes); /* A closing quote is outside. */
        carry.in_quotes = (uint64_t)((int64_t)~outside >> 63);
        uint64_t separators = simd_equal(block, separator) & outside;
        uint64_t record_ends = simd_equal(block, '\n') & outside, returns = simd_equal(block, '\r');
        uint64_t edges = separators | record_ends;
        if (expects_returns) {
            returns &= outside;
            edges |= returns;
            record_ends = returns | (record_ends & ~(returns << 1 | carry.after_return));
            carry.after_return = returns >> 63;
        } else {
            faults |= returns;
        }

        /* A quote touches no unquoted text. */
        uint64_t text = outside & ~(edges | quotes), after_quotes = quotes << 1 | carry.after_quote;
        faults |= (after_quotes & text) | ((text << 1 | carry.after_text) & quotes);
        if (wants_ends) inner_quotes |= after_quotes & quotes & ~outside;
        carry.after_quote = quotes >> 63;
        carry.after_text = text >> 63;

        /* The carry from a record's end runs through the edges after it, and shows if it reaches another end. */
        uint64_t sum;
        bool overflows = __builtin_add_overflow(edges, record_ends, &sum);
        overflows |= __builtin_add_overflow(sum, carry.in_empty_record, &sum);
        carry.in_empty_record = overflows;
        faults |= sum & record_ends;

        /* Of the ends of fields, exactly every `field_count`th ends a record. */
        uint64_t field_ends = separators | record_ends;
        uint64_t due = record_pattern << (carry.separators_due & 63) & (0 - (uint64_t)(carry.separators_due < 64));
        faults |= simd_deposit(due, field_ends) ^ record_ends;
        carry.separators_due += field_count * count_bits(record_ends) - count_bits(field_ends);
        record_count += count_bits(record_ends);
        if (wants_ends) ends = simd_positions(field_ends, base + (uint32_t)at, ends);
    }
    pass->carry = carry;
    pass->ends = ends;
    pass->record_count += record_count;
    pass->has_inner_quotes |= inner_quotes != 0;
    return !faults && check_utf8(pass, blocks, size, non_ascii, non_ascii_count);
}

static bool split_strip(csv_mask_pass *pass, const char *blocks, size_t block_count, uint32_t base) {
    if (pass->expects_returns)
        return pass->ends ? split(pass, blocks, block_count, base, true, true)
                          : split(pass, blocks, block_count, base, true, false);
    return pass->ends ? split(pass, blocks, block_count, base, false, true)
                      : split(pass, blocks, block_count, base, false, false);
}

const csv_mask_table SIMD_NAME(csv_masks) = {split_strip};
