/* Snappy's block format: the plain size as a varint, then elements. An element is a tag byte, whose two low bits give
 * its kind, and either the bytes of a literal or the offset of a copy from earlier output. */
#pragma once

#include "base/cpu.h"

typedef enum { SNAPPY_LITERAL, SNAPPY_COPY_1, SNAPPY_COPY_2, SNAPPY_COPY_4 } snappy_kind; /* By bytes of offset. */

enum {
    SNAPPY_MAX_SHORT_LITERAL = 60, /* A longer one has its length after the tag. */
    SNAPPY_MAX_COPY = 64,
    /* The decoder moves this many whatever the length, since nearly every element is shorter. */
    SNAPPY_NARROW_MOVE_BYTES = 16,
    SNAPPY_MOVE_BYTES = 32
};

typedef struct {
    /* False unless `block` is well-formed and gives exactly `size_bytes`. Both it and `out` are padded, and the
     * padding of `out` is written to. */
    bool (*decode)(slice block, char *out, size_t size_bytes);
    /* The same, but it stops soon after the first `wanted_bytes`. */
    bool (*decode_start)(slice block, char *out, size_t size_bytes, size_t wanted_bytes);
} snappy_decoder_table;

SIMD_DECLARE(snappy_decoder_table, snappy_decoder);

/* Room for any block. At worst a copy saves one byte, and the literal of 61 bytes before it takes two. */
ALWAYS_INLINE size_t snappy_max_encoded_bytes(size_t plain_bytes) { return plain_bytes + plain_bytes / 60 + 32; }
/* `plain` is under 4 GiB. Returns the end of the block. */
char *snappy_encode(slice plain, char *out);

/* Shuffles that number the last 64 bytes of output 0 to 63. A row starts with those, and goes on with the sources of a
 * copy at the row's offset. Row 0 goes on with 64 to 127, for bytes from elsewhere. */
extern const uint8_t snappy_sources[SNAPPY_MAX_COPY + 1][2 * SNAPPY_MAX_COPY];
