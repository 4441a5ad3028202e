#include "format/json/tokens.h"

#include "base/simd.h"

#define PREFETCH_BYTES 2048

/* Adds across blocks. */
ALWAYS_INLINE uint64_t add_carrying(uint64_t a, uint64_t b, uint64_t *carry) {
    uint64_t sum;
    bool first = __builtin_add_overflow(a, b, &sum), second = __builtin_add_overflow(sum, *carry, &sum);
    *carry = first | second;
    return sum;
}

/* The first byte after each mark that is not a space. Adding a bit to a run of spaces carries it past their end. */
ALWAYS_INLINE uint64_t next_after(uint64_t marks, uint64_t spaces, uint64_t *carry) {
    uint64_t sum;
    bool overflows = __builtin_add_overflow(marks << 1 | *carry, spaces, &sum);
    *carry = marks >> 63 | overflows;
    return sum & ~spaces;
}

/* The bytes that a backslash escapes. Escapes are few, so they are taken one by one. */
ALWAYS_INLINE uint64_t find_escaped(uint64_t backslashes, uint64_t *carry) {
    uint64_t escaped = *carry;
    *carry = 0;
    for (backslashes &= ~escaped; backslashes;) {
        uint64_t first = backslashes & (0 - backslashes);
        escaped |= first << 1;
        *carry = first >> 63;
        backslashes &= ~(first | first << 1);
    }
    return escaped;
}

typedef struct {
    simd_table second_last, last;
} sieve_tables;

/* `within` masks the bytes that belong to the text. */
ALWAYS_INLINE uint64_t find_tokens(const char *text, size_t at, uint64_t within, sieve_tables sieve, token_state *s) {
    simd_block block = simd_load(text + at), folded = simd_set_bits(block, 0x20); /* [ and ] become { and }. */
    uint64_t quotes = simd_equal(block, '"'), backslashes = simd_equal(block, '\\');
    bool is_unusual = backslashes | simd_non_ascii(block) | s->is_escaped;
    if (UNLIKELY(is_unusual)) quotes &= ~find_escaped(backslashes, &s->is_escaped);
    uint64_t inside = simd_prefix_xor(quotes) ^ s->in_string, outside = ~inside; /* An opening quote is inside. */
    s->in_string = (uint64_t)((int64_t)inside >> 63);

    uint64_t colons = simd_equal(block, ':') & outside, commas = simd_equal(block, ',') & outside;
    uint64_t opens = simd_equal(folded, '{') & outside, closes = simd_equal(folded, '}') & outside;
    uint64_t spaces = simd_at_most(block, ' '), separators = colons | commas;
    uint64_t after_value = next_after((quotes & outside) | closes, spaces, &s->after_value);
    uint64_t after_separator = next_after(separators | opens, spaces, &s->after_separator);
    uint64_t misplaced = (after_value & ~separators) | (after_separator & commas) |
                         (quotes & inside & ~after_separator) | (simd_equal(block, '\n') & inside);

    simd_block next = simd_load(text + at + 1);
    uint64_t matches =
        simd_nonzero(simd_and(simd_lookup_low(sieve.second_last, block), simd_lookup_low(sieve.last, next)));
    uint64_t keys = simd_shift_in(matches, s->previous_matches, 3) | ~simd_shift_in(quotes, s->previous_quotes, 1);
    s->previous_matches = matches;
    s->previous_quotes = quotes;

    if (UNLIKELY(is_unusual | s->in_escaped_string | s->previous_escaped_ends | s->utf8[0])) {
        /* Adding a backslash's bit to its string's run carries it to the closing quote. */
        uint64_t escaped_ends = add_carrying(inside, backslashes & inside, &s->in_escaped_string) & quotes & outside;
        uint64_t escaped_keys = colons & simd_shift_in(escaped_ends, s->previous_escaped_ends, 1);
        s->previous_escaped_ends = escaped_ends & UINT64_C(1) << 63;
        s->has_escaped_keys |= escaped_keys != 0;
        keys |= escaped_keys;
        simd_utf8_state utf8 = {s->utf8[0], s->utf8[1]};
        uint64_t errors = simd_utf8_errors(block, (uint8_t)text[at + 63], &utf8) & within;
        s->utf8[0] = utf8.continuations;
        s->utf8[1] = utf8.last_byte;
        if (UNLIKELY(errors) && !s->has_bad_utf8) {
            s->has_bad_utf8 = true;
            s->bad_utf8_at = (uint32_t)at + lowest_bit(errors);
        }
    }
    return (opens | closes | misplaced | (colons & keys)) & within;
}

static uint32_t *tokenize(const char *text, size_t start, size_t end, const key_sieve *sieve, token_state *state,
                          uint32_t *out) {
    sieve_tables tables = {simd_table_of(sieve->second_last), simd_table_of(sieve->last)};
    token_state s = *state;
    s.has_escaped_keys = false;
    const uint32_t *first = out;
    size_t at = start;
    for (; at + 64 <= end; at += 64) {
        __builtin_prefetch(text + at + PREFETCH_BYTES);
        out = simd_positions(find_tokens(text, at, ~UINT64_C(0), tables, &s), (uint32_t)at, out);
    }
    if (at < end) out = simd_positions(find_tokens(text, at, low_bits(end - at), tables, &s), (uint32_t)at, out);
    while (s.has_bad_utf8 && out > first && out[-1] >= s.bad_utf8_at) out--;
    *state = s;
    return out;
}

const token_kernel_table SIMD_NAME(token_kernels) = {tokenize};
