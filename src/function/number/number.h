#pragma once

#include "function/expr.h"

/* Whether its values are read as numbers one by one, by expr_as_number. */
static inline bool type_is_read_as_number(const type *t) {
    return t->layout == LAYOUT_STR && t->id != TYPE_BLOB && t->id != TYPE_INTERVAL_NS && !type_leaves_as_text(t);
}

/* The nearest DOUBLE, for a function whose result is approximate anyway. Fails, with the first of the function's
 * `names`, unless `e` is a number, text or a VARIANT. */
expr *expr_as_double(builder *b, expr *e, const char *names);
