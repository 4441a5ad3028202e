/* Typed expressions. They live in the statement's arena and are read-only once built, so all workers share them. */
#pragma once

#include "vector/sort_key.h"
#include "vector/vec.h"

typedef enum {
    EXPR_CONSTANT,
    EXPR_COLUMN,
    EXPR_ROW_ORDER, /* A HUGEINT that grows with the row's place in its source. */
    EXPR_CALL,
    /* These evaluate an argument only for the rows that need it. */
    EXPR_AND,
    EXPR_OR,
    EXPR_CASE, /* Condition, result, condition, result, ..., the result for all other rows. */
    EXPR_COALESCE,
    EXPR_TRY /* NULL for the rows that its argument fails on. */
} expr_kind;

typedef struct expr expr;
typedef struct fn_def fn_def;
typedef struct fn_call fn_call;
typedef fletch_status (*fn_kernel)(const fn_call *call, vec *out);

struct expr {
    expr_kind kind;
    const type *type;
    int32_t sql_offset;
    expr **args;
    size_t arg_count;
    uint32_t weight; /* Its nodes, counting a shared one each time that it is computed. */
    uint32_t depth;
    /* CONSTANT */
    vec value;
    bool is_literal; /* Written as a bare string or number, so it takes on the type of what it meets, if it fits. */
    uint32_t unbound_parameter; /* The number, from 1, of the parameter that this NULL stands in for. */
    /* COLUMN */
    uint32_t column;       /* In a logical plan, the column's id; when it runs, its position in the batch. */
    slice name;            /* For messages and EXPLAIN. */
    const char *ambiguity; /* Why its text must not be taken for a number or a time, or NULL. */
    /* CALL. Two calls are equal when their function, type, option, body and arguments are. */
    const fn_def *function;
    fn_kernel kernel;
    int64_t option;   /* The kernel's to define, such as a cast's mode or a field's index. */
    const void *data; /* What the function prepared from the above, such as a compiled pattern. */
    const expr *body; /* Of its lambda, which reads no column of the plan: see nested/lambda.h. */
};

typedef LIST_OF(expr *) expr_list;

/* Makes a node at `b->sql_offset`, with a copy of the argument array. */
expr *expr_new(builder *b, expr_kind kind, const type *t, expr *const *args, size_t arg_count);
static inline expr *expr_row_order(builder *b) { return expr_new(b, EXPR_ROW_ORDER, type_of(TYPE_HUGEINT), NULL, 0); }
expr *expr_column(builder *b, uint32_t column, const type *t, slice name);
/* A constant whose slot 0 the caller fills. */
expr *expr_constant(builder *b, const type *t);
/* A copy of one row, its type included, so that it does not depend on `from`. */
expr *expr_constant_at(builder *b, const vec *from, uint32_t row);
expr *expr_null(builder *b, const type *t);
expr *expr_boolean(builder *b, bool value);
/* For any type whose layout is an integer. */
expr *expr_integer(builder *b, const type *t, i128 value);
expr *expr_double(builder *b, double value);
expr *expr_text(builder *b, slice text);

/* These coerce their arguments, and fold constants. */
expr *expr_and(builder *b, expr *const *args, size_t arg_count);
expr *expr_or(builder *b, expr *const *args, size_t arg_count);
expr *expr_case(builder *b, expr *const *args, size_t arg_count);
expr *expr_coalesce(builder *b, expr *const *args, size_t arg_count);

/* A constant, if all of `e`'s arguments are and it can be computed without an error; else `e`. Nothing that reads a
 * column is ever folded away, even by its type: the scan must see the column to verify that type. */
expr *expr_fold(builder *b, expr *e);
static inline bool expr_is_constant(const expr *e) { return e->kind == EXPR_CONSTANT; }
static inline bool expr_is_null(const expr *e) { return expr_is_constant(e) && vec_is_null(&e->value, 0); }
/* The value of an expression that must be a constant and not NULL; `what` names it in the error otherwise. */
const vec *expr_require_constant(builder *b, expr *e, const char *what);

bool expr_equal(const expr *a, const expr *b);
/* A copy of the node with each argument replaced by what `change` gives for it; `e` itself if none changed. */
expr *expr_map_args(builder *b, expr *e, expr *(*change)(builder *, expr *, void *), void *context);
/* Calls `visit` for each column that it reads. */
void expr_visit_columns(const expr *e, void (*visit)(const expr *column, void *), void *context);
/* Whether it may give another value when computed again, as random() does. */
bool expr_is_volatile(const expr *e);
/* Whether it is volatile or calls a user's function, and so must not be computed ahead of the rows that need it. */
bool expr_has_effects(const expr *e);
/* Appends it in SQL-like form, for EXPLAIN and notices. */
void expr_append_text(const expr *e, buf *out);
