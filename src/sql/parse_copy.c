/* COPY ... TO. */
#include "sql/syntax.h"

/* In an option a bare word is text, even if it is a keyword elsewhere; so is the star of FORCE_QUOTE. */
static ast_expr *parse_option_item(parser *p) {
    const token *start = p->next;
    bool is_word = (syn_is_label(start) || syn_at(p, "*")) && syn_matches(start + 1, ",|)");
    if (!is_word) return syn_expression(p);
    ast_expr *word = syn_node(p, AST_STRING, p->next++);
    word->text = start->text;
    return word;
}

static ast_expr *parse_option_value(parser *p) {
    const token *start = p->next;
    if (syn_at(p, ",|)")) return syn_literal(p, AST_BOOLEAN, start - 1, "true");
    if (!syn_take(p, "(")) return parse_option_item(p);
    ast_expr *list = syn_call(p, start, "list_value", NULL, NULL);
    do {
        syn_add_arg(p, list, parse_option_item(p));
    } while (syn_more_items(p));
    syn_end_list(p, ")");
    return list->args.count == 1 ? list->args.items[0] : syn_span(p, start, list);
}

static ast_expr_list parse_options(parser *p) {
    ast_expr_list options = {0};
    if (!syn_take(p, "WITH") && !syn_at(p, "(")) {
        if (p->next->kind == TOKEN_WORD) syn_fail_expected(p, "options in parentheses, as in (FORMAT csv, HEADER)");
        return options;
    }
    syn_expect(p, "(");
    do {
        slice name = syn_label(p, "the name of an option");
        syn_take(p, "=");
        ast_expr *value = parse_option_value(p);
        value->alias = name;
        LIST_PUSH(p->b, &options, value);
    } while (syn_more_items(p));
    syn_end_list(p, ")");
    return options;
}

static ast_expr *parse_path(parser *p) {
    const token *start = p->next;
    if (syn_take(p, "STDOUT")) return syn_literal(p, AST_STRING, start, "-");
    if (start->kind == TOKEN_PARAMETER) return syn_parameter(p);
    if (syn_take(p, "(")) {
        ast_expr *computed = syn_expression(p);
        syn_expect(p, ")");
        return computed;
    }
    if (start->kind != TOKEN_STRING && start->kind != TOKEN_QUOTED_NAME)
        syn_fail_expected(p, "a path in single quotes");
    ast_expr *path = syn_node(p, AST_STRING, p->next++);
    path->text = start->text;
    return path;
}

void syn_copy(parser *p, ast_statement *statement) {
    statement->query = syn_at(p, "(") ? syn_parenthesized_query(p) : syn_query_over(p, syn_table(p));
    syn_refuse(p, "FROM", "COPY ... FROM");
    syn_expect(p, "TO");
    statement->target = BLD_NEW(p->b, ast_target, 1);
    statement->target->kind = AST_TARGET_FILES;
    statement->target->path = parse_path(p);
    statement->target->options = parse_options(p);
}
