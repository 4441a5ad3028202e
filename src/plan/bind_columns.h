/* Stars, COLUMNS and the other ways to name several columns at once. */
#pragma once

#include "plan/bind.h"

/* bind_star.c. The scans that it leaves open are added to `result`. */
select_items bind_star(const expr_scope *scope, const ast_expr *star, relation *result);
/* #1 */
expr *bind_position(const expr_scope *scope, const ast_expr *ast);
/* Whether the names before a table's own, of a schema and maybe a database, fit the table of this column. */
bool is_in_schema(const relation_column *column, const slice *names, size_t count);

/* bind_columns.c. An expression that holds COLUMNS is bound once for each of them, which is known only after the first
 * time. So a place that allows it binds in a loop, which runs once for any other expression:
 *
 *     for (column_expansion x = {0}; next_expansion(select, &x);) ...bind_expr(...)... */
typedef struct column_expansion {
    bool needs_all_records; /* The columns decide which rows are read, so no scan could check that they are all. */
    bool is_started;
    struct column_expansion *outer;
    const ast_expr *ast; /* The COLUMNS, once it is met. */
    select_items columns;
    expr *pattern; /* Optional: the regular expression that chose them. */
    size_t index;
} column_expansion;

bool next_expansion(select_state *select, column_expansion *x);
/* The name of the result for the column at hand. In `alias`, which may be absent, \1 is a group of the pattern. */
slice expansion_name(builder *b, const column_expansion *x, slice alias);
/* The column at hand for an AST_COLUMNS; for an AST_STAR inside its argument, the list of all names. */
expr *bind_columns(const expr_scope *scope, const ast_expr *ast);
/* A condition that must hold for each of its COLUMNS. */
expr *bind_condition_for_all(const expr_scope *scope, const ast_expr *ast);
/* The call with each UNPACK among its arguments spelled out; the call itself if it has none. */
const ast_expr *unpack_arguments(const expr_scope *scope, const ast_expr *call);
