/* Reads FlatBuffers that may be damaged. Whatever lies out of bounds reads as absent and sets `is_damaged`, so a
 * caller checks once, before it acts on what it has read. */
#pragma once

#include "base/slice.h"

typedef struct {
    slice bytes;
    bool is_damaged;
} flat_reader;

/* An absent table has no fields. */
typedef struct {
    flat_reader *in;
    bool is_present;
    size_t at, places_at, field_count;
} flat_table;

/* An absent vector is empty. */
typedef struct {
    flat_reader *in;
    const char *items; /* At any alignment. */
    size_t count;
} flat_vector;

flat_table flat_root(flat_reader *in);
/* `id` is as in flat_builder.h. A single byte is unsigned. */
int64_t flat_integer(flat_table table, size_t id, size_t size_bytes, int64_t otherwise);
flat_table flat_child(flat_table table, size_t id);
flat_vector flat_items(flat_table table, size_t id, size_t item_bytes);
static inline flat_vector flat_tables(flat_table table, size_t id) { return flat_items(table, id, 4); }
flat_table flat_table_at(flat_vector tables, size_t index);
static inline slice flat_string(flat_table table, size_t id) {
    flat_vector bytes = flat_items(table, id, 1);
    return (slice){bytes.items, bytes.count};
}
