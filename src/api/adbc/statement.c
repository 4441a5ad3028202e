/* Statements. One holds either SQL or the target of an ingest, whichever was set last. */
#include "api/adbc/ingest.h"
#include "api/adbc/result.h"
#include "api/all_or_nothing.h"
#include "base/number_text.h"

#define BIND_BY_NAME "adbc.statement.bind_by_name"
#define INCREMENTAL "adbc.statement.exec.incremental"
#define PROGRESS "adbc.statement.exec.progress"
#define MAX_PROGRESS "adbc.statement.exec.max_progress"

typedef struct {
    adbc_object object;
    adbc_connection *conn;
    char *sql;
    fletch_statement *prepared; /* From `sql`, once that is needed. */
    adbc_rows *rows;            /* A run uses them up. */
    bool rows_were_for_schema;  /* Then no run may be coming, and they must not pass to other SQL. */
    atomic_bool has_run;
} adbc_statement;

static void drop_rows(adbc_statement *st) {
    adbc_rows_free(st->rows);
    st->rows = NULL;
    st->rows_were_for_schema = false;
}

static void drop_sql(adbc_statement *st) {
    if (st->rows_were_for_schema) drop_rows(st);
    fletch_finalize(st->prepared);
    mem_free(st->sql);
    st->prepared = NULL;
    st->sql = NULL;
}

static fletch_status set_option(adbc_object *object, const char *key, const char *value, fletch_error *err) {
    if (text_equal(key, INGEST_TABLE)) {
        if (value) drop_sql((adbc_statement *)object);
        return FLETCH_OK;
    }
    if (text_equal(key, INGEST_SCHEMA) || text_equal(key, INGEST_CATALOG)) return FLETCH_OK;
    if (text_equal(key, INGEST_MODE))
        return adbc_check_choice(key, value, INGEST_MODE ".", "create append replace create_append", err);
    if (text_equal(key, INGEST_TEMPORARY) || text_equal(key, BIND_BY_NAME))
        return adbc_check_choice(key, value, "", "true false", err);
    if (text_equal(key, INCREMENTAL) && (!value || text_equal(value, "false"))) return FLETCH_OK;
    return adbc_unknown_option(object, key, err);
}

static double progress_of(const adbc_statement *st) {
    if (!st->object.work_count || !st->conn->engine) return st->has_run;
    double share = fletch_progress(st->conn->engine);
    return MAX(share, 0);
}

static const char *fallback(adbc_object *object, const char *key, char *scratch) {
    if (text_equal(key, PROGRESS)) {
        *format_double(scratch, progress_of((adbc_statement *)object)) = '\0';
        return scratch;
    }
    if (text_equal(key, MAX_PROGRESS)) return "1.0";
    if (text_equal(key, INGEST_MODE)) return INGEST_MODE ".create";
    bool is_switch = text_equal(key, INGEST_TEMPORARY) || text_equal(key, BIND_BY_NAME) || text_equal(key, INCREMENTAL);
    return is_switch ? "false" : NULL;
}

static void close_statement(adbc_object *object) {
    drop_rows((adbc_statement *)object);
    drop_sql((adbc_statement *)object);
}

static void destroy_statement(adbc_object *object) { adbc_object_drop(&((adbc_statement *)object)->conn->object); }

static const adbc_class statement_class = {"statement", sizeof(adbc_statement), set_option,
                                           fallback,    close_statement,        destroy_statement};

static fletch_status statement_new(adbc_handle *connection, adbc_handle *handle, fletch_error *err) {
    adbc_connection *conn;
    TRY(adbc_connection_of(connection, &conn, err));
    TRY(adbc_object_new(&statement_class, handle, err));
    ((adbc_statement *)handle->private_data)->conn = conn;
    conn->object.reference_count++;
    return FLETCH_OK;
}

adbc_code adbc_statement_new(adbc_handle *connection, adbc_handle *handle, adbc_error *error) {
    fletch_error err;
    return adbc_report(statement_new(connection, handle, &err), &err, error);
}

static fletch_status statement_of(const adbc_handle *handle, adbc_statement **out, fletch_error *err) {
    TRY(adbc_object_check(&statement_class, handle, err));
    *out = handle->private_data;
    return adbc_check_open((*out)->conn, err);
}

/* ---- SQL and parameters ---- */

static fletch_status set_sql(adbc_handle *handle, const char *sql, fletch_error *err) {
    adbc_statement *st;
    TRY(statement_of(handle, &st, err));
    TRY(adbc_need(sql, "the SQL", err));
    drop_sql(st);
    adbc_forget(&st->object, INGEST_TABLE);
    size_t size_bytes = strlen(sql) + 1;
    if (!(st->sql = adbc_alloc(size_bytes))) return err_nomem(err);
    memcpy(st->sql, sql, size_bytes);
    return FLETCH_OK;
}

adbc_code adbc_set_sql(adbc_handle *handle, const char *sql, adbc_error *error) {
    fletch_error err;
    return adbc_report(set_sql(handle, sql, &err), &err, error);
}

static fletch_status prepare(adbc_statement *st, fletch_error *err) {
    if (!st->sql) return err_set(err, STATUS_WRONG_STATE, "the statement has no SQL");
    return st->prepared ? FLETCH_OK : fletch_prepare(st->conn->engine, st->sql, &st->prepared, err);
}

static fletch_status prepared_statement_of(const adbc_handle *handle, adbc_statement **out, fletch_error *err) {
    TRY(statement_of(handle, out, err));
    return prepare(*out, err);
}

adbc_code adbc_prepare(adbc_handle *handle, adbc_error *error) {
    fletch_error err;
    adbc_statement *st;
    return adbc_report(prepared_statement_of(handle, &st, &err), &err, error);
}

static fletch_status get_parameter_schema(adbc_handle *handle, struct ArrowSchema *out, fletch_error *err) {
    adbc_statement *st;
    TRY(prepared_statement_of(handle, &st, err));
    TRY(adbc_need(out, "the schema", err));
    return fletch_describe_parameters(st->prepared, out, err);
}

adbc_code adbc_get_parameter_schema(adbc_handle *handle, struct ArrowSchema *out, adbc_error *error) {
    fletch_error err;
    return adbc_report(get_parameter_schema(handle, out, &err), &err, error);
}

/* `rows` is NULL if taking them failed with `err`. The old ones go even then, so that no run mistakes them for these.
 */
static fletch_status keep_rows(adbc_handle *handle, adbc_rows *rows, fletch_error *err) {
    adbc_statement *st;
    fletch_status status = statement_of(handle, &st, err);
    if (status != FLETCH_OK) {
        adbc_rows_free(rows);
        return status;
    }
    drop_rows(st);
    st->rows = rows;
    return rows ? FLETCH_OK : err->status;
}

adbc_code adbc_bind(adbc_handle *handle, struct ArrowArray *batch, struct ArrowSchema *schema, adbc_error *error) {
    fletch_error err;
    return adbc_report(keep_rows(handle, adbc_rows_of_batch(schema, batch, &err), &err), &err, error);
}

adbc_code adbc_bind_stream(adbc_handle *handle, struct ArrowArrayStream *stream, adbc_error *error) {
    fletch_error err;
    return adbc_report(keep_rows(handle, adbc_rows_of_stream(stream, &err), &err), &err, error);
}

/* ---- Running ---- */

typedef struct {
    adbc_statement *st;
    adbc_result *result;        /* NULL if the caller wants none. */
    struct ArrowSchema *schema; /* For a description. */
    int64_t changed_rows;
} run;

static fletch_status match_rows(adbc_statement *st, fletch_error *err) {
    return adbc_rows_match(st->rows, st->prepared, adbc_option_is(&st->object, BIND_BY_NAME, "true"), err);
}

static fletch_status run_once(run *r, fletch_error *err) {
    struct ArrowArrayStream query;
    TRY(fletch_execute(r->st->prepared, r->result ? &query : NULL, err));
    int64_t changed_rows = fletch_changed_rows(r->st->prepared);
    if (changed_rows >= 0) r->changed_rows = MAX(r->changed_rows, 0) + changed_rows;
    return r->result ? adbc_result_add_query(r->result, &query, err) : FLETCH_OK;
}

/* Only the last row's result streams. Starting the others later would use the connection from the reader's thread. */
static fletch_status run_each_row(void *context, fletch_error *err) {
    run *r = context;
    bool has_row;
    TRY(adbc_rows_bind(r->st->rows, r->st->prepared, &has_row, err));
    if (!has_row && r->result) return adbc_result_describe(r->result, r->st->prepared, err);
    while (has_row) {
        TRY(adbc_work_check(err));
        TRY(run_once(r, err));
        TRY(adbc_rows_advance(r->st->rows, &has_row, err));
        if (has_row && r->result) TRY(adbc_result_drain(r->result, err));
        TRY(adbc_rows_bind(r->st->rows, r->st->prepared, &has_row, err));
    }
    return FLETCH_OK;
}

static const struct ArrowSchema count_schema = NESTED("", "+s", 0, FIELD("Count", "l"));

static void build_count(builder *b, void *context) {
    const run *r = context;
    adbc_column *rows = adbc_column_new(b, &count_schema);
    if (r->changed_rows >= 0) {
        adbc_column_add(rows->children, bld_format(b, "%lld", (long long)r->changed_rows));
        adbc_column_end_row(rows);
    }
    bld_check(b, adbc_result_fill(r->result, rows, b->err));
}

static fletch_status run_with_rows(run *r, fletch_error *err) {
    adbc_statement *st = r->st;
    TRY(match_rows(st, err));
    if (adbc_rows_are_one(st->rows) || fletch_is_query(st->prepared)) return run_each_row(r, err);
    if (r->result && fletch_returns_rows(st->prepared)) return all_or_nothing(st->conn->engine, run_each_row, r, err);
    struct ArrowArrayStream stream = adbc_rows_to_stream(&st->rows);
    TRY(fletch_execute_many(st->prepared, &stream, err));
    r->changed_rows = fletch_changed_rows(st->prepared);
    return r->result ? adbc_build(build_count, r, err) : FLETCH_OK;
}

static fletch_status run_ingest(run *r, fletch_error *err) {
    adbc_statement *st = r->st;
    if (r->result) return err_set(err, STATUS_WRONG_STATE, "an ingest has no result to ask for");
    if (!st->rows) return err_set(err, STATUS_WRONG_STATE, "no rows are bound to ingest");
    TRY(adbc_check_writable(st->conn, err));
    TRY(adbc_connection_ready(st->conn, err));
    return adbc_ingest(st->conn, &st->object, &st->rows, &r->changed_rows, err);
}

static fletch_status run_statement(void *context, fletch_error *err) {
    run *r = context;
    adbc_statement *st = r->st;
    if (adbc_option_of(&st->object, INGEST_TABLE)) return run_ingest(r, err);
    TRY(prepare(st, err));
    size_t parameter_count = fletch_parameter_count(st->prepared);
    if (parameter_count && !st->rows)
        return err_set(err, STATUS_WRONG_STATE, "the statement has %zu parameter%s, but nothing is bound",
                       parameter_count, parameter_count == 1 ? "" : "s");
    if (!fletch_is_query(st->prepared)) TRY(adbc_check_writable(st->conn, err));
    TRY(adbc_connection_ready(st->conn, err));
    return st->rows ? run_with_rows(r, err) : run_once(r, err);
}

static fletch_status execute(adbc_handle *handle, struct ArrowArrayStream *out, int64_t *changed_rows,
                             fletch_error *err) {
    run r = {.changed_rows = -1};
    TRY(statement_of(handle, &r.st, err));
    fletch_status status = out ? adbc_result_new(out, &r.result, err) : FLETCH_OK;
    if (status == FLETCH_OK) status = adbc_work_call(&r.st->object, r.st->conn, run_statement, &r, err);
    drop_rows(r.st);
    r.st->has_run = status == FLETCH_OK;
    if (status != FLETCH_OK) release_stream(out);
    if (status == FLETCH_OK && changed_rows) *changed_rows = r.changed_rows;
    return status;
}

adbc_code adbc_execute(adbc_handle *handle, struct ArrowArrayStream *out, int64_t *changed_rows, adbc_error *error) {
    fletch_error err;
    if (out) out->release = NULL;
    if (changed_rows) *changed_rows = -1;
    return adbc_report(execute(handle, out, changed_rows, &err), &err, error);
}

static fletch_status describe(void *context, fletch_error *err) {
    const run *r = context;
    adbc_statement *st = r->st;
    if (st->rows) {
        bool has_row;
        st->rows_were_for_schema = true;
        TRY(match_rows(st, err));
        TRY(adbc_rows_bind(st->rows, st->prepared, &has_row, err));
    }
    return fletch_describe(st->prepared, r->schema, err);
}

static fletch_status execute_schema(adbc_handle *handle, struct ArrowSchema *out, fletch_error *err) {
    run r = {.schema = out};
    TRY(prepared_statement_of(handle, &r.st, err));
    TRY(adbc_need(out, "the schema", err));
    return adbc_work_call(&r.st->object, r.st->conn, describe, &r, err);
}

adbc_code adbc_execute_schema(adbc_handle *handle, struct ArrowSchema *out, adbc_error *error) {
    fletch_error err;
    return adbc_report(execute_schema(handle, out, &err), &err, error);
}
