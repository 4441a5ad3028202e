/* The hash aggregate.
 *
 * A DISTINCT measure has a finer grouping of its own, by the keys and its arguments. When the input ends, that
 * grouping's groups are fed to the measure like rows. */
#include "base/pool.h"
#include "exec/operators.h"
#include "exec/spill/groups.h"

typedef struct aggregate aggregate;

typedef struct {
    aggregate *shared;
    unsigned index;
    evaluator eval; /* For feeding DISTINCT measures. */
    group_spill_reader *distinct_reader;
} aggregate_worker;

struct aggregate {
    scan scan;
    const plan *node;
    const pipeline *input;
    grouped *groups;
    grouped **distinct;                    /* By measure; NULL for a plain one. */
    group_spill *spill, **distinct_spills; /* Of those. */
    bool has_plain_work;
    size_t fed_measure;
    aggregate_worker *workers;
    atomic_uint next_morsel;
};

static fletch_status add_distinct_rows(grouped *g, group_spill *spill, unsigned worker, evaluator *ev, const batch *in,
                                       const vec *outer_keys, const uint32_t *selected, uint32_t count,
                                       fletch_error *err) {
    const expr_list *own = &g->grouping->keys;
    size_t outer_count = g->key_count - own->count;
    vec *own_keys, *keys = arena_alloc(&ev->scratch, g->key_count * sizeof *keys);
    if (!keys) return err_nomem(err);
    TRY(eval_flat(ev, own->items, own->count, in, selected, count, &own_keys, err));
    for (size_t i = 0; i < g->key_count; i++) {
        keys[i] = i < outer_count ? outer_keys[i] : own_keys[i - outer_count];
        if (i < outer_count && selected) TRY(vec_take(&keys[i], selected, count, &ev->scratch, &keys[i], err));
    }
    bool is_spilled;
    TRY(group_spill_offer(spill, worker, ev, &(group_input){in, selected, count, keys}, &is_spilled, err));
    if (is_spilled) return FLETCH_OK;
    char **rows;
    TRY(grouped_find(g, worker, ev, keys, count, &rows, err));
    if (g->grouping->measures.count == 0) return FLETCH_OK;
    /* Its measures look their rows up by position in `in`. */
    char **by_input = selected ? arena_alloc(&ev->scratch, in->row_count * sizeof *by_input) : rows;
    if (!by_input) return err_nomem(err);
    for (uint32_t i = 0; selected && i < count; i++) by_input[selected[i]] = rows[i];
    for (size_t i = 0; i < g->grouping->measures.count; i++)
        TRY(grouped_update(g, worker, i, ev, in, selected, count, by_input, err));
    return FLETCH_OK;
}

static fletch_status consume(void *context, evaluator *ev, const batch *in, bool *has_enough UNUSED,
                             fletch_error *err) {
    const aggregate_worker *worker = context;
    const aggregate *a = worker->shared;
    const grouping *g = a->node->grouping;
    vec *keys = arena_alloc(&ev->scratch, g->keys.count * sizeof *keys);
    if (!keys) return err_nomem(err);
    char **rows = NULL;
    for (size_t i = 0; i < g->keys.count; i++) TRY(eval_expr(ev, g->keys.items[i], in, &keys[i], err));
    bool is_spilled = false;
    if (a->has_plain_work)
        TRY(group_spill_offer(a->spill, worker->index, ev, &(group_input){in, NULL, in->row_count, keys}, &is_spilled,
                              err));
    if (a->has_plain_work && !is_spilled)
        TRY(grouped_find(a->groups, worker->index, ev, keys, in->row_count, &rows, err));
    for (size_t i = 0; i < g->measures.count; i++) {
        if (is_spilled && !a->distinct[i]) continue;
        uint32_t *selected, count;
        TRY(grouped_select(ev, &g->measures.items[i].call, in, &selected, &count, err));
        if (count == 0) continue;
        TRY(a->distinct[i] ? add_distinct_rows(a->distinct[i], a->distinct_spills[i], worker->index, ev, in, keys,
                                               selected, count, err)
                           : grouped_update(a->groups, worker->index, i, ev, in, selected, count, rows, err));
    }
    return FLETCH_OK;
}

static fletch_status feed_morsel(void *context, size_t morsel, unsigned index, fletch_error *err) {
    aggregate *a = context;
    aggregate_worker *worker = &a->workers[index];
    evaluator *ev = &worker->eval;
    if (!worker->distinct_reader)
        TRY(group_spill_reader_open(a->distinct_spills[a->fed_measure], ev, &worker->distinct_reader, err));
    TRY(group_spill_reader_merge(worker->distinct_reader, morsel, err));
    for (;;) {
        TRY(env_check_cancel(ev->env, err));
        arena_reset(&ev->scratch);
        batch unique;
        char **rows;
        TRY(group_spill_reader_next(worker->distinct_reader, &unique, err));
        if (unique.row_count == 0) return FLETCH_OK;
        bool is_spilled;
        group_input input = {&unique, NULL, unique.row_count, unique.columns,
                             &a->node->grouping->measures.items[a->fed_measure]};
        TRY(group_spill_offer(a->spill, index, ev, &input, &is_spilled, err));
        if (is_spilled) continue;
        TRY(grouped_find(a->groups, index, ev, unique.columns, unique.row_count, &rows, err));
        TRY(grouped_update(a->groups, index, a->fed_measure, ev, &unique, NULL, unique.row_count, rows, err));
    }
}

static void release_workers(void *context) {
    aggregate *a = context;
    for (size_t i = 0; i < a->groups->worker_count; i++) {
        eval_release(&a->workers[i].eval);
        a->workers[i].distinct_reader = NULL;
    }
}

static fletch_status prepare(scan *s, fletch_error *err) {
    aggregate *a = (aggregate *)s;
    TRY(pipeline_run(a->input, (consumer){consume, a->workers, a->node}, sizeof *a->workers, err));
    for (a->fed_measure = 0; a->fed_measure < a->node->grouping->measures.count; a->fed_measure++) {
        grouped *distinct = a->distinct[a->fed_measure];
        if (!distinct) continue;
        size_t morsel_count;
        TRY(group_spill_seal(a->distinct_spills[a->fed_measure], &morsel_count, err));
        TRY(pool_for_each(a->input->env, morsel_count, feed_morsel, a, err));
        release_workers(a);
        grouped_release(distinct);
    }
    char **only_row; /* With no keys there is a group even if there were no rows. */
    if (a->groups->key_count == 0) TRY(grouped_find(a->groups, 0, &a->workers[0].eval, NULL, 1, &only_row, err));
    return group_spill_seal(a->spill, &s->worker_limit, err);
}

typedef struct {
    aggregate *shared;
    group_spill_reader *groups;
} aggregate_reader;

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err) {
    aggregate_reader *reader = ARENA_NEW(&ev->lasting, aggregate_reader, 1);
    if (!reader) return err_nomem(err);
    reader->shared = (aggregate *)s;
    *out = (scan_reader *)reader;
    return group_spill_reader_open(reader->shared->spill, ev, &reader->groups, err);
}

static fletch_status claim(scan_reader *opaque, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err) {
    aggregate_reader *reader = (aggregate_reader *)opaque;
    *outcome = claim_numbered(&reader->shared->next_morsel, reader->shared->scan.worker_limit, morsel);
    return *outcome == CLAIM_GRANTED ? group_spill_reader_merge(reader->groups, morsel->index, err) : FLETCH_OK;
}

static fletch_status next(scan_reader *reader, batch *out, bool *is_done, fletch_error *err) {
    TRY(group_spill_reader_next(((aggregate_reader *)reader)->groups, out, err));
    *is_done = out->row_count == 0;
    return FLETCH_OK;
}

pipeline *aggregate_pipeline(builder *b, const plan *node, const pipeline *input) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    const grouping *g = node->grouping;
    aggregate *a = BLD_NEW(b, aggregate, 1);
    *a = (aggregate){.node = node,
                     .input = input,
                     .groups = grouped_new(b, g, NULL),
                     .distinct = BLD_NEW(b, grouped *, g->measures.count),
                     .distinct_spills = BLD_NEW(b, group_spill *, g->measures.count),
                     .has_plain_work = g->measures.count == 0};
    a->spill = group_spill_new(b, a->groups, node);
    for (size_t i = 0; i < g->measures.count; i++) {
        const measure *m = &g->measures.items[i];
        if (m->distinct) a->distinct[i] = grouped_new(b, m->distinct, g);
        if (m->distinct) a->distinct_spills[i] = group_spill_new(b, a->distinct[i], node);
        /* An unfiltered DISTINCT measure meets every group later, so the input need not make them. */
        a->has_plain_work |= !m->distinct || m->call.filter;
    }
    a->workers = BLD_NEW(b, aggregate_worker, a->groups->worker_count);
    for (unsigned i = 0; i < a->groups->worker_count; i++) a->workers[i] = (aggregate_worker){a, i, eval_start(b->env)};
    bld_own(b, release_workers, a);
    pipeline *p = pipeline_new(b, node, &class, &a->scan, input->is_timed);
    p->prepare = prepare;
    return p;
}
