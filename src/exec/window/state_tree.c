/* A segment tree of aggregate states. A frame is a few rows at its edges and at most two nodes of each level, and a
 * batch of frames goes up the levels together, so that the aggregate's own loops do the work. */
#include "exec/window/window.h"

#define LEAF_ROWS 4
#define MAX_LEVELS 32

typedef struct {
    char *levels[MAX_LEVELS];
} state_tree;

static fletch_status fill_leaves(const window_task *t, char *leaves, uint32_t row_count) {
    size_t stride = window_state_bytes(t);
    char *states[DEFAULT_BATCH_ROWS];
    for (uint32_t first = 0; first < row_count; first += DEFAULT_BATCH_ROWS) {
        agg_states s = window_states(t, states, MIN(row_count - first, DEFAULT_BATCH_ROWS), &t->index->mem, t->eval);
        TRY(env_check_cancel(t->eval->env, t->err));
        arena_reset(&t->eval->scratch);
        vec *args = ARENA_ARRAY(&t->eval->scratch, vec, s.call->arg_count);
        if (!args) return err_nomem(t->err);
        for (size_t i = 0; i < s.call->arg_count; i++)
            TRY(vec_range(&t->index->args[i], first, s.count, &t->eval->scratch, &args[i], t->err));
        for (uint32_t i = 0; i < s.count; i++) states[i] = leaves + (first + i) / LEAF_ROWS * stride;
        TRY(s.call->class->update(&s, args));
    }
    return FLETCH_OK;
}

static fletch_status fill_level(const window_task *t, char *level, char *below, uint32_t node_count) {
    size_t stride = window_state_bytes(t);
    char *into[DEFAULT_BATCH_ROWS], *from[DEFAULT_BATCH_ROWS];
    for (size_t first = 0; first < node_count; first += DEFAULT_BATCH_ROWS) {
        uint32_t count = (uint32_t)MIN(node_count - first, DEFAULT_BATCH_ROWS);
        arena_reset(&t->eval->scratch);
        for (size_t side = 0; side < 2; side++) {
            for (uint32_t i = 0; i < count; i++) {
                into[i] = level + (first + i) * stride;
                from[i] = below + (2 * (first + i) + side) * stride;
            }
            TRY(window_merge(t, into, from, count, &t->index->mem));
        }
    }
    return FLETCH_OK;
}

static fletch_status build(const window_task *t) {
    state_tree *tree = t->index->state = ARENA_NEW(&t->index->mem, state_tree, 1);
    if (!tree) return err_nomem(t->err);
    for (uint32_t level = 0, count = t->index->taken_count / LEAF_ROWS; count; level++, count /= 2) {
        char *nodes = tree->levels[level] = arena_alloc_zeroed(&t->index->mem, count, window_state_bytes(t));
        if (!nodes) return err_nomem(t->err);
        TRY(level ? fill_level(t, nodes, tree->levels[level - 1], count) : fill_leaves(t, nodes, count * LEAF_ROWS));
    }
    return FLETCH_OK;
}

static fletch_status add_edges(update_queue *queue, char *states, const uint32_t *starts, const uint32_t *ends,
                               uint32_t count) {
    size_t stride = window_state_bytes(queue->task);
    for (uint32_t i = 0; i < count; i++) {
        if (queue->count > DEFAULT_BATCH_ROWS - 2 * LEAF_ROWS) TRY(update_queue_flush(queue));
        uint32_t left_end = MIN((uint32_t)round_up(starts[i], LEAF_ROWS), ends[i]);
        uint32_t edges[2][2] = {{starts[i], left_end}, {MAX(ends[i] / LEAF_ROWS * LEAF_ROWS, left_end), ends[i]}};
        for (size_t side = 0, at = queue->count; side < 2; side++, queue->count = (uint32_t)at) {
            for (uint32_t k = 0; k < LEAF_ROWS - 1; k++) {
                queue->states[at + k] = states + i * stride;
                queue->rows[at + k] = edges[side][0] + k;
            }
            at += edges[side][1] - edges[side][0];
        }
    }
    return update_queue_flush(queue);
}

static fletch_status add_nodes(const window_task *t, char *states, const uint32_t *starts, const uint32_t *ends,
                               uint32_t frame_count) {
    const state_tree *tree = t->index->state;
    size_t stride = window_state_bytes(t);
    char *into[DEFAULT_BATCH_ROWS], *from[DEFAULT_BATCH_ROWS];
    uint32_t long_frames[DEFAULT_BATCH_ROWS], count = 0;
    for (uint32_t i = 0; i < frame_count; i++) {
        long_frames[count] = i;
        count += ends[i] - starts[i] >= LEAF_ROWS;
    }
    for (unsigned level = 0;; level++) {
        unsigned shift = level + highest_bit(LEAF_ROWS);
        uint64_t rounding = low_bits(shift), is_any_left = 0;
        for (uint32_t side = 0; side < 2; side++) {
            uint32_t merge_count = 0;
            for (uint32_t k = 0; k < count; k++) {
                uint32_t i = long_frames[k];
                uint64_t low = (starts[i] + rounding) >> shift, high = (uint64_t)ends[i] >> shift;
                into[merge_count] = states + i * stride;
                from[merge_count] = (char *)((uintptr_t)tree->levels[level] + (side ? high - 1 : low) * stride);
                merge_count += (uint32_t)((side ? high : low) & (low < high));
                is_any_left |= low < high;
            }
            if (!is_any_left) return FLETCH_OK;
            TRY(window_merge(t, into, from, merge_count, &t->eval->scratch));
        }
    }
}

static fletch_status add_outside(const window_task *t, char *states, uint32_t count) {
    char *into[DEFAULT_BATCH_ROWS], *from[DEFAULT_BATCH_ROWS];
    size_t stride = window_state_bytes(t);
    for (uint32_t i = 0; i < count; i++) into[i] = states + i * stride, from[i] = t->index->outside;
    return window_merge(t, into, from, count, &t->eval->scratch);
}

/* As in a running total. */
static bool extends_last(const window_frames *frames, uint32_t i) {
    return i && frames->starts[0][i] == frames->starts[0][i - 1] && frames->ends[0][i] >= frames->ends[0][i - 1];
}

static fletch_status add_extended(const window_task *t, char *states, const window_frames *frames) {
    char *into[DEFAULT_BATCH_ROWS], *from[DEFAULT_BATCH_ROWS];
    size_t stride = window_state_bytes(t);
    uint32_t count = 0;
    for (uint32_t i = 1; i < frames->count; i++) {
        into[count] = states + i * stride;
        from[count] = into[count] - stride;
        count += extends_last(frames, i);
    }
    return window_merge(t, into, from, count, &t->eval->scratch);
}

/* A frame that extends the last one takes only the further rows, and then that one's state.
 * The rows go first: after a merge, a state may share memory with the tree, which an update would write to. */
static fletch_status query(const window_task *t, const window_frames *frames, vec *out) {
    char *states = arena_alloc_zeroed(&t->eval->scratch, frames->count, window_state_bytes(t));
    if (!states) return err_nomem(t->err);
    update_queue queue = {t, t->eval, &t->eval->scratch};
    uint32_t own_starts[DEFAULT_BATCH_ROWS];
    /* A host merges a whole batch of states at once. */
    bool may_extend = frames->piece_count == 1 && !(t->function->call.aggregate->function->flags & AGG_USER);
    for (uint32_t i = 0; i < frames->count; i++)
        own_starts[i] = may_extend && extends_last(frames, i) ? frames->ends[0][i - 1] : frames->starts[0][i];
    for (uint32_t k = 0; k < frames->piece_count; k++)
        TRY(add_edges(&queue, states, k ? frames->starts[k] : own_starts, frames->ends[k], frames->count));
    for (uint32_t k = 0; k < frames->piece_count; k++)
        TRY(add_nodes(t, states, k ? frames->starts[k] : own_starts, frames->ends[k], frames->count));
    if (may_extend) TRY(add_extended(t, states, frames));
    if (t->index->outside) TRY(add_outside(t, states, frames->count));
    return window_emit(t, states, out);
}

const window_method state_tree_method = {build, .by_frames = query};
