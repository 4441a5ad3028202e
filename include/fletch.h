/* fletchdb: SQL over data whose shape varies.
 *
 * Arguments are borrowed for the call, except that a function which takes an ArrowArrayStream as input moves it, even
 * when it fails. A function that can fail returns a status and, unless that is FLETCH_OK, fills the caller's
 * `fletch_error`. Given a NULL handle, it fails with FLETCH_MISUSE.
 *
 * A connection and its statements serve one thread at a time, except where a function says otherwise. Different
 * connections run at once, and so do results, each of which serves one thread at a time. Handles may be closed in any
 * order: what a result or a statement needs lives on until that is released too.
 *
 * The library never prints, exits or installs a signal handler. After fork(), the child may go on using whatever was
 * idle; a result that was open fails there. */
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

/* ---- Errors ---- */

typedef enum {
    FLETCH_OK,
    FLETCH_NOMEM,      /* The memory limit was reached, or the system has no more. */
    FLETCH_IO,         /* A file cannot be found, read or written. */
    FLETCH_DATA,       /* An input is malformed. */
    FLETCH_SQL,        /* The statement is wrong: its syntax, a name or a type. */
    FLETCH_VALUE,      /* A value cannot be computed: an overflow, a failed cast. */
    FLETCH_CANCELLED,  /* fletch_cancel was called. */
    FLETCH_MISUSE,     /* The API was called wrongly: an unknown setting, an unbound parameter, a closed connection. */
    FLETCH_CONSTRAINT, /* A row breaks NOT NULL, a key or a CHECK. */
    FLETCH_CONFLICT,   /* Another transaction has changed the same rows or table. Trying again may succeed. */
    FLETCH_HOST,       /* A function or a stream of the caller's has failed. */
    FLETCH_DENIED      /* fletch_restrict forbids it. */
} fletch_status;

typedef struct {
    fletch_status status;
    int32_t sql_offset; /* The byte of the statement that the error is about, or -1. */
    char message[1024]; /* One line. */
    char hint[256];     /* Advice, or empty. */
} fletch_error;

/* ---- Databases and connections ---- */

typedef struct fletch_database fletch_database;
typedef struct fletch_connection fletch_connection;

FLETCH_API const char *fletch_version(void);

/* A database owns the tables, the worker threads and the memory budget that its connections share. Any thread may use
 * it. `path` is its folder, which is made if need be and which other processes may have open too; or NULL for one in
 * memory. */
FLETCH_API fletch_status fletch_open(const char *path, fletch_database **out, fletch_error *err);
/* Changes a setting (docs/c-api.md lists them) for the connections that are made from now on. SQL's SET changes one
 * connection's. */
FLETCH_API fletch_status fletch_set(fletch_database *db, const char *name, const char *value, fletch_error *err);
/* This and the other functions that close a handle ignore NULL. */
FLETCH_API void fletch_close(fletch_database *db);

FLETCH_API fletch_status fletch_connect(fletch_database *db, fletch_connection **out, fletch_error *err);
/* Rolls back an open transaction. The connection's handlers are not called again. */
FLETCH_API void fletch_disconnect(fletch_connection *conn);
/* Whether BEGIN has started a transaction that has not ended. Outside one, each statement commits by itself. */
FLETCH_API bool fletch_in_transaction(const fletch_connection *conn);

/* What a connection may do whose SQL is not trusted. A path is a file, or a folder with all below it. */
typedef struct {
    const char *const *read_paths;
    size_t read_path_count;
    const char *const *write_paths; /* These may be read too. */
    size_t write_path_count;
    bool is_read_only; /* It changes nothing in the database, and writes no file. */
} fletch_permissions;
/* From now on the connection reaches no other file or address, no standard stream, no environment variable, and no
 * setting that would lift a limit. It has the memory of the setting query_memory_limit. That cannot be undone. */
FLETCH_API fletch_status fletch_restrict(fletch_connection *conn, const fletch_permissions *permissions,
                                         fletch_error *err);

/* Notices tell what the user should know but that is no error, such as a field that no record has. The handler runs
 * when a statement has succeeded, on the thread that reaches the end of its result. */
typedef void (*fletch_notice_handler)(void *context, const char *message);
FLETCH_API void fletch_on_notice(fletch_connection *conn, fletch_notice_handler handler, void *context);

/* Stops the connection's running statement and open results, which fail with FLETCH_CANCELLED. Any thread or signal
 * handler may call this. */
FLETCH_API void fletch_cancel(fletch_connection *conn);
/* The share of its input that the running statement has read, from 0 to 1, or -1 if unknown. Any thread may call. */
FLETCH_API double fletch_progress(const fletch_connection *conn);
/* While a call into the library takes long, the handler is given that share about ten times a second, on the thread
 * that made the call. It returns false to cancel the statement. */
typedef bool (*fletch_progress_handler)(void *context, double share);
FLETCH_API void fletch_on_progress(fletch_connection *conn, fletch_progress_handler handler, void *context);

/* ---- Statements ---- */

/* Finds the first statement of a script, for running scripts one statement at a time. */
typedef struct {
    size_t size_bytes; /* Up to and including its semicolon, or all of the text. */
    bool is_closed;    /* It ends in a semicolon. */
    bool is_blank;     /* It holds only spaces and comments. */
    bool has_secret;   /* It is a CREATE SECRET, or holds a password or a signed URL: keep it out of logs. */
} fletch_statement_span;
FLETCH_API fletch_statement_span fletch_split(const char *script, size_t size_bytes);

/* Finds what could be meant at a byte of unfinished SQL: keywords, functions, tables, paths inside single quotes, and
 * the fields of the tables and files that the statement names, of which it reads only a sample. Sets `*start`, and then
 * gives the handler, in order, each text that could replace the bytes from there to the cursor. */
typedef void (*fletch_completion_handler)(void *context, const char *text);
FLETCH_API fletch_status fletch_complete(fletch_connection *conn, const char *sql, size_t cursor, size_t *start,
                                         fletch_completion_handler handler, void *context, fletch_error *err);

/* Runs one statement and gives its rows as Arrow batches, which live on until they are released themselves. With NULL
 * for `out`, it runs to its end and the rows are dropped. A statement that writes rows gives their number, in a column
 * named Count; one such as CREATE VIEW gives no column. */
FLETCH_API fletch_status fletch_query(fletch_connection *conn, const char *sql, struct ArrowArrayStream *out,
                                      fletch_error *err);
/* Why `get_next` failed, for a stream of this library's; else NULL. It lasts as long as the stream. */
FLETCH_API const fletch_error *fletch_result_error(const struct ArrowArrayStream *result);

typedef struct {
    const char *format; /* table, csv, tsv, json, jsonl, markdown, arrow (the IPC stream), feather, parquet or xlsx */
    /* Takes the output piece by piece, in order, on the calling thread. Returns 0, or an errno that fails the
     * statement with FLETCH_IO. */
    int (*write)(void *context, const void *data, size_t size_bytes);
    void *context;
    uint32_t width_columns; /* The table format fits this many terminal columns; 0 for no limit. */
    uint32_t max_rows;      /* The table format leaves out the middle of a longer result, and says so; 0 for all. */
    /* Arrow has only the types that its libraries in every language read: no views, run ends or narrow decimals. */
    bool has_plain_types;
    bool has_no_dictionaries; /* With `has_plain_types`: their values are written in place of their codes. */
    size_t max_batch_bytes;   /* The arrow format cuts its record batches to fit, down to one row; 0 for no limit. */
    /* Rows are written as soon as their types are certain. Otherwise the first 16 MB wait for the statement's end. */
    bool is_eager;
} fletch_output;
/* Runs one statement and formats its rows, on all threads. */
FLETCH_API fletch_status fletch_query_write(fletch_connection *conn, const char *sql, const fletch_output *output,
                                            fletch_error *err);

/* A statement that is parsed once and run many times. Its parameters are written ?, $1 or $name, and are counted from
 * 0 here. Names and types are looked up each time that it runs. */
typedef struct fletch_statement fletch_statement;
FLETCH_API fletch_status fletch_prepare(fletch_connection *conn, const char *sql, fletch_statement **out,
                                        fletch_error *err);
FLETCH_API void fletch_finalize(fletch_statement *statement);
FLETCH_API size_t fletch_parameter_count(const fletch_statement *statement);
/* Without its $; NULL for a numbered one. */
FLETCH_API const char *fletch_parameter_name(const fletch_statement *statement, size_t index);

typedef enum { FLETCH_NULL, FLETCH_BOOLEAN, FLETCH_INTEGER, FLETCH_DOUBLE, FLETCH_TEXT, FLETCH_BLOB } fletch_kind;
typedef struct {
    fletch_kind kind;
    int64_t integer; /* A BOOLEAN's too. */
    double real;
    const char *bytes; /* TEXT, in UTF-8, and BLOB. */
    size_t size_bytes;
} fletch_value;
/* These give all of the parameters their values, which are copied and hold until the next call. As if they were
 * written in the SQL, text and integers take on the type of what they meet. */
FLETCH_API fletch_status fletch_bind(fletch_statement *statement, const fletch_value *values, size_t count,
                                     fletch_error *err);
/* For any type: from one row of a struct array, whose children are the parameters in order. */
FLETCH_API fletch_status fletch_bind_arrow(fletch_statement *statement, const struct ArrowSchema *schema,
                                           const struct ArrowArray *rows, int64_t row, fletch_error *err);

/* As fletch_query and fletch_query_write. A result does not hold up its statement, which may be run again. */
FLETCH_API fletch_status fletch_execute(fletch_statement *statement, struct ArrowArrayStream *out, fletch_error *err);
FLETCH_API fletch_status fletch_execute_write(fletch_statement *statement, const fletch_output *output,
                                              fletch_error *err);
/* fletch_execute_write in steps, for a caller that cannot wait inside `write` until its reader has caught up. Each step
 * writes about a batch, and none may follow one that fails or is the last. A writer may be closed before that. */
typedef struct fletch_writer fletch_writer;
FLETCH_API fletch_status fletch_writer_open(fletch_statement *statement, const fletch_output *output,
                                            fletch_writer **out, fletch_error *err);
FLETCH_API fletch_status fletch_writer_step(fletch_writer *writer, bool *is_last, fletch_error *err);
FLETCH_API void fletch_writer_close(fletch_writer *writer);
/* Runs it with each row of the stream as its parameters, and drops any results. Its changes to tables are made for all
 * rows or for none. INSERT ... VALUES takes whole batches at a time. */
FLETCH_API fletch_status fletch_execute_many(fletch_statement *statement, struct ArrowArrayStream *rows,
                                             fletch_error *err);
/* How many rows its last run inserted, updated, deleted or copied; -1 for any other kind of statement. */
FLETCH_API int64_t fletch_changed_rows(const fletch_statement *statement);
/* Whether it only reads, as SELECT, DESCRIBE and EXPLAIN do. */
FLETCH_API bool fletch_is_query(const fletch_statement *statement);
/* Whether its result is more than a count of changed rows: it is a query or an EXPLAIN, or has RETURNING. */
FLETCH_API bool fletch_returns_rows(const fletch_statement *statement);
/* A field for each parameter, with the type that its first use would cast it to, or else the null type. A parameter
 * still takes a value of any type. */
FLETCH_API fletch_status fletch_describe_parameters(fletch_statement *statement, struct ArrowSchema *out,
                                                    fletch_error *err);
/* The columns of its result, without running it. Files whose types are guessed are read. Unbound parameters are NULL.
 */
FLETCH_API fletch_status fletch_describe(fletch_statement *statement, struct ArrowSchema *out, fletch_error *err);
/* The same, as what fletch_execute_write would write if there were no rows. */
FLETCH_API fletch_status fletch_describe_write(fletch_statement *statement, const fletch_output *output,
                                               fletch_error *err);

/* ---- Arrow streams as tables ---- */

/* A stream's callbacks, and the release of its batches, may come from any thread, one at a time. Nothing is copied. */
typedef enum {
    FLETCH_KEEP_BATCHES, /* They are kept as they are first read, so the table can be read any number of times. */
    FLETCH_READ_ONCE     /* They are released as they are used. A second statement that reads the table fails. */
} fletch_stream_use;

/* Makes a stream of struct arrays a table of this connection, in place of any that was registered with this name. */
FLETCH_API fletch_status fletch_register(fletch_connection *conn, const char *name, struct ArrowArrayStream *stream,
                                         fletch_stream_use use, fletch_error *err);
/* False if no table was registered with this name. */
FLETCH_API bool fletch_unregister(fletch_connection *conn, const char *name);

/* Asked, on the thread that starts a statement, for a table that the statement names and the database lacks. It fills
 * `out` and `*use` for that one statement, or leaves `out->release` NULL if it knows no such table. Like every
 * callback that takes an `err`, it fails by writing `err->message` and returning false. */
typedef bool (*fletch_table_finder)(void *context, const char *name, struct ArrowArrayStream *out,
                                    fletch_stream_use *use, fletch_error *err);
FLETCH_API void fletch_on_missing_table(fletch_connection *conn, fletch_table_finder finder, void *context);

/* Gives the next bytes of an input, and sets `*size_bytes`, to 0 at its end. */
typedef bool (*fletch_reader)(void *context, char *buffer, size_t capacity, size_t *size_bytes, fletch_error *err);
/* Decodes an Arrow IPC stream, which need not be trusted, as it is read. The schema is read at once. */
FLETCH_API fletch_status fletch_read_arrow(fletch_connection *conn, fletch_reader read, void *context,
                                           struct ArrowArrayStream *out, fletch_error *err);

/* Writes an Arrow IPC stream that has exactly this schema, and the rows of a struct array unless that is NULL. No array
 * may have an offset or an unknown count of NULLs. Of `output`, only `write` and `context` count. */
FLETCH_API fletch_status fletch_write_arrow(fletch_connection *conn, const struct ArrowSchema *schema,
                                            const struct ArrowArray *rows, const fletch_output *output,
                                            fletch_error *err);

typedef enum { FLETCH_EXISTING_FAILS, FLETCH_EXISTING_GROWS, FLETCH_EXISTING_IS_REPLACED } fletch_existing_table;
typedef struct {
    const char *table, *schema, *catalog; /* Names, not SQL. The last two are optional. */
    fletch_existing_table if_exists;
    bool must_exist, is_temporary;
} fletch_load_options;
typedef struct {
    int64_t row_count;
    bool lacks_table, clashes_with_table; /* Why it failed, if the table is missing, or exists or has other columns. */
} fletch_load_summary;
/* Copies a stream into a table, whole or not at all. Columns are matched by name, and no value is rounded to fit. An
 * event table takes the rows as events. */
FLETCH_API fletch_status fletch_load(fletch_connection *conn, const fletch_load_options *options,
                                     struct ArrowArrayStream *rows, fletch_load_summary *summary, fletch_error *err);

/* ---- Event tables ---- */

/* Exactly one input is given: paths, data, a read function or rows. What is not wanted is left zero. */
typedef struct {
    /* Files, globs and folders, or "-" for standard input. Each file is read from where the table's last ingest left
     * it, whatever it has been renamed to. */
    const char *const *paths;
    size_t path_count;
    const char *data; /* What a file could hold. */
    size_t size_bytes;
    fletch_reader read; /* The same, but plain UTF-8, piece by piece. */
    struct ArrowArrayStream *rows;

    const char *source;     /* The `_source` of events that come from no path. */
    const char *datatype;   /* Of every line; or csv, parquet, orc or arrow. */
    const char *time_field; /* Instead of the table's. A new table keeps it. */
    const char *time_zone;  /* Of times that name none, instead of the connection's. */
    const char *encoding;
    /* For any input but paths: if the table has taken an input with this key in the last day, nothing is added. */
    const char *idempotency_key;
    bool follows; /* Goes on reading the paths as they grow and rotate, until it is stopped or cancelled. */
    /* Asked often. Once it returns true, what has been read is committed and the call succeeds. */
    bool (*should_stop)(void *context);
    void *context;
} fletch_ingest_options;

/* Only what has been committed is counted, after a failure too. */
typedef struct {
    uint64_t event_count, read_bytes;
    uint64_t malformed_count;                 /* Lines of a JSON feed that were kept as text. */
    uint64_t replaced_count;                  /* Events that had been read unfinished, and are now whole. */
    uint64_t passed_bytes, passed_file_count; /* What had been ingested before, and files that held nothing else. */
    uint64_t restarted_file_count;            /* Truncated or replaced, and so read from their start. */
    uint64_t failed_file_count;               /* The other files are ingested before the call fails. */
    bool is_repeat;                           /* The idempotency key was known. `event_count` is the first call's. */
    size_t datatype_count;
    struct {
        char name[64];
        uint64_t count;
    } datatypes[32]; /* The first that were met. */
} fletch_ingest_summary;

/* Adds events to a table, which is created if need be. Files and pipes are committed in steps, and any other input
 * whole or not at all; inside a transaction, all is part of that. `summary` may be NULL. */
FLETCH_API fletch_status fletch_ingest(fletch_connection *conn, const char *table_name,
                                       const fletch_ingest_options *options, fletch_ingest_summary *summary,
                                       fletch_error *err);

/* ---- User-defined functions ---- */

/* Arrays that a function is given are a struct array with a child for each argument. It may move that away to keep it.
 * What it returns, with its schema, is released by the library and cast to the declared type. Functions are called
 * from many threads at once. */
typedef struct {
    const char *name;
    const char *const *parameter_types; /* As SQL spells them; "ANY" takes an argument as it is. */
    size_t parameter_count;
    const char *result_type;
    bool takes_nulls; /* Else rows with a NULL argument are left out: a scalar gives NULL, an aggregate skips them. */
    bool is_volatile; /* A scalar may answer differently each time, so it is called once for every row. */
    void *context;
    void (*release)(void *context); /* Optional: called once nothing uses the function, or if creating it fails. */
} fletch_signature;

typedef bool (*fletch_scalar)(void *context, const struct ArrowSchema *arguments_schema, struct ArrowArray *arguments,
                              struct ArrowSchema *result_schema, struct ArrowArray *result, fletch_error *err);

/* A state is `state_bytes` of memory that starts as zeros, is 8-byte aligned, and may be moved with memcpy. */
typedef struct {
    size_t state_bytes;
    /* Adds row i to states[i]. One state may appear many times. */
    bool (*update)(void *context, void *const *states, const struct ArrowSchema *arguments_schema,
                   struct ArrowArray *arguments, fletch_error *err);
    /* Adds from[i] to into[i], and leaves from[i] as it is. Rows and states are combined in no fixed order. */
    bool (*merge)(void *context, void *const *into, const void *const *from, size_t count, fletch_error *err);
    /* Gives one value for each state. */
    bool (*finish)(void *context, const void *const *states, size_t count, struct ArrowSchema *result_schema,
                   struct ArrowArray *result, fletch_error *err);
    /* Optional: frees what a state points to. Called once for each state that was used, after a failure too. */
    void (*destroy)(void *context, void *state);
} fletch_aggregate;

/* Functions belong to the database. One with the same name and parameter types is replaced; other parameter types make
 * an overload. A built-in function's name cannot be taken. */
FLETCH_API fletch_status fletch_create_function(fletch_database *db, const fletch_signature *signature,
                                                fletch_scalar function, fletch_error *err);
FLETCH_API fletch_status fletch_create_aggregate(fletch_database *db, const fletch_signature *signature,
                                                 const fletch_aggregate *aggregate, fletch_error *err);
/* With all its overloads. False if there is none. */
FLETCH_API bool fletch_drop_function(fletch_database *db, const char *name);

#ifdef __cplusplus
}
#endif
#endif
