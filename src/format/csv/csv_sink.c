/* The csv and tsv output formats. Both tell NULL from the empty string: csv by quotes, and tsv by backslashes. */
#include "base/words.h"
#include "format/csv/csv_options.h"
#include "scan/options.h"
#include "scan/plain_copy.h"
#include "scan/sink.h"
#include "scan/text_cells.h"

#define MAX_SEPARATOR_BYTES 8
#define SHORT_NULL_BYTES 16

typedef enum { DIALECT_CSV, DIALECT_TSV } dialect;

typedef struct {
    cell_kind kind;
    value_writer write;
    bool forces_quotes;
    char end[MAX_SEPARATOR_BYTES]; /* The separator or, in the last column, the line end. */
    size_t end_size;
} column_plan;

struct sink {
    const fletch_output *output;
    const column_plan *columns;
    slice separator, line_end;
    slice null_text;       /* Readable for SHORT_NULL_BYTES. */
    char quote, escape;    /* The quote is 0 if there is none. */
    text_block special[3]; /* In every lane: the bytes that make a value need quotes, beside the line ends. */
    size_t row_bytes;      /* Room for a row, but for its texts and what writers append. */
    slice header;
};

ALWAYS_INLINE text_block find_special(text_block bytes, const void *context) {
    const text_block *special = context;
    return (text_block)((bytes == special[0]) | (bytes == special[1]) | (bytes == special[2]) | (bytes == '\n') |
                        (bytes == '\r'));
}

static NO_INLINE char *put_quoted(slice text, char quote, char escape, char *out) {
    *out++ = quote;
    while (text.size) {
        size_t size = MIN(text.size, TEXT_BLOCK_BYTES);
        text_block bytes = size == TEXT_BLOCK_BYTES ? text_block_copy(text.data, out) : (text_block){(uint8_t)quote};
        if (!text_block_any((text_block)((bytes == (uint8_t)quote) | (bytes == (uint8_t)escape)))) {
            out += size;
        } else {
            for (size_t i = 0; i < size; i++) {
                *out = escape;
                out += text.data[i] == quote || text.data[i] == escape;
                *out++ = text.data[i];
            }
        }
        text = slice_after(text, size);
    }
    *out++ = quote;
    return out;
}

static NO_INLINE char *put_backslashed(slice text, char *out) {
    static const char escapes[256] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    for (size_t i = 0; i < text.size; i++) {
        char escape = escapes[(uint8_t)text.data[i]];
        out[0] = (char)(escape ? '\\' : text.data[i]);
        out[1] = escape;
        out += 1 + (escape != 0);
    }
    return out;
}

static COLD char *fail_without_quotes(slice text, fletch_error *err) {
    err_fill(err, FLETCH_VALUE, "cannot write \"%s\" as CSV without quotes", EXCERPT(text));
    err_hint(err, "it holds the delimiter or a line end; give QUOTE a character, or choose another DELIMITER");
    return NULL;
}

/* With no quote to use, only what would break the row is refused. */
static NO_INLINE char *put_unquoted(const sink *s, slice text, char *at, fletch_error *err) {
    bool breaks_row = memchr(text.data, '\n', text.size) || memchr(text.data, '\r', text.size) ||
                      memmem(text.data, text.size, s->separator.data, s->separator.size);
    return breaks_row ? fail_without_quotes(text, err) : at + text.size;
}

/* `text` is as plain_copy needs it. Like all that follows, returns NULL after a failure: `out`'s, or else in `err`. */
ALWAYS_INLINE char *put_text(const sink *s, slice text, bool forces_quotes, dialect d, buf *out, char *at,
                             fletch_error *err) {
    at = cells_reserve(out, at, text.size + s->row_bytes);
    if (UNLIKELY(!at)) return NULL;
    bool is_plain = plain_copy(text, find_special, s->special, at);
    if (d == DIALECT_CSV && text.size == s->null_text.size)
        is_plain &= text.size && memcmp(text.data, s->null_text.data, text.size) != 0;
    if (LIKELY(is_plain && !forces_quotes)) return at + text.size;
    if (d == DIALECT_CSV && UNLIKELY(!s->quote)) return put_unquoted(s, text, at, err);
    if (d == DIALECT_CSV && text.size == 0) return (char *)memset(at, s->quote, 2) + 2;
    at = cells_reserve(out, at, 2 * text.size + s->row_bytes);
    if (UNLIKELY(!at)) return NULL;
    return d == DIALECT_CSV ? put_quoted(text, s->quote, s->escape, at) : put_backslashed(text, at);
}

ALWAYS_INLINE char *put_null(const sink *s, char *at) {
    if (LIKELY(s->null_text.size <= SHORT_NULL_BYTES))
        memcpy(at, s->null_text.data, SHORT_NULL_BYTES);
    else
        memcpy(at, s->null_text.data, s->null_text.size);
    return at + s->null_text.size;
}

ALWAYS_INLINE char *put_end(const column_plan *plan, char *at) {
    memcpy(at, plan->end, MAX_SEPARATOR_BYTES);
    return at + plan->end_size;
}

ALWAYS_INLINE char *put_rows(const sink *s, const batch *rows, cell_column *cells, dialect d, buf *aside, buf *out,
                             fletch_error *err) {
    size_t column_count = rows->column_count;
    char *at = buf_reserve(out, 1);
    for (uint32_t row = 0, row_count = rows->row_count; at && row < row_count; row++) {
        at = cells_reserve(out, at, s->row_bytes);
        if (UNLIKELY(!at)) return NULL;
        const column_plan *plan = s->columns;
        for (cell_column *c = cells; c < cells + column_count; c++, plan++) {
            if (cell_is_null(c, row)) {
                at = put_null(s, at);
            } else if (c->kind < CELL_TEXT) {
                at = put_inline_cell(c, row, false, at);
            } else if (c->kind == CELL_TEXT) {
                at = put_text(s, str_slice((const str *)c->data + row), plan->forces_quotes, d, out, at, err);
            } else if (c->kind == CELL_WRITTEN) {
                at = put_written_cell(plan->write, &rows->columns[c - cells], row, s->row_bytes, out, at);
            } else {
                aside->size = 0;
                plan->write(&rows->columns[c - cells], row, aside);
                at = put_text(s, (slice){aside->data, aside->size}, plan->forces_quotes, d, out, at, err);
            }
            if (UNLIKELY(!at)) return NULL;
            at = put_end(plan, at);
        }
        if (column_count == 0) at = mempcpy(at, s->line_end.data, s->line_end.size);
    }
    return at;
}

ALWAYS_INLINE fletch_status encode_rows(const sink *s, const batch *rows, dialect d, evaluator *ev, buf *out,
                                        fletch_error *err) {
    buf *aside = &ev->text;
    buf_clear(aside);
    cell_column *cells = ARENA_NEW(&ev->scratch, cell_column, rows->column_count);
    if (!cells || !buf_reserve(aside, 1)) return err_nomem(err); /* So that even empty text in it is padded. */
    for (size_t i = 0; i < rows->column_count; i++) cells[i] = cell_column_of(s->columns[i].kind, &rows->columns[i]);
    const char *end = put_rows(s, rows, cells, d, aside, out, err);
    if (end) buf_commit(out, end);
    aside->size = 0;
    TRY(buf_status(aside, err));
    TRY(buf_status(out, err));
    return end ? FLETCH_OK : err->status;
}

static fletch_status encode_csv(const sink *s, const batch *rows, evaluator *ev, buf *out, fletch_error *err) {
    return encode_rows(s, rows, DIALECT_CSV, ev, out, err);
}

static fletch_status encode_tsv(const sink *s, const batch *rows, evaluator *ev, buf *out, fletch_error *err) {
    return encode_rows(s, rows, DIALECT_TSV, ev, out, err);
}

/* Whether a number or a time could hold one of the dialect's special bytes, or be spelled as its NULL is. */
static bool may_quote_scalars(const sink *s) {
    for (size_t i = 0; i < COUNT_OF(s->special); i++) {
        char c = (char)s->special[i][0];
        if (ascii_is_digit(c) || ascii_is_letter(c) || (c && strchr(" +-.:()", c))) return true;
    }
    return s->null_text.size && s->null_text.data[0] != '\\' && !words_contain("null na n/a none", s->null_text);
}

static cell_kind kind_of(const type *t, bool checks_scalars) {
    if (t->id == TYPE_VARCHAR || t->id == TYPE_JSON) return CELL_TEXT;
    return checks_scalars || t->layout == LAYOUT_STR || type_is_nested(t) ? CELL_RENDERED : cell_kind_of(t);
}

static slice make_header(builder *b, const sink *s, const type *columns, dialect d) {
    buf *header = bld_buf(b);
    char *at = bld_need(b, buf_reserve(header, MAX_SEPARATOR_BYTES));
    for (size_t i = 0; i < columns->field_count; i++) {
        str name = str_of(columns->fields[i].name);
        at = put_text(s, str_slice(&name), s->columns[i].forces_quotes, d, header, at, b->err);
        bld_check(b, buf_status(header, b->err));
        if (!at) bld_raise(b);
        at = put_end(&s->columns[i], at);
    }
    if (columns->field_count == 0) at = mempcpy(at, s->line_end.data, s->line_end.size);
    return bld_copy(b, slice_between(header->data, at));
}

static sink *new_sink(builder *b, const fletch_output *output, slice separator, slice null_text, char quote,
                      char escape) {
    sink *s = BLD_NEW(b, sink, 1);
    char *padded_null = BLD_NEW(b, char, MAX(null_text.size, SHORT_NULL_BYTES));
    *s = (sink){
        output, NULL,  separator, SLICE("\n"), {memcpy(padded_null, null_text.data, null_text.size), null_text.size},
        quote,  escape};
    const char special[] = {separator.data[0], quote ? quote : '\n', escape ? escape : '\n'};
    for (size_t i = 0; i < COUNT_OF(special); i++) memset(&s->special[i], special[i], TEXT_BLOCK_BYTES);
    return s;
}

static void plan_columns(builder *b, sink *s, const type *columns, const bool *forces_quotes) {
    column_plan *plans = BLD_NEW(b, column_plan, columns->field_count);
    bool checks_scalars = may_quote_scalars(s);
    for (size_t i = 0; i < columns->field_count; i++) {
        const type *t = columns->fields[i].type;
        bool is_forced = forces_quotes && forces_quotes[i];
        slice end = i + 1 < columns->field_count ? s->separator : s->line_end;
        plans[i] = (column_plan){kind_of(t, checks_scalars || is_forced), value_text_writer(t), is_forced,
                                 .end_size = end.size};
        memcpy(plans[i].end, end.data, end.size);
    }
    s->columns = plans;
    s->row_bytes = (columns->field_count + 1) * (INLINE_CELL_BYTES + MAX_SEPARATOR_BYTES + s->null_text.size);
}

/* 0 if it is given as empty. */
static char quote_option(builder *b, const source_args *args, const char *name, char otherwise) {
    char given = csv_character_option(b, args, name);
    return (char)(given == CSV_NO_BYTE ? 0 : given ? given : otherwise);
}

static slice line_end_option(builder *b, const source_args *args) {
    static const char *const spellings[][2] = {{"\n", "\\n"}, {"\r\n", "\\r\\n"}, {"\r", "\\r"}};
    slice text = option_text(b, args, "new_line");
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (!text.data || slice_is(text, spellings[i][0]) || slice_is(text, spellings[i][1]))
            return slice_of(spellings[i][0]);
    bld_fail(b, "the option \"new_line\" must be '\\n', '\\r\\n' or '\\r', not \"%s\"", EXCERPT(text));
}

static const bool *forced_columns(builder *b, const source_args *args, const type *columns) {
    const source_option *option = option_find(args, "force_quote");
    size_t count = 0;
    const size_t *indexes = option ? option_column_indexes(b, option, columns, &count) : NULL;
    bool *is_forced = BLD_NEW(b, bool, columns->field_count);
    for (size_t i = 0; i < count; i++) is_forced[indexes[i]] = true;
    return is_forced;
}

static bool holds_reserved(slice text, char quote) {
    for (size_t i = 0; i < text.size; i++)
        if (csv_is_line_end(text.data[i]) || (quote && text.data[i] == quote)) return true;
    return false;
}

static sink *open_csv(builder *b, const type *columns, const fletch_output *output, const source_args *options) {
    const source_args *args = options ? options : &(source_args){0};
    options_check(b, args, "COPY to CSV", "header delimiter delim sep quote escape null nullstr force_quote new_line");
    slice separator = option_text(b, args, "delimiter delim sep"), null_text = option_text(b, args, "null nullstr");
    separator = !separator.data ? SLICE(",") : slice_equal(separator, SLICE("\\t")) ? SLICE("\t") : separator;
    null_text = null_text.data ? null_text : SLICE("");
    char quote = quote_option(b, args, "quote", '"'), escape = quote_option(b, args, "escape", quote);
    if (!quote || !escape) escape = quote;
    if (!separator.size || separator.size > MAX_SEPARATOR_BYTES || holds_reserved(separator, quote))
        bld_fail(b, "the delimiter \"%s\" must be 1 to %d bytes long, and hold no line end or quote",
                 EXCERPT(separator), MAX_SEPARATOR_BYTES);
    if (holds_reserved(null_text, quote) || memchr(null_text.data, separator.data[0], null_text.size))
        bld_fail(b, "the text for NULL, \"%s\", must hold no line end, quote or delimiter", EXCERPT(null_text));
    sink *s = new_sink(b, output, separator, null_text, quote, escape);
    s->line_end = line_end_option(b, args);
    plan_columns(b, s, columns, forced_columns(b, args, columns));
    if (option_boolean(b, args, "header", true)) s->header = make_header(b, s, columns, DIALECT_CSV);
    return s;
}

static sink *open_tsv(builder *b, const type *columns, const fletch_output *output, const source_args *options UNUSED) {
    sink *s = new_sink(b, output, SLICE("\t"), SLICE("\\N"), 0, '\\');
    plan_columns(b, s, columns, NULL);
    s->header = make_header(b, s, columns, DIALECT_TSV);
    return s;
}

static fletch_status write_header(sink *s, fletch_error *err) { return sink_output_once(s->output, &s->header, err); }

static fletch_status write_rows(sink *s, slice encoded, UNUSED uint64_t row_count, fletch_error *err) {
    TRY(write_header(s, err));
    return sink_output(s->output, encoded, err);
}

const sink_class csv_sink = {"csv", open_csv, encode_csv, write_rows, write_header};
const sink_class tsv_sink = {"tsv", open_tsv, encode_tsv, write_rows, write_header};
