#include "function/json/rewrite.h"

#include "base/json_text.h"

static fletch_status write_each(json_writer *w, void (*write)(json_writer *), vec *out) {
    FOR_EACH_VALID (out, row) {
        arena_reset(&w->mem);
        w->row = row;
        write(w);
        TRY(w->status);
        if (w->out->size || w->out->has_failed)
            TRY(fn_take_text(w->call, out, row));
        else
            vec_set_null(out, row);
    }
    return FLETCH_OK;
}

fletch_status json_write_rows(const fn_call *call, void (*write)(json_writer *), vec *out) {
    json_writer w = {call, .mem = {call->mem->budget}, .out = &call->eval->text};
    fletch_status status = write_each(&w, write, out);
    arena_release(&w.mem);
    return status;
}

void *json_writer_alloc(json_writer *w, size_t count, size_t item_bytes) {
    if (w->status != FLETCH_OK) return NULL;
    void *items = arena_alloc_zeroed(&w->mem, count, item_bytes);
    if (!items) w->status = err_nomem(w->call->err);
    return items;
}

bool json_writer_enter(json_writer *w, unsigned depth) {
    if (w->status == FLETCH_OK && depth > JSON_MAX_DEPTH)
        w->status = FN_FAIL(w->call, "the JSON is over %d levels deep", JSON_MAX_DEPTH);
    return w->status == FLETCH_OK;
}

void json_start_member(buf *out, slice key) {
    if (out->size && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[') buf_append_char(out, ',');
    if (!key.data) return;
    buf_append_slice(out, key);
    buf_append_char(out, ':');
}

bool json_keys_start(json_writer *w, size_t max_count, json_keys *keys) {
    *keys = (json_keys){0};
    if (w->status == FLETCH_OK && !key_set_init(&keys->set, max_count, &w->mem)) w->status = err_nomem(w->call->err);
    keys->numbers = json_writer_alloc(w, keys->set.mask + 1, sizeof *keys->numbers);
    keys->keys = json_writer_alloc(w, max_count, sizeof *keys->keys);
    return keys->numbers && keys->keys;
}

uint32_t json_keys_add(json_keys *keys, slice key) {
    str text = str_of(key), *entry = key_set_entry(&keys->set, &text);
    uint32_t *number = &keys->numbers[entry - keys->set.entries];
    if (entry->head == KEY_SET_VACANT) {
        *entry = text;
        keys->keys[ *number = keys->count++] = key;
    }
    return *number;
}

uint32_t json_keys_find(const json_keys *keys, slice key) {
    str text = str_of(key), *entry = key_set_entry(&keys->set, &text);
    return entry->head == KEY_SET_VACANT ? JSON_NO_KEY : keys->numbers[entry - keys->set.entries];
}

expr *json_minified(builder *b, expr *e) { return EXPR_CALL_OF(b, "json", e); }

expr *json_bind_minified(builder *b, expr *call) {
    for (size_t i = 0; i < call->arg_count; i++) call->args[i] = json_minified(b, call->args[i]);
    return call;
}

static const fn_def functions[] = {
    {"json_merge_patch",
     {TYPE_ANY, TYPE_ANY},
     TYPE_JSON,
     json_merge_patch,
     json_bind_minified,
     FN_HANDLES_NULLS | FN_VARIADIC,
     .usage = "json_merge_patch(json, patch, ...)",
     .about = "Applies each patch in turn, as RFC 7396 says: objects are merged, and a null removes its key.",
     .example = "json_merge_patch('{\"a\": 1, \"b\": 2}', '{\"a\": null, \"c\": 3}')",
     .example_result = "{\"b\":2,\"c\":3}"},
    {"json_deep_merge",
     {TYPE_ANY, TYPE_ANY},
     TYPE_JSON,
     json_deep_merge,
     json_bind_minified,
     FN_HANDLES_NULLS | FN_VARIADIC,
     .usage = "json_deep_merge(json, patch, ...)",
     .about = "The same as json_merge_patch, but a null leaves its key as it is.",
     .example = "json_deep_merge('{\"a\": 1}', '{\"a\": null, \"c\": 3}')",
     .example_result = "{\"a\":1,\"c\":3}"},
    {"json_merge_patch_diff",
     {TYPE_ANY, TYPE_ANY},
     TYPE_JSON,
     json_merge_patch_diff,
     json_bind_minified,
     FN_HANDLES_NULLS,
     .usage = "json_merge_patch_diff(old, new)",
     .about = "The patch with which json_merge_patch makes the new JSON of the old.",
     .example = "json_merge_patch_diff('{\"a\": 1, \"b\": 2}', '{\"b\": 2, \"c\": 3}')",
     .example_result = "{\"a\":null,\"c\":3}"},
    {"json_normalize",
     {TYPE_ANY},
     TYPE_VARCHAR,
     json_normalize,
     json_bind_minified,
     .usage = "json_normalize(json)",
     .about = "JSON without spaces, and with the keys of each object in order.",
     .example = "json_normalize('{\"b\": 1, \"a\": 2}')",
     .example_result = "{\"a\":2,\"b\":1}"},
    {"json_strip_nulls",
     {TYPE_ANY},
     TYPE_JSON,
     json_strip_nulls,
     json_bind_minified,
     .usage = "json_strip_nulls(json)",
     .about = "JSON without the keys whose values are null, at any depth.",
     .example = "json_strip_nulls('{\"a\": null, \"b\": [null]}')",
     .example_result = "{\"b\":[null]}"},
    {"json_set",
     {TYPE_ANY, TYPE_VARCHAR, TYPE_ANY},
     TYPE_JSON,
     json_set,
     json_bind_edit,
     .usage = "json_set(json, path, value)",
     .about = "Puts a JSON value at a path, and makes the objects that lead there; `[#]` is the end of an array.",
     .example = "json_set('{\"a\": 1}', '$.b.c', '2')",
     .example_result = "{\"a\":1,\"b\":{\"c\":2}}"},
    {"json_insert",
     {TYPE_ANY, TYPE_VARCHAR, TYPE_ANY},
     TYPE_JSON,
     json_insert,
     json_bind_edit,
     .usage = "json_insert(json, path, value)",
     .about = "The same as json_set, unless the path has a value.",
     .example = "json_insert('[1]', '$[#]', '2')",
     .example_result = "[1,2]"},
    {"json_replace",
     {TYPE_ANY, TYPE_VARCHAR, TYPE_ANY},
     TYPE_JSON,
     json_replace,
     json_bind_edit,
     .usage = "json_replace(json, path, value)",
     .about = "The same as json_set, if the path has a value.",
     .example = "json_replace('[1]', '$[0]', '2')",
     .example_result = "[2]"},
    {"json_remove",
     {TYPE_ANY, TYPE_VARCHAR},
     TYPE_JSON,
     json_remove,
     json_bind_edit,
     .usage = "json_remove(json, path)",
     .about = "JSON without the value at a path.",
     .example = "json_remove('[1, 2]', '$[0]')",
     .example_result = "[2]"},
    {"json_structure",
     {TYPE_ANY},
     TYPE_JSON,
     json_structure,
     json_bind_minified,
     .usage = "json_structure(json)",
     .about = "The shape of JSON, with the name of a type for each value; where kinds are mixed, that is JSON.",
     .example = "json_structure('[{\"a\": 1}, {\"b\": \"x\"}]')",
     .example_result = "[{\"a\":\"UBIGINT\",\"b\":\"VARCHAR\"}]"},
    {"json_transform from_json",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     .bind = json_bind_transform,
     .usage = "json_transform(json, structure)",
     .about = "JSON as the type that a structure describes, with NULL for what is missing or does not convert.",
     .example = "json_transform('{\"a\": [1, \"x\"]}', '{\"a\": [\"INTEGER\"]}')",
     .example_result = "{'a': [1, NULL]}"},
    {"json_transform_strict from_json_strict",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     .bind = json_bind_strict_transform,
     .usage = "json_transform_strict(json, structure)",
     .about = "The same as json_transform, but what is missing or does not convert is an error.",
     .example = "json_transform_strict('{\"a\": 1}', '{\"a\": \"DOUBLE\"}')",
     .example_result = "{'a': 1.0}"},
    {"json_each",
     {TYPE_ANY},
     TYPE_ANY,
     json_each_rows,
     json_bind_rows,
     .usage = "json_each(json[, path])",
     .about = "In FROM, a row for each member of an array or object, with its key, value, type, atom, id, parent, "
              "fullkey and path; elsewhere, a list of those rows.",
     .example = "(SELECT list(key || '=' || value) FROM json_each('{\"a\": 1, \"b\": 2}'))",
     .example_result = "['a=1', 'b=2']"},
    {"json_each", {TYPE_ANY, TYPE_VARCHAR}, TYPE_ANY, json_each_rows, json_bind_rows},
    {"json_tree",
     {TYPE_ANY},
     TYPE_ANY,
     json_tree_rows,
     json_bind_rows,
     .usage = "json_tree(json[, path])",
     .about = "The same as json_each, for the value itself and all that lies in it, depth first.",
     .example = "(SELECT list(fullkey) FROM json_tree('{\"a\": {\"b\": 2}}'))",
     .example_result = "[$, $.a, $.a.b]"},
    {"json_tree", {TYPE_ANY, TYPE_VARCHAR}, TYPE_ANY, json_tree_rows, json_bind_rows},
};

const fn_family json_rewriting_functions = {"Reshaping JSON", functions, COUNT_OF(functions)};
