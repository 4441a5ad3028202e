/* The parts of file paths. These look only at the text. */
#include "base/words.h"
#include "function/text/text.h"

typedef struct {
    slice text;
    char separators[2];
} path;

static bool separates(const path *p, size_t at) {
    return p->text.data[at] == p->separators[0] || p->text.data[at] == p->separators[1];
}

/* The first separator from `at` on, or the end. */
static size_t next_separator(const path *p, size_t at) {
    while (at < p->text.size && !separates(p, at)) at++;
    return at;
}

static size_t name_start(const path *p) {
    size_t at = p->text.size;
    while (at && !separates(p, at - 1)) at--;
    return at;
}

/* As in DuckDB, a choice that is NULL or unknown means both slashes. */
static path path_at(const fn_call *call, uint32_t row) {
    const vec *last = &call->args[call->arg_count - 1];
    bool has_choice = call->arg_count > 1 && last->type->id == TYPE_VARCHAR && !vec_is_null(last, row);
    slice choice = has_choice ? vec_text(last, row) : SLICE("");
    return (path){
        text_arg(call, 0, row),
        {slice_is(choice, "backslash") ? '\\' : '/', words_contain("system forward_slash", choice) ? '/' : '\\'}};
}

static fletch_status parse_path(const fn_call *call, vec *out) {
    vec_inherit_nulls(out, call->args);
    FOR_EACH_VALID (out, row) {
        path p = path_at(call, row);
        text_list_start(out, row);
        for (size_t at = 0, end; at < p.text.size; at = end + 1) {
            end = next_separator(&p, at);
            if (end > at || !at) TRY(text_list_add(call, out, row, (slice){p.text.data + at, MAX(end - at, 1)}));
        }
    }
    return FLETCH_OK;
}

static fletch_status parse_dirname(const fn_call *call, vec *out) {
    vec_inherit_nulls(out, call->args);
    FOR_EACH_VALID (out, row) {
        path p = path_at(call, row);
        size_t end = next_separator(&p, 0);
        text_set(out, row, (slice){p.text.data, end == p.text.size ? 0 : MAX(end, 1)});
    }
    return FLETCH_OK;
}

static fletch_status parse_dirpath(const fn_call *call, vec *out) {
    vec_inherit_nulls(out, call->args);
    FOR_EACH_VALID (out, row) {
        path p = path_at(call, row);
        size_t start = name_start(&p);
        text_set(out, row, (slice){p.text.data, start - (start && p.text.size > 1)});
    }
    return FLETCH_OK;
}

static fletch_status parse_filename(const fn_call *call, vec *out) {
    const vec *trims = call->arg_count > 1 && call->args[1].type->id == TYPE_BOOLEAN ? &call->args[1] : NULL;
    vec_inherit_nulls(out, call->args);
    FOR_EACH_VALID (out, row) {
        path p = path_at(call, row);
        slice name = slice_after(p.text, name_start(&p));
        const char *dot = trims && !vec_is_null(trims, row) && VEC_AT(trims, uint8_t, row)
                              ? memrchr(name.data, '.', name.size)
                              : NULL;
        text_set(out, row, dot ? slice_between(name.data, dot) : name);
    }
    return FLETCH_OK;
}

static const fn_def functions[] = {
    {"parse_path",
     {TYPE_VARCHAR},
     TYPE_ANY,
     parse_path,
     text_bind_list,
     FN_HANDLES_NULLS,
     .usage = "parse_path(path[, separator])",
     .about = "The list of a path's parts; the separator is `both_slash`, `forward_slash`, `backslash` or `system`.",
     .example = "parse_path('/logs/2026/a.csv')",
     .example_result = "[/, logs, 2026, a.csv]"},
    {"parse_path", {TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_ANY, parse_path, text_bind_list, FN_HANDLES_NULLS},
    {"parse_dirname",
     {TYPE_VARCHAR},
     TYPE_VARCHAR,
     parse_dirname,
     .flags = FN_HANDLES_NULLS,
     .usage = "parse_dirname(path[, separator])",
     .about = "The topmost folder.",
     .example = "parse_dirname('logs/2026/a.csv')",
     .example_result = "logs"},
    {"parse_dirname", {TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_VARCHAR, parse_dirname, .flags = FN_HANDLES_NULLS},
    {"parse_dirpath",
     {TYPE_VARCHAR},
     TYPE_VARCHAR,
     parse_dirpath,
     .flags = FN_HANDLES_NULLS,
     .usage = "parse_dirpath(path[, separator])",
     .about = "All before the last separator.",
     .example = "parse_dirpath('logs/2026/a.csv')",
     .example_result = "logs/2026"},
    {"parse_dirpath", {TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_VARCHAR, parse_dirpath, .flags = FN_HANDLES_NULLS},
    {"parse_filename",
     {TYPE_VARCHAR},
     TYPE_VARCHAR,
     parse_filename,
     .flags = FN_HANDLES_NULLS,
     .usage = "parse_filename(path[, trim_extension][, separator])",
     .about = "All after the last separator, with or without its extension.",
     .example = "parse_filename('logs/2026/a.csv', true)",
     .example_result = "a"},
    {"parse_filename", {TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_VARCHAR, parse_filename, .flags = FN_HANDLES_NULLS},
    {"parse_filename", {TYPE_VARCHAR, TYPE_BOOLEAN}, TYPE_VARCHAR, parse_filename, .flags = FN_HANDLES_NULLS},
    {"parse_filename",
     {TYPE_VARCHAR, TYPE_BOOLEAN, TYPE_VARCHAR},
     TYPE_VARCHAR,
     parse_filename,
     .flags = FN_HANDLES_NULLS},
};

const fn_family path_functions = {"File paths", functions, COUNT_OF(functions)};
