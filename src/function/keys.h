/* Expressions that stand for values where those are sorted or grouped as bytes. */
#pragma once

#include "function/expr.h"

/* Whether equal values of this type can differ in their bytes, so that grouping needs `expr_group_key`. */
bool type_needs_group_key(const type *t);
/* A value that is identical for equal values of `e`, and NULL where `e` is. */
expr *expr_group_key(builder *b, expr *e);
/* Whether two values of one type are the very same, NULLs included: 0.0 and -0.0 are not, nor are 200 and "200". */
expr *expr_identical(builder *b, expr *left, expr *right);
/* A BLOB that is never NULL, and is the same just for values that are identical. */
expr *expr_identity_key(builder *b, expr *e);
/* The joined sort keys of the values, as a BLOB that is never NULL. `orders` may be NULL for ascending. */
expr *expr_sort_key(builder *b, expr *const *values, const sort_order *orders, size_t count);
