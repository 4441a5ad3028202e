#include "exec/pipeline.h"

#include "base/machine.h"
#include "base/pool.h"

/* One for each operator, and a last one for the consumer. */
typedef struct {
    evaluator eval;
    uint64_t next_row;
    batch input;
    bool has_more;
} stage;

struct lane {
    const pipeline *pipeline;
    evaluator source_eval;
    scan_reader *reader;
    morsel_id morsel;
    stage stages[];
};

fletch_status lane_open(const pipeline *p, lane **out, fletch_error *err) {
    lane *l = *out = mem_alloc_zeroed(p->env->budget, sizeof *l + (p->operators.count + 1) * sizeof(stage));
    if (!l) return err_nomem(err);
    l->pipeline = p;
    l->source_eval = eval_start(p->env);
    for (size_t i = 0; i <= p->operators.count; i++) l->stages[i].eval = eval_start(p->env);
    return p->class->open_reader(p->scan, &l->source_eval, &l->reader, err);
}

void lane_close(lane *l) {
    if (!l) return;
    for (size_t i = 0; i <= l->pipeline->operators.count; i++) eval_release(&l->stages[i].eval);
    eval_release(&l->source_eval);
    mem_free(l);
}

static uint64_t start_clock(const lane *l) { return l->pipeline->is_timed ? machine_monotonic_ns() : 0; }

static void charge(const lane *l, const plan *node, uint64_t started_ns, uint32_t row_count) {
    if (!l->pipeline->is_timed || !node) return;
    node->counters->time_ns += machine_monotonic_ns() - started_ns;
    node->counters->row_count += row_count;
}

fletch_status lane_claim(lane *l, uint32_t last_part, morsel_id *morsel, claim_outcome *outcome, fletch_error *err) {
    uint64_t started_ns = start_clock(l);
    *outcome = CLAIM_NONE_LEFT;
    fletch_status status = l->pipeline->class->claim(l->reader, last_part, morsel, outcome, err);
    l->morsel = *morsel;
    for (size_t i = 0; i < l->pipeline->operators.count; i++) l->stages[i].has_more = false;
    if (!l->pipeline->only_relays) charge(l, l->pipeline->node, started_ns, 0);
    return status;
}

static void enter_stage(const lane *l, stage *here, const batch *in) {
    here->input = *in;
    here->input.morsel = l->morsel;
    here->input.first_row = here->next_row;
    here->next_row += in->row_count;
}

static fletch_status read_source(lane *l, batch *out, bool *is_done, fletch_error *err) {
    uint64_t started_ns = start_clock(l);
    arena_reset(&l->source_eval.scratch);
    TRY(l->pipeline->class->next(l->reader, out, is_done, err));
    if (*is_done) out->row_count = 0;
    charge(l, l->pipeline->node, l->pipeline->only_relays ? start_clock(l) : started_ns, out->row_count);
    return FLETCH_OK;
}

/* Goes on from the last operator that has more to give, or else from the source. */
fletch_status lane_next(lane *l, batch *out, bool *is_done, fletch_error *err) {
    TRY(env_check_cancel(l->pipeline->env, err));
    size_t count = l->pipeline->operators.count, at = count;
    while (at > 0 && !l->stages[at - 1].has_more) at--;
    *out = (batch){0};
    *is_done = false;
    if (at == 0)
        TRY(read_source(l, out, is_done, err));
    else
        at--;
    for (; at < count && (out->row_count || l->stages[at].has_more); at++) {
        stage *here = &l->stages[at];
        const stream_op *op = &l->pipeline->operators.items[at];
        if (!here->has_more) enter_stage(l, here, out);
        uint64_t started_ns = start_clock(l);
        arena_reset(&here->eval.scratch);
        *out = (batch){0};
        TRY(op->process(op, &here->eval, &here->input, out, &here->has_more, err));
        charge(l, op->node, started_ns, out->row_count);
    }
    return FLETCH_OK;
}

fletch_status lane_step(lane *l, const consumer *target, bool *is_done, fletch_error *err) {
    batch rows;
    TRY(lane_next(l, &rows, is_done, err));
    if (rows.row_count == 0) return FLETCH_OK;
    stage *last = &l->stages[l->pipeline->operators.count];
    enter_stage(l, last, &rows);
    uint64_t started_ns = start_clock(l);
    arena_reset(&last->eval.scratch);
    last->eval.loan = l->source_eval.loan;
    TRY(target->consume(target->context, &last->eval, &last->input, is_done, err));
    charge(l, target->node, started_ns, 0);
    return FLETCH_OK;
}

evaluator *lane_consumer_evaluator(lane *l) { return &l->stages[l->pipeline->operators.count].eval; }

/* No lane is open yet, so the pipeline can still change. */
static fletch_status let_operators_take_over(pipeline *p, fletch_error *err) {
    for (size_t passed_count = 0; passed_count < p->operators.count;) {
        const stream_op *op = &p->operators.items[passed_count];
        const pipeline *replacement = NULL;
        pipeline before = *p;
        before.prepare = NULL;
        before.preparations.count = 0;
        before.operators.count = passed_count++;
        pipeline_need_all_rows(&before);
        if (op->take_over) TRY(op->take_over(op, &before, &replacement, err));
        if (!replacement) continue;
        *p = (pipeline){p->env,
                        p->is_timed,
                        op->node,
                        replacement->class,
                        replacement->scan,
                        .reads_tables = p->reads_tables,
                        .operators = {p->operators.items + passed_count, p->operators.count - passed_count}};
        passed_count = 0;
    }
    return FLETCH_OK;
}

fletch_status pipeline_prepare(const pipeline *p, fletch_error *err) {
    for (size_t i = p->preparations.count; i-- > 0;)
        TRY(p->preparations.items[i].run(p->preparations.items[i].context, err));
    if (p->prepare) TRY(p->prepare(p->scan, err));
    return let_operators_take_over((pipeline *)p, err);
}

/* A second worker on a live pipe would block reading it, while rows wait or after a limit is reached. */
unsigned pipeline_worker_count(const pipeline *p) {
    return p->is_live ? 1 : (unsigned)MAX(MIN(p->scan->worker_limit, p->env->settings.thread_count), 1);
}

typedef struct {
    lane *lane;
    morsel_id failed_morsel;
    fletch_error failure;
    unsigned waited_rounds;
} runner;

typedef struct {
    const pipeline *pipeline;
    consumer target;
    size_t context_bytes;
    _Atomic uint32_t last_part;
    atomic_bool has_failed;
    atomic_bool is_abandoned; /* A morsel can take long, when it calls a user's function. */
    runner runners[];
} whole_run;

/* After bad data the earlier morsels still run, so that the error is the input's first, whatever the threads do. */
static fletch_status run_morsel(void *context, unsigned worker, bool *is_done, fletch_error *err) {
    whole_run *run = context;
    runner *own = &run->runners[worker];
    if (!own->lane) TRY(lane_open(run->pipeline, &own->lane, err));
    morsel_id morsel = {0};
    claim_outcome outcome;
    consumer target = run->target;
    target.context = (char *)target.context + worker * run->context_bytes;
    uint32_t last_part = run->last_part;
    fletch_status status = lane_claim(own->lane, last_part, &morsel, &outcome, err);
    for (bool has_ended = outcome != CLAIM_GRANTED; status == FLETCH_OK && !has_ended && !run->is_abandoned;)
        status = lane_step(own->lane, &target, &has_ended, err);
    /* With no failure to stop at, a refusal means that the other workers must first finish their morsels. */
    if (status == FLETCH_OK && outcome == CLAIM_REFUSED && !run->has_failed) {
        pool_pause(&own->waited_rounds);
        return FLETCH_OK;
    }
    own->waited_rounds = 0;
    if (status != FLETCH_OK) run->has_failed = true;
    if (status == FLETCH_HOST) run->is_abandoned = true;
    *is_done = outcome != CLAIM_GRANTED || run->is_abandoned;
    if (*is_done || (status != FLETCH_DATA && status != FLETCH_VALUE)) return status;
    if (own->failure.status == FLETCH_OK || morsel_comes_before(morsel, own->failed_morsel))
        *own = (runner){own->lane, morsel, *err};
    *is_done = morsel.part == 0;
    while (morsel.part && morsel.part <= last_part &&
           !atomic_compare_exchange_weak(&run->last_part, &last_part, morsel.part - 1))
        continue;
    return FLETCH_OK;
}

static fletch_status first_failure(const whole_run *run, unsigned worker_count, fletch_error *err) {
    const runner *first = NULL;
    for (const runner *r = run->runners; r < run->runners + worker_count; r++)
        if (r->failure.status != FLETCH_OK && (!first || morsel_comes_before(r->failed_morsel, first->failed_morsel)))
            first = r;
    if (first) *err = first->failure;
    return first ? err->status : FLETCH_OK;
}

fletch_status pipeline_run(const pipeline *p, consumer target, size_t context_bytes, fletch_error *err) {
    TRY(pipeline_prepare(p, err));
    unsigned worker_count = pipeline_worker_count(p);
    whole_run *run = mem_alloc_zeroed(p->env->budget, sizeof *run + worker_count * sizeof(runner));
    if (!run) return err_nomem(err);
    *run = (whole_run){p, target, context_bytes, UINT32_MAX};
    fletch_status status = pool_repeat(p->env, worker_count, run_morsel, run, err);
    if (status == FLETCH_OK) status = first_failure(run, worker_count, err);
    for (unsigned i = 0; i < worker_count; i++) lane_close(run->runners[i].lane);
    mem_free(run);
    return status;
}
