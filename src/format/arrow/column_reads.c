#include "format/arrow/column_reads.h"

#include "scan/follow_path.h"

static column_read plan_field(builder *b, const arrow_field *table, const scan_field *wanted) {
    column_read read = {(size_t)scan_field_column(table->type, wanted)};
    size_t *children = BLD_NEW(b, size_t, wanted->path.depth), depth = 1;
    const arrow_field *f = &table->children[read.column];
    for (; depth < wanted->path.depth && f->format.shape == ARROW_STRUCT; depth++) {
        children[depth - 1] = (size_t)type_find_field(f->type, wanted->path.names[depth]);
        f = &f->children[children[depth - 1]];
    }
    bool has_offsets = f->format.shape == ARROW_LIST || f->format.shape == ARROW_LIST_VIEW;
    read.inside = (arrow_path){children, depth - 1, wanted->is_length && depth == wanted->path.depth && has_offsets};
    read.rest = (scan_field){{wanted->path.names + depth, wanted->path.depth - depth},
                             wanted->type,
                             wanted->is_length && !read.inside.is_length};
    return read;
}

column_reads column_reads_plan(builder *b, const arrow_field *table, const scan_request *request, const char *label) {
    column_reads reads = {table,
                          request,
                          filtered_read_plan_bounded(b, request),
                          BLD_NEW(b, column_read, request->field_count),
                          BLD_NEW(b, bool, table->child_count),
                          label};
    for (size_t i = 0; i < request->field_count; i++) {
        reads.fields[i] = plan_field(b, table, &request->fields[i]);
        reads.is_wanted[reads.fields[i].column] = true;
    }
    return reads;
}

fletch_status column_reads_place_error(const column_reads *reads, size_t column, fletch_status status,
                                       fletch_error *err) {
    if (status != FLETCH_DATA) return status;
    return err_append(err, " in column \"%s\" of \"%s\"", EXCERPT(reads->table->type->fields[column].name),
                      reads->label);
}

typedef struct {
    const column_reads *reads;
    const arrow_importer *im;
    const batch_part *parts;
    size_t part_count;
    uint32_t row_count;
} loader;

static fletch_status import_field(const loader *l, const column_read *read, const arrow_array *columns, arrow_rows rows,
                                  vec *out) {
    const arrow_importer *im = l->im;
    TRY(arrow_import_path(im, &l->reads->table->children[read->column], &columns[read->column], rows, read->inside,
                          out));
    if (!read->rest.path.depth && !read->rest.is_length) return FLETCH_OK;
    vec whole;
    TRY(vec_flatten(out, rows.count, im->mem, &whole, im->err));
    return scan_follow_path(&whole, &read->rest, im->mem, out, im->err);
}

static fletch_status join_parts(const loader *l, const column_read *read, const uint32_t *rows, uint32_t row_count,
                                vec *out) {
    arena *mem = l->im->mem;
    for (uint32_t i = 0, filled = 0; i < l->part_count; filled += l->parts[i++].row_count) {
        const batch_part *part = &l->parts[i];
        vec values;
        TRY(import_field(l, read, part->columns, (arrow_rows){part->first_row, part->row_count, part->row_count},
                         &values));
        if (i == 0) TRY(vec_alloc(values.type, l->row_count, mem, out, l->im->err));
        TRY(vec_copy(&values, NULL, part->row_count, out, NULL, filled, mem, l->im->err));
    }
    return row_count < l->row_count ? vec_take(out, rows, row_count, mem, out, l->im->err) : FLETCH_OK;
}

static fletch_status load_columns(void *context, const uint32_t *fields, size_t field_count, const uint32_t *rows,
                                  uint32_t row_count, UNUSED bool is_final, vec *columns, fletch_error *err) {
    const loader *l = context;
    arrow_rows chosen = {l->parts->first_row, rows[row_count - 1] + 1, row_count, rows};
    if (chosen.span == row_count) chosen.list = NULL;
    buf_clear(l->im->text);
    for (size_t i = 0; i < field_count; i++) {
        const column_read *read = &l->reads->fields[fields[i]];
        vec *out = &columns[fields[i]];
        fletch_status status = l->part_count == 1 ? import_field(l, read, l->parts->columns, chosen, out)
                                                  : join_parts(l, read, rows, row_count, out);
        TRY(column_reads_place_error(l->reads, read->column, status, err));
    }
    return FLETCH_OK;
}

fletch_status column_reads_batch(const column_reads *reads, evaluator *ev, const arrow_importer *im,
                                 const batch_part *parts, size_t part_count, batch *out) {
    loader l = {reads, im, parts, part_count};
    for (size_t i = 0; i < part_count; i++) l.row_count += parts[i].row_count;
    return filtered_read_batch(reads->filtered, ev, &(column_loader){load_columns, &l}, l.row_count, out, im->err);
}
