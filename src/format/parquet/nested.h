/* Builds lists, maps, structs and variants from the levels and values of their leaves. */
#pragma once

#include "format/parquet/leaf_cursor.h"

/* `node` is inside no list or map. Each result is flat. */

/* `cursors` has one for each of the node's leaves, with all levels. */
fletch_status pq_read_nested(const pq_node *node, pq_cursor *cursors, pq_rows rows, vec *out, fletch_error *err);
/* The lengths of a list or map, from a cursor over the levels of any of its leaves. */
fletch_status pq_read_lengths(const pq_node *node, pq_cursor *cursor, pq_rows rows, vec *out, fletch_error *err);
