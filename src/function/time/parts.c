/* The parts of dates, times and intervals. An infinity has none, so they are NULL. */
#include "base/time_pattern.h"
#include "base/words.h"
#include "function/nested/struct.h"
#include "function/time/common.h"

#define JULIAN_DAY_OF_1970 2440588

ALWAYS_INLINE bool is_fractional(time_unit unit) { return unit == UNIT_EPOCH || unit == UNIT_JULIAN; }
ALWAYS_INLINE bool is_of_clock(time_unit unit) { return unit <= UNIT_HOUR || time_units[unit].step == UNIT_TIMEZONE; }

/* Units below the second include the seconds, as DuckDB's do. */
ALWAYS_INLINE int64_t clock_part(time_unit unit, int64_t micros) {
    switch (unit) {
    case UNIT_NANOSECOND: return micros % US_PER_MINUTE * NANOS_PER_MICRO;
    case UNIT_MICROSECOND: return micros % US_PER_MINUTE;
    case UNIT_MILLISECOND: return micros % US_PER_MINUTE / 1000;
    case UNIT_SECOND: return micros % US_PER_MINUTE / US_PER_SECOND;
    case UNIT_MINUTE: return micros % US_PER_HOUR / US_PER_MINUTE;
    case UNIT_HOUR: return micros / US_PER_HOUR;
    default: return 0;
    }
}

ALWAYS_INLINE int64_t offset_part(time_unit unit, int32_t seconds) {
    return unit == UNIT_TIMEZONE ? seconds : unit == UNIT_TIMEZONE_HOUR ? seconds / 3600 : seconds / 60 % 60;
}

/* The first century is the years 1 to 100, and the one before it is -1. */
ALWAYS_INLINE int64_t ordinal_period(int32_t year, int32_t length) {
    return year > 0 ? (year - 1) / length + 1 : year / length - 1;
}

ALWAYS_INLINE int64_t calendar_part(time_unit unit, int64_t days) {
    civil_date date = civil_from_days(days);
    switch (unit) {
    case UNIT_DAY: return date.day;
    case UNIT_WEEK: return iso_week_of(days);
    case UNIT_MONTH: return date.month;
    case UNIT_QUARTER: return (date.month + 2) / 3;
    case UNIT_YEAR: return date.year;
    case UNIT_ISO_YEAR: return iso_year_of(days);
    case UNIT_DECADE: return date.year / 10;
    case UNIT_CENTURY: return ordinal_period(date.year, 100);
    case UNIT_MILLENNIUM: return ordinal_period(date.year, 1000);
    case UNIT_WEEKDAY: return weekday_of(days);
    case UNIT_ISO_WEEKDAY: return iso_weekday_of(days);
    case UNIT_DAY_OF_YEAR: return day_of_year(days);
    case UNIT_YEAR_WEEK:
        return INT64_C(100) * iso_year_of(days) + (iso_year_of(days) > 0 ? iso_week_of(days) : -iso_week_of(days));
    default: return date.year > 0; /* The era. */
    }
}

ALWAYS_INLINE void store_part(const time_row *r, int64_t days, int64_t micros, double seconds) {
    time_unit unit = r->option;
    if (is_fractional(unit))
        *ROW_RESULT(r, double) =
            unit == UNIT_EPOCH ? seconds : (double)micros / US_PER_DAY + (double)(days + JULIAN_DAY_OF_1970);
    else
        *ROW_RESULT(r, int64_t) = is_of_clock(unit) ? clock_part(unit, micros) : calendar_part(unit, days);
}

ALWAYS_INLINE time_problem timestamp_part_row(const time_row *r) {
    int64_t timestamp = ROW_ARG(r, 0, int64_t);
    int64_t local = zone_to_local(r->zone, timestamp);
    store_part(r, day_of_timestamp(local), clock_of_timestamp(local), (double)timestamp / US_PER_SECOND);
    if (time_units[r->option].step == UNIT_TIMEZONE)
        *ROW_RESULT(r, int64_t) = offset_part(r->option, zone_offset_of_timestamp(r->zone, timestamp));
    return timestamp_is_finite(timestamp) ? NULL : time_gives_null;
}

ALWAYS_INLINE time_problem date_part_row(const time_row *r) {
    int32_t days = ROW_ARG(r, 0, int32_t);
    store_part(r, days, 0, (double)days * SECONDS_PER_DAY);
    return date_is_finite(days) ? NULL : time_gives_null;
}

ALWAYS_INLINE time_problem time_part_row(const time_row *r) {
    int64_t value = ROW_ARG(r, 0, int64_t), micros = r->type == TYPE_TIMETZ ? timetz_micros(value) : value;
    store_part(r, 0, micros, (double)micros / US_PER_SECOND);
    if (r->type == TYPE_TIMETZ && time_units[r->option].step == UNIT_TIMEZONE)
        *ROW_RESULT(r, int64_t) = offset_part(r->option, timetz_offset(value));
    return is_of_clock(r->option) || r->option == UNIT_EPOCH ? NULL : time_wrong_unit;
}

/* A year has 365.25 days here, and the months that are left over have 30. */
ALWAYS_INLINE double interval_seconds(interval value) {
    int64_t years = value.months / 12, days = (int64_t)(value.months % 12) * DAYS_PER_MONTH + value.days;
    int64_t seconds = (years * 365 + days) * SECONDS_PER_DAY + years * (SECONDS_PER_DAY / 4);
    return (double)seconds + (double)value.micros / US_PER_SECOND;
}

ALWAYS_INLINE time_problem interval_part_row(const time_row *r) {
    interval value = ROW_ARG(r, 0, interval);
    time_unit unit = r->option;
    int64_t *out = ROW_RESULT(r, int64_t);
    switch (unit) {
    case UNIT_EPOCH: *ROW_RESULT(r, double) = interval_seconds(value); break;
    case UNIT_DAY: *out = value.days; break;
    case UNIT_MONTH: *out = value.months % 12; break;
    case UNIT_QUARTER: *out = value.months % 12 / 3 + 1; break;
    case UNIT_YEAR:
    case UNIT_DECADE:
    case UNIT_CENTURY:
    case UNIT_MILLENNIUM: *out = value.months / time_units[unit].months; break;
    default:
        if (unit > UNIT_HOUR) return time_wrong_unit;
        *out = clock_part(unit, value.micros);
    }
    return NULL;
}

ALWAYS_INLINE time_problem nanosecond_of_nanos_row(const time_row *r) {
    *ROW_RESULT(r, int64_t) = floor_modulo(ROW_ARG(r, 0, int64_t), US_PER_MINUTE * NANOS_PER_MICRO);
    return timestamp_is_finite(ROW_ARG(r, 0, int64_t)) ? NULL : time_gives_null;
}

static fletch_status timestamp_part(const fn_call *call, vec *out) {
    return time_map_unit(call, 0, timestamp_part_row, out);
}
static fletch_status date_part(const fn_call *call, vec *out) { return time_map_unit(call, 0, date_part_row, out); }
TIME_KERNEL(time_part)
TIME_KERNEL(interval_part)
TIME_KERNEL(nanosecond_of_nanos)

static expr *bind_part(builder *b, expr *call) {
    call->option = time_unit_named(b, time_name_of(call));
    unsigned keeping =
        KEEPS_DATE | KEEPS_TIME | KEEPS_TIMETZ | KEEPS_INTERVAL | (call->option == UNIT_NANOSECOND ? KEEPS_NANOS : 0);
    switch (time_bind_operand(b, call, 0, keeping)->id) {
    case TYPE_DATE: call->kernel = date_part; break;
    case TYPE_TIMETZ:
    case TYPE_TIME: call->kernel = time_part; break;
    case TYPE_INTERVAL: call->kernel = interval_part; break;
    case TYPE_TIME_NS:
    case TYPE_TIMESTAMPTZ_NS:
    case TYPE_TIMESTAMP_NS: call->kernel = nanosecond_of_nanos; break;
    default: call->kernel = timestamp_part;
    }
    return call;
}

/* The unit is not known when the type is chosen, so every part is a DOUBLE. */
static time_problem named_part_row(const time_row *r) {
    time_problem problem = r->type == TYPE_DATE                             ? date_part_row(r)
                           : r->type == TYPE_TIME || r->type == TYPE_TIMETZ ? time_part_row(r)
                           : r->type == TYPE_INTERVAL                       ? interval_part_row(r)
                                                                            : timestamp_part_row(r);
    if (!problem && !is_fractional(r->option)) *ROW_RESULT(r, double) = (double)*ROW_RESULT(r, int64_t);
    return problem;
}
static fletch_status named_part(const fn_call *call, vec *out) {
    return time_map_named_units(call, named_part_row, out);
}

static expr *call_part(builder *b, time_unit unit, expr *value) {
    return expr_call(b, words_first(time_units[unit].names), &value, 1);
}

static expr *bind_date_part(builder *b, expr *call) {
    if (time_bind_unit(b, call)) return call_part(b, call->option, call->args[1]);
    time_bind_operand(b, call, 1, KEEPS_DATE | KEEPS_TIME | KEEPS_TIMETZ | KEEPS_INTERVAL);
    return call;
}

static expr *bind_date_parts(builder *b, expr *call) {
    const vec *list = expr_require_constant(b, expr_coerce(b, call->args[0], type_list(b, type_of(TYPE_VARCHAR))),
                                            "the list of units");
    list_range range = VEC_AT(list, list_range, 0);
    if (range.count == 0) bld_fail(b, "the list of units is empty");
    slice *names = BLD_NEW(b, slice, range.count);
    expr **parts = BLD_NEW(b, expr *, range.count);
    for (uint32_t i = 0; i < range.count; i++) {
        if (vec_is_null(list->children, range.offset + i)) bld_fail(b, "the list of units has a NULL");
        names[i] = vec_text(list->children, range.offset + i);
        parts[i] = call_part(b, time_unit_named(b, names[i]), call->args[1]);
    }
    return expr_struct(b, names, parts, range.count);
}

/* Every name is short enough to lie in its view. */
ALWAYS_INLINE time_problem weekday_name_row(const time_row *r) {
    *ROW_RESULT(r, str) = str_of(slice_of(weekday_names[weekday_of(ROW_ARG(r, 0, int32_t))]));
    return date_is_finite(ROW_ARG(r, 0, int32_t)) ? NULL : time_gives_null;
}
ALWAYS_INLINE time_problem month_name_row(const time_row *r) {
    *ROW_RESULT(r, str) = str_of(slice_of(month_names[civil_from_days(ROW_ARG(r, 0, int32_t)).month - 1]));
    return date_is_finite(ROW_ARG(r, 0, int32_t)) ? NULL : time_gives_null;
}
ALWAYS_INLINE time_problem last_day_row(const time_row *r) {
    int32_t days = ROW_ARG(r, 0, int32_t);
    if (!date_is_finite(days)) return time_gives_null;
    civil_date date = civil_from_days(days);
    return store_date((int64_t)days - date.day + days_in_month(date.year, date.month), ROW_RESULT(r, int32_t));
}
TIME_KERNEL(weekday_name)
TIME_KERNEL(month_name)
TIME_KERNEL(last_day)

static expr *bind_of_date(builder *b, expr *call) {
    time_bind_operand(b, call, 0, KEEPS_DATE);
    call->args[0] = expr_cast(b, call->args[0], type_of(TYPE_DATE), CAST_EXPLICIT);
    return call;
}

static expr *bind_days_in_month(builder *b, expr *call) {
    return EXPR_CALL_OF(b, "day", EXPR_CALL_OF(b, "last_day", call->args[0]));
}

ALWAYS_INLINE bool row_is_finite(const time_row *r) {
    return r->type == TYPE_DATE ? date_is_finite(ROW_ARG(r, 0, int32_t)) : timestamp_is_finite(ROW_ARG(r, 0, int64_t));
}
ALWAYS_INLINE time_problem is_finite_row(const time_row *r) {
    *ROW_RESULT(r, uint8_t) = row_is_finite(r);
    return NULL;
}
ALWAYS_INLINE time_problem is_infinite_row(const time_row *r) {
    *ROW_RESULT(r, uint8_t) = !row_is_finite(r);
    return NULL;
}
TIME_KERNEL(is_finite)
TIME_KERNEL(is_infinite)

/* Every example is of the same moment, a Sunday. */
#define PART(name, aliases, result, sentence, value)                                                                   \
    {                                                                                                                  \
        name aliases, {TYPE_ANY}, (result), .bind = bind_part, .usage = name "(timestamp)", .about = (sentence),       \
                                            .example = name "('2026-08-02 15:04:05.5')", .example_result = (value)     \
    }

static const fn_def functions[] = {
    {"date_part datepart",
     {TYPE_VARCHAR, TYPE_ANY},
     TYPE_DOUBLE,
     named_part,
     bind_date_part,
     .usage = "date_part(unit, timestamp)",
     .about = "The part of a date, time, timestamp or interval that the function named `unit` gives; a list of units "
              "gives a struct.",
     .example = "date_part('month', DATE '2026-08-02')",
     .example_result = "8"},
    {"date_part datepart", {TYPE_LIST, TYPE_ANY}, TYPE_ANY, .bind = bind_date_parts},
    PART("millennium", "", TYPE_BIGINT, "The millennium; the third began in 2001.", "3"),
    PART("century", "", TYPE_BIGINT, "The century; the 21st began in 2001.", "21"),
    PART("decade", "", TYPE_BIGINT, "The year divided by ten.", "202"),
    PART("year", "", TYPE_BIGINT, "The year; 0 is 1 BC.", "2026"),
    PART("quarter", "", TYPE_BIGINT, "The quarter, from 1 to 4.", "3"),
    PART("month", "", TYPE_BIGINT, "The month, from 1 to 12.", "8"),
    PART("day", " dayofmonth", TYPE_BIGINT, "The day of the month.", "2"),
    PART("hour", "", TYPE_BIGINT, "The hour.", "15"),
    PART("minute", "", TYPE_BIGINT, "The minute.", "4"),
    PART("second", "", TYPE_BIGINT, "The whole seconds.", "5"),
    PART("millisecond", "", TYPE_BIGINT, "The milliseconds since the start of the minute.", "5500"),
    PART("microsecond", "", TYPE_BIGINT, "The microseconds since the start of the minute.", "5500000"),
    PART("nanosecond", "", TYPE_BIGINT, "The nanoseconds since the start of the minute.", "5500000000"),
    PART("dayofweek", " weekday", TYPE_BIGINT, "The day of the week, from 0 for Sunday.", "0"),
    PART("isodow", "", TYPE_BIGINT, "The day of the week, from 1 for Monday.", "7"),
    PART("dayofyear", "", TYPE_BIGINT, "The day of the year, from 1.", "214"),
    PART("week", " weekofyear", TYPE_BIGINT, "The ISO 8601 week.", "31"),
    PART("isoyear", "", TYPE_BIGINT, "The year that the ISO 8601 week belongs to.", "2026"),
    PART("yearweek", "", TYPE_BIGINT, "The ISO 8601 year and week as one number.", "202631"),
    PART("era", "", TYPE_BIGINT, "1 for AD and 0 for BC.", "1"),
    PART("epoch", "", TYPE_DOUBLE, "The seconds since 1970, or in an interval.", "1785683045.5"),
    PART("timezone", "", TYPE_BIGINT, "The offset from UTC in seconds.", "0"),
    PART("timezone_hour", "", TYPE_BIGINT, "The hours of the offset from UTC.", "0"),
    PART("timezone_minute", "", TYPE_BIGINT, "The minutes of the offset from UTC.", "0"),
    {"julian",
     {TYPE_ANY},
     TYPE_DOUBLE,
     .bind = bind_part,
     .usage = "julian(timestamp)",
     .about = "The Julian day number, with a fraction that counts from midnight.",
     .example = "julian('2026-08-02 12:00:00')",
     .example_result = "2461255.5"},
    {"dayname",
     {TYPE_ANY},
     TYPE_VARCHAR,
     weekday_name,
     bind_of_date,
     .usage = "dayname(timestamp)",
     .about = "The day of the week in English.",
     .example = "dayname('2026-08-02')",
     .example_result = "Sunday"},
    {"monthname",
     {TYPE_ANY},
     TYPE_VARCHAR,
     month_name,
     bind_of_date,
     .usage = "monthname(timestamp)",
     .about = "The month in English.",
     .example = "monthname('2026-08-02')",
     .example_result = "August"},
    {"last_day",
     {TYPE_ANY},
     TYPE_DATE,
     last_day,
     bind_of_date,
     .usage = "last_day(timestamp)",
     .about = "The last day of the month.",
     .example = "last_day('2028-02-02')",
     .example_result = "2028-02-29"},
    {"days_in_month",
     {TYPE_ANY},
     TYPE_BIGINT,
     .bind = bind_days_in_month,
     .usage = "days_in_month(timestamp)",
     .about = "How many days the month has.",
     .example = "days_in_month('2028-02-02')",
     .example_result = "29"},
    {"isfinite",
     {TYPE_TIMESTAMP},
     TYPE_BOOLEAN,
     is_finite,
     .usage = "isfinite(timestamp)",
     .about = "Whether a date or timestamp is neither of the infinities.",
     .example = "isfinite(DATE '2026-08-02')",
     .example_result = "true"},
    {"isfinite", {TYPE_DATE}, TYPE_BOOLEAN, is_finite},
    {"isinf",
     {TYPE_TIMESTAMP},
     TYPE_BOOLEAN,
     is_infinite,
     .usage = "isinf(timestamp)",
     .about = "Whether a date or timestamp is one of the infinities.",
     .example = "isinf(DATE '-infinity')",
     .example_result = "true"},
    {"isinf", {TYPE_DATE}, TYPE_BOOLEAN, is_infinite},
};

const fn_family time_part_functions = {"Parts of dates and times", functions, COUNT_OF(functions)};
