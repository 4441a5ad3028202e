/* Rows dealt out to parts on disk by the hash of their keys, so that all rows of a key can be read back together.
 *
 * Workers add rows at the same time. Each gathers a block for every part, and a part keeps each worker's order. */
#pragma once

#include "exec/pipeline.h"
#include "exec/spill/blocks.h"
#include "vector/row.h"

/* How rows are dealt out. Two sets of parts with the same plan send a key to the same part. */
typedef struct {
    const row_layout *keys; /* With no columns, each worker has one part. */
    size_t part_count;
    unsigned depth; /* How often the rows have been dealt out before. Each depth has a hash of its own. */
} spill_split;

typedef struct {
    spill_store *store;
    query_env *env;
    spill_split split;
    expr_list columns; /* Only their types count. */
    const type **types;
    struct part_writer **writers; /* By worker, each made on first use. */
    pthread_mutex_t lock;
    spill_run *runs; /* By part, made on first use. */
} spill_parts;

/* The most parts that the memory limit has room to write at once. */
size_t spill_part_count(const query_env *env);
/* `b->mem` releases it. */
spill_parts *spill_parts_new(builder *b, spill_store *store, spill_split split, expr_list columns);
/* `keys` has a column, of any form, for each of the split's. */
fletch_status spill_parts_add(spill_parts *parts, unsigned worker, const batch *rows, const vec *keys, arena *scratch,
                              fletch_error *err);
/* Writes what one worker has gathered, and frees its buffers. */
fletch_status spill_parts_flush(spill_parts *parts, unsigned worker, fletch_error *err);
/* The same for all, when none is adding. */
fletch_status spill_parts_flush_all(spill_parts *parts, fletch_error *err);

/* Valid once all is flushed. */
const spill_run *spill_parts_run(const spill_parts *parts, size_t part);
static inline fletch_status spill_parts_read(const spill_parts *parts, const spill_run *run, size_t index, arena *mem,
                                             batch *out, fletch_error *err) {
    return spill_read_batch(parts->store, spill_run_block(run, index), parts->types, parts->columns.count, mem, out,
                            err);
}
/* The rows of a run, for one worker. */
pipeline *spill_run_pipeline(builder *b, const spill_parts *parts, const spill_run *run);

/* For what is written with a condition: a column that is true for the `count` rows that are `selected`; and the value
 * of `e` for those rows, which is not computed for the others, and NULL there. With no `selected`, all rows are. */
fletch_status spill_flags(evaluator *ev, const batch *in, const uint32_t *selected, uint32_t count, vec *out,
                          fletch_error *err);
fletch_status spill_values(evaluator *ev, expr *e, const batch *in, const uint32_t *selected, uint32_t count, vec *out,
                           fletch_error *err);
/* Adds a column of this type to a list in which each stands for its own position, and returns it. */
expr *spill_add_column(builder *b, expr_list *columns, const type *t);
