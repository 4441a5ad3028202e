/* Looks keys up in a map with text keys, without building the map.
 *
 * The keys and a leaf of the values have the same entries, one for one. So only the keys' repetition levels are
 * decoded, and the leaf is read as if it were flat, at the entries that match. */
#pragma once

#include "format/parquet/leaf_cursor.h"

typedef struct {
    slice text;
    /* Where it is in the dictionary of keys with this id. */
    uint64_t dictionary_id;
    uint32_t code, code_count;
} pq_map_key_search;

/* What to ask of the two cursors. The map is inside no other, and no list or map lies between it and `value`. */
pq_leaf_use pq_map_key_use(const pq_node *map);
pq_leaf_use pq_map_value_use(const pq_leaf *value);

/* `out[i]` is the value, in each row, of the first key that equals `searches[i]`. */
fletch_status pq_look_up_keys(pq_cursor *keys, pq_cursor *values, pq_map_key_search *searches, size_t search_count,
                              pq_rows rows, vec *out, fletch_error *err);
