/* The scalar functions that go with histograms. Bounds are counted down from the last one. */
#include <math.h>

#include "function/aggregate/bins.h"
#include "function/cast.h"

#define MAX_BIN_COUNT 1000000
/* Steps between integers are worked out in thousandths. */
#define FINE_UNITS 1000

typedef struct {
    const fn_call *call;
    uint32_t row, bin_count;
    bool is_nice;
    buf *bounds; /* Of eight bytes each, the highest first. */
} bin_request;

/* 1, 2, 5 or 10, for a number from 1 to 10. */
static int nice_digit(double leading) { return leading < 1.5 ? 1 : leading < 3 ? 2 : leading < 7.5 ? 5 : 10; }

static size_t bound_count(const bin_request *r) { return r->bounds->size / sizeof(int64_t); }
/* Round steps may be shorter than even ones. */
static bool has_room(const bin_request *r) {
    return bound_count(r) < (size_t)r->bin_count * (r->is_nice ? 2 : 1) && !r->bounds->has_failed;
}

static void add_integer_bounds(const bin_request *r, int64_t lowest, int64_t highest) {
    i128 low = (i128)lowest * FINE_UNITS, top = (i128)highest * FINE_UNITS, step = MAX((top - low) / r->bin_count, 1);
    if (r->is_nice) {
        i128 unit = 1;
        while (unit * 10 <= step) unit *= 10;
        step = unit * nice_digit((double)step / (double)unit);
        top += (step - top % step) % step;
    }
    int64_t last = 0;
    for (i128 at = top; at > low && has_room(r); at -= step) {
        int64_t bound = at / FINE_UNITS > INT64_MAX ? highest : (int64_t)(at / FINE_UNITS);
        if (at == top || bound != last) buf_append(r->bounds, &bound, sizeof bound);
        last = bound;
    }
}

static void add_double_bounds(const bin_request *r, double lowest, double highest) {
    double step = highest / r->bin_count - lowest / r->bin_count, last = INFINITY;
    bool is_nice = r->is_nice && isnormal(step) && step > 1e-300 && isfinite(highest + 2 * step);
    /* Dividing by a power of ten gives the double that is nearest to 0.3, which multiplying by 0.1 does not. */
    double exponent = is_nice ? floor(log10(step)) : 0, up = pow(10, fmax(exponent, 0)),
           down = pow(10, fmax(-exponent, 0));
    double digit = nice_digit(step / up * down), steps = is_nice ? ceil(highest / up * down / digit) : 0;
    if (is_nice && (steps - 1) * digit * up / down >= highest) steps--;
    if (is_nice && steps * digit * up / down < highest) steps++;
    for (uint32_t i = 0; i < r->bin_count * (is_nice ? 2 : 1); i++) {
        double bound = is_nice ? (steps - i) * digit * up / down : i ? highest - i * step : highest;
        if (i && !(bound > lowest)) break;
        if (bound < last) buf_append(r->bounds, &bound, sizeof bound);
        last = bound;
    }
}

static int64_t month_number(civil_date date) { return (int64_t)date.year * 12 + date.month - 1; }

static i128 day_in_month(int64_t number, int32_t day) {
    civil_date date = {(int32_t)floor_divide(number, 12), (int32_t)floor_modulo(number, 12) + 1};
    date.day = MIN(day, days_in_month(date.year, date.month));
    return (i128)days_from_civil(date) * US_PER_DAY;
}

static i128 round_up_to(int64_t time, int64_t unit) { return (i128)time + (unit - floor_modulo(time, unit)) % unit; }

/* Returns the last bound, and rounds the step. */
static i128 make_time_step_nice(int64_t highest, int64_t months, int64_t *micros) {
    static const struct {
        int64_t shortest_step, step_unit, top_unit;
    } roundings[] = {{6 * US_PER_HOUR, US_PER_HOUR, US_PER_HOUR},
                     {US_PER_HOUR, 15 * US_PER_MINUTE, US_PER_HOUR},
                     {10 * US_PER_MINUTE, US_PER_MINUTE, US_PER_MINUTE},
                     {US_PER_MINUTE, 15 * US_PER_SECOND, US_PER_MINUTE},
                     {10 * US_PER_SECOND, US_PER_SECOND, US_PER_SECOND}};
    if (months >= 6) {
        *micros = 0;
        return day_in_month(month_number(civil_from_days(floor_divide(highest - 1, US_PER_DAY))) + 1, 1);
    }
    if (months || *micros >= 5 * US_PER_DAY) {
        *micros -= *micros % US_PER_DAY;
        return round_up_to(highest, US_PER_DAY);
    }
    for (size_t i = 0; i < COUNT_OF(roundings); i++) {
        if (*micros < roundings[i].shortest_step) continue;
        *micros = (*micros + roundings[i].step_unit / 2) / roundings[i].step_unit * roundings[i].step_unit;
        return round_up_to(highest, roundings[i].top_unit);
    }
    return highest;
}

static void add_nice_time_bounds(const bin_request *r, int64_t lowest, int64_t highest) {
    civil_date from = civil_from_days(floor_divide(lowest, US_PER_DAY)),
               to = civil_from_days(floor_divide(highest, US_PER_DAY));
    int64_t months = month_number(to) - month_number(from) - (to.day < from.day), micros;
    i128 rest = (i128)highest - floor_modulo(lowest, US_PER_DAY) - day_in_month(month_number(from) + months, from.day);
    micros = (int64_t)((rest + (i128)(months % r->bin_count) * 30 * US_PER_DAY) / r->bin_count);
    months /= r->bin_count;
    i128 at = MIN(make_time_step_nice(highest, months, &micros), TIMESTAMP_INFINITY - 1);
    micros = MAX(micros, months ? 0 : 1);
    for (uint32_t i = 0; i < r->bin_count && at >= lowest; i++) {
        int64_t bound = (int64_t)at;
        buf_append(r->bounds, &bound, sizeof bound);
        civil_date date = civil_from_days(floor_divide(bound, US_PER_DAY));
        at = day_in_month(month_number(date) - months, date.day) + floor_modulo(bound, US_PER_DAY) - micros;
    }
}

static fletch_status add_bounds(const bin_request *r) {
    const vec *low = &r->call->args[0], *high = &r->call->args[1];
    bool is_double = low->type->id == TYPE_DOUBLE, is_time = type_is_timestamp(low->type);
    if (is_double) {
        double lowest = VEC_AT(low, double, r->row), highest = VEC_AT(high, double, r->row);
        if (!isfinite(lowest) || !isfinite(highest) || lowest > highest)
            return FN_FAIL(r->call, "equi_width_bins needs finite ends in order, not %g and %g", lowest, highest);
        if (lowest < highest) add_double_bounds(r, lowest, highest);
    } else {
        int64_t lowest = VEC_AT(low, int64_t, r->row), highest = VEC_AT(high, int64_t, r->row);
        if (lowest > highest || (is_time && (lowest <= -TIMESTAMP_INFINITY || highest == TIMESTAMP_INFINITY)))
            return FN_FAIL(r->call, "equi_width_bins needs finite ends, the lower one first");
        if (lowest < highest) (is_time && r->is_nice ? add_nice_time_bounds : add_integer_bounds)(r, lowest, highest);
    }
    if (!bound_count(r)) buf_append(r->bounds, &VEC_AT(high, int64_t, r->row), sizeof(int64_t));
    return buf_status(r->bounds, r->call->err);
}

static fletch_status equi_width_bins(const fn_call *call, vec *out) {
    FOR_EACH_VALID (out, row) {
        int64_t bin_count = VEC_AT(&call->args[2], int64_t, row);
        if (bin_count < 1 || bin_count > MAX_BIN_COUNT)
            return FN_FAIL(call, "equi_width_bins makes 1 to %d bins, not %lld", MAX_BIN_COUNT, (long long)bin_count);
        bin_request r = {call, row, (uint32_t)bin_count, VEC_AT(&call->args[3], uint8_t, row), &call->eval->text};
        buf_clear(r.bounds);
        TRY(add_bounds(&r));
        list_range range = VEC_DATA(out, list_range)[row] =
            (list_range){out->children->count, (uint32_t)bound_count(&r)};
        TRY(vec_extend(out->children, range.count, call->mem, call->err));
        for (size_t i = 0; i < range.count; i++)
            VEC_DATA(out->children, uint64_t)[range.offset + i] = load_u64(r.bounds->data + 8 * (range.count - 1 - i));
    }
    return FLETCH_OK;
}

static expr *bind_bins(builder *b, expr *call) {
    const type *given = expr_unify(b, call->args, 2);
    bool is_time = type_is_timestamp(given) || given->id == TYPE_DATE;
    if (!is_time && !type_is_number(given) && given->id != TYPE_NULL)
        bld_fail(b, "equi_width_bins takes numbers or times, not %s", TYPE_NAME(given));
    const type *own = type_of(type_is_zoned(given)     ? TYPE_TIMESTAMPTZ
                              : is_time                ? TYPE_TIMESTAMP
                              : type_is_integer(given) ? TYPE_BIGINT
                                                       : TYPE_DOUBLE);
    for (size_t i = 0; i < 2; i++) call->args[i] = expr_cast(b, call->args[i], own, CAST_EXPLICIT);
    call->type = type_list(b, own);
    return given->id == TYPE_DATE ? expr_cast(b, expr_fold(b, call), type_list(b, given), CAST_EXPLICIT) : call;
}

static expr *bind_is_other(builder *b, expr *call) {
    expr *key = call->args[0], *other = bins_other_key(b, key->type);
    expr *test =
        other ? EXPR_CALL_OF(b, "not", EXPR_CALL_OF(b, "is_distinct_from", key, other)) : expr_boolean(b, false);
    return expr_case(b, (expr *[]){EXPR_CALL_OF(b, "is_not_null", key), test, expr_null(b, test->type)}, 3);
}

static const fn_def functions[] = {
    {"equi_width_bins",
     {TYPE_ANY, TYPE_ANY, TYPE_BIGINT, TYPE_BOOLEAN},
     TYPE_ANY,
     equi_width_bins,
     bind_bins,
     .usage = "equi_width_bins(lowest, highest, count, is_rounded)",
     .about = "The upper bounds of that many equal bins, for histogram; or of about as many with round bounds.",
     .example = "equi_width_bins(0, 97, 5, true)",
     .example_result = "[20, 40, 60, 80, 100]"},
    {"is_histogram_other_bin",
     {TYPE_ANY},
     TYPE_BOOLEAN,
     NULL,
     bind_is_other,
     .usage = "is_histogram_other_bin(key)",
     .about = "Whether it is the key under which a histogram counts what fits no bin: the highest number or time, "
              "empty text, an empty list or a struct of NULLs.",
     .example = "is_histogram_other_bin('inf'::DOUBLE)",
     .example_result = "true"},
};

const fn_family bin_functions = {"Bins of histograms", functions, COUNT_OF(functions)};
