/* Decodes snappy in three gears: one element of any kind; a span of the common kinds, with no branch on the kind; and,
 * with AVX-512, batches of those, or else words. Rare elements are long literals and copies with four bytes of offset.
 */
#include "io/snappy_cursor.h"

#ifdef SIMD_AVX512
#include "io/snappy_avx512.h"
#else
#include "io/snappy_words.h"
#endif

enum { SPAN_BYTES_BEFORE_BATCHES = 384, MAX_SIZE_BYTES = 5 };
/* Data that is compressed less than this has few elements that are too long for a narrow move. */
enum { NARROW_RATIO = 3 };

ALWAYS_INLINE bool is_rare(uint8_t tag) {
    return tag % 4 == SNAPPY_COPY_4 || (tag % 4 == SNAPPY_LITERAL && tag / 4 >= SNAPPY_MAX_SHORT_LITERAL);
}

/* Every byte of a span, read as if it were a tag. Vectors do that in less time than loads would take for the real ones.
 */
typedef struct {
    _Alignas(64) uint8_t sizes[MAX_SPAN_BYTES + 64];
    uint8_t pair_sizes[MAX_SPAN_BYTES];
    uint8_t lengths[MAX_SPAN_BYTES + 64];  /* 0 unless one move carries out the element, and its size is up to 16. */
    uint16_t offsets[MAX_SPAN_BYTES + 64]; /* 0 for a literal. */
} span_elements;

ALWAYS_INLINE void read_span(const uint8_t *in, size_t span_bytes, uint8_t move_size, span_elements *restrict e) {
    typedef widest_move bytes;
    for (size_t i = 0; i < span_bytes + sizeof(bytes); i += sizeof(bytes)) {
        bytes tags = *(const bytes *)(in + i), kinds = tags & 3;
        bytes is_literal = (bytes)(kinds == SNAPPY_LITERAL), is_copy_1 = (bytes)(kinds == SNAPPY_COPY_1);
        bytes lengths = (tags >> 2 & ~(is_copy_1 & 0xF8)) + 1 + (is_copy_1 & 3);
        bytes lows = *(const bytes *)(in + i + 1) & ~is_literal;
        bytes highs = (*(const bytes *)(in + i + 2) & (bytes)(kinds == SNAPPY_COPY_2)) | (tags >> 5 & is_copy_1);
        bytes longest = lows | (bytes)(highs != 0) | (is_literal & 15);
        bytes is_one_move = (bytes)((lengths <= longest) & (lengths <= move_size) & (kinds != SNAPPY_COPY_4));
        *(bytes *)(e->sizes + i) = 1 + (kinds | (lengths & is_literal));
        *(bytes *)(e->lengths + i) = lengths & is_one_move;
        ((bytes *)(e->offsets + i))[0] = __builtin_shufflevector(lows, highs, HALF_INTERLEAVED(0));
        ((bytes *)(e->offsets + i))[1] = __builtin_shufflevector(lows, highs, HALF_INTERLEAVED(1));
    }
    add_next_sizes(e->sizes, span_bytes, e->pair_sizes);
}

/* Of the element that is `at` bytes past `c->in`. Does nothing and is false if a move is not enough, or is wrong. */
ALWAYS_INLINE bool take_by_move(snappy_cursor *c, const span_elements *e, size_t at, size_t move_size) {
    size_t length = e->lengths[at], offset = e->offsets[at];
    if (UNLIKELY(!length) || UNLIKELY(offset > (size_t)(c->out - c->out_start))) return false;
    move_bytes(c->out, choose(offset, c->out - offset, c->in + at + 1), move_size);
    c->out += length;
    return true;
}

typedef enum { SPAN_ALL_COMMON, SPAN_RARE_OR_SHORT, SPAN_DAMAGED } span_outcome;

ALWAYS_INLINE span_outcome take_span_by(snappy_cursor *shared, size_t span_bytes, uint8_t move_size) {
    snappy_cursor c = *shared;
    const uint8_t *start = c.in, *out_limit = c.out_end - SNAPPY_MAX_COPY;
    span_elements e;
    read_span(start, span_bytes, move_size, &e);
    bool has_rare = false;
    size_t at = 0;
    while (at < span_bytes && LIKELY(c.out < out_limit)) {
        size_t after_pair = at + ((volatile uint8_t *)e.pair_sizes)[at]; /* Before the loads that nothing waits for. */
        if (take_by_move(&c, &e, at, move_size) && take_by_move(&c, &e, at += e.sizes[at], move_size)) {
            at = after_pair;
            continue;
        }
        c.in += at;
        has_rare |= is_rare(*c.in);
        if (!take_element(&c)) return SPAN_DAMAGED;
        at = (size_t)(c.in - start);
        c.in = start;
    }
    shared->in = start + at;
    shared->out = c.out;
    return has_rare || at < SPAN_BYTES_BEFORE_BATCHES ? SPAN_RARE_OR_SHORT : SPAN_ALL_COMMON;
}

/* A load of bytes that were just stored waits until they reach the cache, which a narrow one meets less often. */
static NO_INLINE span_outcome take_span(snappy_cursor *c, size_t most_bytes) {
    ptrdiff_t in_bytes = c->in_end - c->in, out_bytes = c->out_end - c->out;
    if (in_bytes < 128 || out_bytes <= SNAPPY_MAX_COPY) return SPAN_RARE_OR_SHORT;
    size_t span_bytes = MIN(most_bytes, (size_t)in_bytes / 64 * 64 - 64);
    return out_bytes / NARROW_RATIO < in_bytes ? take_span_by(c, span_bytes, SNAPPY_NARROW_MOVE_BYTES)
                                               : take_span_by(c, span_bytes, SNAPPY_MOVE_BYTES);
}

ALWAYS_INLINE bool take_many(snappy_cursor *c) {
#ifdef SIMD_AVX512
    /* A batch takes long to start, which does not pay where rare elements are close together. */
    span_outcome outcome = take_span(c, SPAN_BYTES_BEFORE_BATCHES);
    return outcome == SPAN_ALL_COMMON ? take_batches(c) : outcome != SPAN_DAMAGED;
#else
    words_outcome outcome = take_near_words(c);
    while (outcome == WORDS_ARE_FAR) outcome = take_word_span(c);
    return outcome != WORDS_DAMAGED && take_span(c, MAX_SPAN_BYTES) != SPAN_DAMAGED;
#endif
}

ALWAYS_INLINE bool take_size(snappy_cursor *c, size_t expected_bytes) {
    uint64_t size_bytes = 0;
    for (unsigned i = 0; i < MAX_SIZE_BYTES && c->in < c->in_end; i++) {
        size_bytes |= (uint64_t)(*c->in & 0x7F) << 7 * i;
        if (*c->in++ < 0x80) return size_bytes == expected_bytes && size_bytes <= UINT32_MAX;
    }
    return false;
}

static bool decode(slice block, char *out, size_t size_bytes) {
    const uint8_t *in = (const uint8_t *)block.data;
    snappy_cursor c = {in, in + block.size, (uint8_t *)out, (uint8_t *)out, (uint8_t *)out + size_bytes};
    if (!take_size(&c, size_bytes)) return false;
    while (c.in < c.in_end && c.out < c.out_end)
        if (!take_element(&c) || !take_many(&c)) return false;
    return c.in == c.in_end && c.out == c.out_end;
}

static bool decode_start(slice block, char *out, size_t size_bytes, size_t wanted_bytes) {
    const uint8_t *in = (const uint8_t *)block.data;
    snappy_cursor c = {in, in + block.size, (uint8_t *)out, (uint8_t *)out, (uint8_t *)out + size_bytes};
    if (!take_size(&c, size_bytes) || wanted_bytes > size_bytes) return false;
    const uint8_t *wanted_end = c.out + wanted_bytes;
    while (c.in < c.in_end && c.out < wanted_end)
        if (!take_element(&c) || (c.out < wanted_end && take_span(&c, MAX_SPAN_BYTES) == SPAN_DAMAGED)) return false;
    return c.in <= c.in_end && c.out >= wanted_end;
}

const snappy_decoder_table SIMD_NAME(snappy_decoder) = {decode, decode_start};
