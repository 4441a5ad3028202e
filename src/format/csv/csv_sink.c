/* The csv and tsv output formats. Both start with a header, and both tell NULL from the empty string. */
#include "base/number_text.h"
#include "scan/plain_copy.h"
#include "scan/sink.h"
#include "vector/value_text.h"

typedef enum { DIALECT_CSV, DIALECT_TSV } dialect;

typedef enum {
    CELL_TEXT,     /* Copied from its view. */
    CELL_BIGINT,   /* Common enough to spare it the writer. */
    CELL_PLAIN,    /* What its writer gives never needs escaping. */
    CELL_RENDERED, /* Written aside, then treated as text. */
} cell_kind;

typedef struct {
    cell_kind kind;
    value_writer write;
} column_plan;

struct sink {
    const fletch_output *output;
    const column_plan *columns;
    slice header;
};

ALWAYS_INLINE char separator_of(dialect d) { return d == DIALECT_CSV ? ',' : '\t'; }

ALWAYS_INLINE text_block find_csv_special(text_block bytes) {
    return (text_block)((bytes == ',') | (bytes == '"') | (bytes == '\n') | (bytes == '\r'));
}

ALWAYS_INLINE text_block find_tsv_special(text_block bytes) {
    return (text_block)((bytes == '\t') | (bytes == '\\') | (bytes == '\n') | (bytes == '\r'));
}

static NO_INLINE char *write_quoted(slice text, char *out) {
    *out++ = '"';
    while (text.size) {
        size_t size = MIN(text.size, TEXT_BLOCK_BYTES);
        if (size == TEXT_BLOCK_BYTES && !text_block_any((text_block)(text_block_copy(text.data, out) == '"'))) {
            out += size;
        } else {
            for (size_t i = 0; i < size; i++) {
                out[0] = out[1] = text.data[i];
                out += 1 + (text.data[i] == '"');
            }
        }
        text = slice_after(text, size);
    }
    *out++ = '"';
    return out;
}

static NO_INLINE char *write_backslashed(slice text, char *out) {
    static const char escapes[256] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    for (size_t i = 0; i < text.size; i++) {
        char escape = escapes[(uint8_t)text.data[i]];
        out[0] = (char)(escape ? '\\' : text.data[i]);
        out[1] = escape;
        out += 1 + (escape != 0);
    }
    return out;
}

/* Each cell is followed by a separator, and end_row replaces the last one. `text` is as plain_copy needs it. */
ALWAYS_INLINE void append_text(slice text, dialect d, buf *out) {
    char *at = buf_reserve(out, text.size + TEXT_BLOCK_BYTES);
    if (UNLIKELY(!at)) return;
    bool is_plain =
        d == DIALECT_CSV ? plain_copy(text, find_csv_special, at) && text.size : plain_copy(text, find_tsv_special, at);
    if (LIKELY(is_plain)) {
        at += text.size;
    } else {
        at = buf_reserve(out, 2 * text.size + sizeof "\"\",");
        if (UNLIKELY(!at)) return;
        at = d == DIALECT_CSV ? write_quoted(text, at) : write_backslashed(text, at);
    }
    *at = separator_of(d);
    buf_commit(out, at + 1);
}

ALWAYS_INLINE void append_bigint(int64_t value, dialect d, buf *out) {
    char *at = buf_reserve(out, NUMBER_TEXT_BYTES + 1);
    if (UNLIKELY(!at)) return;
    at = format_int64(at, value);
    *at = separator_of(d);
    buf_commit(out, at + 1);
}

ALWAYS_INLINE void append_cell(const column_plan *plan, const vec *v, uint32_t row, dialect d, buf *aside, buf *out) {
    if (vec_slot_is_null(v, row)) {
        buf_append_slice(out, d == DIALECT_CSV ? SLICE(",") : SLICE("\\N\t"));
    } else if (plan->kind == CELL_TEXT) {
        append_text(str_slice(&VEC_DATA(v, str)[row]), d, out);
    } else if (plan->kind == CELL_BIGINT) {
        append_bigint(VEC_DATA(v, int64_t)[row], d, out);
    } else if (plan->kind == CELL_PLAIN) {
        plan->write(v, row, out);
        buf_append_char(out, separator_of(d));
    } else {
        aside->size = 0;
        plan->write(v, row, aside);
        append_text((slice){aside->data, aside->size}, d, out);
    }
}

ALWAYS_INLINE void end_row(size_t column_count, buf *out) {
    if (LIKELY(column_count && !out->has_failed))
        out->data[out->size - 1] = '\n';
    else
        buf_append_char(out, '\n');
}

ALWAYS_INLINE fletch_status encode_rows(const sink *s, const batch *rows, dialect d, buf *aside, buf *out,
                                        fletch_error *err) {
    buf_clear(aside);
    if (!buf_reserve(aside, 1)) return err_nomem(err); /* So that even empty text in it is padded. */
    const column_plan *plans = s->columns;
    const vec *columns = rows->columns;
    size_t column_count = rows->column_count;
    for (uint32_t row = 0, row_count = rows->row_count; row < row_count; row++) {
        for (size_t i = 0; i < column_count; i++) append_cell(&plans[i], &columns[i], row, d, aside, out);
        end_row(column_count, out);
    }
    aside->size = 0;
    TRY(buf_status(aside, err));
    return buf_status(out, err);
}

static fletch_status encode_csv(const sink *s, const batch *rows, evaluator *ev, buf *out, fletch_error *err) {
    return encode_rows(s, rows, DIALECT_CSV, &ev->text, out, err);
}

static fletch_status encode_tsv(const sink *s, const batch *rows, evaluator *ev, buf *out, fletch_error *err) {
    return encode_rows(s, rows, DIALECT_TSV, &ev->text, out, err);
}

static cell_kind kind_of(const type *t) {
    if (t->id == TYPE_VARCHAR || t->id == TYPE_JSON) return CELL_TEXT;
    if (t->id == TYPE_BIGINT) return CELL_BIGINT;
    return t->layout == LAYOUT_STR || type_is_nested(t) ? CELL_RENDERED : CELL_PLAIN;
}

static sink *open_dialect(builder *b, const type *columns, const fletch_output *output, dialect d) {
    column_plan *plans = BLD_NEW(b, column_plan, columns->field_count);
    buf *header = bld_buf(b);
    for (size_t i = 0; i < columns->field_count; i++) {
        const field *column = &columns->fields[i];
        plans[i] = (column_plan){kind_of(column->type), value_text_writer(column->type)};
        str name = str_of(column->name);
        append_text(str_slice(&name), d, header);
    }
    end_row(columns->field_count, header);
    bld_check(b, buf_status(header, b->err));
    sink *s = BLD_NEW(b, sink, 1);
    *s = (sink){output, plans, buf_slice(header)};
    return s;
}

static sink *open_csv(builder *b, const type *columns, const fletch_output *output, const source_args *options UNUSED) {
    return open_dialect(b, columns, output, DIALECT_CSV);
}

static sink *open_tsv(builder *b, const type *columns, const fletch_output *output, const source_args *options UNUSED) {
    return open_dialect(b, columns, output, DIALECT_TSV);
}

static fletch_status write_header(sink *s, fletch_error *err) { return sink_output_once(s->output, &s->header, err); }

static fletch_status write_rows(sink *s, slice encoded, UNUSED uint64_t row_count, fletch_error *err) {
    TRY(write_header(s, err));
    return sink_output(s->output, encoded, err);
}

const sink_class csv_sink = {"csv", open_csv, encode_csv, write_rows, write_header};
const sink_class tsv_sink = {"tsv", open_tsv, encode_tsv, write_rows, write_header};
