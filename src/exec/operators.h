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
pipeline *values_pipeline(builder *b, const plan *node, bool is_timed);
pipeline *aggregate_pipeline(builder *b, const plan *node, const pipeline *input);
pipeline *sort_pipeline(builder *b, const plan *node, const pipeline *input);
pipeline *limit_pipeline(builder *b, const plan *node, const pipeline *input);

/* Gives `out` room for the node's columns, and fills in those that it hands on from `in`, narrowed to `rows` unless
 * that is NULL. */
fletch_status pass_columns(const plan *node, evaluator *ev, const batch *in, const uint32_t *rows, uint32_t row_count,
                           batch *out, fletch_error *err);
