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

/* join.c */
fletch_status join_fail_second_match(fletch_error *err);
/* Whether some right rows are due only after the last left one. */
bool join_gives_right_at_end(join_kind kind);
/* A batch of those, from `*next_row` on. */
fletch_status join_right_rows(const join_probe *probe, evaluator *ev, uint64_t *next_row, uint64_t end_row, batch *out,
                              fletch_error *err);
/* For `join_probe.is_checked`. */
const bool *join_checked_columns(builder *b, const plan *node, size_t left_count);
