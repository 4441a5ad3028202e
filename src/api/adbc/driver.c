/* The entry points, and the table of functions that they hand out. */
#include "api/adbc/driver.h"

#include "api/adbc/result.h"

static adbc_code refuse(const char *what, adbc_error *error) {
    fletch_error err;
    return adbc_report(err_set(&err, STATUS_UNSUPPORTED, "%s are not supported", what), &err, error);
}

static adbc_code read_partition(adbc_handle *connection UNUSED, const uint8_t *partition UNUSED,
                                size_t size_bytes UNUSED, struct ArrowArrayStream *out UNUSED, adbc_error *error) {
    return refuse("partitioned results", error);
}

static adbc_code execute_partitions(adbc_handle *statement UNUSED, struct ArrowSchema *schema UNUSED,
                                    void *partitions UNUSED, int64_t *changed_rows UNUSED, adbc_error *error) {
    return refuse("partitioned results", error);
}

static adbc_code set_substrait(adbc_handle *statement UNUSED, const uint8_t *plan UNUSED, size_t size_bytes UNUSED,
                               adbc_error *error) {
    return refuse("Substrait plans", error);
}

static adbc_code release_driver(adbc_driver *driver, adbc_error *error UNUSED) {
    if (driver) driver->release = NULL;
    return ADBC_OK;
}

static fletch_status fill_driver(int version, void *out, fletch_error *err) {
    if (version != ADBC_1_0 && version != ADBC_1_1)
        return err_set(err, STATUS_UNSUPPORTED, "ADBC version %d is not supported, only 1.0 and 1.1", version);
    TRY(adbc_need(out, "the driver", err));
    adbc_driver driver = {
        .release = release_driver,
        .database_new = adbc_database_new,
        .database_init = adbc_database_init,
        .database_release = adbc_release,
        .database_set_text = adbc_set_text,
        .database_setters = adbc_option_setters,
        .database_getters = adbc_option_getters,

        .connection_new = adbc_connection_new,
        .connection_init = adbc_connection_init,
        .connection_release = adbc_release,
        .connection_set_text = adbc_set_text,
        .connection_setters = adbc_option_setters,
        .connection_getters = adbc_option_getters,
        .connection_cancel = adbc_cancel,
        .connection_commit = adbc_commit,
        .connection_rollback = adbc_rollback,
        .connection_get_info = adbc_get_info,
        .connection_get_objects = adbc_get_objects,
        .connection_get_table_schema = adbc_get_table_schema,
        .connection_get_table_types = adbc_get_table_types,
        .connection_get_statistics = adbc_get_statistics,
        .connection_get_statistic_names = adbc_get_statistic_names,
        .connection_read_partition = read_partition,

        .statement_new = adbc_statement_new,
        .statement_release = adbc_release,
        .statement_set_text = adbc_set_text,
        .statement_setters = adbc_option_setters,
        .statement_getters = adbc_option_getters,
        .statement_cancel = adbc_cancel,
        .statement_set_sql = adbc_set_sql,
        .statement_set_substrait = set_substrait,
        .statement_prepare = adbc_prepare,
        .statement_get_parameter_schema = adbc_get_parameter_schema,
        .statement_bind = adbc_bind,
        .statement_bind_stream = adbc_bind_stream,
        .statement_execute = adbc_execute,
        .statement_execute_schema = adbc_execute_schema,
        .statement_execute_partitions = execute_partitions,

        .error_detail_count = adbc_error_detail_count,
        .error_detail = adbc_error_detail_at,
        .error_of_stream = adbc_result_error,
    };
    memcpy(out, &driver, version == ADBC_1_0 ? offsetof(adbc_driver, error_detail_count) : sizeof driver);
    return FLETCH_OK;
}

adbc_code AdbcFletchInit(int version, void *driver, adbc_error *error) {
    fletch_error err;
    return adbc_report(fill_driver(version, driver, &err), &err, error);
}

adbc_code AdbcDriverInit(int version, void *driver, adbc_error *error) {
    return AdbcFletchInit(version, driver, error);
}
