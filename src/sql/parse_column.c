/* The columns and constraints of CREATE TABLE and ALTER TABLE. */
#include "sql/syntax_statement.h"

slice syn_stored_expression(parser *p, ast_expr *(*rule)(parser *), const char *clause) {
    const token *start = p->next;
    rule(p);
    for (const token *t = start; t < p->next; t++) {
        p->b->sql_offset = t->sql_offset;
        if (syn_matches(t, "(") && syn_starts_query(t + 1)) bld_fail(p->b, "a subquery is not allowed in %s", clause);
    }
    return syn_text_since(p, start);
}

void syn_add_possible_columns(parser *p, const token *start, ast_name_list *names) {
    for (const token *t = start; t < p->next; t++)
        if (syn_is_name(t) && !syn_matches(t + 1, "(") && !syn_matches(t - 1, ".|::")) LIST_PUSH(p->b, names, t->text);
}

/* `column` is absent for a constraint that stands apart from any column. */
static bool parse_constraint(parser *p, ast_command *c, slice name, slice column) {
    ast_constraint rule = {.sql_offset = p->next->sql_offset, .name = name};
    syn_refuse(p, "REFERENCES|FOREIGN KEY", "a foreign key");
    if (syn_take(p, "CHECK")) {
        syn_expect(p, "(");
        const token *start = p->next;
        if (syn_starts_query(start)) syn_fail_expected(p, "a condition");
        rule.kind = AST_CHECK;
        rule.sql = syn_stored_expression(p, syn_expression, "CHECK");
        syn_add_possible_columns(p, start, &rule.columns);
        syn_expect(p, ")");
    } else {
        rule.kind = syn_at(p, "UNIQUE") ? AST_UNIQUE : AST_PRIMARY_KEY;
        if (!syn_take(p, "UNIQUE|PRIMARY KEY")) return false;
        if (column.data)
            LIST_PUSH(p->b, &rule.columns, column);
        else if (!(rule.columns = syn_column_aliases(p)).count)
            syn_fail_expected(p, "the columns of the key, in parentheses");
    }
    syn_refuse(p, "DEFERRABLE|INITIALLY", "a deferred constraint");
    LIST_PUSH(p->b, &c->constraints, rule);
    return true;
}

static slice parse_constraint_name(parser *p) {
    return syn_take(p, "CONSTRAINT") ? syn_label(p, "the name of the constraint") : (slice){0};
}

bool syn_table_constraint(parser *p, ast_command *c) {
    slice name = parse_constraint_name(p);
    bool is_there = parse_constraint(p, c, name, (slice){0});
    if (name.data && !is_there) syn_fail_expected(p, "PRIMARY KEY, UNIQUE or CHECK");
    return is_there;
}

static bool parse_column_rule(parser *p, ast_command *c, ast_column *column) {
    slice name = parse_constraint_name(p);
    syn_refuse(p, "GENERATED|AS (", "a generated column");
    syn_refuse(p, "COLLATE|USING COMPRESSION", NULL);
    if (syn_take(p, "NOT NULL")) {
        column->is_required = true;
    } else if (!column->default_sql.data && syn_take(p, "DEFAULT")) {
        column->default_sql = syn_stored_expression(p, syn_value_expression, "DEFAULT");
    } else if (!syn_take(p, "NULL") && !parse_constraint(p, c, name, column->name)) {
        if (name.data) syn_fail_expected(p, "a constraint");
        return false;
    }
    return true;
}

void syn_column_definition(parser *p, ast_command *c) {
    if (!syn_is_name(p->next) && p->next->kind != TOKEN_STRING) syn_fail_expected(p, "a column name");
    ast_column column = {p->next->sql_offset, p->next->text};
    p->next++;
    syn_refuse(p, "GENERATED|AS (", "a generated column");
    if (!syn_at(p, ",|)")) column.type = syn_type(p);
    while (parse_column_rule(p, c, &column)) continue;
    LIST_PUSH(p->b, &c->columns, column);
}
