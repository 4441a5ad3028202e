/* The jsonl and json output formats: an object for each row, on a line of its own, with a key for every column. */
#include "base/json_text.h"
#include "scan/options.h"
#include "scan/plain_copy.h"
#include "scan/sink.h"
#include "scan/text_cells.h"

/* Most lead-ins are copied as this many bytes, which takes no call. */
#define SHORT_LEAD_BYTES 32

typedef struct {
    slice lead; /* All that stands between the previous value and this one, such as `,"name":`. Padded. */
    cell_kind kind;
    value_writer write;
} column_plan;

struct sink {
    const fletch_output *output;
    const column_plan *columns;
    slice row_end;
    size_t row_bytes; /* Room for a row, but for its texts and what writers append. */
    bool has_rows;
};

ALWAYS_INLINE text_block find_special(text_block bytes, UNUSED const void *context) {
    return (text_block)((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
}

ALWAYS_INLINE char *put_lead(slice lead, char *at) {
    if (LIKELY(lead.size <= SHORT_LEAD_BYTES))
        memcpy(at, lead.data, SHORT_LEAD_BYTES);
    else
        memcpy(at, lead.data, lead.size);
    return at + lead.size;
}

/* This and the next return NULL if out of memory. */
ALWAYS_INLINE char *put_string(slice text, size_t row_bytes, buf *out, char *at) {
    at = cells_reserve(out, at, text.size + row_bytes);
    if (UNLIKELY(!at)) return NULL;
    if (LIKELY(plain_copy(text, find_special, NULL, at + 1))) {
        at[0] = at[text.size + 1] = '"';
        return at + text.size + 2;
    }
    buf_commit(out, at);
    json_append_string(out, text);
    return buf_reserve(out, row_bytes);
}

static char *put_rows(const sink *s, const batch *rows, cell_column *cells, buf *out) {
    size_t column_count = rows->column_count, row_bytes = s->row_bytes;
    char *at = buf_reserve(out, 1);
    for (uint32_t row = 0, row_count = rows->row_count; at && row < row_count; row++) {
        at = cells_reserve(out, at, row_bytes);
        if (UNLIKELY(!at)) return NULL;
        const column_plan *plan = s->columns;
        for (cell_column *c = cells; c < cells + column_count; c++, plan++) {
            at = put_lead(plan->lead, at);
            if (cell_is_null(c, row))
                at = mempcpy(at, "null", 4);
            else if (c->kind < CELL_TEXT)
                at = put_inline_cell(c, row, true, at);
            else if (c->kind == CELL_TEXT)
                at = put_string(str_slice((const str *)c->data + row), row_bytes, out, at);
            else
                at = put_written_cell(plan->write, &rows->columns[c - cells], row, row_bytes, out, at);
            if (UNLIKELY(!at)) return NULL;
        }
        at = put_lead(s->row_end, at);
    }
    return at;
}

static fletch_status encode_rows(const sink *s, const batch *rows, evaluator *ev, buf *out, fletch_error *err) {
    cell_column *cells = ARENA_NEW(&ev->scratch, cell_column, rows->column_count);
    if (!cells) return err_nomem(err);
    for (size_t i = 0; i < rows->column_count; i++) cells[i] = cell_column_of(s->columns[i].kind, &rows->columns[i]);
    const char *end = put_rows(s, rows, cells, out);
    if (end) buf_commit(out, end);
    return buf_status(out, err);
}

static slice keep_padded(builder *b, buf *text) {
    bld_check(b, buf_status(text, b->err));
    char *copy = BLD_NEW(b, char, MAX(text->size, SHORT_LEAD_BYTES));
    slice kept = {memcpy(copy, text->data, text->size), text->size};
    buf_clear(text);
    return kept;
}

static sink *open_rows(builder *b, const type *columns, const fletch_output *output, const source_args *options,
                       const char *row_start, const char *row_end) {
    if (options) options_check(b, options, "COPY to JSON", "");
    columns = sink_distinct_names(b, columns);
    size_t row_bytes = SHORT_LEAD_BYTES;
    column_plan *plans = BLD_NEW(b, column_plan, columns->field_count);
    buf *text = bld_buf(b);
    buf_append_text(text, row_start);
    for (size_t i = 0; i < columns->field_count; i++) {
        if (i) buf_append_char(text, ',');
        json_append_string(text, columns->fields[i].name);
        buf_append_char(text, ':');
        const type *t = columns->fields[i].type;
        plans[i] = (column_plan){keep_padded(b, text), cell_kind_of(t), value_json_writer(t)};
        row_bytes += plans[i].lead.size + SHORT_LEAD_BYTES + INLINE_CELL_BYTES;
    }
    buf_append_text(text, row_end);
    sink *s = BLD_NEW(b, sink, 1);
    *s = (sink){output, plans, keep_padded(b, text), row_bytes};
    return s;
}

static sink *open_lines(builder *b, const type *columns, const fletch_output *output, const source_args *options) {
    return open_rows(b, columns, output, options, "{", "}\n");
}

static fletch_status write_lines(sink *s, slice encoded, UNUSED uint64_t row_count, fletch_error *err) {
    return sink_output(s->output, encoded, err);
}

static fletch_status finish_lines(UNUSED sink *s, UNUSED fletch_error *err) { return FLETCH_OK; }

/* No worker knows which row comes first, so each row starts with a comma, and the first one's gives way to `[`. */
static sink *open_array(builder *b, const type *columns, const fletch_output *output, const source_args *options) {
    return open_rows(b, columns, output, options, ",\n{", "}");
}

static fletch_status write_array(sink *s, slice encoded, UNUSED uint64_t row_count, fletch_error *err) {
    if (s->has_rows || !encoded.size) return sink_output(s->output, encoded, err);
    s->has_rows = true;
    TRY(sink_output(s->output, SLICE("["), err));
    return sink_output(s->output, slice_after(encoded, 1), err);
}

static fletch_status finish_array(sink *s, fletch_error *err) {
    return sink_output(s->output, s->has_rows ? SLICE("\n]\n") : SLICE("[]\n"), err);
}

const sink_class jsonl_sink = {"jsonl", open_lines, encode_rows, write_lines, finish_lines};
const sink_class json_sink = {"json", open_array, encode_rows, write_array, finish_array};
