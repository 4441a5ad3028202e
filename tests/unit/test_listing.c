#include "input_fixture.h"

#include "io/glob.h"

/* Makes files, and the folders on their paths, from names that are separated by spaces. */
static void make_files(const char *names) {
    char *rest = arena_copy(&mem, slice_of(names));
    for (char *path; (path = strsep(&rest, " "));) {
        for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
            mkdir(arena_copy(&mem, slice_between(path, slash)), 0700);
        write_file(path, slice_of(path));
    }
}

static const char *listed(const char *path) {
    io_listing files = list(path);
    const char *names = files.entries[0].path;
    for (size_t i = 1; i < files.count; i++) names = arena_format(&mem, "%s %s", names, files.entries[i].path);
    return names;
}

static void assert_refused(const char *path, const char *message, const char *hint) {
    io_listing files;
    slice wanted = slice_of(path);
    assert_int_not_equal(io_list(&env, &wanted, 1, &mem, &files, &err), FLETCH_OK);
    assert_string_equal(err.message, message);
    assert_string_equal(err.hint, hint);
}

static void names_match_globs(UNUSED void **state) {
    static const struct {
        const char *pattern, *name;
        bool matches;
    } cases[] = {
        {"*", "a", true},         {"*", ".a", false},        {".*", ".a", true},    {"a*b*c", "abxbc", true},
        {"a*b", "abc", false},    {"?", "é", true},          {"??", "é", false},    {"[a-c]x", "bx", true},
        {"[!a-c]x", "bx", false}, {"[^a-c]x", "dx", true},   {"[]]", "]", true},    {"[a-]", "-", true},
        {"[à-ü]", "é", true},     {"a[", "a[", true},        {"a[!", "a[!", true},  {"\\*", "*", true},
        {"\\*", "a", false},      {"*.csv", "a.CSV", false}, {"a?", "a\xFF", true}, {"a**", "a", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (glob_matches(slice_of(cases[i].pattern), slice_of(cases[i].name)) != cases[i].matches)
            fail_msg("%s on %s", cases[i].pattern, cases[i].name);
}

static void globs_give_files_in_byte_order(UNUSED void **state) {
    make_files("b.csv a.csv B.csv .h.csv a.json d/x.csv d/e/y.csv d/.git/z.csv d/_tmp/w.csv d.csv/v.txt [1].csv");
    assert_string_equal(listed("?.csv"), "B.csv a.csv b.csv");
    assert_string_equal(listed("*/*.csv"), "d/x.csv");
    assert_string_equal(listed("d/**/*.csv"), "d/_tmp/w.csv d/e/y.csv d/x.csv");
    assert_string_equal(listed("d/**"), "d/_tmp/w.csv d/e/y.csv d/x.csv");
    assert_string_equal(listed("**/**/e/*"), "d/e/y.csv");
    assert_string_equal(listed("{b,a,a,none}.{csv,j{son,sonl}}"), "a.csv a.json b.csv");
    assert_string_equal(listed("{d/e,a.csv}"), "a.csv d/e/y.csv");
    assert_string_equal(listed("d*/"), "d.csv/v.txt d/e/y.csv d/x.csv");
    assert_string_equal(listed("[1].csv"), "[1].csv");
    assert_string_equal(listed("./d/../a.c*"), "./d/../a.csv");
    setenv("HOME", fixture_folder, 1);
    assert_string_equal(listed("~/a.j*"), arena_format(&mem, "%s/a.json", fixture_folder));
}

static void folders_pass_over_hidden_names_and_pipes(UNUSED void **state) {
    make_files("d/x.csv d/e/y.csv d/.crc d/_SUCCESS d/_tmp/w.csv");
    assert_int_equal(mkfifo("d/pipe", 0600), 0);
    assert_string_equal(listed("d"), "d/e/y.csv d/x.csv");
    assert_string_equal(listed("d/"), "d/e/y.csv d/x.csv");
    assert_true(list("d").entries[0].is_in_folder);
    assert_false(list("d/*.csv").entries[0].is_in_folder);
    assert_true(list("d/pipe").entries[0].is_pipe);
    assert_true(list("-").entries[0].is_pipe);
}

static void count_notice(void *count, UNUSED const char *message) { ++*(int *)count; }

static void links_neither_loop_nor_repeat_files(UNUSED void **state) {
    make_files("d/v1/x.csv other.csv");
    assert_int_equal(symlink(".", "d/self") | symlink("v1", "d/current") | symlink("../other.csv", "d/link.csv") |
                         symlink("nowhere", "d/broken.csv") | symlink("loop.csv", "d/loop.csv"),
                     0);
    assert_string_equal(listed("d"), "d/link.csv d/v1/x.csv");
    assert_string_equal(listed("d/**/*.csv"), "d/link.csv d/v1/x.csv");
    assert_string_equal(listed("d/c*/*.csv"), "d/current/x.csv");
    assert_string_equal(listed("d/current"), "d/current/x.csv");
    int notice_count = 0;
    notices_deliver(env.notices, count_notice, &notice_count);
    assert_int_equal(notice_count, 2);
}

static void many_files_are_all_measured(UNUSED void **state) {
    enum { FILE_COUNT = 700 };
    for (int i = 0; i < FILE_COUNT; i++) make_files(arena_format(&mem, "d/%d/%03d%.*s", i / 300, i, i % 4, "xxx"));
    io_listing files = list("d/*/*");
    assert_int_equal(files.count, FILE_COUNT);
    for (int i = 0; i < FILE_COUNT; i++) {
        assert_string_equal(files.entries[i].path, arena_format(&mem, "d/%d/%03d%.*s", i / 300, i, i % 4, "xxx"));
        assert_int_equal(files.entries[i].size_bytes, strlen(files.entries[i].path));
    }
}

static void missing_paths_suggest_near_ones(UNUSED void **state) {
    make_files("logs/orders.csv empty/.keep");
    assert_refused("logs/ordres.csv", "cannot open \"logs/ordres.csv\": no such file or directory",
                   "did you mean \"logs/orders.csv\"?");
    assert_refused("log/*.csv", "no file matches \"log/*.csv\"", "did you mean \"logs/*.csv\"?");
    assert_refused("logs/*.json", "no file matches \"logs/*.json\"", "");
    assert_refused("empty", "folder \"empty\" has no files to read", "");
    assert_refused("", "the path of a file is empty", "");
    assert_refused(
        "{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}",
        "the braces in \"{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}\" stand for more than 100000 "
        "patterns",
        "");
}

static void extensions_look_past_compression_and_rotation(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"a.csv", "csv"}, {"a.JSONL.2.gz", "JSONL"},     {"x.y/a", ""}, {"a.gz", ""}, {"a.", ""},
        {"a.mp4", "mp4"}, {"a.log-20260102.zst", "log"}, {"-", ""},     {"a.1", ""},  {"a.log.2026-01-02", "log"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_text(io_format_extension(cases[i][0]), slice_of(cases[i][1]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        INPUT_TEST(names_match_globs),
        INPUT_TEST(globs_give_files_in_byte_order),
        INPUT_TEST(folders_pass_over_hidden_names_and_pipes),
        INPUT_TEST(links_neither_loop_nor_repeat_files),
        INPUT_TEST(many_files_are_all_measured),
        INPUT_TEST(missing_paths_suggest_near_ones),
        INPUT_TEST(extensions_look_past_compression_and_rotation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
