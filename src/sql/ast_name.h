/* The names of columns that have no alias. */
#pragma once

#include "sql/ast.h"

/* As DuckDB spells it, if it is made of names, literals, calls and arithmetic: `SUM(a+1)` is `sum((a + 1))`. Anything
 * else is named by its SQL as written. */
slice ast_default_name(builder *b, const ast_expr *e);
