/* The proleptic Gregorian calendar, in UTC. A date counts days since 1970; a timestamp, some unit since then. */
#pragma once

#include "base/base.h"

#define US_PER_SECOND INT64_C(1000000)
#define US_PER_MINUTE (60 * US_PER_SECOND)
#define US_PER_HOUR (60 * US_PER_MINUTE)
#define US_PER_DAY (24 * US_PER_HOUR)
#define SECONDS_PER_DAY 86400

/* As in DuckDB, the largest value and its negation are 'infinity' and '-infinity'. */
#define DATE_INFINITY INT32_MAX
#define TIMESTAMP_INFINITY INT64_MAX

typedef struct {
    int32_t months, days;
    int64_t micros;
} interval;

typedef struct {
    int32_t year;       /* 0 is 1 BC. */
    int32_t month, day; /* From 1. */
} civil_date;

ALWAYS_INLINE int64_t floor_divide(int64_t a, int64_t positive) { return a / positive - (a % positive < 0); }
ALWAYS_INLINE int64_t floor_modulo(int64_t a, int64_t positive) { return a % positive + (a % positive < 0) * positive; }

ALWAYS_INLINE bool is_leap_year(int32_t year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }
ALWAYS_INLINE int32_t days_in_month(int32_t year, int32_t month) {
    return month == 2 ? 28 + is_leap_year(year) : 30 + ((month + month / 8) & 1);
}
ALWAYS_INLINE bool civil_is_valid(civil_date date) {
    return date.month >= 1 && date.month <= 12 && date.day >= 1 && date.day <= days_in_month(date.year, date.month);
}

/* Both directions count years from March, which puts the leap day last, and shift by whole 400-year cycles so that
 * all division is unsigned. */
#define CALENDAR_SHIFT_YEARS INT64_C(2147483600)
#define CALENDAR_SHIFT_DAYS (CALENDAR_SHIFT_YEARS / 400 * 146097 + 719468)

ALWAYS_INLINE int64_t days_from_civil(civil_date date) {
    uint64_t year = (uint64_t)(date.year + CALENDAR_SHIFT_YEARS - (date.month < 3));
    uint32_t month = (uint32_t)(date.month < 3 ? date.month + 9 : date.month - 3);
    uint64_t days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    return (int64_t)(days + (uint64_t)date.day - 1 - CALENDAR_SHIFT_DAYS);
}

ALWAYS_INLINE civil_date civil_from_days(int64_t days) {
    uint64_t quarter_days = 4 * (uint64_t)(days + CALENDAR_SHIFT_DAYS) + 3;
    uint64_t century = quarter_days / 146097;
    uint32_t in_century = (uint32_t)(quarter_days % 146097) | 3;
    uint32_t day_of_year = in_century % 1461 / 4, month = (5 * day_of_year + 2) / 153;
    int64_t year = (int64_t)(century * 100 + in_century / 1461) - CALENDAR_SHIFT_YEARS + (month >= 10);
    return (civil_date){(int32_t)year, (int32_t)(month >= 10 ? month - 9 : month + 3),
                        (int32_t)(day_of_year - (153 * month + 2) / 5 + 1)};
}
