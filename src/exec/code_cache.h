/* Grouping on dictionary codes: remembers the group of each combination of codes for as long as the dictionaries last,
 * so that a key is hashed once and not once for each row. Each worker has one for each table. Starts zeroed. */
#pragma once

#include "exec/group_table.h"

#define CODE_CACHE_MAX_KEYS 4
#define CODE_CACHE_MAX_ENTRIES (MIB + 1)

typedef struct {
    uint64_t dictionary_ids[CODE_CACHE_MAX_KEYS];
    char **rows; /* By combination; NULL until it is met. */
    size_t capacity;
} code_cache;

/* Whether all the keys are dictionaries, with few enough combinations. */
bool code_cache_suits(const batch *keys);
/* As group_table_find. The codes come from `coded`, which may be `keys` itself. */
fletch_status code_cache_find(code_cache *cache, group_table *t, const batch *keys, const batch *coded, arena *scratch,
                              char ***rows, fletch_error *err);
/* Also for when the table's rows have moved. The cache can be used again. */
void code_cache_release(code_cache *cache);
