/* Input is often clustered. Finding the runs of equal keys takes a few instructions for many rows, and then only the
 * first row of each need be looked up. */
#pragma once

#include "vector/vec.h"

typedef struct {
    uint8_t *is_start; /* By row. NULL if the runs are too short to pay. */
    batch firsts;      /* Flat. */
} key_runs;

/* `*pause` starts as 0, and counts the batches until runs are looked for again. */
fletch_status key_runs_find(unsigned *pause, const batch *keys, arena *scratch, key_runs *out, fletch_error *err);
