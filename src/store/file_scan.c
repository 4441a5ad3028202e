#include "store/file_scan.h"

#include "format/parquet/field_reader.h"
#include "scan/pruning.h"
#include "store/event/event_read.h"
#include "store/hot_read.h"

/* Batches of long rows are made shorter, to hold about this much. */
#define BATCH_BYTES (16 * MIB)

struct file_cursor {
    evaluator own_eval, *eval; /* What it keeps for an expression must go with the segment's plan. */
    pq_context context;
    arena mem; /* For one segment. */
    buf passing_bytes;

    const table_reading *reading;
    const segment *segment;
    slot_reader slots;
    uint32_t *file_fields; /* By stored slot. */
    pq_field_reader *fields;
    hot_read *hot; /* By field of the file. */
    size_t hot_count;
    const filtered_read *read;
    pq_selection selection;      /* Without the ranges that it has passed. */
    const uint64_t *wanted_rows; /* Or NULL for all. */
    uint64_t next_row, first_batch_row;
    uint32_t batch_rows;

    /* For EXPLAIN ANALYZE. */
    scan_bytes bytes;
    uint64_t unaccounted_bytes;
};

static void release_cursor(void *resource) {
    file_cursor *cursor = resource;
    arena_release(&cursor->mem);
    buf_release(&cursor->passing_bytes);
    eval_release(cursor->eval);
}

fletch_status file_cursor_open(evaluator *ev, file_cursor **out, fletch_error *err) {
    file_cursor *cursor = *out = ARENA_NEW(&ev->lasting, file_cursor, 1);
    codec_state *codecs = codec_state_new(&ev->lasting);
    if (!cursor || !codecs) return err_nomem(err);
    *cursor = (file_cursor){eval_start(ev->env),
                            &cursor->own_eval,
                            {ev->env, &cursor->own_eval.scratch, &cursor->mem, codecs, &cursor->passing_bytes,
                             SIMD_PICK(bit_kernels), SIMD_PICK(pq_hybrid_kernels)},
                            {ev->env->budget},
                            {ev->env->budget}};
    return arena_own(&ev->lasting, release_cursor, cursor) ? FLETCH_OK : err_nomem(err);
}

static fletch_status read_stored(void *context, uint32_t slot, const uint32_t *records, uint32_t count, vec *out,
                                 fletch_error *err) {
    const file_cursor *cursor = context;
    const read_slot *stored = &cursor->slots.plan->slots.items[slot];
    uint32_t first_row = (uint32_t)cursor->first_batch_row;
    if (stored->column != COLUMN_ROW_ID) {
        hot_read *hot = &cursor->hot[cursor->file_fields[slot]];
        if (hot->column)
            return hot_column_read(hot->column, stored->type, first_row, records, count, &cursor->eval->scratch, out,
                                   err);
        hot_read_count(hot, first_row);
        return pq_field_reader_read(cursor->fields, cursor->file_fields[slot], records, count, out, err);
    }
    const segment *s = cursor->segment;
    TRY(vec_alloc(type_of(TYPE_BIGINT), count, &cursor->eval->scratch, out, err));
    for (uint32_t i = 0; i < count; i++) VEC_DATA(out, uint64_t)
    [i] = s->first_id + segment_file_id_at(s->file, first_row + records[i]);
    return FLETCH_OK;
}

/* The request as the file's statistics can judge it. */
typedef struct {
    const read_plan *plan;
    const uint32_t *file_fields;
    bool needs_computed_value;
} translation;

static expr *in_file_terms(builder *b, expr *e, void *context) {
    translation *t = context;
    if (e->kind != EXPR_COLUMN) return expr_fold(b, expr_map_args(b, e, in_file_terms, context));
    uint32_t index = t->plan->field_slots.items[e->column];
    const read_slot *slot = &t->plan->slots.items[index];
    if (slot->value && expr_is_constant(slot->value)) return slot->value;
    t->needs_computed_value |= slot->value || slot->column == COLUMN_ROW_ID;
    return expr_column(b, t->file_fields[index], e->type, e->name);
}

static scan_request *request_columns(builder *b, file_cursor *cursor) {
    const read_plan *plan = cursor->slots.plan;
    LIST_OF(scan_field) fields = {0};
    cursor->file_fields = BLD_NEW(b, uint32_t, plan->slots.count);
    for (size_t i = 0; i < plan->slots.count; i++) {
        const read_slot *slot = &plan->slots.items[i];
        if (slot->value || slot->column == COLUMN_ROW_ID) continue;
        cursor->file_fields[i] = (uint32_t)fields.count;
        LIST_PUSH(b, &fields, scan_field_of_column(plan->opened->parquet->table.columns, slot->column));
    }
    scan_request *request = BLD_NEW(b, scan_request, 1);
    *request = (scan_request){fields.items, fields.count};
    return request;
}

/* `origins` gets, for each filter that is passed on, its place among the plan's. False if no row can match. */
static bool translate_filters(builder *b, const file_cursor *cursor, scan_request *out, size_t *origins) {
    const scan_request *request = &cursor->slots.plan->request;
    expr_list filters = {0};
    for (size_t i = 0; i < request->filter_count; i++) {
        translation t = {cursor->slots.plan, cursor->file_fields};
        expr *filter = in_file_terms(b, request->filters[i], &t);
        if (expr_is_constant(filter) && (expr_is_null(filter) || !vec_integer(&filter->value, 0))) return false;
        if (expr_is_constant(filter) || t.needs_computed_value) continue;
        origins[filters.count] = i;
        LIST_PUSH(b, &filters, filter);
    }
    out->filters = filters.items;
    out->filter_count = filters.count;
    if (!request->bound) return true;
    translation t = {cursor->slots.plan, cursor->file_fields};
    uint32_t key = request->bound->field;
    const expr *column = in_file_terms(b, expr_column(b, key, request->fields[key].type, SLICE("key")), &t);
    if (column->kind == EXPR_COLUMN && !t.needs_computed_value)
        out->bound = scan_bound_for_field(b, request->bound, column->column, true);
    return true;
}

/* Leaves out the filters that the statistics prove, and with them the columns that only they need. */
static void plan_open_filters(builder *b, file_cursor *cursor, scan_request *request, const size_t *origins,
                              size_t judged_count) {
    expr_list filters = {0};
    for (size_t i = 0, judged = 0; i < request->filter_count; i++) {
        bool is_judged = judged < judged_count && origins[judged] == i;
        if (!is_judged || !cursor->selection.filter_holds[judged]) LIST_PUSH(b, &filters, request->filters[i]);
        judged += is_judged;
    }
    request->filters = filters.items;
    request->filter_count = filters.count;
    cursor->read = filtered_read_plan_bounded(b, request);
}

static void count_unread_columns(builder *b, file_cursor *cursor, const pq_field_plan *fields) {
    const parquet_file *file = cursor->context.file;
    bool *is_read = BLD_NEW(b, bool, file->root->leaf_count);
    pq_plan_mark_leaves(fields, is_read);
    for (uint32_t leaf = 0; leaf < file->root->leaf_count; leaf++)
        scan_count_bytes(&cursor->bytes, SKIPPED_COLUMNS,
                         is_read[leaf] ? 0 : pq_chunk_bytes(file, pq_chunk(file, 0, leaf)).size_bytes);
}

static bool has_any_row(const uint64_t *rows, uint32_t row_count) {
    uint64_t any = 0;
    for (size_t i = 0; i < bitmap_words(row_count); i++) any |= rows[i] & low_bits(row_count - 64 * i);
    return any != 0;
}

static void plan_segment(builder *b, void *context) {
    file_cursor *cursor = context;
    const segment *s = cursor->segment;
    read_plan *plan = read_plan_new(b, cursor->reading, s);
    cursor->slots = (slot_reader){plan, cursor->eval, read_stored, cursor};
    cursor->context.file = plan->opened->parquet;
    bool uses_index = plan->candidates != NULL;
    if (uses_index && !has_any_row(plan->candidates, segment_file_rows(s))) {
        cursor->selection.reason = SKIPPED_BY_INDEX;
        return;
    }
    scan_request *stored = request_columns(b, cursor);
    size_t *origins = BLD_NEW(b, size_t, plan->request.filter_count);
    if (!translate_filters(b, cursor, stored, origins)) return;
    const pq_pruning *pruning = pq_prune_groups(b, cursor->context.file, stored);
    if (pruning->group_count == 0) return;
    cursor->context.io = stored->field_count ? opened_file_part(b, plan->opened, SEGMENT_DATA) : NULL;
    bld_check(b, pq_select_rows(pruning, cursor->eval, cursor->context.io, 0, b->mem, &cursor->selection, b->err));
    if (cursor->selection.range_count == 0) return;
    if (uses_index) cursor->selection.reason = SKIPPED_BY_INDEX;
    plan_open_filters(b, cursor, &plan->request, origins, stored->filter_count);

    cursor->hot = BLD_NEW(b, hot_read, stored->field_count);
    /* EXPLAIN ANALYZE is to show what the indexes spare, and not what earlier statements did. */
    for (; !cursor->reading->is_passing && !cursor->context.bytes && cursor->hot_count < stored->field_count;
         cursor->hot_count++)
        cursor->hot[cursor->hot_count] =
            hot_read_start(b, s->file, &stored->fields[cursor->hot_count], &cursor->context);
    const pq_field_plan *fields = pq_plan_fields(b, cursor->context.file->root, stored);
    cursor->fields = pq_field_reader_new(b, fields, &cursor->context);
    pq_field_reader_rewind(cursor->fields);
    if (cursor->context.bytes) count_unread_columns(b, cursor, fields);
    uint64_t row_bytes = pq_plan_group_bytes(fields, cursor->context.file, 0) / segment_file_rows(s) + 1;
    cursor->batch_rows = (uint32_t)MIN(plan->batch_rows, BATCH_BYTES / row_bytes + 1);
    if (s->deleted) {
        uint64_t *live_rows = BLD_NEW(b, uint64_t, bitmap_words(segment_file_rows(s)));
        for (size_t i = 0; i < bitmap_words(segment_file_rows(s)); i++) live_rows[i] = ~s->deleted[i];
        read_plan_narrow(plan, live_rows);
    }
    cursor->wanted_rows = plan->candidates;
    bld_check(b, slot_reader_start(&cursor->slots, b->mem, b->err));
}

fletch_status file_cursor_begin(file_cursor *cursor, const table_reading *reading, const segment *s,
                                fletch_error *err) {
    eval_forget(cursor->eval);
    arena_reset(&cursor->mem);
    cursor->reading = reading;
    cursor->segment = s;
    cursor->selection = (pq_selection){.reason = SKIPPED_BY_STATISTICS};
    cursor->next_row = cursor->hot_count = 0;
    cursor->context.bytes = reading->request->bytes ? &cursor->bytes : NULL;
    cursor->unaccounted_bytes = s->file->facts.size_bytes[SEGMENT_DATA];
    bool may_match = true;
    if (reading->definition->holds_events) TRY(event_file_may_match(cursor->eval, reading, s->file, &may_match, err));
    if (!may_match) return FLETCH_OK;
    return bld_run(&cursor->mem, cursor->eval->env, plan_segment, cursor, err);
}

/* What is left at the end was ruled out, or is metadata. */
static void report_bytes(file_cursor *cursor, bool is_done) {
    scan_bytes *total = cursor->reading->request->bytes;
    for (byte_fate fate = 0; total && fate < BYTE_FATE_COUNT; fate++) {
        uint64_t size_bytes = atomic_exchange(&cursor->bytes.counts[fate], 0);
        cursor->unaccounted_bytes -= MIN(size_bytes, cursor->unaccounted_bytes);
        scan_count_bytes(total, fate, size_bytes);
    }
    bool has_ruled_out = cursor->selection.reason != SKIPPED_BY_PAGE_INDEX || cursor->reading->request->filter_count;
    if (is_done)
        scan_count_bytes(total, has_ruled_out ? cursor->selection.reason : SKIPPED_COLUMNS, cursor->unaccounted_bytes);
}

static uint64_t next_wanted_row(const uint64_t *rows, uint64_t row, uint64_t end) {
    while (rows && row < end && !(rows[row / 64] >> row % 64)) row = (row | 63) + 1;
    return rows && row < end ? row + lowest_bit(rows[row / 64] >> row % 64) : row;
}

/* Empty at the end. */
static pq_row_range take_rows(file_cursor *cursor) {
    for (pq_selection *left = &cursor->selection; left->range_count; left->ranges++, left->range_count--) {
        uint64_t end = left->ranges->end;
        uint64_t start = next_wanted_row(cursor->wanted_rows, MAX(cursor->next_row, left->ranges->start), end);
        /* Batches end at whole multiples, as pages do. */
        cursor->next_row = MIN(MIN(end, (start / HOT_BLOCK_ROWS + 1) * HOT_BLOCK_ROWS),
                               (start / cursor->batch_rows + 1) * cursor->batch_rows);
        if (start < end) return (pq_row_range){start, cursor->next_row};
    }
    return (pq_row_range){0};
}

static uint32_t list_wanted_rows(const uint64_t *wanted, pq_row_range rows, uint32_t *out) {
    uint32_t count = 0;
    for (uint64_t row = rows.start; row < rows.end; row = (row | 63) + 1)
        for (uint64_t bits = wanted[row / 64] >> row % 64 & low_bits(rows.end - row); bits; bits &= bits - 1)
            out[count++] = (uint32_t)(row - rows.start) + lowest_bit(bits);
    return count;
}

fletch_status file_cursor_next(file_cursor *cursor, batch *out, bool *is_done, fletch_error *err) {
    arena_reset(&cursor->eval->scratch);
    pq_row_range rows = take_rows(cursor);
    report_bytes(cursor, *is_done = rows.start == rows.end);
    for (size_t i = 0; *is_done && i < cursor->hot_count; i++) hot_read_end(&cursor->hot[i], cursor->segment->file);
    if (*is_done) return FLETCH_OK;
    uint32_t count = (uint32_t)(rows.end - rows.start);
    const uint32_t *records = vec_identity_rows();
    if (cursor->wanted_rows) {
        uint32_t *wanted = arena_alloc_padded(&cursor->eval->scratch, count * sizeof *wanted);
        if (!wanted) return err_nomem(err);
        uint32_t wanted_count = list_wanted_rows(cursor->wanted_rows, rows, wanted);
        if (wanted_count < count) records = wanted;
        count = wanted_count;
    }
    pq_field_reader_start_batch(cursor->fields, cursor->first_batch_row = rows.start);
    return slot_reader_batch(&cursor->slots, cursor->read, records, count, out, err);
}
