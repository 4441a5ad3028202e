/* PREPARE, EXECUTE and DEALLOCATE. A connection keeps each statement's text, apart from any transaction. */
#include "engine/command.h"
#include "engine/prepared.h"
#include "sql/parser.h"

static const definition *find_statement(const fletch_connection *conn, slice name) {
    const catalog_entry *entry = snapshot_find(conn->named_statements, OBJECT_STATEMENT, SLICE(""), name);
    return entry ? entry->definition : NULL;
}

void start_prepare(builder *b, const command *c) {
    const definition *d =
        definition_new(b, &(definition){.kind = OBJECT_STATEMENT, .name = c->ast->new_name, .sql = c->ast->sql});
    bld_check(b, snapshot_put(&c->tables->conn->named_statements, (catalog_entry){d}, b->env->budget, b->err));
}

void start_deallocate(builder *b, const command *c) {
    const definition *d = find_statement(c->tables->conn, c->ast->new_name);
    if (d) bld_check(b, snapshot_remove(&c->tables->conn->named_statements, d, b->env->budget, b->err));
}

static size_t place_of_argument(builder *b, ast_name_list parameters, const ast_expr *arg, size_t position) {
    for (size_t i = 0; arg->alias.data && i < parameters.count; i++)
        if (slice_equal_nocase(parameters.items[i], arg->alias)) return i;
    if (arg->alias.data) bld_fail(b, "the statement has no parameter named \"%s\"", EXCERPT(arg->alias));
    return position;
}

static void release_evaluator(void *ev) { eval_release(ev); }

static const batch *bind_arguments(builder *b, ast_name_list parameters, ast_expr_list args) {
    if (args.count != parameters.count)
        bld_fail(b, "the statement has %zu parameter%s, but was given %zu", parameters.count,
                 parameters.count == 1 ? "" : "s", args.count);
    batch *row = BLD_NEW(b, batch, 1);
    *row = (batch){1, args.count, BLD_NEW(b, vec, args.count)};
    evaluator *ev = BLD_NEW(b, evaluator, 1);
    *ev = eval_start(b->env);
    bld_own(b, release_evaluator, ev);
    for (size_t i = 0; i < args.count; i++) {
        vec *slot = &row->columns[place_of_argument(b, parameters, args.items[i], i)];
        if (slot->type) bld_fail(b, "a parameter is given twice");
        bld_check(b,
                  eval_expr(ev, bind_row_expression(b, args.items[i], NULL, 0, "EXECUTE"), &(batch){1}, slot, b->err));
    }
    return row;
}

const ast_statement *resolve_execute(builder *b, const fletch_connection *conn, const ast_statement *execute) {
    const ast_command *ast = execute->command;
    const definition *d = find_statement(conn, ast->new_name);
    b->sql_offset = ast->sql_offset;
    if (!d) bld_fail(b, "there is no prepared statement named \"%s\"", EXCERPT(ast->new_name));
    ast_statement *named = sql_parse_kept_statement(b, d->sql);
    b->env->parameters = bind_arguments(b, named->parameters, ast->values);
    if (execute->kind == AST_STATEMENT_QUERY) return named;
    if (!named->query && !(named->command && ast_command_writes_rows(named->command)))
        bld_fail(b, "this statement has no plan for EXPLAIN to show");
    named->kind = execute->kind;
    named->explains_as_json = execute->explains_as_json;
    return named;
}

static bool returns_rows(const ast_statement *ast) {
    if (ast->kind != AST_STATEMENT_QUERY) return ast->kind != AST_STATEMENT_SET;
    return ast->command ? ast->command->returning.count : !ast->target;
}

typedef struct {
    const definition *named;
    bool returns_rows;
} row_question;

static void ask_named_statement(builder *b, void *context) {
    row_question *question = context;
    question->returns_rows = returns_rows(sql_parse_kept_statement(b, question->named->sql));
}

/* In doubt it says yes, since a count can be read as a row, but rows not as a count. */
bool prepared_returns_rows(const prepared *p) {
    const ast_command *c = p->ast->command;
    if (!c || c->kind != AST_EXECUTE || p->ast->kind != AST_STATEMENT_QUERY) return returns_rows(p->ast);
    fletch_error ignored;
    if (connection_check(p->conn, &ignored) != FLETCH_OK) return true;
    row_question question = {find_statement(p->conn, c->new_name), true};
    query_env env = connection_env(p->conn);
    if (question.named) bld_run_in_scratch(&env, ask_named_statement, &question, &ignored);
    return question.returns_rows;
}
