/* The snappy decoder's loops for 8-byte numbers. Include it from snappy_decode.simd.c alone.
 *
 * Each such number is a few new bytes and the rest of an earlier one. Taken as two elements, a load often spans several
 * recent stores and must wait until they reach the cache. A word that is put together in a register is forwarded. */
#pragma once

#include "io/snappy_cursor.h"

enum { NEAR_OFFSET = 64, MAX_NEW_BYTES = 4, FREE_MISFITS = 6, BYTES_PER_MISFIT = 48 };
/* The loop goes on while it has credit, which near copies earn. */
enum { FIRST_CREDIT = 7, MAX_CREDIT = 64, FAR_COST = 3, MISFIT_COST = 4 };

/* The tags of a literal of one byte and of a short copy of seven, and their bits. */
#define NEXT_NUMBER_TAGS 0x0D0000
#define NEXT_NUMBER_MASK 0x1F00FF

/* The word's first `new_count` bytes are those of `news`. Repeats the word for `length`, and returns the credit. */
ALWAYS_INLINE int put_word(snappy_cursor *c, uint64_t news, size_t new_count, size_t offset, size_t length,
                           size_t in_bytes) {
    typedef uint64_t words __attribute__((vector_size(sizeof(widest_move)), aligned(1)));
    if (UNLIKELY((length | offset) % 8) || UNLIKELY(offset - 1 >= (size_t)(c->out - c->out_start))) return -MISFIT_COST;
    uint64_t is_new = (UINT64_C(1) << 8 * new_count) - 1;
    uint64_t word = (load_u64(c->out - offset) & ~is_new) | (news & is_new);
    if (__builtin_constant_p(length))
        store_u64(c->out, word);
    else
        for (size_t i = 0; i < SNAPPY_MAX_COPY; i += sizeof(words)) *(words *)(c->out + i) = word + (words){0};
    c->in += in_bytes;
    c->out += length;
    return offset <= NEAR_OFFSET ? 1 : -FAR_COST;
}

/* Takes a short literal, if there is one, and a copy, if they make one word or repeat the last. */
ALWAYS_INLINE int take_word(snappy_cursor *c) {
    uint64_t bytes = load_u64(c->in);
    if ((bytes & NEXT_NUMBER_MASK) == NEXT_NUMBER_TAGS)
        return put_word(c, bytes >> 8, 1, (bytes >> 24 & 0xFF) | (bytes >> 13 & 0x700), 8, 4);
    size_t new_count = bytes % 4 == SNAPPY_LITERAL ? bytes / 4 % 64 + 1 : 0, literal_size = new_count + !!new_count;
    if (UNLIKELY(new_count > MAX_NEW_BYTES)) return -MISFIT_COST;
    uint64_t copy = bytes >> 8 * literal_size, is_copy_1 = 0 - copy % 2;
    size_t length = new_count + (copy / 4 % 64 & ~(is_copy_1 & 0x38)) + 1 + (is_copy_1 & 3);
    size_t offset = (copy >> 8 & 0xFFFF & ~(is_copy_1 & 0xFF00)) | (copy << 3 & is_copy_1 & 0x700);
    if (UNLIKELY(copy % 4 - 1 > 1) || UNLIKELY(MIN(length, offset) != 8)) return -MISFIT_COST;
    return put_word(c, bytes >> 8, new_count, offset, length, literal_size + 1 + copy % 4);
}

typedef enum { WORDS_ARE_FAR, WORDS_MISFIT, WORDS_DAMAGED } words_outcome;

/* For sorted numbers, whose elements come in patterns that branches follow. */
static NO_INLINE words_outcome take_near_words(snappy_cursor *shared) {
    snappy_cursor c = *shared;
    int earned = -MISFIT_COST;
    for (int credit = FIRST_CREDIT; credit >= 0 && c.in_end - c.in >= 8 && c.out < c.out_end;) {
        earned = take_word(&c);
        if (UNLIKELY(earned == -MISFIT_COST) && !take_element(&c)) return WORDS_DAMAGED;
        credit = MIN(credit + earned, MAX_CREDIT);
    }
    *shared = c;
    return earned == -FAR_COST ? WORDS_ARE_FAR : WORDS_MISFIT;
}

/* Every byte of a span, read as if a word began there: up to four new bytes, and a copy of the rest. */
typedef struct {
    _Alignas(64) uint8_t sizes[MAX_SPAN_BYTES + 64]; /* 0 if it is no such word. */
    uint8_t pair_sizes[MAX_SPAN_BYTES];
    uint8_t new_bits[MAX_SPAN_BYTES + 64];
    uint16_t offsets[MAX_SPAN_BYTES + 64];
} span_words;

/* The bytes that lie as far past `in` as a literal of one to four bytes takes, or else at `in`. */
ALWAYS_INLINE widest_move after_literals(const uint8_t *in, const widest_move *has_count) {
    typedef widest_move bytes;
    return (*(const bytes *)in & has_count[0]) | (*(const bytes *)(in + 2) & has_count[1]) |
           (*(const bytes *)(in + 3) & has_count[2]) | (*(const bytes *)(in + 4) & has_count[3]) |
           (*(const bytes *)(in + 5) & has_count[4]);
}

ALWAYS_INLINE void read_word_span(const uint8_t *in, size_t span_bytes, span_words *restrict w) {
    typedef widest_move bytes;
    for (size_t i = 0; i < span_bytes + sizeof(bytes); i += sizeof(bytes)) {
        bytes firsts = *(const bytes *)(in + i);
        bytes has_count[] = {
            {0}, (bytes)(firsts == 0), (bytes)(firsts == 4), (bytes)(firsts == 8), (bytes)(firsts == 12)};
        bytes is_literal = (bytes)((firsts & 0xF3) == 0);
        has_count[0] = ~is_literal;
        bytes tags = after_literals(in + i, has_count), lows = after_literals(in + i + 1, has_count);
        bytes new_quads = (firsts + 4) & is_literal, tags_of_eight = tags + new_quads;
        bytes is_copy_1 = (bytes)((tags & 0x1F) + new_quads == (8 - 4) * 4 + SNAPPY_COPY_1);
        bytes is_copy_2 = (bytes)(tags_of_eight == (8 - 1) * 4 + SNAPPY_COPY_2) & (bytes)(tags_of_eight >= tags);
        bytes highs = (after_literals(in + i + 2, has_count) & is_copy_2) | (tags >> 5 & is_copy_1);
        bytes is_word = (is_copy_1 | is_copy_2) & (bytes)(((lows & 0xF8) | highs) != 0);
        *(bytes *)(w->sizes + i) = ((new_quads >> 2) - is_literal + 2 - is_copy_2) & is_word;
        *(bytes *)(w->new_bits + i) = new_quads + new_quads;
        ((bytes *)(w->offsets + i))[0] = __builtin_shufflevector(lows, highs, HALF_INTERLEAVED(0));
        ((bytes *)(w->offsets + i))[1] = __builtin_shufflevector(lows, highs, HALF_INTERLEAVED(1));
    }
    add_next_sizes(w->sizes, span_bytes, w->pair_sizes);
}

/* Of the word that is `at` bytes past `c->in`. Does nothing and is false if there is none, or it is wrong. */
ALWAYS_INLINE bool take_far_word(snappy_cursor *c, const span_words *w, size_t at) {
    size_t offset = w->offsets[at];
    if (UNLIKELY(!w->sizes[at]) || UNLIKELY(offset > (size_t)(c->out - c->out_start))) return false;
    uint64_t is_old = UINT64_MAX << w->new_bits[at];
    store_u64(c->out, (load_u64(c->out - offset) & is_old) | (load_u64(c->in + at + 1) & ~is_old));
    c->out += 8;
    return true;
}

/* For numbers in no order, with no branch on the count of new bytes. */
static NO_INLINE words_outcome take_word_span(snappy_cursor *shared) {
    snappy_cursor c = *shared;
    if (c.in_end - c.in < 128 || c.out_end - c.out <= SNAPPY_MAX_COPY) return WORDS_MISFIT;
    size_t span_bytes = MIN(MAX_SPAN_BYTES, (size_t)(c.in_end - c.in) / 64 * 64 - 64), at = 0;
    const uint8_t *start = c.in, *out_limit = c.out_end - SNAPPY_MAX_COPY;
    span_words w;
    read_word_span(start, span_bytes, &w);
    for (unsigned misfit_count = 0; at < span_bytes && LIKELY(c.out < out_limit);) {
        size_t after_pair = at + ((volatile uint8_t *)w.pair_sizes)[at];
        if (take_far_word(&c, &w, at) && take_far_word(&c, &w, at += w.sizes[at])) {
            at = after_pair;
            continue;
        }
        c.in += at;
        if (!take_element(&c)) return WORDS_DAMAGED;
        at = (size_t)(c.in - start);
        c.in = start;
        if (++misfit_count > FREE_MISFITS + at / BYTES_PER_MISFIT) break;
    }
    shared->in = start + at;
    shared->out = c.out;
    return at < span_bytes ? WORDS_MISFIT : WORDS_ARE_FAR;
}
