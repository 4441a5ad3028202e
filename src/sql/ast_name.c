#include "sql/ast_name.h"

#include <stdio.h>

#include "base/words.h"

/* A macro's arguments can make a tree far larger than its text. */
#define MAX_NAME_BYTES 4096

static bool append_expr(const ast_expr *e, buf *out);

static bool append_list(ast_expr_list items, const char *separator, buf *out) {
    for (size_t i = 0; i < items.count; i++) {
        if (i) buf_append_text(out, separator);
        if (items.items[i]->alias.data || !append_expr(items.items[i], out)) return false;
    }
    return true;
}

static bool append_operation(const ast_expr *e, const char *symbol, buf *out) {
    buf_append_char(out, '(');
    bool is_known = append_list(e->args, symbol, out);
    buf_append_char(out, ')');
    return is_known;
}

static bool is_written_as_call(const ast_expr *e) {
    return e->source.size > e->text.size && slice_equal_nocase((slice){e->source.data, e->text.size}, e->text) &&
           slice_starts_with(slice_trim(slice_after(e->source, e->text.size)), SLICE("(")) &&
           !words_contain("not trim substring", e->text);
}

static bool append_call(const ast_expr *e, buf *out) {
    if (e->args.count == 2 && words_contain("+ - * / // % || = <> < <= > >=", e->text)) {
        char symbol[8];
        snprintf(symbol, sizeof symbol, " %.*s ", (int)e->text.size, slice_is(e->text, "<>") ? "!=" : e->text.data);
        return append_operation(e, symbol, out);
    }
    if (!is_written_as_call(e) || e->order.count || e->window || e->has_null_treatment) return false;
    for (size_t i = 0; i < e->text.size; i++)
        buf_append_char(out, (slice_is(e->text, "coalesce") ? ascii_upper : ascii_lower)(e->text.data[i]));
    if (slice_is(e->text, "count") && e->args.count == 0) buf_append_text(out, "_star");
    buf_append_text(out, e->is_distinct ? "(DISTINCT " : "(");
    if (!append_list(e->args, ", ", out)) return false;
    buf_append_char(out, ')');
    if (!e->filter) return true;
    buf_append_text(out, " FILTER (WHERE ");
    bool is_known = append_expr(e->filter, out);
    buf_append_char(out, ')');
    return is_known;
}

static bool is_plain_word(slice name) {
    for (size_t i = 0; i < name.size; i++)
        if (!ascii_is_letter(name.data[i]) && name.data[i] != '_' && !(i && ascii_is_digit(name.data[i]))) return false;
    return true;
}

static bool append_expr(const ast_expr *e, buf *out) {
    if (out->size > MAX_NAME_BYTES) return false;
    switch (e->kind) {
    case AST_NAME:
        for (size_t i = 0; i < e->names.count; i++) {
            const char *quote = is_plain_word(e->names.items[i]) ? "" : "\"";
            buf_format(out, "%s%s%.*s%s", i ? "." : "", quote, SLICE_ARG(e->names.items[i]), quote);
        }
        return true;
    case AST_NULL: buf_append_text(out, "NULL"); return true;
    case AST_BOOLEAN:
    case AST_NUMBER: buf_append_slice(out, e->text); return true;
    case AST_STRING: buf_append_slice(out, e->source); return slice_starts_with(e->source, SLICE("'"));
    case AST_AND: return append_operation(e, " AND ", out);
    case AST_OR: return append_operation(e, " OR ", out);
    case AST_CALL: return append_call(e, out);
    default: return false;
    }
}

slice ast_default_name(builder *b, const ast_expr *e) {
    if (e->kind == AST_FIELD) return e->text;
    if (e->kind == AST_NAME) return e->names.items[e->names.count - 1];
    buf *name = bld_buf(b);
    bool is_known = append_expr(e, name);
    bld_check(b, buf_status(name, b->err));
    return is_known ? buf_slice(name) : e->source;
}
