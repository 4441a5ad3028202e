/* All the rows of a pipeline, kept as flat batches. */
#pragma once

#include "exec/pipeline.h"

typedef struct {
    const pipeline *input;
    const plan *node; /* That its time is charged to, or NULL. */
    expr_list values; /* Over the input. */
    bool keeps_order;
    struct buffer_worker *workers;
    /* Once it is filled: */
    bool is_filled;
    batch *batches;
    size_t batch_count;
    uint64_t row_count;
} row_buffer;

/* `b->mem` releases it. */
row_buffer *row_buffer_new(builder *b, pipeline *input, const plan *node, expr_list values, bool keeps_order);
/* Runs the pipeline, unless that has been done. */
fletch_status row_buffer_fill(row_buffer *buffer, fletch_error *err);
/* Frees the batches, but not the bytes of their strings. */
void row_buffer_drop_batches(row_buffer *buffer);

/* The buffer of all the columns of a shared plan, which is made on first use. In shared.c. */
row_buffer *shared_buffer_of(builder *b, exec_scope *scope, const shared_plan *shared);
/* A buffer for every column of the node's rows. */
row_buffer *row_buffer_of_plan(builder *b, exec_scope *scope, const plan *node, bool keeps_order);
