#include "function/nested/struct.h"

#include "base/notices.h"
#include "base/suggest.h"
#include "function/cast.h"
#include "function/function.h"

static fletch_status pack_fields(const fn_call *call, vec *out) {
    *out = (vec){.type = call->expr->type, .count = call->row_count};
    out->data = out->children = arena_alloc(call->mem, call->arg_count * sizeof(vec));
    if (!out->children) return err_nomem(call->err);
    for (size_t i = 0; i < call->arg_count; i++)
        TRY(vec_flatten(&call->args[i], call->row_count, call->mem, &out->children[i], call->err));
    return FLETCH_OK;
}

static fletch_status extract_field(const fn_call *call, vec *out) {
    *out = vec_field(&call->args[0], (size_t)call->expr->option);
    return FLETCH_OK;
}

static const fn_def pack_def = {"struct_pack", .kernel = pack_fields, .flags = FN_BUILDS_RESULT};
static const fn_def extract_def = {"struct_extract", .kernel = extract_field, .flags = FN_BUILDS_RESULT};

expr *expr_struct(builder *b, const slice *names, expr *const *values, size_t count) {
    field *fields = BLD_NEW(b, field, count);
    for (size_t i = 0; i < count; i++) {
        fields[i] = (field){names[i], values[i]->type};
        for (size_t k = 0; names[i].size && k < i; k++)
            if (slice_equal(names[k], names[i]))
                bld_fail(b, "the struct has two fields named \"%s\"", EXCERPT(names[i]));
    }
    return expr_fold(b, expr_call_def(b, &pack_def, type_struct(b, fields, count), values, count));
}

expr *expr_struct_field(builder *b, expr *record, size_t index) {
    const field *wanted = &record->type->fields[index];
    expr *call = expr_call_def(b, &extract_def, wanted->type, (expr *[]){record, expr_text(b, wanted->name)}, 2);
    call->option = (int64_t)index;
    return expr_fold(b, call);
}

slice join_names(builder *b, const slice *names, size_t count) {
    if (count == 1) return names[0];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += names[i].size + 1;
    char *text = BLD_NEW(b, char, size + 1), *end = text;
    for (size_t i = 0; i < count; i++) {
        if (i) *end++ = '.';
        if (names[i].size) end = mempcpy(end, names[i].data, names[i].size);
    }
    return slice_between(text, end);
}

static expr *dynamic_path(builder *b, expr *e, const slice *names, size_t count) {
    expr **args = BLD_NEW(b, expr *, count + 1);
    args[0] = e;
    for (size_t i = 0; i < count; i++) args[i + 1] = expr_text(b, names[i]);
    return expr_call(b, SLICE("variant_extract"), args, count + 1);
}

/* NULL if the path leads nowhere. */
static expr *find_path(builder *b, expr *e, const slice *names, size_t count) {
    if (count == 0) return e;
    if (e->type->id == TYPE_VARIANT || e->type->id == TYPE_JSON) return dynamic_path(b, e, names, count);
    if (e->type->id == TYPE_MAP)
        return find_path(b, EXPR_CALL_OF(b, "map_extract_value", e, expr_text(b, names[0])), names + 1, count - 1);
    expr_list found = {0};
    for (size_t joined = 1; e->type->id == TYPE_STRUCT && joined <= count; joined++) {
        ptrdiff_t index = type_find_field(e->type, join_names(b, names, joined));
        expr *value =
            index < 0 ? NULL : find_path(b, expr_struct_field(b, e, (size_t)index), names + joined, count - joined);
        if (value) LIST_PUSH(b, &found, value);
    }
    return found.count ? expr_coalesce(b, found.items, found.count) : NULL;
}

expr *expr_path(builder *b, expr *e, const slice *names, size_t count) {
    expr *value = find_path(b, e, names, count);
    if (value) return value;
    const type *parent = e->type;
    bool is_inferred = parent->is_open;
    size_t depth = 0;
    for (ptrdiff_t index; depth + 1 < count && (index = type_find_field(parent, names[depth])) >= 0; depth++) {
        parent = parent->fields[index].type;
        is_inferred |= parent->is_open;
    }
    suggestion nearest = {names[depth]};
    for (size_t i = 0; i < parent->field_count; i++) {
        if (slice_equal_nocase(parent->fields[i].name, names[depth]))
            bld_fail_hint(b, "spell it exactly as the data does",
                          "\"%s\" matches several fields that differ only in case", EXCERPT(names[depth]));
        suggestion_offer(&nearest, parent->fields[i].name);
    }
    suggestion_text advice = suggestion_advice(&nearest);
    if (!is_inferred && parent->id != TYPE_NULL)
        bld_fail_hint(b, advice.text, "%s has no field \"%s\"", TYPE_NAME(parent), EXCERPT(names[depth]));
    if (is_inferred)
        notices_add(b->env->notices, "no value has a field \"%s\", so it is NULL%s%s", EXCERPT(names[depth]),
                    *advice.text ? "; " : "", advice.text);
    return expr_null(b, type_of(TYPE_NULL));
}

static expr *bind_extract_by_name(builder *b, expr *call) {
    slice name = bld_copy(b, vec_text(expr_require_constant(b, call->args[1], "the name of a field"), 0));
    return expr_path(b, call->args[0], &name, 1);
}

static expr *bind_extract_by_position(builder *b, expr *call) {
    int64_t position = VEC_AT(expr_require_constant(b, call->args[1], "the position of a field"), int64_t, 0);
    const type *record = call->args[0]->type;
    if (record->id == TYPE_NULL) return expr_null(b, type_of(TYPE_NULL));
    if (position < 1 || (uint64_t)position > record->field_count)
        bld_fail(b, "%s has no field at position %lld", TYPE_NAME(record), (long long)position);
    return expr_struct_field(b, call->args[0], (size_t)position - 1);
}

static expr *bind_row(builder *b, expr *call) {
    slice *names = BLD_NEW(b, slice, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++) names[i] = SLICE("");
    return expr_struct(b, names, call->args, call->arg_count);
}

static const fn_def functions[] = {
    {"struct_extract",
     {TYPE_STRUCT, TYPE_VARCHAR},
     TYPE_ANY,
     .bind = bind_extract_by_name,
     .usage = "struct_extract(struct, name)",
     .about = "A field of a struct, also written `s.name` or `s['name']`.",
     .example = "struct_extract({'a': 1, 'b': 2}, 'b')",
     .example_result = "2"},
    {"struct_extract", {TYPE_STRUCT, TYPE_BIGINT}, TYPE_ANY, .bind = bind_extract_by_position},
    {"struct_extract_at",
     {TYPE_STRUCT, TYPE_BIGINT},
     TYPE_ANY,
     .bind = bind_extract_by_position,
     .usage = "struct_extract_at(struct, position)",
     .about = "The field at a position, counted from 1.",
     .example = "struct_extract_at({'a': 4, 'b': 5}, 2)",
     .example_result = "5"},
    {"array_extract", {TYPE_STRUCT, TYPE_BIGINT}, TYPE_ANY, .bind = bind_extract_by_position},
    {"array_extract", {TYPE_STRUCT, TYPE_VARCHAR}, TYPE_ANY, .bind = bind_extract_by_name},
    {"row",
     {TYPE_ANY},
     TYPE_ANY,
     .bind = bind_row,
     .flags = FN_VARIADIC,
     .usage = "row(value, ...)",
     .about = "A struct whose fields have no names. `{'name': value}` and `struct_pack(name := value)` name them.",
     .example = "row(1, 'a')[2]",
     .example_result = "a"},
};

const fn_family struct_functions = {"Structs", functions, COUNT_OF(functions)};
