#include "exec/spill/groups.h"

#include "base/pool.h"
#include "exec/spill/parts.h"

#define MAX_DEPTH 8
#define MAX_FORCED_DEPTH 2
/* A table that is given fewer rows than this for each group is not worth filling again. */
#define USEFUL_ROWS_PER_GROUP 3

/* What is written comes in streams: groups with their states; rows of the input; and for each DISTINCT measure, its
 * values. Each begins with the keys. Then a measure has a flag if it has a filter, and the arguments that vary. */
enum { STREAM_STATES, STREAM_INPUT, STREAM_FIRST_FED };

typedef struct {
    _Alignas(64) size_t share;
    uint64_t row_count; /* Given to its table. */
    bool writes_rows;
    size_t stream; /* That it last wrote. */
} spill_worker;

struct group_spill {
    grouped *groups;
    query_env *env;
    spill_store *store;
    unsigned depth;
    grouping replay; /* The same grouping, over the columns of the streams. */
    size_t stream_count;
    spill_parts **streams; /* NULL for a measure that is not DISTINCT; and all of it, if this one cannot spill. */
    spill_worker *workers;
    atomic_bool is_spilled;
};

static size_t stream_of(const grouping *g, size_t measure_index) {
    assert(g->measures.items);
    return g->measures.items[measure_index].distinct ? STREAM_FIRST_FED + measure_index : STREAM_INPUT;
}

static measure replay_measure(builder *b, measure m, expr_list *columns) {
    expr **args = BLD_NEW(b, expr *, m.call.arg_count);
    m.call.filter = m.call.filter && !m.distinct ? spill_add_column(b, columns, type_of(TYPE_BOOLEAN)) : NULL;
    for (size_t i = 0; i < m.call.arg_count; i++)
        args[i] =
            expr_is_constant(m.call.args[i]) ? m.call.args[i] : spill_add_column(b, columns, m.call.args[i]->type);
    m.call.args = args;
    return m;
}

static void plan_streams(builder *b, group_spill *s) {
    const grouped *g = s->groups;
    const grouping *own = g->grouping;
    s->replay = *own;
    s->replay.keys = (expr_list){0};
    s->replay.measures.items = BLD_NEW(b, measure, own->measures.count);
    const row_layout *keys = &g->shape.key;
    for (size_t i = 0; i < g->key_count; i++) spill_add_column(b, &s->replay.keys, keys->columns[i].type);
    s->stream_count = STREAM_FIRST_FED + own->measures.count;
    s->streams = BLD_NEW(b, spill_parts *, s->stream_count);
    for (size_t stream = 0; stream < s->stream_count; stream++) {
        if (stream >= STREAM_FIRST_FED && stream_of(own, stream - STREAM_FIRST_FED) != stream) continue;
        expr_list columns = {0};
        for (size_t i = 0; i < g->key_count; i++) LIST_PUSH(b, &columns, s->replay.keys.items[i]);
        if (stream == STREAM_STATES) spill_add_column(b, &columns, type_of(TYPE_BLOB));
        for (size_t i = 0; i < own->measures.count; i++)
            if (stream_of(own, i) == stream)
                s->replay.measures.items[i] = replay_measure(b, own->measures.items[i], &columns);
        s->streams[stream] =
            spill_parts_new(b, s->store, (spill_split){keys, spill_part_count(b->env), s->depth}, columns);
    }
}

static group_spill *spill_at_depth(builder *b, grouped *g, spill_store *store, unsigned depth) {
    group_spill *s = BLD_NEW(b, group_spill, 1);
    size_t size_bytes = g->worker_count * sizeof *s->workers;
    *s = (group_spill){g, b->env, store, depth, .workers = bld_need(b, arena_alloc_padded(b->mem, size_bytes))};
    memset(s->workers, 0, size_bytes);
    if (g->key_count && depth < (b->env->settings.forces_spill ? MAX_FORCED_DEPTH : MAX_DEPTH)) plan_streams(b, s);
    return s;
}

group_spill *group_spill_new(builder *b, grouped *g, const plan *node) {
    return spill_at_depth(b, g, spill_store_new(b, node), 0);
}

/* A worker has the buffers of one stream at a time. */
static fletch_status write_batch(group_spill *s, unsigned worker, size_t stream, const batch *rows, arena *scratch,
                                 fletch_error *err) {
    spill_worker *own = &s->workers[worker];
    if (own->stream != stream) TRY(spill_parts_flush(s->streams[own->stream], worker, err));
    own->stream = stream;
    return spill_parts_add(s->streams[stream], worker, rows, rows->columns, scratch, err);
}

typedef struct {
    group_spill *spill;
    unsigned worker;
} drain_target;

static fletch_status write_groups(void *context, evaluator *ev, const vec *keys, char *const *rows, uint32_t count,
                                  fletch_error *err) {
    const drain_target *target = context;
    const grouped *g = target->spill->groups;
    batch out = {count, g->key_count + 1, ARENA_NEW(&ev->scratch, vec, g->key_count + 1)};
    if (!out.columns) return err_nomem(err);
    memcpy(out.columns, keys, g->key_count * sizeof *keys);
    vec *states = &out.columns[g->key_count];
    TRY(vec_alloc(type_of(TYPE_BLOB), count, &ev->scratch, states, err));
    str *views = states->data;
    for (uint32_t i = 0; i < count; i++)
        views[i] = str_of((slice){rows[i] + g->shape.states_offset, g->shape.row_bytes - g->shape.states_offset});
    return write_batch(target->spill, target->worker, STREAM_STATES, &out, &ev->scratch, err);
}

static fletch_status write_table(group_spill *s, unsigned worker, fletch_error *err) {
    s->is_spilled = true;
    s->workers[worker].row_count = 0;
    TRY(grouped_drain(s->groups, worker, s->env, write_groups, &(drain_target){s, worker}, err));
    spill_hold(s->store, &s->workers[worker].share, 0);
    return spill_parts_flush(s->streams[s->workers[worker].stream], worker, err);
}

/* Fills the columns from `*next` on. */
static fletch_status add_arguments(evaluator *ev, const agg_call *call, const group_input *input, vec **next,
                                   fletch_error *err) {
    const batch *in = input->in;
    uint32_t *passing = NULL, count = in->row_count;
    if (call->filter && !input->fed) {
        if (!input->selected) TRY(grouped_select(ev, call, in, &passing, &count, err));
        TRY(spill_flags(ev, in, passing, count, (*next)++, err));
    }
    for (expr **arg = call->args; arg < call->args + call->arg_count; arg++) {
        if (expr_is_constant(*arg)) continue;
        vec *values = (*next)++;
        if (input->selected)
            TRY(eval_flat(ev, arg, 1, in, input->selected, input->count, &values, err));
        else
            TRY(spill_values(ev, *arg, in, passing, count, values, err));
        (*next)[-1] = *values;
    }
    return FLETCH_OK;
}

static fletch_status write_rows(group_spill *s, unsigned worker, evaluator *ev, const group_input *input,
                                fletch_error *err) {
    const grouping *g = s->groups->grouping;
    size_t stream = input->fed ? stream_of(g, (size_t)(input->fed - g->measures.items)) : STREAM_INPUT;
    size_t column_count = s->streams[stream]->columns.count;
    batch rows = {input->count, column_count, ARENA_NEW(&ev->scratch, vec, column_count)};
    if (!rows.columns) return err_nomem(err);
    memcpy(rows.columns, input->keys, s->groups->key_count * sizeof(vec));
    vec *next = rows.columns + s->groups->key_count;
    for (size_t i = 0; i < g->measures.count; i++)
        if (stream_of(g, i) == stream) TRY(add_arguments(ev, &g->measures.items[i].call, input, &next, err));
    return write_batch(s, worker, stream, &rows, &ev->scratch, err);
}

/* No split can make one group smaller. */
static fletch_status make_room(group_spill *s, unsigned worker, fletch_error *err) {
    spill_worker *own = &s->workers[worker];
    if (!s->streams || own->writes_rows) return FLETCH_OK;
    grouped_size size = grouped_size_of(s->groups, worker);
    if (!spill_is_due(s->store, &own->share, size.table_bytes + size.heap_bytes) || size.row_count < 2)
        return FLETCH_OK;
    own->writes_rows =
        size.heap_bytes > size.table_bytes / 2 || own->row_count < USEFUL_ROWS_PER_GROUP * size.row_count;
    return write_table(s, worker, err);
}

fletch_status group_spill_offer(group_spill *s, unsigned worker, evaluator *ev, const group_input *input,
                                bool *is_taken, fletch_error *err) {
    TRY(make_room(s, worker, err));
    s->workers[worker].row_count += input->count;
    *is_taken = s->workers[worker].writes_rows;
    return *is_taken ? write_rows(s, worker, ev, input, err) : FLETCH_OK;
}

static fletch_status write_last_table(void *s, size_t worker, unsigned thread UNUSED, fletch_error *err) {
    return write_table(s, (unsigned)worker, err);
}

fletch_status group_spill_seal(group_spill *s, size_t *morsel_count, fletch_error *err) {
    if (s->streams && (s->is_spilled || (s->depth == 0 && s->env->settings.forces_spill))) {
        *morsel_count = s->streams[STREAM_STATES]->split.part_count;
        return pool_for_each(s->env, s->depth ? 1 : s->groups->worker_count, write_last_table, s, err);
    }
    grouped_seal(s->groups);
    *morsel_count = s->groups->morsel_count;
    return FLETCH_OK;
}

struct group_spill_reader {
    group_spill *spill;
    evaluator *eval;
    grouped_reader *groups; /* If nothing was spilled. */
    /* Otherwise, the part at hand as a grouping of its own, all in `mem` and in `part_eval`. */
    arena mem;
    evaluator part_eval;
    group_spill *part;
    group_spill_reader *part_reader;
    size_t next_morsel, morsel_count;
};

static void close_part(void *context) {
    group_spill_reader *reader = context;
    eval_release(&reader->part_eval);
    if (reader->part) spill_hold(reader->part->store, &reader->part->workers[0].share, 0);
    arena_release(&reader->mem);
    reader->part = NULL;
    reader->part_eval = eval_start(reader->spill->env);
}

fletch_status group_spill_reader_open(group_spill *s, evaluator *ev, group_spill_reader **out, fletch_error *err) {
    group_spill_reader *reader = *out = ARENA_NEW(&ev->lasting, group_spill_reader, 1);
    if (!reader) return err_nomem(err);
    *reader = (group_spill_reader){s, ev, .mem = {ev->env->budget}, .part_eval = eval_start(ev->env)};
    if (!s->is_spilled) return grouped_reader_open(s->groups, ev, &reader->groups, err);
    return arena_own(&ev->lasting, close_part, reader) ? FLETCH_OK : err_nomem(err);
}

static void open_part(builder *b, void *context) {
    group_spill_reader *reader = context;
    const group_spill *s = reader->spill;
    reader->part = spill_at_depth(b, grouped_new(b, &s->replay, NULL), s->store, s->depth + 1);
}

static fletch_status replay_states(group_spill *s, evaluator *ev, const batch *in, fletch_error *err) {
    grouped *g = s->groups;
    TRY(make_room(s, 0, err));
    s->workers[0].row_count += in->row_count;
    if (s->workers[0].writes_rows) return write_batch(s, 0, STREAM_STATES, in, &ev->scratch, err);
    char **into, **from = arena_alloc(&ev->scratch, in->row_count * sizeof *from);
    char *copies = arena_alloc(&ev->scratch, in->row_count * g->shape.row_bytes);
    if (!from || !copies) return err_nomem(err);
    TRY(grouped_find(g, 0, ev, in->columns, in->row_count, &into, err));
    for (uint32_t i = 0; i < in->row_count; i++) {
        slice states = vec_text(&in->columns[g->key_count], i);
        from[i] = copies + i * g->shape.row_bytes;
        memcpy(from[i] + g->shape.states_offset, states.data, states.size);
    }
    return grouped_merge(g, 0, ev, into, from, in->row_count, err);
}

static fletch_status replay_rows(group_spill *s, size_t stream, evaluator *ev, const batch *in, fletch_error *err) {
    const grouping *g = s->groups->grouping;
    const measure *fed = stream >= STREAM_FIRST_FED ? &g->measures.items[stream - STREAM_FIRST_FED] : NULL;
    bool is_taken;
    TRY(group_spill_offer(s, 0, ev, &(group_input){in, NULL, in->row_count, in->columns, fed}, &is_taken, err));
    if (is_taken) return FLETCH_OK;
    char **rows;
    TRY(grouped_find(s->groups, 0, ev, in->columns, in->row_count, &rows, err));
    for (size_t i = 0; i < g->measures.count; i++) {
        if (stream_of(g, i) != stream) continue;
        uint32_t *selected, count;
        TRY(grouped_select(ev, &g->measures.items[i].call, in, &selected, &count, err));
        if (count) TRY(grouped_update(s->groups, 0, i, ev, in, selected, count, rows, err));
    }
    return FLETCH_OK;
}

static fletch_status replay_stream(group_spill_reader *reader, size_t stream, size_t part, fletch_error *err) {
    const spill_parts *parts = reader->spill->streams[stream];
    const spill_run *run = spill_parts_run(parts, part);
    evaluator *ev = &reader->part_eval;
    for (size_t i = 0; i < spill_run_length(run); i++) {
        batch rows;
        arena_reset(&ev->scratch);
        TRY(spill_parts_read(parts, run, i, &ev->scratch, &rows, err));
        TRY(stream == STREAM_STATES ? replay_states(reader->part, ev, &rows, err)
                                    : replay_rows(reader->part, stream, ev, &rows, err));
    }
    return FLETCH_OK;
}

fletch_status group_spill_reader_merge(group_spill_reader *reader, size_t morsel, fletch_error *err) {
    if (reader->groups) return grouped_reader_merge(reader->groups, morsel, err);
    close_part(reader);
    TRY(bld_run(&reader->mem, reader->spill->env, open_part, reader, err));
    for (size_t stream = 0; stream < reader->spill->stream_count; stream++)
        if (reader->spill->streams[stream]) TRY(replay_stream(reader, stream, morsel, err));
    TRY(group_spill_seal(reader->part, &reader->morsel_count, err));
    TRY(group_spill_reader_open(reader->part, &reader->part_eval, &reader->part_reader, err));
    reader->next_morsel = 1;
    return group_spill_reader_merge(reader->part_reader, 0, err);
}

fletch_status group_spill_reader_next(group_spill_reader *reader, batch *out, fletch_error *err) {
    if (reader->groups) return grouped_reader_next(reader->groups, out, err);
    for (;;) {
        arena_reset(&reader->part_eval.scratch);
        TRY(group_spill_reader_next(reader->part_reader, out, err));
        if (out->row_count) return FLETCH_OK;
        if (reader->next_morsel == reader->morsel_count) break;
        TRY(group_spill_reader_merge(reader->part_reader, reader->next_morsel++, err));
    }
    *out = (batch){0};
    close_part(reader);
    return FLETCH_OK;
}
