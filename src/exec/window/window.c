/* The window operator: sorts its input into one slab, whose rows the readers then share out. */
#include "exec/window/window.h"

#include "base/pool.h"
#include "exec/operators.h"
#include "exec/row_buffer.h"
#include "function/keys.h"

#define MORSEL_ROWS 32768

typedef struct {
    scan scan;
    const plan *node;
    query_env *env;
    row_buffer *sorted;
    size_t key_column;
    window_function *functions;
    window_slab slab;
    arena mem;
    atomic_uint next_morsel;
} window_scan;

static fletch_status prepare_function(void *context, size_t i, unsigned worker UNUSED, fletch_error *err) {
    window_scan *w = context;
    evaluator ev = eval_start(w->env);
    void *cursor = NULL;
    fletch_status status =
        window_prepare(&(window_task){&w->functions[i], &w->slab, &w->slab.indexes[i], &ev, &ev.lasting, &cursor, err});
    eval_release(&ev);
    return status;
}

static fletch_status prepare(scan *s, fletch_error *err) {
    window_scan *w = (window_scan *)s;
    window_slab *slab = &w->slab;
    TRY(row_buffer_fill(w->sorted, err));
    if (w->sorted->row_count > SLAB_MAX_ROWS) return err_nomem(err);
    uint32_t count = slab->row_count = (uint32_t)w->sorted->row_count;
    if (!count) return FLETCH_OK;
    for (size_t i = 0; i < w->sorted->values.count; i++) {
        TRY(vec_reserve(w->sorted->values.items[i]->type, count, &w->mem, &slab->columns[i], err));
        for (const batch *b = w->sorted->batches; b < w->sorted->batches + w->sorted->batch_count; b++)
            TRY(vec_append(&b->columns[i], 0, b->row_count, &slab->columns[i], &w->mem, err));
    }
    row_buffer_drop_batches(w->sorted);
    uint32_t **starts[] = {&slab->partition_starts, &slab->peer_starts},
             *counts[] = {&slab->partition_count, &slab->peer_count};
    for (size_t k = 0; k < 2; k++) {
        const str *keys = slab->columns[w->key_column + k].data;
        if (!(*starts[k] = ARENA_ARRAY(&w->mem, uint32_t, count + 1))) return err_nomem(err);
        for (uint32_t row = 0; row < count; row++)
            if (!row || !str_equal(&keys[row - 1], &keys[row])) (*starts[k])[(*counts[k])++] = row;
        (*starts[k])[*counts[k]] = count;
    }
    s->worker_limit = (count + MORSEL_ROWS - 1) / MORSEL_ROWS;
    return pool_for_each(w->env, w->node->outputs.count, prepare_function, w, err);
}

typedef struct {
    window_scan *shared;
    evaluator *eval;
    uint32_t next_row, end_row;
    void *cursors[];
} window_reader;

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err) {
    window_scan *w = (window_scan *)s;
    window_reader *reader =
        arena_alloc_zeroed(&ev->lasting, 1, sizeof *reader + w->node->outputs.count * sizeof(void *));
    if (!reader) return err_nomem(err);
    *reader = (window_reader){w, ev};
    *out = (scan_reader *)reader;
    return FLETCH_OK;
}

static fletch_status claim(scan_reader *opaque, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err UNUSED) {
    window_reader *reader = (window_reader *)opaque;
    *outcome = claim_numbered(&reader->shared->next_morsel, MAX(reader->shared->scan.worker_limit, 1), morsel);
    reader->next_row = morsel->index * MORSEL_ROWS;
    reader->end_row = MIN(reader->next_row + MORSEL_ROWS, reader->shared->slab.row_count);
    return FLETCH_OK;
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    window_reader *reader = (window_reader *)opaque;
    window_scan *w = reader->shared;
    arena *mem = &reader->eval->scratch;
    uint32_t count = MIN(reader->end_row - reader->next_row, w->env->settings.batch_rows);
    if ((*is_done = count == 0)) return FLETCH_OK;
    *out = (batch){count, w->node->produced.count, ARENA_NEW(mem, vec, w->node->produced.count)};
    if (!out->columns) return err_nomem(err);
    window_batch rows;
    TRY(window_batch_of(&w->slab, reader->next_row, count, mem, &rows, err));
    for (size_t i = 0; i < w->node->passed.count; i++) {
        TRY(vec_reserve(w->slab.columns[i].type, count, mem, &out->columns[i], err));
        TRY(vec_append(&w->slab.columns[i], rows.first, count, &out->columns[i], mem, err));
    }
    for (size_t i = 0; i < w->node->outputs.count; i++)
        TRY(window_evaluate(&(window_task){&w->functions[i], &w->slab, &w->slab.indexes[i], reader->eval,
                                           &reader->eval->lasting, &reader->cursors[i], err},
                            &rows, &out->columns[w->node->passed.count + i]));
    reader->next_row += count;
    return FLETCH_OK;
}

static void release(void *context) {
    window_scan *w = context;
    for (size_t i = 0; i < w->node->outputs.count; i++) arena_release(&w->slab.indexes[i].mem);
    arena_release(&w->mem);
}

pipeline *window_pipeline(builder *b, const plan *node, pipeline *input) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    if (node->window->is_streamed) return limit_pipeline(b, node, input);
    pipeline_need_all_rows(input);
    window_scan *w = BLD_NEW(b, window_scan, 1);
    size_t count = node->outputs.count;
    *w = (window_scan){
        .node = node, .env = b->env, .functions = BLD_NEW(b, window_function, count), .mem = {b->env->budget}};
    w->slab.indexes = BLD_NEW(b, window_index, count);
    plan *sort = plan_new(b, PLAN_SORT, NULL);
    sort->exprs = node->exprs;
    sort->orders = node->orders;
    for (size_t i = 0; i < node->passed.count; i++) LIST_PUSH(b, &sort->passed, node->passed.items[i]);
    for (size_t i = 0; i < count; i++) {
        w->functions[i] =
            window_function_of(b, &node->window->calls.items[i], node->outputs.items[i]->type, &sort->passed);
        w->slab.indexes[i].mem.budget = b->env->budget;
    }
    w->key_column = sort->passed.count;
    size_t key_counts[] = {node->window->partition_count, node->written_key_count};
    for (size_t i = 0; i < 2; i++)
        LIST_PUSH(b, &sort->passed,
                  key_counts[i] ? expr_sort_key(b, node->exprs.items, NULL, key_counts[i]) : expr_text(b, SLICE("")));
    expr_list columns = {0};
    for (size_t i = 0; i < sort->passed.count; i++)
        LIST_PUSH(b, &columns, expr_column(b, (uint32_t)i, sort->passed.items[i]->type, SLICE("")));
    w->sorted = row_buffer_new(b, sort_pipeline(b, sort, input), NULL, columns, true);
    w->slab.columns = BLD_NEW(b, vec, columns.count);
    bld_own(b, release, w);
    pipeline *p = pipeline_new(b, node, &class, &w->scan, input->is_timed);
    p->prepare = prepare;
    return p;
}
