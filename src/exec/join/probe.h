/* The left side of a join, as a streaming operator. */
#pragma once

#include "exec/join/join_table.h"

typedef struct {
    const plan *node;
    join_table *table;
    size_t left_count;           /* Of columns. */
    const bool *is_checked;      /* By left column: the conditions on pairs read it. */
    _Atomic uint8_t *is_matched; /* By right row, if the join gives those at the end. */
} join_probe;

/* As `stream_op.process`; the operator's `shared` is a join_probe. */
fletch_status probe_process(const stream_op *op, evaluator *ev, const batch *in, batch *out, bool *has_more,
                            fletch_error *err);
/* A stored column for these rows, among which may be the one past the last if `has_missing`. */
vec probe_right_column(const join_table *table, size_t index, const uint32_t *rows, bool has_missing);
