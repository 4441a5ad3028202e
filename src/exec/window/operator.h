/* What the files of the window operator share. */
#pragma once

#include "exec/sort/sorter.h"
#include "exec/window/window.h"

/* A partition that has several ranges. */
typedef struct {
    size_t first_range, end_range;
    uint64_t row_count;
    bool is_sliced; /* Each range is computed by itself: see slices.c. Else the rest is for shared_slab.c. */
    window_slab slab;
    arena mem;
    uint8_t *cuts;
    pthread_mutex_t lock;
    atomic_size_t next_task, done_count, left_count;
    atomic_bool has_failed;
    fletch_error failure;
} large_partition;

typedef struct {
    large_partition *partition; /* NULL if it has whole partitions. */
    uint64_t rows_before;       /* In that partition. */
    sorted_rows sorted;         /* While it is part of a shared slab. */
    /* For a slice. */
    size_t first_tied, end_tied; /* The ranges that share its group of peers; just itself if that is not cut. */
    uint64_t peer_group_count, peer_groups_before;
    char **totals; /* By function: an aggregate state of all its rows, if one is needed. */
} window_range;

typedef struct {
    scan scan;
    const plan *node;
    query_env *env;
    sorter *sorter;
    window_function *functions, *slice_functions;
    size_t function_count, column_count;
    bool *is_operand; /* By stored column. */
    bool needs_peers;
    sort_range *ranges;
    window_range *places; /* By range. */
    size_t range_count;
    arena mem;
    arena *heaps; /* By worker: of the slices' totals. */
    atomic_uint next_morsel;
} window_scan;

/* A range's rows, as one thread has them. */
typedef struct {
    sorted_rows sorted;
    window_slab slab;
    arena mem;
} own_slab;

/* slab.c */
/* With no rows yet. `mem` releases the indexes. */
fletch_status slab_start(const window_scan *w, uint32_t row_count, arena *mem, window_slab *out, fletch_error *err);
fletch_status slab_find_starts(const window_scan *w, window_slab *slab, const uint8_t *cuts, arena *mem,
                               fletch_error *err);
/* Makes `own->slab` of `own->sorted`, all but the indexes. */
fletch_status slab_of_rows(const window_scan *w, own_slab *own, fletch_error *err);
/* Resets `ev->scratch`. */
fletch_status slab_prepare(const window_function *f, window_slab *slab, size_t index, evaluator *ev, fletch_error *err);
own_slab own_slab_start(mem_budget *budget);
void own_slab_release(own_slab *own);

/* shared_slab.c */
size_t shared_slab_bytes(const window_scan *w, const large_partition *p);
/* Helps to build the slab, and returns once that is ready. Each range enters once, and leaves once. */
fletch_status shared_slab_enter(window_scan *w, large_partition *p, evaluator *ev, fletch_error *err);
void shared_slab_leave(window_scan *w, large_partition *p);
void shared_slab_release(window_scan *w, large_partition *p);

/* slices.c */
/* Whether the functions need nothing of other ranges but the count of their rows. */
bool slices_are_independent(const window_scan *w);
bool slices_are_possible(const window_scan *w, const large_partition *p);
fletch_status slices_prepare(window_scan *w, fletch_error *err);
/* Leaves the range's rows at `own->slab.own_start`. */
fletch_status slice_read(const window_scan *w, size_t range, evaluator *ev, own_slab *own, fletch_error *err);
