/* The operators, each in a file of its own. */
#pragma once

#include "exec/pipeline.h"

/* Streaming. */
fletch_status filter_process(const stream_op *op, evaluator *ev, const batch *in, batch *out, bool *has_more,
                             fletch_error *err);
fletch_status compute_process(const stream_op *op, evaluator *ev, const batch *in, batch *out, bool *has_more,
                              fletch_error *err);
fletch_status unnest_process(const stream_op *op, evaluator *ev, const batch *in, batch *out, bool *has_more,
                             fletch_error *err);

/* Each of these starts a new pipeline. */
pipeline *scan_pipeline(builder *b, const exec_scope *scope, const plan *node);
pipeline *shared_pipeline(builder *b, exec_scope *scope, const plan *node);
pipeline *recursion_pipeline(builder *b, exec_scope *scope, const plan *node);
/* The rows of each input in turn. If `waits`, an input starts only once all rows of the one before have been made. */
pipeline *concat_pipeline(builder *b, const plan *node, pipeline *const *inputs, size_t count, bool waits);
pipeline *values_pipeline(builder *b, const plan *node, bool is_timed);
pipeline *aggregate_pipeline(builder *b, const plan *node, const pipeline *input);
pipeline *sort_pipeline(builder *b, const plan *node, const pipeline *input);
/* Also for a window that is streamed. */
pipeline *limit_pipeline(builder *b, const plan *node, const pipeline *input);
pipeline *window_pipeline(builder *b, const plan *node, pipeline *input);

/* Adds to the pipeline of the left side. */
pipeline *join_pipeline(builder *b, exec_scope *scope, const plan *node);

/* Gives `out` room for the node's columns, and fills in those that it hands on from `in`, narrowed to `rows` unless
 * that is NULL. */
fletch_status pass_columns(const plan *node, evaluator *ev, const batch *in, const uint32_t *rows, uint32_t row_count,
                           batch *out, fletch_error *err);
