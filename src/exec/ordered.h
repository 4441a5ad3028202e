/* A pipeline's output in the order of its source, though workers finish morsels in any order.
 *
 * A morsel becomes one piece or, if its output is long, several. Between two of them its lane is paused, and any worker
 * may take it up. Pieces wait here for their turn, and while too much is waiting only the morsel that is due goes on,
 * so a slow reader holds the workers back. A failure travels with its piece: it counts only if it is reached. */
#pragma once

#include <pthread.h>

#include "base/pool.h"
#include "exec/pipeline.h"

typedef struct piece {
    buf bytes; /* These two are the collector's to fill. */
    arena mem;
    slice sealed;       /* What `seal` made, in `mem`. */
    size_t other_bytes; /* What else it holds on to. */
    uint64_t row_count;
    fletch_error error; /* What went wrong after those rows, unless its status is FLETCH_OK. */
    uint64_t first_row; /* These two count from the start of the output. */
    uint32_t sequence;
    morsel_id morsel;
    bool ends_morsel;
    struct piece *next, *previous;
} piece;

typedef struct {
    /* Adds a batch to its morsel's piece. Any thread. */
    fletch_status (*collect)(void *context, evaluator *ev, const batch *in, piece *out, fletch_error *err);
    void *context;
    /* Optional: completes a piece that has rows, on the thread that collected them. */
    fletch_status (*seal)(void *context, evaluator *ev, piece *out, fletch_error *err);
    size_t piece_bytes; /* Optional: how large a piece may get, where the usual size is too small. */
} collector;

typedef struct {
    const pipeline *pipeline;
    collector collector;
    uint64_t row_goal; /* It ends with the piece that reaches this many rows. */
    pool_job *job;     /* To wake when there is room again, or NULL. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    piece *first, *last, *spare;
    struct morsel_run *unopened, *idle, *paused; /* The paused ones are in the order of their morsels. */
    unsigned opened_count;
    morsel_id due;
    size_t waiting_bytes, longest_morsel_bytes;
    uint64_t given_rows, change_count;
    uint32_t given_count, last_part;
    unsigned busy_count;
    bool is_exhausted, has_ended;
    fletch_error failure; /* One that belongs to no morsel. */
} ordered_output;

/* Released by `b->mem`, which must come after every worker has left. */
ordered_output *ordered_new(builder *b, const pipeline *p, collector target, uint64_t row_goal);
/* Makes one piece. */
step_result ordered_work(ordered_output *o);
/* The next piece, or NULL at the end. While that is not ready, the caller works. Several threads may call. */
fletch_status ordered_next(ordered_output *o, piece **out, fletch_error *err);
/* About how much memory it holds. */
size_t piece_bytes(const piece *p);
/* Takes back a piece, or NULL, to use its memory again. */
void ordered_recycle(ordered_output *o, piece *p);
