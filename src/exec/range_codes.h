/* Codes for integer keys that lie close together, as years, statuses and most ids do: a value's distance from the start
 * of a range that has held all so far. With those a code_cache serves them as it does dictionaries. Starts zeroed. */
#pragma once

#include "exec/code_cache.h"

typedef struct {
    uint64_t start;         /* A rank. */
    uint32_t size;          /* A power of two, and the code of NULL; 0 until a value is seen. */
    uint64_t dictionary_id; /* New whenever the range grows. */
} key_range;

typedef struct {
    key_range ranges[CODE_CACHE_MAX_KEYS];
    uint64_t row_count;
    bool is_too_wide;
} range_codes;

/* Makes a dictionary with codes but no values of each key that is not one. `*is_done` if a code_cache suits them, with
 * a table of at most `spare_bytes` that the rows so far have paid for. */
fletch_status range_codes_of(range_codes *state, const batch *keys, size_t spare_bytes, arena *scratch, batch *out,
                             bool *is_done, fletch_error *err);
