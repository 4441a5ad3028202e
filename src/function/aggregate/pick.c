/* A state is a header, a cell for each criterion, and a cell for the value unless a criterion holds it already. An
 * update first finds the winners and then copies values, so each group copies at most one for a batch. */
#include "function/aggregate/pick.h"

#include "function/aggregate/held.h"

typedef enum { CELL_WORD, CELL_NUMBER, CELL_TEXT, CELL_SPELLING } cell_kind;

typedef struct {
    cell_kind kind;
    size_t offset;
    size_t arg;
    int sign; /* Of a comparison that a row wins. */
} cell;

typedef struct {
    cell criteria[2], value;
    size_t criterion_count, first_required, required_count;
    bool is_value_apart;
    agg_class class;
} pick_plan;

typedef struct {
    uint32_t winner; /* The row of the current batch. */
    bool is_seen, is_null;
} header;

ALWAYS_INLINE int compare_with_cell(const order_key *key, const char *at, cell_kind kind) {
    switch (kind) {
    case CELL_WORD: return ((uint64_t)key->number > load_u64(at)) - ((uint64_t)key->number < load_u64(at));
    case CELL_SPELLING: return spelling_compare(&key->text, (const str *)at);
    default: return order_key_compare(key, (const order_key *)at, kind == CELL_TEXT);
    }
}

ALWAYS_INLINE order_key load_cell(const char *at, cell_kind kind) {
    return kind == CELL_WORD ? (order_key){.number = load_u64(at)} : *(const order_key *)at;
}

ALWAYS_INLINE bool store_cell(const order_key *key, char *at, cell_kind kind, arena *heap) {
    switch (kind) {
    case CELL_WORD: store_u64(at, (uint64_t)key->number); return true;
    case CELL_NUMBER: *(i128 *)at = key->number; return true;
    default: return held_text_set((held_text *)at, &key->text, heap);
    }
}

ALWAYS_INLINE bool wins(const pick_plan *plan, const order_key *first, const order_key *second, const char *state,
                        cell_kind first_kind) {
    if (!((const header *)state)->is_seen) return true;
    const cell *criteria = plan->criteria;
    int order = compare_with_cell(first, state + criteria[0].offset, first_kind) * criteria[0].sign;
    if (order || plan->criterion_count == 1) return order > 0;
    return compare_with_cell(second, state + criteria[1].offset, criteria[1].kind) * criteria[1].sign > 0;
}

static fletch_status keys_for(const agg_states *s, const vec *args, const cell *c, const order_key **out) {
    if (c->kind == CELL_SPELLING) return spellings_of(s, &args[c->arg], (const str **)out);
    return order_keys_of(&args[c->arg], s->count, &s->eval->scratch, out, s->err);
}

/* Narrows `rows` to those that led their group at some point. False if out of memory. */
ALWAYS_INLINE bool find_leaders(agg_states s, const order_key *const keys[2], agg_selection *rows, cell_kind kind) {
    const pick_plan plan = *(const pick_plan *)s.call->data;
    uint32_t leader_count = 0;
    for (uint32_t i = 0; i < rows->count; i++) {
        uint32_t row = rows->rows[i];
        char *state = AGG_STATE(&s, char, row);
        if (!wins(&plan, &keys[0][row], &keys[1][row], state, kind)) continue;
        *(header *)state = (header){.winner = row, .is_seen = true};
        if (!store_cell(&keys[0][row], state + plan.criteria[0].offset, kind, s.heap)) return false;
        if (plan.criterion_count == 2 &&
            !store_cell(&keys[1][row], state + plan.criteria[1].offset, plan.criteria[1].kind, s.heap))
            return false;
        rows->space[leader_count++] = row;
    }
    rows->count = leader_count;
    return true;
}

static fletch_status store_values(const agg_states *s, const vec *arg, uint32_t *rows, uint32_t leader_count) {
    const cell *value = &((const pick_plan *)s->call->data)->value;
    uint32_t count = 0;
    for (uint32_t i = 0; i < leader_count; i++) {
        rows[count] = rows[i];
        count += AGG_STATE(s, header, rows[i])->winner == rows[i];
    }
    if (!count) return FLETCH_OK;
    vec values;
    const str *spellings;
    agg_states winners = *s;
    winners.count = count;
    TRY(vec_take(arg, rows, count, &s->eval->scratch, &values, s->err));
    TRY(spellings_of(&winners, &values, &spellings));
    for (uint32_t i = 0; i < count; i++) {
        char *state = AGG_STATE(s, char, rows[i]);
        if (vec_slot_is_null(&values, i))
            ((header *)state)->is_null = true;
        else if (value->kind == CELL_WORD)
            store_u64(state + value->offset, load_u64(spellings[i].inlined));
        else if (!held_text_set((held_text *)(state + value->offset), &spellings[i], s->heap))
            return err_nomem(s->err);
    }
    return FLETCH_OK;
}

/* Narrows `rows` to those that the state's text does not beat by its first four bytes. */
static void drop_beaten_texts(const order_key *keys, const cell *first, const char *state, agg_selection *rows) {
    uint32_t flip = first->sign > 0 ? UINT32_MAX : 0, count = 0;
    uint32_t best = __builtin_bswap32(load_u32(((const str *)(state + first->offset))->inlined)) ^ flip;
    for (uint32_t i = 0, total = rows->count; i < total; i++) {
        uint32_t row = rows->space[count] = rows->rows[i];
        count += (__builtin_bswap32(load_u32(keys[row].text.inlined)) ^ flip) <= best;
    }
    rows->rows = rows->space;
    rows->count = count;
}

/* Narrows `rows` to those that no other beats by the first criterion, whose keys are numbers. */
ALWAYS_INLINE void keep_best(const order_key *keys, bool wants_highest, agg_selection *rows) {
    i128 best = keys[rows->rows[0]].number, last = keys[rows->rows[rows->count - 1]].number;
    best = wants_highest ? MAX(best, last) : MIN(best, last); /* In rows that are in order, no other is as good. */
    uint32_t count = 0;
    for (uint32_t i = 0, total = rows->count; i < total; i++) {
        uint32_t row = rows->rows[i];
        if (LIKELY(wants_highest ? keys[row].number < best : keys[row].number > best)) continue;
        if (keys[row].number != best) count = 0;
        best = keys[row].number;
        rows->space[count++] = row;
    }
    rows->rows = rows->space;
    rows->count = count;
}

static fletch_status update_states(const agg_states *s, const vec *args, bool is_one_state) {
    const pick_plan *plan = s->call->data;
    const order_key *keys[2];
    TRY(keys_for(s, args, &plan->criteria[0], &keys[0]));
    keys[1] = keys[0];
    if (plan->criterion_count == 2) TRY(keys_for(s, args, &plan->criteria[1], &keys[1]));
    agg_selection rows;
    agg_select_valid(s, args + plan->first_required, plan->required_count - plan->first_required, &rows);
    cell_kind kind = plan->criteria[0].kind;
    if (is_one_state && rows.count && kind != CELL_TEXT) {
        if (plan->criteria[0].sign > 0)
            keep_best(keys[0], true, &rows);
        else
            keep_best(keys[0], false, &rows);
    }
    if (is_one_state && kind == CELL_TEXT && AGG_STATE(s, header, 0)->is_seen)
        drop_beaten_texts(keys[0], &plan->criteria[0], AGG_STATE(s, char, 0), &rows);
    char *same_rows[DEFAULT_BATCH_ROWS];
    agg_states shared = *s;
    if (is_one_state) {
        for (uint32_t i = 0; i < rows.count; i++) same_rows[rows.rows[i]] = s->rows[0];
        shared.rows = same_rows;
        s = &shared;
    }
    bool has_memory = kind == CELL_WORD     ? find_leaders(*s, keys, &rows, CELL_WORD)
                      : kind == CELL_NUMBER ? find_leaders(*s, keys, &rows, CELL_NUMBER)
                                            : find_leaders(*s, keys, &rows, CELL_TEXT);
    if (!has_memory) return err_nomem(s->err);
    return plan->is_value_apart ? store_values(s, args, rows.space, rows.count) : FLETCH_OK;
}

static fletch_status update(const agg_states *s, const vec *args) { return update_states(s, args, false); }
static fletch_status update_one(const agg_states *s, const vec *args) { return update_states(s, args, true); }

static fletch_status merge(const agg_states *s, char *const *from) {
    const pick_plan *plan = s->call->data;
    const cell *first = &plan->criteria[0], *last = &plan->criteria[plan->criterion_count - 1];
    for (size_t i = 0; i < s->count; i++) {
        char *state = AGG_STATE(s, char, i), *source = AGG_SOURCE(s, from, char, i);
        order_key keys[2] = {load_cell(source + first->offset, first->kind),
                             load_cell(source + last->offset, last->kind)};
        if (((header *)source)->is_seen && wins(plan, &keys[0], &keys[1], state, first->kind))
            memcpy(state, source, plan->class.state_bytes);
    }
    return FLETCH_OK;
}

static fletch_status emit(const agg_states *s, vec *out) {
    const cell *value = &((const pick_plan *)s->call->data)->value;
    for (uint32_t i = 0; i < s->count; i++) {
        const header *state = AGG_STATE(s, header, i);
        const char *at = (const char *)state + value->offset;
        if (!state->is_seen || state->is_null)
            vec_set_null(out, i);
        else if (value->kind == CELL_SPELLING)
            TRY(vec_set_spelling(s, out, i, (const str *)at));
        else
            vec_set_integer(out, i, load_cell(at, value->kind).number);
    }
    return FLETCH_OK;
}

static void put_cell(const char *state, const cell *c, buf *out) {
    if (c->kind == CELL_WORD)
        buf_append(out, state + c->offset, sizeof(uint64_t));
    else
        state_put_key(out, (const order_key *)(state + c->offset), c->kind != CELL_NUMBER);
}

static order_key get_cell(state_reader *in, const cell *c, const type *spelled) {
    if (c->kind == CELL_SPELLING) return (order_key){.text = state_get_spelling(in, spelled)};
    if (c->kind != CELL_WORD) return state_get_key(in, c->kind == CELL_TEXT);
    uint64_t word;
    state_get_bytes(in, &word, sizeof word);
    return (order_key){.number = word};
}

static void save(const agg_call *call, const char *state, buf *out) {
    const pick_plan *plan = call->data;
    const header *own = (const header *)state;
    if (!own->is_seen) return;
    for (size_t i = 0; i < plan->criterion_count; i++) put_cell(state, &plan->criteria[i], out);
    if (plan->is_value_apart && !own->is_null) put_cell(state, &plan->value, out);
}

static fletch_status absorb(const agg_states *s, char *state, state_reader *in) {
    if (!state_has_more(in)) return FLETCH_OK;
    const pick_plan *plan = s->call->data;
    const cell *cells[3] = {&plan->criteria[0], &plan->criteria[1], &plan->value};
    order_key keys[3] = {0};
    size_t count = plan->criterion_count;
    for (size_t i = 0; i < count; i++) keys[i] = get_cell(in, cells[i], s->call->type);
    bool is_null = plan->is_value_apart && !state_has_more(in);
    if (plan->is_value_apart && !is_null) {
        cells[count] = &plan->value;
        keys[count++] = get_cell(in, &plan->value, s->call->type);
    }
    if (!wins(plan, &keys[0], &keys[1], state, cells[0]->kind)) return FLETCH_OK;
    *(header *)state = (header){.is_seen = true, .is_null = is_null};
    for (size_t i = 0; i < count; i++)
        if (!store_cell(&keys[i], state + cells[i]->offset, cells[i]->kind, s->heap)) return err_nomem(s->err);
    return FLETCH_OK;
}

static cell add_cell(pick_plan *plan, cell_kind kind) {
    cell added = {kind, plan->class.state_bytes};
    plan->class.state_bytes += kind == CELL_WORD ? 8 : kind == CELL_NUMBER ? 16 : sizeof(held_text);
    return added;
}

static void add_criterion(pick_plan *plan, const agg_call *call, pick_criterion criterion) {
    const type *t = call->args[criterion.arg]->type;
    cell_kind kind = criterion.rule == PICK_SHORTEST_SPELLING ? CELL_SPELLING
                     : order_keys_are_text(t)                 ? CELL_TEXT
                     : type_has_ranks(t)                      ? CELL_WORD
                                                              : CELL_NUMBER;
    cell added = add_cell(plan, kind);
    added.arg = criterion.arg;
    added.sign = criterion.rule == PICK_HIGHEST ? 1 : -1;
    plan->criteria[plan->criterion_count++] = added;
    if (criterion.arg == 0 && (kind == CELL_SPELLING || t->layout == LAYOUT_I128)) plan->value = added;
}

void pick_bind(builder *b, agg_call *call, pick_criterion first, pick_criterion second, size_t required_count) {
    assert(first.rule == PICK_LOWEST || first.rule == PICK_HIGHEST);
    pick_plan *plan = BLD_NEW(b, pick_plan, 1);
    plan->class = (agg_class){sizeof(header), update,          update_one, merge, emit, .merge_keeps_source = true,
                              .save = save,   .absorb = absorb};
    plan->required_count = required_count;
    call->type = call->args[0]->type;
    call->class = &plan->class;
    call->data = plan;
    add_criterion(plan, call, first);
    if (second.rule != PICK_NONE) add_criterion(plan, call, second);
    plan->is_value_apart = !plan->value.offset;
    if (plan->is_value_apart) plan->value = add_cell(plan, type_has_ranks(call->type) ? CELL_WORD : CELL_SPELLING);
}

void pick_keep_null_values(agg_call *call) { ((pick_plan *)call->data)->first_required = 1; }
