/* The select list: stars, and the names of columns. */
#include "base/suggest.h"
#include "function/nested/struct.h"
#include "plan/bind.h"

static void add_item(select_state *select, select_item item) {
    item.sql_offset = select->binder->b->sql_offset;
    LIST_PUSH(select->binder->b, &select->items, item);
}

/* What a file says of its column, such as a width or that it has no NULLs, need not hold for a value made from it. */
static expr *as_computed(builder *b, expr *value) {
    const type *plain = type_without_origin(b, value->type);
    if (plain == value->type) return value;
    expr *copy = BLD_NEW(b, expr, 1);
    *copy = *value;
    copy->type = plain;
    return copy;
}

void add_expanded_items(select_state *select, slice name, expr *value, unsigned depth) {
    if (depth == 0 || value->type->id != TYPE_STRUCT) {
        add_item(select, (select_item){name, as_computed(select->binder->b, value)});
        return;
    }
    for (size_t i = 0; i < value->type->field_count; i++)
        add_expanded_items(select, value->type->fields[i].name, expr_struct_field(select->binder->b, value, i),
                           depth - 1);
}

/* The item from `first` on that a star's EXCLUDE or REPLACE names, or NULL. */
static select_item *find_star_item(select_state *select, size_t first, slice name) {
    select_item *by_case = NULL;
    for (size_t i = first; i < select->items.count; i++) {
        select_item *item = &select->items.items[i];
        if (slice_equal(item->name, name)) return item;
        if (!by_case && slice_equal_nocase(item->name, name)) by_case = item;
    }
    return by_case;
}

/* A name that the sample lacks is looked up, after which it is either among the columns or known to be absent. */
static void require_absent_field(const expr_scope *scope, size_t first, slice name, bool is_open) {
    select_state *select = scope->select;
    slice *path = BLD_NEW(select->binder->b, slice, 1), found_name;
    *path = name;
    if (is_open) {
        bind_name(scope, path, 1, &found_name);
        return;
    }
    suggestion nearest = {name};
    for (size_t i = first; i < select->items.count; i++) suggestion_offer(&nearest, select->items.items[i].name);
    bld_fail_hint(select->binder->b, suggestion_advice(&nearest).text, "* has no column named \"%s\"", EXCERPT(name));
}

static void apply_star_changes(const expr_scope *scope, const ast_expr *star, size_t first, bool is_open) {
    select_state *select = scope->select;
    for (size_t i = 0; i < star->excluded.count; i++) {
        select_item *item = find_star_item(select, first, star->excluded.items[i]);
        if (!item) {
            require_absent_field(scope, first, star->excluded.items[i], is_open);
            continue;
        }
        select_item *end = select->items.items + --select->items.count;
        memmove(item, item + 1, (size_t)(end - item) * sizeof *item);
    }
    for (size_t i = 0; i < star->args.count; i++) {
        const ast_expr *replacement = star->args.items[i];
        expr *value = as_computed(select->binder->b, bind_expr(scope, replacement));
        select_item *item = find_star_item(select, first, replacement->alias);
        if (item)
            *item = (select_item){item->name, value, .sql_offset = replacement->sql_offset};
        else
            require_absent_field(scope, first, replacement->alias, is_open);
    }
}

static bool is_in_star(const ast_expr *star, slice table) {
    return star->names.count == 0 || (star->names.count == 1 && slice_equal_nocase(star->names.items[0], table));
}

static bool add_open_scans(select_state *select, const ast_expr *star, relation *result) {
    builder *b = select->binder->b;
    size_t count_before = result->open_scans.count;
    for (size_t i = 0; i < select->from.open_scans.count; i++) {
        const open_scan *open = &select->from.open_scans.items[i];
        if (!is_in_star(star, open->table)) continue;
        open_scan passed = {.scan = open->scan};
        for (size_t k = 0; k < open->excluded.count; k++) LIST_PUSH(b, &passed.excluded, open->excluded.items[k]);
        for (size_t k = 0; k < star->excluded.count; k++) LIST_PUSH(b, &passed.excluded, star->excluded.items[k]);
        LIST_PUSH(b, &result->open_scans, passed);
    }
    return result->open_scans.count > count_before;
}

static void bind_star(const expr_scope *scope, const ast_expr *star, relation *result) {
    select_state *select = scope->select;
    binder *bd = select->binder;
    size_t first = select->items.count;
    for (size_t i = 0; i < select->from.columns.count; i++) {
        const relation_column *column = &select->from.columns.items[i];
        if (!column->is_hidden && (!column->is_shadowed || star->names.count) && is_in_star(star, column->table))
            add_item(select, (select_item){column->name, column->value, .is_sampled = column->is_sampled});
    }
    if (select->items.count > first) bd->found_depth = MAX(bd->found_depth, select->depth);
    bool is_open = add_open_scans(select, star, result);
    if (select->items.count == first && star->names.count == 0)
        bind_fail(bd, star->sql_offset, NULL, "* needs a table in FROM");
    if (select->items.count == first) {
        slice name;
        expr *record = bind_name(scope, star->names.items, star->names.count, &name);
        if (record->type->id != TYPE_STRUCT && record->type->id != TYPE_NULL)
            bld_fail(bd->b, "\"%s\" is %s, and only a table or a struct has a *", EXCERPT(name),
                     TYPE_NAME(record->type));
        add_expanded_items(select, name, record, 1);
    }
    apply_star_changes(scope, star, first, is_open);
}

static slice default_name(const ast_expr *ast) {
    if (ast->kind == AST_FIELD) return ast->text;
    bool is_count_star = ast->kind == AST_CALL && slice_is(ast->text, "count") && ast->args.count == 0 && !ast->filter;
    return is_count_star ? SLICE("count_star()") : ast->source;
}

static void bind_item(const expr_scope *scope, const ast_expr *ast) {
    slice name = default_name(ast);
    unsigned struct_depth = 0;
    expr *value;
    if (ast->kind == AST_NAME && !ast->is_lambda_parameter)
        value = bind_name(scope, ast->names.items, ast->names.count, &name);
    else if (ast->kind == AST_CALL && slice_is(ast->text, "unnest"))
        value = bind_unnest_call(scope, ast, &struct_depth);
    else
        value = bind_expr(scope, ast);
    scope->select->binder->b->sql_offset = ast->sql_offset;
    if (ast->kind != AST_NAME || value->kind != EXPR_COLUMN) value = as_computed(scope->select->binder->b, value);
    if (struct_depth)
        add_expanded_items(scope->select, name, value, struct_depth);
    else
        add_item(scope->select,
                 (select_item){ast->alias.data ? ast->alias : name, value, .is_aliased = ast->alias.data != NULL});
}

void bind_select_items(select_state *select, const ast_query *query, relation *result) {
    expr_scope scope = {select, "the select list", .allows_aggregates = true, .allows_unnest = true,
                        .allows_windows = true};
    if (query->row_clause) scope = (expr_scope){select, query->row_clause};
    for (size_t i = 0; i < query->select.count; i++) {
        const ast_expr *ast = query->select.items[i];
        select->binder->b->sql_offset = ast->sql_offset;
        if (ast->kind == AST_STAR)
            bind_star(&scope, ast, result);
        else
            bind_item(&scope, ast);
    }
    if (select->items.count == 0) bld_fail(select->binder->b, "the select list has no column left");
}
