/* The window operator. Each of the sorter's ranges is a morsel, which a reader sorts and computes in its cache. Only a
 * partition that has several ranges needs more: see shared_slab.c and slices.c. */
#include "exec/operators.h"
#include "exec/window/operator.h"

static bool should_slice(const window_scan *w, const large_partition *p) {
    if (slices_are_independent(w)) return true;
    /* Readers may still be on one slab while the next is built. */
    size_t limit_bytes = mem_limit_bytes(w->env->budget),
           free_bytes = limit_bytes - MIN(limit_bytes, mem_used_bytes(w->env->budget));
    bool fits = shared_slab_bytes(w, p) <= free_bytes / 3 && p->row_count <= SLAB_MAX_ROWS;
    return (!fits || w->env->settings.forces_spill) && slices_are_possible(w, p);
}

static fletch_status prepare(scan *s, fletch_error *err) {
    window_scan *w = (window_scan *)s;
    size_t range_count;
    TRY(sorter_fill(w->sorter, &w->ranges, &range_count, err));
    if (!(w->places = ARENA_NEW(&w->mem, window_range, range_count))) return err_nomem(err);
    s->worker_limit = w->range_count = range_count;
    bool has_slices = false;
    for (size_t first = 0, end; first < range_count; first = end) {
        for (end = first + 1; end < range_count && w->ranges[end].cut != CUT_PARTITION;) end++;
        if (end == first + 1) continue;
        large_partition *p = ARENA_NEW(&w->mem, large_partition, 1);
        if (!p) return err_nomem(err);
        *p = (large_partition){first, end, .mem = {w->env->budget}};
        pthread_mutex_init(&p->lock, NULL);
        for (size_t i = first; i < end; p->row_count += w->ranges[i++].row_count)
            w->places[i] = (window_range){p, p->row_count, {{w->env->budget}}};
        has_slices |= p->is_sliced = should_slice(w, p);
    }
    return has_slices ? slices_prepare(w, err) : FLETCH_OK;
}

typedef struct {
    window_scan *shared;
    evaluator *eval;
    own_slab own;
    large_partition *entered; /* Whose shared slab it is on. */
    window_slab *slab;
    const window_function *functions;
    char *const *rows; /* From `next_row` on. */
    uint32_t next_row, end_row;
    arena kept;
    void *cursors[];
} window_reader;

static void close_reader(void *context) {
    window_reader *reader = context;
    arena_release(&reader->eval->scratch);
    arena_release(&reader->kept);
    own_slab_release(&reader->own);
}

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err) {
    window_scan *w = (window_scan *)s;
    window_reader *reader = arena_alloc_zeroed(&ev->lasting, 1, sizeof *reader + w->function_count * sizeof(void *));
    if (!reader) return err_nomem(err);
    *reader = (window_reader){w, ev, own_slab_start(w->env->budget), .kept = {w->env->budget}};
    *out = (scan_reader *)reader;
    return arena_own(&ev->lasting, close_reader, reader) ? FLETCH_OK : err_nomem(err);
}

static fletch_status read_whole_partitions(window_reader *reader, size_t range, fletch_error *err) {
    const window_scan *w = reader->shared;
    TRY(sorter_read(w->sorter, &w->ranges[range], &reader->eval->scratch, &reader->own.sorted, err));
    TRY(slab_of_rows(w, &reader->own, err));
    for (size_t i = 0; reader->own.slab.row_count && i < w->function_count; i++)
        TRY(slab_prepare(&w->functions[i], &reader->own.slab, i, reader->eval, err));
    return FLETCH_OK;
}

static fletch_status read_range(window_reader *reader, size_t range, fletch_error *err) {
    window_scan *w = reader->shared;
    const window_range *place = &w->places[range];
    large_partition *p = place->partition;
    reader->functions = p && p->is_sliced ? w->slice_functions : w->functions;
    if (p && !p->is_sliced) {
        reader->entered = p;
        TRY(shared_slab_enter(w, p, reader->eval, err));
        reader->slab = &p->slab;
        reader->next_row = (uint32_t)place->rows_before;
        reader->rows = place->sorted.rows;
    } else {
        TRY(p ? slice_read(w, range, reader->eval, &reader->own, err) : read_whole_partitions(reader, range, err));
        reader->slab = &reader->own.slab;
        reader->next_row = reader->slab->own_start;
        reader->rows = reader->own.sorted.rows + reader->next_row;
    }
    reader->end_row = reader->next_row + (uint32_t)w->ranges[range].row_count;
    return FLETCH_OK;
}

/* The rest of a partition that is past the limit need not even be sorted. */
static bool is_past_limit(const window_scan *w, const window_range *place) {
    const plan_window *window = w->node->window;
    if (!window->row_limit || !place->partition || !place->partition->is_sliced) return false;
    return (window->limits_rank ? &w->places[place->first_tied] : place)->rows_before >= window->row_limit;
}

static fletch_status claim(scan_reader *opaque, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err) {
    window_reader *reader = (window_reader *)opaque;
    window_scan *w = reader->shared;
    *outcome = claim_numbered(&w->next_morsel, w->range_count, morsel);
    const window_range *place = *outcome == CLAIM_GRANTED ? &w->places[morsel->index] : NULL;
    arena_reset(&reader->eval->scratch);
    if (!reader->entered || !place || place->partition != reader->entered) {
        arena_reset(&reader->kept);
        memset(reader->cursors, 0, w->function_count * sizeof(void *));
    }
    if (reader->entered) shared_slab_leave(w, reader->entered);
    reader->entered = NULL;
    reader->next_row = reader->end_row = 0;
    return place && !is_past_limit(w, place) ? read_range(reader, morsel->index, err) : FLETCH_OK;
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    window_reader *reader = (window_reader *)opaque;
    const window_scan *w = reader->shared;
    arena *mem = &reader->eval->scratch;
    size_t passed_count = w->node->passed.count;
    uint32_t count = MIN(reader->end_row - reader->next_row, w->env->settings.batch_rows);
    if ((*is_done = count == 0)) return FLETCH_OK;
    *out = (batch){count, w->node->produced.count, ARENA_NEW(mem, vec, w->node->produced.count)};
    if (!out->columns) return err_nomem(err);
    for (size_t i = 0; i < passed_count; i++)
        TRY(sorter_gather(w->sorter, i, reader->rows, count, mem, &out->columns[i], err));
    window_batch rows;
    TRY(window_batch_of(reader->slab, reader->next_row, count, mem, &rows, err));
    for (size_t i = 0; i < w->function_count; i++) {
        window_task task = {&reader->functions[i], reader->slab, &reader->slab->indexes[i], reader->eval, &reader->kept,
                            &reader->cursors[i],   err};
        TRY(window_evaluate(&task, &rows, &out->columns[passed_count + i]));
    }
    reader->next_row += count;
    reader->rows += count;
    return FLETCH_OK;
}

static void release(void *context) {
    window_scan *w = context;
    for (size_t i = 0; i < w->range_count; i++) {
        large_partition *p = w->places[i].partition;
        if (!p || p->first_range != i) continue;
        shared_slab_release(w, p);
        pthread_mutex_destroy(&p->lock);
    }
    for (size_t i = 0; i < w->env->settings.thread_count; i++) arena_release(&w->heaps[i]);
    arena_release(&w->mem);
}

static expr *note_operand(builder *b UNUSED, expr *e, void *is_operand) {
    if (!expr_is_constant(e)) ((bool *)is_operand)[e->column] = true;
    return e;
}

pipeline *window_pipeline(builder *b, const plan *node, pipeline *input) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    const plan_window *window = node->window;
    if (window->is_streamed) return limit_pipeline(b, node, input);
    pipeline_need_all_rows(input);
    window_scan *w = BLD_NEW(b, window_scan, 1);
    size_t count = window->calls.count;
    *w = (window_scan){.node = node,
                       .env = b->env,
                       .functions = BLD_NEW(b, window_function, count),
                       .slice_functions = BLD_NEW(b, window_function, count),
                       .function_count = count,
                       .mem = {b->env->budget},
                       .heaps = BLD_NEW(b, arena, b->env->settings.thread_count)};
    for (size_t i = 0; i < b->env->settings.thread_count; i++) w->heaps[i].budget = b->env->budget;
    expr_list stored = {0};
    for (size_t i = 0; i < node->passed.count; i++) LIST_PUSH(b, &stored, node->passed.items[i]);
    for (size_t i = 0; i < count; i++)
        w->functions[i] = window_function_of(b, &window->calls.items[i], node->outputs.items[i]->type, &stored);
    w->is_operand = BLD_NEW(b, bool, w->column_count = stored.count);
    for (window_function *f = w->functions; f < w->functions + count; f++) {
        window_call_map(b, &f->call, note_operand, w->is_operand);
        if (f->identity) note_operand(b, f->identity, w->is_operand);
        w->needs_peers |= window_needs_peers(f);
    }
    w->sorter = sorter_new(b,
                           (sort_request){node, stored, window->partition_count, node->written_key_count,
                                          window->row_limit, window->limits_rank},
                           input);
    bld_own(b, release, w);
    pipeline *p = pipeline_new(b, node, &class, &w->scan, input->is_timed);
    p->prepare = prepare;
    return p;
}
