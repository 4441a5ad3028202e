/* The public API's handles. Results are in write.c and stream.c. */
#include "engine/connection.h"
#include "sql/parser.h"

const char *fletch_version(void) { return FLETCH_VERSION; }

fletch_status fletch_open(const char *path, fletch_database **out, fletch_error *err) {
    *out = NULL;
    if (path) return err_set(err, FLETCH_MISUSE, "a database on disk is not supported yet");
    return database_open(out, err);
}

fletch_status fletch_set(fletch_database *db, const char *name, const char *value, fletch_error *err) {
    return database_set(db, slice_of(name), slice_of(value), err);
}

void fletch_close(fletch_database *db) {
    if (db) database_close(db);
}

fletch_status fletch_connect(fletch_database *db, fletch_connection **out, fletch_error *err) {
    return connection_open(db, out, err);
}

void fletch_disconnect(fletch_connection *conn) {
    if (conn) connection_close(conn);
}

void fletch_on_notice(fletch_connection *conn, fletch_notice_handler handler, void *context) {
    conn->notice_handler = handler;
    conn->notice_context = context;
}

void fletch_cancel(fletch_connection *conn) { conn->env.is_cancelled = true; }

double fletch_progress(const fletch_connection *conn) {
    uint64_t total = conn->env.work_total, done = conn->env.work_done;
    return total ? (double)MIN(done, total) / (double)total : -1;
}

fletch_statement_span fletch_split(const char *script, size_t size_bytes) {
    return sql_split((slice){script, size_bytes});
}
