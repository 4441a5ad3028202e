/* Subqueries in expressions. */
#include "sql/syntax.h"

ast_expr *syn_subquery(parser *p, const token *at, ast_kind kind, ast_query *query, ast_expr *left) {
    syn_count_join(p);
    ast_expr *e = kind == AST_ANY ? syn_literal(p, kind, at, "=") : syn_node(p, kind, at);
    e->query = query;
    if (left) syn_add_arg(p, e, left);
    return e;
}

/* In ((SELECT 1) + 2) and ((SELECT 1) UNION (SELECT 2)), only what follows the inner pair tells which is which. */
ast_query *syn_query_or_expression(parser *p, ast_expr **first) {
    ast_query *query;
    if (syn_starts_query(p->next)) {
        query = syn_query(p);
    } else {
        *first = syn_expression(p);
        if ((*first)->kind != AST_SUBQUERY || syn_at(p, ",")) return NULL;
        query = syn_query_modifiers(p, (*first)->query);
    }
    syn_expect(p, ")");
    assert(query);
    return query;
}

static const char *opposite(const char *op) {
    static const char *const pairs[][2] = {{"=", "<>"}, {"<", ">="}, {">", "<="}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(pairs) && strcmp(op, pairs[i][0]) != 0 && strcmp(op, pairs[i][1]) != 0) i++;
    return pairs[i][strcmp(op, pairs[i][0]) == 0];
}

static ast_query *elements_of(parser *p, const token *at, ast_expr *list) {
    syn_expect(p, ")");
    ast_query *query = BLD_NEW(p->b, ast_query, 1);
    query->sql_offset = list->sql_offset;
    LIST_PUSH(p->b, &query->select, syn_call(p, at, "unnest", list, NULL));
    return query;
}

ast_expr *syn_quantified(parser *p, const token *at, const char *op, bool is_all, ast_expr *left) {
    ast_expr *list = NULL;
    ast_query *query = syn_query_or_expression(p, &list);
    ast_expr *any = syn_subquery(p, at, AST_ANY, query ? query : elements_of(p, at, list), left);
    any->text = slice_of(is_all ? opposite(op) : op);
    return is_all ? syn_call(p, at, "not", any, NULL) : any;
}

/* Patterns that are written out need no join, and are each compiled once. */
static ast_expr *any_of_patterns(parser *p, const token *at, ast_expr *left, ast_expr *first) {
    bool is_list = first->kind == AST_CALL && slice_is(first->text, "list_value") && first->args.count;
    if (!is_list && first->kind != AST_STRING && !syn_at(p, ","))
        return syn_subquery(p, at, AST_ANY, elements_of(p, at, first), left);
    ast_expr *any = syn_node(p, AST_ANY_OF, at);
    syn_add_arg(p, any, left);
    for (size_t i = 0; i < (is_list ? first->args.count : 1); i++)
        syn_add_arg(p, any, is_list ? first->args.items[i] : first);
    while (syn_more_items(p)) syn_add_arg(p, any, syn_expression(p));
    syn_end_list(p, ")");
    return any;
}

ast_expr *syn_quantified_pattern(parser *p, const token *at, const char *op, bool is_all, ast_expr *left) {
    ast_expr *first = NULL;
    ast_query *query = syn_query_or_expression(p, &first);
    ast_expr *any = query ? syn_subquery(p, at, AST_ANY, query, left) : any_of_patterns(p, at, left, first);
    any->text = slice_of(op);
    any->is_negated = is_all;
    return is_all ? syn_call(p, at, "not", any, NULL) : any;
}
