/* A hash table from keys to rows of aggregate states.
 *
 * Each worker fills its own. A new row goes straight into one of many partitions, by its hash, so the workers' tables
 * are merged one partition at a time, in parallel, in cache, and without moving a row.
 *
 * A miss in a large index costs more than a second row for the same key does. So once the index outgrows the cache it
 * is emptied instead of enlarged, and the merge unites the repeated keys. Only when a sample shows that most rows are
 * repeats is the table compacted and given an index of all its groups, which keeps memory in step with their count. */
#pragma once

#include "vector/row.h"

#define GROUP_PARTITION_COUNT 512

/* A row is its key, then its hash if the key has strings, then the states, which start as zeros. */
typedef struct {
    row_layout key;
    size_t states_offset, row_bytes;
    size_t spare_bytes; /* Below this, a table's repeated keys are not worth compacting. */
} group_shape;

/* Rows fill it from the front, and their keys' strings from the back, so that a merge finds both in one place. */
typedef struct row_chunk {
    struct row_chunk *older;
    char *rows_end; /* Set when the next chunk starts. */
    size_t size_bytes;
    _Alignas(8) char rows[];
} row_chunk;

typedef struct {
    row_chunk *newest;
    char *next, *end; /* The free part of that chunk. */
} row_partition;

/* Open addressing. A slot holds a row's address, and above it some bits of its hash; or 0. */
typedef struct {
    uint64_t *slots;
    size_t mask;
} group_index;

typedef struct {
    const group_shape *shape;
    arena rows;
    arena heap; /* For very long keys, and the states' own needs. */
    group_index index;
    size_t row_count, indexed_count, lookup_count; /* The last two, since the index was emptied. */
    size_t bypass_count;                           /* Rows to add with no look-up, since those have not been paying. */
    size_t sampled_count;                          /* The row count when repeats were last counted. */
    unsigned unclustered_count;                    /* The caller's: batches until it looks for runs of keys again. */
    bool has_repeats, indexes_all, wants_compaction;
    row_partition *partitions; /* NULL while it is empty. */
    char *only_row;            /* If there are no keys. */
} group_table;

group_shape group_shape_of(builder *b, const type *const *key_types, size_t key_count, size_t state_bytes);
group_table group_table_start(const group_shape *shape, mem_budget *budget);
void group_table_release(group_table *t);
/* Frees what only group_table_find needs. */
void group_table_seal(group_table *t);

/* Finds or adds the group of each of `count` rows of flat key columns. `*rows` is in `scratch`. */
fletch_status group_table_find(group_table *t, const vec *keys, uint32_t count, arena *scratch, char ***rows,
                               fletch_error *err);

/* Unites partitions across tables. Each reader has one; start it with its first three members. */
typedef struct {
    mem_budget *budget;
    /* Adds the states of from[i] to those of into[i]. */
    fletch_status (*merge)(void *context, char *const *into, char *const *from, uint32_t count, fletch_error *err);
    void *context;
    char **groups; /* The result: one row for each key. */
    size_t group_count;
    size_t capacity;
    uint32_t *slots;
} group_merger;

fletch_status group_merge(group_merger *m, group_table *const *tables, size_t table_count, size_t first_partition,
                          size_t end_partition, fletch_error *err);
void group_merger_release(group_merger *m);

/* Call it when the table `wants_compaction`. Every row moves. */
fletch_status group_table_compact(group_table *t, group_merger *m, fletch_error *err);
