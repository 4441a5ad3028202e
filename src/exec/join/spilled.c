/* Deals both sides of a join out to parts on disk, and plans the join of one part. */
#include "exec/join/spilled.h"

#include "exec/operators.h"
#include "plan/walk.h"

/* About what indexing takes for a row, beside a copy of its key. */
#define INDEX_ROW_BYTES 24
#define INEQUALITY_ROW_BYTES 80

static bool has_right_places(const plan_join *join) {
    return join->is_asof || (join->keeps_order && join_gives_right(join->kind));
}

static fletch_status eval_places(evaluator *ev, const batch *in, vec *out, fletch_error *err) {
    return eval_expr(ev, &(expr){EXPR_ROW_ORDER, type_of(TYPE_HUGEINT)}, in, out, err);
}

/* The same rows, with room for the columns that `parts` has after theirs. */
static fletch_status widen(const spill_parts *parts, const batch *in, arena *scratch, batch *out, fletch_error *err) {
    *out = *in;
    out->column_count = parts->columns.count;
    if (!(out->columns = ARENA_NEW(scratch, vec, out->column_count))) return err_nomem(err);
    for (size_t i = 0; i < in->column_count; i++) out->columns[i] = in->columns[i];
    return FLETCH_OK;
}

fletch_status spilled_add_right(const plan_join *join, spill_parts *parts, unsigned worker, const batch *rows,
                                arena *scratch, fletch_error *err) {
    vec *keys = ARENA_NEW(scratch, vec, join->key_count);
    if (!keys) return err_nomem(err);
    for (size_t i = 0; i < join->key_count; i++) keys[i] = rows->columns[join->terms.items[i].stored];
    return spill_parts_add(parts, worker, rows, keys, scratch, err);
}

fletch_status spilled_add_left(const spilled_join *join, spill_parts *parts, unsigned worker, const batch *rows,
                               arena *scratch, fletch_error *err) {
    const plan_join *whole = join->whole->join;
    vec *keys = ARENA_NEW(scratch, vec, whole->key_count);
    if (!keys) return err_nomem(err);
    for (size_t i = 0; i < whole->key_count; i++) keys[i] = rows->columns[whole->terms.items[i].left->column];
    return spill_parts_add(parts, worker, rows, keys, scratch, err);
}

static fletch_status take_right(void *context, unsigned worker, evaluator *ev, const batch *in, fletch_error *err) {
    spilled_right *right = context;
    const plan_join *join = right->join;
    for (uint32_t row = 0; join->is_null_aware && row < in->row_count && !right->has_null_key; row++)
        if (vec_is_null(&in->columns[join->terms.items[0].stored], row)) right->has_null_key = true;
    batch rows;
    TRY(widen(right->parts, in, &ev->scratch, &rows, err));
    if (has_right_places(join)) TRY(eval_places(ev, in, &rows.columns[in->column_count], err));
    return spilled_add_right(join, right->parts, worker, &rows, &ev->scratch, err);
}

spilled_right *spilled_right_new(builder *b, join_table *table) {
    const plan_join *join = table->join;
    expr_list columns = {0};
    for (size_t i = 0; i < join->stored.count; i++) LIST_PUSH(b, &columns, join->stored.items[i]);
    if (has_right_places(join)) spill_add_column(b, &columns, type_of(TYPE_HUGEINT));
    spill_split split = {&table->index.shape, join->key_count ? spill_part_count(b->env) : 1};
    spilled_right *right = BLD_NEW(b, spilled_right, 1);
    *right = (spilled_right){spill_parts_new(b, table->rows->store, split, columns), join,
                             INDEX_ROW_BYTES + split.keys->size_bytes +
                                 INEQUALITY_ROW_BYTES * (join->terms.count - join->key_count)};
    table->rows->overflow = (row_overflow){take_right, right, right->index_row_bytes};
    return right;
}

/* One use of the table. In a recursion there is one for each round. */
typedef struct {
    join_probe probe; /* First, since the operator's `shared` is that too. */
    arena mem;
    spilled_join join;
    bool is_timed;
    pipeline *source;
    struct left_worker {
        void *shared;
        unsigned index;
    } * workers;
} takeover;

static fletch_status take_left(void *context, evaluator *ev, const batch *in, bool *has_enough UNUSED,
                               fletch_error *err) {
    const struct left_worker *worker = context;
    const takeover *t = worker->shared;
    const plan_join *join = t->probe.node->join;
    batch rows;
    TRY(widen(t->join.left, in, &ev->scratch, &rows, err));
    vec *next = rows.columns + t->probe.left_count;
    uint32_t *admitted = NULL, count = in->row_count;
    if (join->gates.count) {
        expr all = {EXPR_AND, type_of(TYPE_BOOLEAN), .args = join->gates.items, .arg_count = join->gates.count};
        if (!(admitted = arena_alloc(&ev->scratch, (count + 64) * sizeof *admitted))) return err_nomem(err);
        TRY(eval_filter(ev, &all, in, admitted, &count, err));
    }
    for (const join_term *term = join->terms.items; term < join->terms.items + join->key_count; term++)
        if (term->left->kind != EXPR_COLUMN) TRY(spill_values(ev, term->left, in, admitted, count, next++, err));
    if (admitted) TRY(spill_flags(ev, in, admitted, count, next++, err));
    if (join->keeps_order) TRY(eval_places(ev, in, next, err));
    return spilled_add_left(&t->join, t->join.left, worker->index, &rows, &ev->scratch, err);
}

/* A copy of the join whose keys and gates are columns, which it adds to `left`. */
static plan_join *read_keys_from_columns(builder *b, const plan_join *original, expr_list *left) {
    plan_join *join = BLD_NEW(b, plan_join, 1);
    *join = *original;
    join->terms.items = BLD_NEW(b, join_term, join->terms.count);
    for (size_t i = 0; i < join->terms.count; i++) {
        join_term *term = &join->terms.items[i];
        *term = original->terms.items[i];
        if (i < join->key_count && term->left->kind != EXPR_COLUMN)
            term->left = spill_add_column(b, left, term->left->type);
    }
    join->gates = (expr_list){0};
    if (original->gates.count) LIST_PUSH(b, &join->gates, spill_add_column(b, left, type_of(TYPE_BOOLEAN)));
    return join;
}

static void pass_on(builder *b, plan *node, expr *column) {
    LIST_PUSH(b, &node->passed, column);
    spill_add_column(b, &node->produced, column->type);
}

static plan *plan_partial(builder *b, const plan *whole, expr *number) {
    static const join_kind only_matches[] = {[JOIN_INNER] = JOIN_INNER,
                                             [JOIN_LEFT] = JOIN_INNER,
                                             [JOIN_SINGLE] = JOIN_INNER,
                                             [JOIN_FULL] = JOIN_RIGHT,
                                             [JOIN_RIGHT] = JOIN_RIGHT,
                                             [JOIN_SEMI] = JOIN_SEMI,
                                             [JOIN_ANTI] = JOIN_SEMI,
                                             [JOIN_MARK] = JOIN_SEMI,
                                             [JOIN_RIGHT_SEMI] = JOIN_RIGHT_SEMI,
                                             [JOIN_RIGHT_ANTI] = JOIN_RIGHT_ANTI};
    plan *partial = plan_new(b, PLAN_JOIN, NULL);
    partial->join = BLD_NEW(b, plan_join, 1);
    *partial->join = *whole->join;
    partial->join->kind = only_matches[whole->join->kind];
    partial->exprs = whole->exprs;
    pass_on(b, partial, number);
    for (size_t i = 0; i < whole->passed.count; i++) pass_on(b, partial, whole->passed.items[i]);
    return partial;
}

/* In memory, the matches of a left row come in the order of the first inequality, and then of the right side. */
static void pass_order(builder *b, plan *whole, expr *left_place, expr_list right) {
    const plan_join *join = whole->join;
    pass_on(b, whole, left_place);
    if (!join_gives_right(join->kind)) return;
    assert(right.items); /* The last is the place. */
    if (join->terms.count > join->key_count) pass_on(b, whole, right.items[join->terms.items[join->key_count].stored]);
    pass_on(b, whole, right.items[right.count - 1]);
}

/* Returns the columns that are written of a left row. */
static expr_list plan_joins(builder *b, const join_probe *probe, spilled_join *out) {
    const plan *node = probe->node;
    expr_list left = {0}, old_right = {0}, new_right = {0}, stored = out->right->parts->columns;
    for (size_t i = 0; i < probe->left_count; i++) spill_add_column(b, &left, node->input->produced.items[i]->type);
    plan *whole = out->whole = plan_new(b, PLAN_JOIN, NULL);
    whole->join = read_keys_from_columns(b, node->join, &left);
    whole->join->stored = stored;
    whole->counters = node->counters;
    expr *left_place = node->join->keeps_order ? spill_add_column(b, &left, type_of(TYPE_HUGEINT)) : NULL;
    for (size_t i = 0; i < stored.count; i++) {
        const expr *column = stored.items[i];
        LIST_PUSH(b, &old_right, expr_column(b, (uint32_t)(probe->left_count + i), column->type, column->name));
        LIST_PUSH(b, &new_right, expr_column(b, (uint32_t)(left.count + 1 + i), column->type, column->name));
    }
    for (size_t i = 0; i < node->exprs.count; i++)
        LIST_PUSH(b, &whole->exprs, expr_substitute(b, node->exprs.items[i], old_right, new_right));
    if (left_place) pass_order(b, whole, left_place, new_right);
    out->order_count = whole->passed.count;
    for (size_t i = 0; i < node->passed.count; i++)
        pass_on(b, whole, expr_substitute(b, node->passed.items[i], old_right, new_right));
    if (node->join->kind == JOIN_MARK) spill_add_column(b, &whole->produced, type_of(TYPE_BOOLEAN));
    out->partial = plan_partial(b, whole, expr_column(b, (uint32_t)left.count, type_of(TYPE_UINTEGER), SLICE("row")));
    out->is_checked = join_checked_columns(b, whole, left.count + 1);
    return left;
}

pipeline *spilled_sort(builder *b, const plan *node, const pipeline *input, expr_list columns, expr_list keys,
                       size_t first_passed) {
    plan *sort = plan_new(b, PLAN_SORT, NULL);
    sort->exprs = keys;
    sort->orders = BLD_NEW(b, sort_order, keys.count);
    sort->counters = node->counters;
    for (size_t i = first_passed; i < columns.count; i++)
        pass_on(b, sort, expr_column(b, (uint32_t)i, columns.items[i]->type, columns.items[i]->name));
    return sort_pipeline(b, sort, input);
}

static void plan_takeover(builder *b, void *context) {
    takeover *t = context;
    const plan *node = t->probe.node;
    const plan_join *join = node->join;
    t->join.right = t->probe.table->spilled;
    expr_list left = plan_joins(b, &t->probe, &t->join);
    spill_split split = t->join.right->parts->split;
    /* With no key, each worker can take its own left rows past all the right ones, unless those need to hear of it. */
    if (!join->key_count && !join->is_asof && !join_gives_right_at_end(join->kind))
        split.part_count = MIN(b->env->settings.thread_count, spill_part_count(b->env));
    t->join.left = spill_parts_new(b, spill_store_new(b, node), split, left);
    t->workers = BLD_NEW(b, struct left_worker, b->env->settings.thread_count);
    for (unsigned i = 0; i < b->env->settings.thread_count; i++) t->workers[i] = (struct left_worker){t, i};
    t->source = spilled_join_pipeline(b, &t->join, t->is_timed);
    expr_list columns = t->join.whole->produced, keys = {columns.items, t->join.order_count};
    if (keys.count) t->source = spilled_sort(b, node, t->source, columns, keys, keys.count);
}

static fletch_status take_over(const stream_op *op, const pipeline *before, const pipeline **replacement,
                               fletch_error *err) {
    takeover *t = op->shared;
    if (!t->probe.table->rows->is_spilled) return FLETCH_OK;
    t->is_timed = before->is_timed;
    TRY(bld_run(&t->mem, before->env, plan_takeover, t, err));
    TRY(pipeline_run(before, (consumer){take_left, t->workers, op->node}, sizeof *t->workers, err));
    TRY(spill_parts_flush_all(t->join.left, err));
    *replacement = t->source;
    return pipeline_prepare(t->source, err);
}

static void release(void *t) { arena_release(&((takeover *)t)->mem); }

stream_op spilled_join_operator(builder *b, join_probe probe) {
    takeover *t = BLD_NEW(b, takeover, 1);
    *t = (takeover){probe, {b->env->budget}};
    bld_own(b, release, t);
    return (stream_op){probe_process, probe.node, t, take_over};
}
