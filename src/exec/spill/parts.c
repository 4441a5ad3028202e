#include "exec/spill/parts.h"

#define MIN_PART_COUNT 8
#define USUAL_PART_COUNT 64
#define MAX_PART_COUNT 256
#define FORCED_PART_COUNT 3
#define MIN_BLOCK_BYTES (4 * KIB)
#define USUAL_BLOCK_BYTES (32 * KIB)
#define MAX_BLOCK_BYTES (128 * KIB)
#define MIN_BLOCK_ROWS 16

/* The block that is being gathered for one part. It has no columns until it has a row. */
typedef struct {
    batch rows;
    arena mem;
    size_t full_bytes; /* What `mem` has given out when the strings and lists make a block. */
} stage;

typedef struct part_writer {
    arena scratch;
    buf room;
    size_t block_bytes;
    uint32_t block_rows;
    stage stages[];
} part_writer;

/* For all the blocks of one worker. The arenas that hold them can take a few times as much. */
static size_t writer_bytes(const query_env *env) {
    return mem_limit_bytes(env->budget) / 32 / env->settings.thread_count;
}

size_t spill_part_count(const query_env *env) {
    if (env->settings.forces_spill) return FORCED_PART_COUNT;
    size_t wanted = MIN(MAX(USUAL_PART_COUNT, 4 * env->settings.thread_count), MAX_PART_COUNT);
    return MAX(MIN(wanted, writer_bytes(env) / (USUAL_BLOCK_BYTES / 2)), MIN_PART_COUNT);
}

static void close_writer(spill_parts *parts, unsigned worker) {
    part_writer *writer = parts->writers[worker];
    if (!writer) return;
    for (size_t i = 0; i < parts->split.part_count; i++) arena_release(&writer->stages[i].mem);
    arena_release(&writer->scratch);
    buf_release(&writer->room);
    mem_free(writer);
    parts->writers[worker] = NULL;
}

static void release(void *context) {
    spill_parts *parts = context;
    for (unsigned i = 0; i < parts->env->settings.thread_count; i++) close_writer(parts, i);
    for (size_t i = 0; parts->runs && i < parts->split.part_count; i++) buf_release(&parts->runs[i].blocks);
    mem_free(parts->runs);
    pthread_mutex_destroy(&parts->lock);
}

spill_parts *spill_parts_new(builder *b, spill_store *store, spill_split split, expr_list columns) {
    spill_parts *parts = BLD_NEW(b, spill_parts, 1);
    *parts = (spill_parts){store,
                           b->env,
                           split,
                           columns,
                           BLD_NEW(b, const type *, columns.count),
                           BLD_NEW(b, part_writer *, b->env->settings.thread_count)};
    for (size_t i = 0; i < columns.count; i++) parts->types[i] = columns.items[i]->type;
    pthread_mutex_init(&parts->lock, NULL);
    bld_own(b, release, parts);
    return parts;
}

static fletch_status open_writer(spill_parts *parts, unsigned worker, fletch_error *err) {
    const query_env *env = parts->env;
    size_t part_count = parts->split.part_count, row_bytes = 1;
    assert(part_count > 0 && part_count <= MAX_PART_COUNT);
    part_writer *writer = mem_alloc_zeroed(env->budget, sizeof *writer + part_count * sizeof(stage));
    if (!(parts->writers[worker] = writer)) return err_nomem(err);
    writer->scratch.budget = writer->room.budget = env->budget;
    for (size_t i = 0; i < part_count; i++) writer->stages[i].mem.budget = env->budget;
    for (size_t i = 0; i < parts->columns.count; i++) row_bytes += MAX(parts->types[i]->width_bytes, 1);
    writer->block_bytes = MIN(MAX(writer_bytes(env) / part_count, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES);
    writer->block_rows = (uint32_t)MIN(MAX(writer->block_bytes / row_bytes, MIN_BLOCK_ROWS), env->settings.batch_rows);
    return FLETCH_OK;
}

/* Called with the lock. */
static fletch_status add_block(spill_parts *parts, size_t part, spill_block block, fletch_error *err) {
    mem_budget *budget = parts->env->budget;
    if (!parts->runs && !(parts->runs = mem_alloc_zeroed(budget, parts->split.part_count * sizeof *parts->runs)))
        return err_nomem(err);
    parts->runs[part].blocks.budget = budget;
    return spill_run_add(&parts->runs[part], block, err);
}

static fletch_status write_stage(spill_parts *parts, part_writer *writer, size_t part, fletch_error *err) {
    stage *s = &writer->stages[part];
    if (s->rows.row_count == 0) return FLETCH_OK;
    spill_block block;
    arena_reset(&writer->scratch);
    TRY(spill_write_batch(parts->store, &s->rows, &writer->room, &writer->scratch, &block, err));
    s->rows = (batch){0};
    arena_reset(&s->mem);
    pthread_mutex_lock(&parts->lock);
    fletch_status status = add_block(parts, part, block, err);
    pthread_mutex_unlock(&parts->lock);
    return status;
}

static size_t given_bytes(const arena *mem) { return mem->size_bytes - mem->free_bytes; }

static fletch_status begin_stage(const spill_parts *parts, const part_writer *writer, stage *s, fletch_error *err) {
    s->rows = (batch){0, parts->columns.count, ARENA_NEW(&s->mem, vec, parts->columns.count)};
    if (!s->rows.columns) return err_nomem(err);
    for (size_t i = 0; i < parts->columns.count; i++)
        TRY(vec_reserve(parts->types[i], writer->block_rows, &s->mem, &s->rows.columns[i], err));
    s->full_bytes = given_bytes(&s->mem) + writer->block_bytes;
    return FLETCH_OK;
}

static fletch_status add_to_part(spill_parts *parts, part_writer *writer, size_t part, const batch *from,
                                 const uint32_t *rows, uint32_t row_count, fletch_error *err) {
    stage *s = &writer->stages[part];
    for (uint32_t done = 0, count; done < row_count; done += count) {
        if (!s->rows.columns) TRY(begin_stage(parts, writer, s, err));
        count = MIN(row_count - done, writer->block_rows - s->rows.row_count);
        for (size_t i = 0; i < s->rows.column_count; i++) {
            vec *column = &s->rows.columns[i];
            TRY(vec_extend(column, count, &s->mem, err));
            TRY(vec_copy(&from->columns[i], rows + done, count, column, NULL, s->rows.row_count, &s->mem, err));
            TRY(vec_keep_appended_strings(column, s->rows.row_count, &s->mem, err));
        }
        s->rows.row_count += count;
        if (s->rows.row_count == writer->block_rows || given_bytes(&s->mem) > s->full_bytes)
            TRY(write_stage(parts, writer, part, err));
    }
    return FLETCH_OK;
}

static fletch_status choose_parts(spill_split split, const vec *keys, uint32_t count, arena *scratch, uint8_t *out,
                                  fletch_error *err) {
    const row_layout *shape = split.keys;
    batch flat;
    TRY(batch_flatten(&(batch){count, shape->column_count, (vec *)keys}, scratch, &flat, err));
    char *rows = arena_alloc(scratch, count * shape->size_bytes);
    if (!rows) return err_nomem(err);
    TRY(row_scatter(shape, flat.columns, count, rows, scratch, err));
    size_t word_count = (shape->size_bytes - shape->string_count * sizeof(str)) / 8;
    uint64_t seed = hash_word(HASH_SEED, split.depth + 1);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t hash = hash_word(seed, row_hash(rows + i * shape->size_bytes, shape->string_count, word_count));
        out[i] = (uint8_t)((hash >> 32) * split.part_count >> 32);
    }
    return FLETCH_OK;
}

fletch_status spill_parts_add(spill_parts *parts, unsigned worker, const batch *rows, const vec *keys, arena *scratch,
                              fletch_error *err) {
    if (!parts->writers[worker]) TRY(open_writer(parts, worker, err));
    part_writer *writer = parts->writers[worker];
    size_t part_count = parts->split.part_count;
    if (parts->split.keys->column_count == 0)
        return add_to_part(parts, writer, worker % part_count, rows, vec_identity_rows(), rows->row_count, err);
    uint8_t chosen[DEFAULT_BATCH_ROWS];
    uint32_t starts[MAX_PART_COUNT + 2] = {0}, sorted[DEFAULT_BATCH_ROWS + 64], count = rows->row_count;
    TRY(choose_parts(parts->split, keys, count, scratch, chosen, err));
    for (uint32_t row = 0; row < count; row++) starts[chosen[row] + 2]++;
    for (size_t part = 0; part < part_count; part++) starts[part + 2] += starts[part + 1];
    for (uint32_t row = 0; row < count; row++) sorted[starts[chosen[row] + 1]++] = row;
    for (size_t part = 0; part < part_count; part++)
        TRY(add_to_part(parts, writer, part, rows, sorted + starts[part], starts[part + 1] - starts[part], err));
    return FLETCH_OK;
}

fletch_status spill_parts_flush(spill_parts *parts, unsigned worker, fletch_error *err) {
    for (size_t part = 0; parts->writers[worker] && part < parts->split.part_count; part++)
        TRY(write_stage(parts, parts->writers[worker], part, err));
    close_writer(parts, worker);
    return FLETCH_OK;
}

fletch_status spill_parts_flush_all(spill_parts *parts, fletch_error *err) {
    for (unsigned i = 0; i < parts->env->settings.thread_count; i++) TRY(spill_parts_flush(parts, i, err));
    return FLETCH_OK;
}

const spill_run *spill_parts_run(const spill_parts *parts, size_t part) {
    static const spill_run empty;
    return parts->runs ? &parts->runs[part] : &empty;
}

fletch_status spill_flags(evaluator *ev, const batch *in, const uint32_t *selected, uint32_t count, vec *out,
                          fletch_error *err) {
    TRY(vec_alloc(type_of(TYPE_BOOLEAN), in->row_count, &ev->scratch, out, err));
    memset(out->data, !selected, in->row_count);
    for (uint32_t i = 0; selected && i < count; i++) VEC_DATA(out, uint8_t)[selected[i]] = true;
    return FLETCH_OK;
}

fletch_status spill_values(evaluator *ev, expr *e, const batch *in, const uint32_t *selected, uint32_t count, vec *out,
                           fletch_error *err) {
    if (!selected) return eval_expr(ev, e, in, out, err);
    if (count == 0) return vec_alloc_null(e->type, &ev->scratch, out, err);
    vec *values;
    TRY(eval_flat(ev, &e, 1, in, selected, count, &values, err));
    TRY(vec_alloc(e->type, in->row_count, &ev->scratch, out, err));
    TRY(vec_copy(values, NULL, count, out, selected, 0, &ev->scratch, err));
    for (uint32_t row = 0, next = 0; row < in->row_count; row++) {
        if (next < count && selected[next] == row)
            next++;
        else
            vec_set_null(out, row);
    }
    return FLETCH_OK;
}

expr *spill_add_column(builder *b, expr_list *columns, const type *t) {
    expr *column = expr_column(b, (uint32_t)columns->count, t, SLICE("spilled"));
    LIST_PUSH(b, columns, column);
    return column;
}

typedef struct {
    scan scan;
    const spill_parts *parts;
    const spill_run *run;
    atomic_uint next_morsel;
    evaluator *eval; /* Of its one reader. */
    size_t next_block;
} run_scan;

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err UNUSED) {
    ((run_scan *)s)->eval = ev;
    *out = (scan_reader *)s;
    return FLETCH_OK;
}

static fletch_status claim(scan_reader *reader, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err UNUSED) {
    *outcome = claim_numbered(&((run_scan *)reader)->next_morsel, 1, morsel);
    return FLETCH_OK;
}

static fletch_status next(scan_reader *reader, batch *out, bool *is_done, fletch_error *err) {
    run_scan *s = (run_scan *)reader;
    if ((*is_done = s->next_block == spill_run_length(s->run))) return FLETCH_OK;
    return spill_parts_read(s->parts, s->run, s->next_block++, &s->eval->scratch, out, err);
}

pipeline *spill_run_pipeline(builder *b, const spill_parts *parts, const spill_run *run) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    run_scan *s = BLD_NEW(b, run_scan, 1);
    *s = (run_scan){{1}, parts, run};
    return pipeline_new(b, NULL, &class, &s->scan, false);
}
