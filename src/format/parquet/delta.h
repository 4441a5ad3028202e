/* Decodes DELTA_BINARY_PACKED, which also holds the lengths of the other two DELTA encodings. */
#pragma once

#include "base/slice.h"

typedef struct {
    slice rest;         /* After the current miniblock. Padded. */
    uint64_t left;      /* Numbers not yet read. */
    uint64_t last;      /* The one before them. */
    uint64_t min_delta; /* Of the current block. */
    slice widths;       /* Of its miniblocks that have not begun. */
    uint32_t miniblock_count, miniblock_size;
    uint32_t packed_left; /* Deltas left in the current miniblock. */
    unsigned width;
    const char *packed;
    uint64_t packed_bit;
} pq_delta;

/* Each returns false if the data is malformed or ends too soon. */

bool pq_delta_start(pq_delta *d, slice data);
/* `out` takes integers of `width_bytes`, which is 4 or 8; or is NULL, to pass over them. */
bool pq_delta_read(pq_delta *d, uint32_t count, size_t width_bytes, void *out);
/* Finds what follows the last number, without decoding any. */
bool pq_delta_find_end(pq_delta d, slice *after);
