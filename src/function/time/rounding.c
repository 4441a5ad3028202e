/* Rounding times down: to a calendar unit, or to buckets of any width. The infinities stay what they are. */
#include "base/time_text.h"
#include "function/time/common.h"

/* Buckets start at 2000-01-03, a Monday; and those of whole months, in that month. */
#define DEFAULT_ORIGIN (10959 * US_PER_DAY)

ALWAYS_INLINE int64_t first_day_of_unit(int64_t days, const time_unit_def *unit) {
    if (unit->step == UNIT_WEEK) return monday_of(days);
    if (unit->step == UNIT_ISO_YEAR) return first_day_of_iso_year(iso_year_of(days));
    civil_date date = civil_from_days(days);
    if (unit->step == UNIT_MONTH) return days + 1 - date.day;
    if (unit->step == UNIT_QUARTER) return days_from_civil((civil_date){date.year, (date.month - 1) / 3 * 3 + 1, 1});
    return first_day_of_year(date.year - date.year % (int32_t)(unit->months / 12));
}

ALWAYS_INLINE time_problem truncate_timestamp_row(const time_row *r) {
    const time_unit_def *unit = &time_units[r->option];
    int64_t timestamp = ROW_ARG(r, 0, int64_t), *out = ROW_RESULT(r, int64_t), start;
    if (!unit->micros && !unit->months) return time_wrong_unit;
    if (UNLIKELY(!timestamp_is_finite(timestamp))) {
        *out = timestamp;
        return NULL;
    }
    bool overflows =
        unit->micros && unit->step != UNIT_WEEK
            ? __builtin_sub_overflow(timestamp, floor_modulo(timestamp, unit->micros), &start)
            : __builtin_mul_overflow(first_day_of_unit(day_of_timestamp(timestamp), unit), US_PER_DAY, &start);
    *out = start;
    return time_unless(!overflows);
}

ALWAYS_INLINE time_problem truncate_interval_row(const time_row *r) {
    const time_unit_def *unit = &time_units[r->option];
    interval value = ROW_ARG(r, 0, interval);
    if (unit->months)
        value = (interval){value.months - value.months % (int32_t)unit->months};
    else if (unit->micros >= US_PER_DAY)
        value = (interval){value.months, value.days - value.days % (int32_t)(unit->micros / US_PER_DAY)};
    else if (unit->micros)
        value.micros -= value.micros % unit->micros;
    else
        return time_wrong_unit;
    *ROW_RESULT(r, interval) = value;
    return NULL;
}

static fletch_status truncate_timestamp(const fn_call *call, vec *out) {
    return time_map_step(call, truncate_timestamp_row, out);
}
static fletch_status truncate_to_named_unit(const fn_call *call, vec *out) {
    return time_map_named_units(call, out->type->id == TYPE_INTERVAL ? truncate_interval_row : truncate_timestamp_row,
                                out);
}

static expr *bind_date_trunc(builder *b, expr *call) {
    call->type = time_bind_operand(b, call, 1, KEEPS_INTERVAL);
    if (time_bind_unit(b, call) && call->type->id != TYPE_INTERVAL) call->kernel = truncate_timestamp;
    return call;
}

static time_problem bucket_by_months(int32_t width, int64_t timestamp, int64_t origin, int64_t *out) {
    int64_t month = month_number(civil_from_days(day_of_timestamp(timestamp)));
    month -= floor_modulo(month - month_number(civil_from_days(day_of_timestamp(origin))), width);
    return store_timestamp((i128)days_from_civil(first_of_month_number(month)) * US_PER_DAY, out);
}

/* The arguments are the width, the timestamp and the origin. */
ALWAYS_INLINE time_problem bucket_row(const time_row *r) {
    interval width = ROW_ARG(r, 0, interval);
    int64_t timestamp = ROW_ARG(r, 1, int64_t), origin = ROW_ARG(r, 2, int64_t), *out = ROW_RESULT(r, int64_t);
    i128 width_micros = (i128)width.days * US_PER_DAY + width.micros;
    if (UNLIKELY(width.months && (width.days || width.micros)))
        return "a width of months cannot also have days or a time";
    if (UNLIKELY(width.months <= 0 && width_micros <= 0)) return "the width must be positive";
    if (UNLIKELY(!timestamp_is_finite(origin))) return time_gives_null;
    if (UNLIKELY(!timestamp_is_finite(timestamp))) {
        *out = timestamp;
        return NULL;
    }
    if (width.months) return bucket_by_months(width.months, timestamp, origin, out);
    int64_t distance;
    if (UNLIKELY(width_micros > INT64_MAX || __builtin_sub_overflow(timestamp, origin, &distance)))
        return time_out_of_range;
    return store_timestamp((i128)timestamp - floor_modulo(distance, (int64_t)width_micros), out);
}
TIME_KERNEL(bucket)

typedef enum { ANCHOR_ORIGIN, ANCHOR_OFFSET, ANCHOR_ZONE } anchor_kind;

/* What the third argument is. A bare string may be any of the three. */
static anchor_kind kind_of_anchor(const expr *anchor) {
    if (anchor->type->id == TYPE_INTERVAL) return ANCHOR_OFFSET;
    if (anchor->type->id != TYPE_VARCHAR || !anchor->is_literal) return ANCHOR_ORIGIN;
    slice text = slice_trim(vec_text(&anchor->value, 0));
    return parse_moment(text, &(moment){0})       ? ANCHOR_ORIGIN
           : parse_interval(text, &(interval){0}) ? ANCHOR_OFFSET
                                                  : ANCHOR_ZONE;
}

/* Buckets are of timestamps: a date is its midnight, and a time of day lies in 1970-01-01. */
static expr *as_timestamp(builder *b, expr *call, size_t index) {
    if (time_bind_operand(b, call, index, KEEPS_TIME)->id != TYPE_TIME) return call->args[index];
    return EXPR_CALL_OF(b, "+", expr_integer(b, type_of(TYPE_DATE), 0), call->args[index]);
}

static expr *bind_time_bucket(builder *b, expr *call) {
    const type *result = time_bind_operand(b, call, 1, KEEPS_DATE | KEEPS_TIME);
    expr *value = as_timestamp(b, call, 1), *origin = expr_integer(b, type_of(TYPE_TIMESTAMP), DEFAULT_ORIGIN),
         *offset = NULL;
    if (call->arg_count == 3) {
        switch (kind_of_anchor(call->args[2])) {
        case ANCHOR_ORIGIN:
            if (result->id == TYPE_DATE && type_is_timestamp(call->args[2]->type)) result = value->type;
            origin = as_timestamp(b, call, 2);
            break;
        case ANCHOR_OFFSET: offset = expr_coerce(b, call->args[2], type_of(TYPE_INTERVAL)); break;
        case ANCHOR_ZONE: time_require_utc(b, call->args[2]);
        }
    }
    if (offset) value = EXPR_CALL_OF(b, "-", value, offset);
    expr *start =
        expr_fold(b, expr_call_def(b, call->function, value->type, (expr *[]){call->args[0], value, origin}, 3));
    return expr_cast(b, offset ? EXPR_CALL_OF(b, "+", start, offset) : start, result, CAST_EXPLICIT);
}

static const fn_def functions[] = {
    {"date_trunc datetrunc",
     {TYPE_VARCHAR, TYPE_ANY},
     TYPE_ANY,
     truncate_to_named_unit,
     bind_date_trunc,
     .usage = "date_trunc(unit, timestamp)",
     .about = "The start of the second, hour, week, month or other unit that a time lies in.",
     .example = "date_trunc('hour', '2026-08-02T15:04:05+02:00')",
     .example_result = "2026-08-02 13:00:00"},
    {"time_bucket",
     {TYPE_INTERVAL, TYPE_ANY},
     TYPE_ANY,
     bucket,
     bind_time_bucket,
     .usage = "time_bucket(width, timestamp[, origin or offset])",
     .about = "The start of the bucket that a time lies in; buckets count from Monday, 2000-01-03, or from the start "
              "of that month.",
     .example = "time_bucket(INTERVAL 15 MINUTES, '2026-08-02 15:44:05')",
     .example_result = "2026-08-02 15:30:00"},
    {"time_bucket", {TYPE_INTERVAL, TYPE_ANY, TYPE_ANY}, TYPE_ANY, bucket, bind_time_bucket},
};

const fn_family time_rounding_functions = {"Rounding times", functions, COUNT_OF(functions)};
