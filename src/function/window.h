/* The functions that exist only with OVER. Any aggregate can stand there too. */
#pragma once

#include "base/slice.h"

typedef enum {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE,
    /* These give values of their first argument. */
    WINDOW_LAG,
    WINDOW_LEAD,
    WINDOW_FILL,
    /* And these have a frame. */
    WINDOW_FIRST_VALUE,
    WINDOW_LAST_VALUE,
    WINDOW_NTH_VALUE,
    WINDOW_AGGREGATE
} window_kind;

/* Documented as an aggregate is. */
typedef struct {
    const char *names;
    size_t min_args, max_args;
    const char *usage, *about, *example, *example_result;
} window_def;

extern const window_def window_defs[WINDOW_AGGREGATE];

/* WINDOW_AGGREGATE if the name is none of theirs. */
window_kind window_kind_named(slice name);
