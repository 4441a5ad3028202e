/* Tight loops that convert cells in their commonest spellings, and decline all others. */
#pragma once

#include "base/cpu.h"
#include "format/csv/csv_index.h"

typedef enum { ORDER_UNSETTLED, ORDER_DAY_FIRST, ORDER_MONTH_FIRST } csv_date_order;

typedef struct {
    csv_cells cells;
    const uint32_t *records;
    uint32_t count;
    char decimal_mark;
    csv_date_order date_order; /* If it is settled, DD/MM/YYYY or MM/DD/YYYY is read too. */
    bool allows_offset;        /* A timestamp may end with Z or +HH:MM. */
} csv_fast_input;

/* Fills `out`, a fresh vector of `count` slots, in which an empty cell is NULL. Lists the slots that are left to the
 * caller in `declined`, which has room for all and 64 more, and returns their number. */
typedef uint32_t (*csv_fast_loop)(const csv_fast_input *input, vec *out, uint32_t *declined);

typedef struct {
    csv_fast_loop booleans;
    csv_fast_loop integers;   /* Up to 15 digits, which a DOUBLE holds too. */
    csv_fast_loop bigints;    /* Up to 18. */
    csv_fast_loop doubles;    /* With no thousands separator. */
    csv_fast_loop dates;      /* YYYY-MM-DD, in years that every timestamp type holds. */
    csv_fast_loop timestamps; /* The same with HH:MM:SS and up to six more digits, in microseconds. */
    csv_fast_loop texts;      /* Stores every cell, and lists the quoted ones, whose escapes are still in them. */
} csv_fast_table;

SIMD_DECLARE(csv_fast_table, csv_fast);
