/* Hands vectors to a user's function as Arrow arrays, and takes its result back. Nothing that it returns is trusted. */
#pragma once

#include "function/user/user_function.h"
#include "vector/arrow/field.h"

/* One place in a statement that calls a user's function. */
typedef struct {
    const user_function *function;
    struct ArrowSchema schema; /* Of the arguments. */
    const arrow_field *layout;
    int32_t sql_offset;
} call_site;

/* Coerces `args` in place to the function's parameters. */
const call_site *call_site_bind(builder *b, const user_function *function, expr **args);

/* One call. It ends with exchange_end, whatever has failed. */
typedef struct {
    const call_site *site;
    evaluator *eval;
    fletch_error *err;
    arena mem;            /* Lasts until the end of the call. */
    const uint32_t *rows; /* Those that the function is given; NULL for all. */
    uint32_t count;
    struct ArrowArray arguments, result;
    struct ArrowSchema result_schema;
    fletch_error failure; /* For the function to write. */
} exchange;

void exchange_begin(exchange *x, const call_site *site, uint32_t count, evaluator *ev, fletch_error *err);
/* Leaves out the rows that the function does not take, and makes `arguments` unless that leaves none. */
fletch_status exchange_give(exchange *x, const vec *args);
/* Turns what a callback returned into a status. */
fletch_status exchange_check(exchange *x, bool has_succeeded);
/* Checks `result`, and copies it to those rows of `out`, which comes from vec_alloc in the evaluator's scratch. */
fletch_status exchange_take(exchange *x, vec *out);
void exchange_end(exchange *x);
