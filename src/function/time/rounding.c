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
    int64_t local = zone_to_local(r->zone, timestamp);
    /* An hour keeps its offset, so that the two which clocks show alike stay apart. */
    bool is_of_clock = unit->micros && unit->micros < US_PER_DAY;
    bool overflows =
        unit->micros && unit->step != UNIT_WEEK
            ? __builtin_sub_overflow(is_of_clock ? timestamp : local, floor_modulo(local, unit->micros), &start)
            : __builtin_mul_overflow(first_day_of_unit(day_of_timestamp(local), unit), US_PER_DAY, &start);
    *out = is_of_clock ? start : zone_to_utc(r->zone, start);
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

ALWAYS_INLINE time_problem find_bucket(interval width, int64_t timestamp, int64_t origin, int64_t *out) {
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
    if (UNLIKELY(width_micros > INT64_MAX)) return time_out_of_range;
    int64_t distance;
    if (UNLIKELY(__builtin_sub_overflow(timestamp, origin, &distance)))
        distance = (int64_t)(((i128)timestamp - origin) % width_micros);
    return store_timestamp((i128)timestamp - floor_modulo(distance, (int64_t)width_micros), out);
}

ALWAYS_INLINE time_problem bucket_row(const time_row *r) {
    return find_bucket(ROW_ARG(r, 0, interval), ROW_ARG(r, 1, int64_t), ROW_ARG(r, 2, int64_t), ROW_RESULT(r, int64_t));
}
TIME_KERNEL(bucket)

/* Days and months are those of the zone's calendar. Any other width is elapsed time since the origin there. */
ALWAYS_INLINE time_problem bucket_in_zone_row(const time_row *r) {
    interval width = ROW_ARG(r, 0, interval);
    int64_t timestamp = ROW_ARG(r, 1, int64_t), *out = ROW_RESULT(r, int64_t);
    if (width.micros) return find_bucket(width, timestamp, zone_to_utc(r->zone, DEFAULT_ORIGIN), out);
    time_problem problem = find_bucket(width, zone_to_local(r->zone, timestamp), DEFAULT_ORIGIN, out);
    if (!problem) *out = zone_to_utc(r->zone, *out);
    return problem;
}
static fletch_status bucket_in_zone(const fn_call *call, vec *out) {
    return time_map_zones(call, 2, bucket_in_zone_row, out);
}

static expr *bind_bucket_in_zone(builder *b, expr *call) {
    call->type = type_of(TYPE_TIMESTAMPTZ);
    call->args[1] = expr_coerce(b, call->args[1], call->type);
    time_check_zone(b, call->args[2]);
    call->kernel = bucket_in_zone;
    return call;
}

typedef enum { ANCHOR_ORIGIN, ANCHOR_OFFSET, ANCHOR_ZONE } anchor_kind;

/* What the third argument is. A bare string may be any of the three, and other text names a zone. */
static anchor_kind kind_of_anchor(const expr *anchor) {
    if (anchor->type->id == TYPE_INTERVAL) return ANCHOR_OFFSET;
    if (anchor->type->id != TYPE_VARCHAR) return ANCHOR_ORIGIN;
    if (!anchor->is_literal) return ANCHOR_ZONE;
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
    if (call->arg_count == 3 && kind_of_anchor(call->args[2]) == ANCHOR_ZONE) return bind_bucket_in_zone(b, call);
    /* The buckets of text are those of the session's clocks. */
    if (call->args[1]->type->layout == LAYOUT_STR)
        call->args[1] = expr_coerce(b, call->args[1], type_of(TYPE_TIMESTAMP));
    const type *result = time_bind_operand(b, call, 1, KEEPS_DATE | KEEPS_TIME);
    expr *value = as_timestamp(b, call, 1), *origin = expr_integer(b, type_of(TYPE_TIMESTAMP), DEFAULT_ORIGIN),
         *offset = NULL;
    if (call->arg_count == 3 && kind_of_anchor(call->args[2]) == ANCHOR_OFFSET) {
        offset = expr_coerce(b, call->args[2], type_of(TYPE_INTERVAL));
    } else if (call->arg_count == 3) {
        bool has_clock = type_is_timestamp(call->args[2]->type);
        expr *pair[] = {value, as_timestamp(b, call, 2)};
        time_bind_same_zoning(b, pair);
        value = pair[0];
        origin = pair[1];
        if (has_clock && result->id != TYPE_TIME) result = value->type;
    }
    /* The offset, too, counts in UTC. */
    bool is_zoned = type_is_zoned(value->type) && offset;
    if (is_zoned) value = EXPR_CALL_OF(b, "timezone", expr_text(b, SLICE("UTC")), value);
    if (offset) value = EXPR_CALL_OF(b, "-", value, offset);
    expr *start =
        expr_fold(b, expr_call_def(b, call->function, value->type, (expr *[]){call->args[0], value, origin}, 3));
    if (offset) start = EXPR_CALL_OF(b, "+", start, offset);
    if (is_zoned) start = EXPR_CALL_OF(b, "timezone", expr_text(b, SLICE("UTC")), start);
    return expr_cast(b, start, result, CAST_EXPLICIT);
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
     .usage = "time_bucket(width, timestamp[, origin, offset or zone])",
     .about = "The start of the bucket that a time lies in; buckets count from Monday, 2000-01-03, or from the start "
              "of that month, in UTC unless a zone is given.",
     .example = "time_bucket(INTERVAL 15 MINUTES, '2026-08-02 15:44:05')",
     .example_result = "2026-08-02 15:30:00"},
    {"time_bucket", {TYPE_INTERVAL, TYPE_ANY, TYPE_ANY}, TYPE_ANY, bucket, bind_time_bucket},
};

const fn_family time_rounding_functions = {"Rounding times", functions, COUNT_OF(functions)};
