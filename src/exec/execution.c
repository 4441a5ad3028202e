#include "exec/execution.h"

struct execution {
    pool_job job;
    exec_scope scope;
    pipeline *pipeline;
    ordered_output *output;
    bool is_prepared, is_running;
    fletch_error failure; /* Of the last piece that was given out. */
};

static step_result step(pool_job *job, unsigned worker UNUSED) { return ordered_work(((execution *)job)->output); }

void execution_pause(execution *x) {
    if (x->is_running) pool_stop(x->pipeline->env->pool, &x->job);
    x->is_running = false;
}

static void release(void *context) { execution_pause(context); }

execution *execution_new(builder *b, const plan *root, collector target, bool is_timed) {
    execution *x = BLD_NEW(b, execution, 1);
    x->job.step = step;
    x->scope.is_timed = is_timed;
    x->pipeline = pipeline_build(b, &x->scope, root);
    x->output = ordered_new(b, x->pipeline, target, PLAN_NO_LIMIT);
    x->output->job = &x->job;
    bld_own(b, release, x);
    return x;
}

void execution_need_all_rows(execution *x) { pipeline_need_all_rows(x->pipeline); }

fletch_status execution_next(execution *x, piece **out, fletch_error *err) {
    *out = NULL;
    if (!x->is_prepared) {
        TRY(pipeline_prepare(x->pipeline, err));
        x->job.worker_count = pipeline_worker_count(x->pipeline);
        x->is_prepared = true;
    }
    if (!x->is_running) pool_start(x->pipeline->env->pool, &x->job);
    x->is_running = true;
    while (x->failure.status == FLETCH_OK) {
        TRY(env_check_cancel(x->pipeline->env, err));
        TRY(ordered_next(x->output, out, err));
        if (!*out) return FLETCH_OK;
        if ((*out)->error.status != FLETCH_OK) x->failure = (*out)->error;
        if ((*out)->row_count) return FLETCH_OK;
        ordered_recycle(x->output, *out);
        *out = NULL;
    }
    *err = x->failure;
    return err->status;
}

void execution_recycle(execution *x, piece *p) { ordered_recycle(x->output, p); }
bool execution_streams_tables(const execution *x) { return x->pipeline->reads_tables; }
bool execution_is_live(const execution *x) { return x->pipeline->is_live; }
