/* Writing ULEB128, which Thrift and the encodings of pages share. */
#pragma once

#include "base/base.h"

#define MAX_VARINT_BYTES 10

/* Returns the end of what it wrote. */
ALWAYS_INLINE char *put_varint(char *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

ALWAYS_INLINE uint64_t to_zigzag(int64_t value) { return (uint64_t)value << 1 ^ (uint64_t)(value >> 63); }
