#include "base/binary_text.h"
#include "value_fixture.h"

static char room[256];
#define WRITTEN(format, ...) slice_between(room, format(room, __VA_ARGS__))

static void bytes_have_their_standard_spellings(UNUSED void **state) {
    expect_text(WRITTEN(format_base64, SLICE("f")), "Zg==");
    expect_text(WRITTEN(format_base64, SLICE("fo")), "Zm8=");
    expect_text(WRITTEN(format_base64, SLICE("foo\xFB\xFF\xBF")), "Zm9v+/+/");
    expect_text(WRITTEN(format_hex, SLICE("\x01\xAB"), true), "01AB");
    expect_text(WRITTEN(format_blob, SLICE("a '\\\0\xFF")), "a \\x27\\x5C\\x00\\xFF");
    expect_text(slice_between(room, parse_hex(SLICE("A4b"), room)), "\nK");
}

static void malformed_text_fails(UNUSED void **state) {
    const char *bad_base64[] = {"Zg", "Z===", "Zg=a", "Zg==Zg==", "Z g="};
    for (size_t i = 0; i < COUNT_OF(bad_base64); i++) assert_null(parse_base64(slice_of(bad_base64[i]), room));
    const char *bad_blobs[] = {"\\", "\\x4", "\\x4g", "\\n00", "\xC3\xA9"};
    for (size_t i = 0; i < COUNT_OF(bad_blobs); i++) assert_null(parse_blob(slice_of(bad_blobs[i]), room));
    assert_null(parse_hex(SLICE("0g"), room));
}

static void expect_bytes(const char *end, slice bytes) {
    assert_non_null(end);
    assert_true(slice_equal(slice_between(room, end), bytes));
}

static void bytes_round_trip_in_place(UNUSED void **state) {
    for (int i = 0; i < 10000; i++) {
        char data[40];
        slice bytes = {data, random_below(sizeof data)};
        for (size_t k = 0; k < sizeof data; k++) data[k] = (char)random_bits();
        assert_int_equal(WRITTEN(format_base64, bytes).size, base64_text_bytes(bytes.size));
        expect_bytes(parse_base64(WRITTEN(format_base64, bytes), room), bytes);
        expect_bytes(parse_hex(WRITTEN(format_hex, bytes, i % 2), room), bytes);
        expect_bytes(parse_blob(WRITTEN(format_blob, bytes), room), bytes);
    }
}

static void uuids_sort_as_signed_integers(UNUSED void **state) {
    i128 uuid;
    expect_text(WRITTEN(format_uuid, I128_MIN), "00000000-0000-0000-0000-000000000000");
    expect_text(WRITTEN(format_uuid, I128_MAX), "ffffffff-ffff-ffff-ffff-ffffffffffff");
    assert_true(parse_uuid(SLICE("{0123456789ABCDEF-fedcba9876543210}"), &uuid));
    expect_text(WRITTEN(format_uuid, uuid), "01234567-89ab-cdef-fedc-ba9876543210");
    assert_false(parse_uuid(SLICE("01234567-89ab-cdef-fedc-ba987654321"), &uuid));
    assert_false(parse_uuid(SLICE("{01234567-89ab-cdef-fedc-ba9876543210"), &uuid));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_have_their_standard_spellings),
        cmocka_unit_test(malformed_text_fails),
        cmocka_unit_test(bytes_round_trip_in_place),
        cmocka_unit_test(uuids_sort_as_signed_integers),
    };
    return cmocka_run_group_tests(tests, open_scratch, close_scratch);
}
