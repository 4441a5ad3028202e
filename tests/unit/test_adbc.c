/* The ADBC driver's table, called with no manager: 1.0 callers, misuse, lifetimes, and each allocation failing. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "api/adbc/arrow_tree.h"
#include "engine/connection.h"

static adbc_driver driver;

typedef struct {
    adbc_handle db, conn, statement, source;
    adbc_error error;
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    struct ArrowArray batch;
} session;

#define STEP(call)                                                                                                     \
    do {                                                                                                               \
        adbc_code code_ = (call);                                                                                      \
        if (code_ != ADBC_OK) return code_;                                                                            \
    } while (0)

static adbc_code open_session(session *s) {
    *s = (session){.error.vendor_code = ADBC_EXTENDED_ERROR};
    STEP(driver.database_new(&s->db, &s->error));
    STEP(driver.database_setters.set_integer(&s->db, "fletch.threads", 1, &s->error));
    STEP(driver.database_init(&s->db, &s->error));
    STEP(driver.connection_new(&s->conn, &s->error));
    STEP(driver.connection_set_text(&s->conn, "fletch.batch_rows", "2", &s->error));
    STEP(driver.connection_init(&s->conn, &s->db, &s->error));
    STEP(driver.statement_new(&s->conn, &s->source, &s->error));
    return driver.statement_new(&s->conn, &s->statement, &s->error);
}

static void close_session(session *s) {
    release_stream(&s->stream);
    release_schema(&s->schema);
    release_array(&s->batch);
    driver.statement_release(&s->statement, NULL);
    driver.statement_release(&s->source, NULL);
    driver.connection_release(&s->conn, NULL);
    driver.database_release(&s->db, NULL);
    if (s->error.release) s->error.release(&s->error);
    assert_int_equal(mem_used_bytes(adbc_budget()), 0);
}

static int set_up(void **state) { return open_session(*state = malloc(sizeof(session))); }

static int tear_down(void **state) {
    close_session(*state);
    free(*state);
    return 0;
}

static adbc_code query(session *s, adbc_handle *statement, const char *sql) {
    STEP(driver.statement_set_sql(statement, sql, &s->error));
    return driver.statement_execute(statement, &s->stream, NULL, &s->error);
}

/* Reads the session's stream to its end, and releases it. */
static adbc_code count_rows(session *s, int64_t *row_count) {
    adbc_code code = ADBC_OK;
    *row_count = 0;
    if (s->stream.get_schema(&s->stream, &s->schema) == 0)
        for (; s->stream.get_next(&s->stream, &s->batch) == 0 && s->batch.release; release_array(&s->batch))
            *row_count += s->batch.length;
    assert_non_null(driver.error_of_stream(&s->stream, &code));
    release_schema(&s->schema);
    release_stream(&s->stream);
    return code;
}

static adbc_code expect_rows(session *s, int64_t expected) {
    int64_t row_count;
    STEP(count_rows(s, &row_count));
    assert_int_equal(row_count, expected);
    return ADBC_OK;
}

static void a_caller_of_1_0_has_nothing_written_past_its_structs(void **state UNUSED) {
    adbc_driver old;
    adbc_error error = {.private_data = &old, .manager_data = &old};
    memset(&old, 0x5A, sizeof old);
    assert_int_equal(AdbcDriverInit(ADBC_1_0, &old, NULL), ADBC_OK);
    assert_int_equal(offsetof(adbc_driver, error_detail_count), 29 * sizeof(void *));
    for (size_t i = 29 * sizeof(void *); i < sizeof old; i++) assert_int_equal(((uint8_t *)&old)[i], 0x5A);
    assert_int_equal(AdbcDriverInit(1002000, &old, &error), ADBC_NOT_IMPLEMENTED);
    assert_int_equal(old.database_init(&(adbc_handle){0}, &error), ADBC_INVALID_STATE);
    assert_string_equal(error.message, "the database was released or never made");
    assert_memory_equal(error.sqlstate, "HY010", 5);
    assert_int_equal(driver.error_detail_count(&error), 0);
    error.release(&error);
    assert_true(!error.release && error.private_data == &old && error.manager_data == &old);
    assert_int_equal(old.release(&old, NULL), ADBC_OK);
}

static void calls_out_of_order_and_bad_arguments_fail(void **state) {
    session *s = *state;
    adbc_handle fresh = {0}, unready = {0};
    adbc_error *error = &s->error;
    assert_int_equal(driver.database_init(&s->db, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.database_set_text(&s->db, "uri", "x", error), ADBC_INVALID_STATE);
    assert_int_equal(driver.connection_init(&s->conn, &s->db, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.database_new(&unready, error), ADBC_OK);
    assert_int_equal(driver.connection_new(&fresh, error), ADBC_OK);
    assert_int_equal(driver.connection_init(&fresh, &unready, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.connection_get_table_types(&fresh, &s->stream, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.statement_new(&fresh, &(adbc_handle){0}, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.connection_release(&fresh, error), ADBC_OK);
    assert_int_equal(driver.connection_release(&fresh, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.database_release(&unready, error), ADBC_OK);

    assert_int_equal(driver.statement_prepare(&s->statement, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.statement_execute(&s->statement, NULL, NULL, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.statement_set_text(&s->statement, "adbc.ingest.target_table", "t", error), ADBC_OK);
    assert_int_equal(driver.statement_execute(&s->statement, NULL, NULL, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.statement_set_text(&s->statement, "adbc.ingest.mode", "x", error), ADBC_INVALID_ARGUMENT);

    assert_int_equal(driver.database_new(NULL, error), ADBC_INVALID_ARGUMENT);
    assert_int_equal(driver.statement_prepare(&s->conn, error), ADBC_INVALID_ARGUMENT);
    assert_int_equal(driver.statement_cancel(NULL, error), ADBC_INVALID_STATE);
    assert_int_equal(driver.statement_set_sql(&s->statement, NULL, error), ADBC_INVALID_ARGUMENT);
    assert_int_equal(driver.statement_set_text(&s->statement, NULL, "", error), ADBC_INVALID_ARGUMENT);
    assert_int_equal(driver.statement_bind(&s->statement, NULL, NULL, error), ADBC_INVALID_ARGUMENT);
    assert_int_equal(driver.statement_bind_stream(&s->statement, &s->stream, error), ADBC_INVALID_ARGUMENT);
    assert_int_equal(driver.connection_get_info(&s->conn, NULL, 0, NULL, error), ADBC_INVALID_ARGUMENT);
    assert_int_equal(driver.connection_get_table_schema(&s->conn, NULL, NULL, NULL, &s->schema, error),
                     ADBC_INVALID_ARGUMENT);
    assert_int_equal(driver.connection_get_objects(&s->conn, 4, NULL, NULL, NULL, NULL, NULL, &s->stream, error),
                     ADBC_INVALID_ARGUMENT);
    assert_null(driver.error_detail(error, 5).key);
    assert_null(driver.error_of_stream(&s->stream, NULL));

    assert_int_equal(query(s, &s->statement, "FROM range(3)"), ADBC_OK);
    assert_int_equal(expect_rows(s, 3), ADBC_OK);
}

static void an_option_is_written_only_where_it_fits(void **state) {
    session *s = *state;
    const char *key = "adbc.connection.autocommit";
    char text[] = "......";
    size_t size_bytes = 4;
    assert_int_equal(driver.connection_getters.get_text(&s->conn, key, text, &size_bytes, NULL), ADBC_OK);
    assert_int_equal(size_bytes, 5);
    assert_string_equal(text, "......");
    assert_int_equal(driver.connection_set_text(&s->conn, key, "false", NULL), ADBC_OK);
    assert_int_equal(driver.connection_getters.get_bytes(&s->conn, key, (uint8_t *)text, &size_bytes, NULL), ADBC_OK);
    assert_string_equal(text, "false.");
    assert_int_equal(driver.connection_set_text(&s->conn, key, NULL, NULL), ADBC_OK);
    assert_int_equal(driver.connection_getters.get_text(&s->conn, key, text, &size_bytes, NULL), ADBC_OK);
    assert_string_equal(text, "true");
    assert_int_equal(driver.connection_getters.get_integer(&s->conn, key, &(int64_t){0}, NULL), ADBC_NOT_FOUND);
    assert_int_equal(driver.connection_setters.set_bytes(&s->conn, key, (const uint8_t *)"true\0x", 6, NULL),
                     ADBC_INVALID_ARGUMENT);
}

static void handles_are_released_in_any_order(void **state) {
    session *s = *state;
    struct ArrowArrayStream late;
    assert_int_equal(query(s, &s->source, "SELECT 1"), ADBC_OK);
    late = s->stream;
    assert_int_equal(query(s, &s->statement, "FROM range(5)"), ADBC_OK);
    assert_int_equal(driver.database_release(&s->db, NULL), ADBC_OK);
    assert_int_equal(driver.connection_release(&s->conn, NULL), ADBC_OK);
    assert_int_equal(driver.statement_execute(&s->statement, NULL, NULL, NULL), ADBC_INVALID_STATE);
    assert_int_equal(driver.statement_bind_stream(&s->statement, &late, NULL), ADBC_INVALID_STATE);
    assert_null(late.release);
    assert_int_equal(driver.statement_release(&s->statement, NULL), ADBC_OK);
    assert_int_equal(driver.statement_release(&s->source, NULL), ADBC_OK);
    assert_int_equal(expect_rows(s, 5), ADBC_OK);
}

static void a_child_that_is_moved_out_outlives_its_metadata(void **state) {
    session *s = *state;
    struct ArrowArray whole;
    assert_int_equal(driver.connection_get_table_types(&s->conn, &s->stream, NULL), ADBC_OK);
    assert_int_equal(s->stream.get_next(&s->stream, &whole), 0);
    s->batch = *whole.children[0];
    whole.children[0]->release = NULL;
    release_array(&whole);
    release_stream(&s->stream);
    assert_memory_equal(s->batch.buffers[2], "BASE TABLE", 10);
}

static void a_cancelled_result_stays_so(void **state) {
    session *s = *state;
    adbc_code code;
    assert_int_equal(query(s, &s->statement, "FROM range(5)"), ADBC_OK);
    assert_int_equal(driver.statement_cancel(&s->source, NULL), ADBC_INVALID_STATE);
    assert_int_equal(driver.statement_cancel(&s->statement, NULL), ADBC_OK);
    for (int i = 0; i < 2; i++) assert_int_equal(s->stream.get_next(&s->stream, &s->batch), ECANCELED);
    assert_memory_equal(driver.error_of_stream(&s->stream, &code)->sqlstate, "HY008", 5);
    assert_int_equal(code, ADBC_CANCELLED);
    assert_int_equal(driver.connection_cancel(&s->conn, NULL), ADBC_INVALID_STATE);
}

static adbc_code bind_three_rows(session *s) {
    STEP(query(s, &s->source, "SELECT 'x' AS s, range AS n FROM range(3)"));
    return driver.statement_bind_stream(&s->statement, &s->stream, &s->error);
}

static adbc_code ingest_twice(session *s) {
    STEP(driver.statement_set_text(&s->statement, "adbc.ingest.target_table", "t", &s->error));
    STEP(driver.statement_set_text(&s->statement, "adbc.ingest.mode", "adbc.ingest.mode.create_append", &s->error));
    for (int i = 0; i < 2; i++) {
        int64_t changed_rows;
        STEP(bind_three_rows(s));
        STEP(driver.statement_execute(&s->statement, NULL, &changed_rows, &s->error));
        assert_int_equal(changed_rows, 3);
    }
    return ADBC_OK;
}

static adbc_code run_with_parameters(session *s) {
    STEP(driver.statement_set_text(&s->statement, "adbc.statement.bind_by_name", "true", &s->error));
    STEP(bind_three_rows(s));
    STEP(query(s, &s->statement, "INSERT INTO t VALUES ($s, $n)"));
    STEP(expect_rows(s, 1));
    STEP(bind_three_rows(s));
    STEP(query(s, &s->statement, "FROM t WHERE n <= $n"));
    STEP(expect_rows(s, 3 + 6 + 9));
    STEP(driver.statement_get_parameter_schema(&s->statement, &s->schema, &s->error));
    release_schema(&s->schema);
    return ADBC_OK;
}

static adbc_code read_metadata(session *s) {
    STEP(driver.connection_get_info(&s->conn, (uint32_t[]){0, 3}, 2, &s->stream, &s->error));
    STEP(expect_rows(s, 2));
    STEP(driver.connection_get_objects(&s->conn, 0, "memory", NULL, NULL, NULL, NULL, &s->stream, &s->error));
    STEP(expect_rows(s, 1));
    STEP(driver.connection_get_statistics(&s->conn, "memory", NULL, NULL, false, &s->stream, &s->error));
    STEP(expect_rows(s, 1));
    return driver.connection_get_table_schema(&s->conn, NULL, NULL, "t", &s->schema, &s->error);
}

static adbc_code use_everything(session *s) {
    STEP(driver.connection_set_text(&s->conn, "adbc.connection.autocommit", "false", &s->error));
    STEP(ingest_twice(s));
    STEP(run_with_parameters(s));
    STEP(driver.connection_commit(&s->conn, &s->error));
    return read_metadata(s);
}

/* Some failures are absorbed, so a sweep ends only when a fault is found still waiting. */
static bool was_spared(mem_budget *budget) {
    void *probe = mem_alloc(budget, 1);
    mem_fail_allocation(budget, 0);
    mem_free(probe);
    return !probe;
}

static void sweep(bool fails_the_engine) {
    bool is_done = false;
    for (uint64_t nth = 1; !is_done; nth++) {
        session s;
        mem_budget *budget = adbc_budget();
        if (!fails_the_engine) mem_fail_allocation(budget, nth);
        adbc_code code = open_session(&s);
        if (fails_the_engine) {
            budget = ((adbc_connection *)s.conn.private_data)->engine->db->budget;
            mem_fail_allocation(budget, nth);
        }
        if (code == ADBC_OK) code = use_everything(&s);
        is_done = was_spared(budget);
        /* A failure inside a bound stream is the stream's. */
        if (code != ADBC_OK) assert_true(!is_done && (code == ADBC_INTERNAL || code == ADBC_UNKNOWN));
        if (s.error.release) assert_non_null(strstr(s.error.message, "out of memory"));
        close_session(&s);
    }
}

static void each_allocation_of_the_driver_can_fail(void **state UNUSED) { sweep(false); }
static void each_allocation_of_the_engine_can_fail(void **state UNUSED) { sweep(true); }

#define IN_SESSION(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    if (AdbcFletchInit(ADBC_1_1, &driver, NULL) != ADBC_OK) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_caller_of_1_0_has_nothing_written_past_its_structs),
        IN_SESSION(calls_out_of_order_and_bad_arguments_fail),
        IN_SESSION(an_option_is_written_only_where_it_fits),
        IN_SESSION(handles_are_released_in_any_order),
        IN_SESSION(a_child_that_is_moved_out_outlives_its_metadata),
        IN_SESSION(a_cancelled_result_stays_so),
        cmocka_unit_test(each_allocation_of_the_driver_can_fail),
        cmocka_unit_test(each_allocation_of_the_engine_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
