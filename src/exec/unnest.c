/* UNNEST: a row for each element. Lists run side by side, and the shorter ones end in NULLs. Nothing is copied for
 * the input's own columns, which come out as dictionaries over the input. */
#include "exec/operators.h"

typedef struct {
    evaluator lists_eval; /* The lists last for as many calls as the input does. */
    vec *lists;
    uint64_t input_row; /* The `first_row` of the input that they belong to. */
    uint32_t row, element;
    bool is_started;
} unnest_state;

static void release_state(void *state) { eval_release(&((unnest_state *)state)->lists_eval); }

static list_range range_of(const vec *lists, uint32_t row) {
    return vec_is_null(lists, row) ? (list_range){0} : VEC_AT(lists, list_range, row);
}

/* Numbers are written so many at a time, past the end too, so that the length of a short list costs no branch. */
#define STRIDE 8

/* Fills in the input row, and the index within its lists, of the next output rows; with one list, the element's slot.
 */
ALWAYS_INLINE uint32_t advance(unnest_state *state, size_t list_count, uint32_t input_count, uint32_t capacity,
                               uint32_t *rows, uint32_t *indexes) {
    uint32_t count = 0, row = state->row, element = state->element;
    for (; row < input_count; row++, element = 0) {
        uint32_t longest = 0;
        for (size_t i = 0; i < list_count; i++) longest = MAX(longest, range_of(&state->lists[i], row).count);
        uint32_t taken = MIN(longest - element, capacity - count), done = 0;
        uint32_t first = element + (list_count == 1 ? range_of(state->lists, row).offset : 0);
        do {
            uint32_t *to_rows = rows + count + done, *to_indexes = indexes + count + done;
            for (uint32_t i = 0; i < STRIDE; i++) to_rows[i] = row;
            for (uint32_t i = 0; i < STRIDE; i++) to_indexes[i] = first + done + i;
        } while ((done += STRIDE) < taken);
        count += taken;
        if ((element += taken) < longest) break;
    }
    state->row = row;
    state->element = element;
    return count;
}

static fletch_status take_elements(const vec *lists, const uint32_t *rows, const uint32_t *indexes, uint32_t count,
                                   arena *mem, vec *out, fletch_error *err) {
    uint32_t *elements = arena_alloc(mem, 2 * sizeof *elements * count), *slots = elements + count, found = 0;
    if (!elements) return err_nomem(err);
    const vec unaliased = *lists;
    for (uint32_t i = 0; i < count; i++) {
        list_range range = range_of(&unaliased, rows[i]);
        elements[found] = range.offset + indexes[i];
        slots[found] = i;
        found += indexes[i] < range.count;
    }
    if (found == count) return vec_take(lists->children, elements, count, mem, out, err);
    TRY(vec_alloc(lists->type->element, count, mem, out, err));
    for (uint32_t i = 0; i < count; i++)
        if (indexes[i] >= range_of(lists, rows[i]).count) vec_set_null(out, i);
    return vec_copy(lists->children, elements, found, out, slots, 0, mem, err);
}

static fletch_status begin_input(unnest_state *state, const plan *node, evaluator *ev, const batch *in,
                                 fletch_error *err) {
    if (!state->is_started) {
        state->lists_eval = eval_start(ev->env);
        if (!arena_own(&ev->lasting, release_state, state)) return err_nomem(err);
        state->is_started = true;
    }
    arena_reset(&state->lists_eval.scratch);
    state->row = state->element = 0;
    state->input_row = in->first_row;
    return eval_flat(&state->lists_eval, node->exprs.items, node->exprs.count, in, NULL, in->row_count, &state->lists,
                     err);
}

fletch_status unnest_process(const stream_op *op, evaluator *ev, const batch *in, batch *out, bool *has_more,
                             fletch_error *err) {
    const plan *node = op->node;
    unnest_state *state = eval_state_of(ev, op, sizeof *state);
    uint32_t capacity = ev->env->settings.batch_rows;
    uint32_t *rows = arena_alloc(&ev->scratch, 2 * sizeof *rows * (capacity + STRIDE));
    if (!state || !rows) return err_nomem(err);
    uint32_t *indexes = rows + capacity + STRIDE;
    if (!state->is_started || state->input_row != in->first_row) TRY(begin_input(state, node, ev, in, err));
    uint32_t count = node->exprs.count == 1 ? advance(state, 1, in->row_count, capacity, rows, indexes)
                                            : advance(state, node->exprs.count, in->row_count, capacity, rows, indexes);
    *has_more = state->row < in->row_count;
    TRY(pass_columns(node, ev, in, NULL, count, out, err));
    for (size_t i = 0; i < node->passed.count; i++) {
        vec *column = &out->columns[i];
        if (column->form != VEC_FLAT) TRY(vec_take(column, rows, count, &ev->scratch, column, err));
        if (column->form != VEC_FLAT) continue;
        column->form = VEC_DICTIONARY;
        column->codes = rows;
        column->dictionary_id = 0;
    }
    if (node->exprs.count == 1)
        return vec_take(state->lists->children, indexes, count, &ev->scratch, &out->columns[node->passed.count], err);
    for (size_t i = 0; i < node->exprs.count; i++)
        TRY(take_elements(&state->lists[i], rows, indexes, count, &ev->scratch, &out->columns[node->passed.count + i],
                          err));
    return FLETCH_OK;
}
