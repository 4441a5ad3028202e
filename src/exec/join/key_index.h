/* From a key to the number of the group of a table's rows that have it. */
#pragma once

#include "exec/join/kernels.h"
#include "vector/row.h"

#define NO_GROUP UINT32_MAX

typedef struct {
    row_layout shape;
    uint64_t id;       /* New with each build. */
    key_bitmap bitmap; /* Ranked. If it has no words, the rest is used. */
    char *keys;        /* By row. */
    bool is_bare;      /* The keys are their one column as it stands, and `shape` has no room for a NULL. */
    uint64_t *slots;   /* The upper half of a hash, above one more than the first row with that key; or 0. */
    size_t slot_mask;
    uint32_t group_limit; /* Groups are numbered below this, maybe with gaps. */
    bool has_repeats;
    bool is_by_row; /* If there are no repeats, a group's number is its row's. */
} key_index;

/* `index->shape` is set already. `groups` comes with NO_GROUP for the rows to leave out, and gets the others' groups.
 * With no key, all are in group 0. */
fletch_status key_index_build(key_index *index, query_env *env, const vec *keys, uint32_t row_count, uint32_t *groups,
                              arena *mem, fletch_error *err);
/* Lists the positions, of `*count` in flat columns, whose key has a group, with that group. NULL equals NULL here. */
fletch_status key_index_find(const key_index *index, const vec *keys, uint32_t *count, uint32_t *positions,
                             uint32_t *groups, arena *scratch, fletch_error *err);
