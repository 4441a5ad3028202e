#include "base/json_text.h"
#include "value_fixture.h"

/* Where checking fails, or -1. The copy has no padding, so a sanitizer sees any read past it. */
static ptrdiff_t fault_offset(slice json) {
    char *copy = malloc(json.size + !json.size);
    memcpy(copy, json.data, json.size);
    const char *fault = NULL, *end = json_check_value(copy, copy + json.size, &fault);
    const char *skipped = json_skip_value(copy, copy + json.size);
    if (end == copy + json.size) assert_ptr_equal(skipped, end);
    ptrdiff_t offset = end == copy + json.size ? -1 : (end ? end : fault) - copy;
    free(copy);
    return offset;
}

static void checking_finds_the_first_fault(UNUSED void **state) {
    static const struct {
        const char *json;
        ptrdiff_t offset;
    } cases[] = {{"0", -1},        {"-1.5e+3", -1},     {"[NaN,-Infinity]", -1},
                 {"[ ]", -1},      {"\"\\ud800\"", -1}, {"", 0},
                 {"01", 1},        {"1.", 0},           {"-", 0},
                 {"+1", 0},        {"tru", 0},          {"[1,]", 3},
                 {"[1 2]", 3},     {"[1}", 2},          {"{\"a\":1,}", 7},
                 {"{\"a\" 1}", 5}, {"{a:1}", 1},        {"{\"a\":}", 5},
                 {"\"a\tb\"", 2},  {"\"\\x\"", 1},      {"\"\\u12g4\"", 1},
                 {"[]]", 2},       {"[\x10\"1\"]", 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (fault_offset(slice_of(cases[i].json)) != cases[i].offset) fail_msg("wrong for %s", cases[i].json);
}

static void no_prefix_of_a_document_passes(UNUSED void **state) {
    slice json =
        SLICE("{ \"a\" : [1, -2.5e3, true, null, {}], \"long key \\\" ]\": {\"b\": [[\"\\ud83d\\ude00\\\\\"]]} }");
    assert_int_equal(fault_offset(json), -1);
    for (size_t size = 0; size < json.size; size++) {
        assert_true(fault_offset((slice){json.data, size}) >= 0);
        assert_null(json_skip_value(json.data, json.data + size));
    }
    json_append_minified(&scratch, json);
    expect_scratch("{\"a\":[1,-2.5e3,true,null,{}],\"long key \\\" ]\":{\"b\":[[\"\xF0\x9F\x98\x80\\\\\"]]}}");
    json_append_minified(&scratch, SLICE("\"\\u0041\\/\\u000a\\u001f\\u0022\\ud800!\""));
    expect_scratch("\"A/\\n\\u001F\\\"\\ud800!\"");
}

static void depth_is_bounded(UNUSED void **state) {
    for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
        buf_append_repeated(&scratch, '[', depth);
        buf_append_repeated(&scratch, ']', depth);
        assert_int_equal(fault_offset(buf_slice(&scratch)), depth == JSON_MAX_DEPTH ? -1 : JSON_MAX_DEPTH);
        buf_clear(&scratch);
    }
}

static void escapes_decode_to_utf8(UNUSED void **state) {
    static const char *const cases[][2] = {{"\\u00e9\\/\\n", "\xC3\xA9/\n"},
                                           {"\\ud83d\\uDE00", "\xF0\x9F\x98\x80"},
                                           {"\\ud83d\\u0041", "\xEF\xBF\xBD\x41"},
                                           {"\\ude00", "\xEF\xBF\xBD"}};
    char room[32];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(slice_between(room, json_unescape(slice_of(cases[i][0]), room)), cases[i][1]);
    assert_null(json_unescape(SLICE("a\\"), room));
    assert_true(json_string_equals(SLICE("\\u0041b"), SLICE("aB"), true));
    assert_false(json_string_equals(SLICE("\\u0041b"), SLICE("ab"), false));
    assert_false(json_string_equals(SLICE("\\u0041b"), SLICE("Abc"), false));
    json_append_string(&scratch, SLICE("\"\\/\b\x1F\x7F!#"));
    expect_scratch("\"\\\"\\\\/\\b\\u001F\x7F!#\"");
}

static void strings_round_trip(UNUSED void **state) {
    for (int i = 0; i < 30000; i++) {
        char data[48], back[6 * sizeof data];
        slice text = {data, random_below(sizeof data)};
        for (size_t k = 0; k < text.size; k++) data[k] = (char)(random_below(4) ? 'a' : random_bits());
        json_append_string(&scratch, text);
        size_t size = scratch.size;
        buf_append_slice(&scratch, text);
        json_quote_from(&scratch, size);
        slice json = {scratch.data, size}, inside = {scratch.data + 1, size - 2};
        assert_true(slice_equal(json, slice_after(buf_slice(&scratch), size)));
        assert_int_equal(fault_offset(json), -1);
        bool has_escapes = false;
        assert_ptr_equal(json_find_string_end(inside.data, slice_end(json), &has_escapes), slice_end(inside));
        assert_int_equal(has_escapes, inside.size != text.size);
        assert_true(slice_equal(slice_between(back, json_unescape(inside, back)), text));
        assert_true(json_string_equals(inside, text, false));
        buf_clear(&scratch);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checking_finds_the_first_fault),
        cmocka_unit_test(no_prefix_of_a_document_passes),
        cmocka_unit_test(depth_is_bounded),
        cmocka_unit_test(escapes_decode_to_utf8),
        cmocka_unit_test(strings_round_trip),
    };
    return cmocka_run_group_tests(tests, open_scratch, close_scratch);
}
