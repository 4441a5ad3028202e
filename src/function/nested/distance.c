/* Lists of numbers as vectors in space, and arrays: the lists whose type fixes their length. */
#include "function/nested/distance.h"

#include <math.h>

#include "function/cast.h"
#include "function/nested/list.h"

typedef enum { DISTANCE, INNER_PRODUCT, NEGATIVE_INNER_PRODUCT, COSINE_SIMILARITY, COSINE_DISTANCE } metric;

typedef struct {
    const distance_kernel_table *kernels;
    bool is_float;
    const void *sides[2];
    uint32_t count;
} vector_pair;

static fletch_status load_pair(const fn_call *call, uint32_t row, vector_pair *pair) {
    for (size_t i = 0; i < 2; i++) {
        const vec *numbers = call->args[i].children;
        list_range range = VEC_AT(&call->args[i], list_range, row);
        if (i && range.count != pair->count)
            return FN_FAIL(call, "the vectors must have one length, not %u and %u", pair->count, range.count);
        for (uint32_t k = 0; numbers->has_nulls && k < range.count; k++)
            if (vec_slot_is_null(numbers, range.offset + k)) return FN_FAIL(call, "a vector must not hold a NULL");
        pair->sides[i] = VEC_DATA(numbers, char) + (size_t)range.offset * numbers->type->width_bytes;
        pair->count = range.count;
    }
    return FLETCH_OK;
}

static double sum_over(const vector_pair *pair, pair_sum kind, size_t first, size_t second) {
    const void *a = pair->sides[first], *b = pair->sides[second];
    return pair->is_float ? pair->kernels->sum_floats(kind, a, b, pair->count)
                          : pair->kernels->sum_doubles(kind, a, b, pair->count);
}

static double measure(const vector_pair *pair, metric kind) {
    if (kind == DISTANCE) return sqrt(sum_over(pair, SUM_OF_SQUARED_GAPS, 0, 1));
    double product = sum_over(pair, SUM_OF_PRODUCTS, 0, 1);
    if (kind < COSINE_SIMILARITY) return kind == INNER_PRODUCT ? product : -product;
    double cosine = product / sqrt(sum_over(pair, SUM_OF_PRODUCTS, 0, 0) * sum_over(pair, SUM_OF_PRODUCTS, 1, 1));
    cosine = cosine > 1 ? 1 : cosine < -1 ? -1 : cosine;
    return kind == COSINE_SIMILARITY ? cosine : 1 - cosine;
}

static void store_real(vec *out, uint32_t slot, double value) {
    if (out->type->id == TYPE_FLOAT)
        VEC_DATA(out, float)[slot] = (float)value;
    else
        VEC_DATA(out, double)[slot] = value;
}

static fletch_status measure_rows(const fn_call *call, metric kind, vec *out) {
    vector_pair pair = {SIMD_PICK(distance_kernels), out->type->id == TYPE_FLOAT};
    FOR_EACH_VALID (out, row) {
        TRY(load_pair(call, row, &pair));
        if (kind >= COSINE_SIMILARITY && !pair.count)
            vec_set_null(out, row);
        else
            store_real(out, row, measure(&pair, kind));
    }
    return FLETCH_OK;
}

static fletch_status distance(const fn_call *call, vec *out) { return measure_rows(call, DISTANCE, out); }
static fletch_status inner_product(const fn_call *call, vec *out) { return measure_rows(call, INNER_PRODUCT, out); }
static fletch_status negative_product(const fn_call *call, vec *out) {
    return measure_rows(call, NEGATIVE_INNER_PRODUCT, out);
}
static fletch_status cosine_similarity(const fn_call *call, vec *out) {
    return measure_rows(call, COSINE_SIMILARITY, out);
}
static fletch_status cosine_distance(const fn_call *call, vec *out) { return measure_rows(call, COSINE_DISTANCE, out); }

static double coordinate(const vector_pair *pair, size_t side, size_t axis) {
    const void *numbers = pair->sides[side];
    return pair->is_float ? ((const float *)numbers)[axis % 3] : ((const double *)numbers)[axis % 3];
}

static fletch_status cross_product(const fn_call *call, vec *out) {
    vector_pair pair = {.is_float = out->type->element->id == TYPE_FLOAT};
    TRY(list_extend(call, out, 3 * (uint64_t)call->row_count));
    memset(out->children->data, 0, (size_t)out->children->count * out->children->type->width_bytes);
    FOR_EACH_VALID (out, row) {
        TRY(load_pair(call, row, &pair));
        VEC_DATA(out, list_range)[row] = (list_range){3 * row, 3};
        for (uint32_t axis = 0; axis < 3; axis++)
            store_real(out->children, 3 * row + axis,
                       coordinate(&pair, 0, axis + 1) * coordinate(&pair, 1, axis + 2) -
                           coordinate(&pair, 0, axis + 2) * coordinate(&pair, 1, axis + 1));
    }
    return FLETCH_OK;
}

static expr *bind_vectors(builder *b, expr *call) {
    type_id first = list_bind_arg(b, call, 0)->id, second = list_bind_arg(b, call, 1)->id;
    bool is_float = (first == TYPE_FLOAT || second == TYPE_FLOAT) && first != TYPE_DOUBLE && second != TYPE_DOUBLE;
    const type *real = type_of(is_float ? TYPE_FLOAT : TYPE_DOUBLE);
    const type *vector = type_array(b, real, call->kernel == cross_product ? 3 : 0);
    for (size_t i = 0; i < 2; i++) call->args[i] = expr_coerce(b, call->args[i], vector);
    call->type = vector->fixed_length ? vector : real;
    return call;
}

static expr *bind_array(builder *b, expr *call) {
    call->type = type_checked_array(b, expr_unify(b, call->args, call->arg_count), (int64_t)call->arg_count);
    return call;
}

static const fn_def functions[] = {
    {"array_value",
     {TYPE_ANY},
     TYPE_LIST,
     list_value,
     bind_array,
     FN_HANDLES_NULLS | FN_VARIADIC,
     .usage = "array_value(value, ...)",
     .about = "An array: a list whose type, such as INTEGER[2], fixes its length. Every list function takes one.",
     .example = "typeof(array_value(1, 2))",
     .example_result = "INTEGER[2]"},
    {"list_distance array_distance",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     distance,
     bind_vectors,
     .usage = "list_distance(a, b)",
     .about = "The Euclidean distance between two vectors of one length; also written a <-> b.",
     .example = "list_distance([1, 2], [4, 6])",
     .example_result = "5.0"},
    {"list_inner_product list_dot_product array_inner_product array_dot_product",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     inner_product,
     bind_vectors,
     .usage = "list_inner_product(a, b)",
     .about = "The sum of the products of the elements at each position.",
     .example = "list_inner_product([1, 2], [3, 4])",
     .example_result = "11.0"},
    {"list_negative_inner_product list_negative_dot_product array_negative_inner_product array_negative_dot_product",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     negative_product,
     bind_vectors,
     .usage = "list_negative_inner_product(a, b)",
     .about = "The inner product negated, so that the nearest vector sorts first.",
     .example = "list_negative_inner_product([1, 2], [3, 4])",
     .example_result = "-11.0"},
    {"list_cosine_similarity array_cosine_similarity",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     cosine_similarity,
     bind_vectors,
     .usage = "list_cosine_similarity(a, b)",
     .about = "The cosine of the angle between two vectors.",
     .example = "list_cosine_similarity([3, 4], [4, 3])",
     .example_result = "0.96"},
    {"list_cosine_distance array_cosine_distance",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     cosine_distance,
     bind_vectors,
     .usage = "list_cosine_distance(a, b)",
     .about = "One minus the cosine similarity; also written a <=> b.",
     .example = "list_cosine_distance([1, 0], [0, 1])",
     .example_result = "1.0"},
    {"array_cross_product",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     cross_product,
     bind_vectors,
     .usage = "array_cross_product(a, b)",
     .about = "The cross product of two vectors of length 3.",
     .example = "array_cross_product([1, 2, 3], [4, 5, 6])",
     .example_result = "[-3.0, 6.0, -3.0]"},
};

const fn_family vector_functions = {"Arrays and vectors", functions, COUNT_OF(functions)};
