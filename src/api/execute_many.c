/* Running a prepared statement for each row of a stream. */
#include "engine/statement.h"

static fletch_status fail_stream(struct ArrowArrayStream *rows, int code, fletch_error *err) {
    const char *message = rows->get_last_error(rows);
    return err_set(err, FLETCH_HOST, "the stream of parameters failed: %s", message ? message : strerror(code));
}

static fletch_status run_batch(prepared *p, const struct ArrowSchema *schema, const struct ArrowArray *array,
                               int64_t *changed_rows, fletch_error *err) {
    uint64_t cancel_count = p->conn->host.cancel_count;
    for (int64_t row = 0; row < array->length; row++) {
        if (p->conn->host.cancel_count != cancel_count) return err_set(err, FLETCH_CANCELLED, "cancelled");
        TRY(fletch_bind_arrow(p, schema, array, row, err));
        TRY(statement_run(p, err));
        *changed_rows = p->changed_rows < 0 ? -1 : *changed_rows + p->changed_rows;
    }
    return FLETCH_OK;
}

static fletch_status run_rows(prepared *p, const struct ArrowSchema *schema, struct ArrowArrayStream *rows,
                              fletch_error *err) {
    TRY(prepared_check_count(p, (size_t)schema->n_children, err));
    for (int64_t changed_rows = 0;;) {
        struct ArrowArray array = {0};
        int code = rows->get_next(rows, &array);
        if (code) return fail_stream(rows, code, err);
        p->changed_rows = changed_rows;
        if (!array.release) return FLETCH_OK;
        fletch_status status = run_batch(p, schema, &array, &changed_rows, err);
        array.release(&array);
        TRY(status);
    }
}

static fletch_status run_stream(prepared *p, struct ArrowArrayStream *rows, fletch_error *err) {
    TRY(prepared_check(p, false, err));
    struct ArrowSchema schema = {0};
    int code = rows->get_schema(rows, &schema);
    if (code) return fail_stream(rows, code, err);
    query_env env = connection_env(p->conn);
    savepoint point = savepoint_begin(&p->conn->transaction);
    fletch_status status = savepoint_end(&p->conn->transaction, &point, run_rows(p, &schema, rows, err), &env, err);
    schema.release(&schema);
    return status;
}

fletch_status fletch_execute_many(fletch_statement *p, struct ArrowArrayStream *rows, fletch_error *err) {
    if (!rows || !rows->release) return err_set(err, FLETCH_MISUSE, "the stream of parameters has been released");
    fletch_status status = run_stream(p, rows, err);
    if (rows->release) rows->release(rows);
    return status;
}
