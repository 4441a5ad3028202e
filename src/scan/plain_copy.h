/* For sinks: copies text while testing, 16 bytes at a time, whether any of it needs quoting or escaping. The
 * compiler's generic vectors suffice: values are short, and every target has registers of this width. */
#pragma once

#include "vector/str.h"

#define TEXT_BLOCK_BYTES 16
typedef uint8_t text_block __attribute__((vector_size(TEXT_BLOCK_BYTES), aligned(8)));
typedef uint64_t text_block_words __attribute__((vector_size(TEXT_BLOCK_BYTES)));

/* Nonzero in each lane whose byte is special. Pass an ALWAYS_INLINE function by name. */
typedef text_block (*special_finder)(text_block bytes, const void *context);

ALWAYS_INLINE bool text_block_any(text_block lanes) {
    text_block_words words = (text_block_words)lanes;
    return (words[0] | words[1]) != 0;
}

ALWAYS_INLINE text_block text_block_copy(const char *from, char *to) {
    text_block bytes;
    memcpy(&bytes, from, sizeof bytes);
    memcpy(to, &bytes, sizeof bytes);
    return bytes;
}

/* Copies `text` to `out`, which needs TEXT_BLOCK_BYTES to spare, and returns whether no byte of it is special.
 * Short text must be readable for STR_INLINE_BYTES, as that of a `str` or a `buf` is. */
ALWAYS_INLINE bool plain_copy(slice text, special_finder find_special, const void *context, char *out) {
    if (text.size <= STR_INLINE_BYTES) {
        const text_block lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        text_block bytes = (text_block)(text_block_words){load_u64(text.data), load_u32(text.data + 8)};
        memcpy(out, &bytes, sizeof bytes);
        return !text_block_any(find_special(bytes, context) & (text_block)(lanes < (uint8_t)text.size));
    }
    if (text.size < TEXT_BLOCK_BYTES) {
        text_block_words ends = {load_u64(text.data), load_u64(slice_end(text) - 8)};
        store_u64(out, ends[0]);
        store_u64(out + text.size - 8, ends[1]);
        return !text_block_any(find_special((text_block)ends, context));
    }
    size_t last = text.size - TEXT_BLOCK_BYTES;
    text_block special = find_special(text_block_copy(text.data + last, out + last), context);
    for (size_t at = 0; at < last; at += TEXT_BLOCK_BYTES)
        special |= find_special(text_block_copy(text.data + at, out + at), context);
    return !text_block_any(special);
}
