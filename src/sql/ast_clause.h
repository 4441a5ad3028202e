/* The larger clauses that hang off a star, a table or a query. */
#pragma once

#include "sql/ast.h"

/* What a star may have besides its `names`, `excluded` and `args`. */
typedef struct ast_star {
    ast_expr *record;       /* Optional: the struct of (expression).* */
    ast_expr_list excluded; /* The names in EXCLUDE that have a table before them. */
    ast_expr_list renamed;  /* Names, each with its new one as `alias`. */
} ast_star;

typedef struct ast_sample {
    ast_expr *size;
    ast_expr *seed; /* Optional. */
    bool is_percentage;
    bool is_exact; /* A reservoir. Otherwise each row has its own chance. */
} ast_sample;

typedef struct {
    ast_expr_list keys;   /* One, or those of (a, b). */
    ast_expr_list values; /* IN (...): each may have an `alias`, and is a row if there are several keys. */
    ast_query *query;     /* IN (query). With neither, the values are those in the data. */
} ast_pivot_column;

typedef struct ast_pivot {
    /* PIVOT */
    LIST_OF(ast_pivot_column) columns;
    ast_expr_list aggregates, groups;
    /* UNPIVOT */
    ast_expr_list entries; /* Each may have an `alias`, and is a row if there are several `value_names`. */
    slice name;
    ast_name_list value_names;
    bool includes_nulls;
} ast_pivot;

/* The arguments of (a, b), or else the expression itself. */
static inline ast_expr_list ast_row_items(ast_expr *const *e) {
    bool is_row = (*e)->kind == AST_CALL && slice_is((*e)->text, "row") && (*e)->source.data[0] == '(';
    return is_row ? (*e)->args : (ast_expr_list){(ast_expr **)e, 1, 1};
}
