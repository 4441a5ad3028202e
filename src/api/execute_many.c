/* Running a prepared statement for each row of a stream. */
#include "engine/statement.h"
#include "sql/ast_build.h"
#include "sql/ast_statement.h"

#define PARAMETER_TABLE SLICE("the rows of parameters")

static fletch_status fail_stream(struct ArrowArrayStream *rows, int code, fletch_error *err) {
    const char *message = rows->get_last_error(rows);
    return err_set(err, FLETCH_HOST, "the stream of parameters failed: %s", message ? message : strerror(code));
}

static fletch_status run_batch(prepared *p, const query_env *env, const struct ArrowSchema *schema,
                               const struct ArrowArray *array, int64_t *changed_rows, fletch_error *err) {
    for (int64_t row = 0; row < array->length; row++) {
        TRY(env_check_cancel(env, err)); /* No one run may last long enough to report progress. */
        TRY(fletch_bind_arrow(p, schema, array, row, err));
        TRY(statement_run(p, err));
        *changed_rows = p->changed_rows < 0 ? -1 : *changed_rows + p->changed_rows;
    }
    return FLETCH_OK;
}

static fletch_status run_rows(prepared *p, const query_env *env, const struct ArrowSchema *schema,
                              struct ArrowArrayStream *rows, fletch_error *err) {
    TRY(prepared_check_count(p, (size_t)schema->n_children, err));
    for (int64_t changed_rows = 0;;) {
        struct ArrowArray array = {0};
        int code = rows->get_next(rows, &array);
        if (code) return fail_stream(rows, code, err);
        p->changed_rows = changed_rows;
        if (!array.release) return FLETCH_OK;
        fletch_status status = run_batch(p, env, schema, &array, &changed_rows, err);
        array.release(&array);
        TRY(status);
    }
}

/* ---- INSERT INTO t VALUES (?, ?) is one INSERT INTO t SELECT over the stream ---- */

/* Whether it means the same with a column in place of a parameter, which elsewhere is typed as a literal is. */
static bool is_plain_cell(const ast_expr *cell) {
    while (cell && cell->kind == AST_CAST) cell = cell->args.items[0];
    return cell && (cell->kind <= AST_PARAMETER || (cell->kind == AST_CALL && !cell->args.count));
}

static bool inserts_plain_row(const ast_statement *ast) {
    const ast_command *insert = ast->command;
    if (ast->kind != AST_STATEMENT_QUERY || !insert || insert->kind != AST_INSERT || !ast->parameters.count)
        return false;
    if (insert->rows.count != 1 || insert->with || insert->is_by_name || insert->returning.count) return false;
    for (size_t i = 0; i < insert->rows.items[0].count; i++)
        if (!is_plain_cell(insert->rows.items[0].items[i])) return false;
    return true;
}

static ast_expr *cell_over_columns(builder *b, ast_expr *cell, ast_name_list columns) {
    b->sql_offset = cell->sql_offset;
    if (cell->kind == AST_PARAMETER) return ast_new_name(b, (slice){0}, columns.items[cell->parameter]);
    if (cell->kind != AST_CAST) return cell;
    ast_expr *cast = ast_new_cast(b, cell_over_columns(b, cell->args.items[0], columns), cell->type);
    cast->is_try = cell->is_try;
    return cast;
}

static void rewrite_insert(builder *b, void *context) {
    ast_statement *ast = context;
    ast_table *from = ast_new_table(b, AST_TABLE_NAME);
    LIST_PUSH(b, &from->names, PARAMETER_TABLE);
    for (size_t i = 0; i < ast->parameters.count; i++)
        LIST_PUSH(b, &from->column_aliases, bld_format(b, "$%zu", i + 1));
    ast_expr_list cells = ast->command->rows.items[0], items = {0};
    for (size_t i = 0; i < cells.count; i++)
        LIST_PUSH(b, &items, cell_over_columns(b, cells.items[i], from->column_aliases));
    ast_command *insert = BLD_NEW(b, ast_command, 1);
    *insert = *ast->command;
    insert->rows.count = 0;
    insert->query = ast_new_select(b, items, from);
    ast->command = insert;
    ast->parameters.count = 0;
}

static fletch_status insert_rows(prepared *p, const struct ArrowSchema *schema, struct ArrowArrayStream *rows,
                                 fletch_error *err) {
    TRY(prepared_check_count(p, (size_t)schema->n_children, err));
    query_env env = connection_env(p->conn);
    TRY(registry_add(&p->conn->streams, env.budget, PARAMETER_TABLE, rows, FLETCH_READ_ONCE, err));
    const ast_statement *written = p->ast;
    ast_statement rewritten = *written;
    arena mem = {env.budget};
    fletch_status status = bld_run(&mem, &env, rewrite_insert, &rewritten, err);
    p->ast = &rewritten;
    if (status == FLETCH_OK) status = statement_run(p, err);
    p->ast = written;
    arena_release(&mem);
    registry_remove(&p->conn->streams, PARAMETER_TABLE);
    return status;
}

static fletch_status run_stream(prepared *p, struct ArrowArrayStream *rows, fletch_error *err) {
    TRY(prepared_check(p, false, err));
    struct ArrowSchema schema = {0};
    int code = rows->get_schema(rows, &schema);
    if (code) return fail_stream(rows, code, err);
    query_env env = connection_env(p->conn);
    env_enter_call(&env);
    savepoint point = savepoint_begin(&p->conn->transaction);
    fletch_status status =
        inserts_plain_row(p->ast) ? insert_rows(p, &schema, rows, err) : run_rows(p, &env, &schema, rows, err);
    status = savepoint_end(&p->conn->transaction, &point, status, &env, err);
    schema.release(&schema);
    return status;
}

fletch_status fletch_execute_many(fletch_statement *p, struct ArrowArrayStream *rows, fletch_error *err) {
    if (!rows || !rows->release) return err_set(err, FLETCH_MISUSE, "the stream of parameters has been released");
    fletch_status status = run_stream(p, rows, err);
    if (rows->release) rows->release(rows);
    return status;
}
