#include <inttypes.h>
#include <math.h>

#include "base/number_text.h"
#include "value_fixture.h"

static char room[NUMBER_TEXT_BYTES];
#define WRITTEN(format, ...) slice_between(room, format(room, __VA_ARGS__))

static void integers_agree_with_printf(UNUSED void **state) {
    for (int i = 0; i < 100000; i++) {
        int64_t value = i < 57 ? (int64_t)powers_of_ten[i / 3] + i % 3 - 1 : random_integer(), back;
        char expected[32];
        snprintf(expected, sizeof expected, "%" PRIu64, (uint64_t)value);
        expect_text(WRITTEN(format_uint64, (uint64_t)value), expected);
        snprintf(expected, sizeof expected, "%" PRId64, value);
        expect_text(WRITTEN(format_int64, value), expected);
        assert_true(parse_int64(slice_of(expected), &back) && back == value);
    }
}

static void integers_stop_at_their_limits(UNUSED void **state) {
    int64_t narrow;
    i128 wide;
    assert_true(parse_int64(SLICE("-9223372036854775808"), &narrow) && narrow == INT64_MIN);
    assert_true(parse_int64(SLICE("+00000000000000000000000000000000000000000007"), &narrow) && narrow == 7);
    const char *bad[] = {"", "-", "+", "+-1", " 1", "1 ", "1.0", "1e2", "9223372036854775808", "-9223372036854775809"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) assert_false(parse_int64(slice_of(bad[i]), &narrow));
    expect_text(WRITTEN(format_int128, I128_MIN), "-170141183460469231731687303715884105728");
    assert_true(parse_int128(WRITTEN(format_int128, I128_MIN), &wide) && wide == I128_MIN);
    assert_true(parse_int128(WRITTEN(format_int128, I128_MAX), &wide) && wide == I128_MAX);
    assert_false(parse_int128(SLICE("170141183460469231731687303715884105728"), &wide));
    assert_false(parse_int128(SLICE("340282366920938463463374607431768211457"), &wide));
    for (int i = 1; i <= MAX_DECIMAL_DIGITS; i++) assert_true(powers_of_ten[i] == powers_of_ten[i - 1] * 10);
}

static void decimals_round_half_away_from_zero(UNUSED void **state) {
    static const struct {
        const char *text, *expected;
        bool is_exact;
    } cases[] = {{"1.005", "1.01", false},
                 {"-1.005", "-1.01", false},
                 {"1.00499", "1.00", false},
                 {".005", "0.01", false},
                 {"0.0005", "0.00", false},
                 {"1.2300", "1.23", true},
                 {"12e-3", "0.01", false},
                 {"+1.5E2", "150.00", true},
                 {"5.", "5.00", true},
                 {"0e999999999999999999999", "0.00", true},
                 {"1e-999999999999999999999", "0.00", false}};
    i128 value;
    bool is_exact;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(parse_decimal(slice_of(cases[i].text), 2, &value, &is_exact));
        expect_text(WRITTEN(format_decimal, value, 2), cases[i].expected);
        assert_int_equal(is_exact, cases[i].is_exact);
    }
    const char *bad[] = {"", ".", "e1", "1e", "1e+", "1.2.3", "1e36", "999999999999999999999999999999999999.995"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) assert_false(parse_decimal(slice_of(bad[i]), 2, &value, &is_exact));
}

static void decimals_round_trip(UNUSED void **state) {
    for (int i = 0; i < 50000; i++) {
        i128 value = (i128)random_integer() * random_integer(), back;
        unsigned scale = (unsigned)random_below(MAX_DECIMAL_DIGITS + 1);
        bool is_exact;
        assert_true(parse_decimal(WRITTEN(format_decimal, value, scale), scale, &back, &is_exact));
        assert_true(back == value && is_exact);
    }
}

static void doubles_are_laid_out_as_in_duckdb(UNUSED void **state) {
    static const struct {
        double value;
        const char *text, *json;
    } cases[] = {{1, "1.0", "1.0"},
                 {-0.0, "-0.0", "-0.0"},
                 {0.1 + 0.2, "0.30000000000000004", "0.30000000000000004"},
                 {-123.456, "-123.456", "-123.456"},
                 {1e15, "1000000000000000.0", "1000000000000000.0"},
                 {1e16, "1e+16", "10000000000000000.0"},
                 {-1e20, "-1e+20", "-100000000000000000000.0"},
                 {1e21, "1e+21", "1e21"},
                 {1e-4, "0.0001", "0.0001"},
                 {1.5e-6, "1.5e-06", "0.0000015"},
                 {1e-7, "1e-07", "1e-7"},
                 {5e-324, "5e-324", "5e-324"},
                 {NAN, "nan", "NaN"},
                 {-INFINITY, "-inf", "-Infinity"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_text(WRITTEN(format_double, cases[i].value), cases[i].text);
        expect_text(WRITTEN(format_json_double, cases[i].value), cases[i].json);
    }
    expect_text(WRITTEN(format_float, 0.1F), "0.1");
}

static void doubles_round_trip(UNUSED void **state) {
    for (int i = 0; i < 100000; i++) {
        uint64_t bits = random_bits();
        double value = (double)random_integer() / (double)powers_of_ten[random_below(25)], back;
        if (i % 2) memcpy(&value, &bits, sizeof value);
        if (!isfinite(value)) continue;
        assert_true(parse_double(WRITTEN(format_double, value), &back) && back == value);
        assert_true(parse_double(WRITTEN(format_json_double, value), &back) && back == value);
        float narrow = (float)value, narrow_back;
        if (isfinite(narrow))
            assert_true(parse_float(WRITTEN(format_float, narrow), &narrow_back) && narrow_back == narrow);
    }
}

static void doubles_take_whole_finite_numbers_only(UNUSED void **state) {
    double value;
    float narrow;
    const char *bad[] = {"", ".", "-", "+-1", "--1", " 1", "1e", "0x10", "inf", "-inf", "nan", "1e999", "1,5"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) assert_false(parse_double(slice_of(bad[i]), &value));
    assert_false(parse_float(SLICE("1e39"), &narrow));
    assert_true(parse_double(SLICE("+.5"), &value) && value == 0.5);
    assert_true(parse_double(SLICE("1e-999"), &value) && value == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_agree_with_printf),
        cmocka_unit_test(integers_stop_at_their_limits),
        cmocka_unit_test(decimals_round_half_away_from_zero),
        cmocka_unit_test(decimals_round_trip),
        cmocka_unit_test(doubles_are_laid_out_as_in_duckdb),
        cmocka_unit_test(doubles_round_trip),
        cmocka_unit_test(doubles_take_whole_finite_numbers_only),
    };
    return cmocka_run_group_tests(tests, open_scratch, close_scratch);
}
