/* What follows OVER. */
#pragma once

#include "sql/ast.h"

typedef enum { FRAME_RANGE, FRAME_ROWS, FRAME_GROUPS } frame_unit;
typedef enum { BOUND_UNBOUNDED, BOUND_PRECEDING, BOUND_CURRENT, BOUND_FOLLOWING } bound_kind;
typedef enum { EXCLUDE_NOTHING, EXCLUDE_CURRENT_ROW, EXCLUDE_GROUP, EXCLUDE_TIES } frame_exclusion;

typedef struct {
    bound_kind kind;
    ast_expr *offset; /* PRECEDING and FOLLOWING */
} ast_bound;

typedef struct ast_window {
    int32_t sql_offset;
    slice name;        /* In a WINDOW clause. */
    slice base;        /* The named window that it adds to. */
    bool is_reference; /* OVER name, with no parentheses. */
    ast_expr_list partition;
    ast_order_list order;
    bool has_frame; /* If not, what follows is the default frame. */
    frame_unit unit;
    ast_bound start, end;
    frame_exclusion exclusion;
} ast_window;
