/* The functions that take a lambda.
 *
 * A call's arguments are the list, what the lambda captures, and last list_reduce's initial value, if it has one. Its
 * `body` reads a batch of its own, with a row for each element and these columns. */
#pragma once

#include "function/function.h"

enum { LAMBDA_ELEMENT, LAMBDA_POSITION, LAMBDA_ACCUMULATOR, LAMBDA_FIRST_CAPTURE };

/* The bits of a call's `option`. */
enum { LAMBDA_READS_POSITION = 1, LAMBDA_HAS_INITIAL = 2 };

typedef enum { LAMBDA_TRANSFORM, LAMBDA_FILTER, LAMBDA_REDUCE, LAMBDA_KIND_COUNT } lambda_kind;

/* LAMBDA_KIND_COUNT if the function takes no lambda. */
lambda_kind lambda_kind_of(slice function);
/* A filter's body is a BOOLEAN; that of a reduction has the type of the accumulator, as does `initial`, or NULL. */
expr *expr_lambda_call(builder *b, lambda_kind kind, expr *list, expr *body, expr_list captures, expr *initial);
