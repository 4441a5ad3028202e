/* A borrowed run of bytes, and ASCII helpers that do not depend on the locale. */
#pragma once

#include "base/base.h"

typedef struct {
    const char *data; /* Not NUL-terminated. */
    size_t size;
} slice;

#define SLICE(literal) ((slice){"" literal, sizeof(literal) - 1})
/* The two arguments of "%.*s". */
#define SLICE_ARG(s) (int)(s).size, (s).data

ALWAYS_INLINE bool ascii_is_digit(char c) { return (unsigned char)(c - '0') < 10; }
ALWAYS_INLINE bool ascii_is_letter(char c) { return (unsigned char)((c | 0x20) - 'a') < 26; }
ALWAYS_INLINE bool ascii_is_space(char c) { return c == ' ' || (unsigned char)(c - '\t') < 5; }
ALWAYS_INLINE char ascii_lower(char c) { return (unsigned char)(c - 'A') < 26 ? (char)(c | 0x20) : c; }
ALWAYS_INLINE char ascii_upper(char c) { return (unsigned char)(c - 'a') < 26 ? (char)(c & ~0x20) : c; }

static inline slice slice_of(const char *text) { return (slice){text, strlen(text)}; }
static inline slice slice_between(const char *start, const char *end) { return (slice){start, (size_t)(end - start)}; }
static inline slice slice_after(slice s, size_t skipped) { return (slice){s.data + skipped, s.size - skipped}; }
static inline const char *slice_end(slice s) { return s.data + s.size; }

static inline bool slice_equal(slice a, slice b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}
static inline int slice_compare(slice a, slice b) {
    size_t common = MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}
static inline bool slice_starts_with(slice s, slice prefix) {
    return s.size >= prefix.size && slice_equal((slice){s.data, prefix.size}, prefix);
}
static inline bool slice_ends_with(slice s, slice suffix) {
    return s.size >= suffix.size && slice_equal(slice_after(s, s.size - suffix.size), suffix);
}
/* Equal but for the case of ASCII letters. */
static inline bool slice_equal_nocase(slice a, slice b) {
    if (a.size != b.size) return false;
    for (size_t i = 0; i < a.size; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i])) return false;
    return true;
}
static inline bool slice_is(slice s, const char *word) { return slice_equal_nocase(s, slice_of(word)); }
static inline slice slice_trim(slice s) {
    while (s.size && ascii_is_space(s.data[0])) s = slice_after(s, 1);
    while (s.size && ascii_is_space(s.data[s.size - 1])) s.size--;
    return s;
}
