/* Shares a terminal's width among the columns of a table. */
#pragma once

#include "base/base.h"

/* A border and a space on each side of the text. The table's last border comes on top. */
#define TABLE_CELL_FRAME_WIDTH 3

/* In terminal columns. */
typedef struct {
    size_t wanted; /* Shows everything. */
    size_t least;  /* From 1 to `wanted`. Below this, leaving the column out is better than shortening it. */
    size_t given;  /* The answer; 0 for a column that is left out. */
} table_width;

/* Returns how many columns are left out. They are adjacent, and room is kept for a cell of width 1 in their place. */
size_t table_fit(table_width *widths, size_t count, size_t limit);
