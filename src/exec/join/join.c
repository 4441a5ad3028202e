/* A join's pipeline. Right rows that depend on whether any left row matched come from a source of their own, after
 * the last left row. */
#include "exec/join/spilled.h"
#include "exec/operators.h"
#include "plan/walk.h"

#define BATCHES_PER_MORSEL 16

typedef struct {
    scan scan;
    join_probe *probe;
    atomic_uint next_morsel;
} right_scan;

typedef struct {
    right_scan *shared;
    evaluator *eval;
    uint64_t next_row, end_row;
} right_reader;

static fletch_status prepare(scan *s, fletch_error *err) {
    join_probe *probe = ((right_scan *)s)->probe;
    const query_env *env = probe->table->rows->input->env;
    s->worker_limit = probe->table->row_count / (BATCHES_PER_MORSEL * env->settings.batch_rows) + 1;
    probe->is_matched = mem_alloc_zeroed(env->budget, probe->table->row_count);
    return probe->is_matched ? FLETCH_OK : err_nomem(err);
}

DEFINE_OPEN_READER(right_reader)

static fletch_status claim(scan_reader *opaque, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err UNUSED) {
    right_reader *reader = (right_reader *)opaque;
    uint64_t morsel_rows = (uint64_t)BATCHES_PER_MORSEL * reader->eval->env->settings.batch_rows;
    *outcome = claim_numbered(&reader->shared->next_morsel, reader->shared->scan.worker_limit, morsel);
    reader->next_row = morsel->index * morsel_rows;
    reader->end_row = MIN(reader->next_row + morsel_rows, reader->shared->probe->table->row_count);
    return FLETCH_OK;
}

fletch_status join_right_rows(const join_probe *probe, evaluator *ev, uint64_t *next_row, uint64_t end_row, batch *out,
                              fletch_error *err) {
    const expr_list *passed = &probe->node->passed;
    arena *mem = &ev->scratch;
    uint32_t capacity = ev->env->settings.batch_rows, *rows = arena_alloc(mem, capacity * sizeof *rows), count = 0;
    bool wants_matched = probe->node->join->kind == JOIN_RIGHT_SEMI;
    *out = (batch){0, passed->count, ARENA_NEW(mem, vec, passed->count)};
    if (!rows || !out->columns) return err_nomem(err);
    for (; count < capacity && *next_row < end_row; ++*next_row) {
        rows[count] = (uint32_t)*next_row;
        count += atomic_load_explicit(&probe->is_matched[*next_row], memory_order_relaxed) == wants_matched;
    }
    out->row_count = count;
    for (size_t i = 0; i < passed->count; i++) {
        size_t column = passed->items[i]->column;
        if (column < probe->left_count)
            TRY(vec_alloc_null(passed->items[i]->type, mem, &out->columns[i], err));
        else
            out->columns[i] = probe_right_column(probe->table, column - probe->left_count, rows,
                                                 probe->node->join->kind == JOIN_FULL);
    }
    return FLETCH_OK;
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    right_reader *reader = (right_reader *)opaque;
    if ((*is_done = reader->next_row >= reader->end_row)) return FLETCH_OK;
    return join_right_rows(reader->shared->probe, reader->eval, &reader->next_row, reader->end_row, out, err);
}

static void release(void *probe) { mem_free((void *)((join_probe *)probe)->is_matched); }

static pipeline *add_right_rows(builder *b, join_probe *probe, pipeline *left) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    right_scan *s = BLD_NEW(b, right_scan, 1);
    s->probe = probe;
    bld_own(b, release, probe);
    pipeline **inputs = BLD_NEW(b, pipeline *, 2);
    inputs[0] = left;
    inputs[1] = pipeline_new(b, probe->node, &class, &s->scan, left->is_timed);
    inputs[1]->prepare = prepare;
    return concat_pipeline(b, NULL, inputs, 2, true);
}

static void note_checked(const expr *column, void *is_checked) { ((bool *)is_checked)[column->column] = true; }

const bool *join_checked_columns(builder *b, const plan *node, size_t left_count) {
    bool *is_checked = BLD_NEW(b, bool, left_count + node->join->stored.count);
    for (size_t i = 0; i < node->exprs.count; i++) expr_visit_columns(node->exprs.items[i], note_checked, is_checked);
    return is_checked;
}

bool join_gives_right_at_end(join_kind kind) { return join_keeps_right(kind) || kind == JOIN_RIGHT_SEMI; }

fletch_status join_fail_second_match(fletch_error *err) {
    err_fill(err, FLETCH_VALUE, "a subquery that stands for one value gave more than one row");
    return err_hint(err, "add LIMIT 1, or use an aggregate such as any_value");
}

pipeline *join_pipeline(builder *b, exec_scope *scope, const plan *node) {
    size_t left_count = node->input->produced.count;
    join_table *table = join_table_of(b, scope, node);
    stream_op op =
        spilled_join_operator(b, (join_probe){node, table, left_count, join_checked_columns(b, node, left_count)});
    pipeline *left = pipeline_build(b, scope, node->input);
    LIST_PUSH(b, &left->preparations, (preparation){join_table_build, table});
    LIST_PUSH(b, &left->operators, op);
    return join_gives_right_at_end(node->join->kind) ? add_right_rows(b, op.shared, left) : left;
}
