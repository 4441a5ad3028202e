/* Lambdas and list comprehensions.
 *
 * The parser, not the binder, matches a name with its parameter. So a parameter hides a macro's argument of the same
 * name, but does not capture a name inside such an argument. */
#include "sql/syntax.h"

ast_expr *syn_lambda_parameter(parser *p) {
    for (size_t i = p->lambda_parameters.count; i-- > 0;) {
        if (!slice_equal_nocase(p->lambda_parameters.items[i], p->next->text)) continue;
        ast_expr *e = syn_node(p, AST_NAME, p->next++);
        e->is_lambda_parameter = true;
        LIST_PUSH(p->b, &e->names, p->lambda_parameters.items[i]);
        return e;
    }
    return NULL;
}

static ast_name_list parse_parameters(parser *p) {
    ast_name_list names = {0};
    do {
        if (!syn_is_name(p->next)) syn_fail_expected(p, "the name of a parameter");
        if (names.count == SQL_MAX_DEPTH) syn_fail_too_deep(p);
        for (size_t i = 0; i < names.count; i++)
            if (slice_equal_nocase(names.items[i], p->next->text)) syn_fail_expected(p, "a name not used yet");
        LIST_PUSH(p->b, &names, p->next++->text);
    } while (syn_take(p, ","));
    return names;
}

static ast_expr *parse_body(parser *p, ast_name_list parameters) {
    for (size_t i = 0; i < parameters.count; i++) LIST_PUSH(p->b, &p->lambda_parameters, parameters.items[i]);
    ast_expr *body = syn_expression(p);
    p->lambda_parameters.count -= parameters.count;
    return body;
}

static ast_expr *new_lambda(parser *p, const token *at, ast_name_list parameters, ast_expr *body) {
    ast_expr *lambda = syn_node(p, AST_LAMBDA, at);
    lambda->names = parameters;
    syn_add_arg(p, lambda, body);
    return lambda;
}

static bool starts_lambda(const token *t) {
    if (syn_matches(t, "LAMBDA")) return true;
    if (!syn_matches(t, "(")) return syn_is_name(t) && syn_matches(t + 1, "->");
    do {
        if (!syn_is_name(++t)) return false;
    } while (syn_matches(++t, ","));
    return syn_matches(t, ") ->");
}

ast_expr *syn_lambda(parser *p) {
    const token *start = p->next;
    while (!starts_lambda(start))
        if (!syn_matches(start++, "(")) return NULL;
    ptrdiff_t parenthesis_count = start - p->next;
    p->next = start;
    const char *separator = syn_take(p, "LAMBDA") ? ":" : syn_take(p, "(") ? ") ->" : "->";
    ast_name_list parameters = parse_parameters(p);
    syn_expect(p, separator);
    ast_expr *lambda = syn_span(p, start, new_lambda(p, start, parameters, parse_body(p, parameters)));
    while (parenthesis_count--) syn_expect(p, ")");
    return lambda;
}

/* The FOR that ends a list's first item, or NULL. */
static const token *find_for(const token *t) {
    for (size_t depth = 0; t->kind != TOKEN_END; t++) {
        if (t->kind == TOKEN_WORD && !depth && syn_matches(t, "FOR") && !syn_matches(t - 1, ".")) return t;
        if (t->kind != TOKEN_SYMBOL) continue;
        if (!depth && syn_matches(t, ",|)|]|}")) break;
        depth += syn_matches(t, "(|[|{");
        depth -= syn_matches(t, ")|]|}");
    }
    return NULL;
}

ast_expr *syn_comprehension(parser *p, const token *start) {
    const token *first = p->next, *keyword = find_for(first);
    if (!keyword) return NULL;
    p->next = keyword + 1;
    ast_name_list parameters = parse_parameters(p);
    const token *after_parameters = p->next;
    p->next = first;
    ast_expr *value = parse_body(p, parameters);
    if (p->next != keyword) syn_fail_expected(p, "FOR");
    p->next = after_parameters;
    syn_expect(p, "IN");
    ast_expr *list = syn_expression(p), *condition = syn_take(p, "IF") ? parse_body(p, parameters) : NULL;
    syn_expect(p, "]");
    if (condition && parameters.count > 1) {
        /* Filtering first would change the positions. */
        ast_expr *kept = syn_node(p, AST_CASE, start);
        syn_add_arg(p, kept, condition);
        syn_add_arg(p, kept, syn_call(p, start, "list_value", value, NULL));
        syn_add_arg(p, kept, syn_node(p, AST_NULL, start));
        list = syn_call(p, start, "list_transform", list, new_lambda(p, start, parameters, kept));
        return syn_call(p, start, "flatten", list, NULL);
    }
    if (condition) list = syn_call(p, start, "list_filter", list, new_lambda(p, start, parameters, condition));
    return syn_call(p, start, "list_transform", list, new_lambda(p, start, parameters, value));
}
