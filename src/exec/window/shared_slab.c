/* One slab for a partition that has several ranges. The readers that come for those build it together, in steps that
 * each wait for the one before: they allocate it, sort each range into it, find its peers, and index it for each
 * function. Whoever waits, waits for a task that another thread is running, so none waits for ever. */
#include "base/pool.h"
#include "exec/window/operator.h"

/* A guess at an index: a tree's or a running total's, and that of a tally while it is built. */
#define INDEX_BYTES_PER_ROW 32
#define TALLY_BYTES_PER_ROW 128

size_t shared_slab_bytes(const window_scan *w, const large_partition *p) {
    uint64_t row_bytes = sizeof(char *) + 2 + sizeof(uint32_t), size_bytes = 0;
    for (size_t i = 0; i < w->column_count; i++)
        if (w->is_operand[i]) row_bytes += MAX(sorter_shape(w->sorter)->columns[i].type->width_bytes, 8);
    for (size_t i = 0; i < w->function_count; i++)
        row_bytes += w->functions[i].identity ? TALLY_BYTES_PER_ROW : INDEX_BYTES_PER_ROW;
    for (size_t i = p->first_range; i < p->end_range; i++)
        size_bytes += w->ranges[i].chunks ? 0 : w->ranges[i].size_bytes;
    return (size_t)MIN(size_bytes + row_bytes * p->row_count, SIZE_MAX);
}

static fletch_status allocate(const window_scan *w, large_partition *p, fletch_error *err) {
    if (p->row_count > SLAB_MAX_ROWS)
        return err_set(err, FLETCH_VALUE, "this window function cannot take a partition of more than %u rows",
                       SLAB_MAX_ROWS);
    uint32_t row_count = (uint32_t)p->row_count;
    TRY(slab_start(w, row_count, &p->mem, &p->slab, err));
    for (size_t i = 0; i < w->column_count; i++)
        if (w->is_operand[i])
            TRY(vec_alloc(sorter_shape(w->sorter)->columns[i].type, row_count, &p->mem, &p->slab.columns[i], err));
    return (p->cuts = arena_alloc(&p->mem, row_count)) ? FLETCH_OK : err_nomem(err);
}

static fletch_status copy_column(large_partition *p, const vec *from, vec *to, uint32_t start, fletch_error *err) {
    size_t width = from->type->width_bytes;
    if (!from->has_nulls && !type_is_nested(from->type)) {
        memcpy(VEC_DATA(to, char) + start * width, from->data, from->count * width);
        return FLETCH_OK;
    }
    pthread_mutex_lock(&p->lock);
    fletch_status status = vec_copy(from, NULL, from->count, to, NULL, start, &p->mem, err);
    pthread_mutex_unlock(&p->lock);
    return status;
}

static fletch_status add_range(const window_scan *w, large_partition *p, size_t index, evaluator *ev,
                               fletch_error *err) {
    const sort_range *range = &w->ranges[index];
    sorted_rows *sorted = &w->places[index].sorted;
    uint32_t start = (uint32_t)w->places[index].rows_before;
    bool is_needed = w->node->passed.count || (!range->chunks && sorter_shape(w->sorter)->string_count);
    TRY(sorter_read(w->sorter, range, &ev->scratch, sorted, err));
    memcpy(p->cuts + start, sorted->cuts, sorted->count);
    p->cuts[start] = (uint8_t)range->cut;
    for (size_t i = 0; i < w->column_count; i++) {
        vec column;
        if (!w->is_operand[i]) continue;
        TRY(sorter_gather(w->sorter, i, sorted->rows, sorted->count, &ev->scratch, &column, err));
        TRY(copy_column(p, &column, &p->slab.columns[i], start, err));
        arena_reset(&ev->scratch);
    }
    if (!is_needed) arena_release(&sorted->mem);
    return FLETCH_OK;
}

static fletch_status run_task(const window_scan *w, large_partition *p, size_t task, evaluator *ev, fletch_error *err) {
    size_t range_count = p->end_range - p->first_range;
    if (task == 0) return allocate(w, p, err);
    if (task <= range_count) return add_range(w, p, p->first_range + task - 1, ev, err);
    if (task == range_count + 1) return slab_find_starts(w, &p->slab, p->cuts, &p->mem, err);
    size_t function = task - range_count - 2;
    return slab_prepare(&w->functions[function], &p->slab, function, ev, err);
}

fletch_status shared_slab_enter(window_scan *w, large_partition *p, evaluator *ev, fletch_error *err) {
    size_t range_count = p->end_range - p->first_range, task_count = range_count + 2 + w->function_count;
    for (;;) {
        size_t task = p->next_task++;
        size_t awaited_count = task >= task_count   ? task_count
                               : task > range_count ? MIN(task, range_count + 2)
                                                    : MIN(task, 1);
        for (unsigned round = 0; p->done_count < awaited_count && !p->has_failed;) pool_pause(&round);
        if (p->has_failed) break;
        if (task >= task_count) return FLETCH_OK;
        if (env_check_cancel(w->env, err) == FLETCH_OK && run_task(w, p, task, ev, err) == FLETCH_OK) {
            p->done_count++;
            continue;
        }
        pthread_mutex_lock(&p->lock);
        if (!p->has_failed) p->failure = *err;
        p->has_failed = true;
        pthread_mutex_unlock(&p->lock);
        break;
    }
    *err = p->failure;
    return err->status;
}

void shared_slab_release(window_scan *w, large_partition *p) {
    for (size_t i = p->first_range; i < p->end_range; i++) arena_release(&w->places[i].sorted.mem);
    arena_release(&p->mem);
}

void shared_slab_leave(window_scan *w, large_partition *p) {
    if (++p->left_count == p->end_range - p->first_range) shared_slab_release(w, p);
}
