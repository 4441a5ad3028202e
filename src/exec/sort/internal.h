/* What the sorter's files share. */
#pragma once

#include "exec/sort/sorter.h"
#include "exec/sort/splitters.h"

#define MAX_FAN_OUT 512
#define SAMPLES_PER_RANGE 8

/* One worker's rows of one range. */
typedef struct {
    char *next, *end; /* The free part of its newest chunk. */
} chunk_room;

typedef struct {
    _Alignas(64) sorter *shared;
    const splitters *splitters; /* If NULL, it has one range. */
    chunk_room *rooms;          /* These two by range. */
    sort_range *ranges;
    size_t range_count;
    arena mem; /* Of the chunks. */
    sort_chunk *free_chunks;
    size_t share;
    uint64_t held_count;
    buf tickets; /* Of ticket_run. */
    vec *bound;  /* A top-N's last row so far, by key, in `mem`; or NULL. */
    struct partition_bounds *partition_bounds;
} sort_worker;

/* The tickets of one batch. */
typedef struct {
    morsel_id morsel;
    uint64_t first_row;
    uint32_t first_ticket, ticket_count;
} ticket_run;

struct sorter {
    sort_request request;
    const pipeline *input;
    query_env *env;
    expr_list values; /* The columns of the rows, but for the two of a place. */
    row_layout shape;
    sort_keys keys;
    const size_t *key_columns;
    size_t bound_column; /* The first key as the scan has it. */
    bool has_places, is_top;
    spill_store *store;
    sort_worker *workers;
    size_t worker_count;
    _Atomic uint64_t ticket_count;
    uint32_t *ticket_ranks;
    pthread_mutex_t lock;
    splitters first_splitters; /* From the first rows that came. */
    atomic_bool has_splitters, has_spilled;
    _Atomic size_t chunk_bytes;
    buf ranges; /* Of sort_range. */
};

/* chunks.c */
/* How many ranges a worker can have open at once. */
size_t sorter_fan_out(sorter *s);
/* The worker must have no rows. */
fletch_status worker_use_splitters(sort_worker *w, const splitters *by, fletch_error *err);
/* Copies at most a batch of rows, with their strings, to their ranges. */
fletch_status worker_add(sort_worker *w, char *const *rows, uint32_t count, fletch_error *err);
/* The same for rows that follow each other. */
fletch_status worker_add_run(sort_worker *w, char *rows, size_t count, fletch_error *err);
/* The same for a chunk, which the worker may then use again. */
fletch_status worker_add_chunk(sort_worker *w, sort_chunk *chunk, fletch_error *err);
/* Moves its rows of one range to the end of `to`. */
fletch_status worker_hand_over(sort_worker *w, size_t range, sort_range *to, fletch_error *err);
/* Writes all its rows to disk, and frees its chunks. */
fletch_status worker_spill(sort_worker *w, fletch_error *err);
void worker_release(sort_worker *w);
/* Moves the rows of `from`, which is left empty even on failure. */
fletch_status range_absorb(sort_range *to, sort_range *from, fletch_error *err);
fletch_status sorter_load_block(const sorter *s, spill_block block, arena *mem, char **rows, fletch_error *err);
/* `out` must be released in any case. */
fletch_status range_choose_splitters(const sorter *s, const sort_range *range, sort_keys keys, size_t range_count,
                                     splitters *out, fletch_error *err);

/* ranges.c. Makes `s->ranges` of the workers' rows. */
fletch_status sorter_make_ranges(sorter *s, fletch_error *err);
void ranges_release(buf *ranges);

/* top.c. The first two narrow `*count` to the rows that the limit may reach. */
fletch_status top_select_contenders(const sort_worker *w, evaluator *ev, const batch *in, uint32_t **rows,
                                    uint32_t *count, fletch_error *err);
fletch_status top_filter_partitions(sort_worker *w, char **rows, uint32_t *count, arena *scratch, fletch_error *err);
fletch_status top_cut_if_due(sort_worker *w, fletch_error *err);
