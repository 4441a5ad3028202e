/* COLUMNS and UNPACK. */
#include "plan/bind_columns.h"

#include "function/cast.h"
#include "sql/ast_build.h"

bool next_expansion(select_state *select, column_expansion *x) {
    if (!x->is_started) {
        x->is_started = true;
        x->outer = select->expansion;
        select->expansion = x;
        return true;
    }
    if (++x->index < x->columns.count) return true;
    select->expansion = x->outer;
    return false;
}

static const vec *constant_of(builder *b, const ast_expr *ast, expr *value) {
    b->sql_offset = ast->sql_offset;
    return expr_require_constant(b, value, "what chooses COLUMNS");
}

/* `is_chosen` is by column. Each of these clears the flags of the columns that it rules out. */

static void choose_by_lambda(const expr_scope *scope, const ast_expr *lambda, select_items all, bool *is_chosen) {
    builder *b = scope->select->binder->b;
    if (lambda->names.count != 1)
        bind_fail(scope->select->binder, lambda->sql_offset, NULL, "the lambda of COLUMNS takes one parameter");
    for (size_t i = 0; i < all.count; i++) {
        expr *name = expr_text(b, all.items[i].name), *test = bind_lambda_body(scope, lambda, &name);
        test = expr_cast(b, test, type_of(TYPE_BOOLEAN), CAST_EXPLICIT);
        is_chosen[i] &= !expr_is_null(test) && VEC_AT(constant_of(b, lambda, test), uint8_t, 0);
    }
}

static void choose_by_pattern(builder *b, const ast_expr *ast, expr *pattern, select_items all, bool *is_chosen) {
    for (size_t i = 0; i < all.count; i++) {
        expr *test = EXPR_CALL_OF(b, "regexp_matches", expr_text(b, all.items[i].name), pattern);
        is_chosen[i] &= VEC_AT(constant_of(b, ast, test), uint8_t, 0);
    }
}

static bool mark_named(select_items all, slice name, bool (*is_equal)(slice, slice), bool *is_named) {
    bool is_found = false;
    for (size_t i = 0; i < all.count; i++)
        if (is_equal(all.items[i].name, name)) is_found = is_named[i] = true;
    return is_found;
}

/* Returns the names that no column has. Those may be fields that no record has, and so NULL. */
static select_items choose_by_list(const expr_scope *scope, const vec *list, select_items all, bool *is_chosen) {
    builder *b = scope->select->binder->b;
    bool *is_named = BLD_NEW(b, bool, all.count);
    select_items absent = {0};
    list_range range = VEC_AT(list, list_range, 0);
    for (uint32_t i = range.offset; i < range.offset + range.count; i++) {
        if (vec_is_null(list->children, i)) bld_fail(b, "the list of COLUMNS has a NULL");
        slice *name = BLD_NEW(b, slice, 1);
        *name = vec_text(list->children, i);
        if (!mark_named(all, *name, slice_equal, is_named) && !mark_named(all, *name, slice_equal_nocase, is_named))
            LIST_PUSH(b, &absent, (select_item){*name, bind_name(scope, name, 1, &(slice){0})});
    }
    for (size_t i = 0; i < all.count; i++) is_chosen[i] &= is_named[i];
    return absent;
}

static select_items bind_closed_star(const expr_scope *scope, const ast_expr *star, bool needs_all_records) {
    relation opened = {0};
    select_items all = bind_star(scope, star, &opened);
    if (needs_all_records) require_all_fields(&opened);
    relation_close(scope->select->binder, &opened);
    return all;
}

static void choose_columns(const expr_scope *scope, const ast_expr *ast, column_expansion *x) {
    select_state *select = scope->select;
    builder *b = select->binder->b;
    select->expansion = NULL;
    select_items all = bind_closed_star(scope, ast->args.items[0], x->needs_all_records), absent = {0};
    bool *is_chosen = memset(BLD_NEW(b, bool, all.count), true, all.count);
    expr_scope inner = {select, "COLUMNS", .stars_are_lists = true};
    for (size_t i = 1; i < ast->args.count; i++) {
        const ast_expr *choice = ast->args.items[i];
        if (choice->kind == AST_LAMBDA) {
            choose_by_lambda(&inner, choice, all, is_chosen);
            continue;
        }
        expr *value = bind_expr(&inner, choice);
        const vec *constant = constant_of(b, choice, value);
        if (value->type->id == TYPE_VARCHAR)
            choose_by_pattern(b, choice, x->pattern = value, all, is_chosen);
        else if (value->type->id == TYPE_LIST && value->type->element->id == TYPE_VARCHAR)
            absent = choose_by_list(&inner, constant, all, is_chosen);
        else
            bld_fail(b, "COLUMNS takes a star, a regular expression, a list of names or a lambda, not %s",
                     TYPE_NAME(value->type));
    }
    for (size_t i = 0; i < all.count; i++) {
        if (!is_chosen[i]) continue;
        all.items[i].value = bind_path(select->binder, all.items[i].value, NULL, 0, &(slice){0});
        LIST_PUSH(b, &x->columns, all.items[i]);
    }
    for (size_t i = 0; i < absent.count; i++) LIST_PUSH(b, &x->columns, absent.items[i]);
    b->sql_offset = ast->sql_offset;
    if (x->columns.count == 0) bld_fail(b, "no column matches %s", EXCERPT(ast->source));
    select->expansion = x;
    x->ast = ast;
}

static expr *list_of_names(const expr_scope *scope, const ast_expr *star) {
    builder *b = scope->select->binder->b;
    select_items all = bind_closed_star(scope, star, false);
    expr_list names = {0};
    for (size_t i = 0; i < all.count; i++) LIST_PUSH(b, &names, expr_text(b, all.items[i].name));
    return expr_call(b, SLICE("list_value"), names.items, names.count);
}

expr *bind_columns(const expr_scope *scope, const ast_expr *ast) {
    select_state *select = scope->select;
    binder *bd = select->binder;
    column_expansion *x = select->expansion;
    if (ast->kind == AST_STAR && scope->stars_are_lists) return list_of_names(scope, ast);
    if (ast->kind == AST_STAR)
        bind_fail(bd, ast->sql_offset, "COLUMNS(*) applies an expression to each column",
                  "* must stand alone in the select list");
    if (!x) bind_fail(bd, ast->sql_offset, NULL, "COLUMNS is not allowed in %s", scope->clause);
    if (!x->ast) choose_columns(scope, ast, x);
    if (!slice_equal(x->ast->source, ast->source))
        bind_fail(bd, ast->sql_offset, NULL, "all COLUMNS in one expression must be the same");
    bd->found_depth = MAX(bd->found_depth, select->depth);
    return x->columns.items[x->index].value;
}

static slice matched_group(builder *b, const column_expansion *x, int group) {
    slice name = x->columns.items[x->index].name;
    if (group == 0) return name;
    if (!x->pattern) bld_fail(b, "\\%d in an alias needs a regular expression in COLUMNS", group);
    expr *part =
        EXPR_CALL_OF(b, "regexp_extract", expr_text(b, name), x->pattern, expr_integer(b, type_of(TYPE_BIGINT), group));
    return expr_is_null(part) ? SLICE("") : vec_text(constant_of(b, x->ast, part), 0);
}

slice expansion_name(builder *b, const column_expansion *x, slice alias) {
    if (!alias.data) return matched_group(b, x, 0);
    buf *name = bld_buf(b);
    for (const char *at = alias.data; at < slice_end(alias); at++) {
        bool is_escape = *at == '\\' && at + 1 < slice_end(alias);
        if (is_escape && ascii_is_digit(at[1]))
            buf_append_slice(name, matched_group(b, x, *++at - '0'));
        else
            buf_append_char(name, *(at += is_escape && at[1] == '\\'));
    }
    bld_check(b, buf_status(name, b->err));
    return name->size ? buf_slice(name) : matched_group(b, x, 0);
}

expr *bind_condition_for_all(const expr_scope *scope, const ast_expr *ast) {
    builder *b = scope->select->binder->b;
    expr_list parts = {0};
    /* Each part of an AND may have COLUMNS of its own. */
    for (size_t i = 0; ast->kind == AST_AND && i < ast->args.count; i++)
        LIST_PUSH(b, &parts, bind_condition_for_all(scope, ast->args.items[i]));
    for (column_expansion x = {.needs_all_records = true}; ast->kind != AST_AND && next_expansion(scope->select, &x);)
        LIST_PUSH(b, &parts, bind_condition(scope, ast));
    return parts.count == 1 ? parts.items[0] : expr_and(b, parts.items, parts.count);
}

static void unpack(const expr_scope *scope, const ast_expr *ast, ast_expr *call) {
    binder *bd = scope->select->binder;
    bool needs_all_records = !scope->select->expansion || scope->select->expansion->needs_all_records;
    for (column_expansion x = {needs_all_records}; next_expansion(scope->select, &x);) {
        ast_expr *arg = ast_new_leaf(bd->b, AST_BOUND, ast->source);
        arg->bound = bind_expr(scope, ast->args.items[0]);
        if (!x.ast) bind_fail(bd, ast->sql_offset, NULL, "UNPACK needs COLUMNS inside it");
        if (slice_is(call->text, "struct_pack")) arg->alias = matched_group(bd->b, &x, 0);
        LIST_PUSH(bd->b, &call->args, arg);
    }
}

const ast_expr *unpack_arguments(const expr_scope *scope, const ast_expr *call) {
    builder *b = scope->select->binder->b;
    bool has_unpack = false;
    for (size_t i = 0; i < call->args.count; i++) has_unpack |= call->args.items[i]->kind == AST_UNPACK;
    if (!has_unpack) return call;
    ast_expr *unpacked = ast_with_alias(b, call, call->alias);
    unpacked->args = (ast_expr_list){0};
    for (size_t i = 0; i < call->args.count; i++) {
        if (call->args.items[i]->kind == AST_UNPACK)
            unpack(scope, call->args.items[i], unpacked);
        else
            LIST_PUSH(b, &unpacked->args, call->args.items[i]);
    }
    return unpacked;
}
