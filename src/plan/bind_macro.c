/* Calls of what the user has created: macros, and the functions that read a sequence.
 *
 * A macro's body is parsed for each call, with the trees of the arguments in place of its parameters. So it can hold
 * whatever the grammar can, and the binder sees nothing of it. */
#include "base/words.h"
#include "function/cast.h"
#include "plan/bind.h"
#include "sql/ast_build.h"
#include "sql/parser.h"

/* Of all the bodies that are being bound, each of which the parser has kept within its own limit. */
#define MAX_EXPANDED_DEPTH (2 * SQL_MAX_DEPTH)
#define MAX_EXPANSIONS 1000000

static ptrdiff_t find_parameter(const ast_macro *macro, slice name) {
    for (size_t i = 0; i < macro->parameters.count; i++)
        if (slice_equal_nocase(macro->parameters.items[i].name, name)) return (ptrdiff_t)i;
    return -1;
}

/* One argument for each parameter, with its name as alias. False if the call does not fit. */
static bool match_arguments(builder *b, const ast_macro *macro, const ast_expr *call, ast_expr_list *out) {
    size_t count = macro->parameters.count;
    ast_expr **values = BLD_NEW(b, ast_expr *, count);
    for (size_t i = 0; i < call->args.count; i++) {
        ast_expr *arg = call->args.items[i];
        size_t place = arg->alias.data ? (size_t)find_parameter(macro, arg->alias) : i;
        if (place >= count || values[place]) return false;
        values[place] = arg;
    }
    for (size_t i = 0; i < count; i++) {
        const ast_macro_parameter *parameter = &macro->parameters.items[i];
        ast_expr *value = values[i] ? values[i] : parameter->default_value;
        if (!value) return false;
        values[i] =
            ast_with_alias(b, parameter->type ? ast_new_cast(b, value, parameter->type) : value, parameter->name);
    }
    *out = (ast_expr_list){values, count, count};
    return true;
}

static void append_usage(buf *out, slice name, const ast_macro *macro) {
    buf_format(out, "%s %.*s(", out->size ? " or" : "write", SLICE_ARG(name));
    for (size_t i = 0; i < macro->parameters.count; i++) {
        const ast_macro_parameter *parameter = &macro->parameters.items[i];
        buf_format(out, "%s%.*s", i ? ", " : "", SLICE_ARG(parameter->name));
        if (parameter->default_value) buf_format(out, " := %.*s", SLICE_ARG(parameter->default_value->source));
    }
    buf_append_char(out, ')');
}

void *macro_expand(builder *b, slice macro_sql, slice home_schema, const ast_expr *call) {
    b->sql_offset = call->sql_offset;
    if (call->is_distinct || call->filter || call->order.count)
        bld_fail(b, "the macro \"%s\" takes no DISTINCT, FILTER or ORDER BY", EXCERPT(call->text));
    ast_macro_list overloads = sql_parse_macro(b, macro_sql);
    sql_setting setting = {home_schema};
    for (const ast_macro *macro = overloads.items; macro < overloads.items + overloads.count; macro++) {
        if (!match_arguments(b, macro, call, &setting.macro_arguments)) continue;
        if (macro->is_table) return sql_parse_query(b, macro->body_sql, &setting);
        return sql_parse_expression(b, macro->body_sql, &setting);
    }
    buf *usage = bld_buf(b);
    for (size_t i = 0; i < overloads.count; i++) append_usage(usage, call->text, &overloads.items[i]);
    bld_fail_hint(b, bld_copy(b, buf_slice(usage)).data, "the macro \"%s\" does not take these arguments",
                  EXCERPT(call->text));
}

static expr *bind_body(const expr_scope *scope, const ast_expr *call, const ast_expr *body) {
    binder *bd = scope->select->binder;
    bd->expanded_depth += body->depth;
    if (bd->expanded_depth > MAX_EXPANDED_DEPTH || ++bd->expansion_count > MAX_EXPANSIONS)
        bind_fail(bd, call->sql_offset, "a macro cannot call itself", "the macro \"%s\" expands too far",
                  EXCERPT(call->text));
    expr *value = bind_expr(scope, body);
    bd->expanded_depth -= body->depth;
    return value;
}

expr *bind_created_call(const expr_scope *scope, const ast_expr *call) {
    builder *b = scope->select->binder->b;
    const catalog *names = b->env->catalog;
    if (!names) return NULL;
    const ast_expr *body = names->expand_macro(
        names->context, b, call, scope->select->binder->is_row_expression ? MACRO_IN_ROW : MACRO_AS_VALUE);
    if (body) return bind_body(scope, call, body);
    if (slice_is(call->text, "current_setting") && call->args.count == 1) {
        expr *setting = expr_coerce(b, bind_expr(scope, call->args.items[0]), type_of(TYPE_VARCHAR));
        return names->read_setting(b, vec_text(expr_require_constant(b, setting, "the name of a setting"), 0));
    }
    if (!words_contain("nextval currval", call->text)) return NULL;
    expr *name = call->args.count == 1 ? bind_expr(scope, call->args.items[0]) : NULL;
    b->sql_offset = call->sql_offset;
    if (name && expr_is_null(name)) return expr_null(b, type_of(TYPE_BIGINT));
    if (!name || name->type->id != TYPE_VARCHAR || !expr_is_constant(name))
        bld_fail(b, "%s takes the name of a sequence, in single quotes", EXCERPT(call->text));
    return names->read_sequence(names->context, b, vec_text(&name->value, 0), slice_is(call->text, "nextval"));
}
