/* The FROM clause. */
#include "sql/syntax.h"

static ast_table *new_table(parser *p, ast_table_kind kind, int32_t sql_offset) {
    ast_table *table = BLD_NEW(p->b, ast_table, 1);
    table->kind = kind;
    table->sql_offset = sql_offset;
    return table;
}

ast_table *syn_query_as_table(parser *p, ast_query *query) {
    ast_table *table = new_table(p, AST_TABLE_QUERY, query->sql_offset);
    table->query = query;
    return table;
}

/* After two opening parentheses, only what follows the inner pair tells a query from a join. */
static ast_table *parse_parenthesized(parser *p) {
    syn_enter(p);
    ast_table *table = syn_starts_query(p->next) ? syn_query_as_table(p, syn_query(p)) : syn_from(p);
    if (table->kind == AST_TABLE_QUERY && !table->alias.data && !table->sample)
        table->query = syn_query_modifiers(p, table->query);
    syn_expect(p, ")");
    syn_leave(p);
    return table;
}

static void refuse_unquoted_path(parser *p) {
    if (!syn_at(p, "/|-|*|**|.|~|: //")) return;
    p->b->sql_offset = p->next->sql_offset;
    bld_fail_hint(p->b, "write a path in single quotes: FROM 'logs/*.jsonl'",
                  "syntax error at \"%.*s\": expected a table", SLICE_ARG(p->next->source));
}

static ast_table *parse_named(parser *p) {
    refuse_unquoted_path(p);
    if (!syn_is_name(p->next)) syn_fail_expected(p, "a table, a file name in quotes or a subquery");
    ast_table *table = new_table(p, AST_TABLE_NAME, p->next->sql_offset);
    table->home_schema = p->home_schema;
    LIST_PUSH(p->b, &table->names, p->next++->text);
    while (syn_at(p, ".") && syn_is_label(p->next + 1)) {
        LIST_PUSH(p->b, &table->names, p->next[1].text);
        p->next += 2;
    }
    refuse_unquoted_path(p);
    for (size_t i = p->withs.count; table->names.count == 1 && i-- > 0;) {
        if (!slice_equal_nocase(p->withs.items[i]->name, table->names.items[0])) continue;
        p->withs.items[i]->use_count++;
        break;
    }
    return table;
}

ast_table *syn_table(parser *p) {
    syn_take(p, "LATERAL"); /* Any table may use the columns of those to its left. */
    const token *start = p->next;
    if (syn_take(p, "(")) return parse_parenthesized(p);
    if (syn_at(p, "VALUES (")) return syn_query_as_table(p, syn_values(p));

    bool is_path = start->kind == TOKEN_STRING || start->kind == TOKEN_PARAMETER || syn_at(p, "[");
    bool is_function = syn_is_label(start) && start->word != WORD_RESERVED && syn_matches(start + 1, "(");
    if (!is_path && !is_function) return parse_named(p);
    ast_table *table = new_table(p, is_path ? AST_TABLE_PATH : AST_TABLE_FUNCTION, start->sql_offset);
    table->call = is_path ? syn_operand(p) : syn_table_function_call(p);
    if (is_function && syn_matches(start, "JSON_EACH|JSON_TREE")) {
        /* These make a list of rows, whose fields are the columns. */
        ast_expr *depth = syn_literal(p, AST_NUMBER, start, "2");
        depth->alias = SLICE("max_depth");
        table->alias = start->text;
        table->call = syn_span(p, start, syn_call(p, start, "unnest", table->call, depth));
    }
    table->has_ordinality = is_function && syn_take(p, "WITH ORDINALITY");
    return table;
}

/* `alias` is the one that came before the table, if any did. */
static ast_table *parse_suffixes(parser *p, ast_table *table, slice alias) {
    if (!alias.data) alias = syn_alias(p);
    if (alias.data) {
        table->alias = alias;
        if (syn_at(p, "(")) table->column_aliases = syn_column_aliases(p);
    }
    if (!table->sample && syn_take(p, "TABLESAMPLE")) table->sample = syn_sample(p);
    return syn_at(p, "PIVOT|UNPIVOT") ? parse_suffixes(p, syn_pivot_clause(p, table), (slice){0}) : table;
}

static ast_table *parse_aliased_table(parser *p) {
    slice alias = syn_prefix_alias(p);
    if (!alias.data && p->next->kind == TOKEN_STRING && syn_matches(p->next + 1, ":")) {
        alias = p->next->text;
        p->next += 2;
    }
    return parse_suffixes(p, syn_table(p), alias);
}

static ast_table *new_join(parser *p, const token *at, ast_table *left) {
    syn_count_join(p);
    ast_table *join = new_table(p, AST_TABLE_JOIN, at->sql_offset);
    join->left = left;
    return join;
}

static ast_join_kind parse_join_kind(parser *p) {
    if (syn_take(p, "LEFT OUTER|LEFT")) return AST_JOIN_LEFT;
    if (syn_take(p, "RIGHT OUTER|RIGHT")) return AST_JOIN_RIGHT;
    if (syn_take(p, "FULL OUTER|FULL")) return AST_JOIN_FULL;
    if (syn_take(p, "SEMI")) return AST_JOIN_SEMI;
    if (syn_take(p, "ANTI")) return AST_JOIN_ANTI;
    syn_take(p, "INNER");
    return AST_JOIN_INNER;
}

static ast_table *parse_joins(parser *p, ast_table *table);

static void parse_join_condition(parser *p, ast_table *join) {
    join->right = parse_joins(p, join->right); /* As in a JOIN b JOIN c ON x ON y. */
    if (syn_take(p, "ON"))
        join->on = syn_expression(p);
    else if (syn_at(p, "USING (") && syn_take(p, "USING"))
        join->using = syn_column_aliases(p);
    else
        syn_fail_expected(p, "ON or USING");
}

static ast_table *parse_joins(parser *p, ast_table *table) {
    while (syn_at(p, "JOIN|CROSS|INNER|LEFT|RIGHT|FULL|NATURAL|SEMI|ANTI|ASOF|POSITIONAL")) {
        table = new_join(p, p->next, table);
        table->is_positional = syn_at(p, "POSITIONAL");
        bool is_cross = syn_take(p, "CROSS|POSITIONAL");
        table->is_natural = !is_cross && syn_take(p, "NATURAL");
        table->is_asof = !is_cross && syn_take(p, "ASOF");
        if (!is_cross) table->join = parse_join_kind(p);
        syn_expect(p, "JOIN");
        table->right = parse_aliased_table(p);
        if (!is_cross && !table->is_natural) parse_join_condition(p, table);
        if (syn_at(p, "PIVOT|UNPIVOT")) table = parse_suffixes(p, table, (slice){0});
    }
    return table;
}

ast_table *syn_from(parser *p) {
    ast_table *table = parse_joins(p, parse_aliased_table(p));
    for (const token *at = p->next; syn_more_in_clause(p); at = p->next) {
        table = new_join(p, at, table);
        table->right = parse_joins(p, parse_aliased_table(p));
    }
    return table;
}
