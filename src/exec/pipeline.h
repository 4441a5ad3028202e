/* A pipeline pushes each batch of a source through streaming operators into a consumer.
 *
 * The pipeline is shared and read-only; a worker runs it in a lane that it has to itself. An operator that needs all
 * its input (aggregate, sort) is the consumer of one pipeline and the source of the next. */
#pragma once

#include "plan/plan.h"

typedef struct pipeline pipeline;
typedef struct stream_op stream_op;
struct stream_op {
    /* Makes a batch, maybe an empty one, from `in`. If it sets `*has_more`, it is called again with the same input, and
     * that still set. The evaluator's scratch is reset before each call. */
    fletch_status (*process)(const stream_op *op, evaluator *ev, const batch *in, batch *out, bool *has_more,
                             fletch_error *err);
    const plan *node;
    void *shared;
    /* Optional, and called when the pipeline is prepared. An operator that finds that it cannot stream runs all that is
     * `before` it, and sets `*replacement` to a prepared pipeline, with no operators, that gives its output. */
    fletch_status (*take_over)(const stream_op *op, const pipeline *before, const pipeline **replacement,
                               fletch_error *err);
};

/* Work that must be done before a pipeline runs, such as building a join's table. */
typedef struct {
    fletch_status (*run)(void *context, fletch_error *err);
    void *context;
} preparation;

struct pipeline {
    query_env *env;
    bool is_timed;
    const plan *node;          /* The source's. */
    const source_class *class; /* Only its readers are used. */
    scan *scan;
    /* Optional: runs whatever must finish before the source has rows. */
    fletch_status (*prepare)(scan *s, fletch_error *err);
    bool reads_tables; /* Its rows come from a table's source as they are read. */
    bool is_live;
    bool only_relays; /* Its source runs other pipelines, which count their own time. */
    LIST_OF(stream_op) operators;
    LIST_OF(preparation) preparations; /* The last runs first, so what it finds can spare the others work. */
};

typedef struct {
    /* Setting `*has_enough` drops the rest of the morsel. The evaluator's scratch is reset before each call. */
    fletch_status (*consume)(void *context, evaluator *ev, const batch *in, bool *has_enough, fletch_error *err);
    void *context;
    const plan *node; /* That its time is charged to, or NULL. */
} consumer;

typedef struct lane lane;

/* What the pipelines of one plan share, or those of one round of a recursion. */
typedef struct exec_scope {
    const struct exec_scope *outer;
    bool is_timed;
    LIST_OF(struct scope_entry {
        const void *key; /* A join's node, or a shared plan. */
        void *state;
    })
    entries;
} exec_scope;

/* NULL if neither this scope nor one around it has the key. */
void *scope_find(const exec_scope *scope, const void *key);
/* The pipeline that ends with `node`'s rows. `b->mem` releases everything. */
pipeline *pipeline_build(builder *b, exec_scope *scope, const plan *node);
pipeline *pipeline_new(builder *b, const plan *node, const source_class *class, scan *s, bool is_timed);
/* Says that nothing is shown until it has ended, so that its workers may all wait for a slow stream. */
void pipeline_need_all_rows(pipeline *p);
fletch_status pipeline_prepare(const pipeline *p, fletch_error *err);
/* Valid once it is prepared. */
unsigned pipeline_worker_count(const pipeline *p);
/* Prepares it and runs it to its end, on all workers. `target.context` is an array, with an item of `context_bytes` for
 * each worker. */
fletch_status pipeline_run(const pipeline *p, consumer target, size_t context_bytes, fletch_error *err);

/* On failure too, `*out` is for lane_close. */
fletch_status lane_open(const pipeline *p, lane **out, fletch_error *err);
void lane_close(lane *l);
/* As `source_class.claim`. */
fletch_status lane_claim(lane *l, uint32_t last_part, morsel_id *morsel, claim_outcome *outcome, fletch_error *err);
/* The claimed morsel's next batch, which may be empty and lasts until the next call; or sets `*is_done`. */
fletch_status lane_next(lane *l, batch *out, bool *is_done, fletch_error *err);
/* Pushes the claimed morsel's next batch into `target`, or sets `*is_done`. Any thread may take the next step. */
fletch_status lane_step(lane *l, const consumer *target, bool *is_done, fletch_error *err);
/* The one that the consumer is given. */
evaluator *lane_consumer_evaluator(lane *l);
