#include "sql/ast_build.h"

ast_expr *ast_new_leaf(builder *b, ast_kind kind, slice text) {
    ast_expr *e = BLD_NEW(b, ast_expr, 1);
    *e = (ast_expr){.kind = kind, .sql_offset = b->sql_offset, .depth = 1, .source = text, .text = text};
    return e;
}

ast_expr *ast_new_name(builder *b, slice table, slice column) {
    ast_expr *e = ast_new_leaf(b, AST_NAME, column);
    if (table.data) LIST_PUSH(b, &e->names, table);
    LIST_PUSH(b, &e->names, column);
    return e;
}

ast_expr *ast_with_alias(builder *b, const ast_expr *e, slice alias) {
    ast_expr *copy = BLD_NEW(b, ast_expr, 1);
    *copy = *e;
    copy->alias = alias;
    copy->names.capacity = copy->names.count;
    copy->args.capacity = copy->args.count;
    return copy;
}

ast_expr *ast_new_cast(builder *b, ast_expr *value, ast_type *to) {
    ast_expr *cast = ast_new_leaf(b, AST_CAST, value->source);
    cast->sql_offset = value->sql_offset;
    cast->depth = value->depth + 1;
    cast->type = to;
    ast_expr **args = BLD_NEW(b, ast_expr *, 1);
    *args = value;
    cast->args = (ast_expr_list){args, 1, 1};
    return cast;
}

ast_type *ast_known_type(builder *b, const struct type *t) {
    ast_type *known = BLD_NEW(b, ast_type, 1);
    *known = (ast_type){.sql_offset = b->sql_offset, .known = t};
    return known;
}

ast_table *ast_new_table(builder *b, ast_table_kind kind) {
    ast_table *table = BLD_NEW(b, ast_table, 1);
    *table = (ast_table){.kind = kind, .sql_offset = b->sql_offset};
    return table;
}

ast_table *ast_new_cross_join(builder *b, ast_table *left, ast_table *right) {
    ast_table *join = ast_new_table(b, AST_TABLE_JOIN);
    join->left = left;
    join->right = right;
    return join;
}

ast_query *ast_new_select(builder *b, ast_expr_list items, ast_table *from) {
    if (items.count == 0) LIST_PUSH(b, &items, ast_new_leaf(b, AST_STAR, SLICE("*")));
    ast_query *query = BLD_NEW(b, ast_query, 1);
    *query = (ast_query){.kind = AST_QUERY_SELECT, .sql_offset = b->sql_offset, .select = items, .from = from};
    return query;
}

ast_query *ast_new_values(builder *b) {
    ast_query *query = BLD_NEW(b, ast_query, 1);
    *query = (ast_query){.kind = AST_QUERY_VALUES, .sql_offset = b->sql_offset};
    return query;
}

ast_query *ast_under_with(builder *b, const ast_query *with, ast_query *query) {
    if (!with) return query;
    ast_table *inner = ast_new_table(b, AST_TABLE_QUERY);
    inner->query = query;
    ast_query *outer = ast_new_select(b, (ast_expr_list){0}, inner);
    outer->with = with->with;
    return outer;
}
