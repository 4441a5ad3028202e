/* The values of the n rows with the lowest or highest keys, and the variants of arg_min and arg_max that keep NULLs.
 *
 * A state is a binary heap with its worst row on top, whose strings' space a better row takes over. */
#include "function/aggregate/top.h"

#include "function/aggregate/held.h"
#include "function/aggregate/pick.h"
#include "function/keys.h"

typedef struct {
    size_t key_arg, required_count;
    int sign; /* Of a comparison that a row loses. */
    bool is_key_text, is_ordered, is_order_text;
} top_plan;

/* A number takes the place of the text. */
typedef union {
    order_key key;
    held_text held;
} held_key;

typedef struct {
    held_key key, order;
    held_text value;
    bool is_null;
} top_row;

typedef struct {
    top_row *rows;
    uint32_t count, capacity;
} top_heap;

ALWAYS_INLINE bool is_worse(const top_plan *plan, const top_row *a, const top_row *b) {
    int order = plan->sign * order_key_compare(&a->key.key, &b->key.key, plan->is_key_text);
    if (order) return order > 0;
    return (plan->is_ordered ? order_key_compare(&a->order.key, &b->order.key, plan->is_order_text)
                             : spelling_compare(&a->value.text, &b->value.text)) > 0;
}

static void sift_down(const top_plan *plan, top_row *rows, size_t count) {
    top_row moved = rows[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_worse(plan, &rows[child + 1], &rows[child]);
        if (!is_worse(plan, &rows[child], &moved)) break;
        rows[at] = rows[child];
    }
    rows[at] = moved;
}

static void sift_up(const top_plan *plan, top_row *rows, size_t at) {
    top_row moved = rows[at];
    for (; at && is_worse(plan, &moved, &rows[(at - 1) / 2]); at = (at - 1) / 2) rows[at] = rows[(at - 1) / 2];
    rows[at] = moved;
}

static bool hold_key(held_key *held, const order_key *key, bool is_text, arena *heap) {
    if (is_text) return held_text_set(&held->held, &key->text, heap);
    held->key = *key;
    return true;
}

static bool grow(top_heap *top, uint32_t limit, arena *heap) {
    uint32_t capacity = MIN(MAX(2 * top->capacity, 2), limit);
    top_row *rows = ARENA_NEW(heap, top_row, capacity);
    if (!rows) return false;
    if (top->count) memcpy(rows, top->rows, top->count * sizeof *rows);
    *top = (top_heap){rows, top->count, capacity};
    return true;
}

/* False if out of memory. */
static bool admit(const agg_states *s, top_heap *top, const top_row *row) {
    const top_plan *plan = s->call->data;
    bool is_full = top->count == s->call->option;
    if (!is_full && top->count == top->capacity && !grow(top, (uint32_t)s->call->option, s->heap)) return false;
    top_row *place = &top->rows[is_full ? 0 : top->count];
    place->is_null = row->is_null;
    if (!hold_key(&place->key, &row->key.key, plan->is_key_text, s->heap) ||
        !hold_key(&place->order, &row->order.key, plan->is_order_text, s->heap) ||
        (!row->is_null && !held_text_set(&place->value, &row->value.text, s->heap)))
        return false;
    if (is_full)
        sift_down(plan, top->rows, top->count);
    else
        sift_up(plan, top->rows, top->count++);
    return true;
}

ALWAYS_INLINE bool offer(const agg_states *s, top_heap *top, const top_row *row) {
    return (top->count == s->call->option && !is_worse(s->call->data, top->rows, row)) || admit(s, top, row);
}

/* Most rows lose to the worst of a full heap by their key alone. */
static void drop_losers(const agg_states s, const order_key *keys, agg_selection *rows) {
    i128 flip = ((const top_plan *)s.call->data)->sign > 0 ? 0 : -1;
    uint32_t count = 0, limit = (uint32_t)s.call->option;
    for (uint32_t i = 0, total = rows->count; i < total; i++) {
        uint32_t row = rows->space[count] = rows->rows[i];
        const top_heap *top = AGG_STATE(&s, top_heap, row);
        count += top->count < limit || (keys[row].number ^ flip) <= (top->rows->key.key.number ^ flip);
    }
    rows->rows = rows->space;
    rows->count = count;
}

static fletch_status update(const agg_states *s, const vec *args) {
    const top_plan *plan = s->call->data;
    const order_key *keys, *order = args[s->call->arg_count - 1].data;
    const str *spellings;
    agg_selection valid;
    TRY(order_keys_of(&args[plan->key_arg], s->count, &s->eval->scratch, &keys, s->err));
    agg_select_valid(s, args, plan->required_count, &valid);
    if (!plan->is_key_text) drop_losers(*s, keys, &valid);
    if (!valid.count) return FLETCH_OK;
    TRY(spellings_of(s, args, &spellings));
    top_row offered = {0};
    for (uint32_t i = 0; i < valid.count; i++) {
        uint32_t row = valid.rows[i];
        offered.key.key = keys[row];
        if (plan->is_ordered) offered.order.key = order[row];
        offered.value.text = spellings[row];
        offered.is_null = vec_slot_is_null(args, row);
        if (!offer(s, AGG_STATE(s, top_heap, row), &offered)) return err_nomem(s->err);
    }
    return FLETCH_OK;
}

static fletch_status merge(const agg_states *s, char *const *from) {
    for (uint32_t i = 0; i < s->count; i++) {
        top_heap *top = AGG_STATE(s, top_heap, i);
        const top_heap *source = AGG_SOURCE(s, from, top_heap, i);
        for (uint32_t k = 0; k < source->count; k++)
            if (!offer(s, top, &source->rows[k])) return err_nomem(s->err);
    }
    return FLETCH_OK;
}

static fletch_status emit(const agg_states *s, vec *out) {
    uint32_t most = 1;
    for (uint32_t i = 0; i < s->count; i++) most = MAX(most, AGG_STATE(s, top_heap, i)->count);
    top_row *rows = arena_alloc(&s->eval->scratch, most * sizeof *rows);
    if (!rows) return err_nomem(s->err);
    for (uint32_t i = 0; i < s->count; i++) {
        const top_heap *top = AGG_STATE(s, top_heap, i);
        if (!top->count) {
            vec_set_null(out, i);
            continue;
        }
        uint32_t first;
        TRY(agg_begin_list(s, out, i, top->count, &first));
        memcpy(rows, top->rows, top->count * sizeof *rows);
        for (uint32_t last = top->count; last-- > 0;) {
            if (rows->is_null)
                vec_set_null(out->children, first + last);
            else
                TRY(vec_set_spelling(s, out->children, first + last, &rows->value.text));
            rows[0] = rows[last];
            sift_down(s->call->data, rows, last);
        }
    }
    return FLETCH_OK;
}

static void save(const agg_call *call, const char *state, buf *out) {
    const top_plan *plan = call->data;
    const top_heap *top = (const top_heap *)state;
    for (uint32_t i = 0; i < top->count; i++) {
        const top_row *row = &top->rows[i];
        state_put_key(out, &row->key.key, plan->is_key_text);
        if (plan->is_ordered) state_put_key(out, &row->order.key, plan->is_order_text);
        state_put_number(out, !row->is_null);
        if (!row->is_null) state_put_text(out, &row->value.text);
    }
}

static fletch_status absorb(const agg_states *s, char *state, state_reader *in) {
    const top_plan *plan = s->call->data;
    while (state_has_more(in)) {
        top_row row = {.key.key = state_get_key(in, plan->is_key_text)};
        if (plan->is_ordered) row.order.key = state_get_key(in, plan->is_order_text);
        row.is_null = !state_get_number(in);
        if (!row.is_null) row.value.text = state_get_spelling(in, s->call->args[0]->type);
        if (!offer(s, (top_heap *)state, &row)) return err_nomem(s->err);
    }
    return FLETCH_OK;
}

static const agg_class top_class = {sizeof(top_heap), update,          NULL, merge, emit, .merge_keeps_source = true,
                                    .save = save,     .absorb = absorb};

static void bind_top(builder *b, agg_call *call, int sign, bool keeps_nulls) {
    bool is_ordered = call->function->flags & AGG_ORDERED;
    size_t key_arg = is_ordered ? 1 : 0;
    call->option = agg_take_count(b, call, key_arg + 1);
    top_plan *plan = BLD_NEW(b, top_plan, 1);
    *plan = (top_plan){key_arg,    keeps_nulls ? 0 : key_arg + 1,
                       sign,       order_keys_are_text(call->args[key_arg]->type),
                       is_ordered, is_ordered && order_keys_are_text(call->args[call->arg_count - 1]->type)};
    call->class = &top_class;
    call->data = plan;
    call->type = type_list(b, call->args[0]->type);
}

void top_bind_lowest(builder *b, agg_call *call) { bind_top(b, call, 1, false); }
void top_bind_highest(builder *b, agg_call *call) { bind_top(b, call, -1, false); }

static void bind_nulls_last(builder *b, agg_call *call, bool is_descending) {
    sort_order *order = BLD_NEW(b, sort_order, 1);
    order->is_descending = is_descending;
    call->args[1] = expr_sort_key(b, &call->args[1], order, 1);
    if (call->arg_count == 4)
        bind_top(b, call, 1, true);
    else
        pick_bind(b, call, (pick_criterion){PICK_LOWEST, 1}, (pick_criterion){PICK_LOWEST, 2}, 0);
}

void top_bind_lowest_nulls_last(builder *b, agg_call *call) { bind_nulls_last(b, call, false); }
void top_bind_highest_nulls_last(builder *b, agg_call *call) { bind_nulls_last(b, call, true); }
