/* Functions that take values of any type. */
#include "function/cast.h"
#include "function/operator/compare.h"
#include "vector/select.h"

static fletch_status typeof_kernel(const fn_call *call, vec *out) {
    *out = ((const expr *)call->expr->data)->value;
    return FLETCH_OK;
}

/* The call stays, so that the scan still reads the argument, and so verifies the type that it guessed. */
static expr *bind_typeof(builder *b, expr *call) {
    const type *t = call->args[0]->type;
    buf *name = bld_buf(b);
    if (t->id == TYPE_NULL)
        buf_append_text(name, "\"NULL\"");
    else
        type_append_name(name, t);
    bld_check(b, buf_status(name, b->err));
    call->data = expr_text(b, buf_slice(name));
    return call;
}

static expr *expand_nullif(builder *b, UNUSED const expr *call, expr **args) {
    return expr_case(b, (expr *[]){EXPR_CALL_OF(b, "=", args[0], args[1]), expr_null(b, args[0]->type), args[0]}, 3);
}

static expr *bind_nullif(builder *b, expr *call) { return bind_expansion(b, call, expand_nullif); }
static expr *bind_if(builder *b, expr *call) { return expr_case(b, call->args, call->arg_count); }
static expr *bind_ifnull(builder *b, expr *call) { return expr_coalesce(b, call->args, call->arg_count); }

/* Makes `*best` a new vector that has the rival's value wherever that wins, or is the only one. */
static fletch_status keep_winners(const fn_call *call, const vec *rival, vec *best) {
    uint32_t row_count = call->row_count;
    vec wins, merged;
    TRY(vec_alloc(type_of(TYPE_BOOLEAN), row_count, call->mem, &wins, call->err));
    vec_inherit_nulls(&wins, rival);
    vec_inherit_nulls(&wins, best);
    TRY(compare_vectors(call, (comparison)call->expr->option, rival, best, &wins));
    TRY(vec_alloc(best->type, row_count, call->mem, &merged, call->err));
    if (!wins.has_nulls && !type_is_nested(best->type)) {
        TRY(vec_copy(best, NULL, row_count, &merged, NULL, 0, call->mem, call->err));
        SIMD_PICK(select_kernels)->blend(wins.data, rival, row_count, merged.data);
        *best = merged;
        return FLETCH_OK;
    }
    uint32_t *won = arena_alloc(call->mem, 2 * sizeof *won * row_count), won_count = 0, kept_count = 0;
    if (!won) return err_nomem(call->err);
    uint32_t *kept = won + row_count;
    for (uint32_t row = 0; row < row_count; row++) {
        bool has_won = vec_slot_is_null(&wins, row) ? vec_is_null(best, row) : VEC_DATA(&wins, uint8_t)[row];
        won[won_count] = kept[kept_count] = row;
        won_count += has_won;
        kept_count += !has_won;
    }
    TRY(vec_copy(rival, won, won_count, &merged, won, 0, call->mem, call->err));
    TRY(vec_copy(best, kept, kept_count, &merged, kept, 0, call->mem, call->err));
    *best = merged;
    return FLETCH_OK;
}

static fletch_status extreme_kernel(const fn_call *call, vec *out) {
    *out = call->args[0];
    for (size_t i = 1; i < call->arg_count; i++) TRY(keep_winners(call, &call->args[i], out));
    return FLETCH_OK;
}

static expr *bind_extreme(builder *b, expr *call, comparison winner) {
    expr **args = memcpy(BLD_NEW(b, expr *, call->arg_count), call->args, call->arg_count * sizeof(expr *));
    call->type = expr_unify(b, call->args, call->arg_count);
    call->option = winner;
    bool has_number = false;
    for (size_t i = 0; i < call->arg_count; i++) has_number |= type_is_number(args[i]->type);
    /* Text that meets a number is a number, as it is for <. */
    for (size_t i = 0; has_number && call->type->id == TYPE_VARIANT && i < call->arg_count; i++) {
        if (args[i]->type->id != TYPE_VARIANT && cast_cost(args[i], type_of(TYPE_DOUBLE)) < 0)
            bld_fail(b, "cannot compare %s with a number", TYPE_NAME(args[i]->type));
        call->args[i] = expr_as_number(b, args[i]);
    }
    return call;
}

static expr *bind_greatest(builder *b, expr *call) { return bind_extreme(b, call, COMPARE_GREATER); }
static expr *bind_least(builder *b, expr *call) { return bind_extreme(b, call, COMPARE_LESS); }

ALWAYS_INLINE uint64_t hash_of_value(const vec *v, uint32_t row, buf *scratch) {
    if (vec_is_null(v, row)) return HASH_MULTIPLIER;
    if (v->type->layout < LAYOUT_F32) {
        i128 value = v->type->layout == LAYOUT_I64 ? VEC_AT(v, int64_t, row) : vec_integer(v, row);
        return hash_word(hash_word(HASH_SEED, (uint64_t)value), (uint64_t)(value >> 64));
    }
    if (v->type->layout == LAYOUT_STR && v->type->id != TYPE_VARIANT) return str_hash(&VEC_AT(v, str, row));
    scratch->size = 0;
    sort_key_append(v, row, (sort_order){0}, scratch);
    return hash_bytes(buf_slice(scratch));
}

static fletch_status hash_kernel(const fn_call *call, vec *out) {
    uint64_t *restrict hashes = out->data;
    for (size_t i = 0; i < call->arg_count; i++) {
        const vec arg = call->args[i];
        for (uint32_t row = 0, count = call->row_count; row < count; row++)
            hashes[row] = hash_word(i ? hashes[row] : HASH_SEED, hash_of_value(&arg, row, &call->eval->text));
    }
    return buf_status(&call->eval->text, call->err);
}

static fletch_status error_kernel(const fn_call *call, UNUSED vec *out) {
    for (uint32_t row = 0; row < call->row_count; row++)
        if (!vec_is_null(&call->args[0], row)) return FN_FAIL(call, "%s", EXCERPT(vec_text(&call->args[0], row)));
    return FLETCH_OK;
}

static fletch_status assert_kernel(const fn_call *call, UNUSED vec *out) {
    for (uint32_t row = 0; row < call->row_count; row++) {
        if (!vec_is_null(call->args, row) && VEC_AT(call->args, uint8_t, row)) continue;
        bool has_message = call->arg_count > 1 && !vec_is_null(&call->args[1], row);
        return FN_FAIL(call, "an assertion failed%s%s", has_message ? ": " : "",
                       has_message ? EXCERPT(vec_text(&call->args[1], row)) : "");
    }
    return FLETCH_OK;
}

static expr *bind_try(builder *b, expr *call) {
    if (expr_has_effects(call->args[0]))
        bld_fail(b, "TRY may compute its argument twice, so that cannot be volatile or call a user's function");
    return expr_new(b, EXPR_TRY, call->args[0]->type, call->args, 1);
}

static expr *bind_constant_or_null(builder *b, expr *call) {
    expr **tests = BLD_NEW(b, expr *, call->arg_count);
    for (size_t i = 1; i < call->arg_count; i++) tests[i - 1] = EXPR_CALL_OF(b, "is_null", call->args[i]);
    expr *value = call->args[0];
    return expr_case(b, (expr *[]){expr_or(b, tests, call->arg_count - 1), expr_null(b, value->type), value}, 3);
}

/* As with typeof, these calls stay so that the types which they depend on are verified. */
static expr *bind_can_cast(builder *b, expr *call) {
    call->data = expr_boolean(b, cast_cost(call->args[0], call->args[1]->type) >= 0);
    return call;
}

static fletch_status first_arg_kernel(const fn_call *call, vec *out) {
    *out = call->args[0];
    return FLETCH_OK;
}

static expr *bind_cast_to_type(builder *b, expr *call) {
    call->args[0] = expr_cast(b, call->args[0], type_without_origin(b, call->args[1]->type), CAST_EXPLICIT);
    call->type = call->args[0]->type;
    return call;
}

static expr *bind_switch(builder *b, expr *call) {
    expr *found = EXPR_CALL_OF(b, "map_extract_value", call->args[1], call->args[0]);
    if (call->arg_count == 2) return found;
    return expr_case(b, (expr *[]){EXPR_CALL_OF(b, "map_contains", call->args[1], call->args[0]), found, call->args[2]},
                     3);
}

static expr *bind_version(builder *b, UNUSED expr *call) { return expr_text(b, bld_format(b, "v%s", FLETCH_VERSION)); }

static const fn_def functions[] = {
    {"typeof",
     {TYPE_ANY},
     TYPE_VARCHAR,
     typeof_kernel,
     .bind = bind_typeof,
     .flags = FN_BUILDS_RESULT,
     .usage = "typeof(x)",
     .about = "The name of x's type.",
     .example = "typeof([1.5])",
     .example_result = "DECIMAL(2,1)[]"},
    {"nullif",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     .bind = bind_nullif,
     .flags = FN_BUILDS_RESULT,
     .usage = "nullif(a, b)",
     .about = "NULL if a equals b, else a.",
     .example = "nullif('n/a', 'n/a') IS NULL",
     .example_result = "true"},
    {"if",
     {TYPE_ANY, TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     .bind = bind_if,
     .usage = "if(condition, a, b)",
     .about = "a if the condition is true, else b; only that one is computed.",
     .example = "if(2 > 1, 'yes', 'no')",
     .example_result = "yes"},
    {"ifnull",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     .bind = bind_ifnull,
     .usage = "ifnull(a, b)",
     .about = "a, or b if a is NULL.",
     .example = "ifnull(NULL, 7)",
     .example_result = "7"},
    {"greatest",
     {TYPE_ANY},
     TYPE_ANY,
     extreme_kernel,
     .bind = bind_greatest,
     .flags = FN_BUILDS_RESULT | FN_VARIADIC,
     .usage = "greatest(a, b, ...)",
     .about = "The largest of the values that are not NULL.",
     .example = "greatest(1, NULL, 3)",
     .example_result = "3"},
    {"least",
     {TYPE_ANY},
     TYPE_ANY,
     extreme_kernel,
     .bind = bind_least,
     .flags = FN_BUILDS_RESULT | FN_VARIADIC,
     .usage = "least(a, b, ...)",
     .about = "The smallest of the values that are not NULL.",
     .example = "least('b', 'a')",
     .example_result = "a"},
    {"hash",
     {TYPE_ANY},
     TYPE_UBIGINT,
     hash_kernel,
     .flags = FN_HANDLES_NULLS | FN_VARIADIC,
     .usage = "hash(x, ...)",
     .about = "A 64-bit hash, equal for equal values of one type; it differs from DuckDB's and may change by version.",
     .example = "hash(0.0::DOUBLE) = hash(-(0.0::DOUBLE))",
     .example_result = "true"},
    {"error",
     {TYPE_VARCHAR},
     TYPE_NULL,
     error_kernel,
     .flags = FN_HANDLES_NULLS | FN_VOLATILE,
     .usage = "error(message)",
     .about = "Fails the statement with a message, unless that is NULL.",
     .example = "if(1 < 2, 'fine', error('out of order'))",
     .example_result = "fine"},
    {"try",
     {TYPE_ANY},
     TYPE_ANY,
     .bind = bind_try,
     .usage = "TRY(x)",
     .about = "x, or NULL for each row where computing it fails.",
     .example = "TRY(1 // 0) IS NULL",
     .example_result = "true"},
    {"assert_true",
     {TYPE_BOOLEAN},
     TYPE_NULL,
     assert_kernel,
     .flags = FN_HANDLES_NULLS | FN_VOLATILE,
     .usage = "assert_true(condition[, message])",
     .about = "Fails the statement unless the condition is true.",
     .example = "assert_true(1 < 2) IS NULL",
     .example_result = "true"},
    {"assert_true", {TYPE_BOOLEAN, TYPE_VARCHAR}, TYPE_NULL, assert_kernel, .flags = FN_HANDLES_NULLS | FN_VOLATILE},
    {"constant_or_null",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     .bind = bind_constant_or_null,
     .flags = FN_VARIADIC,
     .usage = "constant_or_null(x, a, ...)",
     .about = "NULL if one of the other values is, else x.",
     .example = "constant_or_null(7, 1, 2)",
     .example_result = "7"},
    {"switch",
     {TYPE_ANY, TYPE_MAP},
     TYPE_ANY,
     .bind = bind_switch,
     .usage = "switch(key, map[, otherwise])",
     .about = "The map's value for a key, or else the default.",
     .example = "switch(3, MAP {1: 'one'}, 'many')",
     .example_result = "many"},
    {"switch", {TYPE_ANY, TYPE_MAP, TYPE_ANY}, TYPE_ANY, .bind = bind_switch},
    {"cast_to_type",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     first_arg_kernel,
     bind_cast_to_type,
     FN_BUILDS_RESULT,
     .usage = "cast_to_type(x, other)",
     .about = "x, cast to the type of another value.",
     .example = "cast_to_type('1.5', NULL::DOUBLE)",
     .example_result = "1.5"},
    {"can_cast_implicitly",
     {TYPE_ANY, TYPE_ANY},
     TYPE_BOOLEAN,
     typeof_kernel,
     bind_can_cast,
     FN_BUILDS_RESULT,
     .usage = "can_cast_implicitly(x, other)",
     .about = "Whether x needs no CAST where the type of the other value is wanted.",
     .example = "can_cast_implicitly(1::BIGINT, NULL::INTEGER)",
     .example_result = "false"},
    {"version",
     {0},
     TYPE_VARCHAR,
     .bind = bind_version,
     .usage = "version()",
     .about = "The version of fletchdb.",
     .example = "version() LIKE 'v%'",
     .example_result = "true"},
};

const fn_family general_functions = {"Any type", functions, COUNT_OF(functions)};
