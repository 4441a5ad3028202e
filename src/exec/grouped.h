/* One grouping at run time: the workers' tables, and the reading of their merged groups. */
#pragma once

#include "exec/code_cache.h"
#include "exec/few_groups.h"
#include "exec/range_codes.h"
#include "plan/plan.h"

typedef struct {
    const grouping *grouping;
    size_t key_count; /* With those of the enclosing grouping, which come first. */
    group_shape shape;
    size_t *state_offsets; /* By measure. */
    size_t worker_count;
    group_table **tables; /* By worker. */
    code_cache **caches;
    range_codes **ranges;
    few_groups **few; /* Of each worker's last batch. */
    /* Once it is sealed: */
    size_t morsel_count, partitions_per_morsel;
} grouped;

/* `outer` is the grouping whose DISTINCT measure this one serves, or NULL. `b->mem` releases it. */
grouped *grouped_new(builder *b, const grouping *g, const grouping *outer);
/* The state rows for `count` rows of keys, in `ev->scratch`. With no keys, there is just the one row; with no
 * measures, none need be given. */
fletch_status grouped_find(grouped *g, unsigned worker, evaluator *ev, const vec *keys, uint32_t count, char ***rows,
                           fletch_error *err);
/* Adds the `selected` rows of `in` (all if NULL), whose state rows are in `rows`, to one measure. */
fletch_status grouped_update(grouped *g, unsigned worker, size_t measure_index, evaluator *ev, const batch *in,
                             const uint32_t *selected, uint32_t count, char **rows, fletch_error *err);
/* The rows that pass a measure's FILTER: `*rows` is NULL for all. */
fletch_status grouped_select(evaluator *ev, const agg_call *call, const batch *in, uint32_t **rows, uint32_t *count,
                             fletch_error *err);
/* Ends the adding, and cuts the groups into morsels. */
void grouped_seal(grouped *g);
void grouped_release(grouped *g);

/* These serve spill/groups.c. */
typedef struct {
    size_t row_count, table_bytes, heap_bytes;
} grouped_size;
grouped_size grouped_size_of(const grouped *g, unsigned worker);
/* Shows `take` the keys and rows of all groups of a worker, a batch at a time, and then frees all but the heap. */
typedef fletch_status (*group_taker)(void *context, evaluator *ev, const vec *keys, char *const *rows, uint32_t count,
                                     fletch_error *err);
fletch_status grouped_drain(grouped *g, unsigned worker, query_env *env, group_taker take, void *context,
                            fletch_error *err);
/* Adds the states of from[i], a row that no table holds, to those of into[i]. */
fletch_status grouped_merge(grouped *g, unsigned worker, evaluator *ev, char *const *into, char *const *from,
                            uint32_t count, fletch_error *err);

/* What one thread works on states with. */
typedef struct {
    const grouped *shared;
    evaluator *eval;
    arena *heap;
} state_user;

typedef struct {
    state_user user;
    group_merger merger;
    size_t next_group;
} grouped_reader;

/* `ev->lasting` releases it, and holds what merging adds to the states. */
fletch_status grouped_reader_open(const grouped *g, evaluator *ev, grouped_reader **out, fletch_error *err);
fletch_status grouped_reader_merge(grouped_reader *reader, size_t morsel, fletch_error *err);
/* The next groups of that morsel, keys and then measures; none at its end. */
fletch_status grouped_reader_next(grouped_reader *reader, batch *out, fletch_error *err);
