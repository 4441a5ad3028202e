/* Scalar expressions. */
#include "base/number_text.h"
#include "base/time_text.h"
#include "base/words.h"
#include "function/cast.h"
#include "function/nested/struct.h"
#include "plan/bind_columns.h"

/* The narrowest of INTEGER, BIGINT and HUGEINT; a DECIMAL if it has a point; a DOUBLE with an exponent or past those.
 */
static expr *bind_number(builder *b, slice text) {
    i128 value;
    if (parse_int128(text, &value)) {
        type_id id = value == (int32_t)value ? TYPE_INTEGER : value == (int64_t)value ? TYPE_BIGINT : TYPE_HUGEINT;
        return expr_integer(b, type_of(id), value);
    }
    const char *point = memchr(text.data, '.', text.size);
    size_t digit_count = 0;
    for (size_t i = 0; i < text.size; i++) digit_count += ascii_is_digit(text.data[i]);
    bool is_exact, has_exponent = digit_count + (point != NULL) + (text.data[0] == '-') < text.size;
    unsigned scale = point ? (unsigned)(slice_end(text) - point - 1) : 0;
    if (point && !has_exponent && digit_count <= MAX_DECIMAL_DIGITS && parse_decimal(text, scale, &value, &is_exact))
        return expr_integer(b, type_decimal((unsigned)digit_count, scale), value);
    double approximate;
    if (!parse_double(text, &approximate)) bld_fail(b, "the number %s is out of range", EXCERPT(text));
    return expr_double(b, approximate);
}

static expr *as_literal(expr *constant) {
    constant->is_literal = true;
    return constant;
}

static expr *bind_parameter(builder *b, const ast_expr *ast) {
    const batch *values = b->env->parameters;
    if (!values || ast->parameter >= values->column_count) {
        expr *stand_in = expr_null(b, type_of(TYPE_NULL));
        stand_in->unbound_parameter = (uint32_t)ast->parameter + 1;
        return stand_in;
    }
    expr *value = expr_constant_at(b, &values->columns[ast->parameter], 0);
    if (expr_is_null(value)) return value;
    value->is_literal = value->type->id == TYPE_VARCHAR || type_is_signed_integer(value->type);
    return value;
}

static expr **bind_args(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    expr **args = BLD_NEW(b, expr *, ast->args.count);
    for (size_t i = 0; i < ast->args.count; i++) args[i] = bind_expr(scope, ast->args.items[i]);
    b->sql_offset = ast->sql_offset;
    return args;
}

static expr *bind_struct(const expr_scope *scope, const ast_expr *ast) {
    binder *bd = scope->select->binder;
    slice *names = BLD_NEW(bd->b, slice, ast->args.count);
    for (size_t i = 0; i < ast->args.count; i++) {
        const ast_expr *arg = ast->args.items[i];
        if (arg->alias.data ? !arg->alias.size : arg->kind != AST_NAME)
            bind_fail(bd, arg->sql_offset, "write name := value", "a field of a struct needs a name");
        names[i] = arg->alias.data ? arg->alias : arg->names.items[arg->names.count - 1];
    }
    return expr_struct(bd->b, names, bind_args(scope, ast), ast->args.count);
}

static expr *bind_index(const expr_scope *scope, const ast_expr *ast) {
    binder *bd = scope->select->binder;
    expr **args = bind_args(scope, ast);
    type_id id = args[0]->type->id;
    bool is_key = args[1]->type->id == TYPE_VARCHAR;
    if (is_key && id != TYPE_MAP && expr_is_constant(args[1]) && !expr_is_null(args[1])) {
        slice *name = BLD_NEW(bd->b, slice, 1), found_name;
        *name = vec_text(&args[1]->value, 0);
        return bind_path(bd, args[0], name, 1, &found_name);
    }
    /* The keys of JSON objects are data too, so a computed one looks into an inferred struct. */
    if (is_key && args[0]->type->is_open)
        args[0] = expr_cast(bd->b, args[0], type_of(id = TYPE_VARIANT), CAST_EXPLICIT);
    const char *function = id == TYPE_STRUCT                       ? "struct_extract"
                           : id == TYPE_MAP                        ? "map_extract_value"
                           : id == TYPE_VARIANT || id == TYPE_JSON ? "variant_extract"
                                                                   : "array_extract";
    return expr_call(bd->b, slice_of(function), args, 2);
}

/* Dates that stayed text must not be compared with a date as text, where 01/02/2024 comes before '2020-01-01'. */
static void check_date_comparison(builder *b, slice function, expr *const *args, size_t count) {
    if (!words_contain("= <> < <= > >= between in", function)) return;
    const char *ambiguity = NULL;
    bool has_date = false;
    for (size_t i = 0; i < count; i++) {
        moment ignored;
        bool is_text = args[i]->is_literal && args[i]->type->id == TYPE_VARCHAR;
        has_date |= is_text && parse_moment(vec_text(&args[i]->value, 0), &ignored);
        ambiguity = args[i]->ambiguity ? args[i]->ambiguity : ambiguity;
    }
    if (ambiguity && has_date) bld_fail(b, "%s", ambiguity);
}

static expr *bind_symmetric_between(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    expr **args = bind_args(scope, ast);
    check_date_comparison(b, SLICE("between"), args, 3);
    expr *either[] = {EXPR_CALL_OF(b, "between", args[0], args[1], args[2]),
                      EXPR_CALL_OF(b, "between", args[0], args[2], args[1])};
    return expr_or(b, either, 2);
}

static expr *bind_any_of(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    expr **args = bind_args(scope, ast);
    for (size_t i = 1; i < ast->args.count; i++) {
        args[i] = expr_call(b, ast->text, (expr *[]){args[0], args[i]}, 2);
        if (ast->is_negated) args[i] = EXPR_CALL_OF(b, "not", args[i]);
    }
    return expr_or(b, args + 1, ast->args.count - 1);
}

static expr *bind_call(const expr_scope *scope, const ast_expr *ast) {
    binder *bd = scope->select->binder;
    expr *created = ast->window ? NULL : bind_created_call(scope, ast);
    if (!created) created = bind_window_call(scope, ast);
    if (created) return created;
    if (agg_find(bd->b, ast->text)) return bind_aggregate_call(scope, ast);
    if (ast->is_distinct || ast->filter || ast->order.count)
        bind_fail(bd, ast->sql_offset, NULL, "DISTINCT, FILTER and ORDER BY are for aggregates, and \"%s\" is none",
                  EXCERPT(ast->text));
    if (slice_is(ast->text, "unnest")) {
        struct_spread spread;
        expr *element = bind_unnest_call(scope, ast, &spread);
        if (spread.depth)
            bind_fail(bd, ast->sql_offset, NULL,
                      "an UNNEST that makes several columns must stand alone in the select list");
        return element;
    }
    if (words_contain("grouping grouping_id", ast->text)) return bind_grouping_call(scope, ast);
    ast = unpack_arguments(scope, ast);
    expr *nested = bind_nested_call(scope, ast);
    if (nested) return nested;
    if (slice_is(ast->text, "between symmetric") && ast->args.count == 3) return bind_symmetric_between(scope, ast);
    if (slice_is(ast->text, "struct_pack")) return bind_struct(scope, ast);
    if (slice_is(ast->text, "coalesce")) return expr_coalesce(bd->b, bind_args(scope, ast), ast->args.count);
    bd->query->has_final_error = true;
    fn_require_name(bd->b, ast->text);
    bd->query->has_final_error = false;
    for (size_t i = 0; i < ast->args.count; i++)
        if (ast->args.items[i]->alias.data)
            bind_fail(bd, ast->args.items[i]->sql_offset, NULL, "\"%s\" takes no named arguments", EXCERPT(ast->text));
    expr **args = bind_args(scope, ast);
    if (slice_is(ast->text, "search") && ast->args.count == 1) return bind_row_search(scope, args[0]);
    check_date_comparison(bd->b, ast->text, args, ast->args.count);
    bool divides_integers = bd->b->env->settings.divides_integers && slice_is(ast->text, "/");
    return expr_call(bd->b, divides_integers ? SLICE("//") : ast->text, args, ast->args.count);
}

static expr *bind_cast(const expr_scope *scope, const ast_expr *ast) {
    binder *bd = scope->select->binder;
    bd->b->sql_offset = ast->type->sql_offset;
    bd->query->has_final_error = true;
    const type *to = bind_type(bd->b, ast->type);
    bd->query->has_final_error = false;
    return expr_cast(bd->b, bind_args(scope, ast)[0], to, ast->is_try ? CAST_TRY : CAST_EXPLICIT);
}

/* `a.b.c` on something that is not a name, as one path, so that it can reach a flat key. */
static expr *bind_field_chain(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    size_t count = 0;
    const ast_expr *base = ast;
    for (; base->kind == AST_FIELD; base = base->args.items[0]) count++;
    slice *names = BLD_NEW(b, slice, count), found_name;
    size_t at = count;
    for (const ast_expr *step = ast; step != base; step = step->args.items[0]) names[--at] = step->text;
    expr *value = bind_expr(scope, base);
    b->sql_offset = ast->sql_offset;
    return bind_path(scope->select->binder, value, names, count, &found_name);
}

static expr *bind_node(const expr_scope *scope, const ast_expr *ast) {
    binder *bd = scope->select->binder;
    builder *b = bd->b;
    slice found_name;
    b->sql_offset = ast->sql_offset;
    switch (ast->kind) {
    case AST_NULL: return expr_null(b, type_of(TYPE_NULL));
    case AST_BOOLEAN: return expr_boolean(b, slice_is(ast->text, "true"));
    case AST_NUMBER: return as_literal(bind_number(b, ast->text));
    case AST_STRING: return as_literal(expr_text(b, ast->text));
    case AST_PARAMETER: return bind_parameter(b, ast);
    case AST_LAMBDA: bind_fail(bd, ast->sql_offset, NULL, "a lambda is not allowed here");
    case AST_NAME:
        if (ast->is_lambda_parameter) return bind_lambda_parameter(scope, ast, &found_name);
        if (scope->names_are_text) return as_literal(expr_text(b, join_names(b, ast->names.items, ast->names.count)));
        return bind_name(scope, ast->names.items, ast->names.count, &found_name);
    case AST_STAR:
    case AST_COLUMNS: return bind_columns(scope, ast);
    case AST_UNPACK: bind_fail(bd, ast->sql_offset, NULL, "unpacked columns must be arguments of a scalar function");
    case AST_POSITION: return bind_position(scope, ast);
    case AST_BOUND: return ast->bound;
    case AST_ANY_OF: return bind_any_of(scope, ast);
    case AST_FIELD: return bind_field_chain(scope, ast);
    case AST_INDEX: return bind_index(scope, ast);
    case AST_CALL: return bind_call(scope, ast);
    case AST_AND: return expr_and(b, bind_args(scope, ast), ast->args.count);
    case AST_OR: return expr_or(b, bind_args(scope, ast), ast->args.count);
    case AST_CASE: return expr_case(b, bind_args(scope, ast), ast->args.count);
    case AST_SUBQUERY:
    case AST_EXISTS:
    case AST_ARRAY:
    case AST_ANY: return bind_subquery(scope, ast);
    case AST_CAST: return bind_cast(scope, ast);
    default: return bind_struct(scope, ast);
    }
}

expr *bind_expr(const expr_scope *scope, const ast_expr *ast) {
    expr *e = bind_node(scope, ast);
    if (ast->kind == AST_CALL && e->type->id == TYPE_NULL) require_certain_types(scope->select->binder, 0);
    return e;
}

expr *bind_condition(const expr_scope *scope, const ast_expr *ast) {
    expr *condition = bind_expr(scope, ast);
    builder *b = scope->select->binder->b;
    b->sql_offset = ast->sql_offset;
    return expr_and(b, &condition, 1);
}

expr *bind_standalone(binder *bd, const ast_expr *ast, const char *clause, bool names_are_text) {
    select_state nothing = {bd};
    return bind_expr(&(expr_scope){&nothing, clause, .names_are_text = names_are_text}, ast);
}

void check_scope(const expr_scope *scope, const expr *e) {
    binder *bd = scope->select->binder;
    if (!scope->allows_aggregates && has_measure(scope->select, e))
        bind_fail(bd, bd->b->sql_offset, NULL, "an aggregate is not allowed in %s", scope->clause);
    if (!scope->allows_windows && has_window(scope->select, e))
        bind_fail(bd, bd->b->sql_offset, "to filter by one, use QUALIFY", "a window function is not allowed in %s",
                  scope->clause);
    if (!scope->allows_unnest && has_unnest(scope->select, e))
        bind_fail(bd, bd->b->sql_offset, "put the UNNEST in FROM or in a subquery", "UNNEST is not allowed in %s",
                  scope->clause);
}

sort_order bind_sort_order(const builder *b, const ast_order *order) {
    const settings *defaults = &b->env->settings;
    bool is_descending = order->is_descending || (!order->is_ascending && defaults->sorts_descending);
    return (sort_order){is_descending, order->nulls == AST_NULLS_DEFAULT ? defaults->null_order >> is_descending & 1
                                                                         : order->nulls == AST_NULLS_FIRST};
}
