/* Chooses how each call is computed, and does what all methods have in common. */
#include <stdlib.h>

#include "exec/window/window.h"
#include "function/aggregate/quantile.h"
#include "function/aggregate/tally.h"
#include "function/keys.h"

static bool is_named(const agg_call *call, const char *name) {
    return !(call->function->flags & AGG_USER) && fn_has_name(call->function->names, slice_of(name));
}

static const window_method *aggregate_method(const agg_call *call) {
    if (quantile_pick_count(call)) return &quantile_method;
    if (is_named(call, "count")) return call->is_distinct ? &distinct_count_method : &count_method;
    if (is_named(call, "mode") && call->arg_count == 1) return &mode_method;
    if (is_named(call, "approx_top_k")) return &most_frequent_method;
    if (is_named(call, "entropy")) return &entropy_method;
    if (call->class->update == tally_update) return &counted_method;
    if (quantile_is_deviation(call)) return &deviation_method;
    if (call->is_distinct) {
        bool fits_tree = call->class->merge_keeps_source && !(call->function->flags & AGG_ORDERED);
        return fits_tree ? &distinct_tree_method : &distinct_recompute_method;
    }
    if (is_named(call, "sum") &&
        (call->args[0]->type->layout == LAYOUT_I32 || call->args[0]->type->layout == LAYOUT_I64))
        return &sum_method;
    return call->class->merge_keeps_source ? &state_tree_method : &recompute_method;
}

static const window_method *method_of(const window_call *call) {
    if (call->kind == WINDOW_AGGREGATE) return aggregate_method(call->aggregate);
    if (call->arg_order) return &ordered_method;
    if (call->kind < WINDOW_LAG) return &ranking_method;
    return call->kind < WINDOW_FILL ? &shift_method : call->kind == WINDOW_FILL ? &fill_method : &nth_value_method;
}

static expr *store(builder *b, expr *e, void *context) {
    expr_list *stored = context;
    if (expr_is_constant(e)) return e;
    size_t at = 0;
    while (at < stored->count && (!expr_equal(stored->items[at], e) || expr_is_volatile(e))) at++;
    if (at == stored->count) LIST_PUSH(b, stored, e);
    return expr_column(b, (uint32_t)at, e->type, e->name);
}

window_function window_function_of(builder *b, const window_call *call, const type *t, expr_list *stored) {
    window_function f = {*call, t, method_of(call)};
    const window_method *m = f.method;
    f.call.args = (expr_list){0};
    for (size_t i = 0; i < call->args.count; i++) {
        expr *arg = call->args.items[i];
        /* A filter may be what keeps an argument from failing. */
        if (call->filter && arg->kind > EXPR_COLUMN && !expr_is_harmless(arg))
            arg = expr_case(b, (expr *[]){call->filter, arg, expr_null(b, arg->type)}, 3);
        LIST_PUSH(b, &f.call.args, arg);
    }
    if (m->slides && f.call.args.count) f.identity = f.call.args.items[0];
    if (m == &ordered_method) f.identity = call->arg_order;
    if (m == &distinct_tree_method || m == &distinct_recompute_method)
        f.identity = expr_sort_key(b, f.call.args.items, NULL, f.call.args.count);
    if (call->kind == WINDOW_AGGREGATE && call->args.count)
        f.call.ignores_nulls = f.identity == f.call.args.items[0] || m == &count_method || m == &sum_method ||
                               is_named(call->aggregate, "string_agg");
    f.call.ignores_nulls |= call->kind == WINDOW_FILL;
    if (f.identity) f.identity = store(b, f.identity, stored);
    window_call_map(b, &f.call, store, stored);
    return f;
}

bool window_needs_peers(const window_function *function) {
    const window_call *call = &function->call;
    if (function->method->by_rows) return call->kind >= WINDOW_RANK && call->kind <= WINDOW_CUME_DIST;
    return call->exclusion > EXCLUDE_CURRENT_ROW ||
           (call->unit != FRAME_ROWS && (call->start.kind != BOUND_UNBOUNDED || call->end.kind != BOUND_UNBOUNDED));
}

static fletch_status find_taken_rows(const window_task *t) {
    const window_call *call = &t->function->call;
    window_index *index = t->index;
    uint32_t row_count = index->taken_count = t->slab->row_count, count = 0;
    const vec *filter = call->filter ? window_operand(t, call->filter) : NULL;
    const vec *value = call->ignores_nulls ? window_operand(t, call->args.items[0]) : NULL;
    const vec *key = call->kind == WINDOW_FILL ? window_operand(t, call->range_key) : NULL;
    if (!filter && !key && !(value && value->has_nulls)) return FLETCH_OK;
    uint32_t *rows = ARENA_ARRAY(&index->mem, uint32_t, row_count + 1);
    uint32_t *before = ARENA_ARRAY(&index->mem, uint32_t, row_count + 1);
    if (!rows || !before) return err_nomem(t->err);
    for (uint32_t row = 0; row < row_count; row++) {
        before[row] = count;
        rows[count] = row;
        count += (!value || !vec_is_null(value, row)) && (!key || window_is_finite(key, row)) &&
                 (!filter || (!vec_is_null(filter, row) && VEC_AT(filter, uint8_t, row)));
    }
    before[row_count] = index->taken_count = count;
    index->taken_rows = rows;
    index->taken_before = before;
    return FLETCH_OK;
}

static fletch_status make_order_argument(const window_task *t, vec *out) {
    const expr *key = t->function->call.arg_order;
    row_identities ranks = {0};
    if (key) TRY(window_identities_of(t, key, &ranks));
    TRY(vec_alloc(type_of(TYPE_HUGEINT), t->index->taken_count, &t->index->mem, out, t->err));
    for (uint32_t i = 0; i < out->count; i++) {
        uint64_t place = t->slab->rows_before + window_taken_row(t->index, i);
        VEC_DATA(out, i128)[i] = (i128)(key ? ranks.ids[i] : 0) << 64 | place;
    }
    return FLETCH_OK;
}

static fletch_status gather_args(const window_task *t) {
    const window_call *call = &t->function->call;
    window_index *index = t->index;
    if (!(index->args = ARENA_NEW(&index->mem, vec, call->aggregate->arg_count))) return err_nomem(t->err);
    for (size_t i = 0; i < call->args.count; i++) {
        vec *arg = &index->args[i];
        *arg = *window_operand(t, call->args.items[i]);
        if (index->taken_rows) TRY(vec_take(arg, index->taken_rows, index->taken_count, &index->mem, arg, t->err));
        TRY(vec_flatten(arg, index->taken_count, &index->mem, arg, t->err));
    }
    if (call->args.count == call->aggregate->arg_count) return FLETCH_OK;
    return make_order_argument(t, &index->args[call->args.count]);
}

static bool is_same_frame(const window_frames *frames, uint32_t i) {
    uint32_t difference = 0;
    for (uint32_t k = 0; k < frames->piece_count; k++)
        difference |= (frames->starts[k][i] ^ frames->starts[k][i - 1]) | (frames->ends[k][i] ^ frames->ends[k][i - 1]);
    return !difference;
}

/* An aggregate is computed once for a run of rows with the same frame. */
static fletch_status evaluate_frames(const window_task *t, window_frames *frames, vec *out) {
    const window_function *f = t->function;
    arena *scratch = &t->eval->scratch;
    uint32_t row_count = frames->count, *slots = NULL;
    if (f->call.kind == WINDOW_AGGREGATE && f->method != &count_method && f->method != &sum_method) {
        if (!(slots = ARENA_ARRAY(scratch, uint32_t, row_count))) return err_nomem(t->err);
        slots[0] = 0;
        for (uint32_t i = 1; i < row_count; i++) slots[i] = slots[i - 1] + !is_same_frame(frames, i);
        frames->count = slots[row_count - 1] + 1;
        for (uint32_t i = 1; frames->count < row_count && i < row_count; i++)
            window_frame_copy(frames, i, frames, slots[i]);
    }
    TRY(vec_alloc(f->type, frames->count, scratch, out, t->err));
    TRY(f->method->by_frames(t, frames, out));
    return frames->count < row_count ? vec_take(out, slots, row_count, scratch, out, t->err) : FLETCH_OK;
}

static int compare_words(const void *first, const void *second) {
    u128 a = *(const u128 *)first, b = *(const u128 *)second;
    return (a > b) - (a < b);
}

/* Computed bounds may jump about. Taken by blocks of their starts, and there by their ends, n frames are only about
 * n^1.5 steps apart. (Mo's algorithm.) */
static fletch_status compute_ahead(const window_task *t) {
    uint32_t row_count = t->slab->row_count, last = 0;
    arena *mem = &t->index->mem, *scratch = &t->eval->scratch;
    window_frames all = {0}, some;
    u128 *order = ARENA_ARRAY(mem, u128, row_count);
    vec *results = ARENA_NEW(mem, vec, 1), values;
    if (!order || !results) return err_nomem(t->err);
    for (uint32_t first = 0; first < row_count; first += DEFAULT_BATCH_ROWS) {
        window_batch rows;
        arena_reset(scratch);
        TRY(window_batch_of(t->slab, first, MIN(row_count - first, DEFAULT_BATCH_ROWS), scratch, &rows, t->err));
        TRY(window_frames_of(t, &rows, &some));
        last = some.piece_count - 1;
        if (!first && !window_frames_alloc(&all, row_count, some.piece_count, mem)) return err_nomem(t->err);
        for (uint32_t i = 0; i < rows.count; i++) window_frame_copy(&some, i, &all, first + i);
    }
    /* With EXCLUDE, the hole in the frames is a third thing that moves. */
    unsigned block_bits = highest_bit(row_count) * (last ? 4 : 3) / 6;
    for (uint32_t row = 0; row < row_count; row++) {
        uint64_t block = (uint64_t)(all.starts[0][row] >> block_bits) << 32 | (last ? row >> block_bits : 0);
        order[row] = (u128)block << 64 | (uint64_t)all.ends[last][row] << 32 | row;
    }
    qsort(order, row_count, sizeof *order, compare_words);
    TRY(vec_alloc(t->function->type, row_count, mem, results, t->err));
    for (uint32_t first = 0; first < row_count; first += DEFAULT_BATCH_ROWS) {
        uint32_t count = MIN(row_count - first, DEFAULT_BATCH_ROWS), rows[DEFAULT_BATCH_ROWS];
        TRY(env_check_cancel(t->eval->env, t->err));
        arena_reset(scratch);
        if (!window_frames_alloc(&some, count, all.piece_count, scratch)) return err_nomem(t->err);
        for (uint32_t i = 0; i < count; i++) window_frame_copy(&all, rows[i] = (uint32_t)order[first + i], &some, i);
        vec owned;
        TRY(evaluate_frames(t, &some, &values));
        TRY(vec_alloc(values.type, count, scratch, &owned, t->err));
        TRY(vec_copy(&values, NULL, count, &owned, NULL, 0, scratch, t->err));
        TRY(vec_keep_strings(&owned, mem, t->err));
        TRY(vec_copy(&owned, NULL, count, results, rows, 0, mem, t->err));
    }
    t->index->results = results;
    return FLETCH_OK;
}

fletch_status window_prepare(const window_task *t) {
    const window_function *f = t->function;
    TRY(find_taken_rows(t));
    if (f->call.kind == WINDOW_AGGREGATE && f->method != &count_method) TRY(gather_args(t));
    if (f->method->prepare) TRY(f->method->prepare(t));
    return f->method->slides && f->call.has_computed_bounds ? compute_ahead(t) : FLETCH_OK;
}

fletch_status window_evaluate(const window_task *t, const window_batch *rows, vec *out) {
    arena *scratch = &t->eval->scratch;
    if (!t->index->results && t->function->method->by_frames) {
        window_frames frames;
        TRY(window_frames_of(t, rows, &frames));
        return evaluate_frames(t, &frames, out);
    }
    if (t->index->results) {
        TRY(vec_reserve(t->function->type, rows->count, scratch, out, t->err));
        return vec_append(t->index->results, rows->first, rows->count, out, scratch, t->err);
    }
    TRY(vec_alloc(t->function->type, rows->count, scratch, out, t->err));
    return t->function->method->by_rows(t, rows, out);
}
