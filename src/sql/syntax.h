/* What the files of the parser share: the cursor over the tokens, the wording of errors, and the grammar's rules.
 *
 * A `pattern` lists phrases between bars, each of keywords and symbols between spaces: "NOT IN|IN". The first phrase
 * that the tokens spell, in any case, is the match. The parser looks ahead but never backtracks. */
#pragma once

#include "sql/lexer.h"
#include "sql/parser.h"

typedef struct {
    builder *b;
    const token *first, *next;
    const token *bare_alias; /* The latest alias without AS, which may really be a misspelled keyword. */
    uint32_t depth;          /* Of the rules that are running. */
    uint32_t join_count;
    LIST_OF(ast_with *) withs; /* Those that can be named here, the innermost last. */
    ast_name_list parameters;
    slice home_schema; /* These two are as in sql_setting. */
    ast_expr_list macro_arguments;
    /* Of the lambdas around the next token, the innermost last. */
    ast_name_list lambda_parameters;
    size_t node_count;     /* As the binder will visit them: a node with two parents counts twice. */
    size_t repeated_count; /* The part of that which comes from having several parents. */
} parser;

/* ---- Tokens (syntax.c) ---- */

/* The token `count` places ahead, or the end. */
const token *syn_peek(const parser *p, size_t count);
/* Whether the tokens from `t` on match. */
bool syn_matches(const token *t, const char *pattern);
static inline bool syn_at(const parser *p, const char *pattern) { return syn_matches(p->next, pattern); }
/* Moves past a match, if there is one. */
bool syn_take(parser *p, const char *pattern);
/* Moves past `phrase`, or fails. */
void syn_expect(parser *p, const char *phrase);
/* Moves past a comma, and says whether an item follows it: a list may end in one. */
bool syn_more_items(parser *p);
/* The same for a list without brackets, which ends at the next clause. */
bool syn_more_in_clause(parser *p);
/* Moves past the bracket that ends a list. */
void syn_end_list(parser *p, const char *bracket);

/* A name of a column or table; and a name where no keyword could stand, which is any word. */
static inline bool syn_is_name(const token *t) {
    return t->kind == TOKEN_QUOTED_NAME || (t->kind == TOKEN_WORD && t->word == WORD_FREE);
}
static inline bool syn_is_label(const token *t) { return t->kind == TOKEN_QUOTED_NAME || t->kind == TOKEN_WORD; }
/* Takes any word, quoted name or string. `what` is for the error. */
slice syn_label(parser *p, const char *what);
/* "name:" before an item, and "[AS] name" after it. Both return an absent slice if there is none. */
slice syn_prefix_alias(parser *p);
slice syn_alias(parser *p);
/* "(a, b)", if it is there. */
ast_name_list syn_column_aliases(parser *p);

/* ---- Errors (syntax.c). They point at the next token. ---- */

COLD _Noreturn void syn_fail_expected(parser *p, const char *what);
COLD _Noreturn void syn_fail_unsupported(parser *p, const char *what);
COLD _Noreturn void syn_fail_too_deep(parser *p);
/* If the tokens match, fails because `what` is not supported yet; or the matching phrase, if `what` is NULL. */
void syn_refuse(parser *p, const char *pattern, const char *what);

/* A join, a set operation or a subquery puts all that came before it one level down in the plan, so these are counted
 * over the whole statement. */
static inline void syn_count_join(parser *p) {
    if (++p->join_count > SQL_MAX_DEPTH) syn_fail_too_deep(p);
}
/* Every cycle of rules passes through this pair. */
static inline void syn_enter(parser *p) {
    if (++p->depth > SQL_MAX_DEPTH) syn_fail_too_deep(p);
}
static inline void syn_leave(parser *p) { p->depth--; }

/* ---- Nodes (syntax.c) ---- */

/* A leaf made of the token `at`, which is also where errors about it point. */
ast_expr *syn_node(parser *p, ast_kind kind, const token *at);
/* A leaf with this text, which was not written but is implied by `at`. */
ast_expr *syn_literal(parser *p, ast_kind kind, const token *at, const char *text);
/* Appends an argument, and keeps `depth` right. */
void syn_add_arg(parser *p, ast_expr *parent, ast_expr *arg);
/* Accounts for a child that is not an argument. */
void syn_adopt(parser *p, ast_expr *parent, const ast_expr *child);
/* A call of `name`, with those of `first` and `second` that are not NULL. */
ast_expr *syn_call(parser *p, const token *at, const char *name, ast_expr *first, ast_expr *second);
ast_expr *syn_cast(parser *p, const token *at, ast_expr *value, ast_type *to);
ast_type *syn_plain_type(parser *p, const token *at, const char *name);
/* Makes the tokens from `start` up to the next one the source of `e`, and returns `e`. */
ast_expr *syn_span(const parser *p, const token *start, ast_expr *e);

/* ---- Rules ---- */

/* parse_operator.c */
ast_expr *syn_expression(parser *p);
/* An expression that stops before a comparison, IN, LIKE, IS and the logical operators. */
ast_expr *syn_value_expression(parser *p);
/* Applies the operator that is next to `left`. */
ast_expr *syn_operation_on(parser *p, ast_expr *left);
/* One or more expressions and the closing bracket, as arguments of `parent`. */
void syn_expression_list(parser *p, ast_expr *parent, const char *bracket);

/* parse_operand.c: a literal, name, call or bracketed form, with the fields, subscripts and casts that follow it. */
ast_expr *syn_operand(parser *p);

/* parse_call.c. The next tokens are a name and an opening parenthesis. `receiver` is the a of a.f(b), or NULL. */
ast_expr *syn_function_call(parser *p, ast_expr *receiver);
/* After the arguments: takes that clause if it is there, and turns an ordered quantile or mode into a plain call. */
void syn_within_group(parser *p, const token *name, ast_expr *call);
ast_expr *syn_table_function_call(parser *p);

/* parser.c. Each takes nothing and gives NULL unless it is next: a parameter of the macro that is being expanded; and
 * SHOW TABLES or the like. */
ast_expr *syn_macro_argument(parser *p);
ast_query *syn_show(parser *p);

/* parse_subquery.c. The first two are called after the opening parenthesis, and take the closing one. */
/* A subquery, or NULL after the first expression of anything else, which is put in `*first`. */
ast_query *syn_query_or_expression(parser *p, ast_expr **first);
/* `left op ANY (...)`, or ALL. */
ast_expr *syn_quantified(parser *p, const token *at, const char *op, bool is_all, ast_expr *left);
/* `left op ANY (...)` for an operator that is no comparison, such as LIKE. */
ast_expr *syn_quantified_pattern(parser *p, const token *at, const char *op, bool is_all, ast_expr *left);
/* `left` is NULL but for AST_ANY, which is then an IN. */
ast_expr *syn_subquery(parser *p, const token *at, ast_kind kind, ast_query *query, ast_expr *left);

/* parse_lambda.c. Each takes nothing and gives NULL unless it is next. */
/* `lambda x, i: body`, `x -> body` or `(x, i) -> body`, where a JSON path cannot be meant. */
ast_expr *syn_lambda(parser *p);
ast_expr *syn_lambda_parameter(parser *p);
/* What follows the bracket of `[value FOR x IN list IF condition]`. */
ast_expr *syn_comprehension(parser *p, const token *start);

/* parse_window.c. These take OVER, and the WINDOW and QUALIFY clauses, if they are there. */
void syn_over(parser *p, ast_expr *call);
void syn_window_clauses(parser *p, ast_query *query);

/* parse_collation.c. The first follows COLLATE. The others put it into effect, in a comparison or in a key. */
ast_expr *syn_collate(parser *p, const token *at, ast_expr *value);
ast_expr *syn_apply_collation(parser *p, ast_expr *call);
ast_expr *syn_collation_key(parser *p, ast_expr *value);

/* parse_star.c. Each is called with its first symbol, or its name and parenthesis, taken. `owner` may be NULL. */
ast_expr *syn_star(parser *p, ast_expr *owner);
ast_expr *syn_columns(parser *p, const token *at);
ast_expr *syn_unpack(parser *p, const token *at);
ast_expr *syn_position(parser *p, const token *at);

/* parse_group.c: what follows GROUP BY. */
void syn_group_by(parser *p, ast_query *query);

/* parse_pivot.c. PIVOT or UNPIVOT is next. */
ast_query *syn_pivot_statement(parser *p);
ast_table *syn_pivot_clause(parser *p, ast_table *source);

/* parse_sample.c */
struct ast_sample *syn_sample(parser *p);

/* parse_parameter.c */
ast_expr *syn_parameter(parser *p);

/* parse_set.c: what follows SET, RESET or PRAGMA, which has been taken. */
void syn_set(parser *p, ast_statement *statement);

/* parse_type.c */
ast_type *syn_type(parser *p);
/* Whether the next tokens are a type and a string, as in DATE '2026-01-02'. */
bool syn_at_typed_literal(const parser *p);

/* parse_query.c */
bool syn_starts_query(const token *t);
ast_query *syn_query(parser *p);
ast_query *syn_parenthesized_query(parser *p);
/* SELECT * FROM table */
ast_query *syn_query_over(parser *p, ast_table *table);
ast_query *syn_values(parser *p);
/* An expression and its alias, if it has one. */
ast_expr *syn_select_item(parser *p);
/* Takes a WITH clause, whose queries can be named until syn_end_with gives them to `query`. Returns how many it has. */
size_t syn_with_clause(parser *p);
ast_query *syn_end_with(parser *p, size_t count, ast_query *query);

/* Applies the set operations, ORDER BY and LIMIT that follow `query`, if any do. */
ast_query *syn_query_modifiers(parser *p, ast_query *query);
/* What follows ORDER BY. */
ast_order_list syn_order_list(parser *p);

/* parse_table.c: what follows FROM, and one table of it without an alias. */
ast_table *syn_from(parser *p);
ast_table *syn_table(parser *p);
ast_table *syn_query_as_table(parser *p, ast_query *query);

/* parse_copy.c: what follows COPY. */
void syn_copy(parser *p, ast_statement *statement);
