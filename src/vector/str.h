/* A string as a 16-byte view. Up to 12 bytes lie in the view itself, filled up with zeros; a longer string has its
 * first four bytes there, and a pointer. So the first word decides most comparisons. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"

#define STR_INLINE_BYTES 12
#define STR_MAX_BYTES ((size_t)INT32_MAX)

typedef union {
    struct {
        uint32_t size;
        char inlined[STR_INLINE_BYTES];
    };
    struct {
        uint64_t head; /* The size and the first four bytes. */
        union {
            const char *pointer;
            uint64_t tail;
        };
    };
} str;

/* These take a pointer, because a short string's bytes lie in the view. */
ALWAYS_INLINE const char *str_data(const str *s) { return s->size <= STR_INLINE_BYTES ? s->inlined : s->pointer; }
ALWAYS_INLINE slice str_slice(const str *s) { return (slice){str_data(s), s->size}; }

/* The same, for where short and long strings mix and a branch would be mispredicted. */
ALWAYS_INLINE slice str_slice_unbranched(const str *s) {
    const char *places[2] = {s->inlined, s->pointer};
    return (slice){places[s->size > STR_INLINE_BYTES], s->size};
}

/* A view of `text`, which must outlive it unless it is short. */
ALWAYS_INLINE str str_of(slice text) {
    const char *at = text.data;
    size_t size = text.size;
    str s = {.head = size, .tail = 0};
    if (size < 4) {
        for (size_t i = 0; i < size; i++) s.head |= (uint64_t)(uint8_t)at[i] << (32 + 8 * i);
        return s;
    }
    s.head |= (uint64_t)load_u32(at) << 32;
    if (size > STR_INLINE_BYTES)
        s.pointer = at;
    else if (size >= 8)
        s.tail = load_u64(at + size - 8) >> 8 * (STR_INLINE_BYTES - size);
    else
        s.tail = (uint64_t)load_u32(at + size - 4) >> 8 * (8 - size);
    return s;
}

/* The same for padded text, with no branch. */
ALWAYS_INLINE str str_of_padded(const char *text, size_t size) {
    static const uint8_t keep[2 * STR_INLINE_BYTES] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    uint64_t is_long = 0 - (uint64_t)(size > STR_INLINE_BYTES);
    const uint8_t *mask = keep + ((STR_INLINE_BYTES - size) & ~is_long); /* GCC would make a branch of MIN. */
    uint64_t rest = load_u64(text + 4) & load_u64(mask + 4);
    return (str){.head = size | (uint64_t)(load_u32(text) & load_u32(mask)) << 32,
                 .tail = (rest & ~is_long) | ((uintptr_t)text & is_long)};
}

/* Points `*s` at a copy of its bytes in `mem`. False if out of memory. */
ALWAYS_INLINE bool str_keep(str *s, arena *mem) {
    if (s->size <= STR_INLINE_BYTES) return true;
    char *copy = arena_alloc(mem, s->size);
    if (UNLIKELY(!copy)) return false;
    s->pointer = memcpy(copy, s->pointer, s->size);
    return true;
}

/* A view of a copy of `text`, which is at most STR_MAX_BYTES long. False if out of memory. */
ALWAYS_INLINE bool str_copy(slice text, arena *mem, str *out) {
    *out = str_of(text);
    return str_keep(out, mem);
}

/* For more than 12 bytes. Keys are mostly short enough that a call to memcmp would cost more than comparing. */
ALWAYS_INLINE bool long_bytes_equal(const char *a, const char *b, size_t size) {
    if (size > 64) return memcmp(a, b, size) == 0;
    uint64_t difference = load_u64(a + size - 8) ^ load_u64(b + size - 8);
    for (size_t at = 4; at + 8 < size; at += 8) difference |= load_u64(a + at) ^ load_u64(b + at);
    return difference == 0;
}

ALWAYS_INLINE bool str_equal(const str *a, const str *b) {
    if (a->head != b->head) return false;
    return a->tail == b->tail || (a->size > STR_INLINE_BYTES && long_bytes_equal(a->pointer, b->pointer, a->size));
}

ALWAYS_INLINE int str_compare(const str *a, const str *b) {
    uint32_t first = __builtin_bswap32((uint32_t)(a->head >> 32)),
             second = __builtin_bswap32((uint32_t)(b->head >> 32));
    if (first != second) return first < second ? -1 : 1;
    return slice_compare(str_slice(a), str_slice(b));
}

ALWAYS_INLINE uint64_t str_hash(const str *s) {
    return s->size <= STR_INLINE_BYTES ? hash_pair(HASH_SEED, s->head, s->tail)
                                       : hash_bytes((slice){s->pointer, s->size});
}
