/* Sort and top-N.
 *
 * Workers store rows, each behind its key as bytes. A sample of the keys then splits them into ranges; each range is a
 * morsel, which one reader gathers and sorts in its cache, so there is no merge. For a top-N, a worker sorts and cuts
 * its rows whenever they reach twice N, and the last one that it keeps bounds the rows to come. */
#include "base/pool.h"
#include "exec/operators.h"
#include "exec/sort_entries.h"
#include "scan/pruning.h"
#include "scan/top_filter.h"
#include "vector/row.h"
#include "vector/select.h"

#define ROWS_PER_RANGE 32768
#define MAX_RANGE_COUNT 4096
#define SAMPLES_PER_RANGE 16
#define MIN_ROWS_BEFORE_CUT 64

typedef struct sorter sorter;

typedef struct {
    _Alignas(64) const sorter *shared;
    arena rows;
    buf entries;          /* Of sort_entry. */
    vec *bound;           /* A top-N's last row so far, by key, in `rows`; or NULL. */
    size_t *range_starts; /* Into `entries`, once they are split; one more than there are ranges. */
} sort_worker;

struct sorter {
    scan scan;
    const plan *node;
    const pipeline *input;
    /* The key, the columns to hand on and, for a top-N, the key's columns. */
    row_layout shape;
    bool is_top;
    sort_worker *workers;
    size_t worker_count;
    sort_entry *splitters; /* Range i ends before splitter i. */
    size_t range_count;
    atomic_uint next_morsel;
};

static size_t entry_count(const buf *entries) { return entries->size / sizeof(sort_entry); }

static fletch_status sort_buffer(buf *entries, fletch_error *err) {
    sort_entry *spare = (sort_entry *)buf_reserve(entries, entries->size);
    if (!spare) return err_nomem(err);
    sort_entries((sort_entry *)entries->data, entry_count(entries), spare);
    return FLETCH_OK;
}

static fletch_status move_kept_rows(sort_worker *worker, arena *fresh, fletch_error *err) {
    const sorter *s = worker->shared;
    sort_entry *entries = (sort_entry *)worker->entries.data;
    size_t count = (size_t)s->node->limit, key_count = s->node->exprs.count;
    for (size_t i = 0; i < count; i++) {
        char *row = arena_alloc(fresh, s->shape.size_bytes);
        if (!row || !row_keep_strings(memcpy(row, entries[i].row, s->shape.size_bytes), s->shape.string_count, fresh))
            return err_nomem(err);
        entries[i] = sort_entry_of(row);
    }
    worker->entries.size = count * sizeof *entries;
    if (!(worker->bound = ARENA_NEW(fresh, vec, key_count))) return err_nomem(err);
    for (size_t i = 0; i < key_count; i++)
        TRY(row_gather(&s->shape, 1 + s->node->passed.count + i, &entries[count - 1].row, 1, fresh, &worker->bound[i],
                       err));
    if (s->node->bound) scan_bound_offer(s->node->bound, worker->bound);
    return FLETCH_OK;
}

static fletch_status cut_to_limit(sort_worker *worker, fletch_error *err) {
    TRY(sort_buffer(&worker->entries, err));
    arena old = worker->rows;
    worker->rows = (arena){old.budget};
    fletch_status status = move_kept_rows(worker, &worker->rows, err);
    arena_release(&old);
    return status;
}

/* The rows that may come before the worker's bound. */
static fletch_status select_contenders(const sort_worker *worker, evaluator *ev, const batch *in, uint32_t **rows,
                                       uint32_t *count, fletch_error *err) {
    const plan *node = worker->shared->node;
    uint8_t *is_kept = arena_alloc_padded(&ev->scratch, in->row_count);
    *rows = arena_alloc(&ev->scratch, (in->row_count + 64) * sizeof **rows);
    if (!is_kept || !*rows) return err_nomem(err);
    uint32_t tied_count = in->row_count;
    memcpy(*rows, vec_identity_rows(), tied_count * sizeof **rows);
    for (size_t i = 0; tied_count && i < node->exprs.count; i++) {
        vec *key;
        TRY(eval_flat(ev, &node->exprs.items[i], 1, in, NULL, in->row_count, &key, err));
        tied_count = top_filter_column(key, &worker->bound[i], node->orders[i], *rows, tied_count, is_kept);
    }
    *count = SIMD_PICK(select_kernels)->true_rows(is_kept, NULL, in->row_count, *rows);
    return FLETCH_OK;
}

static fletch_status store_rows(sort_worker *worker, evaluator *ev, const batch *in, const uint32_t *selected,
                                uint32_t count, fletch_error *err) {
    const sorter *s = worker->shared;
    const plan *node = s->node;
    vec *keys, *passed, *columns = ARENA_NEW(&ev->scratch, vec, s->shape.column_count);
    char *rows = arena_alloc(&worker->rows, count * s->shape.size_bytes);
    sort_entry *entries = (sort_entry *)buf_reserve(&worker->entries, count * sizeof *entries);
    if (!columns || !rows || !entries) return err_nomem(err);
    TRY(eval_flat(ev, node->exprs.items, node->exprs.count, in, selected, count, &keys, err));
    TRY(eval_flat(ev, node->passed.items, node->passed.count, in, selected, count, &passed, err));
    TRY(vec_alloc(type_of(TYPE_BLOB), count, &ev->scratch, &columns[0], err));
    TRY(sort_keys_of(keys, node->orders, node->exprs.count, count, &ev->scratch, columns[0].data, err));
    for (size_t i = 0; i + 1 < s->shape.column_count; i++)
        columns[i + 1] = i < node->passed.count ? passed[i] : keys[i - node->passed.count];
    TRY(row_scatter(&s->shape, columns, count, rows, &ev->scratch, err));
    for (uint32_t i = 0; i < count; i++, rows += s->shape.size_bytes) {
        if (!row_keep_strings(rows, s->shape.string_count, &worker->rows)) return err_nomem(err);
        entries[i] = sort_entry_of(rows);
    }
    worker->entries.size += count * sizeof *entries;
    return FLETCH_OK;
}

static fletch_status consume(void *context, evaluator *ev, const batch *in, bool *has_enough UNUSED,
                             fletch_error *err) {
    sort_worker *worker = context;
    uint32_t *selected = NULL, count = in->row_count;
    if (worker->bound) TRY(select_contenders(worker, ev, in, &selected, &count, err));
    if (count) TRY(store_rows(worker, ev, in, selected, count, err));
    bool is_due = worker->shared->is_top &&
                  entry_count(&worker->entries) >= MAX(2 * worker->shared->node->limit, MIN_ROWS_BEFORE_CUT);
    return is_due ? cut_to_limit(worker, err) : FLETCH_OK;
}

static fletch_status choose_splitters(sorter *s, size_t row_count, buf *sample, fletch_error *err) {
    size_t step = row_count / (s->range_count * SAMPLES_PER_RANGE);
    for (size_t i = 0; i < s->worker_count; i++) {
        const buf *entries = &s->workers[i].entries;
        /* At uneven steps, so that keys which repeat with a period cannot hide from the sample. */
        for (size_t at = 0; at < entry_count(entries); at += 1 + (size_t)(hash_word(HASH_SEED, at) % (2 * step)))
            buf_append(sample, (const sort_entry *)entries->data + at, sizeof(sort_entry));
    }
    TRY(buf_status(sample, err));
    TRY(sort_buffer(sample, err));
    if (!(s->splitters = ARENA_NEW(&s->workers[0].rows, sort_entry, s->range_count))) return err_nomem(err);
    for (size_t i = 0; i + 1 < s->range_count; i++)
        s->splitters[i] =
            sort_entry_of(((sort_entry *)sample->data)[(i + 1) * entry_count(sample) / s->range_count].row);
    return FLETCH_OK;
}

/* The count of ranges is a power of two. */
static size_t range_of(const sorter *s, sort_entry entry) {
    size_t range = 0;
    for (size_t step = s->range_count / 2; step; step /= 2)
        range += sort_entry_less(entry, s->splitters[range + step - 1]) ? 0 : step;
    return range;
}

static fletch_status split_entries(void *context, size_t index, unsigned thread UNUSED, fletch_error *err) {
    const sorter *s = context;
    sort_worker *worker = &s->workers[index];
    size_t count = entry_count(&worker->entries), *starts = ARENA_NEW(&worker->rows, size_t, s->range_count + 2);
    uint16_t *ranges = arena_alloc(&worker->rows, count * sizeof *ranges);
    buf split = {worker->rows.budget};
    if (!starts || !ranges || !buf_reserve(&split, worker->entries.size)) return err_nomem(err);
    const sort_entry *entries = (const sort_entry *)worker->entries.data;
    for (size_t i = 0; i < count; i++) starts[(ranges[i] = (uint16_t)range_of(s, entries[i])) + 2]++;
    for (size_t range = 0; range < s->range_count; range++) starts[range + 2] += starts[range + 1];
    for (size_t i = 0; i < count; i++) ((sort_entry *)split.data)[starts[ranges[i] + 1]++] = entries[i];
    split.size = worker->entries.size;
    buf_release(&worker->entries);
    worker->entries = split;
    worker->range_starts = starts;
    return FLETCH_OK;
}

static fletch_status prepare(scan *opaque, fletch_error *err) {
    sorter *s = (sorter *)opaque;
    query_env *env = s->input->env;
    TRY(pipeline_run(s->input, (consumer){consume, s->workers, s->node}, sizeof *s->workers, err));
    size_t row_count = 0, rows_per_range = ROWS_PER_RANGE / DEFAULT_BATCH_ROWS * env->settings.batch_rows;
    for (size_t i = 0; i < s->worker_count; i++) row_count += entry_count(&s->workers[i].entries);
    s->scan.worker_limit = s->range_count =
        (size_t)MIN(next_power_of_two(row_count / (2 * rows_per_range)), MAX_RANGE_COUNT);
    if (s->range_count == 1) {
        for (size_t i = 0; i < s->worker_count; i++) TRY(split_entries(s, i, 0, err));
        return FLETCH_OK;
    }
    buf sample = {env->budget};
    fletch_status status = choose_splitters(s, row_count, &sample, err);
    buf_release(&sample);
    TRY(status);
    return pool_for_each(env, s->worker_count, split_entries, s, err);
}

typedef struct {
    sorter *shared;
    evaluator *eval;
    buf entries;
    size_t next_entry;
} sort_reader;

static void close_reader(void *reader) { buf_release(&((sort_reader *)reader)->entries); }

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err) {
    sort_reader *reader = ARENA_NEW(&ev->lasting, sort_reader, 1);
    if (!reader) return err_nomem(err);
    *reader = (sort_reader){(sorter *)s, ev, {ev->env->budget}};
    *out = (scan_reader *)reader;
    return arena_own(&ev->lasting, close_reader, reader) ? FLETCH_OK : err_nomem(err);
}

static fletch_status claim(scan_reader *opaque, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err) {
    sort_reader *reader = (sort_reader *)opaque;
    sorter *s = reader->shared;
    *outcome = claim_numbered(&s->next_morsel, s->range_count, morsel);
    if (*outcome != CLAIM_GRANTED) return FLETCH_OK;
    reader->entries.size = reader->next_entry = 0;
    for (size_t i = 0; i < s->worker_count; i++) {
        const size_t *starts = s->workers[i].range_starts + morsel->index;
        buf_append(&reader->entries, (const sort_entry *)s->workers[i].entries.data + starts[0],
                   (starts[1] - starts[0]) * sizeof(sort_entry));
    }
    TRY(buf_status(&reader->entries, err));
    return sort_buffer(&reader->entries, err);
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    sort_reader *reader = (sort_reader *)opaque;
    const sorter *s = reader->shared;
    arena *mem = &reader->eval->scratch;
    size_t left_count = (size_t)MIN(entry_count(&reader->entries), s->node->limit) - reader->next_entry;
    uint32_t count = (uint32_t)MIN(left_count, reader->eval->env->settings.batch_rows);
    *is_done = count == 0;
    *out = (batch){count, s->node->passed.count, ARENA_NEW(mem, vec, s->node->passed.count)};
    char **rows = arena_alloc(mem, count * sizeof *rows);
    if (!out->columns || !rows) return err_nomem(err);
    for (uint32_t i = 0; i < count; i++) rows[i] = ((const sort_entry *)reader->entries.data)[reader->next_entry++].row;
    for (size_t i = 0; i < out->column_count; i++)
        TRY(row_gather(&s->shape, i + 1, rows, count, mem, &out->columns[i], err));
    return FLETCH_OK;
}

static void release(void *context) {
    sorter *s = context;
    for (size_t i = 0; i < s->worker_count; i++) {
        arena_release(&s->workers[i].rows);
        buf_release(&s->workers[i].entries);
    }
}

pipeline *sort_pipeline(builder *b, const plan *node, const pipeline *input) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    sorter *s = BLD_NEW(b, sorter, 1);
    *s = (sorter){.node = node,
                  .input = input,
                  .is_top = node->limit > 0 && node->limit <= UINT32_MAX,
                  .worker_count = b->env->settings.thread_count};
    LIST_OF(const type *) types = {0};
    LIST_PUSH(b, &types, type_of(TYPE_BLOB));
    for (size_t i = 0; i < node->passed.count; i++) LIST_PUSH(b, &types, node->passed.items[i]->type);
    for (size_t i = 0; s->is_top && i < node->exprs.count; i++) LIST_PUSH(b, &types, node->exprs.items[i]->type);
    s->shape = row_layout_of(b, types.items, types.count);
    s->workers = bld_need(b, arena_alloc_padded(b->mem, s->worker_count * sizeof *s->workers));
    for (size_t i = 0; i < s->worker_count; i++) s->workers[i] = (sort_worker){s, {b->env->budget}, {b->env->budget}};
    bld_own(b, release, s);
    pipeline *p = pipeline_new(b, node, &class, &s->scan, input->is_timed);
    p->prepare = prepare;
    return p;
}
