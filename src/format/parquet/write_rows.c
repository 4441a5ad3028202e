#include "format/parquet/write_rows.h"

static size_t count_level(const char *levels, size_t count, uint8_t wanted) {
    enum { BLOCK = 240 }; /* Few enough to count in a byte, so that a register holds the most counters. */
    size_t total = 0;
    for (size_t start = 0; start < count; start += BLOCK) {
        uint8_t found = 0;
        for (size_t i = start; i < MIN(start + BLOCK, count); i++) found += (uint8_t)levels[i] == wanted;
        total += found;
    }
    return total;
}

/* There are more than `row_count` rows, each of which starts at a level of 0. */
static size_t entries_of_rows(const char *repetitions, size_t row_count) {
    size_t at = 0;
    for (size_t missing = row_count; missing;) {
        size_t found = count_level(repetitions + at, missing, 0);
        at += missing;
        missing -= found;
    }
    while (repetitions[at]) at++;
    return at;
}

void pq_skip_values(const output_leaf *leaf, value_cursor *at, size_t count) {
    size_t size_bytes = 0;
    if (leaf->physical == PQ_BYTE_ARRAY)
        for (size_t i = 0; i < count; i++) size_bytes += load_u32(at->slot + i * sizeof(uint32_t));
    at->slot += count * leaf->slot_bytes;
    at->bytes += size_bytes;
}

leaf_rows pq_take_rows(const output_leaf *leaf, leaf_rows *rows, size_t row_count) {
    leaf_rows taken = *rows;
    slice *streams = taken.streams;
    if (row_count < rows->row_count) {
        size_t entry_count = row_count;
        if (leaf->max_repetition)
            streams[STREAM_REPETITIONS].size = entry_count =
                entries_of_rows(streams[STREAM_REPETITIONS].data, row_count);
        value_cursor end = leaf_first_value(rows);
        pq_skip_values(leaf, &end, count_level(streams[STREAM_DEFINITIONS].data, entry_count, leaf->max_definition));
        taken.row_count = row_count;
        streams[STREAM_DEFINITIONS].size = entry_count;
        streams[STREAM_VALUES] = slice_between(streams[STREAM_VALUES].data, end.slot);
        streams[STREAM_BYTES] = slice_between(streams[STREAM_BYTES].data, end.bytes);
    }
    rows->row_count -= taken.row_count;
    for (size_t i = 0; i < STREAM_COUNT; i++) rows->streams[i] = slice_after(rows->streams[i], streams[i].size);
    return taken;
}

leaf_rows pq_take_leaf(slice *shredded) {
    leaf_header header;
    memcpy(&header, shredded->data, sizeof header);
    *shredded = slice_after(*shredded, sizeof header);
    leaf_rows rows = {header.row_count};
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        rows.streams[i] = (slice){shredded->data, header.stream_bytes[i]};
        *shredded = slice_after(*shredded, header.stream_bytes[i]);
    }
    return rows;
}
