/* Building structs, and reaching into anything that has fields. */
#pragma once

#include "function/expr.h"

expr *expr_struct(builder *b, const slice *names, expr *const *values, size_t count);
/* The field of a struct at this index. */
expr *expr_struct_field(builder *b, expr *record, size_t index);
/* `e.a.b` for a struct, a map, a VARIANT or JSON. Names that follow each other also reach one flat name, "a.b". */
expr *expr_path(builder *b, expr *e, const slice *names, size_t count);
/* The first `count` names, joined by dots. */
slice join_names(builder *b, const slice *names, size_t count);
