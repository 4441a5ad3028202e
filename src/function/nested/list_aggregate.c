/* Any aggregate over the elements of a list: each row is a group, and its elements are that group's rows. */
#include "base/words.h"
#include "function/aggregate.h"
#include "function/nested/list.h"

/* What the aggregate's arguments read. */
enum { ELEMENT_COLUMN, ORDER_COLUMN, COLUMN_COUNT };

/* Elements are listed so many at a time, past the end too, so that the length of a short list costs no branch. */
#define STRIDE 8

/* Elements that wait to be added, each to its state. */
typedef struct {
    agg_states states;
    uint32_t *slots;
} pending;

static fletch_status add_pending(const fn_call *call, pending *p) {
    const agg_call *aggregate = p->states.call;
    uint32_t count = p->states.count;
    if (!count) return FLETCH_OK;
    vec columns[COLUMN_COUNT], *args;
    TRY(vec_take(call->args->children, p->slots, count, call->mem, &columns[ELEMENT_COLUMN], call->err));
    bool is_ordered = aggregate->function->flags & AGG_ORDERED;
    TRY(vec_alloc(type_of(TYPE_HUGEINT), is_ordered ? count : 0, call->mem, &columns[ORDER_COLUMN], call->err));
    for (uint32_t i = 0; is_ordered && i < count; i++) VEC_DATA(&columns[ORDER_COLUMN], i128)[i] = p->slots[i];
    batch elements = {count, COLUMN_COUNT, columns};
    TRY(eval_flat(call->eval, aggregate->args, aggregate->arg_count, &elements, NULL, count, &args, call->err));
    TRY(aggregate->class->update(&p->states, args));
    p->states.count = 0;
    return env_check_cancel(call->eval->env, call->err);
}

fletch_status list_aggregate(const fn_call *call, vec *out) {
    const agg_call *aggregate = call->expr->data;
    size_t state_bytes = aggregate->class->state_bytes;
    char *states = arena_alloc_zeroed(call->mem, call->row_count, state_bytes);
    char **rows = arena_alloc(call->mem, DEFAULT_BATCH_ROWS * sizeof *rows);
    uint32_t *slots = arena_alloc(call->mem, DEFAULT_BATCH_ROWS * sizeof *slots);
    if (!states || !rows || !slots) return err_nomem(call->err);
    pending p = {{aggregate, rows, .heap = call->mem, .eval = call->eval, .err = call->err}, slots};
    for (uint32_t row = 0; row < call->row_count; row++) {
        list_range range = list_at(call->args, row);
        for (uint32_t done = 0; done < range.count; done += STRIDE) {
            if (p.states.count > DEFAULT_BATCH_ROWS - STRIDE) TRY(add_pending(call, &p));
            char **to_rows = rows + p.states.count;
            uint32_t *to_slots = slots + p.states.count;
            for (uint32_t i = 0; i < STRIDE; i++) to_rows[i] = states + row * state_bytes;
            for (uint32_t i = 0; i < STRIDE; i++) to_slots[i] = range.offset + done + i;
            p.states.count += MIN(range.count - done, STRIDE);
        }
    }
    TRY(add_pending(call, &p));
    assert(call->row_count <= DEFAULT_BATCH_ROWS);
    for (uint32_t row = 0; row < call->row_count; row++) rows[row] = states + row * state_bytes;
    p.states.count = call->row_count;
    TRY(aggregate->class->emit(&p.states, out));
    vec_inherit_nulls(out, call->args);
    return FLETCH_OK;
}

/* The call's arguments from `first_extra` on follow the element as the aggregate's. */
static expr *bind(builder *b, expr *call, slice name, size_t first_extra) {
    size_t count = 0;
    expr **args = BLD_NEW(b, expr *, call->arg_count);
    args[count++] = expr_column(b, ELEMENT_COLUMN, list_bind_arg(b, call, 0), SLICE("element"));
    for (size_t i = first_extra; i < call->arg_count; i++) {
        expr_require_constant(b, call->args[i], "an argument for the aggregate of a list");
        args[count++] = call->args[i];
    }
    const agg_call *aggregate =
        agg_bind(b, name, args, count, expr_column(b, ORDER_COLUMN, type_of(TYPE_HUGEINT), SLICE("position")));
    call->data = aggregate;
    call->type = aggregate->type;
    return call;
}

expr *list_bind_aggregate(builder *b, expr *call) {
    slice name = vec_text(expr_require_constant(b, call->args[1], "the name of an aggregate"), 0);
    if (!agg_find(b, name)) bld_fail(b, "there is no aggregate function named \"%s\"", EXCERPT(name));
    return bind(b, call, name, 2);
}

expr *list_bind_named_aggregate(builder *b, expr *call) {
    return bind(b, call, slice_after(words_first(call->function->names), strlen("list_")), 1);
}
