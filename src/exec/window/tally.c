/* What needs all the values of a frame: quantiles, frequencies, DISTINCT, and ORDER BY among a ranking's arguments.
 *
 * Values are numbered by rank. A thread keeps a tally of those in the frame at hand, and moves on to the next frame by
 * counting rows in and out. Above the counts lie the sums of each sixteen, and so on, to find the value at a rank. */
#include <math.h>

#include "exec/window/window.h"
#include "function/aggregate/quantile.h"
#include "function/order_key.h"

#define FAN_BITS 4
#define MAX_LEVELS 8

typedef struct {
    const row_identities *values;
    uint32_t starts[MAX_FRAME_PIECES], ends[MAX_FRAME_PIECES];
    uint32_t *counts; /* By id. */
    uint32_t *sums[MAX_LEVELS];
    unsigned level_count;
    bool is_distinct; /* The sums count each value once. */
    uint32_t total, value_count;
    i128 *weight; /* Optional: the sum of weight_of each count. */
    /* If a method keeps a binary tree over the ids: the leaves that are out of date. */
    size_t leaf_count;
    void *tree;
    uint8_t *is_stale;
    uint32_t *stale, stale_count;
} frame_tally;

static fletch_status identify(const window_task *t) {
    row_identities *values = t->index->state = ARENA_NEW(&t->index->mem, row_identities, 1);
    return values ? window_identities_of(t, t->function->identity, values) : err_nomem(t->err);
}

/* `node_bytes` is 0 for no tree. */
static fletch_status find_tally(const window_task *t, size_t node_bytes, frame_tally **out) {
    if ((*out = *t->cursor)) return FLETCH_OK;
    const row_identities *values = t->index->state;
    const agg_call *call = t->function->call.aggregate;
    frame_tally *y = ARENA_NEW(t->kept, frame_tally, 1);
    if (!y) return err_nomem(t->err);
    *y =
        (frame_tally){values, .counts = ARENA_NEW(t->kept, uint32_t, values->count),
                      .is_distinct = call && call->is_distinct, .leaf_count = (size_t)next_power_of_two(values->count)};
    bool has_memory = y->counts;
    for (size_t top = values->count; top || !y->level_count; top >>= FAN_BITS)
        has_memory &= (y->sums[y->level_count++] = ARENA_NEW(t->kept, uint32_t, top + 1)) != NULL;
    if (node_bytes) {
        y->tree = arena_alloc_zeroed(t->kept, 2 * y->leaf_count, node_bytes);
        y->is_stale = ARENA_NEW(t->kept, uint8_t, 2 * y->leaf_count);
        y->stale = ARENA_NEW(t->kept, uint32_t, y->leaf_count);
        has_memory &= y->tree && y->is_stale && y->stale;
    }
    *out = *t->cursor = has_memory ? y : NULL;
    return has_memory ? FLETCH_OK : err_nomem(t->err);
}

static void mark_stale(frame_tally *y, uint32_t node) {
    if (!y->is_stale[node]) y->stale[y->stale_count++] = node;
    y->is_stale[node] = true;
}

/* Replaces the stale nodes, which are of one level, by their parents. */
static void go_up(frame_tally *y) {
    uint32_t count = y->stale_count;
    y->stale_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = y->stale[i];
        y->is_stale[node] = false;
        if (node > 1) mark_stale(y, node / 2);
    }
}

/* In fixed point, so that the way to a frame leaves no trace. */
static i128 weight_of(uint32_t count) { return count < 2 ? 0 : (i128)(count * log2l(count) * 0x1p64L); }

/* `change` is 1 or -1. */
static void count_rows(frame_tally *y, uint32_t start, uint32_t end, uint32_t change) {
    for (uint32_t row = start; row < end; row++) {
        uint32_t id = y->values->ids[row], before = y->counts[id];
        y->counts[id] += change;
        if (!before || !y->counts[id])
            y->value_count += change;
        else if (y->is_distinct)
            continue;
        if (y->weight) *y->weight += weight_of(y->counts[id]) - weight_of(before);
        y->total += change;
        for (unsigned level = 0; level < y->level_count; level++) y->sums[level][id >> level * FAN_BITS] += change;
        if (y->tree) mark_stale(y, (uint32_t)y->leaf_count + id);
    }
}

static void move_to(frame_tally *y, const window_frames *frames, uint32_t i) {
    for (uint32_t k = 0; k < frames->piece_count; k++) {
        uint32_t start = frames->starts[k][i], end = frames->ends[k][i], old_start = y->starts[k], old_end = y->ends[k];
        count_rows(y, start, MIN(end, old_start), 1);
        count_rows(y, MAX(start, old_end), end, 1);
        count_rows(y, old_start, MIN(old_end, start), UINT32_MAX);
        count_rows(y, MAX(old_start, end), old_end, UINT32_MAX);
        y->starts[k] = start;
        y->ends[k] = end;
    }
}

/* The id at `*rank`, from 0, which becomes the rank among the rows with that id. */
static uint32_t id_at(const frame_tally *y, uint32_t *rank) {
    uint32_t id = 0;
    for (unsigned level = y->level_count; level-- > 0;)
        for (id <<= FAN_BITS; *rank >= y->sums[level][id]; id++) *rank -= y->sums[level][id];
    return id;
}

static uint32_t count_below(const frame_tally *y, uint32_t id) {
    uint32_t count = 0;
    for (unsigned level = 0; level < y->level_count; level++, id >>= FAN_BITS)
        for (uint32_t other = id >> FAN_BITS << FAN_BITS; other < id; other++) count += y->sums[level][other];
    return count;
}

/* Where the first row from `row` on that has this id is in `values->rows`. */
static uint32_t find_occurrence(const row_identities *values, uint32_t id, uint32_t row) {
    uint32_t low = values->starts[id], high = values->starts[id + 1];
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (values->rows[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The frame's row that has this id, after `skipped` others that do. */
static uint32_t row_with(const frame_tally *y, uint32_t id, uint32_t skipped) {
    for (uint32_t k = 0;; k++) {
        assert(k < MAX_FRAME_PIECES);
        uint32_t first = find_occurrence(y->values, id, y->starts[k]);
        uint32_t count = find_occurrence(y->values, id, y->ends[k]) - first;
        if (skipped < count) return y->values->rows[first + skipped];
        skipped -= count;
    }
}

/* A row that shows the value. Where equal values can look different, it has to be one of the frame's. */
static uint32_t row_showing(const window_task *t, const frame_tally *y, uint32_t id) {
    const type *given = t->index->args->type;
    return order_keys_are_lossy(given) || type_is_float(given) ? row_with(y, id, 0)
                                                               : y->values->rows[y->values->starts[id]];
}

static fletch_status distinct_counts(const window_task *t, const window_frames *frames, vec *out) {
    frame_tally *y;
    TRY(find_tally(t, 0, &y));
    for (uint32_t i = 0; i < frames->count; i++) {
        move_to(y, frames, i);
        VEC_DATA(out, int64_t)[i] = y->total;
    }
    return FLETCH_OK;
}

const window_method distinct_count_method = {identify, .by_frames = distinct_counts, .slides = true};

static fletch_status quantiles(const window_task *t, const window_frames *frames, vec *out) {
    const agg_call *call = t->function->call.aggregate;
    size_t each_count = quantile_pick_count(call);
    uint32_t sizes[DEFAULT_BATCH_ROWS], *picks = ARENA_ARRAY(&t->eval->scratch, uint32_t, each_count * frames->count);
    uint32_t pick_count = 0;
    if (!picks || each_count > UINT32_MAX / DEFAULT_BATCH_ROWS) return err_nomem(t->err);
    frame_tally *y;
    TRY(find_tally(t, 0, &y));
    for (uint32_t i = 0; i < frames->count; i++) {
        move_to(y, frames, i);
        if (!(sizes[i] = y->total)) continue;
        quantile_pick_ranks(call, y->total, picks + pick_count);
        for (uint32_t k = 0, last_rank = NO_ROW; k < each_count; k++, pick_count++) {
            uint32_t rank = picks[pick_count];
            bool is_repeat = rank == last_rank;
            last_rank = rank;
            picks[pick_count] = is_repeat ? picks[pick_count - 1] : row_showing(t, y, id_at(y, &rank));
        }
    }
    vec picked;
    TRY(vec_take(t->index->args, picks, pick_count, &t->eval->scratch, &picked, t->err));
    agg_states s = window_states(t, NULL, pick_count, &t->eval->scratch, t->eval);
    return quantile_emit_picked(&s, &picked, sizes, out);
}

const window_method quantile_method = {identify, .by_frames = quantiles, .slides = true};

static uint32_t row_at(const void *y, uint32_t rank) {
    const row_identities *values = ((const frame_tally *)y)->values;
    return values->rows[values->starts[id_at(y, &rank)]];
}

static fletch_status deviations(const window_task *t, const window_frames *frames, vec *out) {
    frame_tally *y;
    TRY(find_tally(t, 0, &y));
    for (uint32_t i = 0; i < frames->count; i++) {
        move_to(y, frames, i);
        if (y->total)
            quantile_store_deviation(&(ranked_values){t->index->args, y->total, row_at, y}, out, i);
        else
            vec_set_null(out, i);
    }
    return FLETCH_OK;
}

const window_method deviation_method = {identify, .by_frames = deviations, .slides = true};

static fletch_status entropies(const window_task *t, const window_frames *frames, vec *out) {
    frame_tally *y;
    TRY(find_tally(t, 0, &y));
    if (!y->weight && !(y->weight = ARENA_NEW(t->kept, i128, 1))) return err_nomem(t->err);
    for (uint32_t i = 0; i < frames->count; i++) {
        move_to(y, frames, i);
        VEC_DATA(out, double)
        [i] = (double)((long double)(weight_of(y->total) - *y->weight) * 0x1p-64L / MAX(y->total, 1));
    }
    return FLETCH_OK;
}

const window_method entropy_method = {identify, .by_frames = entropies, .slides = true};

/* A node is the count of the most frequent id below it, and then that id inverted, so that the lowest wins a tie. */
static void refresh_modes(frame_tally *y) {
    uint64_t *best = y->tree;
    for (; y->stale_count; go_up(y)) {
        for (const uint32_t *at = y->stale; at < y->stale + y->stale_count; at++) {
            size_t node = *at;
            uint32_t id = (uint32_t)(node - y->leaf_count);
            best[node] =
                node >= y->leaf_count ? (uint64_t)y->sums[0][id] << 32 | ~id : MAX(best[2 * node], best[2 * node + 1]);
        }
    }
}

static fletch_status modes(const window_task *t, const window_frames *frames, vec *out) {
    frame_tally *y;
    TRY(find_tally(t, sizeof(uint64_t), &y));
    const uint64_t *best = y->tree;
    uint32_t sources[DEFAULT_BATCH_ROWS];
    for (uint32_t i = 0; i < frames->count; i++) {
        move_to(y, frames, i);
        refresh_modes(y);
        sources[i] = y->total ? window_taken_row(t->index, row_showing(t, y, ~(uint32_t)best[1])) : NO_ROW;
    }
    return window_copy_values(t, sources, frames->rows, out);
}

const window_method mode_method = {identify, .by_frames = modes, .slides = true};

static fletch_status refresh_states(update_queue *queue, frame_tally *y) {
    const window_task *t = queue->task;
    size_t stride = window_state_bytes(t);
    char *states = y->tree;
    for (; y->stale_count; go_up(y)) {
        for (const uint32_t *at = y->stale; at < y->stale + y->stale_count; at++) {
            size_t node = *at;
            char *state = memset(states + node * stride, 0, stride);
            uint32_t id = (uint32_t)(node - y->leaf_count);
            if (node >= y->leaf_count && y->counts[id]) TRY(update_queue_add(queue, state, row_showing(t, y, id)));
            for (size_t side = 0; node < y->leaf_count && side < 2; side++)
                TRY(window_merge(t, &state, &(char *){states + (2 * node + side) * stride}, 1, t->kept));
        }
        TRY(update_queue_flush(queue));
    }
    return FLETCH_OK;
}

/* A node is the aggregate of the values below it that are in the frame. */
static fletch_status distinct_aggregates(const window_task *t, const window_frames *frames, vec *out) {
    size_t stride = window_state_bytes(t);
    frame_tally *y;
    TRY(find_tally(t, stride, &y));
    char *states = arena_alloc_zeroed(&t->eval->scratch, frames->count, stride);
    if (!states) return err_nomem(t->err);
    update_queue queue = {t, t->eval, t->kept};
    for (uint32_t i = 0; i < frames->count; i++) {
        move_to(y, frames, i);
        TRY(refresh_states(&queue, y));
        TRY(window_merge(t, &(char *){states + i * stride}, &(char *){(char *)y->tree + stride}, 1, &t->eval->scratch));
    }
    return window_emit(t, states, out);
}

const window_method distinct_tree_method = {identify, .by_frames = distinct_aggregates, .slides = true};

static fletch_status add_distinct_rows(update_queue *queue, const window_frames *frames, uint32_t i, char *state,
                                       size_t *row_count) {
    frame_tally *y;
    TRY(find_tally(queue->task, 0, &y));
    move_to(y, frames, i);
    queue->has_repeats = !y->is_distinct;
    for (uint32_t rank = 0, id; rank < y->total; rank += y->sums[0][id]) {
        id = id_at(y, &(uint32_t){rank});
        queue->repeats[queue->count] = y->counts[id];
        TRY(update_queue_add(queue, state, row_with(y, id, 0)));
    }
    *row_count += y->value_count;
    return FLETCH_OK;
}

static fletch_status distinct_recompute(const window_task *t, const window_frames *frames, vec *out) {
    return window_recompute(t, frames, add_distinct_rows, out);
}

/* The same serves a state that only counts values, which gets each once with its count. */
const window_method counted_method = {identify, .by_frames = distinct_recompute, .slides = true};
const window_method distinct_recompute_method = {identify, .by_frames = distinct_recompute, .slides = true};

/* Takes the mode out of the tree, k times. Its leaf is left stale, so the next frame has it back. */
static fletch_status add_most_frequent_rows(update_queue *queue, const window_frames *frames, uint32_t i, char *state,
                                            size_t *row_count) {
    frame_tally *y;
    TRY(find_tally(queue->task, sizeof(uint64_t), &y));
    move_to(y, frames, i);
    refresh_modes(y);
    uint64_t *best = y->tree;
    uint32_t count = MIN(y->value_count, (uint32_t)queue->task->function->call.aggregate->option);
    queue->has_repeats = !y->is_distinct;
    for (uint32_t k = 0; k < count; k++) {
        uint32_t id = ~(uint32_t)best[1], leaf = (uint32_t)y->leaf_count + id;
        queue->repeats[queue->count] = y->counts[id];
        TRY(update_queue_add(queue, state, row_with(y, id, 0)));
        mark_stale(y, leaf);
        best[leaf] = 0;
        for (size_t node = leaf / 2; node; node /= 2) best[node] = MAX(best[2 * node], best[2 * node + 1]);
    }
    *row_count += count;
    return FLETCH_OK;
}

static fletch_status most_frequent(const window_task *t, const window_frames *frames, vec *out) {
    return window_recompute(t, frames, add_most_frequent_rows, out);
}

const window_method most_frequent_method = {identify, .by_frames = most_frequent, .slides = true};

/* How many of the frame's rows come before a taken row: by their values, and then by their places. */
static uint32_t place_in_frame(const frame_tally *y, uint32_t row) {
    uint32_t id = y->values->ids[row], place = count_below(y, id);
    for (uint32_t k = 0; k < MAX_FRAME_PIECES; k++)
        if (y->starts[k] < MIN(row, y->ends[k]))
            place +=
                find_occurrence(y->values, id, MIN(row, y->ends[k])) - find_occurrence(y->values, id, y->starts[k]);
    return place;
}

static fletch_status rank_in_frame(const window_task *t, const frame_tally *y, uint32_t row, vec *out, uint32_t slot) {
    uint32_t id = y->values->ids[row], below = count_below(y, id);
    switch (t->function->call.kind) {
    case WINDOW_ROW_NUMBER: VEC_DATA(out, int64_t)[slot] = place_in_frame(y, row) + 1; break;
    case WINDOW_RANK: VEC_DATA(out, int64_t)[slot] = below + 1; break;
    case WINDOW_PERCENT_RANK: VEC_DATA(out, double)[slot] = y->total > 1 ? (double)below / (y->total - 1) : 0; break;
    case WINDOW_CUME_DIST:
        VEC_DATA(out, double)[slot] = y->total ? (double)(below + y->counts[id]) / y->total : 0;
        break;
    default: return window_ntile(t, row, place_in_frame(y, row), y->total, out, slot);
    }
    return FLETCH_OK;
}

static uint32_t source_in_frame(const window_task *t, const frame_tally *y, uint32_t row) {
    window_kind kind = t->function->call.kind;
    int64_t offset;
    if (!window_offset(t, row, &offset)) return NO_ROW;
    int64_t wanted =
        kind <= WINDOW_LEAD ? place_in_frame(y, row) + offset : (kind == WINDOW_LAST_VALUE ? y->total : offset) - 1;
    if (wanted < 0 || wanted >= y->total) return DEFAULT_ROW;
    uint32_t rank = (uint32_t)wanted, id = id_at(y, &rank);
    return window_taken_row(t->index, row_with(y, id, rank));
}

static fletch_status in_argument_order(const window_task *t, const window_frames *frames, vec *out) {
    bool gives_values = t->function->call.kind >= WINDOW_LAG;
    uint32_t sources[DEFAULT_BATCH_ROWS];
    frame_tally *y;
    TRY(find_tally(t, 0, &y));
    for (uint32_t i = 0; i < frames->count; i++) {
        move_to(y, frames, i);
        if (gives_values)
            sources[i] = source_in_frame(t, y, frames->rows[i]);
        else
            TRY(rank_in_frame(t, y, frames->rows[i], out, i));
    }
    return gives_values ? window_copy_values(t, sources, frames->rows, out) : FLETCH_OK;
}

const window_method ordered_method = {identify, .by_frames = in_argument_order, .slides = true};
