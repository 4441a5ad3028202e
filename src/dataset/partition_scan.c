/* The wrapper's scan. The inner scan gets the filters up to the first that needs both a path and the data; that one and
 * the rest run here, so that each still comes after those that may keep it from failing. */
#include "base/notices.h"
#include "dataset/partitions_internal.h"
#include "function/cast.h"
#include "function/function.h"
#include "scan/filtered_read.h"
#include "scan/pruning.h"

#define NO_FIELD UINT32_MAX

typedef struct {
    uint32_t inner_field;
    /* BOTH: over a batch of the file's values and the path's text. */
    expr *merged, *disagrees;
} field_plan;

typedef struct {
    scan scan;
    const partitioned *p;
    const scan_request *request;
    const field_source *origins;
    field_plan *fields;
    LIST_OF(scan_field) inner_fields;
    scan_request inner_request, own_request;
    scan *inner;
    const filtered_read *read;
} partition_scan;

typedef struct {
    const partition_scan *shared;
    evaluator *ev;
    scan_reader *inner;
    uint32_t file;
    batch rows; /* The inner scan's. */
} partition_reader;

/* Whether a column is text only because the inner source's files leave two readings, which others may decide. */
static bool has_ambiguity(builder *b, const partitioned *p, const scan_request *request, const field_source *origins) {
    for (size_t i = 0; p->inner->class->lookup && !p->inner->is_open && i < request->field_count; i++)
        if (origins[i].origin != ORIGIN_PATH && p->inner->class->lookup(p->inner, b, request->fields[i].path).ambiguity)
            return true;
    return false;
}

const bool *partitions_skip_files(source *src, builder *b, const scan_request *request) {
    const partitioned *p = (const partitioned *)src;
    const field_source *origins = partitions_find_origins(b, p, request);
    if (p->inner_count < p->file_count && has_ambiguity(b, p, request, origins)) return NULL;
    return partitions_apply_filters(b, p->file_count, request, origins, BLD_NEW(b, bool, request->filter_count));
}

static uint32_t inner_field_of(builder *b, partition_scan *s, uint32_t index) {
    if (s->fields[index].inner_field == NO_FIELD) {
        const slice *unproven_name = s->origins[index].unproven_name;
        s->fields[index].inner_field = (uint32_t)s->inner_fields.count;
        LIST_PUSH(b, &s->inner_fields,
                  unproven_name ? (scan_field){{unproven_name, 1}, type_of(TYPE_NULL)} : s->request->fields[index]);
    }
    return s->fields[index].inner_field;
}

static expr *over_inner_fields(builder *b, expr *e, void *context) {
    if (e->kind != EXPR_COLUMN) return expr_map_args(b, e, over_inner_fields, context);
    return expr_column(b, inner_field_of(b, context, e->column), e->type, e->name);
}

static void mark_column(const expr *column, void *is_marked) { ((bool *)is_marked)[column->column] = true; }

/* What the inner scan can tell of a filter, or NULL. Where a path may fill in a NULL, that row has to come through. */
static expr *inner_condition(builder *b, const partition_scan *s, expr *filter) {
    bool *is_read = BLD_NEW(b, bool, s->request->field_count);
    expr_visit_columns(filter, mark_column, is_read);
    expr_list reasons = {0};
    for (uint32_t i = 0; i < s->request->field_count; i++) {
        if (!is_read[i] || s->origins[i].origin == ORIGIN_FILE) continue;
        if (s->origins[i].origin == ORIGIN_PATH) return NULL;
        const scan_field *wanted = &s->request->fields[i];
        LIST_PUSH(b, &reasons, EXPR_CALL_OF(b, "is_null", expr_column(b, i, wanted->type, wanted->path.names[0])));
    }
    LIST_PUSH(b, &reasons, filter);
    return reasons.count == 1 ? filter : expr_or(b, reasons.items, reasons.count);
}

static void plan_merging(builder *b, const scan_field *wanted, field_plan *out) {
    slice name = wanted->path.names[0];
    expr *own = expr_column(b, 0, wanted->type, name), *text = expr_column(b, 1, type_of(TYPE_VARCHAR), name);
    out->merged = expr_coalesce(b, (expr *[]){own, expr_cast(b, text, wanted->type, CAST_LENIENT)}, 2);
    expr *conditions[] = {EXPR_CALL_OF(b, "is_not_null", text),
                          EXPR_CALL_OF(b, "is_distinct_from", own, expr_cast(b, text, wanted->type, CAST_TRY))};
    out->disagrees = expr_and(b, conditions, COUNT_OF(conditions));
}

static void plan_requests(builder *b, partition_scan *s) {
    const scan_request *request = s->request;
    bool *is_settled = BLD_NEW(b, bool, request->filter_count), *is_needed = BLD_NEW(b, bool, request->field_count);
    partitions_apply_filters(b, s->p->file_count, request, s->origins, is_settled);
    expr_list inner_filters = {0}, own_filters = {0};
    for (size_t i = 0; i < request->filter_count; i++) {
        if (is_settled[i]) continue;
        expr *condition = own_filters.count ? NULL : inner_condition(b, s, request->filters[i]);
        if (condition) LIST_PUSH(b, &inner_filters, condition);
        if (condition == request->filters[i]) continue;
        LIST_PUSH(b, &own_filters, request->filters[i]);
        expr_visit_columns(request->filters[i], mark_column, is_needed);
    }
    for (uint32_t i = 0; i < request->field_count; i++) {
        const field_source *from = &s->origins[i];
        s->fields[i].inner_field = NO_FIELD;
        if (from->origin == ORIGIN_PATH ? from->unproven_name != NULL : is_needed[i] || i < request->output_count)
            inner_field_of(b, s, i);
        if (from->origin == ORIGIN_BOTH) plan_merging(b, &request->fields[i], &s->fields[i]);
    }
    s->inner_request = s->own_request = *request;
    s->own_request.filters = own_filters.items;
    s->own_request.filter_count = own_filters.count;

    s->inner_request.output_count = s->inner_fields.count;
    for (size_t i = 0; i < inner_filters.count; i++)
        inner_filters.items[i] = over_inner_fields(b, inner_filters.items[i], s);
    s->inner_request.filters = inner_filters.items;
    s->inner_request.filter_count = inner_filters.count;
    s->inner_request.skipped_files = partitions_inner_skipped(s->p, request);
    s->inner_request.bound = NULL;
    if (request->bound && s->origins[request->bound->field].origin == ORIGIN_FILE)
        s->inner_request.bound =
            scan_bound_for_field(b, request->bound, inner_field_of(b, s, request->bound->field), own_filters.count > 0);
    s->inner_request.fields = s->inner_fields.items;
    s->inner_request.field_count = s->inner_fields.count;
}

scan *partitions_start(source *src, builder *b, const scan_request *request) {
    const partitioned *p = (const partitioned *)src;
    partition_scan *s = BLD_NEW(b, partition_scan, 1);
    *s = (partition_scan){.p = p,
                          .request = request,
                          .origins = partitions_find_origins(b, p, request),
                          .fields = BLD_NEW(b, field_plan, request->field_count)};
    plan_requests(b, s);
    for (uint32_t file = 0; request->skipped_files && file < p->file_count; file++)
        if (request->skipped_files[file]) scan_count_bytes(request->bytes, SKIPPED_BY_PARTITIONS, p->sizes_bytes[file]);
    s->read = filtered_read_plan(b, &s->own_request);
    s->inner = p->inner->class->start(p->inner, b, &s->inner_request);
    s->scan = *s->inner;
    return &s->scan;
}

fletch_status partitions_open_reader(scan *opaque, evaluator *ev, scan_reader **out, fletch_error *err) {
    const partition_scan *s = (const partition_scan *)opaque;
    if (!partitions_cover(s->p, s->request))
        return err_set(err, STATUS_MISFIT, "the filters leave files that were not opened");
    partition_reader *reader = ARENA_NEW(&ev->lasting, partition_reader, 1);
    if (!reader) return err_nomem(err);
    *reader = (partition_reader){s, ev};
    *out = (scan_reader *)reader;
    return s->p->inner->class->open_reader(s->inner, ev, &reader->inner, err);
}

fletch_status partitions_claim(scan_reader *opaque, uint32_t last_part, morsel_id *morsel, claim_outcome *outcome,
                               fletch_error *err) {
    partition_reader *reader = (partition_reader *)opaque;
    TRY(reader->shared->p->inner->class->claim(reader->inner, last_part, morsel, outcome, err));
    const uint32_t *file_of_part = reader->shared->p->inner->file_of_part;
    if (*outcome == CLAIM_GRANTED) reader->file = file_of_part ? file_of_part[morsel->part] : morsel->part;
    return FLETCH_OK;
}

static fletch_status constant_of(const partition_reader *reader, const vec *by_file, vec *out, fletch_error *err) {
    TRY(vec_alloc(by_file->type, 1, &reader->ev->scratch, out, err));
    TRY(vec_copy(by_file, &reader->file, 1, out, NULL, 0, &reader->ev->scratch, err));
    out->form = VEC_CONSTANT;
    return FLETCH_OK;
}

static fletch_status merge(const partition_reader *reader, uint32_t index, uint32_t row_count, vec *values,
                           fletch_error *err) {
    const field_plan *plan = &reader->shared->fields[index];
    const partition_key *key = reader->shared->origins[index].key;
    vec both[2] = {*values};
    TRY(constant_of(reader, &key->texts, &both[1], err));
    batch rows = {row_count, COUNT_OF(both), both};
    TRY(eval_expr(reader->ev, plan->merged, &rows, values, err));
    both[0] = *values;
    uint32_t *unlike = arena_alloc(&reader->ev->scratch, (row_count + 64) * sizeof *unlike), count;
    if (!unlike) return err_nomem(err);
    TRY(eval_filter(reader->ev, plan->disagrees, &rows, unlike, &count, err));
    notices_count(reader->ev->env->notices, count,
                  "rows whose own \"%s\" was kept though their path has another, which is in \"%s" PATH_SUFFIX "\"",
                  EXCERPT(key->name), EXCERPT(key->name));
    return FLETCH_OK;
}

static fletch_status load(void *context, const uint32_t *fields, size_t field_count, const uint32_t *rows,
                          uint32_t row_count, bool is_final UNUSED, vec *columns, fletch_error *err) {
    const partition_reader *reader = context;
    for (size_t i = 0; i < field_count; i++) {
        const field_source *from = &reader->shared->origins[fields[i]];
        vec *out = &columns[fields[i]];
        if (from->origin == ORIGIN_PATH) {
            TRY(constant_of(reader, &from->key->values, out, err));
            continue;
        }
        *out = reader->rows.columns[reader->shared->fields[fields[i]].inner_field];
        if (row_count < reader->rows.row_count) TRY(vec_take(out, rows, row_count, &reader->ev->scratch, out, err));
        if (from->origin == ORIGIN_BOTH) TRY(merge(reader, fields[i], row_count, out, err));
    }
    return FLETCH_OK;
}

fletch_status partitions_next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    partition_reader *reader = (partition_reader *)opaque;
    const partition_scan *s = reader->shared;
    reader->rows = (batch){0};
    TRY(s->p->inner->class->next(reader->inner, &reader->rows, is_done, err));
    if (*is_done) return FLETCH_OK;
    return filtered_read_batch(s->read, reader->ev, &(column_loader){load, reader}, reader->rows.row_count, out, err);
}
