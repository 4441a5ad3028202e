/* A parsed statement and the values of its parameters. Those are bound as constants each time that it runs, so they
 * prune files and pick overloads just as literals do. */
#pragma once

#include "engine/connection.h"

typedef struct fletch_statement {
    atomic_size_t reference_count;
    fletch_connection *conn;
    arena mem;
    const ast_statement *ast;
    arena values_mem;
    const batch *values;          /* One row; NULL until they are given. */
    const type **parameter_types; /* Only while they are asked for. */
    int64_t changed_rows;
    uint64_t cancel_count; /* The connection's, before the parsing. */
    bool runs_at_once;     /* In the call that parses it, so that a cancellation counts from then. */
    struct split *split;   /* Optional: it runs in many processes. See split/split.h. */
} prepared;

fletch_status prepared_open(fletch_connection *conn, slice sql, prepared **out, fletch_error *err);
prepared *prepared_retain(prepared *p);
void prepared_release(prepared *p);
/* Fails for NULL, if its connection is closed, and if it `needs_values` that it has not been given. */
fletch_status prepared_check(const prepared *p, bool needs_values, fletch_error *err);
fletch_status prepared_check_count(const prepared *p, size_t given_count, fletch_error *err);
/* named_statements.c, since an EXECUTE does as the statement that it names. */
bool prepared_returns_rows(const prepared *p);
/* Replaces the values by those that `make` returns, in `b->mem`. */
fletch_status prepared_bind(prepared *p, size_t count, vec *(*make)(builder *b, void *context), void *context,
                            fletch_error *err);
