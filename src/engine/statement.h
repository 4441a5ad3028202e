/* One statement, run by verified speculation.
 *
 * An attempt binds on the types that the sources guess, and runs with its output held back. If a guess fails, or the
 * output grows too large to hold while one still could, the sources discover their types and the next attempt starts
 * from the top. So nothing is given out until the types are final. A statement that has a target for its rows, such
 * as COPY, holds nothing back if the target can undo what it took: see row_target.h. */
#pragma once

#include "engine/connection.h"
#include "exec/execution.h"

typedef struct statement statement;

typedef struct {
    /* Prepares for a result with these columns (a STRUCT), in `b->mem`. Called for each attempt; the last one holds. */
    collector (*open)(void *context, builder *b, const type *columns);
    void *context;
} result_target;

/* Runs the statement until its result's types are final. The connection is busy until statement_close. */
fletch_status statement_open(fletch_connection *conn, slice sql, result_target result, statement **out,
                             fletch_error *err);
/* The next piece of the result, valid until the next call; or NULL at its end. */
fletch_status statement_next(statement *st, piece **out, fletch_error *err);
/* Whether the statement itself wrote there, as COPY can. */
bool statement_has_used_standard_output(const statement *st);
/* For when the result has ended. */
void statement_deliver_notices(statement *st);
void statement_close(statement *st);
