/* User-defined functions through the public API: overloads, NULLs, wrong results, lifetimes, threads and faults. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "engine/connection.h"

typedef struct {
    char text[4096];
    size_t size;
} output;

typedef struct {
    fletch_database *db;
    fletch_connection *conn;
    output out;
    fletch_error err;
    atomic_long row_count, release_count, live_state_count;
    long failing_value, cancelling_value;
    bool fails_to_merge, fails_to_finish;
    struct ArrowArray kept;
    /* What `give_canned` returns. */
    const char *format;
    const void *buffers[3];
    int64_t buffer_count, length;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    f->failing_value = f->cancelling_value = -1;
    if (fletch_open(NULL, &f->db, &f->err) != FLETCH_OK) return -1;
    static const char *const tiny[][2] = {{"threads", "3"}, {"chunk_bytes", "16"}, {"sample_bytes", "1"}};
    for (size_t i = 0; i < COUNT_OF(tiny); i++)
        if (fletch_set(f->db, tiny[i][0], tiny[i][1], &f->err) != FLETCH_OK) return -1;
    return fletch_connect(f->db, &f->conn, &f->err) == FLETCH_OK ? 0 : -1;
}

static int tear_down(void **state) {
    fixture *f = *state;
    fletch_disconnect(f->conn);
    fletch_close(f->db);
    int failed = f->live_state_count != 0;
    free(f);
    return failed;
}

static int keep_output(void *context, const void *data, size_t size_bytes) {
    output *out = context;
    if (size_bytes >= sizeof out->text - out->size) return 1;
    memcpy(out->text + out->size, data, size_bytes);
    out->text[out->size += size_bytes] = '\0';
    return 0;
}

static fletch_status run_on(fletch_connection *conn, const char *sql, output *out, fletch_error *err) {
    out->size = 0;
    return fletch_query_write(conn, sql, &(fletch_output){"csv", keep_output, out}, err);
}

static fletch_status run(fixture *f, const char *sql) { return run_on(f->conn, sql, &f->out, &f->err); }
static const char *rows_of(const output *out) { return strchr(out->text, '\n') + 1; }

static void expect(fixture *f, const char *sql, const char *rows) {
    if (run(f, sql) != FLETCH_OK) fail_msg("%s: %s", sql, f->err.message);
    assert_string_equal(rows_of(&f->out), rows);
}

static void expect_failure(fixture *f, const char *sql, fletch_status status, const char *message) {
    assert_int_equal(run(f, sql), status);
    if (!strstr(f->err.message, message)) fail_msg("%s: %s", sql, f->err.message);
    expect(f, "SELECT 1", "1\n");
}

/* ---- The functions ---- */

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }

static void release_array(struct ArrowArray *array) {
    free(array->private_data);
    array->release = NULL;
}

static int64_t *new_integers(size_t count, struct ArrowSchema *schema, struct ArrowArray *array) {
    const void **buffers = calloc(count + 2, sizeof(int64_t));
    buffers[1] = buffers + 2;
    *schema = (struct ArrowSchema){.format = "l", .release = release_schema};
    *array = (struct ArrowArray){.length = (int64_t)count,
                                 .n_buffers = 2,
                                 .buffers = buffers,
                                 .release = release_array,
                                 .private_data = buffers};
    return (int64_t *)(buffers + 2);
}

static int64_t integer_at(const struct ArrowArray *column, int64_t row) {
    const uint8_t *validity = column->buffers[0];
    row += column->offset;
    return validity && !(validity[row / 8] >> row % 8 & 1) ? 1000 : ((const int64_t *)column->buffers[1])[row];
}

static bool refuse(fletch_error *err, const char *message) {
    snprintf(err->message, sizeof err->message, "%s", message);
    return false;
}

/* The sum of its BIGINT arguments, where a NULL counts as 1000. */
static bool add_up(void *context, const struct ArrowSchema *schema UNUSED, struct ArrowArray *args,
                   struct ArrowSchema *result_schema, struct ArrowArray *result, fletch_error *err) {
    fixture *f = context;
    f->row_count += args->length;
    int64_t *sums = new_integers((size_t)args->length, result_schema, result);
    for (int64_t row = 0; row < args->length; row++) {
        for (int64_t i = 0; i < args->n_children; i++) sums[row] += integer_at(args->children[i], row);
        if (sums[row] == f->failing_value) return refuse(err, "no\nluck");
    }
    return true;
}

static bool count_rows(void *context, const struct ArrowSchema *schema UNUSED, struct ArrowArray *args,
                       struct ArrowSchema *result_schema, struct ArrowArray *result, fletch_error *err UNUSED) {
    int64_t *numbers = new_integers((size_t)args->length, result_schema, result);
    for (int64_t row = 0; row < args->length; row++) numbers[row] = ++((fixture *)context)->row_count;
    return true;
}

/* Moves its first argument to the result. */
static bool echo(void *context UNUSED, const struct ArrowSchema *schema, struct ArrowArray *args,
                 struct ArrowSchema *result_schema, struct ArrowArray *result, fletch_error *err UNUSED) {
    *result_schema = *schema->children[0];
    result_schema->release = release_schema;
    *result = *args->children[0];
    args->children[0]->release = NULL;
    return true;
}

static bool keep_arguments(void *context, const struct ArrowSchema *schema, struct ArrowArray *args,
                           struct ArrowSchema *result_schema, struct ArrowArray *result, fletch_error *err) {
    bool is_done = add_up(context, schema, args, result_schema, result, err);
    ((fixture *)context)->kept = *args;
    args->release = NULL;
    return is_done;
}

static bool give_canned(void *context, const struct ArrowSchema *schema UNUSED, struct ArrowArray *args UNUSED,
                        struct ArrowSchema *result_schema, struct ArrowArray *result, fletch_error *err UNUSED) {
    fixture *f = context;
    if (!f->format) return true;
    *result_schema = (struct ArrowSchema){.format = f->format, .release = release_schema};
    *result = (struct ArrowArray){
        .length = f->length, .n_buffers = f->buffer_count, .buffers = f->buffers, .release = release_array};
    return true;
}

/* A sum that is kept behind a pointer, so that the sanitizers see a state that is destroyed twice or never. */
static void add_to(fixture *f, void *state, int64_t value) {
    int64_t **sum = state;
    if (!*sum) {
        *sum = calloc(1, sizeof **sum);
        f->live_state_count++;
    }
    **sum += value;
}

static bool boxed_update(void *context, void *const *states, const struct ArrowSchema *schema UNUSED,
                         struct ArrowArray *args, fletch_error *err) {
    fixture *f = context;
    for (int64_t row = 0; row < args->length; row++) {
        int64_t value = integer_at(args->children[0], row);
        if (value == f->failing_value) return refuse(err, "in update");
        if (value == f->cancelling_value) fletch_cancel(f->conn);
        add_to(f, states[row], value);
    }
    return true;
}

static bool boxed_merge(void *context, void *const *into, const void *const *from, size_t count, fletch_error *err) {
    for (size_t i = 0; i < count; i++) add_to(context, into[i], **(int64_t *const *)from[i]);
    return !((fixture *)context)->fails_to_merge || refuse(err, "in merge");
}

static bool boxed_finish(void *context, const void *const *states, size_t count, struct ArrowSchema *schema,
                         struct ArrowArray *result, fletch_error *err) {
    int64_t *sums = new_integers(count, schema, result);
    for (size_t i = 0; i < count; i++) sums[i] = *(int64_t *const *)states[i] ? **(int64_t *const *)states[i] : -1;
    return !((fixture *)context)->fails_to_finish || refuse(err, "in finish");
}

static void boxed_destroy(void *context, void *state) {
    ((fixture *)context)->live_state_count -= *(int64_t **)state != NULL;
    free(*(int64_t **)state);
}

static bool plain_update(void *context UNUSED, void *const *states, const struct ArrowSchema *schema UNUSED,
                         struct ArrowArray *args, fletch_error *err UNUSED) {
    for (int64_t row = 0; row < args->length; row++) *(int64_t *)states[row] += integer_at(args->children[0], row);
    return true;
}

static bool plain_merge(void *context UNUSED, void *const *into, const void *const *from, size_t count,
                        fletch_error *err UNUSED) {
    for (size_t i = 0; i < count; i++) *(int64_t *)into[i] += *(const int64_t *)from[i];
    return true;
}

static bool plain_finish(void *context UNUSED, const void *const *states, size_t count, struct ArrowSchema *schema,
                         struct ArrowArray *result, fletch_error *err UNUSED) {
    int64_t *sums = new_integers(count, schema, result);
    for (size_t i = 0; i < count; i++) sums[i] = *(const int64_t *)states[i];
    return true;
}

static const fletch_aggregate boxed_sum = {sizeof(int64_t *), boxed_update, boxed_merge, boxed_finish, boxed_destroy};

static void count_release(void *context) { ((fixture *)context)->release_count++; }

static const char *const integers[] = {"BIGINT", "BIGINT", "BIGINT", "BIGINT", "BIGINT",
                                       "BIGINT", "BIGINT", "BIGINT", "BIGINT"};

static fletch_signature of_integers(fixture *f, const char *name, size_t count) {
    return (fletch_signature){name, integers, count, "BIGINT", .context = f, .release = count_release};
}

static void create(fixture *f, fletch_signature signature, fletch_scalar function) {
    if (fletch_create_function(f->db, &signature, function, &f->err) != FLETCH_OK) fail_msg("%s", f->err.message);
}

static void create_aggregate(fixture *f, const char *name, fletch_aggregate aggregate) {
    fletch_signature signature = of_integers(f, name, 1);
    assert_int_equal(fletch_create_aggregate(f->db, &signature, &aggregate, &f->err), FLETCH_OK);
}

/* ---- Scalars ---- */

static void overloads_are_chosen_listed_replaced_and_dropped(void **state) {
    fixture *f = *state;
    create(f, of_integers(f, "add_up", 2), add_up);
    create(f, of_integers(f, "add_up", 9), add_up);
    create(f, (fletch_signature){"add_up", (const char *[]){"text", "any"}, 2, "VARCHAR"}, echo);
    expect(f, "SELECT ADD_UP(1, 2), add_up(1, 2, 3, 4, 5, 6, 7, 8, 9), add_up('a', [1]), (4).add_up(1::TINYINT)",
           "3,45,a,5\n");
    expect(f, "SELECT sum(add_up(i, 1)) FROM range(100000) t(i)", "5000050000\n");
    expect(f, "SELECT kind, usage FROM fletch_functions() WHERE name = 'add_up' AND length(usage) < 30",
           "scalar,\"add_up(BIGINT, BIGINT)\"\nscalar,\"add_up(VARCHAR, ANY)\"\n");
    expect_failure(f, "SELECT add_up(1)", FLETCH_SQL, "does not take (INTEGER)");
    expect_failure(f, "SELECT add_upp(1)", FLETCH_SQL, "no function named");
    assert_non_null(strstr(f->err.hint, "add_up"));
    create(f, of_integers(f, "ADD_UP", 2), echo);
    assert_int_equal(f->release_count, 1);
    expect(f, "SELECT add_up(1, 2)", "1\n");
    assert_true(fletch_drop_function(f->db, "Add_Up"));
    assert_false(fletch_drop_function(f->db, "add_up"));
    assert_int_equal(f->release_count, 3);
    expect_failure(f, "SELECT add_up(1, 2)", FLETCH_SQL, "no function named");
}

static void a_wrong_signature_is_refused_and_released(void **state) {
    fixture *f = *state;
    create_aggregate(f, "total", boxed_sum);
    static const char *const cases[][3] = {
        {"upper", "BIGINT", "built-in"}, {"SUM", "BIGINT", "built-in"},  {"coalesce", "BIGINT", "built-in"},
        {"a b", "BIGINT", "letters"},    {NULL, "BIGINT", "letters"},    {"f", "BIGNT", "no type named"},
        {"f", "ANY", "cannot be ANY"},   {"f", NULL, "type is missing"}, {"total", "BIGINT", "an aggregate"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fletch_signature signature = of_integers(f, cases[i][0], 1);
        signature.result_type = cases[i][1];
        assert_int_equal(fletch_create_function(f->db, &signature, add_up, &f->err), FLETCH_MISUSE);
        assert_non_null(strstr(f->err.message, cases[i][2]));
    }
    fletch_signature signature = of_integers(f, "f", 1);
    assert_int_equal(fletch_create_function(NULL, &signature, add_up, &f->err), FLETCH_MISUSE);
    assert_int_equal(fletch_create_aggregate(f->db, &signature, &(fletch_aggregate){8}, &f->err), FLETCH_MISUSE);
    assert_int_equal(f->release_count, COUNT_OF(cases) + 2);
}

static void nulls_are_left_out_unless_it_takes_them(void **state) {
    fixture *f = *state;
    fletch_signature lenient = of_integers(f, "lenient", 2);
    lenient.takes_nulls = true;
    create(f, lenient, add_up);
    create(f, of_integers(f, "strict", 2), add_up);
    expect(f, "SELECT strict(a, b), strict(a, NULL) FROM (VALUES (1, 2), (NULL, 3), (4, NULL), (5, 6)) t(a, b)",
           "3,\n,\n,\n11,\n");
    assert_int_equal(f->row_count, 2);
    expect(f, "SELECT lenient(a, b), lenient(a, NULL) FROM (VALUES (1, 2), (NULL, 3)) t(a, b)", "3,1001\n1003,2000\n");
}

static void values_of_every_kind_pass_through(void **state) {
    fixture *f = *state;
    static const char *const cases[][2] = {{"BOOLEAN", "true"},
                                           {"HUGEINT", "12345678901234567890123"},
                                           {"DECIMAL(9, 2)", "1.25"},
                                           {"FLOAT", "'nan'"},
                                           {"TIMESTAMPTZ", "'2026-01-02 03:04:05'"},
                                           {"INTERVAL", "'1 month 2 seconds'"},
                                           {"UUID", "md5('a')"},
                                           {"VARCHAR", "repeat('é', 40)"},
                                           {"BLOB", "'\\xFF'"},
                                           {"JSON", "'{\"a\": 1}'"},
                                           {"VARIANT", "'a text'"},
                                           {"INT[][]", "[[1, NULL], [], NULL]"},
                                           {"STRUCT(a INT, b TEXT[])", "{a: 1, b: ['x']}"},
                                           {"MAP(TEXT, INT)", "MAP {'a': 1}"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        create(f, (fletch_signature){"echo", cases[i], 1, cases[i][0], .takes_nulls = i % 2}, echo);
        char sql[512];
        snprintf(sql, sizeof sql,
                 "SELECT count(echo(v)), bool_and(echo(v) IS NOT DISTINCT FROM v) "
                 "FROM (SELECT CASE WHEN i %% 3 > 0 THEN (%s)::%s END AS v FROM range(3000) t(i))",
                 cases[i][1], cases[i][0]);
        expect(f, sql, "2000,true\n");
        assert_true(fletch_drop_function(f->db, "echo"));
    }
}

static void a_result_is_cast_without_loss(void **state) {
    fixture *f = *state;
    static const char *const cases[][3] = {{"TINYINT", "7.0::DOUBLE", "7\n"},
                                           {"TINYINT", "7.5::DOUBLE"},
                                           {"TINYINT", "300"},
                                           {"TINYINT", "'12'", "12\n"},
                                           {"TINYINT", "'1.5'"},
                                           {"DOUBLE", "9007199254740993"},
                                           {"DOUBLE", "0.1", "0.1\n"},
                                           {"BIGINT", "-0.0::DOUBLE", "0\n"},
                                           {"VARCHAR", "5", "5\n"},
                                           {"DATE", "TIMESTAMP '2026-01-02'", "2026-01-02\n"},
                                           {"DATE", "TIMESTAMP '2026-01-02 03:00'"},
                                           {"DATE", "[1]"},
                                           {"INT[]", "[2.0]", "[2]\n"},
                                           {"INT[]", "[2.0, 2.5]"},
                                           {"INT[]", "[]", "[]\n"},
                                           {"STRUCT(a INT)", "{a: 1, b: 2}"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        create(f, (fletch_signature){"echo", (const char *[]){"ANY"}, 1, cases[i][0]}, echo);
        char sql[128];
        snprintf(sql, sizeof sql, "SELECT echo(%s)", cases[i][1]);
        if (cases[i][2])
            expect(f, sql, cases[i][2]);
        else
            expect_failure(f, sql, FLETCH_HOST, "the function \"echo\" gave a wrong result: ");
    }
}

static void a_malformed_result_is_an_error(void **state) {
    fixture *f = *state;
    create(f, (fletch_signature){"canned", NULL, 0, "VARCHAR", .context = f}, give_canned);
    const char *sql = "SELECT canned()";
    expect_failure(f, sql, FLETCH_HOST, "its array is missing");
    int32_t offsets[] = {0, 2, 2};
    f->format = "u", f->buffer_count = 3, f->length = 1, f->buffers[1] = offsets, f->buffers[2] = "ok";
    expect(f, sql, "ok\n");
    f->length = 2;
    expect_failure(f, sql, FLETCH_HOST, "its length is 2 instead of 1");
    f->length = 1, f->buffers[2] = "\xC3(";
    expect_failure(f, sql, FLETCH_HOST, "UTF-8");
    offsets[0] = 3;
    expect_failure(f, sql, FLETCH_HOST, "damaged");
    f->buffer_count = 1;
    expect_failure(f, sql, FLETCH_HOST, "does not match its schema");
    f->format = "?";
    expect_failure(f, sql, FLETCH_HOST, "is unknown");
}

static void a_failure_is_reported_once_and_only_where_a_row_meets_it(void **state) {
    fixture *f = *state;
    create(f, of_integers(f, "picky", 1), add_up);
    f->failing_value = 13;
    expect_failure(f, "SELECT 1 + picky(13)", FLETCH_HOST, "the function \"picky\" failed: no luck");
    assert_int_equal(f->row_count, 1);
    expect(f, "SELECT CASE WHEN i < 0 THEN picky(13) ELSE i END FROM range(2) t(i)", "0\n1\n");
    expect_failure(f, "FROM range(5) LIMIT picky(1)", FLETCH_SQL, "must be a constant");
    assert_int_equal(run(f, "EXPLAIN SELECT picky(13)"), FLETCH_OK);
    assert_int_equal(f->row_count, 1);
    expect(f, "SELECT count(*) FROM range(99999) t(i) WHERE i <> 13 AND picky(i) >= 0", "99998\n");
    expect_failure(f, "SELECT TRY_CAST(picky(i) AS INT) FROM range(99999) t(i)", FLETCH_HOST, "no luck");
}

static void each_row_is_seen_once_though_a_guessed_type_is_wrong(void **state) {
    fixture *f = *state;
    char path[] = "/tmp/fletch-functions-XXXXXX", sql[256];
    FILE *file = fdopen(mkstemp(path), "w");
    for (int i = 0; i < 200; i++) fprintf(file, "{\"n\":%s}\n", i == 150 ? "0.5" : "1");
    fclose(file);
    create(f, (fletch_signature){"tick", (const char *[]){"ANY"}, 1, "BIGINT", .is_volatile = true, .context = f},
           count_rows);
    snprintf(sql, sizeof sql, "SELECT sum(n), max(tick(n)) FROM read_json('%s')", path);
    expect(f, sql, "199.5,200\n");
    unlink(path);
    expect(f, "SELECT tick(0) FROM range(3)", "201\n202\n203\n");
}

static void a_dictionary_entry_that_no_row_has_is_not_given(void **state) {
    fixture *f = *state;
    char path[] = "/tmp/fletch-functions-XXXXXX", sql[256];
    close(mkstemp(path));
    snprintf(sql, sizeof sql, "COPY (SELECT (i %% 20)::VARCHAR s FROM range(9000) t(i)) TO '%s' (FORMAT parquet)",
             path);
    expect(f, sql, "9000\n");
    create(f, of_integers(f, "picky", 1), add_up);
    f->failing_value = 13;
    snprintf(sql, sizeof sql, "SELECT sum(picky(s)) FROM read_parquet('%s') WHERE s <> '13'", path);
    expect(f, sql, "79650\n");
    unlink(path);
}

static void arguments_and_running_statements_outlive_the_function(void **state) {
    fixture *f = *state;
    create(f, of_integers(f, "keep", 1), keep_arguments);
    expect(f, "SELECT sum(keep(i * 2)) FROM range(4) t(i)", "12\n");
    create(f, of_integers(f, "keep", 1), add_up);
    struct ArrowArrayStream stream;
    struct ArrowArray rows;
    assert_int_equal(fletch_query(f->conn, "SELECT keep(i) FROM range(1000000000000) t(i)", &stream, &f->err),
                     FLETCH_OK);
    assert_true(fletch_drop_function(f->db, "keep"));
    assert_int_equal(f->release_count, 1);
    assert_int_equal(stream.get_next(&stream, &rows), 0);
    rows.release(&rows);
    stream.release(&stream);
    assert_int_equal(f->release_count, 2);
    create(f, of_integers(f, "left_over", 1), add_up);
    fletch_disconnect(f->conn);
    fletch_close(f->db);
    f->conn = NULL, f->db = NULL;
    assert_int_equal(f->release_count, 3);
    assert_int_equal(integer_at(f->kept.children[0], 3), 6);
    f->kept.release(&f->kept);
}

/* ---- Aggregates ---- */

static void aggregates_agree_with_sum(void **state) {
    fixture *f = *state;
    create_aggregate(f, "boxed", boxed_sum);
    create_aggregate(f, "plain", (fletch_aggregate){8, plain_update, plain_merge, plain_finish});
    create_aggregate(f, "large", (fletch_aggregate){301, plain_update, plain_merge, plain_finish});
    expect(f, "SELECT boxed(i), plain(i), large(i) FROM range(0) t(i)", "-1,0,0\n");
    expect(f,
           "SELECT k, boxed(v), plain(v), boxed(DISTINCT v), large(v) FILTER (v > 2) "
           "FROM (VALUES (1, 2), (1, 2), (1, NULL), (1, 3), (2, NULL)) t(k, v) GROUP BY k ORDER BY k",
           "1,7,7,5,3\n2,-1,0,-1,0\n");
    expect(f, "SELECT list_aggregate(l, 'boxed') FROM (VALUES ([1, 2]), ([]), (NULL)) t(l)", "3\n-1\n\n");
    expect(f,
           "SELECT count(*), bool_and(a = s AND b = s) FROM (SELECT boxed(i) a, plain(i) b, sum(i) s "
           "FROM range(1500000) t(i) GROUP BY i * 7919 % 150001)",
           "150001,true\n");
    expect(f,
           "SELECT count(*), bool_and(a = s AND b = s AND c = d) FROM (SELECT boxed(i) OVER w a, plain(i) OVER w b, "
           "sum(i) OVER w s, boxed(DISTINCT i % 7) OVER w c, sum(DISTINCT i % 7) OVER w d FROM range(5000) t(i) "
           "WINDOW w AS (PARTITION BY i % 3 ORDER BY i ROWS 20 PRECEDING))",
           "5000,true\n");
    expect_failure(f, "SELECT boxed(i ORDER BY i) FROM range(3) t(i)", FLETCH_SQL, "takes no ORDER BY");
    assert_int_equal(f->live_state_count, 0);
}

static void states_are_destroyed_however_a_statement_ends(void **state) {
    fixture *f = *state;
    create_aggregate(f, "boxed", boxed_sum);
    /* So many groups that keys repeat even within one worker's table. */
    const char *sql = "SELECT boxed(i) FROM range(600000) t(i) GROUP BY i * 7919 % 200003 LIMIT 1";
    assert_int_equal(run(f, sql), FLETCH_OK);
    f->fails_to_finish = true;
    expect_failure(f, sql, FLETCH_HOST, "\"boxed\" failed: in finish");
    f->fails_to_merge = true;
    expect_failure(f, sql, FLETCH_HOST, "in merge");
    f->fails_to_merge = false, f->cancelling_value = 50000;
    expect_failure(f, sql, FLETCH_CANCELLED, "cancelled");
    f->cancelling_value = -1, f->failing_value = 50000;
    expect_failure(f, sql, FLETCH_HOST, "in update");
    assert_int_equal(f->live_state_count, 0);
}

/* ---- Threads and faults ---- */

#define ROUND_COUNT 50

static void *redefine_and_query(void *context) {
    fixture *f = context;
    fletch_connection *conn;
    fletch_error err;
    output out;
    char own_name[32];
    snprintf(own_name, sizeof own_name, "own_%lx", (unsigned long)pthread_self());
    fletch_signature common = of_integers(f, "add_up", 2), own = of_integers(f, own_name, 1);
    bool is_right = fletch_connect(f->db, &conn, &err) == FLETCH_OK;
    for (int i = 0; is_right && i < ROUND_COUNT; i++)
        is_right = fletch_create_function(f->db, &own, add_up, &err) == FLETCH_OK &&
                   fletch_create_function(f->db, &common, add_up, &err) == FLETCH_OK &&
                   run_on(conn, "SELECT boxed(add_up(i, 1)) FROM range(10000) t(i)", &out, &err) == FLETCH_OK &&
                   strcmp(rows_of(&out), "50005000\n") == 0 && fletch_drop_function(f->db, own_name);
    fletch_disconnect(conn);
    return is_right ? f : NULL;
}

static void threads_change_functions_while_others_call_them(void **state) {
    fixture *f = *state;
    create_aggregate(f, "boxed", boxed_sum);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, redefine_and_query, f), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *outcome;
        pthread_join(threads[i], &outcome);
        assert_non_null(outcome);
    }
    assert_int_equal(f->release_count, COUNT_OF(threads) * ROUND_COUNT * 2 - 1);
}

static bool query_inside(void *context, const struct ArrowSchema *schema, struct ArrowArray *args,
                         struct ArrowSchema *result_schema, struct ArrowArray *result, fletch_error *err) {
    fletch_connection *conn;
    bool is_done = fletch_connect(((fixture *)context)->db, &conn, err) == FLETCH_OK &&
                   fletch_query(conn, "SELECT sum(i) FROM range(300000) t(i)", NULL, err) == FLETCH_OK;
    fletch_disconnect(conn);
    return is_done && add_up(context, schema, args, result_schema, result, err);
}

static void a_function_may_query_through_another_connection(void **state) {
    fixture *f = *state;
    create(f, of_integers(f, "nested", 1), query_inside);
    expect(f, "SELECT sum(nested(i)) FROM range(300000) t(i)", "44999850000\n");
}

static void each_allocation_may_fail(void **state) {
    fixture *f = *state;
    fletch_signature scalar = {"echo",       (const char *[]){"VARCHAR[]"}, 1, "INT[]",
                               .context = f, .release = count_release};
    fletch_signature aggregate = of_integers(f, "boxed", 1);
    const char *sql = "SELECT boxed(echo([nullif(i, 3)::VARCHAR])[1]) FROM range(5000) t(i) GROUP BY i % 2 ORDER BY 1";
    long created_count = 0;
    for (uint64_t nth = 1;; nth++) {
        mem_fail_allocation(f->db->budget, nth);
        fletch_status status = (created_count++, fletch_create_function(f->db, &scalar, echo, &f->err));
        if (status == FLETCH_OK)
            status = (created_count++, fletch_create_aggregate(f->db, &aggregate, &boxed_sum, &f->err));
        if (status == FLETCH_OK) status = run(f, sql);
        mem_fail_allocation(f->db->budget, 0);
        assert_int_equal(f->live_state_count, 0);
        if (status == FLETCH_OK) break;
        assert_int_equal(status, FLETCH_NOMEM);
    }
    assert_string_equal(rows_of(&f->out), "6247500\n6249997\n");
    assert_int_equal(f->release_count, created_count - 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(overloads_are_chosen_listed_replaced_and_dropped),
        TEST(a_wrong_signature_is_refused_and_released),
        TEST(nulls_are_left_out_unless_it_takes_them),
        TEST(values_of_every_kind_pass_through),
        TEST(a_result_is_cast_without_loss),
        TEST(a_malformed_result_is_an_error),
        TEST(a_failure_is_reported_once_and_only_where_a_row_meets_it),
        TEST(each_row_is_seen_once_though_a_guessed_type_is_wrong),
        TEST(a_dictionary_entry_that_no_row_has_is_not_given),
        TEST(arguments_and_running_statements_outlive_the_function),
        TEST(aggregates_agree_with_sum),
        TEST(states_are_destroyed_however_a_statement_ends),
        TEST(threads_change_functions_while_others_call_them),
        TEST(a_function_may_query_through_another_connection),
        TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
