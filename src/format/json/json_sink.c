/* The jsonl and json output formats: an object for each row, on a line of its own, with a key for every column. */
#include "base/json_text.h"
#include "base/name_map.h"
#include "base/number_text.h"
#include "scan/plain_copy.h"
#include "scan/sink.h"
#include "vector/value_text.h"

/* Most lead-ins are copied as this many bytes, which takes no call. */
#define SHORT_LEAD_BYTES 32

typedef struct {
    slice lead; /* All that stands between the previous value and this one, such as `,"name":`. Padded. */
    type_id type;
    value_writer write;
} column_plan;

struct sink {
    const fletch_output *output;
    const column_plan *columns;
    slice row_end;
    bool has_rows;
};

ALWAYS_INLINE text_block find_json_special(text_block bytes) {
    return (text_block)((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
}

/* Appends `lead`, and returns where up to `value_bytes` can follow it; NULL if out of memory. */
ALWAYS_INLINE char *begin_cell(slice lead, size_t value_bytes, buf *out) {
    char *at = buf_reserve(out, lead.size + SHORT_LEAD_BYTES + value_bytes);
    if (UNLIKELY(!at)) return NULL;
    if (LIKELY(lead.size <= SHORT_LEAD_BYTES))
        memcpy(at, lead.data, SHORT_LEAD_BYTES);
    else
        memcpy(at, lead.data, lead.size);
    buf_commit(out, at + lead.size);
    return at + lead.size;
}

ALWAYS_INLINE void append_string(slice lead, slice text, buf *out) {
    char *at = begin_cell(lead, text.size + 2 + TEXT_BLOCK_BYTES, out);
    if (UNLIKELY(!at)) return;
    if (LIKELY(plain_copy(text, find_json_special, at + 1))) {
        at[0] = at[text.size + 1] = '"';
        buf_commit(out, at + text.size + 2);
    } else {
        json_append_string(out, text);
    }
}

ALWAYS_INLINE void append_cell(const column_plan *plan, const vec *v, uint32_t row, buf *out) {
    bool is_null = vec_slot_is_null(v, row);
    if (!is_null && plan->type == TYPE_VARCHAR) {
        append_string(plan->lead, str_slice(&VEC_DATA(v, str)[row]), out);
        return;
    }
    char *at = begin_cell(plan->lead, NUMBER_TEXT_BYTES, out);
    if (UNLIKELY(!at)) return;
    if (is_null)
        buf_append_slice(out, SLICE("null"));
    else if (plan->type == TYPE_BIGINT)
        buf_commit(out, format_int64(at, VEC_DATA(v, int64_t)[row]));
    else
        plan->write(v, row, out);
}

static fletch_status encode_rows(const sink *s, const batch *rows, UNUSED evaluator *ev, buf *out, fletch_error *err) {
    const column_plan *plans = s->columns;
    const vec *columns = rows->columns;
    size_t column_count = rows->column_count;
    for (uint32_t row = 0, row_count = rows->row_count; row < row_count; row++) {
        for (size_t i = 0; i < column_count; i++) append_cell(&plans[i], &columns[i], row, out);
        begin_cell(s->row_end, 0, out);
    }
    return buf_status(out, err);
}

/* Readers keep only one value of a repeated key. */
static const slice *distinct_names(builder *b, const type *columns) {
    slice *names = BLD_NEW(b, slice, columns->field_count);
    for (size_t i = 0; i < columns->field_count; i++) names[i] = columns->fields[i].name;
    names_make_unique(b, names, columns->field_count);
    return names;
}

static slice keep_padded(builder *b, buf *text) {
    bld_check(b, buf_status(text, b->err));
    char *copy = BLD_NEW(b, char, MAX(text->size, SHORT_LEAD_BYTES));
    slice kept = {memcpy(copy, text->data, text->size), text->size};
    buf_clear(text);
    return kept;
}

static sink *open_rows(builder *b, const type *columns, const fletch_output *output, const char *row_start,
                       const char *row_end) {
    const slice *names = distinct_names(b, columns);
    column_plan *plans = BLD_NEW(b, column_plan, columns->field_count);
    buf *text = bld_buf(b);
    buf_append_text(text, row_start);
    for (size_t i = 0; i < columns->field_count; i++) {
        if (i) buf_append_char(text, ',');
        json_append_string(text, names[i]);
        buf_append_char(text, ':');
        const type *t = columns->fields[i].type;
        plans[i] = (column_plan){keep_padded(b, text), t->id, value_json_writer(t)};
    }
    buf_append_text(text, row_end);
    sink *s = BLD_NEW(b, sink, 1);
    *s = (sink){output, plans, keep_padded(b, text)};
    return s;
}

static sink *open_lines(builder *b, const type *columns, const fletch_output *output,
                        const source_args *options UNUSED) {
    return open_rows(b, columns, output, "{", "}\n");
}

static fletch_status write_lines(sink *s, slice encoded, UNUSED uint64_t row_count, fletch_error *err) {
    return sink_output(s->output, encoded, err);
}

static fletch_status finish_lines(UNUSED sink *s, UNUSED fletch_error *err) { return FLETCH_OK; }

/* No worker knows which row comes first, so each row starts with a comma, and the first one's gives way to `[`. */
static sink *open_array(builder *b, const type *columns, const fletch_output *output,
                        const source_args *options UNUSED) {
    return open_rows(b, columns, output, ",\n{", "}");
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
