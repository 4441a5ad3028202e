/* Stars, and the other ways to name several columns at once. */
#include "sql/ast_clause.h"
#include "sql/syntax.h"

static ast_star *extras_of(parser *p, ast_expr *star) {
    if (!star->star) star->star = BLD_NEW(p->b, ast_star, 1);
    return star->star;
}

static ast_expr *parse_column_name(parser *p) {
    ast_expr *name = syn_node(p, AST_NAME, p->next);
    do {
        LIST_PUSH(p->b, &name->names, syn_label(p, "a column name"));
    } while (syn_take(p, "."));
    return name;
}

static void parse_excluded(parser *p, ast_expr *star) {
    ast_expr *name = parse_column_name(p);
    if (name->names.count == 1)
        LIST_PUSH(p->b, &star->excluded, name->names.items[0]);
    else
        LIST_PUSH(p->b, &extras_of(p, star)->excluded, name);
}

static ast_expr *parse_new_name(parser *p, ast_expr *e) {
    syn_expect(p, "AS");
    e->alias = syn_label(p, "a column name");
    return e;
}

static void parse_replaced(parser *p, ast_expr *star) { syn_add_arg(p, star, parse_new_name(p, syn_expression(p))); }

static void parse_renamed(parser *p, ast_expr *star) {
    LIST_PUSH(p->b, &extras_of(p, star)->renamed, parse_new_name(p, parse_column_name(p)));
}

/* One item, or several in parentheses. */
static void parse_items(parser *p, ast_expr *star, void (*parse_item)(parser *, ast_expr *)) {
    bool is_list = syn_take(p, "(");
    do {
        parse_item(p, star);
    } while (is_list && syn_more_items(p));
    if (is_list) syn_end_list(p, ")");
}

static ast_expr *new_columns(parser *p, const token *at, ast_expr *star) {
    ast_expr *columns = syn_node(p, AST_COLUMNS, at);
    syn_add_arg(p, columns, star);
    return columns;
}

/* `* LIKE 'a%'` is COLUMNS(lambda name: name LIKE 'a%'). */
static ast_expr *parse_pattern(parser *p, ast_expr *star) {
    const token *at = p->next;
    if (star->args.count || (star->star && star->star->renamed.count))
        syn_fail_unsupported(p, "a pattern after REPLACE or RENAME");
    ast_expr *lambda = syn_node(p, AST_LAMBDA, at), *name = syn_node(p, AST_NAME, at);
    LIST_PUSH(p->b, &lambda->names, at->text);
    name->names = lambda->names;
    name->is_lambda_parameter = true;
    ast_expr *test = syn_operation_on(p, name), *columns = new_columns(p, at, star);
    syn_add_arg(p, lambda, test);
    if (syn_matches(at, "SIMILAR|~") && test->kind == AST_CALL && test->args.count == 2)
        syn_add_arg(p, columns, test->args.items[1]);
    syn_add_arg(p, columns, lambda);
    return columns;
}

static ast_expr *new_unpack(parser *p, const token *at, ast_expr *value) {
    ast_expr *unpack = syn_node(p, AST_UNPACK, at);
    syn_add_arg(p, unpack, value);
    return unpack;
}

ast_expr *syn_star(parser *p, ast_expr *owner) {
    const token *at = p->next - 1;
    if (!owner && syn_take(p, "COLUMNS (")) return new_unpack(p, at, syn_span(p, at + 1, syn_columns(p, at + 1)));
    bool is_named = owner && owner->kind == AST_NAME && !owner->is_lambda_parameter;
    ast_expr *star = is_named ? owner : syn_node(p, AST_STAR, at);
    star->kind = AST_STAR;
    if (owner && !is_named) {
        extras_of(p, star)->record = owner;
        syn_adopt(p, star, owner);
    }
    bool is_except_clause = syn_at(p, "EXCEPT (") && syn_is_name(p->next + 2) && !syn_starts_query(p->next + 2);
    if (syn_take(p, is_except_clause ? "EXCEPT" : "EXCLUDE")) parse_items(p, star, parse_excluded);
    if (syn_take(p, "REPLACE")) parse_items(p, star, parse_replaced);
    if (syn_take(p, "RENAME")) parse_items(p, star, parse_renamed);
    bool has_pattern = syn_matches(p->next + syn_at(p, "NOT"), "LIKE|ILIKE|GLOB|SIMILAR TO|~|!~|~~|!~~|~~*|!~~*|~~~");
    return has_pattern ? parse_pattern(p, star) : star;
}

ast_expr *syn_columns(parser *p, const token *at) {
    ast_expr *choice = syn_lambda(p);
    if (!choice) choice = syn_expression(p);
    syn_expect(p, ")");
    if (choice->kind == AST_COLUMNS) return choice;
    ast_expr *columns = new_columns(p, at, choice->kind == AST_STAR ? choice : syn_node(p, AST_STAR, at));
    if (choice->kind != AST_STAR) syn_add_arg(p, columns, choice);
    return columns;
}

ast_expr *syn_unpack(parser *p, const token *at) {
    ast_expr *value = syn_expression(p);
    syn_expect(p, ")");
    return new_unpack(p, at, value);
}

ast_expr *syn_position(parser *p, const token *at) {
    if (p->next->kind != TOKEN_NUMBER) syn_fail_expected(p, "the number of a column");
    ast_expr *position = syn_node(p, AST_POSITION, at);
    position->text = p->next++->text;
    return position;
}
