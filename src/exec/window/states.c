/* Feeding rows to aggregate states; and the last resort, a fresh state for each frame. */
#include "exec/window/window.h"
#include "function/aggregate/tally.h"

/* States that hold their rows are emitted and freed once they have this many. */
#define MAX_HELD_ROWS 65536

size_t window_state_bytes(const window_task *t) {
    return round_up(MAX(t->function->call.aggregate->class->state_bytes, 1), 8);
}

agg_states window_states(const window_task *t, char *const *states, uint32_t count, arena *heap, evaluator *ev) {
    return (agg_states){t->function->call.aggregate, states, 0, count, heap, ev, t->err};
}

fletch_status window_merge(const window_task *t, char *const *into, char *const *from, uint32_t count, arena *heap) {
    agg_states s = window_states(t, into, count, heap, t->eval);
    return count ? s.call->class->merge(&s, from) : FLETCH_OK;
}

fletch_status update_queue_flush(update_queue *queue) {
    const window_task *t = queue->task;
    agg_states s = window_states(t, queue->states, queue->count, queue->heap, queue->eval);
    if (s.count == 0) return FLETCH_OK;
    queue->count = 0;
    TRY(env_check_cancel(t->eval->env, t->err));
    if (queue->eval != t->eval) arena_reset(&s.eval->scratch);
    vec *args = ARENA_ARRAY(&s.eval->scratch, vec, s.call->arg_count);
    if (!args) return err_nomem(t->err);
    for (size_t i = 0; i < s.call->arg_count; i++)
        TRY(vec_take(&t->index->args[i], queue->rows, s.count, &s.eval->scratch, &args[i], t->err));
    return queue->has_repeats ? tally_update_counted(&s, args, queue->repeats) : s.call->class->update(&s, args);
}

static fletch_status emit(const window_task *t, char *states, arena *heap, evaluator *ev, vec *out) {
    char *each[DEFAULT_BATCH_ROWS];
    size_t stride = window_state_bytes(t);
    for (uint32_t i = 0; i < out->count; i++) each[i] = states + i * stride;
    agg_states s = window_states(t, each, out->count, heap, ev);
    return s.call->class->emit(&s, out);
}

fletch_status window_emit(const window_task *t, char *states, vec *out) {
    return emit(t, states, &t->eval->scratch, t->eval, out);
}

static fletch_status recompute_groups(update_queue *queue, const window_frames *frames, row_lister add_rows, vec *out) {
    const window_task *t = queue->task;
    size_t stride = window_state_bytes(t);
    arena *results = &t->eval->scratch;
    char *states = arena_alloc_zeroed(results, frames->count, stride);
    if (!states) return err_nomem(t->err);
    for (uint32_t first = 0, end = 0; first < frames->count; first = end) {
        for (size_t row_count = 0; end < frames->count && row_count < MAX_HELD_ROWS; end++)
            TRY(add_rows(queue, frames, end, states + end * stride, &row_count));
        TRY(update_queue_flush(queue));
        vec values;
        TRY(vec_alloc(out->type, end - first, &queue->eval->scratch, &values, t->err));
        TRY(emit(t, states + first * stride, queue->heap, queue->eval, &values));
        TRY(vec_keep_strings(&values, results, t->err));
        TRY(vec_copy(&values, NULL, values.count, out, NULL, first, results, t->err));
        arena_reset(queue->heap);
        arena_reset(&queue->eval->scratch);
    }
    return FLETCH_OK;
}

fletch_status window_recompute(const window_task *t, const window_frames *frames, row_lister add_rows, vec *out) {
    evaluator ev = eval_start(t->eval->env);
    update_queue queue = {t, &ev, &(arena){ev.env->budget}};
    fletch_status status = recompute_groups(&queue, frames, add_rows, out);
    arena_release(queue.heap);
    eval_release(&ev);
    return status;
}

static fletch_status add_frame(update_queue *queue, const window_frames *frames, uint32_t i, char *state,
                               size_t *row_count) {
    for (uint32_t k = 0; k < frames->piece_count; k++)
        for (uint32_t row = frames->starts[k][i]; row < frames->ends[k][i]; row++)
            TRY(update_queue_add(queue, state, row));
    *row_count += frame_size(frames, i);
    return FLETCH_OK;
}

/* The result for a frame that spans several batches, so that a whole partition is not computed again for each. */
typedef struct {
    arena mem;
    uint32_t start, end;
    vec value;
} last_result;

static void release_last(void *last) { arena_release(&((last_result *)last)->mem); }

static fletch_status recompute(const window_task *t, const window_frames *frames, vec *out) {
    if (frames->count > 1 || frames->piece_count > 1) return window_recompute(t, frames, add_frame, out);
    last_result *last = *t->cursor;
    if (!last) {
        if (!(last = ARENA_NEW(t->kept, last_result, 1))) return err_nomem(t->err);
        *last = (last_result){{t->kept->budget}, NO_ROW};
        if (!arena_own(t->kept, release_last, *t->cursor = last)) return err_nomem(t->err);
    }
    if (last->start != frames->starts[0][0] || last->end != frames->ends[0][0]) {
        TRY(window_recompute(t, frames, add_frame, out));
        arena_reset(&last->mem);
        TRY(vec_alloc(out->type, 1, &last->mem, &last->value, t->err));
        TRY(vec_copy(out, NULL, 1, &last->value, NULL, 0, &last->mem, t->err));
        TRY(vec_keep_strings(&last->value, &last->mem, t->err));
        last->start = frames->starts[0][0];
        last->end = frames->ends[0][0];
    }
    *out = last->value;
    return FLETCH_OK;
}

const window_method recompute_method = {.by_frames = recompute};
