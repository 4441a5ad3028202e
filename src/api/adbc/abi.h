/* The binary interface of ADBC 1.1, as a driver sees it. The specification fixes the order of fields and the numbers;
 * the names are ours. */
#pragma once

#include "fletch.h"

enum { ADBC_1_0 = 1000000, ADBC_1_1 = 1001000 };

typedef uint8_t adbc_code;
enum {
    ADBC_OK = 0,
    ADBC_UNKNOWN = 1,
    ADBC_NOT_IMPLEMENTED = 2,
    ADBC_NOT_FOUND = 3,
    ADBC_ALREADY_EXISTS = 4,
    ADBC_INVALID_ARGUMENT = 5,
    ADBC_INVALID_STATE = 6,
    ADBC_INVALID_DATA = 7,
    ADBC_INTEGRITY = 8,
    ADBC_INTERNAL = 9,
    ADBC_IO = 10,
    ADBC_CANCELLED = 11
};

/* The vendor code by which a caller says that its error has the fields that 1.1 added. */
#define ADBC_EXTENDED_ERROR INT32_MIN

typedef struct adbc_error {
    char *message;
    int32_t vendor_code;
    char sqlstate[5];
    void (*release)(struct adbc_error *error);
    /* A 1.0 caller's struct ends here. */
    void *private_data;
    void *manager_data;
} adbc_error;

typedef struct {
    const char *key;
    const uint8_t *value;
    size_t size_bytes;
} adbc_error_detail;

/* A database, a connection or a statement: all three have this layout. */
typedef struct {
    void *private_data;
    void *manager_data;
} adbc_handle;

enum { ADBC_DEPTH_COLUMNS, ADBC_DEPTH_CATALOGS, ADBC_DEPTH_SCHEMAS, ADBC_DEPTH_TABLES };

typedef adbc_code adbc_action(adbc_handle *handle, adbc_error *error);
typedef adbc_code adbc_stream_call(adbc_handle *handle, struct ArrowArrayStream *stream, adbc_error *error);
typedef adbc_code adbc_schema_call(adbc_handle *statement, struct ArrowSchema *out, adbc_error *error);

typedef adbc_code adbc_text_setter(adbc_handle *handle, const char *key, const char *value, adbc_error *error);
typedef struct {
    /* Text and bytes are written only if they fit in `*size_bytes`, which becomes their size either way. */
    adbc_code (*get_text)(adbc_handle *handle, const char *key, char *out, size_t *size_bytes, adbc_error *error);
    adbc_code (*get_bytes)(adbc_handle *handle, const char *key, uint8_t *out, size_t *size_bytes, adbc_error *error);
    adbc_code (*get_double)(adbc_handle *handle, const char *key, double *out, adbc_error *error);
    adbc_code (*get_integer)(adbc_handle *handle, const char *key, int64_t *out, adbc_error *error);
} adbc_getters;
typedef struct {
    adbc_code (*set_bytes)(adbc_handle *handle, const char *key, const uint8_t *value, size_t size_bytes,
                           adbc_error *error);
    adbc_code (*set_double)(adbc_handle *handle, const char *key, double value, adbc_error *error);
    adbc_code (*set_integer)(adbc_handle *handle, const char *key, int64_t value, adbc_error *error);
} adbc_setters;

typedef adbc_code adbc_info_call(adbc_handle *connection, const uint32_t *codes, size_t code_count,
                                 struct ArrowArrayStream *out, adbc_error *error);
typedef adbc_code adbc_objects_call(adbc_handle *connection, int depth, const char *catalog, const char *schema,
                                    const char *table, const char **table_types, const char *column,
                                    struct ArrowArrayStream *out, adbc_error *error);
typedef adbc_code adbc_table_schema_call(adbc_handle *connection, const char *catalog, const char *schema,
                                         const char *table, struct ArrowSchema *out, adbc_error *error);
typedef adbc_code adbc_statistics_call(adbc_handle *connection, const char *catalog, const char *schema,
                                       const char *table, char may_approximate, struct ArrowArrayStream *out,
                                       adbc_error *error);

typedef struct adbc_driver {
    void *private_data;
    void *manager_data;
    adbc_code (*release)(struct adbc_driver *driver, adbc_error *error);

    adbc_action *database_init;
    adbc_action *database_new;
    adbc_text_setter *database_set_text;
    adbc_action *database_release;

    adbc_action *connection_commit;
    adbc_info_call *connection_get_info;
    adbc_objects_call *connection_get_objects;
    adbc_table_schema_call *connection_get_table_schema;
    adbc_stream_call *connection_get_table_types;
    adbc_code (*connection_init)(adbc_handle *connection, adbc_handle *database, adbc_error *error);
    adbc_action *connection_new;
    adbc_text_setter *connection_set_text;
    adbc_code (*connection_read_partition)(adbc_handle *connection, const uint8_t *partition, size_t size_bytes,
                                           struct ArrowArrayStream *out, adbc_error *error);
    adbc_action *connection_release;
    adbc_action *connection_rollback;

    adbc_code (*statement_bind)(adbc_handle *statement, struct ArrowArray *rows, struct ArrowSchema *schema,
                                adbc_error *error);
    adbc_stream_call *statement_bind_stream;
    adbc_code (*statement_execute)(adbc_handle *statement, struct ArrowArrayStream *out, int64_t *changed_rows,
                                   adbc_error *error);
    adbc_code (*statement_execute_partitions)(adbc_handle *statement, struct ArrowSchema *schema, void *partitions,
                                              int64_t *changed_rows, adbc_error *error);
    adbc_schema_call *statement_get_parameter_schema;
    adbc_code (*statement_new)(adbc_handle *connection, adbc_handle *statement, adbc_error *error);
    adbc_action *statement_prepare;
    adbc_action *statement_release;
    adbc_text_setter *statement_set_text;
    adbc_code (*statement_set_sql)(adbc_handle *statement, const char *sql, adbc_error *error);
    adbc_code (*statement_set_substrait)(adbc_handle *statement, const uint8_t *plan, size_t size_bytes,
                                         adbc_error *error);

    /* A 1.0 caller's struct ends here. */
    int (*error_detail_count)(const adbc_error *error);
    adbc_error_detail (*error_detail)(const adbc_error *error, int index);
    const adbc_error *(*error_of_stream)(struct ArrowArrayStream *stream, adbc_code *code);

    adbc_getters database_getters;
    adbc_setters database_setters;

    adbc_action *connection_cancel;
    adbc_getters connection_getters;
    adbc_statistics_call *connection_get_statistics;
    adbc_stream_call *connection_get_statistic_names;
    adbc_setters connection_setters;

    adbc_action *statement_cancel;
    adbc_schema_call *statement_execute_schema;
    adbc_getters statement_getters;
    adbc_setters statement_setters;
} adbc_driver;

/* These fill in an adbc_driver. Managers try the second, whose name they derive from "libfletch", and the first. */
FLETCH_API adbc_code AdbcDriverInit(int version, void *driver, adbc_error *error);
FLETCH_API adbc_code AdbcFletchInit(int version, void *driver, adbc_error *error);
