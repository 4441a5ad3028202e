#include "format/csv/csv_masks.h"

#include "base/simd.h"

_Static_assert(CSV_STRIP_BLOCKS == STRIP_BLOCKS, "a strip of CSV is a strip of blocks");

typedef struct {
    size_t block_count;
    strip_masks quotes, separators, feeds, returns;

    strip_masks inside; /* With the opening quote. */
    strip_masks text;   /* Outside quotes, and neither a quote nor an edge. */
    strip_masks edges;  /* Separators and line ends, outside quotes. */
    strip_masks record_ends, field_ends;
} strip;

/* The blocks that are not all ASCII are listed first, since a branch on each would be mispredicted in accented text. */
static bool check_utf8(csv_mask_pass *pass, const char *blocks, size_t block_count) {
    uint64_t listed = 0;
    for (size_t i = 0; i < block_count; i++) listed |= (uint64_t)(simd_non_ascii(simd_load(blocks + 64 * i)) != 0) << i;
    simd_utf8_state state = {pass->utf8_continuations, pass->utf8_last_byte};
    uint64_t errors = 0;
    size_t checked_count = 0;
    for (; listed; listed &= listed - 1) {
        const char *block = blocks + 64 * (size_t)lowest_bit(listed);
        errors |= (uint64_t)(lowest_bit(listed) != checked_count) * state.continuations;
        errors |= simd_utf8_errors(simd_load(block), (uint8_t)block[63], &state);
        checked_count = lowest_bit(listed) + 1;
    }
    pass->utf8_continuations = state.continuations;
    pass->utf8_last_byte = state.last_byte;
    return !errors && (checked_count == block_count || !state.continuations);
}

/* Half of the next strip is prefetched here and half while fields are counted, to keep the memory busy.
 * Returns whether the text is UTF-8. */
ALWAYS_INLINE bool find_characters(csv_mask_pass *pass, const char *blocks, strip *restrict s) {
    const char separator = pass->separator, quote = pass->quote;
    simd_block all = simd_load(blocks);
#pragma GCC unroll 4
    for (size_t i = 0; i < s->block_count; i++) {
        __builtin_prefetch(blocks + STRIP_BYTES + 32 * i);
        simd_block block = simd_load(blocks + i * 64);
        all = simd_or(all, block);
        s->quotes[i + 1] = simd_equal(block, quote);
        s->separators[i + 1] = simd_equal(block, separator);
        s->feeds[i + 1] = simd_equal(block, '\n');
        s->returns[i + 1] = simd_equal(block, '\r');
    }
    s->inside[0] = 0 - (uint64_t)pass->is_in_quotes;
    strip_prefix_xor(s->quotes + 1, s->block_count, s->inside + 1);
    pass->is_in_quotes = s->inside[s->block_count] >> 63;
    return !(simd_non_ascii(all) | pass->utf8_continuations) || check_utf8(pass, blocks, s->block_count);
}

ALWAYS_INLINE void find_edges(csv_mask_pass *pass, strip *restrict s) {
    uint64_t returns = 0, inner_quotes = 0;
    for (size_t i = 1; i <= s->block_count; i++) {
        uint64_t inside = s->inside[i];
        uint64_t line_ends = (s->feeds[i] | s->returns[i]) & ~inside;
        uint64_t record_ends = line_ends & ~(s->feeds[i] & simd_shift_in(s->returns[i], s->returns[i - 1], 1));
        s->edges[i] = (s->separators[i] & ~inside) | line_ends;
        s->record_ends[i] = record_ends;
        s->field_ends[i] = (s->separators[i] & ~inside) | record_ends;
        s->text[i] = ~(inside | s->edges[i] | s->quotes[i]);
        returns |= s->returns[i] & ~inside;
        inner_quotes |= s->quotes[i] & inside & simd_shift_in(s->quotes[i], s->quotes[i - 1], 1);
    }
    pass->has_returns |= returns != 0;
    pass->has_inner_quotes |= inner_quotes != 0;
}

ALWAYS_INLINE bool has_quote_beside_text(const strip *s) {
    uint64_t faults = 0;
    for (size_t i = 1; i <= s->block_count; i++)
        faults |= (simd_shift_in(s->quotes[i], s->quotes[i - 1], 1) & s->text[i]) |
                  (simd_shift_in(s->text[i], s->text[i - 1], 1) & s->quotes[i]);
    return faults;
}

/* In a sum, the carry from a record's end runs through the edges after it, and shows if it reaches another end. */
ALWAYS_INLINE bool has_empty_record(csv_mask_pass *pass, const strip *s) {
    uint64_t faults = 0, carry = pass->is_record_empty, full_blocks = 0;
    for (size_t i = 1; i <= s->block_count; i++) full_blocks |= s->edges[i] == UINT64_MAX;
    if (full_blocks) { /* Only then can a carry cross a whole block. */
        for (size_t i = 1; i <= s->block_count; i++) {
            u128 sum = (u128)s->edges[i] + s->record_ends[i] + carry;
            faults |= (uint64_t)sum & s->record_ends[i];
            carry = (uint64_t)(sum >> 64);
        }
    } else {
        faults = (s->edges[1] + s->record_ends[1] + carry) & s->record_ends[1];
        for (size_t i = 2; i <= s->block_count; i++)
            faults |=
                (s->edges[i] + s->record_ends[i] + (s->record_ends[i - 1] > ~s->edges[i - 1])) & s->record_ends[i];
        carry = s->record_ends[s->block_count] > ~s->edges[s->block_count];
    }
    pass->is_record_empty = carry;
    return faults;
}

/* Of the ends of fields, exactly every `field_count`th must end a record. */
ALWAYS_INLINE bool count_fields(csv_mask_pass *pass, const char *blocks, const strip *s, bool is_wide) {
    const uint64_t field_count = pass->field_count, record_pattern = pass->record_pattern;
    uint64_t faults = 0, separators_due = pass->separators_due, record_count = 0;
#pragma GCC unroll 4
    for (size_t i = 1; i <= s->block_count; i++) {
        __builtin_prefetch(blocks + STRIP_BYTES * 3 / 2 + 32 * (i - 1));
        uint64_t due = record_pattern << (separators_due & 63);
        if (is_wide) due &= 0 - (uint64_t)(separators_due < 64);
        faults |= simd_deposit(due, s->field_ends[i]) ^ s->record_ends[i];
        separators_due += field_count * count_bits(s->record_ends[i]) - count_bits(s->field_ends[i]);
        record_count += count_bits(s->record_ends[i]);
    }
    pass->separators_due = separators_due;
    pass->record_count += record_count;
    return !faults;
}

ALWAYS_INLINE uint32_t *list_ends(const strip *s, uint32_t base, unsigned usual_count, uint32_t *ends) {
    for (size_t i = 0; i < s->block_count; i++)
        ends = simd_many_positions(s->field_ends[i + 1], base + (uint32_t)i * 64, usual_count, ends);
    return ends;
}

ALWAYS_INLINE bool split_blocks(csv_mask_pass *pass, const char *blocks, size_t block_count, uint32_t base) {
    assert(block_count > 0 && block_count <= CSV_STRIP_BLOCKS);
    strip s;
    s.block_count = block_count;
    s.quotes[0] = pass->last_quotes;
    s.returns[0] = pass->last_returns;
    s.text[0] = pass->last_text;
    if (!find_characters(pass, blocks, &s)) return false;
    find_edges(pass, &s);
    pass->last_quotes = s.quotes[block_count];
    pass->last_returns = s.returns[block_count];
    pass->last_text = s.text[block_count];
    size_t records_before = pass->record_count;
    if (has_quote_beside_text(&s) || has_empty_record(pass, &s)) return false;
    if (!(pass->field_count > 64 ? count_fields(pass, blocks, &s, true) : count_fields(pass, blocks, &s, false)))
        return false;
    if (!pass->ends) return true;
    size_t mean_count = (pass->record_count - records_before) * pass->field_count / block_count;
    pass->ends = mean_count < 3   ? list_ends(&s, base, 4, pass->ends)
                 : mean_count < 8 ? list_ends(&s, base, 8, pass->ends)
                                  : list_ends(&s, base, 12, pass->ends);
    return true;
}

static bool split_strip(csv_mask_pass *pass, const char *blocks, size_t block_count, uint32_t base) {
    return block_count == STRIP_BLOCKS ? split_blocks(pass, blocks, STRIP_BLOCKS, base)
                                       : split_blocks(pass, blocks, block_count, base);
}

const csv_mask_table SIMD_NAME(csv_masks) = {split_strip};
