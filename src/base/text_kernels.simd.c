#include "base/text_kernels.h"

#include "base/simd.h"
#include "base/utf8.h"

static size_t valid_utf8_bytes(slice text) {
    simd_utf8_state state = {0};
    size_t at = 0;
    for (; at + 64 <= text.size; at += 64) {
        simd_block block = simd_load(text.data + at);
        if (LIKELY(!(simd_non_ascii(block) | state.continuations))) continue;
        if (simd_utf8_errors(block, (uint8_t)text.data[at + 63], &state)) break;
    }
    size_t left = text.size - at;
    if (left < 64 && !state.continuations &&
        !(left && simd_non_ascii(simd_load_first(text.data + at, left)) & low_bits(left)))
        return text.size;
    /* The rest, or the block with the error, goes byte by byte from the start of the last sequence before it. */
    while (at > 0 && utf8_is_continuation(text.data[--at])) continue;
    return at + utf8_valid_prefix(slice_after(text, at));
}

static size_t count_line_ends(slice text) {
    size_t count = 0, at = 0;
    for (; at + 65 <= text.size; at += 64) {
        simd_block block = simd_load(text.data + at);
        uint64_t feeds = simd_equal(block, '\n');
        uint64_t before_feed = feeds >> 1 | (uint64_t)(text.data[at + 64] == '\n') << 63;
        count += count_bits(feeds | (simd_equal(block, '\r') & ~before_feed));
    }
    for (; at < text.size; at++)
        count += text.data[at] == '\n' || (text.data[at] == '\r' && (at + 1 == text.size || text.data[at + 1] != '\n'));
    return count;
}

const text_kernel_table SIMD_NAME(text_kernels) = {valid_utf8_bytes, count_line_ends};
