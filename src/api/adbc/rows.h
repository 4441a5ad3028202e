/* The rows that are bound to a statement, whether they came as a batch or as a stream. */
#pragma once

#include "api/adbc/arrow_tree.h"

typedef struct adbc_rows adbc_rows;

/* These move their inputs, even when they fail and return NULL. */
adbc_rows *adbc_rows_of_batch(struct ArrowSchema *schema, struct ArrowArray *batch, fletch_error *err);
adbc_rows *adbc_rows_of_stream(struct ArrowArrayStream *stream, fletch_error *err);
/* Ignores NULL. */
void adbc_rows_free(adbc_rows *rows);

/* Arranges the columns as the statement's parameters: by their names, or as they come. */
fletch_status adbc_rows_match(adbc_rows *rows, const fletch_statement *statement, bool by_name, fletch_error *err);
/* Whether they came as a batch of one row. */
bool adbc_rows_are_one(const adbc_rows *rows);
/* Makes the next row the statement's parameters, unless there is none. The row is not used up. */
fletch_status adbc_rows_bind(adbc_rows *rows, fletch_statement *statement, bool *has_row, fletch_error *err);
fletch_status adbc_rows_advance(adbc_rows *rows, bool *has_row, fletch_error *err);
/* Moves them, none of which was advanced over, into a stream. */
struct ArrowArrayStream adbc_rows_to_stream(adbc_rows **rows);
