/* Joins, groupings, set operations and recursions, in memory and spilled: under threads, and with a failure of each
 * allocation in turn. */
#include <dirent.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define CLIENT_COUNT 3
#include "client_fixture.h"

typedef struct {
    const char *sql, *answer;
} check;

/* `l` has k = 0..59 and `r` has k = 40..99, each with a long text and g = k % 4. */
static const char *const tables[] = {
    "CREATE TABLE l AS SELECT range k, range % 4 g, 'a text that is long ' || range s FROM range(60)",
    "CREATE TABLE r AS SELECT range k, range % 4 g, 'a text that is long ' || range s FROM range(40, 100)"};

static const check checks[] = {
    {"SELECT count(*), sum(l.k), sum(r.k) FROM l FULL JOIN r ON l.s = r.s", "100,1770,4170"},
    {"SELECT count(*), count(r.k) FROM l LEFT JOIN r ON l.k > r.k + 10", "96,45"},
    {"SELECT count(*), sum(r.k) FROM l ASOF JOIN r ON l.g = r.g AND l.k > r.k", "16,760"},
    {"SELECT k, k + 1 IN (SELECT nullif(k, 99) FROM r) FROM l LIMIT 2 OFFSET 38", "38,\n39,true"},
    {"SELECT sum((SELECT max(r.k) FROM r WHERE r.g = l.g AND r.k < l.k)) FROM l", "760"},
    {"SELECT count(*) FROM (SELECT s FROM l INTERSECT SELECT s FROM r UNION SELECT 'x')", "21"},
    {"SELECT count(*) FROM (SELECT g FROM l EXCEPT ALL SELECT g FROM r WHERE k < 60)", "40"},
    {"SELECT sum(len(a)), sum(n), min(m) FROM (SELECT list(s) a, count(DISTINCT g) n, max(s) m FROM l GROUP BY k % 7)",
     "60,28,a text that is long 53"},
    {"WITH RECURSIVE t(n) AS (SELECT 40::BIGINT UNION SELECT k FROM t JOIN r ON k // 20 = n // 20 + 1) "
     "SELECT count(*), sum(n) FROM t",
     "41,3220"},
    {"WITH w AS MATERIALIZED (SELECT k, [s] a FROM l) SELECT count(*) FROM w x, w y WHERE x.a = y.a", "60"}};

static int set_up(void **state, const char *forces_spill) {
    if (open_clients(state)) return -1;
    fixture *f = *state;
    for (client *c = f->clients; c < f->clients + CLIENT_COUNT; c++)
        if (run(c, "SET batch_rows = 16") || run(c, "SET force_spill = %s", forces_spill)) return -1;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (run(f->clients, "%s", tables[i])) return -1;
    return 0;
}

static int in_memory(void **state) { return set_up(state, "false"); }
static int spilled(void **state) { return set_up(state, "true"); }

/* The descriptors that are open, where the system lists them. */
static size_t descriptor_count(void) {
    DIR *folder = opendir("/dev/fd");
    size_t count = 0;
    while (folder && readdir(folder)) count++;
    if (folder) closedir(folder);
    return count;
}

static void a_failed_allocation_leaves_no_memory_and_no_file(void **state) {
    fixture *f = *state;
    client *c = f->clients;
    for (const check *each = checks; each < checks + COUNT_OF(checks); each++) {
        assert_int_equal(run(c, "%s", each->sql), FLETCH_OK);
        size_t used_bytes = mem_used_bytes(f->db->budget), open_count = descriptor_count();
        for (uint64_t nth = 1;; nth += 1 + nth / 400) {
            mem_fail_allocation(f->db->budget, nth);
            fletch_status status = run(c, "%s", each->sql);
            mem_fail_allocation(f->db->budget, 0);
            assert_int_equal(descriptor_count(), open_count);
            if (status == FLETCH_OK) break;
            if (status != FLETCH_NOMEM) fail_msg("%s: %s", each->sql, c->err.message);
        }
        assert_string_equal(c->text, each->answer);
        assert_int_equal(mem_used_bytes(f->db->budget), used_bytes);
    }
}

static void *run_checks(void *context) {
    client *c = context;
    for (size_t i = 0; i < 5 * COUNT_OF(checks); i++) {
        const check *each = &checks[i % COUNT_OF(checks)];
        if (run(c, "%s", each->sql) != FLETCH_OK || strcmp(c->text, each->answer) != 0) return (void *)each;
    }
    return NULL;
}

/* `body` returns the check that failed, if any. */
static void run_clients(fixture *f, void *(*body)(void *)) {
    pthread_t threads[CLIENT_COUNT];
    for (size_t i = 0; i < CLIENT_COUNT; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, body, &f->clients[i]), 0);
    void *failed[CLIENT_COUNT];
    for (size_t i = 0; i < CLIENT_COUNT; i++) pthread_join(threads[i], &failed[i]);
    for (size_t i = 0; i < CLIENT_COUNT; i++)
        if (failed[i])
            fail_msg("%s gave %s %s", ((const check *)failed[i])->sql, f->clients[i].text, f->clients[i].err.message);
}

static void connections_on_threads_get_the_same_answers(void **state) { run_clients(*state, run_checks); }

static void *run_large(void *context) {
    static const check large = {"SELECT count(*), sum(n) FROM (SELECT a.range, count(*) n FROM range(600000) a "
                                "JOIN range(600000) b ON a.range * 3 = b.range * 3 GROUP BY 1)",
                                "600000,600000"};
    client *c = context;
    if (run(c, "SET batch_rows = 2048") || run(c, "%s", large.sql) || strcmp(c->text, large.answer) != 0)
        return (void *)&large;
    return NULL;
}

static void statements_share_the_limit_and_outlive_one_that_cannot_fit(void **state) {
    fixture *f = *state;
    client *c = f->clients;
    assert_int_equal(run(c, "SET memory_limit = '32MB'"), FLETCH_OK);
    assert_int_equal(run(c, "SELECT len(list(range)) FROM range(100000000) GROUP BY range < 0"), FLETCH_NOMEM);
    assert_non_null(strstr(c->err.message, "the limit is 32.0 MB"));
    run_clients(f, run_large);
}

#define TEST(name, set_up)                                                                                             \
    { #name " " #set_up, name, set_up, tear_down }

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_failed_allocation_leaves_no_memory_and_no_file, in_memory),
                                       TEST(a_failed_allocation_leaves_no_memory_and_no_file, spilled),
                                       TEST(connections_on_threads_get_the_same_answers, in_memory),
                                       TEST(connections_on_threads_get_the_same_answers, spilled),
                                       TEST(statements_share_the_limit_and_outlive_one_that_cannot_fit, in_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
