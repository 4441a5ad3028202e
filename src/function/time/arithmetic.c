/* The operators on dates, times and intervals, and the functions that make intervals. Infinity plus anything stays. */
#include <math.h>

#include "function/time/common.h"

ALWAYS_INLINE time_problem shift_date(const time_row *r, int sign) {
    int32_t date = ROW_ARG(r, 0, int32_t);
    int64_t count = ROW_ARG(r, 1, int64_t);
    *ROW_RESULT(r, int32_t) = date;
    if (UNLIKELY(!date_is_finite(date))) return NULL;
    if (UNLIKELY(!date_is_finite(count / 2))) return time_out_of_range;
    return store_date(date + sign * count, ROW_RESULT(r, int32_t));
}
ALWAYS_INLINE time_problem date_plus_days_row(const time_row *r) { return shift_date(r, 1); }
ALWAYS_INLINE time_problem date_minus_days_row(const time_row *r) { return shift_date(r, -1); }

const char time_infinite_difference[] = "infinity has no distance from anything";

ALWAYS_INLINE time_problem date_minus_date_row(const time_row *r) {
    int64_t end = ROW_ARG(r, 0, int32_t), start = ROW_ARG(r, 1, int32_t);
    *ROW_RESULT(r, int64_t) = end - start;
    return date_is_finite(end) && date_is_finite(start) ? NULL : time_infinite_difference;
}

ALWAYS_INLINE time_problem store_date_at(const time_row *r, int64_t micros) {
    int32_t date = ROW_ARG(r, 0, int32_t);
    *ROW_RESULT(r, int64_t) = date < 0 ? -TIMESTAMP_INFINITY : TIMESTAMP_INFINITY;
    if (UNLIKELY(!date_is_finite(date))) return NULL;
    return store_timestamp((i128)date * US_PER_DAY + micros, ROW_RESULT(r, int64_t));
}
ALWAYS_INLINE time_problem date_plus_time_row(const time_row *r) { return store_date_at(r, ROW_ARG(r, 1, int64_t)); }
ALWAYS_INLINE time_problem date_plus_timetz_row(const time_row *r) {
    return store_date_at(r, timetz_utc_micros(ROW_ARG(r, 1, int64_t)));
}

/* How many days later the same day of the month comes, or the last one of a month that is too short for it. */
static int64_t days_in_next_months(int64_t day, int64_t month_count) {
    civil_date from = civil_from_days(day), to = first_of_month_number(month_number(from) + month_count);
    to.day = MIN(from.day, days_in_month(to.year, to.month));
    return days_from_civil(to) - day;
}

/* Months and days move the date that the zone's clocks show; the rest is elapsed time. */
ALWAYS_INLINE i128 shifted(const time_zone *zone, int64_t timestamp, interval by, int64_t sign) {
    if (!by.months && !by.days) zone = NULL;
    int64_t local = zone_to_local(zone, timestamp);
    int64_t days = sign * by.days + (by.months ? days_in_next_months(day_of_timestamp(local), sign * by.months) : 0);
    i128 moved = (i128)days * US_PER_DAY + local;
    if (zone && moved == (int64_t)moved) moved = zone_to_utc(zone, (int64_t)moved);
    return moved + (i128)sign * by.micros;
}

i128 timestamp_after(const time_zone *zone, int64_t timestamp, interval by) { return shifted(zone, timestamp, by, 1); }

ALWAYS_INLINE time_problem shift_timestamp(const time_row *r, int64_t sign) {
    int64_t timestamp = ROW_ARG(r, 0, int64_t);
    interval by = ROW_ARG(r, 1, interval);
    if (UNLIKELY(!timestamp_is_finite(timestamp))) {
        *ROW_RESULT(r, int64_t) = timestamp;
        return NULL;
    }
    return store_timestamp(shifted(r->zone, timestamp, by, sign), ROW_RESULT(r, int64_t));
}
ALWAYS_INLINE time_problem timestamp_plus_interval_row(const time_row *r) { return shift_timestamp(r, 1); }
ALWAYS_INLINE time_problem timestamp_minus_interval_row(const time_row *r) { return shift_timestamp(r, -1); }

/* Whole days of the zone's calendar, which may have 23 or 25 hours, and then elapsed time. */
static interval distance_in_zone(const time_zone *zone, int64_t earlier, int64_t later, int32_t sign) {
    int64_t from = zone_to_local(zone, earlier);
    int64_t days = day_of_timestamp(zone_to_local(zone, later)) - day_of_timestamp(from), reached = earlier;
    for (; days > 0; days--) {
        reached = zone_to_utc(zone, (int64_t)(from + (i128)days * US_PER_DAY));
        if (reached <= later && reached > earlier) break;
    }
    return days > 0 ? (interval){0, sign * (int32_t)days, sign * (later - reached)}
                    : (interval){0, 0, sign * (later - earlier)};
}

interval timestamp_distance(const time_zone *zone, int64_t earlier, int64_t later) {
    if (zone) return distance_in_zone(zone, earlier, later, 1);
    return (interval){0, (int32_t)((later - earlier) / US_PER_DAY), (later - earlier) % US_PER_DAY};
}

ALWAYS_INLINE time_problem timestamp_minus_timestamp_row(const time_row *r) {
    int64_t end = ROW_ARG(r, 0, int64_t), start = ROW_ARG(r, 1, int64_t), micros;
    bool fits = !__builtin_sub_overflow(end, start, &micros);
    *ROW_RESULT(r, interval) = (interval){0, (int32_t)(micros / US_PER_DAY), micros % US_PER_DAY};
    if (r->zone && fits && micros != INT64_MIN)
        *ROW_RESULT(r, interval) = distance_in_zone(r->zone, MIN(start, end), MAX(start, end), start <= end ? 1 : -1);
    return timestamp_is_finite(end) && timestamp_is_finite(start) ? time_unless(fits) : time_infinite_difference;
}

/* A time of day wraps around at midnight. */
ALWAYS_INLINE time_problem shift_time(const time_row *r, int sign) {
    int64_t shift = sign * (ROW_ARG(r, 1, interval).micros % US_PER_DAY);
    int64_t time = ROW_ARG(r, 0, int64_t);
    *ROW_RESULT(r, int64_t) = r->type == TYPE_TIMETZ
                                  ? timetz_pack(clock_of_timestamp(timetz_micros(time) + shift), timetz_offset(time))
                                  : clock_of_timestamp(time % US_PER_DAY + shift);
    return NULL;
}
ALWAYS_INLINE time_problem time_plus_interval_row(const time_row *r) { return shift_time(r, 1); }
ALWAYS_INLINE time_problem time_minus_interval_row(const time_row *r) { return shift_time(r, -1); }

ALWAYS_INLINE time_problem store_interval(i128 months, i128 days, i128 micros, interval *out) {
    *out = (interval){(int32_t)months, (int32_t)days, (int64_t)micros};
    return time_unless(out->months == months && out->days == days && out->micros == micros);
}

/* a + factor * b */
ALWAYS_INLINE time_problem add_multiple(interval a, i128 factor, interval b, interval *out) {
    return store_interval(a.months + factor * b.months, a.days + factor * b.days, a.micros + factor * b.micros, out);
}
ALWAYS_INLINE time_problem interval_plus_interval_row(const time_row *r) {
    return add_multiple(ROW_ARG(r, 0, interval), 1, ROW_ARG(r, 1, interval), ROW_RESULT(r, interval));
}
ALWAYS_INLINE time_problem interval_minus_interval_row(const time_row *r) {
    return add_multiple(ROW_ARG(r, 0, interval), -1, ROW_ARG(r, 1, interval), ROW_RESULT(r, interval));
}
ALWAYS_INLINE time_problem negate_interval_row(const time_row *r) {
    return add_multiple((interval){0}, -1, ROW_ARG(r, 0, interval), ROW_RESULT(r, interval));
}
ALWAYS_INLINE time_problem interval_times_integer_row(const time_row *r) {
    return add_multiple((interval){0}, ROW_ARG(r, 1, int64_t), ROW_ARG(r, 0, interval), ROW_RESULT(r, interval));
}

ALWAYS_INLINE time_problem normalize_interval_row(const time_row *r) {
    interval value = ROW_ARG(r, 0, interval);
    int64_t days = value.days + day_of_timestamp(value.micros);
    return store_interval((i128)value.months + floor_divide(days, DAYS_PER_MONTH), floor_modulo(days, DAYS_PER_MONTH),
                          clock_of_timestamp(value.micros), ROW_RESULT(r, interval));
}

/* Keeps 0.9999999999 of a day, which is an artifact of binary fractions, from becoming 23:59:59.99999. */
static double round_to_millionths(double value) { return rint(value * 1e6) / 1e6; }

time_problem interval_from_fractions(double months, double days, double micros, interval *out) {
    double passed_days = round_to_millionths((months - trunc(months)) * DAYS_PER_MONTH);
    double passed_seconds =
        round_to_millionths((days - trunc(days) + passed_days - trunc(passed_days)) * SECONDS_PER_DAY);
    double carried_days = trunc(passed_seconds / SECONDS_PER_DAY);
    passed_seconds -= carried_days * SECONDS_PER_DAY;
    int64_t whole_months, whole_days, whole_micros;
    if (!round_to_int64(trunc(months), &whole_months) ||
        !round_to_int64(trunc(days) + trunc(passed_days) + carried_days, &whole_days) ||
        !round_to_int64(micros + passed_seconds * US_PER_SECOND, &whole_micros))
        return time_out_of_range;
    return store_interval(whole_months, whole_days, whole_micros, out);
}

ALWAYS_INLINE time_problem interval_times_double_row(const time_row *r) {
    interval value = ROW_ARG(r, 0, interval);
    double factor = ROW_ARG(r, 1, double);
    return interval_from_fractions(value.months * factor, value.days * factor, (double)value.micros * factor,
                                   ROW_RESULT(r, interval));
}

ALWAYS_INLINE time_problem interval_over_double_row(const time_row *r) {
    interval value = ROW_ARG(r, 0, interval);
    double divisor = ROW_ARG(r, 1, double);
    if (divisor == 0) return "division by zero";
    return interval_from_fractions(value.months / divisor, value.days / divisor, (double)value.micros / divisor,
                                   ROW_RESULT(r, interval));
}

ALWAYS_INLINE time_problem store_units(int64_t count, const time_unit_def *unit, interval *out) {
    *out = (interval){0};
    if (unit->months) return time_unless(!__builtin_mul_overflow(count, unit->months, &out->months));
    if (unit->micros < US_PER_DAY) return time_unless(!__builtin_mul_overflow(count, unit->micros, &out->micros));
    return time_unless(!__builtin_mul_overflow(count, (uint64_t)unit->micros / US_PER_DAY, &out->days));
}

ALWAYS_INLINE time_problem whole_units_row(const time_row *r) {
    return store_units(ROW_ARG(r, 0, int64_t), &time_units[r->option], ROW_RESULT(r, interval));
}

/* As in DuckDB, only seconds and milliseconds keep their fraction. */
ALWAYS_INLINE time_problem fractional_units_row(const time_row *r) {
    bool keeps_fraction = r->option == UNIT_SECOND || r->option == UNIT_MILLISECOND;
    double amount = ROW_ARG(r, 0, double);
    int64_t count;
    if (!round_to_int64(keeps_fraction ? amount * (double)time_units[r->option].micros : trunc(amount), &count))
        return time_out_of_range;
    return store_units(count, &time_units[keeps_fraction ? UNIT_MICROSECOND : r->option], ROW_RESULT(r, interval));
}

TIME_KERNEL(date_plus_days)
TIME_KERNEL(date_minus_days)
TIME_KERNEL(date_minus_date)
TIME_KERNEL(date_plus_time)
TIME_KERNEL(date_plus_timetz)
TIME_KERNEL(normalize_interval)
TIME_KERNEL(timestamp_plus_interval)
TIME_KERNEL(timestamp_minus_interval)
TIME_KERNEL(timestamp_minus_timestamp)
TIME_KERNEL(time_plus_interval)
TIME_KERNEL(time_minus_interval)
TIME_KERNEL(interval_plus_interval)
TIME_KERNEL(interval_minus_interval)
TIME_KERNEL(negate_interval)
TIME_KERNEL(interval_times_integer)
TIME_KERNEL(interval_times_double)
TIME_KERNEL(interval_over_double)
TIME_KERNEL(whole_units)
TIME_KERNEL(fractional_units)

static expr *bind_swapped(builder *b, expr *call) {
    return expr_call(b, time_name_of(call), (expr *[]){call->args[1], call->args[0]}, 2);
}

static expr *bind_date_add(builder *b, expr *call) {
    time_bind_operand(b, call, 0, KEEPS_DATE | KEEPS_TIME | KEEPS_TIMETZ | KEEPS_INTERVAL);
    return expr_call(b, SLICE("+"), call->args, 2);
}

static expr *bind_ago(builder *b, expr *call) {
    return EXPR_CALL_OF(b, "-", expr_call(b, SLICE("now"), NULL, 0), call->args[0]);
}

static expr *bind_to_interval(builder *b, expr *call) {
    call->option = time_unit_named(b, slice_after(time_name_of(call), strlen("to_")));
    call->kernel = time_bind_amount(b, call, 0) ? whole_units : fractional_units;
    return call;
}

#define TO_INTERVAL(units, result_of_2)                                                                                \
    {                                                                                                                  \
        "to_" units, {TYPE_ANY}, TYPE_INTERVAL, .bind = bind_to_interval, .usage = "to_" units "(count)",              \
                                                .about = "An interval of so many " units ".",                          \
                                                .example = "to_" units "(2)", .example_result = (result_of_2)          \
    }

static const fn_def functions[] = {
    {"+ add",
     {TYPE_TIMESTAMP, TYPE_INTERVAL},
     TYPE_TIMESTAMP,
     timestamp_plus_interval,
     .usage = "timestamp + interval",
     .about =
         "Moves a date, time or timestamp forward, or adds intervals; a date also takes a number of days, or a time.",
     .example = "DATE '2026-01-31' + INTERVAL 1 MONTH",
     .example_result = "2026-02-28 00:00:00"},
    {"+ add", {TYPE_TIMESTAMPTZ, TYPE_INTERVAL}, TYPE_TIMESTAMPTZ, timestamp_plus_interval},
    {"+ add", {TYPE_DATE, TYPE_BIGINT}, TYPE_DATE, date_plus_days},
    {"+ add", {TYPE_DATE, TYPE_TIME}, TYPE_TIMESTAMP, date_plus_time},
    {"+ add", {TYPE_TIME, TYPE_INTERVAL}, TYPE_TIME, time_plus_interval},
    {"+ add", {TYPE_INTERVAL, TYPE_INTERVAL}, TYPE_INTERVAL, interval_plus_interval},
    {"+ add", {TYPE_INTERVAL, TYPE_TIMESTAMP}, TYPE_TIMESTAMP, .bind = bind_swapped},
    {"+ add", {TYPE_INTERVAL, TYPE_TIMESTAMPTZ}, TYPE_TIMESTAMPTZ, .bind = bind_swapped},
    {"+ add", {TYPE_BIGINT, TYPE_DATE}, TYPE_DATE, .bind = bind_swapped},
    {"+ add", {TYPE_TIME, TYPE_DATE}, TYPE_TIMESTAMP, .bind = bind_swapped},
    {"+ add", {TYPE_INTERVAL, TYPE_TIME}, TYPE_TIME, .bind = bind_swapped},
    {"+ add", {TYPE_TIMETZ, TYPE_INTERVAL}, TYPE_TIMETZ, time_plus_interval},
    {"+ add", {TYPE_INTERVAL, TYPE_TIMETZ}, TYPE_TIMETZ, .bind = bind_swapped},
    {"+ add", {TYPE_DATE, TYPE_TIMETZ}, TYPE_TIMESTAMPTZ, date_plus_timetz},
    {"+ add", {TYPE_TIMETZ, TYPE_DATE}, TYPE_TIMESTAMPTZ, .bind = bind_swapped},
    {"- subtract",
     {TYPE_TIMESTAMP, TYPE_TIMESTAMP},
     TYPE_INTERVAL,
     timestamp_minus_timestamp,
     .usage = "timestamp - timestamp",
     .about = "The interval between timestamps, or the days between dates; with an interval, the opposite of `+`.",
     .example = "TIMESTAMP '2026-03-01 10:00:00' - TIMESTAMP '2026-01-01'",
     .example_result = "59 days 10:00:00"},
    {"- subtract", {TYPE_TIMESTAMPTZ, TYPE_TIMESTAMPTZ}, TYPE_INTERVAL, timestamp_minus_timestamp},
    {"- subtract", {TYPE_TIMESTAMP, TYPE_INTERVAL}, TYPE_TIMESTAMP, timestamp_minus_interval},
    {"- subtract", {TYPE_TIMESTAMPTZ, TYPE_INTERVAL}, TYPE_TIMESTAMPTZ, timestamp_minus_interval},
    {"- subtract", {TYPE_DATE, TYPE_DATE}, TYPE_BIGINT, date_minus_date},
    {"- subtract", {TYPE_DATE, TYPE_BIGINT}, TYPE_DATE, date_minus_days},
    {"- subtract", {TYPE_TIME, TYPE_INTERVAL}, TYPE_TIME, time_minus_interval},
    {"- subtract", {TYPE_TIMETZ, TYPE_INTERVAL}, TYPE_TIMETZ, time_minus_interval},
    {"- subtract", {TYPE_INTERVAL, TYPE_INTERVAL}, TYPE_INTERVAL, interval_minus_interval},
    {"- subtract", {TYPE_INTERVAL}, TYPE_INTERVAL, negate_interval},
    {"* multiply",
     {TYPE_INTERVAL, TYPE_BIGINT},
     TYPE_INTERVAL,
     interval_times_integer,
     .usage = "interval * number",
     .about = "Scales an interval; a fraction of a month counts as that fraction of 30 days.",
     .example = "INTERVAL 1 MONTH * 1.5",
     .example_result = "1 month 15 days"},
    {"* multiply", {TYPE_INTERVAL, TYPE_DOUBLE}, TYPE_INTERVAL, interval_times_double},
    {"* multiply", {TYPE_BIGINT, TYPE_INTERVAL}, TYPE_INTERVAL, .bind = bind_swapped},
    {"* multiply", {TYPE_DOUBLE, TYPE_INTERVAL}, TYPE_INTERVAL, .bind = bind_swapped},
    {"/",
     {TYPE_INTERVAL, TYPE_DOUBLE},
     TYPE_INTERVAL,
     interval_over_double,
     .usage = "interval / number",
     .about = "Divides an interval.",
     .example = "INTERVAL 1 DAY / 4",
     .example_result = "06:00:00"},
    {"date_add",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     .bind = bind_date_add,
     .usage = "date_add(timestamp, interval)",
     .about = "The same as `+`.",
     .example = "date_add(DATE '2026-01-31', 1)",
     .example_result = "2026-02-01"},
    {"ago",
     {TYPE_INTERVAL},
     TYPE_TIMESTAMPTZ,
     .bind = bind_ago,
     .usage = "ago(interval)",
     .about = "`now()` minus an interval.",
     .example = "now() - ago(INTERVAL 1 HOUR)",
     .example_result = "01:00:00"},
    {"normalized_interval",
     {TYPE_INTERVAL},
     TYPE_INTERVAL,
     normalize_interval,
     .usage = "normalized_interval(interval)",
     .about = "An equal interval with fewer than 30 days and 24 hours.",
     .example = "normalized_interval(INTERVAL '40 days 30 hours')",
     .example_result = "1 month 11 days 06:00:00"},
    TO_INTERVAL("microseconds", "00:00:00.000002"),
    TO_INTERVAL("milliseconds", "00:00:00.002"),
    TO_INTERVAL("seconds", "00:00:02"),
    TO_INTERVAL("minutes", "00:02:00"),
    TO_INTERVAL("hours", "02:00:00"),
    TO_INTERVAL("days", "2 days"),
    TO_INTERVAL("weeks", "14 days"),
    TO_INTERVAL("months", "2 months"),
    TO_INTERVAL("quarters", "6 months"),
    TO_INTERVAL("years", "2 years"),
    TO_INTERVAL("decades", "20 years"),
    TO_INTERVAL("centuries", "200 years"),
    TO_INTERVAL("millennia", "2000 years"),
};

const fn_family time_arithmetic_functions = {"Date and time arithmetic", functions, COUNT_OF(functions)};
