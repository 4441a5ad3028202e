/* Arrow streams as tables: ownership, threads, failures and memory. Python tests cover the types. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "engine/connection.h"

/* Counts from 0 in a column `n`. Its counters are plain, so ThreadSanitizer sees callbacks that overlap. */
typedef struct {
    int64_t batch_count, batch_rows, failing_batch;
    int64_t given_count, live_count, most_live_count, stream_count;
    const int64_t *first_values;
} counter;

typedef struct {
    counter *owner;
    struct ArrowArray column, *children[1];
    const void *no_buffers[1], *buffers[2];
    int64_t values[]; /* With nothing after them, so AddressSanitizer sees a wide load. */
} counted_batch;

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_column(struct ArrowArray *column) { column->release = NULL; }

static void release_batch(struct ArrowArray *array) {
    ((counted_batch *)array->private_data)->owner->live_count--;
    free(array->private_data);
    array->release = NULL;
}

static int get_schema(UNUSED struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    static struct ArrowSchema column = {"l", "n", .release = release_schema}, *children[] = {&column};
    *out = (struct ArrowSchema){"+s", .n_children = 1, .children = children, .release = release_schema};
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    counter *c = stream->private_data;
    out->release = NULL;
    if (c->failing_batch && c->given_count == c->failing_batch) return EIO;
    if (c->given_count == c->batch_count) return 0;
    counted_batch *b = malloc(sizeof *b + (size_t)c->batch_rows * sizeof *b->values);
    *b = (counted_batch){c,
                         {c->batch_rows, .n_buffers = 2, .buffers = b->buffers, .release = release_column},
                         {&b->column},
                         {NULL},
                         {NULL, b->values}};
    for (int64_t i = 0; i < c->batch_rows; i++) b->values[i] = c->given_count * c->batch_rows + i;
    if (!c->given_count++) c->first_values = b->values;
    c->live_count++;
    c->most_live_count = MAX(c->most_live_count, c->live_count);
    *out = (struct ArrowArray){
        c->batch_rows,           .n_buffers = 1,           .n_children = 1,  .buffers = b->no_buffers,
        .children = b->children, .release = release_batch, .private_data = b};
    return 0;
}

static const char *get_last_error(UNUSED struct ArrowArrayStream *stream) { return "the tape has torn\nat line 2"; }

static void release_stream(struct ArrowArrayStream *stream) {
    ((counter *)stream->private_data)->stream_count--;
    stream->release = NULL;
}

static struct ArrowArrayStream stream_of(counter *c) {
    c->stream_count++;
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, c};
}

typedef struct {
    fletch_database *db;
    fletch_connection *conn;
    fletch_error err;
    counter numbers;
    int asked_count;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    return fletch_open(NULL, &f->db, &f->err) || fletch_set(f->db, "threads", "4", &f->err) ||
           fletch_set(f->db, "batch_rows", "16", &f->err) || fletch_connect(f->db, &f->conn, &f->err);
}

static void close_all(fixture *f) {
    fletch_disconnect(f->conn);
    fletch_close(f->db);
    f->conn = NULL;
    f->db = NULL;
}

static int tear_down(void **state) {
    fixture *f = *state;
    close_all(f);
    bool has_leaked = f->numbers.live_count || f->numbers.stream_count;
    free(f);
    return has_leaked;
}

static void register_numbers(fixture *f, counter numbers, fletch_stream_use use) {
    f->numbers = numbers;
    struct ArrowArrayStream stream = stream_of(&f->numbers);
    assert_int_equal(fletch_register(f->conn, "Numbers", &stream, use, &f->err), FLETCH_OK);
    assert_null(stream.release);
}

static const int64_t *values_of(const struct ArrowArray *rows) {
    return (const int64_t *)rows->children[0]->buffers[1] + rows->children[0]->offset;
}

/* Adds up the first column, a BIGINT, and releases the result. */
static fletch_status add_up(struct ArrowArrayStream *result, int64_t *sum, fletch_error *err) {
    struct ArrowArray rows;
    for (*sum = 0; result->get_next(result, &rows) == 0 && rows.release; rows.release(&rows))
        for (int64_t i = 0; i < rows.length; i++) *sum += values_of(&rows)[i];
    const fletch_error *failure = fletch_result_error(result);
    fletch_status status = failure ? (*err = *failure).status : FLETCH_OK;
    result->release(result);
    return status;
}

static fletch_status run(fixture *f, const char *sql, int64_t *sum) {
    struct ArrowArrayStream result;
    TRY(fletch_query(f->conn, sql, &result, &f->err));
    return add_up(&result, sum, &f->err);
}

static void expect_sum(fixture *f, const char *sql, int64_t expected) {
    int64_t sum = -1;
    if (run(f, sql, &sum) != FLETCH_OK) fail_msg("%s: %s", sql, f->err.message);
    assert_int_equal(sum, expected);
}

static void expect_failure(fixture *f, const char *sql, fletch_status status, const char *message) {
    int64_t sum;
    assert_int_equal(run(f, sql, &sum), status);
    assert_string_equal(f->err.message, message);
}

static void a_borrowed_column_outlives_everything(void **state) {
    fixture *f = *state;
    register_numbers(f, (counter){1, 1000}, FLETCH_KEEP_BATCHES);
    struct ArrowArrayStream result;
    struct ArrowArray rows;
    assert_int_equal(fletch_query(f->conn, "FROM numbers", &result, &f->err), FLETCH_OK);
    assert_true(fletch_unregister(f->conn, "NUMBERS"));
    assert_false(fletch_unregister(f->conn, "numbers"));
    assert_int_equal(result.get_next(&result, &rows), 0);
    assert_ptr_equal(values_of(&rows), f->numbers.first_values);
    struct ArrowArray column = *rows.children[0];
    rows.children[0]->release = NULL;
    rows.release(&rows);
    result.release(&result);
    close_all(f);
    assert_int_equal(f->numbers.live_count, 1);
    assert_int_equal(((const int64_t *)column.buffers[1])[999], 999);
    column.release(&column);
}

static void batches_of_any_size_are_read_again_and_again(void **state) {
    fixture *f = *state;
    for (int64_t batch_rows = 1; batch_rows <= 10000; batch_rows *= 10) {
        register_numbers(f, (counter){10000 / batch_rows, batch_rows}, FLETCH_KEEP_BATCHES);
        expect_sum(f, "SELECT n FROM numbers LIMIT 3 OFFSET 5000", 15003);
        expect_sum(f, "FROM numbers", 49995000);
        expect_sum(f, "SELECT sum(n)::BIGINT FROM numbers WHERE n % 1000 = 1", 45010);
        expect_sum(f, "SELECT count(*) FROM numbers", 10000);
        assert_true(fletch_unregister(f->conn, "numbers"));
        assert_int_equal(f->numbers.live_count + f->numbers.stream_count, 0);
    }
}

static void a_stream_is_read_once_in_bounded_memory(void **state) {
    fixture *f = *state;
    register_numbers(f, (counter){1000, 100}, FLETCH_READ_ONCE);
    assert_int_equal(fletch_query(f->conn, "DESCRIBE numbers", NULL, &f->err), FLETCH_OK);
    expect_sum(f, "SELECT max(n) FROM numbers", 99999);
    assert_in_range(f->numbers.most_live_count, 1, 12);
    expect_failure(f, "FROM numbers", FLETCH_MISUSE, "table \"Numbers\" is a stream that has already been read");
}

static void a_failing_producer_leaves_the_connection_usable(void **state) {
    fixture *f = *state;
    for (fletch_stream_use use = FLETCH_KEEP_BATCHES; use <= FLETCH_READ_ONCE; use++) {
        register_numbers(f, (counter){100, 100, .failing_batch = 70}, use);
        expect_failure(f, "SELECT count(*) FROM numbers", FLETCH_HOST,
                       "the stream of table \"Numbers\" has failed: the tape has torn");
        expect_sum(f, "SELECT 7::BIGINT", 7);
        assert_true(fletch_unregister(f->conn, "numbers"));
    }
}

static void a_result_of_the_same_connection_is_a_table(void **state) {
    fixture *f = *state;
    register_numbers(f, (counter){100, 100}, FLETCH_READ_ONCE);
    struct ArrowArrayStream result;
    for (int round = 0; round < 4; round++) {
        assert_int_equal(fletch_query(f->conn, "SELECT n + 1 AS n FROM numbers", &result, &f->err), FLETCH_OK);
        fletch_stream_use use = round % 2 ? FLETCH_READ_ONCE : FLETCH_KEEP_BATCHES;
        assert_int_equal(fletch_register(f->conn, "numbers", &result, use, &f->err), FLETCH_OK);
    }
    expect_sum(f, "SELECT sum(n)::BIGINT FROM numbers", 49995000 + 40000);
}

static void *read_result(void *result) {
    int64_t sum;
    fletch_error err;
    return add_up(result, &sum, &err) == FLETCH_OK && sum == INT64_C(499999500000) ? result : NULL;
}

static void results_share_a_table_that_is_still_being_produced(void **state) {
    fixture *f = *state;
    /* With so little memory, a result holds back few rows and the threads do the reading. */
    assert_int_equal(fletch_set(f->db, "memory_limit", "16MB", &f->err), FLETCH_OK);
    register_numbers(f, (counter){2000, 500}, FLETCH_KEEP_BATCHES);
    struct ArrowArrayStream results[3];
    pthread_t threads[COUNT_OF(results)];
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        assert_int_equal(fletch_query(f->conn, "FROM numbers", &results[i], &f->err), FLETCH_OK);
        pthread_create(&threads[i], NULL, read_result, &results[i]);
    }
    close_all(f);
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        void *outcome;
        pthread_join(threads[i], &outcome);
        assert_non_null(outcome);
    }
}

static bool find_numbers(void *context, const char *name, struct ArrowArrayStream *out, fletch_stream_use *use,
                         fletch_error *err) {
    fixture *f = context;
    f->asked_count++;
    if (strcmp(name, "locked") == 0) {
        snprintf(err->message, sizeof err->message, "no key");
        return false;
    }
    if (strcmp(name, "ten") != 0) return true;
    f->numbers = (counter){2, 5};
    *out = stream_of(&f->numbers);
    *use = FLETCH_READ_ONCE;
    return true;
}

static void a_finder_is_asked_once_for_each_statement(void **state) {
    fixture *f = *state;
    fletch_on_missing_table(f->conn, find_numbers, f);
    expect_sum(f, "FROM ten", 45);
    expect_sum(f, "SELECT count(*) FROM ten", 10);
    expect_sum(f, "WITH ten AS (SELECT 1::BIGINT) FROM ten", 1);
    assert_int_equal(f->asked_count, 2);
    assert_int_equal(f->numbers.live_count + f->numbers.stream_count, 0);
    expect_failure(f, "FROM locked", FLETCH_HOST, "cannot get table \"locked\": no key");
    expect_failure(f, "FROM eleven", FLETCH_SQL, "there is no table named \"eleven\"");
}

static void a_stream_is_moved_even_if_registering_fails(void **state) {
    fixture *f = *state;
    struct ArrowArrayStream stream = stream_of(&f->numbers);
    assert_int_equal(fletch_register(NULL, "t", &stream, FLETCH_READ_ONCE, &f->err), FLETCH_MISUSE);
    assert_int_equal(fletch_register(f->conn, "t", &stream, FLETCH_READ_ONCE, &f->err), FLETCH_MISUSE);
    stream = stream_of(&f->numbers);
    assert_int_equal(fletch_register(f->conn, NULL, &stream, FLETCH_READ_ONCE, &f->err), FLETCH_MISUSE);
}

static void any_allocation_can_fail(void **state) {
    fixture *f = *state;
    const char *sql = "SELECT n, 'number ' || n, [n, NULL] FROM numbers WHERE n < 2990";
    assert_int_equal(fletch_query(f->conn, "SET threads = 1", NULL, &f->err), FLETCH_OK);
    size_t idle_bytes = mem_used_bytes(f->db->budget);
    for (uint64_t nth = 1, successes = 0; successes < 10; nth++) {
        f->numbers = (counter){2, 1500};
        struct ArrowArrayStream stream = stream_of(&f->numbers);
        int64_t sum = 0;
        mem_fail_allocation(f->db->budget, nth);
        fletch_status status = fletch_register(f->conn, "numbers", &stream, FLETCH_KEEP_BATCHES, &f->err);
        if (status == FLETCH_OK) status = run(f, sql, &sum);
        mem_fail_allocation(f->db->budget, 0);
        assert_true(status == FLETCH_OK ? sum == 2989 * 2990 / 2 : status == FLETCH_NOMEM);
        successes = status == FLETCH_OK ? successes + 1 : 0;
        fletch_unregister(f->conn, "numbers");
        assert_int_equal(f->numbers.live_count + f->numbers.stream_count, 0);
        assert_int_equal(mem_used_bytes(f->db->budget), idle_bytes);
    }
}

static void ten_thousand_queries_leave_memory_flat(void **state) {
    fixture *f = *state;
    fletch_on_missing_table(f->conn, find_numbers, f);
    size_t idle_bytes = mem_used_bytes(f->db->budget);
    for (int i = 0; i < 10000; i++) expect_sum(f, i % 2 ? "FROM ten" : "SELECT n * 1 FROM ten", 45);
    assert_int_equal(mem_used_bytes(f->db->budget), idle_bytes);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_borrowed_column_outlives_everything),
        TEST(batches_of_any_size_are_read_again_and_again),
        TEST(a_stream_is_read_once_in_bounded_memory),
        TEST(a_failing_producer_leaves_the_connection_usable),
        TEST(a_result_of_the_same_connection_is_a_table),
        TEST(results_share_a_table_that_is_still_being_produced),
        TEST(a_finder_is_asked_once_for_each_statement),
        TEST(a_stream_is_moved_even_if_registering_fails),
        TEST(any_allocation_can_fail),
        TEST(ten_thousand_queries_leave_memory_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
