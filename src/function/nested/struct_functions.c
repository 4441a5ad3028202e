/* The functions that add to structs, list their parts, and search tuples. */
#include "base/words.h"
#include "function/cast.h"
#include "function/nested/formula.h"
#include "function/nested/struct.h"

static const type *require_struct(builder *b, const expr *call, size_t index) {
    const type *record = call->args[index]->type;
    if (record->id != TYPE_STRUCT)
        bld_fail(b, "%s takes a struct, not %s", EXCERPT(words_first(call->function->names)), TYPE_NAME(record));
    return record;
}

static expr *merge_fields(builder *b, expr *call, bool replaces) {
    LIST_OF(slice) names = {0};
    expr_list values = {0};
    for (size_t i = 0; i < call->arg_count; i++) {
        const type *record = require_struct(b, call, i);
        if (type_is_tuple(record) != type_is_tuple(call->args[0]->type))
            bld_fail(b, "cannot combine a struct with a tuple, whose fields have no names");
        for (size_t k = 0, earlier_count = names.count; k < record->field_count; k++) {
            slice name = record->fields[k].name;
            expr *value = expr_struct_field(b, formula_arg(b, call, i), k);
            size_t place = earlier_count;
            for (size_t other = 0; !type_is_tuple(record) && other < earlier_count; other++)
                if (place < earlier_count ? slice_equal(names.items[other], name)
                                          : slice_equal_nocase(names.items[other], name))
                    place = other;
            if (place == earlier_count) {
                LIST_PUSH(b, &names, name);
                LIST_PUSH(b, &values, value);
                continue;
            }
            if (!replaces) bld_fail(b, "the struct has a field named \"%s\" already", EXCERPT(name));
            names.items[place] = name;
            values.items[place] = value;
        }
    }
    return formula_bind(call, expr_struct(b, names.items, values.items, values.count));
}

static expr *bind_concat(builder *b, expr *call) { return merge_fields(b, call, false); }
static expr *bind_update(builder *b, expr *call) { return merge_fields(b, call, true); }

static expr *null_where_null(builder *b, expr *tested, expr *value) {
    return expr_case(b, (expr *[]){EXPR_CALL_OF(b, "is_null", tested), expr_null(b, value->type), value}, 3);
}

static expr *bind_keys(builder *b, expr *call) {
    const type *record = call->args[0]->type, *texts = type_list(b, type_of(TYPE_VARCHAR));
    if (type_is_tuple(record)) bld_fail(b, "the fields of a tuple have no names");
    expr **names = BLD_NEW(b, expr *, record->field_count);
    for (size_t i = 0; i < record->field_count; i++) names[i] = expr_text(b, record->fields[i].name);
    expr *list = expr_cast(b, expr_call(b, SLICE("list_value"), names, record->field_count), texts, CAST_EXACT);
    return formula_bind(call, null_where_null(b, formula_arg(b, call, 0), list));
}

static expr *bind_values(builder *b, expr *call) {
    const type *record = call->args[0]->type;
    if (record->id == TYPE_NULL) return call->args[0];
    field *fields = BLD_NEW(b, field, record->field_count);
    for (size_t i = 0; i < record->field_count; i++) fields[i] = (field){SLICE(""), record->fields[i].type};
    return expr_cast(b, call->args[0], type_struct(b, fields, record->field_count), CAST_EXACT);
}

/* A tuple mixes kinds, so a field of another kind is just not the one. */
static bool may_equal(builder *b, const type *first, const type *second) {
    return type_contains(first, TYPE_VARIANT) || type_contains(second, TYPE_VARIANT) ||
           !type_contains(type_widen(b, first, second, false), TYPE_VARIANT);
}

static expr *find_position(builder *b, const expr *call) {
    expr *tuple = formula_arg(b, call, 0), *wanted = formula_arg(b, call, 1);
    if (tuple->type->id == TYPE_STRUCT && !type_is_tuple(tuple->type))
        bld_fail_hint(b, "use struct_values", "%s takes a tuple, not a struct with named fields",
                      EXCERPT(words_first(call->function->names)));
    const type *position = type_of(TYPE_INTEGER);
    expr_list branches = {0};
    for (size_t i = 0; i < tuple->type->field_count; i++) {
        expr *value = expr_struct_field(b, tuple, i), *condition;
        if (may_equal(b, value->type, wanted->type))
            condition = EXPR_CALL_OF(b, "not", EXPR_CALL_OF(b, "is_distinct_from", value, wanted));
        else
            condition =
                expr_and(b, (expr *[]){EXPR_CALL_OF(b, "is_null", value), EXPR_CALL_OF(b, "is_null", wanted)}, 2);
        LIST_PUSH(b, &branches, condition);
        LIST_PUSH(b, &branches, expr_integer(b, position, (i128)i + 1));
    }
    LIST_PUSH(b, &branches, expr_null(b, position));
    return null_where_null(b, tuple, expr_case(b, branches.items, branches.count));
}

static expr *bind_position(builder *b, expr *call) { return formula_bind(call, find_position(b, call)); }

static expr *bind_contains(builder *b, expr *call) {
    expr *is_found = EXPR_CALL_OF(b, "is_not_null", find_position(b, call));
    for (size_t i = 0; i < call->arg_count; i++) is_found = null_where_null(b, formula_arg(b, call, i), is_found);
    return formula_bind(call, is_found);
}

static const fn_def functions[] = {
    {"struct_insert",
     {TYPE_ANY, TYPE_STRUCT},
     TYPE_ANY,
     .bind = bind_concat,
     .flags = FN_BUILDS_RESULT,
     .usage = "struct_insert(struct, name := value, ...)",
     .about = "The struct with these new fields at its end.",
     .example = "struct_insert({'a': 1}, b := 2)",
     .example_result = "{'a': 1, 'b': 2}"},
    {"struct_update",
     {TYPE_ANY, TYPE_STRUCT},
     TYPE_ANY,
     .bind = bind_update,
     .flags = FN_BUILDS_RESULT,
     .usage = "struct_update(struct, name := value, ...)",
     .about = "The struct with these fields replaced, or added if it lacks them.",
     .example = "struct_update({'a': 1, 'b': 2}, a := 'x')",
     .example_result = "{'a': x, 'b': 2}"},
    {"struct_concat",
     {TYPE_ANY},
     TYPE_ANY,
     .bind = bind_concat,
     .flags = FN_BUILDS_RESULT | FN_VARIADIC,
     .usage = "struct_concat(struct, ...)",
     .about = "A struct with the fields of them all, whose names must differ.",
     .example = "struct_concat({'a': 1}, {'b': 2})",
     .example_result = "{'a': 1, 'b': 2}"},
    {"struct_keys",
     {TYPE_STRUCT},
     TYPE_ANY,
     .bind = bind_keys,
     .flags = FN_BUILDS_RESULT,
     .usage = "struct_keys(struct)",
     .about = "The names of the fields, as a list.",
     .example = "struct_keys({'a': 1, 'b': 2})",
     .example_result = "[a, b]"},
    {"struct_values",
     {TYPE_STRUCT},
     TYPE_ANY,
     .bind = bind_values,
     .usage = "struct_values(struct)",
     .about = "The values of the fields, as a tuple.",
     .example = "struct_values({'a': 1, 'b': 2})",
     .example_result = "(1, 2)"},
    {"struct_position struct_indexof",
     {TYPE_STRUCT, TYPE_ANY},
     TYPE_ANY,
     .bind = bind_position,
     .flags = FN_BUILDS_RESULT,
     .usage = "struct_position(tuple, value)",
     .about = "The position of the first field that equals the value, or NULL.",
     .example = "struct_position(('a', 5), 5)",
     .example_result = "2"},
    {"struct_contains struct_has",
     {TYPE_STRUCT, TYPE_ANY},
     TYPE_ANY,
     .bind = bind_contains,
     .flags = FN_BUILDS_RESULT,
     .usage = "struct_contains(tuple, value)",
     .about = "Whether a field equals the value; also called contains.",
     .example = "struct_contains(('a', 5), 5)",
     .example_result = "true"},
    {"contains", {TYPE_STRUCT, TYPE_ANY}, TYPE_ANY, .bind = bind_contains, .flags = FN_BUILDS_RESULT},
};

const fn_family struct_field_functions = {"The fields of structs", functions, COUNT_OF(functions)};
