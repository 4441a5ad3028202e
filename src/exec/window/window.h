/* Computing window functions over rows that are sorted. See README.md. */
#pragma once

#include "plan/window.h"

#define SLAB_MAX_ROWS ((uint32_t)INT32_MAX)

typedef struct window_method window_method;

/* A call, whose operands are now constants or the columns of a slab. */
typedef struct {
    window_call call;
    const type *type;
    const window_method *method;
    expr *identity; /* For the methods in tally.c: the value by which rows are counted and ordered. */
} window_function;

/* What one function has worked out for a whole slab. Read-only once that is ready. */
typedef struct {
    arena mem;
    /* It takes only the rows that pass its filter and, if it ignores NULLs, have a value. Frames count in those. */
    uint32_t taken_count;
    const uint32_t *taken_rows, *taken_before; /* NULL if it takes all. The latter has an item for the end too. */
    vec *args;                                 /* An aggregate's, flat, for the rows that it takes. */
    void *state;                               /* The method's. */
    char *outside; /* For a part of a partition: an aggregate state that each frame has beside the rows of its own. */
    vec *results;  /* If they have been computed ahead. */
} window_index;

/* Sorted rows as columns: whole partitions, or a part of one. */
typedef struct {
    uint32_t row_count;
    vec *columns;
    uint32_t *partition_starts, *peer_starts; /* Each ends with `row_count`. The latter only if needed. */
    uint32_t partition_count, peer_count;
    window_index *indexes;       /* By function. */
    uint32_t own_start, own_end; /* The rows that results are wanted for. */
    /* For a part: how many rows of its partition lie outside it, and how many of those are peers of all its rows. */
    uint64_t rows_before, rows_after, ties_before, ties_after;
    uint64_t peer_groups_before;
} window_slab;

/* Consecutive rows of a slab, and for each where its partition lies and which group of peers it is in. */
typedef struct {
    uint32_t first, count;
    uint32_t *partition_start, *partition_end;
    uint32_t *peer_group, *first_peer_group, *end_peer_group; /* The last two, of its partition. */
} window_batch;

#define MAX_FRAME_PIECES 3

/* The frames of some rows, in taken rows. EXCLUDE cuts each into pieces, which are in order and may be empty. */
typedef struct {
    uint32_t count, piece_count;
    uint32_t *rows;
    uint32_t *starts[MAX_FRAME_PIECES], *ends[MAX_FRAME_PIECES];
} window_frames;

/* One function at work on one slab, in one thread. */
typedef struct {
    const window_function *function;
    const window_slab *slab;
    window_index *index;
    evaluator *eval; /* Results go to its scratch. */
    arena *kept;     /* Lasts while the thread is on this slab, and so does `*cursor`, which starts as NULL. */
    void **cursor;
    fletch_error *err;
} window_task;

/* It has one of the last two. `out` comes from vec_alloc. */
struct window_method {
    fletch_status (*prepare)(const window_task *t); /* Optional. */
    fletch_status (*by_rows)(const window_task *t, const window_batch *rows, vec *out);
    fletch_status (*by_frames)(const window_task *t, const window_frames *frames, vec *out);
    bool slides; /* Its cost is the distance from each frame to the next. */
};

extern const window_method ranking_method, shift_method, fill_method, nth_value_method, count_method, sum_method,
    state_tree_method, recompute_method, ordered_method, quantile_method, mode_method, deviation_method, entropy_method,
    most_frequent_method, counted_method, distinct_count_method, distinct_tree_method, distinct_recompute_method;

static inline const vec *window_operand(const window_task *t, const expr *e) {
    return expr_is_constant(e) ? &e->value : &t->slab->columns[e->column];
}
static inline uint32_t window_taken_row(const window_index *index, uint32_t taken) {
    return index->taken_rows ? index->taken_rows[taken] : taken;
}
static inline uint32_t window_taken_before(const window_index *index, uint32_t row) {
    return index->taken_before ? index->taken_before[row] : row;
}
static inline uint32_t frame_size(const window_frames *frames, uint32_t i) {
    uint32_t size = 0;
    for (uint32_t k = 0; k < frames->piece_count; k++) size += frames->ends[k][i] - frames->starts[k][i];
    return size;
}
#define ARENA_ARRAY(mem, T, count) ((T *)arena_alloc(mem, (size_t)(count) * sizeof(T)))

/* functions.c */
/* Adds what the call needs of each row to `stored`. */
window_function window_function_of(builder *b, const window_call *call, const type *t, expr_list *stored);
bool window_needs_peers(const window_function *function);
fletch_status window_prepare(const window_task *t);
fletch_status window_evaluate(const window_task *t, const window_batch *rows, vec *out);

/* frames.c */
fletch_status window_batch_of(const window_slab *slab, uint32_t first, uint32_t count, arena *mem, window_batch *out,
                              fletch_error *err);
fletch_status window_frames_of(const window_task *t, const window_batch *rows, window_frames *out);
/* Room for `count` frames. */
bool window_frames_alloc(window_frames *frames, uint32_t count, uint32_t piece_count, arena *mem);
static inline void window_frame_copy(const window_frames *from, uint32_t i, window_frames *to, uint32_t slot) {
    to->rows[slot] = from->rows[i];
    for (uint32_t k = 0; k < from->piece_count; k++) {
        to->starts[k][slot] = from->starts[k][i];
        to->ends[k][slot] = from->ends[k][i];
    }
}

/* ranking.c. The part, from 1, that has this row, from 0, of `size` rows. */
fletch_status window_ntile(const window_task *t, uint32_t row, uint64_t place, uint64_t size, vec *out, uint32_t slot);

/* values.c */
#define NO_ROW UINT32_MAX
#define DEFAULT_ROW (UINT32_MAX - 1)
/* Copies the first argument from the row `sources[i]` to slot i. DEFAULT_ROW stands for the third one in `rows[i]`. */
fletch_status window_copy_values(const window_task *t, const uint32_t *sources, const uint32_t *rows, vec *out);
/* Whether a number or a time is neither NULL, NaN nor infinite. */
bool window_is_finite(const vec *v, uint32_t row);
/* How far a lag or a lead looks ahead, or the n of nth_value, cut to 33 bits. False for NULL. */
bool window_offset(const window_task *t, uint32_t row, int64_t *out);

/* states.c: aggregate states, `window_state_bytes` apart. */
typedef struct {
    const window_task *task;
    evaluator *eval;
    arena *heap;
    uint32_t count;
    char *states[DEFAULT_BATCH_ROWS];
    uint32_t rows[DEFAULT_BATCH_ROWS];
    bool has_repeats; /* For a tally_table: how many times each row counts. */
    uint32_t repeats[DEFAULT_BATCH_ROWS];
} update_queue;

size_t window_state_bytes(const window_task *t);
agg_states window_states(const window_task *t, char *const *states, uint32_t count, arena *heap, evaluator *ev);
fletch_status window_merge(const window_task *t, char *const *into, char *const *from, uint32_t count, arena *heap);
fletch_status update_queue_flush(update_queue *queue);
/* Has a taken row added to the state, by the next flush at the latest. */
static inline fletch_status update_queue_add(update_queue *queue, char *state, uint32_t row) {
    queue->states[queue->count] = state;
    queue->rows[queue->count] = row;
    return ++queue->count == DEFAULT_BATCH_ROWS ? update_queue_flush(queue) : FLETCH_OK;
}
/* Computes each frame's aggregate afresh, from the rows that `add_rows` queues. It adds to `*row_count`. */
typedef fletch_status (*row_lister)(update_queue *queue, const window_frames *frames, uint32_t i, char *state,
                                    size_t *row_count);
fletch_status window_recompute(const window_task *t, const window_frames *frames, row_lister add_rows, vec *out);
/* Emits `out->count` states that follow each other, and whose heap is the scratch. */
fletch_status window_emit(const window_task *t, char *states, vec *out);

/* identities.c: the taken rows, numbered by the rank of a value. */
typedef struct {
    uint32_t count;
    uint32_t *ids;    /* By taken row. */
    uint32_t *rows;   /* The taken rows by id, and then by place. */
    uint32_t *starts; /* By id, and one more: into `rows`. */
} row_identities;
fletch_status window_identities_of(const window_task *t, const expr *value, row_identities *out);
