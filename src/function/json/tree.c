/* json_each and json_tree. Each makes a list of rows, which FROM then unnests. */
#include "base/json_text.h"
#include "function/json/path.h"
#include "function/json/rewrite.h"

enum { KEY, VALUE, TYPE, ATOM, ID, PARENT, FULL_KEY, PATH, COLUMN_COUNT };

typedef struct {
    const fn_call *call;
    vec *rows;
    bool recurses;
    /* A value's id is the number of keys and values that start before it. */
    const char *counted_to;
    uint64_t token_count;
} walk;

typedef struct {
    slice key; /* Absent at the root. */
    slice value, full_key;
    uint64_t id;
} node;

static uint64_t id_of(walk *w, slice value) {
    while (w->counted_to < value.data) {
        char c = *w->counted_to;
        bool is_separator = c == ']' || c == '}' || c == ',' || c == ':';
        w->token_count += !is_separator;
        w->counted_to =
            is_separator || c == '[' || c == '{' ? w->counted_to + 1 : json_skip_value(w->counted_to, slice_end(value));
    }
    return w->token_count;
}

static bool is_container(slice value) { return value.data[0] == '[' || value.data[0] == '{'; }

static void set_text(const walk *w, size_t column, slice text) {
    vec *texts = &w->rows->children[column];
    if (text.data)
        VEC_DATA(texts, str)[texts->count - 1] = str_of(text);
    else
        vec_set_null(texts, texts->count - 1);
}

static fletch_status add_row(walk *w, const node *n, const node *parent) {
    uint32_t slot = w->rows->count;
    TRY(vec_extend(w->rows, 1, w->call->mem, w->call->err));
    bool is_atom = !is_container(n->value) && variant_kind_of(n->value) != VARIANT_NULL;
    set_text(w, KEY, n->key);
    set_text(w, VALUE, n->value);
    set_text(w, TYPE, slice_of(json_type_name(n->value)));
    set_text(w, ATOM, is_atom ? n->value : (slice){0});
    set_text(w, FULL_KEY, n->full_key);
    set_text(w, PATH, (parent ? parent : n)->full_key);
    VEC_DATA(&w->rows->children[ID], uint64_t)[slot] = n->id;
    if (parent && w->recurses)
        VEC_DATA(&w->rows->children[PARENT], uint64_t)[slot] = parent->id;
    else
        vec_set_null(&w->rows->children[PARENT], slot);
    return FLETCH_OK;
}

static void append_key_step(buf *out, slice key) {
    bool is_plain = key.size && ascii_is_letter(key.data[0]);
    for (size_t i = 0; i < key.size; i++)
        is_plain &= ascii_is_letter(key.data[i]) || ascii_is_digit(key.data[i]) || key.data[i] == '_';
    buf_append_text(out, is_plain ? "." : ".\"");
    for (size_t i = 0; i < key.size; i++) {
        if (key.data[i] == '"' || key.data[i] == '\\') buf_append_char(out, '\\');
        buf_append_char(out, key.data[i]);
    }
    if (!is_plain) buf_append_char(out, '"');
}

static fletch_status keep_path(const fn_call *call, slice *out) {
    buf *text = &call->eval->text;
    TRY(buf_status(text, call->err));
    if (text->size > STR_MAX_BYTES) return FN_FAIL(call, "a JSON path would be longer than 2 GiB");
    *out = (slice){arena_copy(call->mem, buf_slice(text)), text->size};
    text->size = 0;
    return out->data ? FLETCH_OK : err_nomem(call->err);
}

static fletch_status add_members(walk *w, const node *parent, unsigned depth) {
    const fn_call *call = w->call;
    if (depth > JSON_MAX_DEPTH) return FN_FAIL(call, "the JSON is over %d levels deep", JSON_MAX_DEPTH);
    buf *text = &call->eval->text;
    size_t index = 0;
    for (variant_members each = variant_members_of(parent->value); variant_next_member(&each); index++) {
        node member = {.value = each.value, .id = id_of(w, each.value)};
        buf_append_slice(text, parent->full_key);
        if (!each.is_object)
            buf_format(text, "[%zu]", index);
        else if (variant_get_text(each.key, call->mem, &member.key))
            append_key_step(text, member.key);
        else
            return err_nomem(call->err);
        TRY(keep_path(call, &member.full_key));
        if (!each.is_object)
            member.key =
                slice_between(member.full_key.data + parent->full_key.size + 1, slice_end(member.full_key) - 1);
        TRY(add_row(w, &member, parent));
        if (w->recurses && is_container(member.value)) TRY(add_members(w, &member, depth + 1));
    }
    return FLETCH_OK;
}

/* Leaves the value absent if the path leads nowhere. */
static fletch_status find_root(const fn_call *call, slice text, node *root) {
    json_path path;
    TRY(json_single_path(text, call->mem, &path, call->err));
    if (!json_path_follow(&path, &root->value)) root->value = (slice){0};
    if (slice_starts_with(text, SLICE("/")))
        return FN_FAIL(call, "the path of json_each or json_tree must start with $, unlike \"%s\"", EXCERPT(text));
    if (slice_starts_with(text, SLICE("$"))) root->full_key = text;
    if (slice_starts_with(text, SLICE("$")) || !text.size) return FLETCH_OK;
    buf_append_char(&call->eval->text, '$');
    append_key_step(&call->eval->text, text);
    return keep_path(call, &root->full_key);
}

static fletch_status list_rows(const fn_call *call, bool recurses, vec *out) {
    FOR_EACH_VALID (out, row) {
        node root = {.value = vec_text(call->args, row), .full_key = SLICE("$")};
        walk w = {call, out->children, recurses, root.value.data};
        uint32_t first = w.rows->count;
        if (call->arg_count > 1) TRY(find_root(call, vec_text(&call->args[1], row), &root));
        if (root.value.data) {
            root.id = id_of(&w, root.value);
            if (recurses || !is_container(root.value)) TRY(add_row(&w, &root, NULL));
            if (is_container(root.value)) TRY(add_members(&w, &root, 0));
        }
        VEC_DATA(out, list_range)[row] = (list_range){first, w.rows->count - first};
    }
    return FLETCH_OK;
}

fletch_status json_each_rows(const fn_call *call, vec *out) { return list_rows(call, false, out); }
fletch_status json_tree_rows(const fn_call *call, vec *out) { return list_rows(call, true, out); }

expr *json_bind_rows(builder *b, expr *call) {
    static const struct {
        const char *name;
        type_id type;
    } columns[COLUMN_COUNT] = {{"key", TYPE_VARCHAR},     {"value", TYPE_JSON},  {"type", TYPE_VARCHAR},
                               {"atom", TYPE_JSON},       {"id", TYPE_UBIGINT},  {"parent", TYPE_UBIGINT},
                               {"fullkey", TYPE_VARCHAR}, {"path", TYPE_VARCHAR}};
    field *fields = BLD_NEW(b, field, COLUMN_COUNT);
    for (size_t i = 0; i < COLUMN_COUNT; i++) fields[i] = (field){slice_of(columns[i].name), type_of(columns[i].type)};
    call->type = type_list(b, type_struct(b, fields, COLUMN_COUNT));
    call->args[0] = json_minified(b, call->args[0]);
    return call;
}
