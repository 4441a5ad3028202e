/* fletchdb: SQL over data whose shape varies.
 *
 * Arguments are borrowed for the call. A function that can fail returns a status and, unless that is FLETCH_OK, fills
 * the caller's `fletch_error`. One connection serves one thread at a time, except where a function says otherwise;
 * different connections run at once. The library never prints, exits or installs a signal handler. */
#ifndef FLETCH_H
#define FLETCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fletch_arrow.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FLETCH_API __attribute__((visibility("default")))

typedef enum {
    FLETCH_OK,
    FLETCH_NOMEM,     /* The memory limit was reached, or the system has no more. */
    FLETCH_IO,        /* A file cannot be found, read or written. */
    FLETCH_DATA,      /* An input is malformed. */
    FLETCH_SQL,       /* The statement is wrong: its syntax, a name or a type. */
    FLETCH_VALUE,     /* A value cannot be computed: an overflow, a failed cast. */
    FLETCH_CANCELLED, /* fletch_cancel was called. */
    FLETCH_MISUSE     /* The API was called wrongly: an unknown setting or format, a busy connection. */
} fletch_status;

typedef struct {
    fletch_status status;
    int32_t sql_offset; /* The byte of the statement that the error is about, or -1. */
    char message[1024]; /* One line. */
    char hint[256];     /* Advice, or empty. */
} fletch_error;

typedef struct fletch_database fletch_database;
typedef struct fletch_connection fletch_connection;

FLETCH_API const char *fletch_version(void);

/* A database owns the worker threads and the memory budget that its connections share. */
FLETCH_API fletch_status fletch_open(fletch_database **out, fletch_error *err);
/* Changes a setting (docs/c-api.md lists them). Call it while the database has no connection. */
FLETCH_API fletch_status fletch_set(fletch_database *db, const char *name, const char *value, fletch_error *err);
/* Call it after the last fletch_disconnect. NULL is ignored. */
FLETCH_API void fletch_close(fletch_database *db);

FLETCH_API fletch_status fletch_connect(fletch_database *db, fletch_connection **out, fletch_error *err);
/* Release the connection's result stream first. NULL is ignored. */
FLETCH_API void fletch_disconnect(fletch_connection *conn);

/* Notices tell what the user should know but that is no error, such as a field that no record has. The handler runs
 * on the calling thread when a statement succeeds. */
typedef void (*fletch_notice_handler)(void *context, const char *message);
FLETCH_API void fletch_on_notice(fletch_connection *conn, fletch_notice_handler handler, void *context);

/* Stops the running statement, which fails with FLETCH_CANCELLED. Any thread or signal handler may call this. */
FLETCH_API void fletch_cancel(fletch_connection *conn);
/* The share of its input that the running statement has read, from 0 to 1, or -1 if unknown. Any thread may call. */
FLETCH_API double fletch_progress(const fletch_connection *conn);

/* Finds the first statement of a script, for running scripts one statement at a time. */
typedef struct {
    size_t size_bytes; /* Up to and including its semicolon, or all of the text. */
    bool is_closed;    /* It ends in a semicolon. */
    bool is_blank;     /* It holds only spaces and comments. */
} fletch_statement_span;
FLETCH_API fletch_statement_span fletch_split(const char *script, size_t size_bytes);

/* Runs one statement and gives its rows as Arrow batches. The connection is busy until `out` is released; batches
 * taken from it live on until they are released themselves. */
FLETCH_API fletch_status fletch_query(fletch_connection *conn, const char *sql, struct ArrowArrayStream *out,
                                      fletch_error *err);

typedef struct {
    const char *format; /* table, csv, tsv, json, jsonl, markdown, arrow (the IPC stream), feather or parquet */
    /* Takes the output piece by piece, in order, on the calling thread. Returns 0, or an errno that fails the
     * statement with FLETCH_IO. */
    int (*write)(void *context, const void *data, size_t size_bytes);
    void *context;
    uint32_t width_columns; /* The table format fits this many terminal columns; 0 for no limit. */
    uint32_t max_rows;      /* The table format leaves out the middle of a longer result, and says so; 0 for all. */
} fletch_output;

/* Runs one statement and formats its rows, on all threads. */
FLETCH_API fletch_status fletch_query_write(fletch_connection *conn, const char *sql, const fletch_output *output,
                                            fletch_error *err);

#ifdef __cplusplus
}
#endif
#endif
