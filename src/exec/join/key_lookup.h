/* Searches a key index once for many rows that have the same key: for each entry of a dictionary, or each run. */
#pragma once

#include "exec/join/key_index.h"

/* One worker's. Starts zeroed. */
typedef struct {
    uint64_t met_dictionary_id, known_dictionary_id;
    uint64_t index_id; /* A recursion or a spilled join probes one index after another. */
    uint32_t *groups;  /* By code of the known dictionary. */
    size_t capacity;
    unsigned run_pause;
} key_memo;

/* As key_index_find, for keys in any form. The memo takes its memory from `lasting`. */
fletch_status key_lookup(key_memo *memo, const key_index *index, const batch *keys, uint32_t *count,
                         uint32_t *positions, uint32_t *groups, arena *lasting, arena *scratch, fletch_error *err);
