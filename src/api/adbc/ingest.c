#include "api/adbc/ingest.h"

#include "api/adbc/catalog.h"
#include "base/name_map.h"
#include "base/words.h"

typedef struct {
    adbc_connection *conn;
    adbc_object *options;
    adbc_rows **rows;
    int64_t row_count;
    const char *table, *source; /* The names of the target and of the registered rows. */
} ingest;

static bool has_mode(const ingest *job, const char *mode) {
    const char *chosen = adbc_option_of(job->options, INGEST_MODE);
    return text_equal(chosen ? chosen + strlen(INGEST_MODE ".") : "create", mode);
}

static bool is_integer_type(slice name) {
    return words_contain("TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT", name);
}

/* INSERT would cast anything, and round where it must. These conversions keep each value or fail. */
static bool can_append(slice from, slice to) {
    return slice_equal_nocase(from, to) || slice_is(from, "NULL") || slice_is(to, "VARIANT") ||
           (is_integer_type(from) && is_integer_type(to)) || (slice_is(from, "FLOAT") && slice_is(to, "DOUBLE")) ||
           (slice_is(from, "VARCHAR") && (slice_is(to, "JSON") || slice_starts_with(to, SLICE("ENUM("))));
}

static text_rows columns_of(builder *b, const ingest *job, const char *table_sql) {
    slice sql = bld_format(b, "SELECT column_name, column_type FROM (DESCRIBE SELECT * FROM %s)", table_sql);
    return adbc_select(b, job->conn, sql.data, NULL);
}

static void check_columns(builder *b, const ingest *job, const char *target_sql, const char *source_sql) {
    text_rows own = columns_of(b, job, target_sql), given = columns_of(b, job, source_sql);
    name_map positions = {.ignores_case = true};
    for (size_t i = 0; i < own.count; i++) *name_map_value(b, &positions, own.items[i][0]) = i + 1;
    for (size_t i = 0; i < given.count; i++) {
        slice name = given.items[i][0], type = given.items[i][1];
        size_t position = *name_map_value(b, &positions, name);
        if (position && can_append(type, own.items[position - 1][1])) continue;
        err_fill(b->err, STATUS_TABLE_EXISTS, "cannot append to \"%s\": ", EXCERPT(slice_of(job->table)));
        if (position)
            err_append(b->err, "its column \"%s\" is %s, not %s", EXCERPT(name), EXCERPT(own.items[position - 1][1]),
                       EXCERPT(type));
        else
            err_append(b->err, "it has no column \"%s\"", EXCERPT(name));
        bld_raise(b);
    }
}

static void unregister_source(void *context) {
    const ingest *job = context;
    fletch_unregister(job->conn->engine, job->source);
}

static const char *register_source(builder *b, ingest *job) {
    job->source = bld_format(b, "rows for %s", job->table).data; /* Never the target's own name. */
    bld_own(b, unregister_source, job);
    struct ArrowArrayStream stream = adbc_rows_to_stream(job->rows);
    bld_check(b, fletch_register(job->conn->engine, job->source, &stream, FLETCH_READ_ONCE, b->err));
    return sql_quote(b, slice_of(job->source), '"').data;
}

/* An empty one counts as none. */
static const char *qualifier(const ingest *job, const char *key) {
    const char *name = adbc_option_of(job->options, key);
    return name && *name ? name : NULL;
}

static slice plan_copy(builder *b, ingest *job) {
    const char *catalog = qualifier(job, INGEST_CATALOG), *schema = qualifier(job, INGEST_SCHEMA);
    bool is_temporary = adbc_option_is(job->options, INGEST_TEMPORARY, "true");
    if (is_temporary && (catalog || schema))
        bld_check(b, err_set(b->err, STATUS_WRONG_STATE, "a temporary table cannot be given a catalog or a schema"));
    if (!catalog) catalog = is_temporary ? TEMPORARY_CATALOG : DATABASE_CATALOG;
    if (!schema) schema = DEFAULT_SCHEMA_NAME;
    bool replaces = has_mode(job, "replace");
    const char *existing = replaces ? NULL : adbc_find_table(b, job->conn, catalog, schema, job->table);
    if (!existing && has_mode(job, "append")) adbc_fail_no_table(b, job->table);
    if (existing && has_mode(job, "create"))
        bld_check(b, err_set(b->err, STATUS_TABLE_EXISTS, "there is a table named \"%s\" already",
                             EXCERPT(slice_of(job->table))));
    const char *source = register_source(b, job);
    if (!existing)
        return bld_format(b, "CREATE %s%sTABLE %s AS SELECT * FROM %s", replaces ? "OR REPLACE " : "",
                          is_temporary ? "TEMPORARY " : "",
                          adbc_table_sql(b, slice_of(catalog), slice_of(schema), slice_of(job->table)), source);
    check_columns(b, job, existing, source);
    return bld_format(b, "INSERT INTO %s BY NAME SELECT * FROM %s", existing, source);
}

static void copy_rows(builder *b, void *context) {
    ingest *job = context;
    fletch_statement *statement = adbc_prepare_sql(b, job->conn, plan_copy(b, job).data);
    bld_check(b, fletch_execute(statement, NULL, b->err));
    job->row_count = fletch_changed_rows(statement);
}

fletch_status adbc_ingest(adbc_connection *conn, adbc_object *statement, adbc_rows **rows, int64_t *row_count,
                          fletch_error *err) {
    ingest job = {conn, statement, rows, .table = adbc_option_of(statement, INGEST_TABLE)};
    TRY(adbc_build(copy_rows, &job, err));
    *row_count = job.row_count;
    return FLETCH_OK;
}
