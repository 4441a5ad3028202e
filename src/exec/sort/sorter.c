/* Takes a sorter's input: makes rows of it, and has them dealt out to ranges as soon as there are enough to sample. */
#include <stdlib.h>

#include "base/pool.h"
#include "exec/sort/internal.h"
#include "function/keys.h"

#define BATCHES_BEFORE_SPLITTING 64

static fletch_status add_places(sort_worker *w, const batch *in, arena *scratch, vec *columns, fletch_error *err) {
    uint32_t count = in->row_count, ticket_count = (count + TICKET_ROWS - 1) / TICKET_ROWS;
    uint64_t first = atomic_fetch_add(&w->shared->ticket_count, ticket_count);
    if (first + ticket_count > UINT32_MAX) return err_set(err, FLETCH_VALUE, "there are too many rows to sort");
    buf_append(&w->tickets, &(ticket_run){in->morsel, in->first_row, (uint32_t)first, ticket_count},
               sizeof(ticket_run));
    TRY(vec_alloc(type_of(TYPE_UINTEGER), count, scratch, &columns[0], err));
    TRY(vec_alloc(type_of(TYPE_UTINYINT), count, scratch, &columns[1], err));
    uint32_t *restrict tickets = columns[0].data;
    uint8_t *restrict places = columns[1].data;
    for (uint32_t i = 0; i < count; i++) tickets[i] = (uint32_t)first + i / TICKET_ROWS, places[i] = (uint8_t)i;
    return buf_status(&w->tickets, err);
}

static int compare_ticket_runs(const void *first, const void *second) {
    const ticket_run *a = first, *b = second;
    if (morsel_comes_before(a->morsel, b->morsel)) return -1;
    return morsel_comes_before(b->morsel, a->morsel) ? 1
                                                     : (a->first_row > b->first_row) - (a->first_row < b->first_row);
}

static fletch_status rank_tickets(sorter *s, fletch_error *err) {
    buf *all = &s->workers[0].tickets;
    for (size_t i = 1; i < s->worker_count; i++) buf_append_slice(all, buf_slice(&s->workers[i].tickets));
    TRY(buf_status(all, err));
    ticket_run *runs = (ticket_run *)all->data;
    size_t run_count = all->size / sizeof *runs;
    if (run_count) qsort(runs, run_count, sizeof *runs, compare_ticket_runs);
    if (!(s->ticket_ranks = mem_alloc(s->env->budget, (size_t)s->ticket_count * sizeof(uint32_t))))
        return err_nomem(err);
    for (uint32_t i = 0, rank = 0; i < run_count; i++)
        for (uint32_t k = 0; k < runs[i].ticket_count; k++) s->ticket_ranks[runs[i].first_ticket + k] = rank++;
    for (size_t i = 0; i < s->worker_count; i++) buf_release(&s->workers[i].tickets);
    return FLETCH_OK;
}

/* Deals out the rows that the worker has so far. The first one to get here chooses the splitters, from its own. */
static fletch_status start_splitting(sort_worker *w, fletch_error *err) {
    sorter *s = w->shared;
    sort_range own = {.spilled = {{s->env->budget}}};
    TRY(worker_hand_over(w, 0, &own, err));
    fletch_status status = FLETCH_OK;
    pthread_mutex_lock(&s->lock);
    if (!s->has_splitters) {
        sort_keys known = {s->keys.columns, s->keys.count - s->has_places};
        size_t range_count = (size_t)MIN(sorter_fan_out(s), MAX(own.row_count / 4, 4));
        splitters_release(&s->first_splitters);
        status = range_choose_splitters(s, &own, known, range_count, &s->first_splitters, err);
        s->has_splitters = status == FLETCH_OK;
    }
    pthread_mutex_unlock(&s->lock);
    TRY(status);
    TRY(worker_use_splitters(w, &s->first_splitters, err));
    for (sort_chunk *chunk = own.chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        TRY(worker_add_chunk(w, chunk, err));
    }
    return FLETCH_OK;
}

static fletch_status store_rows(sort_worker *w, evaluator *ev, const batch *in, const uint32_t *selected,
                                uint32_t count, fletch_error *err) {
    const sorter *s = w->shared;
    vec *values, *columns = ARENA_NEW(&ev->scratch, vec, s->shape.column_count);
    char *rows = arena_alloc(&ev->scratch, count * s->shape.size_bytes), *each[DEFAULT_BATCH_ROWS];
    if (!columns || !rows) return err_nomem(err);
    TRY(eval_flat(ev, s->values.items, s->values.count, in, selected, count, &values, err));
    for (size_t i = 0; i < s->values.count; i++) columns[i] = values[i];
    if (s->has_places) TRY(add_places(w, in, &ev->scratch, columns + s->values.count, err));
    TRY(row_scatter(&s->shape, columns, count, rows, &ev->scratch, err));
    for (size_t i = 0, row_bytes = s->shape.size_bytes; i < count; i++) each[i] = rows + i * row_bytes;
    if (s->request.limit && !s->is_top) TRY(top_filter_partitions(w, each, &count, &ev->scratch, err));
    return worker_add(w, each, count, err);
}

static fletch_status consume(void *context, evaluator *ev, const batch *in, bool *has_enough UNUSED,
                             fletch_error *err) {
    sort_worker *w = context;
    sorter *s = w->shared;
    uint32_t *selected = NULL, count = in->row_count;
    if (!s->chunk_bytes) sorter_fan_out(s);
    if (w->bound) TRY(top_select_contenders(w, ev, in, &selected, &count, err));
    if (count == 0) return FLETCH_OK;
    TRY(store_rows(w, ev, in, selected, count, err));
    bool is_top = s->is_top && !w->splitters;
    if (is_top) TRY(top_cut_if_due(w, err));
    bool must_spill = spill_is_due(s->store, &w->share, w->mem.size_bytes) && w->held_count;
    if (is_top && (!must_spill || s->request.limit <= s->env->settings.batch_rows)) return FLETCH_OK;
    w->bound = NULL;
    bool has_sample = w->held_count >= BATCHES_BEFORE_SPLITTING * s->env->settings.batch_rows;
    if (!w->splitters && (must_spill || has_sample || s->has_splitters)) TRY(start_splitting(w, err));
    return must_spill ? worker_spill(w, err) : FLETCH_OK;
}

static fletch_status catch_up(void *context, size_t index, unsigned thread UNUSED, fletch_error *err) {
    sort_worker *w = &((sorter *)context)->workers[index];
    return w->ranges && !w->splitters ? start_splitting(w, err) : FLETCH_OK;
}

fletch_status sorter_fill(sorter *s, sort_range **ranges, size_t *range_count, fletch_error *err) {
    TRY(pipeline_run(s->input, (consumer){consume, s->workers, s->request.node}, sizeof *s->workers, err));
    for (size_t i = 0; i < s->worker_count; i++) {
        mem_free(s->workers[i].partition_bounds);
        s->workers[i].partition_bounds = NULL;
    }
    if (s->has_places) TRY(rank_tickets(s, err));
    if (s->has_splitters) TRY(pool_for_each(s->env, s->worker_count, catch_up, s, err));
    TRY(sorter_make_ranges(s, err));
    *ranges = (sort_range *)s->ranges.data;
    *range_count = s->ranges.size / sizeof **ranges;
    return FLETCH_OK;
}

static void release(void *context) {
    sorter *s = context;
    for (size_t i = 0; i < s->worker_count; i++) worker_release(&s->workers[i]);
    ranges_release(&s->ranges);
    splitters_release(&s->first_splitters);
    mem_free(s->ticket_ranks);
    pthread_mutex_destroy(&s->lock);
}

static size_t find_value(expr_list values, size_t count, const expr *value) {
    size_t at = 0;
    while (at < count && (!expr_equal(values.items[at], value) || expr_is_volatile(value))) at++;
    return at;
}

static size_t store_value(builder *b, sorter *s, expr *value) {
    size_t at = find_value(s->values, s->values.count, value);
    if (at == s->values.count) LIST_PUSH(b, &s->values, value);
    return at;
}

/* Whether rows whose first keys are equal can be told apart. */
static bool can_differ(const sort_request *request, size_t key_count) {
    for (size_t i = 0; i < request->stored.count; i++) {
        const expr *value = request->stored.items[i];
        if (type_is_float(value->type) || type_needs_group_key(value->type) ||
            find_value(request->node->exprs, key_count, value) == key_count)
            return true;
    }
    return false;
}

static sort_column column_at(const row_layout *shape, size_t index, sort_order order, sort_cut cut) {
    return (sort_column){shape->columns[index].type->layout,
                         shape->columns[index].offset,
                         (uint32_t)(shape->nulls_offset + index / 8),
                         (uint8_t)(1U << index % 8),
                         order,
                         cut};
}

static void lay_out_rows(builder *b, sorter *s) {
    const plan *node = s->request.node;
    size_t count = node->exprs.count;
    if (count > s->request.peer_key_count && node->exprs.items[count - 1]->kind == EXPR_ROW_ORDER &&
        !node->orders[count - 1].is_descending) {
        bool is_needed = can_differ(&s->request, count - 1);
        s->has_places = is_needed && !s->is_top;
        count -= !is_needed || s->has_places;
    }
    for (size_t i = 0; i < s->request.stored.count; i++) LIST_PUSH(b, &s->values, s->request.stored.items[i]);
    size_t *indexes = BLD_NEW(b, size_t, count);
    sort_order *orders = BLD_NEW(b, sort_order, count);
    for (size_t i = 0; i < count; i++) {
        expr *key = node->exprs.items[i];
        bool is_plain = !type_needs_group_key(key->type);
        if (is_plain) orders[i] = node->orders[i];
        indexes[i] = store_value(b, s, is_plain ? key : expr_sort_key(b, &key, &node->orders[i], 1));
    }
    if (node->bound) s->bound_column = store_value(b, s, node->exprs.items[0]);
    LIST_OF(const type *) types = {0};
    for (size_t i = 0; i < s->values.count; i++) LIST_PUSH(b, &types, s->values.items[i]->type);
    if (s->has_places) LIST_PUSH(b, &types, type_of(TYPE_UINTEGER));
    if (s->has_places || types.count == 0) LIST_PUSH(b, &types, type_of(TYPE_UTINYINT));
    s->shape = row_layout_of(b, types.items, types.count);
    if (s->values.count == 0 && !s->has_places) s->shape.column_count = 0;

    sort_column *columns = BLD_NEW(b, sort_column, count + 1);
    for (size_t i = 0; i < count; i++)
        columns[i] = column_at(&s->shape, indexes[i], orders[i],
                               i < s->request.partition_count  ? CUT_PARTITION
                               : i < s->request.peer_key_count ? CUT_PEERS
                                                               : CUT_TIES);
    if (s->has_places) {
        const row_column *place = s->shape.columns + s->values.count;
        columns[count] = (sort_column){LAYOUT_U64, place[0].offset, place[1].offset, .cut = CUT_TIES,
                                       .ticket_ranks = &s->ticket_ranks};
    }
    s->keys = (sort_keys){columns, (uint32_t)(count + s->has_places)};
    s->key_columns = indexes;
}

sorter *sorter_new(builder *b, sort_request request, const pipeline *input) {
    mem_budget *budget = b->env->budget;
    sorter *s = BLD_NEW(b, sorter, 1);
    if (request.limit > INT32_MAX / 4) request.limit = 0;
    *s = (sorter){request,
                  input,
                  b->env,
                  .is_top = request.limit && !request.partition_count && !request.keeps_peers,
                  .store = spill_store_new(b, request.node),
                  .worker_count = b->env->settings.thread_count,
                  .ranges = {budget}};
    lay_out_rows(b, s);
    s->workers = bld_need(b, arena_alloc_padded(b->mem, s->worker_count * sizeof *s->workers));
    for (size_t i = 0; i < s->worker_count; i++) s->workers[i] = (sort_worker){s, .mem = {budget}, .tickets = {budget}};
    pthread_mutex_init(&s->lock, NULL);
    bld_own(b, release, s);
    return s;
}
