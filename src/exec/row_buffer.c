#include "exec/row_buffer.h"

#include <stdlib.h>

typedef struct buffer_worker {
    _Alignas(64) const row_buffer *shared;
    arena mem, strings;
    buf batches;
} buffer_worker;

/* Small batches are gathered into full ones, unless each must keep its place. */
static fletch_status batch_with_room(buffer_worker *worker, const batch *in, batch **out, fletch_error *err) {
    const row_buffer *buffer = worker->shared;
    batch *last = worker->batches.size ? (batch *)(worker->batches.data + worker->batches.size) - 1 : NULL;
    *out = last;
    if (last && !buffer->keeps_order && last->row_count < DEFAULT_BATCH_ROWS) return FLETCH_OK;
    batch fresh = {0, buffer->values.count, ARENA_NEW(&worker->mem, vec, buffer->values.count), in->morsel,
                   in->first_row};
    if (!fresh.columns) return err_nomem(err);
    for (size_t i = 0; i < fresh.column_count; i++)
        TRY(vec_reserve(buffer->values.items[i]->type,
                        last && !buffer->keeps_order ? DEFAULT_BATCH_ROWS : in->row_count, &worker->mem,
                        &fresh.columns[i], err));
    buf_append(&worker->batches, &fresh, sizeof fresh);
    TRY(buf_status(&worker->batches, err));
    *out = (batch *)(worker->batches.data + worker->batches.size) - 1;
    return FLETCH_OK;
}

static fletch_status keep_new_strings(vec *v, uint32_t first_slot, arena *strings, fletch_error *err) {
    for (uint32_t slot = first_slot; v->type->layout == LAYOUT_STR && slot < v->count; slot++)
        if (!vec_slot_is_null(v, slot) && !str_keep(&VEC_DATA(v, str)[slot], strings)) return err_nomem(err);
    return FLETCH_OK;
}

/* A nested value is first copied apart, since what it appends to the vectors inside is not a run of known slots. */
static fletch_status own_nested(buffer_worker *worker, vec *v, uint32_t count, arena *scratch, fletch_error *err) {
    vec borrowed = *v;
    TRY(vec_alloc(borrowed.type, count, scratch, v, err));
    TRY(vec_copy(&borrowed, NULL, count, v, NULL, 0, scratch, err));
    return vec_keep_strings(v, &worker->strings, err);
}

static fletch_status consume(void *context, evaluator *ev, const batch *in, bool *has_enough UNUSED,
                             fletch_error *err) {
    buffer_worker *worker = context;
    batch rows = *in, *kept;
    TRY(eval_columns(ev, worker->shared->values.items, worker->shared->values.count, &rows, err));
    for (size_t i = 0; i < rows.column_count; i++)
        if (type_is_nested(rows.columns[i].type))
            TRY(own_nested(worker, &rows.columns[i], rows.row_count, &ev->scratch, err));
    for (uint32_t done = 0, count; done < rows.row_count; done += count) {
        TRY(batch_with_room(worker, in, &kept, err));
        count = MIN(rows.row_count - done, DEFAULT_BATCH_ROWS - kept->row_count);
        for (size_t i = 0; i < rows.column_count; i++) {
            TRY(vec_append(&rows.columns[i], done, count, &kept->columns[i], &worker->mem, err));
            TRY(keep_new_strings(&kept->columns[i], kept->row_count, &worker->strings, err));
        }
        kept->row_count += count;
    }
    return FLETCH_OK;
}

static int compare_places(const void *first, const void *second) {
    const batch *a = first, *b = second;
    if (morsel_comes_before(a->morsel, b->morsel)) return -1;
    return morsel_comes_before(b->morsel, a->morsel) ? 1
                                                     : (a->first_row > b->first_row) - (a->first_row < b->first_row);
}

/* Sorting even where order is not needed keeps clustered keys together. */
fletch_status row_buffer_fill(row_buffer *buffer, fletch_error *err) {
    if (buffer->is_filled) return FLETCH_OK;
    TRY(pipeline_run(buffer->input, (consumer){consume, buffer->workers, buffer->node}, sizeof *buffer->workers, err));
    buf *all = &buffer->workers[0].batches;
    for (size_t i = 1; i < buffer->input->env->settings.thread_count; i++)
        buf_append_slice(all, buf_slice(&buffer->workers[i].batches));
    TRY(buf_status(all, err));
    buffer->batches = (batch *)all->data;
    buffer->batch_count = all->size / sizeof(batch);
    if (buffer->batch_count) qsort(buffer->batches, buffer->batch_count, sizeof(batch), compare_places);
    for (size_t i = 0; i < buffer->batch_count; i++) buffer->row_count += buffer->batches[i].row_count;
    buffer->is_filled = true;
    return FLETCH_OK;
}

void row_buffer_drop_batches(row_buffer *buffer) {
    for (size_t i = 0; i < buffer->input->env->settings.thread_count; i++) {
        arena_release(&buffer->workers[i].mem);
        buf_release(&buffer->workers[i].batches);
    }
    buffer->batch_count = 0;
}

static void release(void *context) {
    row_buffer *buffer = context;
    row_buffer_drop_batches(buffer);
    for (size_t i = 0; i < buffer->input->env->settings.thread_count; i++) arena_release(&buffer->workers[i].strings);
}

row_buffer *row_buffer_new(builder *b, pipeline *input, const plan *node, expr_list values, bool keeps_order) {
    mem_budget *budget = b->env->budget;
    size_t worker_count = b->env->settings.thread_count;
    row_buffer *buffer = BLD_NEW(b, row_buffer, 1);
    *buffer = (row_buffer){input, node, values, keeps_order,
                           bld_need(b, arena_alloc_padded(b->mem, worker_count * sizeof(buffer_worker)))};
    for (size_t i = 0; i < worker_count; i++)
        buffer->workers[i] = (buffer_worker){buffer, {budget}, {budget}, {budget}};
    bld_own(b, release, buffer);
    pipeline_need_all_rows(input);
    return buffer;
}

row_buffer *row_buffer_of_plan(builder *b, exec_scope *scope, const plan *node, bool keeps_order) {
    expr_list columns = {0};
    for (size_t i = 0; i < node->produced.count; i++)
        LIST_PUSH(b, &columns,
                  expr_column(b, (uint32_t)i, node->produced.items[i]->type, node->produced.items[i]->name));
    return row_buffer_new(b, pipeline_build(b, scope, node), NULL, columns, keeps_order);
}
