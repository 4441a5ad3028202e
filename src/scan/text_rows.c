/* A loop along a row would switch on the type at each cell, and each cell would wait for the length of the one before.
 * So a strip of rows is written column by column, each row to a line of its own with room to spare, and the lines are
 * then joined while they are still in the nearest cache. */
#include "scan/text_rows.h"

/* The most that a number or a time takes, with its quotes; and what may be scribbled after a line. */
#define SCALAR_BYTES 40
#define SPARE_BYTES 192

cell_kind cell_kind_of(const type *t) {
    if (type_is_integer(t) && t->id != TYPE_HUGEINT) return CELL_INTEGER;
    switch (t->id) {
    case TYPE_DOUBLE: return CELL_DOUBLE;
    case TYPE_DATE: return CELL_DATE;
    case TYPE_TIMESTAMP: return CELL_TIMESTAMP;
    case TYPE_VARCHAR: return CELL_TEXT;
    default: return CELL_WRITTEN;
    }
}

typedef struct {
    const text_layout *format;
    const text_row_kernels *kernels;
    const batch *rows;
    evaluator *eval;
    cell_strip *cells;   /* By column. */
    str *written;        /* STRIP_ROWS for each column that has a writer. */
    size_t common_bytes; /* The room that every line needs. */
    slice null_row;      /* Padded. */
    char *lines;
    size_t lines_bytes;
} row_encoder;

/* Leaves in each view where its text starts, since the buffer may yet move. */
static fletch_status write_values(const vec *v, uint32_t first, const cell_strip *cells, str *views, buf *text,
                                  fletch_error *err) {
    for (uint64_t bits = cells->valid; bits; bits &= bits - 1) {
        size_t start = text->size;
        cells->column->write(v, first + lowest_bit(bits), text);
        if (text->size - start > STR_MAX_BYTES) return err_set(err, FLETCH_VALUE, "a value's text is over 2 GiB long");
        views[lowest_bit(bits)] = (str){.head = text->size - start, .tail = start};
    }
    return buf_status(text, err);
}

static fletch_status find_cells(const row_encoder *e, uint32_t first, uint32_t count, fletch_error *err) {
    buf *text = &e->eval->text;
    str *views = e->written;
    text->size = 0;
    for (size_t i = 0; i < e->rows->column_count; i++) {
        const vec *v = &e->rows->columns[i];
        uint64_t valid = low_bits(count) & (v->has_nulls ? v->validity[first / STRIP_ROWS] : UINT64_MAX);
        cell_strip *cells = &e->cells[i];
        bool is_written = cells->column->kind >= CELL_WRITTEN_TEXT;
        cells->count = count;
        cells->valid = valid;
        cells->values = is_written ? (char *)views : (char *)v->data + (size_t)first * v->type->width_bytes;
        if (!is_written) continue;
        TRY(write_values(v, first, cells, views, text, err));
        views += STRIP_ROWS;
    }
    for (const cell_strip *cells = e->cells; cells < e->cells + e->rows->column_count; cells++) {
        for (uint64_t bits = cells->column->kind < CELL_WRITTEN_TEXT ? 0 : cells->valid; bits; bits &= bits - 1) {
            str *view = (str *)cells->values + lowest_bit(bits);
            *view = str_of_padded(text->data + view->tail, view->size);
        }
    }
    return FLETCH_OK;
}

static fletch_status place_lines(row_encoder *e, uint32_t count, line_strip *lines, fletch_error *err) {
    size_t sizes[STRIP_ROWS] = {0}, total_bytes = 0;
    for (const cell_strip *cells = e->cells; cells < e->cells + e->rows->column_count; cells++)
        if (cells->valid && cells->column->kind >= CELL_TEXT)
            e->kernels->measure_texts(cells, cells->column->kind == CELL_WRITTEN ? 1 : e->format->growth, sizes);
    for (uint32_t i = 0; i < count; i++) total_bytes += sizes[i] += e->common_bytes;
    if (total_bytes > e->lines_bytes) {
        e->lines_bytes = total_bytes + total_bytes / 4;
        e->lines = arena_alloc(&e->eval->scratch, e->lines_bytes);
        if (!e->lines) return err_nomem(err);
    }
    char *at = e->lines;
    for (uint32_t i = 0; i < count; at += sizes[i++]) {
        lines->starts[i] = lines->ends[i] = at;
        lines->stretches[i] = e->null_row.data;
    }
    return FLETCH_OK;
}

static fletch_status encode_strip(row_encoder *e, uint32_t first, uint32_t count, buf *out, fletch_error *err) {
    line_strip lines;
    TRY(find_cells(e, first, count, err));
    TRY(place_lines(e, count, &lines, err));
    for (const cell_strip *cells = e->cells; cells < e->cells + e->rows->column_count; cells++)
        if (cells->valid) TRY(e->kernels->append_cells(e->format, cells, &lines, err));
    const char *null_row_end = slice_end(e->null_row);
    size_t size_bytes = SPARE_BYTES;
    for (uint32_t i = 0; i < count; i++)
        size_bytes += (size_t)(lines.ends[i] - lines.starts[i]) + (size_t)(null_row_end - lines.stretches[i]);
    char *at = buf_reserve(out, size_bytes);
    if (!at) return err_nomem(err);
    buf_commit(out, e->kernels->join_lines(&lines, count, null_row_end, at));
    return FLETCH_OK;
}

static fletch_status prepare(row_encoder *e, arena *mem, fletch_error *err) {
    const text_layout *format = e->format;
    size_t column_count = e->rows->column_count, written_count = 0, null_row_bytes = format->row_end.size;
    for (size_t i = 0; i < column_count; i++) {
        null_row_bytes += format->columns[i].lead.size + format->null_text.size;
        written_count += format->columns[i].kind >= CELL_WRITTEN_TEXT;
    }
    char *at = arena_alloc_padded(mem, null_row_bytes);
    e->null_row = (slice){at, null_row_bytes};
    e->common_bytes = null_row_bytes + column_count * SCALAR_BYTES + SPARE_BYTES;
    e->cells = ARENA_NEW(mem, cell_strip, column_count);
    e->written = arena_alloc(mem, written_count * STRIP_ROWS * sizeof(str));
    if (!at || !e->cells || !e->written) return err_nomem(err);
    for (size_t i = 0; i < column_count; i++) {
        const text_column *column = &format->columns[i];
        char *lead_end = mempcpy(at, column->lead.data, column->lead.size);
        at = mempcpy(lead_end, format->null_text.data, format->null_text.size);
        e->cells[i] = (cell_strip){column, lead_end, at, e->rows->columns[i].type};
    }
    memcpy(at, format->row_end.data, format->row_end.size);
    return FLETCH_OK;
}

fletch_status text_rows_encode(const text_layout *format, const batch *rows, evaluator *ev, buf *out,
                               fletch_error *err) {
    row_encoder e = {format, SIMD_PICK(text_row_loops), rows, ev};
    TRY(prepare(&e, &ev->scratch, err));
    buf_clear(&ev->text);
    if (!buf_reserve(&ev->text, 1)) return err_nomem(err); /* So that even empty text in it is padded. */
    for (uint32_t first = 0; first < rows->row_count; first += STRIP_ROWS)
        TRY(encode_strip(&e, first, MIN(rows->row_count - first, STRIP_ROWS), out, err));
    ev->text.size = 0;
    return FLETCH_OK;
}
