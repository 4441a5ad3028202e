#include "exec/row_buffer.h"

#include <stdlib.h>

#include "base/pool.h"
#include "exec/spill/blocks.h"

typedef struct buffer_worker {
    _Alignas(64) row_buffer *shared;
    arena mem, strings;
    buf batches; /* Of kept_batch. */
    buf room;
    size_t share;
    bool is_spilling;
} buffer_worker;

static batch *last_batch(const buffer_worker *worker) {
    return worker->batches.size ? &((kept_batch *)(worker->batches.data + worker->batches.size))[-1].rows : NULL;
}

/* Small batches are gathered into full ones, unless each must keep its place. */
static fletch_status batch_with_room(buffer_worker *worker, const batch *in, batch **out, fletch_error *err) {
    const row_buffer *buffer = worker->shared;
    batch *last = last_batch(worker);
    *out = last;
    if (last && !buffer->keeps_order && last->row_count < DEFAULT_BATCH_ROWS) return FLETCH_OK;
    batch fresh = {0, buffer->values.count, ARENA_NEW(&worker->mem, vec, buffer->values.count), in->morsel,
                   in->first_row};
    if (!fresh.columns) return err_nomem(err);
    for (size_t i = 0; i < fresh.column_count; i++)
        TRY(vec_reserve(buffer->values.items[i]->type,
                        last && !buffer->keeps_order ? DEFAULT_BATCH_ROWS : in->row_count, &worker->mem,
                        &fresh.columns[i], err));
    buf_append(&worker->batches, &(kept_batch){fresh}, sizeof(kept_batch));
    TRY(buf_status(&worker->batches, err));
    *out = last_batch(worker);
    return FLETCH_OK;
}

static fletch_status keep_in_memory(buffer_worker *worker, const batch *rows, fletch_error *err) {
    for (uint32_t done = 0, count; done < rows->row_count; done += count) {
        batch *kept;
        TRY(batch_with_room(worker, rows, &kept, err));
        count = MIN(rows->row_count - done, DEFAULT_BATCH_ROWS - kept->row_count);
        for (size_t i = 0; i < rows->column_count; i++) {
            TRY(vec_append(&rows->columns[i], done, count, &kept->columns[i], &worker->mem, err));
            TRY(vec_keep_appended_strings(&kept->columns[i], kept->row_count, &worker->strings, err));
        }
        kept->row_count += count;
    }
    return FLETCH_OK;
}

static fletch_status spill_batch(buffer_worker *worker, evaluator *ev, const batch *rows, fletch_error *err) {
    const row_buffer *buffer = worker->shared;
    if (buffer->overflow.take)
        return buffer->overflow.take(buffer->overflow.context, (unsigned)(worker - buffer->workers), ev, rows, err);
    kept_batch kept = {*rows};
    kept.rows.columns = NULL;
    TRY(spill_write_batch(buffer->store, rows, &worker->room, &ev->scratch, &kept.block, err));
    buf_append(&worker->batches, &kept, sizeof kept);
    return buf_status(&worker->batches, err);
}

static fletch_status begin_spilling(void *context, size_t index, unsigned thread UNUSED, fletch_error *err) {
    row_buffer *buffer = context;
    buffer_worker *worker = &buffer->workers[index];
    if (worker->is_spilling) return FLETCH_OK;
    buffer->is_spilled = worker->is_spilling = true;
    buf held = worker->batches;
    worker->batches = (buf){held.budget};
    evaluator ev = eval_start(buffer->input->env);
    fletch_status status = FLETCH_OK;
    for (size_t i = 0; status == FLETCH_OK && i < held.size / sizeof(kept_batch); i++) {
        arena_reset(&ev.scratch);
        status = spill_batch(worker, &ev, &((const kept_batch *)held.data)[i].rows, err);
    }
    eval_release(&ev);
    buf_release(&held);
    arena_release(&worker->mem);
    arena_release(&worker->strings);
    spill_hold(buffer->store, &worker->share, 0);
    return status;
}

static fletch_status consume(void *context, evaluator *ev, const batch *in, bool *has_enough UNUSED,
                             fletch_error *err) {
    buffer_worker *worker = context;
    row_buffer *buffer = worker->shared;
    batch rows = *in;
    TRY(eval_columns(ev, buffer->values.items, buffer->values.count, &rows, err));
    if (worker->is_spilling) return spill_batch(worker, ev, &rows, err);
    TRY(keep_in_memory(worker, &rows, err));
    uint64_t extra_bytes = (buffer->held_count += rows.row_count) * buffer->overflow.extra_row_bytes;
    bool is_due = spill_is_due(buffer->store, &worker->share, worker->mem.size_bytes + worker->strings.size_bytes) ||
                  extra_bytes > spill_allowance_bytes(buffer->store) || buffer->is_spilled;
    return is_due ? begin_spilling(buffer, (size_t)(worker - buffer->workers), 0, err) : FLETCH_OK;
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
    if (buffer->is_spilled)
        TRY(pool_for_each(buffer->input->env, buffer->input->env->settings.thread_count, begin_spilling, buffer, err));
    buf *all = &buffer->workers[0].batches;
    for (size_t i = 1; i < buffer->input->env->settings.thread_count; i++)
        buf_append_slice(all, buf_slice(&buffer->workers[i].batches));
    TRY(buf_status(all, err));
    buffer->batches = (kept_batch *)all->data;
    buffer->batch_count = all->size / sizeof(kept_batch);
    if (buffer->batch_count) qsort(buffer->batches, buffer->batch_count, sizeof(kept_batch), compare_places);
    for (size_t i = 0; i < buffer->batch_count; i++) buffer->row_count += buffer->batches[i].rows.row_count;
    buffer->is_filled = true;
    return FLETCH_OK;
}

fletch_status row_buffer_read(const row_buffer *buffer, size_t index, arena *scratch, batch *out, fletch_error *err) {
    const kept_batch *kept = &buffer->batches[index];
    *out = kept->rows;
    if (!buffer->is_spilled) return FLETCH_OK;
    return spill_read_batch(buffer->store, kept->block, buffer->types, buffer->values.count, scratch, out, err);
}

fletch_status row_buffer_narrow(row_buffer *buffer, size_t index, const batch *read, const uint32_t *rows,
                                uint32_t count, arena *mem, arena *scratch, fletch_error *err) {
    if (count == read->row_count) return FLETCH_OK;
    for (size_t i = 0; i < read->column_count; i++)
        TRY(vec_take(&read->columns[i], rows, count, buffer->is_spilled ? scratch : mem, &read->columns[i], err));
    kept_batch *kept = &buffer->batches[index];
    buffer->row_count -= read->row_count - count;
    kept->rows.row_count = count;
    if (!buffer->is_spilled) return FLETCH_OK;
    return spill_write_batch(buffer->store, &(batch){count, read->column_count, read->columns},
                             &buffer->workers[0].room, scratch, &kept->block, err);
}

void row_buffer_drop_batches(row_buffer *buffer) {
    for (size_t i = 0; i < buffer->input->env->settings.thread_count; i++) {
        arena_release(&buffer->workers[i].mem);
        buf_release(&buffer->workers[i].batches);
        buf_release(&buffer->workers[i].room);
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
    *buffer = (row_buffer){input,
                           node,
                           values,
                           keeps_order,
                           bld_need(b, arena_alloc_padded(b->mem, worker_count * sizeof(buffer_worker))),
                           spill_store_new(b, node),
                           BLD_NEW(b, const type *, values.count)};
    for (size_t i = 0; i < values.count; i++) buffer->types[i] = values.items[i]->type;
    for (size_t i = 0; i < worker_count; i++)
        buffer->workers[i] = (buffer_worker){buffer, {budget}, {budget}, {budget}, {budget}};
    bld_own(b, release, buffer);
    pipeline_need_all_rows(input);
    return buffer;
}

row_buffer *row_buffer_of_plan(builder *b, exec_scope *scope, const plan *node, bool keeps_order) {
    expr_list columns = {0};
    for (size_t i = 0; i < node->produced.count; i++)
        LIST_PUSH(b, &columns,
                  expr_column(b, (uint32_t)i, node->produced.items[i]->type, node->produced.items[i]->name));
    return row_buffer_new(b, pipeline_build(b, scope, node), node, columns, keeps_order);
}
