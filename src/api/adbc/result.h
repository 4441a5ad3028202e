/* The streams that the driver gives out: batches that it holds, and then those of a running query. */
#pragma once

#include "api/adbc/arrow_tree.h"

typedef struct adbc_result adbc_result;

/* `out` holds the result, and is to be released whatever fails later. */
fletch_status adbc_result_new(struct ArrowArrayStream *out, adbc_result **result, fletch_error *err);
/* Gives it the rows of a struct column. */
fletch_status adbc_result_fill(adbc_result *result, const adbc_column *rows, fletch_error *err);
/* Gives it the columns of a statement that is not run. */
fletch_status adbc_result_describe(adbc_result *result, fletch_statement *statement, fletch_error *err);
/* Moves one of the engine's streams into it, even if this fails. That is left running, as a part of the caller's work,
 * until `adbc_result_drain` holds its rows. The first gives the schema. */
fletch_status adbc_result_add_query(adbc_result *result, struct ArrowArrayStream *query, fletch_error *err);
fletch_status adbc_result_drain(adbc_result *result, fletch_error *err);

const adbc_error *adbc_result_error(struct ArrowArrayStream *stream, adbc_code *code);
/* What a call on one of the engine's streams returned, as a status. */
fletch_status adbc_stream_status(const struct ArrowArrayStream *query, int code, fletch_error *err);
