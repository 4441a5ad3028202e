/* strftime and strptime. Formats are constants, compiled when the call is bound. */
#include "base/time_pattern.h"
#include "function/time/common.h"

static const time_pattern *compile(builder *b, slice format) {
    const time_pattern *pattern;
    if (!time_pattern_compile(format, b->mem, &pattern, b->err)) bld_raise(b);
    return pattern;
}

/* Splits a value of a type that has `per_day` units in a day; false for the infinities. */
ALWAYS_INLINE bool split(int64_t value, int64_t per_day, moment *out) {
    out->days = floor_divide(value, per_day);
    out->nanos = floor_modulo(value, per_day) * (SECONDS_PER_DAY * NANOS_PER_SECOND / per_day);
    return per_day == 1 ? date_is_finite(value) : timestamp_is_finite(value);
}

ALWAYS_INLINE void move_to_zone(const time_zone *zone, moment *m) {
    m->offset_seconds = zone_offset_at(zone, moment_seconds(m));
    int64_t nanos = m->nanos + m->offset_seconds * NANOS_PER_SECOND;
    m->days += floor_divide(nanos, SECONDS_PER_DAY * NANOS_PER_SECOND);
    m->nanos = floor_modulo(nanos, SECONDS_PER_DAY * NANOS_PER_SECOND);
}

ALWAYS_INLINE fletch_status format_rows(const fn_call *call, int64_t per_day, vec *out) {
    const vec *in = &call->args[0];
    const time_pattern *pattern = call->expr->data;
    size_t max_bytes = time_pattern_max_bytes(pattern);
    const time_zone *zone = type_is_zoned(in->type) ? call->eval->env->settings.zone : NULL;
    slice zone_name = slice_of(type_is_zoned(in->type) ? time_zone_name(zone) : "");
    moment m = {0};
    FOR_EACH_VALID (out, row) {
        int64_t value = per_day == 1 ? VEC_DATA(in, int32_t)[row] : VEC_DATA(in, int64_t)[row];
        if (UNLIKELY(!split(value, per_day, &m))) {
            VEC_DATA(out, str)[row] = str_of(value < 0 ? SLICE("-infinity") : SLICE("infinity"));
            continue;
        }
        if (zone) move_to_zone(zone, &m);
        char *start = arena_alloc(call->mem, max_bytes + 1);
        if (UNLIKELY(!start)) return err_nomem(call->err);
        slice text = slice_between(start, time_pattern_format(pattern, &m, zone_name, start));
        VEC_DATA(out, str)[row] = str_of(text);
        arena_trim(call->mem, max_bytes + 1, text.size > STR_INLINE_BYTES ? text.size : 0);
    }
    return FLETCH_OK;
}

static fletch_status format_times(const fn_call *call, vec *out) {
    switch (call->args[0].type->id) {
    case TYPE_DATE: return format_rows(call, 1, out);
    case TYPE_TIMESTAMPTZ_NS:
    case TYPE_TIMESTAMP_NS: return format_rows(call, SECONDS_PER_DAY * NANOS_PER_SECOND, out);
    default: return format_rows(call, US_PER_DAY, out);
    }
}

/* DuckDB takes the format first or second. */
static bool has_format_first(const expr *call) {
    const expr *first = call->args[0], *second = call->args[1];
    if (type_is_temporal(second->type)) return true;
    if (first->type->id != TYPE_VARCHAR || !expr_is_constant(first) || expr_is_null(first)) return false;
    slice text = vec_text(&first->value, 0);
    return memchr(text.data, '%', text.size) != NULL;
}

static expr *bind_strftime(builder *b, expr *call) {
    bool is_swapped = has_format_first(call);
    expr *format = expr_coerce(b, call->args[!is_swapped], type_of(TYPE_VARCHAR));
    call->args[0] = call->args[is_swapped];
    call->args[1] = format;
    const time_pattern *pattern =
        expr_is_null(format) ? NULL : compile(b, vec_text(expr_require_constant(b, format, "the format"), 0));
    if (pattern && time_pattern_max_bytes(pattern) > STR_MAX_BYTES) bld_fail(b, "the format is too long");
    time_bind_operand(b, call, 0, KEEPS_DATE | (pattern && time_pattern_has_nanos(pattern) ? KEEPS_NANOS : 0));
    call->data = pattern;
    return call;
}

typedef struct {
    LIST_OF(const time_pattern *) patterns;
    slice first_format; /* For the message. */
} format_list;

static COLD fletch_status fail_to_parse(const fn_call *call, slice text) {
    const format_list *formats = call->expr->data;
    (void)FN_FAIL(call, "cannot read \"%s\" as a timestamp in the format \"%s\"%s", EXCERPT(text),
                  EXCERPT(formats->first_format), formats->patterns.count > 1 ? " or in the others" : "");
    bool names_zone = memmem(formats->first_format.data, formats->first_format.size, "%Z", 2);
    return err_hint(call->err, "%s",
                    names_zone ? "%Z reads names such as UTC and Europe/Berlin, and no abbreviation such as PST"
                               : "try_strptime gives NULL instead, and both take a list of formats");
}

/* `zone` is for the formats that have none. */
ALWAYS_INLINE bool parse_in_any(const format_list *formats, slice text, const time_zone *zone, int64_t per_second,
                                int64_t *out) {
    moment m;
    for (size_t i = 0; i < formats->patterns.count; i++) {
        if (!time_pattern_parse(formats->patterns.items[i], text, &m)) continue;
        moment_place_in_zone(&m, zone, true);
        return moment_to_timestamp(&m, per_second, out);
    }
    return false;
}

static fletch_status parse_rows(const fn_call *call, bool is_try, vec *out) {
    int64_t per_second = type_units_per_second(out->type);
    const time_zone *zone = type_is_zoned(out->type) ? call->eval->env->settings.zone : NULL;
    FOR_EACH_VALID (out, row) {
        slice text = vec_text(&call->args[0], row);
        if (LIKELY(parse_in_any(call->expr->data, text, zone, per_second, &VEC_DATA(out, int64_t)[row]))) continue;
        if (!is_try) return fail_to_parse(call, text);
        vec_set_null(out, row);
    }
    return FLETCH_OK;
}
static fletch_status parse_times(const fn_call *call, vec *out) { return parse_rows(call, false, out); }
static fletch_status try_parse_times(const fn_call *call, vec *out) { return parse_rows(call, true, out); }

static expr *bind_strptime(builder *b, expr *call) {
    call->type = type_of(TYPE_TIMESTAMP);
    if (expr_is_null(call->args[1])) return call;
    bool is_list = call->args[1]->type->id == TYPE_LIST;
    if (is_list) call->args[1] = expr_coerce(b, call->args[1], type_list(b, type_of(TYPE_VARCHAR)));
    const vec *given = expr_require_constant(b, call->args[1], "the format"),
              *texts = is_list ? given->children : given;
    list_range range = is_list ? VEC_AT(given, list_range, 0) : (list_range){0, 1};
    if (range.count == 0) bld_fail(b, "the list of formats is empty");
    format_list *formats = BLD_NEW(b, format_list, 1);
    for (uint32_t i = range.offset; i < range.offset + range.count; i++) {
        if (vec_is_null(texts, i)) bld_fail(b, "the list of formats has a NULL");
        const time_pattern *pattern = compile(b, vec_text(texts, i));
        LIST_PUSH(b, &formats->patterns, pattern);
        if (time_pattern_has_zone(pattern)) call->type = type_of(TYPE_TIMESTAMPTZ);
        if (time_pattern_has_nanos(pattern) && call->type->id == TYPE_TIMESTAMP)
            call->type = type_of(TYPE_TIMESTAMP_NS);
    }
    formats->first_format = vec_text(texts, range.offset);
    call->data = formats;
    return call;
}

static const fn_def functions[] = {
    {"strftime",
     {TYPE_ANY, TYPE_ANY},
     TYPE_VARCHAR,
     format_times,
     bind_strftime,
     .usage = "strftime(timestamp, format)",
     .about = "A time as text, with `%Y %y %m %b %B %d %e %a %A %H %I %p %M %S %g %f %n %z %Z %j %u %w %U %V %W %G %c "
              "%x %X %F %T`; `%-d` has no padding.",
     .example = "strftime('2026-08-02T15:04:05Z', '%a %-d %b %Y, %I:%M %p')",
     .example_result = "Sun 2 Aug 2026, 03:04 PM"},
    {"strptime",
     {TYPE_VARCHAR, TYPE_VARCHAR},
     TYPE_ANY,
     parse_times,
     bind_strptime,
     .usage = "strptime(text, format or list of formats)",
     .about = "Reads a timestamp in the first format that fits; `%z` or `%Z` makes it a TIMESTAMPTZ, and `%n` a "
              "TIMESTAMP_NS.",
     .example = "strptime('02/Aug/2026:15:04:05 +0200', '%d/%b/%Y:%H:%M:%S %z')",
     .example_result = "2026-08-02 13:04:05+00"},
    {"strptime", {TYPE_VARCHAR, TYPE_LIST}, TYPE_ANY, parse_times, bind_strptime},
    {"try_strptime",
     {TYPE_VARCHAR, TYPE_VARCHAR},
     TYPE_ANY,
     try_parse_times,
     bind_strptime,
     .usage = "try_strptime(text, format or list of formats)",
     .about = "The same as `strptime`, but text that fits no format gives NULL.",
     .example = "try_strptime('31/02/2026', '%d/%m/%Y') IS NULL",
     .example_result = "true"},
    {"try_strptime", {TYPE_VARCHAR, TYPE_LIST}, TYPE_ANY, try_parse_times, bind_strptime},
};

const fn_family time_format_functions = {"Times as text", functions, COUNT_OF(functions)};
