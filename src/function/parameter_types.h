/* What a statement's parameters would be cast to. Clients such as JDBC's need that before they can bind a value. */
#pragma once

#include "function/expr.h"

/* These do nothing unless the types are asked for. The first use of a parameter decides. */
void note_parameter_type(const query_env *env, size_t index, const type *t);

/* For an expression that is about to become a `t`, and may be a parameter with no value. */
static inline void note_wanted_type(const builder *b, const expr *e, const type *t) {
    if (e->unbound_parameter) note_parameter_type(b->env, e->unbound_parameter - 1, t);
}
