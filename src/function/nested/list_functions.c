/* The table of functions on lists, and how each gets its types. Positions count from 1. */
#include "function/cast.h"
#include "function/nested/list.h"
#include "vector/variant.h"

static expr *bind_value(builder *b, expr *call) {
    call->type = type_list(b, call->arg_count ? expr_unify(b, call->args, call->arg_count) : type_of(TYPE_NULL));
    return call;
}

static expr *bind_list(builder *b, expr *call) {
    list_bind_arg(b, call, 0);
    return call;
}

static expr *bind_to_element(builder *b, expr *call) {
    call->type = list_bind_arg(b, call, 0);
    return call;
}

static expr *bind_to_list(builder *b, expr *call) {
    call->type = type_list(b, list_bind_arg(b, call, 0));
    return call;
}

static expr *bind_search(builder *b, expr *call) {
    list_unify_args(b, call, 1);
    return call;
}

static expr *bind_lists(builder *b, expr *call) {
    list_unify_args(b, call, call->arg_count);
    return call;
}

static expr *bind_concat(builder *b, expr *call) {
    call->type = type_list(b, list_unify_args(b, call, call->arg_count));
    return call;
}

static expr *bind_append(builder *b, expr *call) {
    list_unify_args(b, call, 1);
    return EXPR_CALL_OF(b, "list_concat", call->args[0], EXPR_CALL_OF(b, "list_value", call->args[1]));
}

static expr *bind_prepend(builder *b, expr *call) {
    expr *value = call->args[0];
    call->args[0] = call->args[1];
    call->args[1] = value;
    list_unify_args(b, call, 1);
    return EXPR_CALL_OF(b, "list_concat", EXPR_CALL_OF(b, "list_value", call->args[1]), call->args[0]);
}

static expr *bind_reverse(builder *b, expr *call) {
    expr *one = expr_integer(b, type_of(TYPE_BIGINT), 1), *minus_one = expr_integer(b, type_of(TYPE_BIGINT), -1);
    list_bind_arg(b, call, 0);
    return EXPR_CALL_OF(b, "list_slice", call->args[0], minus_one, one, minus_one);
}

static expr *bind_flatten(builder *b, expr *call) {
    const type *inner = list_bind_arg(b, call, 0);
    if (inner->id == TYPE_VARIANT || inner->id == TYPE_NULL)
        call->args[0] = expr_cast(b, call->args[0], type_list(b, type_list(b, inner)), CAST_LENIENT);
    else if (inner->id != TYPE_LIST)
        bld_fail(b, "flatten takes a list of lists, not %s", TYPE_NAME(call->args[0]->type));
    call->type = type_list(b, call->args[0]->type->element->element);
    return call;
}

static expr *bind_join_text(builder *b, expr *call) {
    if (call->arg_count == 1 || expr_is_null(call->args[1]))
        return EXPR_CALL_OF(b, "array_to_string", call->args[0], expr_text(b, SLICE(",")));
    list_bind_arg(b, call, 0);
    call->args[0] = expr_cast(b, call->args[0], type_list(b, type_of(TYPE_VARCHAR)), CAST_EXPLICIT);
    return call;
}

static expr *bind_integers(builder *b, expr *call) {
    call->type = type_list(b, type_of(TYPE_BIGINT));
    return call;
}

static expr *bind_times(builder *b, expr *call) {
    call->type = type_list(b, call->args[0]->type);
    return call;
}

static expr *bind_dimension(builder *b, expr *call) {
    list_bind_arg(b, call, 0);
    if (expr_is_null(call->args[1])) return call;
    int64_t dimension = VEC_AT(expr_require_constant(b, call->args[1], "a dimension"), int64_t, 0);
    if (dimension == 1) return EXPR_CALL_OF(b, "array_length", call->args[0]);
    const type *inner = call->args[0]->type;
    for (int64_t level = 1; level < dimension && inner->fixed_length; level++) inner = inner->element;
    if (dimension < 1 || !inner->fixed_length)
        bld_fail(b, "%s has no fixed length in dimension %lld", TYPE_NAME(call->args[0]->type), (long long)dimension);
    expr *length = expr_integer(b, call->type, inner->fixed_length);
    return expr_case(b, (expr *[]){EXPR_CALL_OF(b, "is_null", call->args[0]), expr_null(b, call->type), length}, 3);
}

/* The binder unnests this list. */
static expr *bind_subscripts(builder *b, expr *call) {
    expr *length = expr_call(b, SLICE("array_length"), call->args, call->arg_count);
    return EXPR_CALL_OF(b, "generate_series", expr_integer(b, length->type, 1), length);
}

static fletch_status test_text(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row)
        VEC_DATA(out, uint8_t)[row] = variant_kind_of(vec_text(call->args, row)) == VARIANT_STRING;
    return FLETCH_OK;
}

/* A field that is text in some records and a list in others is searched as what it is in each. */
static expr *bind_contains_variant(builder *b, expr *call) {
    static const fn_def holds_text = {"holds_text", {TYPE_VARIANT}, TYPE_BOOLEAN, test_text, .flags = FN_INTERNAL};
    expr *whole = call->args[0], *part = call->args[1];
    const type *text = type_of(TYPE_VARCHAR);
    expr *branches[] = {
        expr_call_def(b, &holds_text, call->type, &whole, 1),
        EXPR_CALL_OF(b, "contains", expr_cast(b, whole, text, CAST_EXPLICIT), expr_cast(b, part, text, CAST_EXPLICIT)),
        EXPR_CALL_OF(b, "list_contains", whole, part)};
    return expr_case(b, branches, COUNT_OF(branches));
}

static const fn_def functions[] = {
    {"list_value list_pack unpivot_list",
     {TYPE_ANY},
     TYPE_LIST,
     list_value,
     bind_value,
     FN_HANDLES_NULLS | FN_VARIADIC,
     .usage = "list_value(value, ...)",
     .about = "A list of the values, in their common type; also written [a, b].",
     .example = "list_value(1, 2)",
     .example_result = "[1, 2]"},
    {"list_value list_pack unpivot_list", {TYPE_NULL}, TYPE_LIST, list_value, bind_value},
    {"list_extract array_extract list_element",
     {TYPE_LIST, TYPE_BIGINT},
     TYPE_ANY,
     list_extract,
     bind_to_element,
     .usage = "list_extract(list, position)",
     .about = "The element at a position, counted from 1 or back from -1, or NULL; also written list[position].",
     .example = "list_extract([4, 5, 6], -1)",
     .example_result = "6"},
    {"list_extract array_extract list_element", {TYPE_ANY, TYPE_BIGINT}, TYPE_ANY, list_extract, bind_to_element},
    {"list_slice array_slice",
     {TYPE_LIST, TYPE_BIGINT, TYPE_BIGINT},
     TYPE_LIST,
     list_slice,
     bind_to_list,
     .usage = "list_slice(list, first, last[, step])",
     .about = "The elements from one position to another, both included; also written list[first:last].",
     .example = "list_slice([4, 5, 6], 2, 3)",
     .example_result = "[5, 6]"},
    {"list_slice array_slice", {TYPE_ANY, TYPE_BIGINT, TYPE_BIGINT}, TYPE_LIST, list_slice, bind_to_list},
    {"list_slice array_slice",
     {TYPE_ANY, TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT},
     TYPE_LIST,
     list_slice_by_steps,
     bind_to_list},
    {"array_length len length",
     {TYPE_LIST},
     TYPE_BIGINT,
     list_length,
     bind_list,
     .usage = "array_length(list[, dimension])",
     .about = "The number of elements; for a VARIANT, of its elements, keys or characters.",
     .example = "array_length([4, 5])",
     .example_result = "2"},
    {"array_length len length", {TYPE_VARIANT}, TYPE_BIGINT, list_variant_length},
    {"array_length", {TYPE_ANY, TYPE_BIGINT}, TYPE_BIGINT, list_length, bind_dimension},
    {"generate_subscripts",
     {TYPE_ANY, TYPE_BIGINT},
     TYPE_LIST,
     .bind = bind_subscripts,
     .usage = "generate_subscripts(list, dimension)",
     .about = "A row for each position of the list, as unnest gives one for each element.",
     .example = "generate_subscripts(['a'], 1)",
     .example_result = "1"},
    {"list_contains array_contains list_has array_has",
     {TYPE_ANY, TYPE_ANY},
     TYPE_BOOLEAN,
     list_contains,
     bind_search,
     .usage = "list_contains(list, value)",
     .about = "Whether an element equals the value; also called contains.",
     .example = "list_contains([4, 5], 5)",
     .example_result = "true"},
    {"contains", {TYPE_LIST, TYPE_ANY}, TYPE_BOOLEAN, list_contains, bind_search},
    {"contains", {TYPE_VARIANT, TYPE_ANY}, TYPE_BOOLEAN, .bind = bind_contains_variant},
    {"list_position array_position list_indexof array_indexof",
     {TYPE_ANY, TYPE_ANY},
     TYPE_INTEGER,
     list_position,
     bind_search,
     FN_HANDLES_NULLS,
     .usage = "list_position(list, value)",
     .about = "The position of the first element that equals the value, or NULL.",
     .example = "list_position([4, 5], 5)",
     .example_result = "2"},
    {"list_has_any array_has_any",
     {TYPE_ANY, TYPE_ANY},
     TYPE_BOOLEAN,
     list_has_any,
     bind_lists,
     .usage = "list_has_any(list, other)",
     .about = "Whether the lists share an element, NULLs aside.",
     .example = "list_has_any([1, 2], [2, 3])",
     .example_result = "true"},
    {"list_has_all array_has_all",
     {TYPE_ANY, TYPE_ANY},
     TYPE_BOOLEAN,
     list_has_all,
     bind_lists,
     .usage = "list_has_all(list, other)",
     .about = "Whether the list has every element of the other, NULLs aside.",
     .example = "list_has_all([1, 2], [2, 3])",
     .example_result = "false"},
    {"list_concat list_cat array_concat array_cat",
     {TYPE_ANY},
     TYPE_LIST,
     list_concat,
     bind_concat,
     FN_HANDLES_NULLS | FN_VARIADIC,
     .usage = "list_concat(list, ...)",
     .about = "The lists end to end, a NULL one being empty; a || b is the same, but NULL if either is.",
     .example = "list_concat([1], [2, 3])",
     .example_result = "[1, 2, 3]"},
    {"||", {TYPE_LIST, TYPE_ANY}, TYPE_LIST, list_concat, bind_concat},
    {"||", {TYPE_ANY, TYPE_LIST}, TYPE_LIST, list_concat, bind_concat},
    {"repeat", {TYPE_LIST, TYPE_BIGINT}, TYPE_LIST, list_repeat, bind_to_list},
    {"list_append array_append array_push_back",
     {TYPE_ANY, TYPE_ANY},
     TYPE_LIST,
     .bind = bind_append,
     .usage = "list_append(list, value)",
     .about = "The list with the value at its end.",
     .example = "list_append([1], 2)",
     .example_result = "[1, 2]"},
    {"list_prepend array_prepend",
     {TYPE_ANY, TYPE_ANY},
     TYPE_LIST,
     .bind = bind_prepend,
     .usage = "list_prepend(value, list)",
     .about = "The list with the value at its start.",
     .example = "list_prepend(0, [1])",
     .example_result = "[0, 1]"},
    {"list_reverse array_reverse",
     {TYPE_ANY},
     TYPE_LIST,
     .bind = bind_reverse,
     .usage = "list_reverse(list)",
     .about = "The elements from last to first.",
     .example = "list_reverse([1, 2])",
     .example_result = "[2, 1]"},
    {"list_sort array_sort",
     {TYPE_ANY},
     TYPE_LIST,
     list_sort,
     list_bind_sort,
     .usage = "list_sort(list[, 'ASC' | 'DESC'[, 'NULLS FIRST' | 'NULLS LAST']])",
     .about = "The elements in order, by default ascending with NULLs last.",
     .example = "list_sort([3, NULL, 1])",
     .example_result = "[1, 3, NULL]"},
    {"list_sort array_sort", {TYPE_ANY, TYPE_VARCHAR}, TYPE_LIST, list_sort, list_bind_sort},
    {"list_sort array_sort", {TYPE_ANY, TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_LIST, list_sort, list_bind_sort},
    {"list_reverse_sort array_reverse_sort",
     {TYPE_ANY},
     TYPE_LIST,
     list_sort,
     list_bind_reverse_sort,
     .usage = "list_reverse_sort(list[, 'NULLS FIRST' | 'NULLS LAST'])",
     .about = "The elements in descending order.",
     .example = "list_reverse_sort([1, 3])",
     .example_result = "[3, 1]"},
    {"list_reverse_sort array_reverse_sort", {TYPE_ANY, TYPE_VARCHAR}, TYPE_LIST, list_sort, list_bind_reverse_sort},
    {"list_distinct array_distinct",
     {TYPE_ANY},
     TYPE_LIST,
     list_distinct,
     bind_to_list,
     .usage = "list_distinct(list)",
     .about = "The first of each different element, without NULLs.",
     .example = "list_distinct([2, 2, NULL])",
     .example_result = "[2]"},
    {"flatten",
     {TYPE_ANY},
     TYPE_LIST,
     list_flatten,
     bind_flatten,
     .usage = "flatten(lists)",
     .about = "A list of lists as one list.",
     .example = "flatten([[1], [2, 3]])",
     .example_result = "[1, 2, 3]"},
    {"array_to_string array_to_string_comma_default",
     {TYPE_ANY, TYPE_VARCHAR},
     TYPE_VARCHAR,
     list_join_text,
     bind_join_text,
     .usage = "array_to_string(list[, separator])",
     .about = "The elements as text, joined by the separator or by commas, without NULLs.",
     .example = "array_to_string([1, 2], '-')",
     .example_result = "1-2"},
    {"array_to_string array_to_string_comma_default", {TYPE_ANY}, TYPE_VARCHAR, .bind = bind_join_text},
    {"list_aggregate list_aggr array_aggregate array_aggr aggregate",
     {TYPE_ANY, TYPE_VARCHAR},
     TYPE_ANY,
     list_aggregate,
     list_bind_aggregate,
     FN_HANDLES_NULLS,
     .usage = "list_aggregate(list, name[, constant, ...])",
     .about = "The aggregate function with that name, over the elements; also written list_NAME(list).",
     .example = "list_aggregate([1, 2, 9], 'median')",
     .example_result = "2.0"},
    {"list_aggregate list_aggr array_aggregate array_aggr aggregate",
     {TYPE_ANY, TYPE_VARCHAR, TYPE_ANY},
     TYPE_ANY,
     list_aggregate,
     list_bind_aggregate,
     FN_HANDLES_NULLS | FN_VARIADIC},
    {"list_min",
     {TYPE_ANY},
     TYPE_ANY,
     list_aggregate,
     list_bind_named_aggregate,
     FN_HANDLES_NULLS,
     .usage = "list_min(list)",
     .about = "The lowest element.",
     .example = "list_min([4, 1, NULL])",
     .example_result = "1"},
    {"list_max",
     {TYPE_ANY},
     TYPE_ANY,
     list_aggregate,
     list_bind_named_aggregate,
     FN_HANDLES_NULLS,
     .usage = "list_max(list)",
     .about = "The highest element.",
     .example = "list_max([4, 1, NULL])",
     .example_result = "4"},
    {"list_sum",
     {TYPE_ANY},
     TYPE_ANY,
     list_aggregate,
     list_bind_named_aggregate,
     FN_HANDLES_NULLS,
     .usage = "list_sum(list)",
     .about = "The total of the elements.",
     .example = "list_sum([4, 1, NULL])",
     .example_result = "5"},
    {"list_avg",
     {TYPE_ANY},
     TYPE_ANY,
     list_aggregate,
     list_bind_named_aggregate,
     FN_HANDLES_NULLS,
     .usage = "list_avg(list)",
     .about = "The mean of the elements.",
     .example = "list_avg([4, 1, NULL])",
     .example_result = "2.5"},
    {"list_count",
     {TYPE_ANY},
     TYPE_ANY,
     list_aggregate,
     list_bind_named_aggregate,
     FN_HANDLES_NULLS,
     .usage = "list_count(list)",
     .about = "The number of elements that are not NULL.",
     .example = "list_count([4, 1, NULL])",
     .example_result = "2"},
    {"range",
     {TYPE_BIGINT},
     TYPE_LIST,
     list_range_of,
     bind_integers,
     .usage = "range([start, ]stop[, step])",
     .about =
         "The integers from the start (or 0), or the timestamps an interval apart, up to but not including the stop.",
     .example = "range(1, 3)",
     .example_result = "[1, 2]"},
    {"range", {TYPE_BIGINT, TYPE_BIGINT}, TYPE_LIST, list_range_of, bind_integers},
    {"range", {TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT}, TYPE_LIST, list_range_of, bind_integers},
    {"generate_series",
     {TYPE_BIGINT},
     TYPE_LIST,
     list_series_of,
     bind_integers,
     .usage = "generate_series([start, ]stop[, step])",
     .about = "The integers from the start (or 0), or the timestamps an interval apart, up to and including the stop.",
     .example = "generate_series(1, 3)",
     .example_result = "[1, 2, 3]"},
    {"generate_series", {TYPE_BIGINT, TYPE_BIGINT}, TYPE_LIST, list_series_of, bind_integers},
    {"generate_series", {TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT}, TYPE_LIST, list_series_of, bind_integers},
    {"range", {TYPE_TIMESTAMP, TYPE_TIMESTAMP, TYPE_INTERVAL}, TYPE_LIST, list_time_range_of, bind_times},
    {"range", {TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ, TYPE_INTERVAL}, TYPE_LIST, list_time_range_of, bind_times},
    {"generate_series", {TYPE_TIMESTAMP, TYPE_TIMESTAMP, TYPE_INTERVAL}, TYPE_LIST, list_time_series_of, bind_times},
    {"generate_series",
     {TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ, TYPE_INTERVAL},
     TYPE_LIST,
     list_time_series_of,
     bind_times},
};

const fn_family list_functions = {"Lists", functions, COUNT_OF(functions)};
