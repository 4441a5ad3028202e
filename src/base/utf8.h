/* UTF-8, one code point at a time. Whole buffers are checked by `text_kernels.valid_utf8_bytes`. */
#pragma once

#include "base/slice.h"

ALWAYS_INLINE bool utf8_is_continuation(char byte) { return ((uint8_t)byte & 0xC0) == 0x80; }

/* The size of the well-formed sequence that `text` (not empty) starts with, or 0. */
static inline size_t utf8_sequence_size(slice text) {
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (bytes[0] < 0x80) return 1;
    size_t size = bytes[0] < 0xC2 ? 0 : bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : bytes[0] < 0xF5 ? 4 : 0;
    if (size == 0 || text.size < size) return 0;
    uint8_t low = bytes[0] == 0xE0 ? 0xA0 : bytes[0] == 0xF0 ? 0x90 : 0x80;  /* No overlong form. */
    uint8_t high = bytes[0] == 0xED ? 0x9F : bytes[0] == 0xF4 ? 0x8F : 0xBF; /* No surrogate, nothing past U+10FFFF. */
    if (bytes[1] < low || bytes[1] > high) return 0;
    for (size_t i = 2; i < size; i++)
        if (!utf8_is_continuation(text.data[i])) return 0;
    return size;
}

/* The length of the longest well-formed prefix. */
static inline size_t utf8_valid_prefix(slice text) {
    size_t at = 0;
    for (size_t size; at < text.size && (size = utf8_sequence_size(slice_after(text, at)));) at += size;
    return at;
}

/* Reads one code point of well-formed text and moves `*at` past it. */
static inline uint32_t utf8_decode(const char **at) {
    uint8_t first = (uint8_t) * (*at)++;
    if (first < 0x80) return first;
    int following = first < 0xE0 ? 1 : first < 0xF0 ? 2 : 3;
    uint32_t code = first & (0x3FU >> following);
    while (following--) code = code << 6 | ((uint8_t) * (*at)++ & 0x3FU);
    return code;
}

/* Writes up to four bytes and returns their end. */
static inline char *utf8_encode(char *out, uint32_t code) {
    if (code < 0x80) {
        *out++ = (char)code;
        return out;
    }
    int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(0xFF80U >> following | code >> 6 * following);
    while (following--) *out++ = (char)(0x80 | (code >> 6 * following & 0x3F));
    return out;
}
