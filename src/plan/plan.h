/* The logical plan.
 *
 * Every column has an id that is unique in its statement, and an operator passes on whichever of its input's columns
 * are wanted above it. So nothing lists columns just to hand them on, and the binder can ask a scan for one more field
 * at any time, from inside any subquery above it. `plan_lay_out` then works out what each batch really holds. */
#pragma once

#include "function/aggregate.h"
#include "scan/source.h"

typedef struct {
    scan_field field;
    expr *column;
    bool is_used; /* The statement names or shows it. */
} scan_column;

typedef struct {
    source *source;
    slice label;
    LIST_OF(scan_column) columns;
    LIST_OF(scan_field) unsettled; /* Paths that the source must discover before the statement can be bound. */
    expr_list filters;
    struct scan_bound *bound; /* Optional. Its `field` is a column's id until the plan is laid out. */
    bool wants_whole_records;
    bool must_be_certain; /* Its types are the answer, as in DESCRIBE. */
    scan_request request; /* Set by plan_lay_out. */
} plan_scan;

typedef struct grouping grouping;

typedef struct {
    agg_call call;
    expr *output;
    /* For DISTINCT: a finer grouping, whose keys come after those of the measure's own. It sees the input, through
     * the call's filter, and the call's arguments are its outputs. */
    grouping *distinct;
} measure;

/* Its batches hold the keys, then the measures. A key's equal values are identical bytes (see expr_group_key). */
struct grouping {
    expr_list keys, key_outputs;
    LIST_OF(measure) measures;
};

typedef enum {
    PLAN_SCAN,
    PLAN_VALUES,  /* `exprs` holds `row_count` rows of `outputs`. */
    PLAN_FILTER,  /* `exprs` are conditions, applied in order. */
    PLAN_COMPUTE, /* Each of `outputs` is one of `exprs`. */
    PLAN_UNNEST,  /* Each of `outputs` runs over the elements of one of `exprs`, side by side. */
    PLAN_AGGREGATE,
    PLAN_SORT, /* By `exprs` in their `orders`. Only the first `limit` rows are needed. */
    PLAN_LIMIT
} plan_kind;

#define PLAN_NO_LIMIT UINT64_MAX

typedef struct plan {
    plan_kind kind;
    struct plan *input;
    expr_list exprs;
    expr_list outputs; /* The columns that it defines. */
    plan_scan *scan;
    grouping *grouping;
    const sort_order *orders;
    size_t written_key_count; /* SORT: the keys after these only make the order of ties repeatable. */
    size_t row_count;
    uint64_t limit, offset;
    const struct scan_bound *bound; /* SORT, optional: where it tells a scan the first key of its last row so far. */
    /* Set by plan_lay_out, which also turns the column ids in all expressions into positions in the input's batches. */
    expr_list passed;   /* The input's columns that it hands on. They come first in its batches. */
    expr_list produced; /* All columns of its batches, by id. */
    /* Counted while it runs, for EXPLAIN ANALYZE. */
    struct plan_counters {
        _Atomic uint64_t row_count, time_ns;
    } * counters;
} plan;

typedef struct {
    plan *root;
    expr_list outputs;
    const type *columns; /* Their names and types, as a STRUCT. */
    uint32_t column_id_count;
    LIST_OF(plan_scan *) scans;
    bool has_final_error; /* Binding failed for a reason that better types cannot mend. */
} query_plan;

plan *plan_new(builder *b, plan_kind kind, plan *input);
expr *plan_new_column(builder *b, query_plan *query, const type *t, slice name);
/* Makes `query` a constant table. */
void plan_constant_table(builder *b, query_plan *query, const type *columns, expr_list cells);

/* Rewrites the plan by the rules of optimize.c, as far as the settings allow. Answers do not depend on it. */
void plan_optimize(builder *b, query_plan *query);
/* Drops what is not needed, fills the scans' requests, and makes the root's batches exactly the query's outputs. */
void plan_lay_out(builder *b, query_plan *query);

/* Appends one line for each operator of a plan that is laid out, with its counters if `is_analyzed`. */
void plan_explain(const plan *node, bool is_analyzed, buf *out);
