/* Rows shredded into each leaf's levels and dense values. Batches, row groups and pages all have this one layout, so
 * joining them is a plain copy and cutting them copies nothing. */
#pragma once

#include "format/parquet/write_schema.h"

enum {
    STREAM_REPETITIONS, /* A byte for each entry, if the leaf is in a list. */
    STREAM_DEFINITIONS, /* A byte for each entry. */
    STREAM_VALUES,      /* `slot_bytes` for each value that is not NULL: as PLAIN has it, or a byte array's size. */
    STREAM_BYTES,       /* Those of the byte arrays, one after another. */
    STREAM_COUNT
};

/* Whole rows of one leaf. The streams are padded, but not aligned. */
typedef struct {
    size_t row_count;
    slice streams[STREAM_COUNT];
} leaf_rows;

static inline size_t leaf_entry_count(const leaf_rows *rows) { return rows->streams[STREAM_DEFINITIONS].size; }
static inline size_t leaf_value_count(const output_leaf *leaf, const leaf_rows *rows) {
    return rows->streams[STREAM_VALUES].size / leaf->slot_bytes;
}
static inline size_t leaf_plain_bytes(const leaf_rows *rows) {
    return rows->streams[STREAM_VALUES].size + rows->streams[STREAM_BYTES].size;
}
static inline size_t leaf_size_bytes(const leaf_rows *rows) {
    return rows->streams[STREAM_REPETITIONS].size + leaf_entry_count(rows) + leaf_plain_bytes(rows);
}

/* A walk over the values of some rows, as slices. */
typedef struct {
    const char *slot, *bytes;
} value_cursor;

static inline value_cursor leaf_first_value(const leaf_rows *rows) {
    return (value_cursor){rows->streams[STREAM_VALUES].data, rows->streams[STREAM_BYTES].data};
}
/* `fixed_bytes` is 0 for byte arrays. */
ALWAYS_INLINE slice leaf_next_value(value_cursor *at, size_t fixed_bytes) {
    slice value = fixed_bytes ? (slice){at->slot, fixed_bytes} : (slice){at->bytes, load_u32(at->slot)};
    at->slot += fixed_bytes ? fixed_bytes : sizeof(uint32_t);
    at->bytes += fixed_bytes ? 0 : value.size;
    return value;
}
static inline size_t leaf_fixed_bytes(const output_leaf *leaf) {
    return leaf->physical == PQ_BYTE_ARRAY ? 0 : leaf->slot_bytes;
}
/* 64 bytes, of which the first `size` have all bits set: padded values are read through it with no branch. */
ALWAYS_INLINE const uint8_t *pq_mask_of_bytes(size_t size) {
    static const uint8_t mask[2 * PADDING_BYTES] = {[0 ... PADDING_BYTES - 1] = 0xFF};
    return mask + PADDING_BYTES - MIN(size, PADDING_BYTES);
}
void pq_skip_values(const output_leaf *leaf, value_cursor *at, size_t count);

/* Takes the first rows off `*rows`. */
leaf_rows pq_take_rows(const output_leaf *leaf, leaf_rows *rows, size_t row_count);

/* What comes before each leaf's streams in a shredded batch. */
typedef struct {
    size_t row_count, stream_bytes[STREAM_COUNT];
} leaf_header;

/* Appends a batch of flat columns, leaf by leaf. */
fletch_status pq_shred_batch(const output_schema *schema, const batch *rows, arena *scratch, buf *out,
                             fletch_error *err);
/* Takes the next leaf off the front of what that made. */
leaf_rows pq_take_leaf(slice *shredded);

/* Appends STREAM_VALUES and STREAM_BYTES for `values`, which is flat and has no NULL. */
fletch_status pq_store_values(const output_leaf *leaf, const vec *values, buf *out, fletch_error *err);
