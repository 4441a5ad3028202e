/* Each segment is a morsel. The worker that claims it rules out chunks by their bounds, and hands on the vectors of the
 * others as they lie. */
#include "store/table_source.h"

#include "scan/filtered_read.h"
#include "scan/pruning.h"

#define ESTIMATED_SEGMENTS 32

typedef struct {
    source source;
    const table *table;
    const type *columns; /* With the row id. */
} stored_source;

typedef struct {
    scan scan;
    const table *table;
    const scan_request *request;
    const filtered_read *read;
    size_t *columns;         /* By field of the request. */
    bool *has_useful_bounds; /* The same. */
    atomic_uint next_morsel;
} stored_scan;

typedef struct {
    stored_scan *shared;
    evaluator *eval;
    const segment *segment; /* NULL for an empty table. */
    bool may_match[SEGMENT_CHUNKS];
    size_t chunk;
    uint32_t next_row;          /* Among the chunk's live ones. */
    const uint32_t *batch_rows; /* Of the chunk, for each record of the batch. */
} stored_reader;

slice table_row_id_name(builder *b, const definition *d) {
    slice name = SLICE("rowid");
    while (type_find_field(d->type, name) >= 0) name = bld_format(b, "%s_", name.data);
    return name;
}

static const type *columns_of(source *src, builder *b UNUSED) { return ((stored_source *)src)->columns; }

static column_note note_of(source *src, size_t column) {
    const definition *d = ((stored_source *)src)->table->definition;
    if (column >= d->type->field_count) return (column_note){0};
    slice key = definition_has_constraint(d, CONSTRAINT_PRIMARY_KEY, column) ? SLICE("PRI")
                : definition_has_constraint(d, CONSTRAINT_UNIQUE, column)    ? SLICE("UNI")
                                                                             : (slice){0};
    return (column_note){d->rules[column].is_required, key, d->rules[column].default_sql};
}

static double bound_as_double(const type *t, const str *bound) {
    if (type_is_float(t)) return t->id == TYPE_FLOAT ? *(const float *)bound : *(const double *)bound;
    return (double)vec_integer(&(vec){t, .count = 1, .data = (void *)bound}, 0);
}

static void estimate_range(const table *t, size_t column, field_estimate *out) {
    const type *column_type = t->definition->type->fields[column].type;
    if (column_type->layout >= LAYOUT_INTERVAL) return;
    /* Of a large table, some segments at even steps from the first to the last. */
    for (size_t i = 0, count = MIN(t->segment_count, ESTIMATED_SEGMENTS); i < count; i++) {
        const segment *s = t->segments[i * (t->segment_count - 1) / MAX(count - 1, 1)];
        for (size_t k = 0; k < s->chunk_count; k++) {
            const stored_column *stored = s->chunks[k]->columns[column];
            if (!stored || !stored->has_bounds) continue;
            double lowest = bound_as_double(column_type, &stored->lowest),
                   highest = bound_as_double(column_type, &stored->highest);
            out->lowest = out->has_range ? MIN(out->lowest, lowest) : lowest;
            out->highest = out->has_range ? MAX(out->highest, highest) : highest;
            out->has_range = true;
        }
    }
}

static double estimate(source *src, builder *b UNUSED, const scan_field *fields, size_t field_count,
                       field_estimate *estimates) {
    const stored_source *own = (stored_source *)src;
    const definition *d = own->table->definition;
    for (size_t i = 0; i < field_count; i++) {
        size_t column = (size_t)scan_field_column(own->columns, &fields[i]);
        bool is_unique = column >= d->type->field_count;
        if (!is_unique) estimate_range(own->table, column, &estimates[i]);
        for (size_t k = 0; k < d->constraints.count; k++) {
            const constraint *c = &d->constraints.items[k];
            is_unique |= constraint_is_key(c) && c->columns.count == 1 && c->columns.items[0] == column;
        }
        if (is_unique) estimates[i].distinct_count = (double)own->table->row_count;
    }
    return (double)own->table->row_count;
}

static scan *start(source *src, builder *b, const scan_request *request) {
    const stored_source *own = (stored_source *)src;
    stored_scan *s = BLD_NEW(b, stored_scan, 1);
    *s = (stored_scan){{MAX(own->table->segment_count, 1)},
                       own->table,
                       request,
                       filtered_read_plan_bounded(b, request),
                       BLD_NEW(b, size_t, request->field_count),
                       BLD_NEW(b, bool, request->field_count)};
    for (size_t i = 0; i < request->field_count; i++)
        s->columns[i] = (size_t)scan_field_column(own->columns, &request->fields[i]);
    pruning_mark_fields(request, s->has_useful_bounds);
    env_begin_work(b->env, own->table->segment_count);
    return &s->scan;
}

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err) {
    stored_reader *reader = ARENA_NEW(&ev->lasting, stored_reader, 1);
    if (!reader) return err_nomem(err);
    *reader = (stored_reader){(stored_scan *)s, ev};
    *out = (scan_reader *)reader;
    return FLETCH_OK;
}

static fletch_status gather_statistics(const segment *s, size_t column, const type *t, arena *scratch,
                                       field_statistics *out, fletch_error *err) {
    bool *may_have_nulls = ARENA_NEW(scratch, bool, 2 * s->chunk_count);
    if (!may_have_nulls) return err_nomem(err);
    bool *may_have_values = may_have_nulls + s->chunk_count;
    *out = (field_statistics){.may_have_nulls = may_have_nulls, .may_have_values = may_have_values};
    TRY(vec_alloc(t, (uint32_t)s->chunk_count, scratch, &out->lowest, err));
    TRY(vec_alloc(t, (uint32_t)s->chunk_count, scratch, &out->highest, err));
    for (uint32_t i = 0; i < s->chunk_count; i++) {
        const chunk *c = s->chunks[i];
        stored_column ids = {.lowest.head = c->first_id, .has_bounds = true, .has_values = true};
        const stored_column *stored = column < c->column_count ? c->columns[column] : &ids;
        if (stored == &ids) ids.highest.head = chunk_last_id(c);
        may_have_nulls[i] = !stored || stored->values.has_nulls;
        may_have_values[i] = stored && stored->has_values;
        if (stored && stored->has_bounds) {
            memcpy(VEC_DATA(&out->lowest, char) + (size_t)i * t->width_bytes, &stored->lowest, t->width_bytes);
            memcpy(VEC_DATA(&out->highest, char) + (size_t)i * t->width_bytes, &stored->highest, t->width_bytes);
        } else {
            vec_set_null(&out->lowest, i);
            vec_set_null(&out->highest, i);
        }
    }
    return FLETCH_OK;
}

static fletch_status prune_chunks(stored_reader *reader, fletch_error *err) {
    const stored_scan *s = reader->shared;
    const scan_request *request = s->request;
    memset(reader->may_match, true, sizeof reader->may_match);
    if (!request->filter_count && !request->bound) return FLETCH_OK;
    arena *scratch = &reader->eval->scratch;
    field_statistics *statistics = ARENA_NEW(scratch, field_statistics, request->field_count);
    if (!statistics) return err_nomem(err);
    for (size_t i = 0; i < request->field_count; i++)
        if (s->has_useful_bounds[i])
            TRY(gather_statistics(reader->segment, s->columns[i], request->fields[i].type, scratch, &statistics[i],
                                  err));
    return prune_stretches(reader->eval, request, statistics, (uint32_t)reader->segment->chunk_count, reader->may_match,
                           err);
}

static fletch_status claim(scan_reader *opaque, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err) {
    stored_reader *reader = (stored_reader *)opaque;
    stored_scan *s = reader->shared;
    *outcome = claim_numbered(&s->next_morsel, s->scan.worker_limit, morsel);
    *reader = (stored_reader){s, reader->eval};
    if (*outcome != CLAIM_GRANTED || s->table->segment_count == 0) return FLETCH_OK;
    reader->segment = s->table->segments[morsel->index];
    env_add_work(reader->eval->env, 1);
    return prune_chunks(reader, err);
}

static fletch_status load(void *context, const uint32_t *fields, size_t field_count, const uint32_t *records,
                          uint32_t row_count, bool is_final UNUSED, vec *columns, fletch_error *err) {
    const stored_reader *reader = context;
    const stored_scan *s = reader->shared;
    arena *scratch = &reader->eval->scratch;
    const uint32_t *rows = records;
    if (field_count && reader->batch_rows != vec_identity_rows()) {
        uint32_t *mapped = arena_alloc(scratch, row_count * sizeof *mapped);
        if (!mapped) return err_nomem(err);
        for (uint32_t i = 0; i < row_count; i++) mapped[i] = reader->batch_rows[records[i]];
        rows = mapped;
    }
    for (size_t i = 0; i < field_count; i++)
        TRY(chunk_read(reader->segment->chunks[reader->chunk], s->columns[fields[i]],
                       s->request->fields[fields[i]].type, rows, row_count, scratch, &columns[fields[i]], err));
    return FLETCH_OK;
}

static void count_bytes(const stored_reader *reader, byte_fate fate) {
    const stored_scan *s = reader->shared;
    if (!s->request->bytes) return;
    const chunk *c = reader->segment->chunks[reader->chunk];
    uint64_t all_bytes = 0, wanted_bytes = 0;
    for (size_t i = 0; i < c->column_count; i++) all_bytes += c->columns[i] ? c->columns[i]->size_bytes : 0;
    for (size_t i = 0; i < s->request->field_count; i++)
        if (s->columns[i] < c->column_count && c->columns[s->columns[i]])
            wanted_bytes += c->columns[s->columns[i]]->size_bytes;
    scan_count_bytes(s->request->bytes, fate, wanted_bytes);
    scan_count_bytes(s->request->bytes, SKIPPED_COLUMNS, all_bytes - MIN(wanted_bytes, all_bytes));
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    stored_reader *reader = (stored_reader *)opaque;
    if ((*is_done = !reader->segment)) return FLETCH_OK;
    size_t chunk_count = reader->segment->chunk_count;
    for (; reader->chunk < chunk_count && !reader->may_match[reader->chunk]; reader->chunk++)
        count_bytes(reader, SKIPPED_BY_STATISTICS);
    if ((*is_done = reader->chunk == chunk_count)) return FLETCH_OK;
    if (reader->next_row == 0) count_bytes(reader, BYTES_READ);
    const chunk *c = reader->segment->chunks[reader->chunk];
    uint32_t count = MIN(c->live_count - reader->next_row, reader->eval->env->settings.batch_rows);
    TRY(chunk_live_rows(c, &reader->eval->scratch, &reader->batch_rows, err));
    reader->batch_rows += reader->next_row;
    TRY(filtered_read_batch(reader->shared->read, reader->eval, &(column_loader){load, reader}, count, out, err));
    reader->next_row += count;
    if (reader->next_row < c->live_count) return FLETCH_OK;
    reader->next_row = 0;
    reader->chunk++;
    return FLETCH_OK;
}

source *table_source(builder *b, const table *t) {
    static const source_class class = {
        "table",        .columns = columns_of,      .note_of = note_of, .estimate = estimate,
        .start = start, .open_reader = open_reader, .claim = claim,     .next = next};
    const type *declared = t->definition->type;
    field *fields = BLD_NEW(b, field, declared->field_count + 1);
    memcpy(fields, declared->fields, declared->field_count * sizeof *fields);
    fields[declared->field_count] = (field){table_row_id_name(b, t->definition), type_of(TYPE_BIGINT)};
    stored_source *src = BLD_NEW(b, stored_source, 1);
    *src = (stored_source){{&class, .hidden_count = 1}, t, type_struct(b, fields, declared->field_count + 1)};
    return &src->source;
}
