#include <math.h>

#include "value_fixture.h"
#include "vector/variant.h"

#define DECIMAL(text) "\x10\"" text "\""
#define FLOAT(text) "\x11\"" text "\""
#define DATE(text) "\x12\"" text "\""
#define TIME(text) "\x13\"" text "\""
#define TIMESTAMP(text) "\x14\"" text "\""
#define TIMESTAMPTZ(text) "\x15\"" text "\""
#define TIMESTAMP_NS(text) "\x16\"" text "\""
#define INTERVAL(text) "\x17\"" text "\""
#define BINARY(text) "\x18\"" text "\""
#define UUID(text) "\x19\"" text "\""

/* In ascending order. The variants of one row are equal. */
static const char *const ladder[][7] = {
    {"false"},
    {"true"},
    {"-Infinity", FLOAT("-inf")},
    {"-1e999"},
    {"-1e200"},
    {"-12.5"},
    {"-12", "\"-12\""},
    {"-1e-200"},
    {"0", "-0", "0.0", "-0e5", "\"0\"", DECIMAL("0.00")},
    {"1e-999"},
    {"1e-200"},
    {"0.1", FLOAT("0.1"), DECIMAL("0.10")},
    {"0.10000000000000000001"},
    {"200", "200.0", "2e2", "\"200\"", "\"\\u003200\"", "20000E-2"},
    {"201"},
    {"9007199254740992"},
    {"9007199254740992.5"},
    {"9007199254740993", "9007199254740993.0"},
    {"1e40", "10000000000000000000000000000000000000000", "\"10000000000000000000000000000000000000000\""},
    {"10000000000000000000000000000000000000001"},
    {"1e125"},
    {"1e126"},
    {"1e999"},
    {"Infinity"},
    {"NaN", FLOAT("nan")},
    {"\"\""},
    {"\"\\u0000\""},
    {"\"+1\""},
    {"\"-\""},
    {"\"-0\""},
    {"\"0200\""},
    {"\"200.0\""},
    {"\"a\"", "\"\\u0061\""},
    {"\"a b\""},
    {"\"true\""},
    {"\"\xC3\xA9\"", "\"\\u00e9\""},
    {DATE("-infinity"), TIMESTAMP("-infinity")},
    {DATE("0002-01-01 (BC)")},
    {DATE("2026-01-02"), TIMESTAMP("2026-01-02 00:00:00"), TIMESTAMPTZ("2026-01-02 00:00:00+00")},
    {TIMESTAMP_NS("2026-01-02 00:00:00.000000001")},
    {DATE("10000-01-01")},
    {TIME("01:00:00")},
    {TIME("01:00:00.5")},
    {INTERVAL("2 days")},
    {INTERVAL("1 month"), INTERVAL("30 days")},
    {BINARY("a")},
    {BINARY("\\\\xFF")},
    {UUID("00000000-0000-0000-0000-000000000001")},
    {"[]", "[ ]"},
    {"[1]", "[ \"1\" ]"},
    {"[1,2]", "[" DECIMAL("1.0") ", 2]"},
    {"[1,null]"},
    {"[2]"},
    {"[[]]"},
    {"[null]"},
    {"{}", "{ }"},
    {"{\"\":1}"},
    {"{\"a\":1}", "{\"a\":1,\"a\":2}", "{ \"\\u0061\" : 1.0 }"},
    {"{\"a\":1,\"b\":{\"x\":1,\"y\":[]}}", "{\"b\":{\"y\":[],\"x\":1},\"a\":1,\"b\":0}"},
    {"{\"a\":2}"},
    {"{\"a\":null}"},
    {"{\"b\":0}"}};

static int sign_of(int order) { return (order > 0) - (order < 0); }

static void expect_order(slice a, slice b, int expected) {
    variant_append_key(a, &scratch);
    slice first = {NULL, scratch.size};
    variant_append_key(b, &scratch);
    first.data = scratch.data;
    slice second = slice_after(buf_slice(&scratch), first.size);
    /* No key is a prefix of another, so the shorter length decides. */
    int by_key = sign_of(memcmp(first.data, second.data, MIN(first.size, second.size)));
    bool is_right = by_key == expected && (expected || first.size == second.size);
    buf_clear(&scratch);
    if (!is_right || sign_of(variant_compare(a, b, &scratch)) != expected)
        fail_msg("%.*s and %.*s do not compare as %d", SLICE_ARG(a), SLICE_ARG(b), expected);
    assert_int_equal(scratch.size, 0);
}

static void keys_and_comparisons_follow_the_ladder(UNUSED void **state) {
    for (int i = 0; i < (int)COUNT_OF(ladder); i++)
        for (int k = 0; k < (int)COUNT_OF(ladder); k++)
            for (const char *const *a = ladder[i]; *a; a++)
                for (const char *const *b = ladder[k]; *b; b++)
                    expect_order(slice_of(*a), slice_of(*b), sign_of(i - k));
}

static void doubles_keep_their_order(UNUSED void **state) {
    buf text = {scratch.budget};
    for (int i = 0; i < 20000; i++) {
        double a = ldexp((double)random_integer(), (int)random_below(1800) - 900);
        double b = i % 2 ? nextafter(a, 0) : (double)random_integer();
        variant_number first = variant_number_of_double(a), second = variant_number_of_double(b);
        int expected = (a > b) - (a < b);
        assert_int_equal(sign_of(variant_number_compare(&first, &second)), expected);
        buf_clear(&text);
        variant_append_number(&first, &text);
        size_t size = text.size;
        variant_append_number(&second, &text);
        expect_order((slice){text.data, size}, slice_after(buf_slice(&text), size), expected);
    }
    buf_release(&text);
}

static void numbers_keep_every_digit(UNUSED void **state) {
    static const char *const cases[][2] = {{"+007", "7"},      {"-.50", "-0.50"},
                                           {"00", "0"},        {"5.e3", "5e3"},
                                           {"1e999", "1e999"}, {"-INF", "-Infinity"},
                                           {"nan", "NaN"},     {"0.10000000000000000001", "0.10000000000000000001"}};
    variant_number number;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(variant_parse_number(slice_of(cases[i][0]), &number));
        variant_append_number(&number, &scratch);
        expect_scratch(cases[i][1]);
    }
    assert_false(variant_parse_number(SLICE("1x"), &number));
    assert_false(variant_get_number(SLICE("\"1\""), &number));
    assert_true(variant_get_number(SLICE("-9007199254740993"), &number) && number.is_integer);
    assert_true(number.integer == -9007199254740993);
    assert_true(variant_get_number(SLICE(DECIMAL("1.50")), &number) && !number.is_integer && number.real == 1.5);
}

static void members_come_in_order(UNUSED void **state) {
    slice object = SLICE("{ \"a\\n\" : [1, \"]\"] , \"b\":" DATE("2026-01-02") ",\"c\":null }");
    for (variant_members each = variant_members_of(object); variant_next_member(&each);) {
        variant_append_text(each.key, &scratch);
        variant_append_text(each.value, &scratch);
    }
    expect_scratch("a\n[1,\"]\"]b2026-01-02cnull");
    assert_int_equal(variant_member_count(SLICE("[ ]")) + variant_member_count(SLICE("{ }")), 0);
    assert_int_equal(variant_member_count(SLICE("[[],{},0]")), 3);
}

static void tagged_kinds_leave_as_json(UNUSED void **state) {
    static const char *const cases[][2] = {
        {"[" DECIMAL("1.50") ", " FLOAT("-inf") ", " DATE("2026-01-02") "]", "[1.50,-Infinity,\"2026-01-02\"]"},
        {TIMESTAMPTZ("2026-01-02 03:04:05.5+00"), "\"2026-01-02T03:04:05.5+00:00\""},
        {INTERVAL("1 day 02:00:00"), "\"P1DT2H\""},
        {BINARY("a\\\\xFF"), "\"Yf8=\""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        variant_append_json(slice_of(cases[i][0]), &scratch);
        expect_scratch(cases[i][1]);
    }
}

static void running_out_of_memory_is_reported(UNUSED void **state) {
    buf object = {scratch.budget};
    for (int i = 0; i < 300; i++)
        buf_format(&object, "%c\"k\\t%d\":{\"b\":\"\\n\",\"a\":[%d]}", i ? ',' : '{', i % 200, i);
    buf_append_char(&object, '}');
    uint64_t nth = 0;
    do {
        buf_release(&scratch);
        mem_fail_allocation(scratch.budget, ++nth);
        variant_append_key(buf_slice(&object), &scratch);
    } while (scratch.has_failed);
    mem_fail_allocation(scratch.budget, 0);
    assert_true(nth > 3);
    size_t size = scratch.size;
    variant_append_key(buf_slice(&object), &scratch);
    assert_true(slice_equal((slice){scratch.data, size}, slice_after(buf_slice(&scratch), size)));
    buf_release(&object);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_and_comparisons_follow_the_ladder),
        cmocka_unit_test(doubles_keep_their_order),
        cmocka_unit_test(numbers_keep_every_digit),
        cmocka_unit_test(members_come_in_order),
        cmocka_unit_test(tagged_kinds_leave_as_json),
        cmocka_unit_test(running_out_of_memory_is_reported),
    };
    return cmocka_run_group_tests(tests, open_scratch, close_scratch);
}
