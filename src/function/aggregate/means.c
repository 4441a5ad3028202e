/* Sums that carry their rounding errors along (Neumaier's method), the means that are built on them, and an exact mean
 * of decimals. */
#include <math.h>

#include "base/number_text.h"
#include "function/aggregate/common.h"
#include "function/cast.h"

typedef struct {
    double sum, error;
} careful_sum;

typedef struct {
    careful_sum values, weights;
    uint64_t is_seen;
} weighted_sum;

typedef enum { SUM, MEAN, GEOMETRIC_MEAN, WEIGHTED_MEAN } statistic;

ALWAYS_INLINE void add(careful_sum *total, double value) {
    double sum = total->sum + value, taken = sum - total->sum;
    total->error += (total->sum - (sum - taken)) + (value - taken);
    total->sum = sum;
}

static double value_of(careful_sum total) { return isfinite(total.sum) ? total.sum + total.error : total.sum; }

ALWAYS_INLINE void add_row(weighted_sum *state, const double *values, const double *weights, uint32_t row,
                           statistic wanted) {
    state->is_seen = true;
    if (wanted == WEIGHTED_MEAN) {
        add(&state->values, values[row] * weights[row]);
        add(&state->weights, weights[row]);
    } else {
        add(&state->values, wanted == GEOMETRIC_MEAN ? log(values[row]) : values[row]);
        state->weights.sum++;
    }
}

/* One state stays in registers. */
ALWAYS_INLINE void add_rows(agg_states s, const vec *args, const agg_selection *valid, statistic wanted,
                            bool is_one_state) {
    const double *values = args[0].data, *weights = args[wanted == WEIGHTED_MEAN].data;
    weighted_sum only = is_one_state ? *AGG_STATE(&s, weighted_sum, 0) : (weighted_sum){0};
    for (uint32_t i = 0; i < valid->count; i++)
        add_row(is_one_state ? &only : AGG_STATE(&s, weighted_sum, valid->rows[i]), values, weights, valid->rows[i],
                wanted);
    if (is_one_state) *AGG_STATE(&s, weighted_sum, 0) = only;
}

ALWAYS_INLINE fletch_status update_states(const agg_states *s, const vec *args, bool is_one_state) {
    agg_selection valid;
    agg_select_valid(s, args, s->call->arg_count, &valid);
    switch (s->call->option) {
    case WEIGHTED_MEAN: add_rows(*s, args, &valid, WEIGHTED_MEAN, is_one_state); break;
    case GEOMETRIC_MEAN: add_rows(*s, args, &valid, GEOMETRIC_MEAN, is_one_state); break;
    default: add_rows(*s, args, &valid, MEAN, is_one_state);
    }
    return FLETCH_OK;
}

static fletch_status update(const agg_states *s, const vec *args) { return update_states(s, args, false); }
static fletch_status update_one(const agg_states *s, const vec *args) { return update_states(s, args, true); }

static void add_sum(careful_sum *total, careful_sum other) {
    add(total, other.sum);
    total->error += other.error;
}

static fletch_status merge(const agg_states *s, char *const *from) {
    for (uint32_t i = 0; i < s->count; i++) {
        weighted_sum *state = AGG_STATE(s, weighted_sum, i);
        const weighted_sum *source = AGG_SOURCE(s, from, weighted_sum, i);
        add_sum(&state->values, source->values);
        add_sum(&state->weights, source->weights);
        state->is_seen |= source->is_seen;
    }
    return FLETCH_OK;
}

static fletch_status emit(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        const weighted_sum *state = AGG_STATE(s, weighted_sum, i);
        double value = value_of(state->values) / (s->call->option == SUM ? 1 : value_of(state->weights));
        VEC_DATA(out, double)[i] = s->call->option == GEOMETRIC_MEAN ? exp(value) : value;
        if (!state->is_seen) vec_set_null(out, i);
    }
    return FLETCH_OK;
}

static const agg_class careful_class = {sizeof(weighted_sum),       update,          update_one, merge, emit,
                                        .merge_keeps_source = true, .is_plain = true};

/* The values' upper and lower 64 bits are summed apart, so that neither sum can overflow. */
typedef struct {
    i128 upper, lower;
    int64_t count;
} decimal_sum;

static void add_decimals(decimal_sum *state, decimal_sum other) {
    *state = (decimal_sum){state->upper + other.upper, state->lower + other.lower, state->count + other.count};
}

static fletch_status update_decimals(const agg_states *s, const vec *args) {
    agg_selection valid;
    agg_select_valid(s, args, 1, &valid);
    for (uint32_t i = 0; i < valid.count; i++) {
        i128 value = VEC_DATA(args, i128)[valid.rows[i]];
        add_decimals(AGG_STATE(s, decimal_sum, valid.rows[i]), (decimal_sum){value >> 64, (uint64_t)value, 1});
    }
    return FLETCH_OK;
}

static fletch_status merge_decimals(const agg_states *s, char *const *from) {
    for (uint32_t i = 0; i < s->count; i++)
        add_decimals(AGG_STATE(s, decimal_sum, i), *AGG_SOURCE(s, from, decimal_sum, i));
    return FLETCH_OK;
}

static i128 mean_to_even(const decimal_sum *state) {
    const i128 word = (i128)1 << 64;
    i128 upper = state->upper + state->lower / word, count = state->count;
    i128 upper_rest = (upper % count + count) % count, lower = upper_rest * word + state->lower % word;
    i128 mean = (upper - upper_rest) / count * word + lower / count, twice_rest = lower % count * 2;
    return mean + (twice_rest > count || (twice_rest == count && mean % 2));
}

static fletch_status emit_decimals(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        const decimal_sum *state = AGG_STATE(s, decimal_sum, i);
        if (state->count)
            vec_set_integer(out, i, mean_to_even(state));
        else
            vec_set_null(out, i);
    }
    return FLETCH_OK;
}

static const agg_class decimal_class = {sizeof(decimal_sum), update_decimals, NULL,
                                        merge_decimals,      emit_decimals,   .merge_keeps_source = true,
                                        .is_plain = true};

static void bind_decimal(builder *b, agg_call *call) {
    call->type = call->args[0]->type->id == TYPE_DECIMAL ? call->args[0]->type : type_decimal(18, 0);
    call->args[0] = expr_cast(b, call->args[0], type_decimal(MAX_DECIMAL_DIGITS, call->type->scale), CAST_EXPLICIT);
}

static const agg_def functions[] = {
    {"fsum kahan_sum sumkahan",
     {TYPE_ANY},
     TYPE_DOUBLE,
     &careful_class,
     agg_bind_doubles,
     .option = SUM,
     .usage = "fsum(number)",
     .about = "The total as a DOUBLE, corrected for the rounding of each step.",
     .example = "SELECT fsum(x) FROM (VALUES (1e16), (1), (-1e16)) t(x)",
     .example_result = "1.0"},
    {"favg",
     {TYPE_ANY},
     TYPE_DOUBLE,
     &careful_class,
     agg_bind_doubles,
     .option = MEAN,
     .usage = "favg(number)",
     .about = "The mean by that total.",
     .example = "SELECT favg(x) FROM (VALUES (1e16), (3), (-1e16)) t(x)",
     .example_result = "1.0"},
    {"weighted_avg wavg",
     {TYPE_ANY, TYPE_ANY},
     TYPE_DOUBLE,
     &careful_class,
     agg_bind_doubles,
     .option = WEIGHTED_MEAN,
     .usage = "weighted_avg(number, weight)",
     .about = "The weighted mean, over the rows in which neither is NULL.",
     .example = "SELECT weighted_avg(x, w) FROM (VALUES (8, 3), (4, 1)) t(x, w)",
     .example_result = "7.0"},
    {"geomean geometric_mean",
     {TYPE_ANY},
     TYPE_DOUBLE,
     &careful_class,
     agg_bind_doubles,
     .option = GEOMETRIC_MEAN,
     .usage = "geomean(number)",
     .about = "The geometric mean; NaN if a value is negative.",
     .example = "SELECT round(geomean(x), 9) FROM (VALUES (2), (8)) t(x)",
     .example_result = "4.0"},
    {"decimal_average",
     {TYPE_DECIMAL},
     TYPE_DECIMAL,
     &decimal_class,
     bind_decimal,
     .usage = "decimal_average(decimal)",
     .about = "The mean at the values' own type, with a half rounded to even.",
     .example = "SELECT decimal_average(x) FROM (VALUES (0.2), (0.3)) t(x)",
     .example_result = "0.2"},
};

const agg_family mean_aggregates = {"Other sums and means", functions, COUNT_OF(functions)};
