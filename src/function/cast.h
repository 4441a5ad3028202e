/* Conversions between types, and the rules for when the binder inserts one. */
#pragma once

#include "function/expr.h"

typedef enum {
    CAST_EXPLICIT, /* CAST: rounds as DuckDB does. What does not convert is an error that names the value. */
    CAST_TRY,      /* TRY_CAST: the same, but what does not convert is NULL. */
    CAST_EXACT,    /* Inserted by the binder: text is never rounded or narrowed, and fails instead. */
    CAST_LENIENT   /* Inserted for a VARIANT: as exact, but what does not convert is NULL, and a notice counts those. */
} cast_mode;

/* Returns `e` if it has the type already. Fails if no such cast exists. */
expr *expr_cast(builder *b, expr *e, const type *to, cast_mode mode);
/* What it costs to give `e` where `to` is wanted: 0 for the same type, more for a farther one, -1 if it needs a CAST.
 */
int cast_cost(const expr *e, const type *to);
/* The implicit cast to `to`, in the mode that `e`'s type calls for. Fails if cast_cost is -1. */
expr *expr_coerce(builder *b, expr *e, const type *to);
/* Whether it is a cast of a number to a type that has room for every value. */
bool expr_is_widening(const expr *e);
/* Text or a VARIANT as a VARIANT that holds only numbers, each exact: other text is an error, other kinds in a VARIANT
 * are NULL and counted. Comparisons, arithmetic and sums use it, so that no digit is lost to a guessed type. */
expr *expr_as_number(builder *b, expr *e);

/* The same values, whose zoned timestamps are written in the session's time zone. */
expr *expr_in_session_zone(builder *b, expr *e);
/* That, and with text for the types that only SQL has: a column of a result or a file. `e` itself if it needs neither.
 */
expr *expr_for_output(builder *b, expr *e);

/* A constant as a number or a time of type `to`, if that is the very same value; else NULL. Text is parsed. */
expr *expr_narrow_constant(builder *b, expr *e, const type *to);
/* The narrowest DECIMAL that holds every value of an integer type (HUGEINT's longest aside), or a DECIMAL itself. */
const type *type_as_decimal(const type *t);

/* The one widening function: the type that holds the values of both, with structs matched by field name. Kinds with
 * nothing in common give VARIANT. `is_lossless` is for stored columns: a 64-bit integer then never becomes a DOUBLE. */
const type *type_widen(builder *b, const type *first, const type *second, bool is_lossless);
/* Casts all of `args` in place to their common type, as CASE, COALESCE, VALUES and lists need, and returns it. */
const type *expr_unify(builder *b, expr **args, size_t arg_count);
