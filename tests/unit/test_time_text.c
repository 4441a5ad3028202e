#include <time.h>

#include "base/time_text.h"
#include "value_fixture.h"

static char room[TIME_TEXT_BYTES];
#define WRITTEN(format, ...) slice_between(room, format(room, __VA_ARGS__))

static bool read_timestamp(slice text, int64_t per_second, int64_t *out) {
    moment when;
    return parse_moment(text, &when) && moment_to_timestamp(&when, per_second, out);
}

static void moments_have_many_spellings(UNUSED void **state) {
    static const char *const cases[][2] = {{"2026-01-02", "2026-01-02 00:00:00"},
                                           {"2026/1/2 3:04", "2026-01-02 03:04:00"},
                                           {"2026-01-02T03:04:05.5Z", "2026-01-02 03:04:05.5"},
                                           {"2026-01-02t03:04:05,25z", "2026-01-02 03:04:05.25"},
                                           {"2026-01-02 03:04:05.1234567891", "2026-01-02 03:04:05.123456"},
                                           {"2026-01-02 00:30:00+01", "2026-01-01 23:30:00"},
                                           {"2026-01-02 03:04:05 -0130", "2026-01-02 04:34:05"},
                                           {"2026-01-02 03:04:05+01:02:03", "2026-01-02 02:02:02"},
                                           {"2026-01-02 12:04 AM UTC", "2026-01-02 00:04:00"},
                                           {"2026-01-02 1:04:05pm", "2026-01-02 13:04:05"},
                                           {"2024-02-29 24:00:00", "2024-03-01 00:00:00"},
                                           {"1969-12-31 23:59:59.9999999", "1969-12-31 23:59:59.999999"},
                                           {"-0001-01-01", "0002-01-01 (BC) 00:00:00"},
                                           {"10000-01-01", "10000-01-01 00:00:00"},
                                           {"Epoch", "1970-01-01 00:00:00"},
                                           {"-infinity", "-infinity"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t micros = 0;
        assert_true(read_timestamp(slice_of(cases[i][0]), US_PER_SECOND, &micros));
        expect_text(WRITTEN(format_timestamp, micros, US_PER_SECOND, ' '), cases[i][1]);
    }
}

static void moments_say_what_they_had(UNUSED void **state) {
    moment when;
    assert_true(parse_moment(SLICE("2026-01-02"), &when) && !when.has_time && !when.has_offset);
    assert_true(parse_moment(SLICE("2026-01-02T00:00:00Z"), &when) && when.has_time && when.has_offset);
    assert_true(parse_clock(SLICE("00:00:00.1234567890"), &when) && !when.has_lost_digits && !when.has_offset);
    assert_true(parse_clock(SLICE("00:00:00.1234567891"), &when) && when.has_lost_digits);
}

static void malformed_moments_fail(UNUSED void **state) {
    const char *bad[] = {"",
                         "2026",
                         "2026-01",
                         "10/11/12",
                         "2026-02-29",
                         "2026-13-01",
                         "2026-00-10",
                         "2026-01/02",
                         "2026-01-023",
                         "2026-01-02T",
                         "2026-01-02 03",
                         "2026-01-02 03:60:00",
                         "2026-01-02 03:04:60",
                         "2026-01-02 24:00:01",
                         "2026-01-02 03:04:056",
                         "2026-01-02 13:00 PM",
                         "2026-01-02 03:04:05+1",
                         "2026-01-02 03:04:05+01:",
                         "2026-01-02 03:04:05 CET",
                         "2026-01-02 03:04:05Zx",
                         "2026-01-02 03:04:05 ",
                         "20:6-01-02",
                         "0000-01-01 (BC)",
                         "9999999-01-01",
                         "300000-01-01"};
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (read_timestamp(slice_of(bad[i]), US_PER_SECOND, &value)) fail_msg("took %s", bad[i]);
    assert_false(read_timestamp(SLICE("2263-01-01"), 1000000000, &value));
}

static void timestamps_agree_with_the_c_library(UNUSED void **state) {
    for (int i = 0; i < 50000; i++) {
        time_t seconds = (time_t)random_below(280000000000) - 30000000000; /* The years 1019 to 9892. */
        struct tm parts;
        char expected[32];
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
        expect_text(WRITTEN(format_timestamp, seconds, 1, 'T'), expected);
        int64_t back;
        assert_true(read_timestamp(slice_of(expected), 1, &back) && back == seconds);
    }
}

static void times_round_trip(UNUSED void **state) {
    for (int i = 0; i < 50000; i++) {
        int64_t per_second = i % 2 ? US_PER_SECOND : 1000000000, value = random_integer(), back;
        assert_true(read_timestamp(WRITTEN(format_timestamp, value, per_second, ' '), per_second, &back) &&
                    back == value);
        moment when;
        int32_t days = (int32_t)random_integer();
        assert_true(parse_moment(WRITTEN(format_date, days), &when) && when.days == days);
        int64_t micros = (int64_t)random_below(US_PER_DAY);
        assert_true(parse_clock(WRITTEN(format_time, micros), &when) && when.nanos == micros * 1000);
    }
}

static void intervals_have_many_spellings(UNUSED void **state) {
    static const char *const cases[][3] = {
        {"1 year 2 mons 3d 4:05:06.7", "1 year 2 months 3 days 04:05:06.7", "P1Y2M3DT4H5M6.7S"},
        {"1.55 Months", "1 month 16 days 12:00:00", "P1M16DT12H"},
        {"1.05 years", "1 year 1 month", "P1Y1M"},
        {"@ 1 day 1s ago", "-1 day -00:00:01", "P-1DT-1S"},
        {"1h30m", "01:30:00", "PT1H30M"},
        {"-00:30", "-00:30:00", "PT-30M"},
        {"100 hours", "100:00:00", "PT100H"},
        {"1.5", "00:00:01.5", "PT1.5S"},
        {"0 days", "00:00:00", "PT0S"},
        {"P1M2WT3M", "1 month 14 days 00:03:00", "P1M14DT3M"}};
    interval value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(parse_interval(slice_of(cases[i][0]), &value));
        expect_text(WRITTEN(format_interval, value), cases[i][1]);
        expect_text(WRITTEN(format_iso_interval, value), cases[i][2]);
    }
    const char *bad[] = {"",
                         "ago",
                         "day",
                         "1 day 5",
                         "1 fortnight",
                         "1:70",
                         "1.5:00",
                         "1:",
                         "P",
                         "PT",
                         "P1H",
                         "P1",
                         "2147483648 days",
                         "178956971 years",
                         "9223372036854775807 hours",
                         "1 day ago ago"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (parse_interval(slice_of(bad[i]), &value)) fail_msg("took %s", bad[i]);
}

static void intervals_round_trip(UNUSED void **state) {
    interval value = {INT32_MIN, INT32_MIN, INT64_MIN}, back;
    for (int i = 0; i < 20000; i++) {
        assert_true(parse_interval(WRITTEN(format_interval, value), &back));
        assert_memory_equal(&back, &value, sizeof value);
        assert_true(parse_interval(WRITTEN(format_iso_interval, value), &back));
        assert_memory_equal(&back, &value, sizeof value);
        value = (interval){(int32_t)random_integer(), (int32_t)random_integer(), random_integer()};
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moments_have_many_spellings),
        cmocka_unit_test(moments_say_what_they_had),
        cmocka_unit_test(malformed_moments_fail),
        cmocka_unit_test(timestamps_agree_with_the_c_library),
        cmocka_unit_test(times_round_trip),
        cmocka_unit_test(intervals_have_many_spellings),
        cmocka_unit_test(intervals_round_trip),
    };
    return cmocka_run_group_tests(tests, open_scratch, close_scratch);
}
