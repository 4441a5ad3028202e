/* How far apart two times are, in calendar units. The distance to an infinity is NULL. */
#include "function/time/common.h"

ALWAYS_INLINE civil_date date_of(int64_t timestamp) { return civil_from_days(day_of_timestamp(timestamp)); }

/* The common checks of a row whose arguments are a start and an end. */
ALWAYS_INLINE time_problem check_span(const time_row *r, const time_unit_def *unit) {
    bool is_clock_unit = unit->micros && unit->micros < US_PER_DAY;
    if ((!unit->micros && !unit->months) || (r->type == TYPE_TIME && !is_clock_unit)) return time_wrong_unit;
    return timestamp_is_finite(ROW_ARG(r, 0, int64_t)) && timestamp_is_finite(ROW_ARG(r, 1, int64_t)) ? NULL
                                                                                                      : time_gives_null;
}

/* Which one of its unit a timestamp lies in. */
ALWAYS_INLINE int64_t unit_number(const time_zone *zone, int64_t timestamp, const time_unit_def *unit) {
    /* An hour that the clocks skip is no boundary, and one that they repeat is two. */
    if (zone && unit->micros && unit->micros < US_PER_DAY)
        timestamp = zone_shift(
            timestamp, floor_modulo(zone_offset_of_timestamp(zone, timestamp), MAX(unit->micros / US_PER_SECOND, 1)));
    else
        timestamp = zone_to_local(zone, timestamp);
    if (unit->micros) return floor_divide(timestamp, MIN(unit->micros, US_PER_DAY));
    if (unit->step == UNIT_ISO_YEAR) return iso_year_of(day_of_timestamp(timestamp));
    civil_date date = date_of(timestamp);
    return unit->months < 12 ? floor_divide(month_number(date), unit->months) : date.year / (unit->months / 12);
}

ALWAYS_INLINE time_problem count_boundaries_row(const time_row *r) {
    const time_unit_def *unit = &time_units[r->option];
    time_problem problem = check_span(r, unit);
    if (problem) return problem;
    int64_t count;
    bool fits = !__builtin_sub_overflow(unit_number(r->zone, ROW_ARG(r, 1, int64_t), unit),
                                        unit_number(r->zone, ROW_ARG(r, 0, int64_t), unit), &count);
    *ROW_RESULT(r, int64_t) = unit->step == UNIT_WEEK ? count / 7 : count; /* DuckDB counts weeks as seven days. */
    return time_unless(fits);
}

/* A month from the 31st is over on the last day of a shorter one. */
static int64_t whole_months(int64_t earlier, int64_t later) {
    civil_date from = date_of(earlier), to = date_of(later);
    int32_t due_day = MIN(from.day, days_in_month(to.year, to.month));
    bool is_short = to.day < due_day || (to.day == due_day && clock_of_timestamp(later) < clock_of_timestamp(earlier));
    return month_number(to) - month_number(from) - is_short;
}

ALWAYS_INLINE time_problem count_whole_units_row(const time_row *r) {
    const time_unit_def *unit = &time_units[r->option];
    time_problem problem = check_span(r, unit);
    if (problem) return problem;
    int64_t start = ROW_ARG(r, 0, int64_t), end = ROW_ARG(r, 1, int64_t), micros;
    if (unit->months || unit->micros >= US_PER_DAY) {
        start = zone_to_local(r->zone, start);
        end = zone_to_local(r->zone, end);
    }
    if (unit->months) {
        *ROW_RESULT(r, int64_t) = (start <= end ? whole_months(start, end) : -whole_months(end, start)) / unit->months;
        return NULL;
    }
    bool fits = !__builtin_sub_overflow(end, start, &micros);
    *ROW_RESULT(r, int64_t) = micros / unit->micros;
    return time_unless(fits);
}

static fletch_status count_boundaries(const fn_call *call, vec *out) {
    return time_map_step(call, count_boundaries_row, out);
}
static fletch_status count_whole_units(const fn_call *call, vec *out) {
    return time_map_step(call, count_whole_units_row, out);
}
static fletch_status count_named_boundaries(const fn_call *call, vec *out) {
    return time_map_named_units(call, count_boundaries_row, out);
}
static fletch_status count_named_whole_units(const fn_call *call, vec *out) {
    return time_map_named_units(call, count_whole_units_row, out);
}

static expr *bind_span(builder *b, expr *call, fn_kernel for_constant_unit) {
    bool is_clock = type_is_time(call->args[1]->type) || type_is_time(call->args[2]->type);
    for (size_t i = 1; i <= 2; i++) {
        if (is_clock)
            call->args[i] = expr_coerce(b, call->args[i], type_of(TYPE_TIME));
        else
            time_bind_operand(b, call, i, 0);
    }
    time_bind_same_zoning(b, call->args + 1);
    if (time_bind_unit(b, call)) call->kernel = for_constant_unit;
    return call;
}
static expr *bind_date_diff(builder *b, expr *call) { return bind_span(b, call, count_boundaries); }
static expr *bind_date_sub(builder *b, expr *call) { return bind_span(b, call, count_whole_units); }

/* Subtracts field by field; days are borrowed from the month of the earlier time. */
ALWAYS_INLINE time_problem age_row(const time_row *r) {
    int64_t end = zone_to_local(r->zone, ROW_ARG(r, 0, int64_t)),
            start = zone_to_local(r->zone, ROW_ARG(r, 1, int64_t));
    int64_t earlier = MIN(start, end), later = MAX(start, end);
    civil_date from = date_of(earlier), to = date_of(later);
    int64_t micros = clock_of_timestamp(later) - clock_of_timestamp(earlier);
    int32_t days = to.day - from.day - (micros < 0),
            months = (int32_t)(month_number(to) - month_number(from)) - (days < 0);
    if (micros < 0) micros += US_PER_DAY;
    if (days < 0) days += days_in_month(from.year, from.month);
    *ROW_RESULT(r, interval) = start <= end ? (interval){months, days, micros} : (interval){-months, -days, -micros};
    return timestamp_is_finite(start) && timestamp_is_finite(end) ? NULL : time_gives_null;
}
TIME_KERNEL(age)

static expr *bind_age(builder *b, expr *call) {
    for (size_t i = 0; i < call->arg_count; i++) time_bind_operand(b, call, i, 0);
    if (call->arg_count == 2) time_bind_same_zoning(b, call->args);
    return call->arg_count == 2 ? call : EXPR_CALL_OF(b, "age", expr_call(b, SLICE("today"), NULL, 0), call->args[0]);
}

static const fn_def functions[] = {
    {"date_diff datediff",
     {TYPE_VARCHAR, TYPE_ANY, TYPE_ANY},
     TYPE_BIGINT,
     count_named_boundaries,
     bind_date_diff,
     .usage = "date_diff(unit, start, end)",
     .about = "How many boundaries of the unit lie between two times.",
     .example = "date_diff('month', DATE '2026-01-31', DATE '2026-02-01')",
     .example_result = "1"},
    {"date_sub datesub",
     {TYPE_VARCHAR, TYPE_ANY, TYPE_ANY},
     TYPE_BIGINT,
     count_named_whole_units,
     bind_date_sub,
     .usage = "date_sub(unit, start, end)",
     .about = "How many whole units lie between two times.",
     .example = "date_sub('month', DATE '2026-01-31', DATE '2026-02-01')",
     .example_result = "0"},
    {"age",
     {TYPE_ANY, TYPE_ANY},
     TYPE_INTERVAL,
     age,
     bind_age,
     .usage = "age([end, ]start)",
     .about = "The years, months, days and time from `start` to `end`, or to the start of today.",
     .example = "age(DATE '2001-04-10', DATE '1992-09-20')",
     .example_result = "8 years 6 months 20 days"},
    {"age", {TYPE_ANY}, TYPE_INTERVAL, .bind = bind_age},
};

const fn_family time_difference_functions = {"Differences between times", functions, COUNT_OF(functions)};
