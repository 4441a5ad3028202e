/* fletch_complete on every unfinished form of some statements. What it offers is tested through the shell. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "fletch.h"

#include <cmocka.h>

typedef struct {
    char last[256];
    size_t count;
} offers;

static void take(void *context, const char *text) {
    offers *seen = context;
    assert_true(strcmp(seen->last, text) < 0);
    snprintf(seen->last, sizeof seen->last, "%s", text);
    seen->count++;
}

static offers complete(fletch_connection *conn, const char *sql, size_t cursor) {
    offers seen = {0};
    size_t start = SIZE_MAX;
    fletch_error err;
    assert_int_equal(fletch_complete(conn, sql, cursor, &start, take, &seen, &err), FLETCH_OK);
    assert_true(start <= cursor);
    return seen;
}

static void any_cursor_in_any_draft(void **state) {
    (void)state;
    static const char *const statements[] = {
        "WITH c AS (FROM t) SELECT c.s.\"a \"\"b\", x::INT FROM c, main.t AS u(x) JOIN (FROM range(2)) r ON 'it''s/';",
        ")], FROM . , \"\" \xC3\xA9\xFF; INSERT INTO t (s /* */ $a$ $a$ E'\\' -- x",
    };
    fletch_database *db;
    fletch_connection *conn;
    fletch_error err;
    assert_int_equal(fletch_open(NULL, &db, &err), FLETCH_OK);
    assert_int_equal(fletch_connect(db, &conn, &err), FLETCH_OK);
    assert_int_equal(fletch_query(conn, "CREATE TABLE t (s STRUCT(\"a \"\"b\" INT))", NULL, &err), FLETCH_OK);
    for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
        for (size_t size = 0; size <= strlen(statements[i]); size++) {
            char draft[256];
            snprintf(draft, sizeof draft, "%.*s", (int)size, statements[i]);
            for (size_t cursor = 0; cursor <= size; cursor++) complete(conn, draft, cursor);
        }
    }
    offers seen = complete(conn, "SELECT t.s. FROM t", strlen("SELECT t.s."));
    assert_int_equal(seen.count, 1);
    assert_string_equal(seen.last, "\"a \"\"b\"");
    assert_int_equal(fletch_complete(conn, "a", 2, &(size_t){0}, take, &seen, &err), FLETCH_MISUSE);
    fletch_disconnect(conn);
    fletch_close(db);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_cursor_in_any_draft)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
