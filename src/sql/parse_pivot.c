/* PIVOT and UNPIVOT, as statements of their own and as the standard's clauses after a table. */
#include "sql/ast_build.h"
#include "sql/ast_clause.h"
#include "sql/syntax.h"

static ast_table *new_pivot(parser *p, const token *at, ast_table *source) {
    syn_count_join(p);
    p->b->sql_offset = at->sql_offset;
    ast_table *table = ast_new_table(p->b, syn_matches(at, "PIVOT|PIVOT_WIDER") ? AST_TABLE_PIVOT : AST_TABLE_UNPIVOT);
    table->left = source;
    table->pivot = BLD_NEW(p->b, ast_pivot, 1);
    return table;
}

static ast_expr_list parse_aliased_list(parser *p) {
    ast_expr_list items = {0};
    do {
        LIST_PUSH(p->b, &items, syn_select_item(p));
    } while (syn_more_in_clause(p));
    return items;
}

static ast_expr_list parse_values(parser *p) {
    ast_expr_list values = parse_aliased_list(p);
    syn_end_list(p, ")");
    return values;
}

static void parse_column(parser *p, ast_pivot *pivot, bool needs_values) {
    ast_expr **keys = BLD_NEW(p->b, ast_expr *, 1);
    *keys = syn_value_expression(p);
    ast_pivot_column column = {ast_row_items(keys)};
    if (needs_values || syn_at(p, "IN")) {
        syn_expect(p, "IN");
        if (syn_at(p, "(") && syn_starts_query(p->next + 1)) {
            column.query = syn_parenthesized_query(p);
        } else {
            syn_expect(p, "(");
            column.values = parse_values(p);
        }
    }
    LIST_PUSH(p->b, &pivot->columns, column);
}

static void parse_groups(parser *p, ast_pivot *pivot) {
    if (syn_take(p, "GROUP BY")) pivot->groups = parse_aliased_list(p);
}

static void parse_pivot_statement(parser *p, ast_pivot *pivot) {
    for (bool has_column = syn_take(p, "ON"); has_column; has_column = syn_more_in_clause(p) && !syn_at(p, "USING"))
        parse_column(p, pivot, false);
    if (syn_take(p, "USING")) pivot->aggregates = parse_aliased_list(p);
    parse_groups(p, pivot);
}

static void parse_pivot_clause(parser *p, ast_pivot *pivot) {
    syn_expect(p, "(");
    pivot->aggregates = parse_aliased_list(p);
    syn_expect(p, "FOR");
    do {
        parse_column(p, pivot, true);
    } while (!syn_at(p, "GROUP|)"));
    parse_groups(p, pivot);
    syn_expect(p, ")");
}

static ast_name_list parse_value_names(parser *p, bool may_be_bare_list) {
    if (syn_at(p, "(")) return syn_column_aliases(p);
    ast_name_list names = {0};
    do {
        LIST_PUSH(p->b, &names, syn_label(p, "a name for the values"));
    } while (may_be_bare_list && syn_more_in_clause(p));
    return names;
}

static void parse_unpivot_statement(parser *p, ast_pivot *pivot) {
    syn_expect(p, "ON");
    pivot->entries = parse_aliased_list(p);
    pivot->name = SLICE("name");
    LIST_PUSH(p->b, &pivot->value_names, SLICE("value"));
    if (!syn_take(p, "INTO")) return;
    syn_expect(p, "NAME");
    pivot->name = syn_label(p, "a column name");
    if (!syn_take(p, "VALUE|VALUES")) syn_fail_expected(p, "VALUE");
    pivot->value_names = parse_value_names(p, true);
}

static void parse_unpivot_clause(parser *p, ast_pivot *pivot) {
    pivot->includes_nulls = syn_at(p, "INCLUDE");
    syn_take(p, "INCLUDE NULLS|EXCLUDE NULLS");
    syn_expect(p, "(");
    pivot->value_names = parse_value_names(p, false);
    syn_expect(p, "FOR");
    bool is_parenthesized = syn_take(p, "(");
    pivot->name = syn_label(p, "a column name");
    if (is_parenthesized) syn_expect(p, ")");
    syn_expect(p, "IN");
    syn_expect(p, "(");
    pivot->entries = parse_values(p);
    syn_expect(p, ")");
}

ast_query *syn_pivot_statement(parser *p) {
    const token *at = p->next++;
    ast_table *table = new_pivot(p, at, syn_from(p));
    (table->kind == AST_TABLE_PIVOT ? parse_pivot_statement : parse_unpivot_statement)(p, table->pivot);
    return syn_query_over(p, table);
}

ast_table *syn_pivot_clause(parser *p, ast_table *source) {
    ast_table *table = new_pivot(p, p->next++, source);
    (table->kind == AST_TABLE_PIVOT ? parse_pivot_clause : parse_unpivot_clause)(p, table->pivot);
    return table;
}
