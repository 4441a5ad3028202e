/* A join whose right side does not fit in memory. The README says how it runs. */
#pragma once

#include "exec/join/probe.h"
#include "exec/spill/parts.h"

/* The right side, in parts on disk: the join's `stored` columns and then, if their order counts, each row's place. */
typedef struct spilled_right {
    spill_parts *parts;
    const plan_join *join;
    size_t index_row_bytes; /* An estimate. */
    atomic_bool has_null_key;
} spilled_right;

/* Makes the table's rows go there if they prove too many. */
spilled_right *spilled_right_new(builder *b, join_table *table);
/* The operator that probes, or takes over its pipeline if the table has spilled. Its `shared` is a copy of `probe`. */
stream_op spilled_join_operator(builder *b, join_probe probe);

/* What follows is between spilled.c, which deals the rows out, and spilled_read.c, which joins the parts. */
typedef struct {
    scan scan;
    const spilled_right *right;
    /* The left side's columns; the keys that are computed; whether the row passes the gates; its place. */
    spill_parts *left;
    /* The join over those columns and one more, the row's number in its batch. If it keeps order, its output begins
     * with `order_count` columns to sort by. */
    plan *whole;
    size_t order_count;
    /* The same for a piece of the right rows: it gives only matches, after a column with those numbers. */
    plan *partial;
    const bool *is_checked; /* For the probes of both. */
    atomic_uint next_morsel;
} spilled_join;

pipeline *spilled_join_pipeline(builder *b, spilled_join *join, bool is_timed);
/* Adds rows of either side to their parts. The left's must have their keys computed. */
fletch_status spilled_add_right(const plan_join *join, spill_parts *parts, unsigned worker, const batch *rows,
                                arena *scratch, fletch_error *err);
fletch_status spilled_add_left(const spilled_join *join, spill_parts *parts, unsigned worker, const batch *rows,
                               arena *scratch, fletch_error *err);
/* A sort, ascending with NULLs last, that hands on the input's columns from `first_passed`. */
pipeline *spilled_sort(builder *b, const plan *node, const pipeline *input, expr_list columns, expr_list keys,
                       size_t first_passed);
