/* All the rows of a pipeline, kept as flat batches: all in memory or, if they prove too many, all on disk. */
#pragma once

#include "exec/pipeline.h"
#include "exec/spill/store.h"

/* Another place for the rows of a buffer that spills. They come in no order, but with their places if it keeps one. */
typedef struct {
    fletch_status (*take)(void *context, unsigned worker, evaluator *ev, const batch *rows, fletch_error *err);
    void *context;
    size_t extra_row_bytes; /* What its owner will need for each row, if they stay in memory. */
} row_overflow;

/* If it is on disk, `rows` has no columns. */
typedef struct {
    batch rows;
    spill_block block;
} kept_batch;

typedef struct {
    const pipeline *input;
    const plan *node; /* That its time and spilled bytes are charged to. */
    expr_list values; /* Over the input. */
    bool keeps_order;
    struct buffer_worker *workers;
    spill_store *store;
    const type **types;
    row_overflow overflow;       /* Optional. A buffer that has used it is empty. */
    _Atomic uint64_t held_count; /* Of rows that have been put in memory. */
    /* Once it is filled: */
    bool is_filled;
    atomic_bool is_spilled;
    kept_batch *batches;
    size_t batch_count;
    uint64_t row_count;
} row_buffer;

/* `b->mem` releases it. */
row_buffer *row_buffer_new(builder *b, pipeline *input, const plan *node, expr_list values, bool keeps_order);
/* Runs the pipeline, unless that has been done. */
fletch_status row_buffer_fill(row_buffer *buffer, fletch_error *err);
/* One batch, maybe in `scratch`. Any thread may call it. */
fletch_status row_buffer_read(const row_buffer *buffer, size_t index, arena *scratch, batch *out, fletch_error *err);
/* Keeps only these rows of a batch that was just read. What stays in memory goes in `mem`. */
fletch_status row_buffer_narrow(row_buffer *buffer, size_t index, const batch *read, const uint32_t *rows,
                                uint32_t count, arena *mem, arena *scratch, fletch_error *err);
/* Frees the batches, but not the bytes of their strings. */
void row_buffer_drop_batches(row_buffer *buffer);

/* The buffer of all the columns of a shared plan, which is made on first use. In shared.c. */
row_buffer *shared_buffer_of(builder *b, exec_scope *scope, const shared_plan *shared);
/* A buffer for every column of the node's rows. */
row_buffer *row_buffer_of_plan(builder *b, exec_scope *scope, const plan *node, bool keeps_order);
