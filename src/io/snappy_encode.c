/* Encodes snappy by greedy matching through one hash table, over a window of 64 KiB that slides. */
#include "base/hash.h"
#include "io/snappy.h"

enum {
    MIN_MATCH = 4,
    MAX_COPY_1 = 11,
    MAX_COPY_1_OFFSET = 2047,
    SMALL_TABLE_BITS = 10, /* For a small block, where clearing the table would take the most time. */
    LARGE_TABLE_BITS = 14,
    SKIP_SHIFT = 5,   /* The search strides one byte further for each 2^this bytes without a match. */
    MAX_STRIDE = 127, /* So it soon notices where the data changes. A prime, to meet every column of a fixed width. */
    SHORT_MOVE_BYTES = 16,
    TAIL_BYTES = 24 /* No match starts in these last bytes, so wide loads stay within the input. */
};

ALWAYS_INLINE char *put_literal(char *out, const char *bytes, size_t length) {
    if (length <= SNAPPY_MAX_SHORT_LITERAL) {
        *out++ = (char)((length - 1) << 2 | SNAPPY_LITERAL);
    } else {
        unsigned width_bytes = highest_bit(length - 1) / 8 + 1;
        *out++ = (char)((SNAPPY_MAX_SHORT_LITERAL - 1 + width_bytes) << 2 | SNAPPY_LITERAL);
        store_u32(out, (uint32_t)(length - 1));
        out += width_bytes;
    }
    return mempcpy(out, bytes, length);
}

/* The same for a literal that may be empty, and that TAIL_BYTES follow. */
ALWAYS_INLINE char *put_inner_literal(char *out, const char *bytes, size_t length) {
    if (UNLIKELY(length > SHORT_MOVE_BYTES)) return put_literal(out, bytes, length);
    *out = (char)((length - 1) << 2 | SNAPPY_LITERAL);
    memcpy(out + 1, bytes, SHORT_MOVE_BYTES);
    return out + length + (length != 0);
}

ALWAYS_INLINE uint32_t copy_2(size_t offset, size_t length) {
    return (uint32_t)(offset << 8 | (length - 1) << 2 | SNAPPY_COPY_2);
}

ALWAYS_INLINE char *put_copy(char *out, size_t offset, size_t length) {
    while (UNLIKELY(length > SNAPPY_MAX_COPY)) {
        size_t part = MIN(length - MIN_MATCH, SNAPPY_MAX_COPY);
        store_u32(out, copy_2(offset, part));
        out += 3;
        length -= part;
    }
    uint32_t is_short = (length <= MAX_COPY_1) & (offset <= MAX_COPY_1_OFFSET);
    uint32_t copy_1 = (uint32_t)(offset << 8 | offset >> 8 << 5 | (length - MIN_MATCH) << 2 | SNAPPY_COPY_1);
    store_u32(out, (copy_1 & (0 - is_short)) | (copy_2(offset, length) & (is_short - 1)));
    return out + 3 - is_short;
}

/* Where the bytes from `at` on stop repeating those `offset` before. */
ALWAYS_INLINE const char *match_end(const char *at, size_t offset, const char *end) {
    for (; end - at >= 8; at += 8) {
        uint64_t difference = load_u64(at) ^ load_u64(at - offset);
        if (difference) return at + lowest_bit(difference) / 8;
    }
    while (at < end && *at == *(at - offset)) at++;
    return at;
}

/* A slot holds the low 16 bits of a place, which name one place within the window. A stale one just fails to match. */
typedef struct {
    uint16_t *slots;
    unsigned bits;
    const char *start;
} match_table;

/* Notes a place, and returns how far back its hash was last seen: at most to the start, and perhaps 0. */
ALWAYS_INLINE size_t exchange(match_table table, size_t at) {
    uint16_t *slot = &table.slots[load_u32(table.start + at) * (uint32_t)(HASH_MULTIPLIER >> 32) >> (32 - table.bits)];
    uint16_t earlier = *slot;
    *slot = (uint16_t)at;
    return (uint16_t)(at - earlier);
}

/* Writes all but the last literal, and returns where that starts. */
ALWAYS_INLINE size_t put_matches(slice plain, unsigned table_bits, char **cursor) {
    uint16_t slots[1 << LARGE_TABLE_BITS];
    memset(slots, 0, sizeof *slots << table_bits);
    match_table table = {slots, table_bits, plain.data};
    char *out = *cursor;
    size_t literal = 0, limit = plain.size - TAIL_BYTES, pace = 1 << SKIP_SHIFT;
    for (size_t at = 1; at < limit;) {
        const char *here = plain.data + at;
        size_t offset = exchange(table, at);
        uint64_t difference = load_u64(here) ^ load_u64(here - offset);
        if ((uint32_t)difference || UNLIKELY(!offset)) {
            size_t stride = pace >> SKIP_SHIFT;
            at += stride;
            pace += stride < MAX_STRIDE ? stride : 0;
            continue;
        }
        size_t length = LIKELY(difference) ? lowest_bit(difference) / 8
                                           : (size_t)(match_end(here + 8, offset, slice_end(plain)) - here);
        out = put_inner_literal(out, plain.data + literal, at - literal);
        out = put_copy(out, offset, length);
        literal = at += length;
        pace = 1 << SKIP_SHIFT;
        if (at < limit) exchange(table, at - 1);
    }
    *cursor = out;
    return literal;
}

char *snappy_encode(slice plain, char *out) {
    size_t size_bytes = plain.size;
    for (; size_bytes >= 0x80; size_bytes >>= 7) *out++ = (char)(size_bytes | 0x80);
    *out++ = (char)size_bytes;
    size_t done = 0;
    if (plain.size > 2 << SMALL_TABLE_BITS)
        done = put_matches(plain, LARGE_TABLE_BITS, &out);
    else if (plain.size > TAIL_BYTES)
        done = put_matches(plain, SMALL_TABLE_BITS, &out);
    return done == plain.size ? out : put_literal(out, plain.data + done, plain.size - done);
}
