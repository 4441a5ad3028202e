/* The calls on lists, structs and JSON whose arguments are more than values by position. */
#include "base/json_text.h"
#include "base/words.h"
#include "function/user/user_function.h"
#include "plan/bind.h"
#include "sql/ast_build.h"
#include "vector/variant.h"

/* A call like this one, with no arguments yet. */
static ast_expr *call_like(builder *b, const ast_expr *ast, const char *name) {
    ast_expr *call = ast_with_alias(b, ast, (slice){0});
    call->text = slice_of(name);
    call->args = (ast_expr_list){0};
    return call;
}

/* struct_insert(s, a := 1) is struct_insert(s, {a: 1}). */
static expr *bind_struct_change(const expr_scope *scope, const ast_expr *ast) {
    binder *bd = scope->select->binder;
    ast_expr *changes = call_like(bd->b, ast, "struct_pack");
    for (size_t i = 1; i < ast->args.count; i++) {
        if (!ast->args.items[i]->alias.data)
            bind_fail(bd, ast->args.items[i]->sql_offset, "write name := value", "a field of a struct needs a name");
        LIST_PUSH(bd->b, &changes->args, ast->args.items[i]);
    }
    expr *args[2];
    args[0] = bind_expr(scope, ast->args.items[0]);
    args[1] = bind_expr(scope, changes);
    return expr_call(bd->b, ast->text, args, COUNT_OF(args));
}

static const type *bind_structure(builder *b, slice shape, unsigned depth) {
    variant_kind kind = variant_kind_of(shape);
    slice name;
    if (kind == VARIANT_STRING) {
        bld_need(b, variant_get_text(shape, b->mem, &name) ? &name : NULL);
        return slice_is(name, "NULL") ? type_of(TYPE_JSON) : bind_type_text(b, name);
    }
    size_t count = kind == VARIANT_LIST || kind == VARIANT_OBJECT ? variant_member_count(shape) : 0;
    if (!count || (kind == VARIANT_LIST && count > 1) || depth > JSON_MAX_DEPTH)
        bld_fail_hint(b, "write the name of a type, an array of one structure, or an object of structures",
                      "%s is no structure", EXCERPT(shape));
    field *fields = BLD_NEW(b, field, count), *next = fields;
    for (variant_members each = variant_members_of(shape); variant_next_member(&each); next++) {
        next->type = bind_structure(b, each.value, depth + 1);
        if (kind == VARIANT_LIST) return type_list(b, next->type);
        bld_need(b, variant_get_text(each.key, b->mem, &next->name) ? next : NULL);
        if (!next->name.size) bld_fail(b, "a key of a structure is empty");
        for (const field *earlier = fields; earlier < next; earlier++)
            if (slice_equal(earlier->name, next->name))
                bld_fail(b, "the structure has the key \"%s\" twice", EXCERPT(next->name));
    }
    return type_struct(b, fields, count);
}

static expr *bind_transform(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    expr *document = bind_expr(scope, ast->args.items[0]), *shape = bind_expr(scope, ast->args.items[1]);
    b->sql_offset = ast->sql_offset;
    const type *to = type_of(TYPE_NULL);
    if (!expr_is_null(shape))
        to = bind_structure(b, vec_text(expr_require_constant(b, EXPR_CALL_OF(b, "json", shape), "a structure"), 0), 0);
    return expr_call(b, ast->text, (expr *[]){document, expr_null(b, to)}, 2);
}

static expr *bind_subscripts(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    expr *list = bind_expr(scope, ast->args.items[0]), *dimension = bind_expr(scope, ast->args.items[1]);
    b->sql_offset = ast->sql_offset;
    expr *position = add_unnesting(scope->select, EXPR_CALL_OF(b, "generate_subscripts", list, dimension));
    check_scope(scope, position);
    return position;
}

/* list_NAME(list, ...) is list_aggregate(list, 'NAME', ...). */
static expr *bind_list_aggregate(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    size_t prefix_size = strlen("list_");
    if (ast->text.size <= prefix_size || !slice_is((slice){ast->text.data, prefix_size}, "list_")) return NULL;
    slice name = slice_after(ast->text, prefix_size);
    if (fn_is_built_in(ast->text) || function_set_find(b->env->functions, ast->text) || !agg_find(b, name)) return NULL;
    ast_expr *call = call_like(b, ast, "list_aggregate");
    for (size_t i = 0; i < ast->args.count; i++) {
        LIST_PUSH(b, &call->args, ast->args.items[i]);
        if (i == 0) LIST_PUSH(b, &call->args, ast_new_leaf(b, AST_STRING, name));
    }
    return bind_expr(scope, call);
}

expr *bind_nested_call(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    size_t count = ast->args.count;
    if (!count) return NULL;
    if (count > 1 && ast->args.items[1]->kind == AST_LAMBDA) return bind_lambda_call(scope, ast);
    if (count > 1 && words_contain("struct_insert struct_update", ast->text)) return bind_struct_change(scope, ast);
    if (count == 2 && words_contain("json_transform from_json json_transform_strict from_json_strict", ast->text))
        return bind_transform(scope, ast);
    if (count == 2 && slice_is(ast->text, "generate_subscripts")) return bind_subscripts(scope, ast);
    if (count == 2 && slice_is(ast->args.items[1]->alias, "sep") &&
        words_contain("array_to_string array_to_string_comma_default", ast->text)) {
        ast_expr *call = call_like(b, ast, "array_to_string");
        LIST_PUSH(b, &call->args, ast->args.items[0]);
        LIST_PUSH(b, &call->args, ast_with_alias(b, ast->args.items[1], (slice){0}));
        return bind_expr(scope, call);
    }
    return bind_list_aggregate(scope, ast);
}
