/* The JSON functions that follow a path and then tell something about the value that it leads to. With one path the
 * result is that answer; with a wildcard or a list of paths, a list of answers. */
#include "base/json_text.h"
#include "base/number_text.h"
#include "function/cast.h"
#include "function/json/json.h"
#include "function/json/path.h"
#include "function/nested/struct.h"
#include "function/text/text.h"

typedef fletch_status (*json_answer)(const fn_call *call, slice value, vec *out, uint32_t slot);

typedef struct {
    json_answer answer;
    json_path *paths; /* If they are constant. */
    size_t path_count;
    LIST_OF(slice) first_keys; /* Of a path into text, which are followed as that is checked. */
} json_query;

static fletch_status answer_null(vec *out, uint32_t slot) {
    vec_set_null(out, slot);
    return FLETCH_OK;
}

static fletch_status store_text(const fn_call *call, slice value, vec *out, uint32_t slot) {
    slice text;
    if (!variant_get_text(value, call->mem, &text)) return err_nomem(call->err);
    VEC_DATA(out, str)[slot] = str_of(text);
    return FLETCH_OK;
}

static fletch_status answer_text(const fn_call *call, slice value, vec *out, uint32_t slot) {
    variant_kind kind = variant_kind_of(value);
    if (kind == VARIANT_NULL) return answer_null(out, slot);
    return (variant_kind_has_text(kind) ? store_text : json_store)(call, value, out, slot);
}

static fletch_status answer_scalar(const fn_call *call, slice value, vec *out, uint32_t slot) {
    variant_kind kind = variant_kind_of(value);
    if (kind == VARIANT_NULL || kind == VARIANT_LIST || kind == VARIANT_OBJECT) return answer_null(out, slot);
    return json_store(call, value, out, slot);
}

static fletch_status answer_exists(UNUSED const fn_call *call, UNUSED slice value, vec *out, uint32_t slot) {
    VEC_DATA(out, uint8_t)[slot] = true;
    return FLETCH_OK;
}

const char *json_type_name(slice value) {
    i128 integer;
    switch (variant_kind_of(value)) {
    case VARIANT_NULL: return "NULL";
    case VARIANT_BOOLEAN: return "BOOLEAN";
    case VARIANT_LIST: return "ARRAY";
    case VARIANT_OBJECT: return "OBJECT";
    case VARIANT_NUMBER:
        if (!parse_int128(value, &integer) || integer < INT64_MIN || integer > UINT64_MAX) return "DOUBLE";
        return value.data[0] == '-' ? "BIGINT" : "UBIGINT";
    case VARIANT_DECIMAL:
    case VARIANT_FLOAT: return "DOUBLE";
    default: return "VARCHAR";
    }
}

static fletch_status answer_type(UNUSED const fn_call *call, slice value, vec *out, uint32_t slot) {
    VEC_DATA(out, str)[slot] = str_of(slice_of(json_type_name(value)));
    return FLETCH_OK;
}

/* Gives a list `count` elements at the end of its child, and says where they start. */
static fletch_status start_list(const fn_call *call, size_t count, vec *out, uint32_t slot, uint32_t *first) {
    *first = out->children->count;
    VEC_DATA(out, list_range)[slot] = (list_range){*first, (uint32_t)count};
    return vec_extend(out->children, count, call->mem, call->err);
}

static fletch_status answer_keys(const fn_call *call, slice value, vec *out, uint32_t slot) {
    bool is_object = variant_kind_of(value) == VARIANT_OBJECT;
    text_list_start(out, slot);
    for (variant_members each = variant_members_of(value); is_object && variant_next_member(&each);) {
        slice name;
        if (!variant_get_text(each.key, call->mem, &name)) return err_nomem(call->err);
        TRY(text_list_add(call, out, slot, name));
    }
    return FLETCH_OK;
}

static fletch_status answer_length(UNUSED const fn_call *call, slice value, vec *out, uint32_t slot) {
    VEC_DATA(out, uint64_t)[slot] = variant_kind_of(value) == VARIANT_LIST ? variant_member_count(value) : 0;
    return FLETCH_OK;
}

static fletch_status answer_at_path(const fn_call *call, const json_path *path, slice document, vec *out,
                                    uint32_t slot) {
    const json_query *query = call->expr->data;
    if (document.data && json_path_follow(path, &document)) return query->answer(call, document, out, slot);
    if (query->answer != answer_exists) return answer_null(out, slot);
    VEC_DATA(out, uint8_t)[slot] = false;
    return FLETCH_OK;
}

static fletch_status query_one_path(const fn_call *call, vec *out) {
    const json_query *query = call->expr->data;
    FOR_EACH_VALID (out, row) TRY(answer_at_path(call, query->paths, json_document_at(&call->args[0], row), out, row));
    return FLETCH_OK;
}

static fletch_status query_text(const fn_call *call, vec *out) {
    const json_query *query = call->expr->data;
    size_t key_count = query->first_keys.count;
    json_path rest = {query->paths->steps + key_count, query->paths->count - key_count};
    FOR_EACH_VALID (out, row) {
        slice text = vec_text(&call->args[0], row), value;
        if (!json_check_and_find(text, query->first_keys.items, key_count, &value)) {
            err_fill(call->err, FLETCH_VALUE, "cannot read \"%s\" as JSON", EXCERPT(text));
            return err_hint(call->err, "TRY_CAST(text AS JSON) gives NULL for what is not JSON");
        }
        TRY(answer_at_path(call, &rest, value, out, row));
    }
    return FLETCH_OK;
}

/* `paths` holds text or BIGINTs. */
static fletch_status read_path(const vec *paths, uint32_t row, arena *mem, json_path *out, fletch_error *err) {
    if (paths->type->id == TYPE_VARCHAR) return json_path_parse(vec_text(paths, row), mem, out, err);
    *out = (json_path){ARENA_NEW(mem, json_step, 1), 1};
    if (!out->steps) return err_nomem(err);
    *out->steps = (json_step){STEP_INDEX, .index = VEC_AT(paths, int64_t, row)};
    return FLETCH_OK;
}

static fletch_status query_varying_path(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        json_path path;
        TRY(read_path(&call->args[1], row, call->mem, &path, call->err));
        if (path.has_wildcard)
            return FN_FAIL(call, "the JSON path \"%s\" has a wildcard, so it must be a constant",
                           EXCERPT(vec_text(&call->args[1], row)));
        TRY(answer_at_path(call, &path, json_document_at(&call->args[0], row), out, row));
    }
    return FLETCH_OK;
}

static fletch_status query_path_list(const fn_call *call, vec *out) {
    const json_query *query = call->expr->data;
    FOR_EACH_VALID (out, row) {
        uint32_t next;
        TRY(start_list(call, query->path_count, out, row, &next));
        for (size_t i = 0; i < query->path_count; i++)
            TRY(answer_at_path(call, &query->paths[i], json_document_at(&call->args[0], row), out->children, next++));
    }
    return FLETCH_OK;
}

static fletch_status answer_matches(const fn_call *call, buf *matches, vec *out) {
    const json_query *query = call->expr->data;
    FOR_EACH_VALID (out, row) {
        json_path_collect(query->paths, json_document_at(&call->args[0], row), matches);
        TRY(buf_status(matches, call->err));
        size_t count = matches->size / sizeof(slice);
        uint32_t next;
        TRY(start_list(call, count, out, row, &next));
        for (size_t i = 0; i < count; i++)
            TRY(query->answer(call, ((const slice *)matches->data)[i], out->children, next++));
    }
    return FLETCH_OK;
}

static fletch_status query_wildcard(const fn_call *call, vec *out) {
    buf matches = {call->mem->budget};
    fletch_status status = answer_matches(call, &matches, out);
    buf_release(&matches);
    return status;
}

static void prepare_path_list(builder *b, expr *paths, json_query *query) {
    paths = expr_cast(b, paths, type_list(b, type_of(TYPE_VARCHAR)), CAST_EXPLICIT);
    const vec *list = expr_require_constant(b, paths, "a list of JSON paths");
    list_range range = VEC_AT(list, list_range, 0);
    query->paths = BLD_NEW(b, json_path, range.count + 1);
    query->path_count = range.count;
    for (uint32_t i = 0; i < range.count; i++) {
        if (vec_is_null(list->children, range.offset + i)) bld_fail(b, "a list of JSON paths cannot hold NULL");
        slice text = bld_copy(b, vec_text(list->children, range.offset + i));
        bld_check(b, json_path_parse(text, b->mem, &query->paths[i], b->err));
        if (query->paths[i].has_wildcard)
            bld_fail(b, "the JSON path \"%s\" has a wildcard, so it cannot be in a list of paths", EXCERPT(text));
    }
}

static fn_kernel prepare_paths(builder *b, expr *call, json_query *query) {
    query->paths = BLD_NEW(b, json_path, 1);
    if (call->arg_count == 1) return query_one_path;
    const type *given = call->args[1]->type;
    if (given->id == TYPE_LIST) {
        prepare_path_list(b, call->args[1], query);
        return query_path_list;
    }
    expr *path = expr_coerce(b, call->args[1], type_of(type_is_integer(given) ? TYPE_BIGINT : TYPE_VARCHAR));
    call->args[1] = path;
    if (!expr_is_constant(path) || expr_is_null(path)) return query_varying_path;
    bld_check(b, read_path(&path->value, 0, b->mem, query->paths, b->err));
    return query->paths->has_wildcard ? query_wildcard : query_one_path;
}

/* Takes the first keys of a path as fields of a struct, so that the others are neither read nor converted. A NULL
 * field then gives NULL and not JSON's null, which is right for text, and for data, where it is mostly a missing key.
 */
static void enter_struct(builder *b, expr *call, json_path *path, bool gives_text) {
    for (; path->count && path->steps->kind == STEP_KEY; path->steps++, path->count--, call->option++) {
        const type *record = call->args[0]->type;
        if (record->id != TYPE_STRUCT || type_is_tuple(record) || !(gives_text || record->is_open)) return;
        ptrdiff_t index = type_find_field(record, path->steps->key);
        if (index < 0 || !slice_equal(record->fields[index].name, path->steps->key)) return;
        call->args[0] = expr_struct_field(b, call->args[0], (size_t)index);
    }
}

static expr *bind_query(builder *b, expr *call, json_answer answer, const type *result) {
    json_query *query = BLD_NEW(b, json_query, 1);
    query->answer = answer;
    call->data = query;
    call->kernel = prepare_paths(b, call, query);
    call->type = call->kernel == query_path_list || call->kernel == query_wildcard ? type_list(b, result) : result;

    expr **document = &call->args[0];
    if (call->kernel == query_one_path && (answer == answer_text || answer == json_store))
        enter_struct(b, call, query->paths, answer == answer_text);
    if (call->option && (*document)->type->id == TYPE_VARCHAR) { /* A field's text is a string, not a document. */
        if (answer == answer_text && query->paths->count == 0) return *document;
        *document = EXPR_CALL_OF(b, "to_json", *document);
    }
    if (call->kernel == query_one_path && (*document)->type->id == TYPE_VARCHAR)
        for (size_t i = 0; i < query->paths->count && query->paths->steps[i].kind == STEP_KEY; i++)
            LIST_PUSH(b, &query->first_keys, query->paths->steps[i].key);
    if (query->first_keys.count)
        call->kernel = query_text;
    else if ((*document)->type->id != TYPE_VARIANT)
        *document = json_document_of(b, *document);
    return call;
}

expr *json_bind_extract(builder *b, expr *call) { return bind_query(b, call, json_store, type_of(TYPE_JSON)); }
expr *json_bind_extract_string(builder *b, expr *call) {
    return bind_query(b, call, answer_text, type_of(TYPE_VARCHAR));
}
expr *json_bind_value(builder *b, expr *call) { return bind_query(b, call, answer_scalar, type_of(TYPE_VARCHAR)); }
expr *json_bind_exists(builder *b, expr *call) { return bind_query(b, call, answer_exists, type_of(TYPE_BOOLEAN)); }
expr *json_bind_type(builder *b, expr *call) { return bind_query(b, call, answer_type, type_of(TYPE_VARCHAR)); }
expr *json_bind_keys(builder *b, expr *call) {
    return bind_query(b, call, answer_keys, type_list(b, type_of(TYPE_VARCHAR)));
}
expr *json_bind_array_length(builder *b, expr *call) {
    return bind_query(b, call, answer_length, type_of(TYPE_UBIGINT));
}
