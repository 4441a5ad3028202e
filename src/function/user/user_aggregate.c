/* A user's aggregate under the contract of aggregate.h.
 *
 * A small state with no destructor lies in its group's row. Any other lies in a cell on the operator's heap, and the
 * row holds the cell's address, or NULL until it is used. Cells never move, and the heap destroys those that are left
 * when it is released; so each is destroyed once, however the rows have moved and wherever the statement has failed. */
#include "function/user/exchange.h"

#define MAX_INLINE_STATE_BYTES 256

typedef struct {
    uint64_t is_live;
    char state[];
} cell;

/* The cells that one call made. */
typedef struct {
    const user_function *function;
    size_t count;
    _Alignas(8) char cells[];
} cell_block;

static bool has_cells(const user_function *f) {
    return f->callbacks.destroy || f->callbacks.state_bytes > MAX_INLINE_STATE_BYTES;
}

static size_t cell_bytes(const user_function *f) { return sizeof(cell) + round_up(f->callbacks.state_bytes, 8); }

static cell *cell_at(cell_block *block, size_t index) {
    return (cell *)(block->cells + index * cell_bytes(block->function));
}

static const user_function *function_of(const agg_states *s) { return (const user_function *)s->call->function; }

static void destroy_cell(const user_function *f, cell *c) {
    if (!c || !c->is_live) return;
    c->is_live = false;
    f->callbacks.destroy(f->context, c->state);
}

static void destroy_block(void *context) {
    cell_block *block = context;
    for (size_t i = 0; i < block->count; i++) destroy_cell(block->function, cell_at(block, i));
}

/* Gives a cell to each of these places in rows that has none. A place may appear many times. */
static fletch_status add_cells(const agg_states *s, void *const *places, uint32_t count) {
    static cell counted;
    const user_function *f = function_of(s);
    size_t new_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        cell **place = places[i];
        new_count += !*place;
        if (!*place) *place = &counted;
    }
    if (new_count == 0) return FLETCH_OK;
    cell_block *block = arena_alloc_zeroed(s->heap, 1, sizeof *block + new_count * cell_bytes(f));
    if (block) block->function = f;
    bool is_ready = block && (!f->callbacks.destroy || arena_own(s->heap, destroy_block, block));
    for (uint32_t i = 0; i < count; i++) {
        cell **place = places[i];
        if (*place != &counted) continue;
        *place = is_ready ? cell_at(block, block->count++) : NULL;
        if (*place) (*place)->is_live = true;
    }
    return is_ready ? FLETCH_OK : err_nomem(s->err);
}

typedef enum { TO_READ, TO_WRITE } state_use;

/* The states in those of `rows` that the exchange has chosen. */
static fletch_status find_states(exchange *x, const agg_states *s, char *const *rows, state_use purpose, void ***out) {
    const user_function *f = function_of(s);
    void **states = *out = arena_alloc(&x->mem, x->count * sizeof *states);
    if (!states) return err_nomem(s->err);
    for (uint32_t i = 0; i < x->count; i++) states[i] = rows[x->rows ? x->rows[i] : i] + s->offset;
    if (!has_cells(f)) return FLETCH_OK;
    if (purpose == TO_WRITE) TRY(add_cells(s, states, x->count));
    cell *unused = NULL;
    for (uint32_t i = 0; i < x->count; i++) {
        cell *c = *(cell **)states[i];
        if (!c && !unused && !(unused = arena_alloc_zeroed(&x->mem, 1, cell_bytes(f)))) return err_nomem(s->err);
        states[i] = (c ? c : unused)->state;
    }
    return FLETCH_OK;
}

static fletch_status call_update(exchange *x, const agg_states *s, const vec *args) {
    const user_function *f = function_of(s);
    void **states;
    TRY(exchange_give(x, args));
    if (x->count == 0) return FLETCH_OK;
    TRY(find_states(x, s, s->rows, TO_WRITE, &states));
    return exchange_check(x, f->callbacks.update(f->context, states, &x->site->schema, &x->arguments, &x->failure));
}

static fletch_status call_merge(exchange *x, const agg_states *s, char *const *from) {
    const user_function *f = function_of(s);
    if (has_cells(f)) { /* A state that was never used has nothing to add. */
        uint32_t *used = arena_alloc(&x->mem, s->count * sizeof *used);
        if (!used) return err_nomem(s->err);
        x->rows = used;
        x->count = 0;
        for (uint32_t i = 0; i < s->count; i++)
            if (*(cell *const *)(from[i] + s->offset)) used[x->count++] = i;
    }
    if (x->count == 0) return FLETCH_OK;
    void **targets, **sources;
    TRY(find_states(x, s, s->rows, TO_WRITE, &targets));
    TRY(find_states(x, s, from, TO_READ, &sources));
    return exchange_check(x,
                          f->callbacks.merge(f->context, targets, (const void *const *)sources, x->count, &x->failure));
}

static fletch_status call_finish(exchange *x, const agg_states *s, vec *out) {
    const user_function *f = function_of(s);
    void **states;
    TRY(find_states(x, s, s->rows, TO_READ, &states));
    TRY(exchange_check(x, f->callbacks.finish(f->context, (const void *const *)states, x->count, &x->result_schema,
                                              &x->result, &x->failure)));
    return exchange_take(x, out);
}

static fletch_status update(const agg_states *s, const vec *args) {
    exchange x;
    exchange_begin(&x, s->call->data, s->count, s->eval, s->err);
    fletch_status status = call_update(&x, s, args);
    exchange_end(&x);
    return status;
}

static fletch_status merge(const agg_states *s, char *const *from) {
    exchange x;
    exchange_begin(&x, s->call->data, s->count, s->eval, s->err);
    fletch_status status = call_merge(&x, s, from);
    exchange_end(&x);
    return status;
}

static fletch_status emit(const agg_states *s, vec *out) {
    exchange x;
    exchange_begin(&x, s->call->data, s->count, s->eval, s->err);
    fletch_status status = call_finish(&x, s, out);
    exchange_end(&x);
    return status;
}

static void discard(const agg_states *s) {
    for (uint32_t i = 0; i < s->count; i++) destroy_cell(function_of(s), *AGG_STATE(s, cell *, i));
}

static void bind(builder *b, agg_call *call) {
    const user_function *f = (const user_function *)call->function;
    call->data = call_site_bind(b, f, call->args);
    call->type = f->result;
}

void user_define_aggregate(user_function *f, const fletch_aggregate *callbacks) {
    f->is_aggregate = true;
    f->callbacks = *callbacks;
    f->class = (agg_class){has_cells(f) ? sizeof(cell *) : round_up(callbacks->state_bytes, 8),
                           update,
                           .merge = merge,
                           .emit = emit,
                           .discard = callbacks->destroy ? discard : NULL,
                           .merge_keeps_source = true};
    f->def.aggregate = (agg_def){f->name, {TYPE_ANY}, TYPE_ANY, &f->class, bind, AGG_USER, .usage = f->usage};
}
