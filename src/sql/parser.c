/* Statements, and the parser's entry points. */
#include "sql/syntax.h"

static parser start_parser(builder *b, slice text, bool is_embedded) {
    const token *tokens = sql_tokenize(b, text, is_embedded);
    return (parser){.b = b, .first = tokens, .next = tokens};
}

static ast_statement_kind parse_explain(parser *p) {
    if (!syn_take(p, "EXPLAIN")) return AST_STATEMENT_QUERY;
    if (syn_take(p, "ANALYZE|ANALYSE|( ANALYZE )")) return AST_STATEMENT_EXPLAIN_ANALYZE;
    syn_refuse(p, "( FORMAT|( ANALYZE", "EXPLAIN with options");
    return AST_STATEMENT_EXPLAIN;
}

ast_statement *sql_parse_statement(builder *b, slice sql) {
    parser p = start_parser(b, sql, false);
    ast_statement *statement = BLD_NEW(b, ast_statement, 1);
    statement->kind = parse_explain(&p);
    syn_refuse(&p,
               "CREATE|DROP|ALTER|TRUNCATE|CALL|BEGIN|START|COMMIT|ROLLBACK|ABORT|ATTACH|DETACH|"
               "USE|PREPARE|EXECUTE|DEALLOCATE|INSTALL|LOAD|EXPORT|IMPORT|CHECKPOINT|VACUUM|ANALYZE|COMMENT",
               NULL);
    if (syn_take(&p, "COPY"))
        syn_copy(&p, statement);
    else if (statement->kind == AST_STATEMENT_QUERY && syn_take(&p, "SET|RESET|PRAGMA"))
        syn_set(&p, statement);
    else
        statement->query = syn_query(&p);
    statement->parameters = p.parameters;
    bool is_closed = false;
    while (syn_take(&p, ";")) is_closed = true;
    if (p.next->kind != TOKEN_END)
        syn_fail_expected(&p, is_closed ? "only one statement" : "the next clause or the end of the statement");
    return statement;
}

ast_type *sql_parse_type(builder *b, slice text) {
    parser p = start_parser(b, text, true);
    ast_type *t = syn_type(&p);
    if (p.next->kind != TOKEN_END) syn_fail_expected(&p, "the end of the type");
    return t;
}
