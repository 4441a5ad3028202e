/* Variance, covariance and correlation. A state holds means and sums of products of distances from them, never sums of
 * squares, which cancel. Rows are added by Welford's update, and states by Chan's. */
#include <math.h>

#include "function/aggregate/common.h"
#include "function/aggregate/reduce.h"

/* A state is as much of this as its function needs. */
typedef struct {
    double count, x_mean;
    double xy; /* With one argument, y is x. */
    double y_mean;
    double xx, yy;
} moments;

#define VARIANCE_BYTES offsetof(moments, y_mean)
#define COVARIANCE_BYTES offsetof(moments, xx)
#define CORRELATION_BYTES sizeof(moments)

enum { OF_SAMPLE = 1, TAKES_ROOT = 2 };

ALWAYS_INLINE void add_row(moments *state, double x, double y, size_t state_bytes) {
    double count = ++state->count, x_step = x - state->x_mean;
    state->x_mean += x_step / count;
    if (state_bytes == VARIANCE_BYTES) {
        state->xy += x_step * (x - state->x_mean);
        return;
    }
    double y_step = y - state->y_mean;
    state->y_mean += y_step / count;
    state->xy += x_step * (y - state->y_mean);
    if (state_bytes == COVARIANCE_BYTES) return;
    state->xx += x_step * (x - state->x_mean);
    state->yy += y_step * (y - state->y_mean);
}

ALWAYS_INLINE void add_rows(agg_states s, const double *x, const double *y, const agg_selection *valid,
                            size_t state_bytes) {
    const uint32_t *rows = valid->rows;
    for (size_t i = 0, count = valid->count; i < count; i++)
        add_row(AGG_STATE(&s, moments, rows[i]), x[rows[i]], y[rows[i]], state_bytes);
}

static fletch_status update(const agg_states *s, const vec *args) {
    const double *x = args[0].data, *y = args[s->call->arg_count - 1].data;
    agg_selection valid;
    agg_select_valid(s, args, s->call->arg_count, &valid);
    switch (s->call->class->state_bytes) {
    case VARIANCE_BYTES: add_rows(*s, x, y, &valid, VARIANCE_BYTES); break;
    case COVARIANCE_BYTES: add_rows(*s, x, y, &valid, COVARIANCE_BYTES); break;
    default: add_rows(*s, x, y, &valid, CORRELATION_BYTES);
    }
    return FLETCH_OK;
}

static void add_moments(moments *state, const moments *other, size_t state_bytes) {
    if (other->count == 0) return;
    if (state->count == 0) {
        memcpy(state, other, state_bytes);
        return;
    }
    double share = other->count / (state->count + other->count), weight = state->count * share;
    double x_step = other->x_mean - state->x_mean;
    double y_step = state_bytes == VARIANCE_BYTES ? x_step : other->y_mean - state->y_mean;
    state->count += other->count;
    state->x_mean += x_step * share;
    state->xy += other->xy + x_step * y_step * weight;
    if (state_bytes == VARIANCE_BYTES) return;
    state->y_mean += y_step * share;
    if (state_bytes == COVARIANCE_BYTES) return;
    state->xx += other->xx + x_step * x_step * weight;
    state->yy += other->yy + y_step * y_step * weight;
}

/* Copies the selected values less the first of them, which it returns. Equal values then vary by exactly nothing. */
static double shift_to_first(const double *values, const agg_selection *valid, double *restrict out) {
    const uint32_t *rows = valid->rows;
    double first = values[rows[0]];
    for (size_t i = 0, count = valid->count; i < count; i++) out[i] = values[rows[i]] - first;
    return first;
}

static fletch_status update_one(const agg_states *s, const vec *args) {
    const reduce_kernel_table *reduce = SIMD_PICK(reduce_kernels);
    size_t arg_count = s->call->arg_count, state_bytes = s->call->class->state_bytes;
    agg_selection valid;
    agg_select_valid(s, args, arg_count, &valid);
    if (!valid.count) return FLETCH_OK;
    double shifted[2][DEFAULT_BATCH_ROWS], firsts[2] = {0}, centers[2] = {0};
    for (size_t i = 0; i < arg_count; i++) {
        firsts[i] = shift_to_first(args[i].data, &valid, shifted[i]);
        centers[i] = reduce->sum_doubles(shifted[i], NULL, valid.count) / valid.count;
    }
    const double *x = shifted[0], *y = shifted[arg_count - 1];
    moments added = {.count = valid.count, .x_mean = firsts[0] + centers[0], .y_mean = firsts[1] + centers[1]};
    added.xy = reduce->sum_products(x, centers[0], y, centers[arg_count - 1], valid.count);
    if (state_bytes == CORRELATION_BYTES) {
        added.xx = reduce->sum_products(x, centers[0], x, centers[0], valid.count);
        added.yy = reduce->sum_products(y, centers[1], y, centers[1], valid.count);
    }
    add_moments(AGG_STATE(s, moments, 0), &added, state_bytes);
    return FLETCH_OK;
}

static fletch_status merge(const agg_states *s, char *const *from) {
    for (size_t i = 0; i < s->count; i++)
        add_moments(AGG_STATE(s, moments, i), AGG_SOURCE(s, from, moments, i), s->call->class->state_bytes);
    return FLETCH_OK;
}

static fletch_status emit_variances(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        const moments *state = AGG_STATE(s, moments, i);
        double divisor = s->call->option & OF_SAMPLE ? state->count - 1 : state->count;
        if (divisor <= 0)
            vec_set_null(out, i);
        else
            VEC_DATA(out, double)[i] = s->call->option & TAKES_ROOT ? sqrt(state->xy / divisor) : state->xy / divisor;
    }
    return FLETCH_OK;
}

static fletch_status emit_correlations(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        const moments *state = AGG_STATE(s, moments, i);
        double product = state->xx * state->yy;
        double ratio = state->xy / (isnormal(product) ? sqrt(product) : sqrt(state->xx) * sqrt(state->yy));
        VEC_DATA(out, double)[i] = ratio > 1 ? 1 : ratio < -1 ? -1 : ratio;
        if (state->count == 0) vec_set_null(out, i);
    }
    return FLETCH_OK;
}

static const agg_class variance_class = {VARIANCE_BYTES, update,         update_one,
                                         merge,          emit_variances, .merge_keeps_source = true};
static const agg_class covariance_class = {COVARIANCE_BYTES,          update, update_one, merge, emit_variances,
                                           .merge_keeps_source = true};
static const agg_class correlation_class = {CORRELATION_BYTES,         update, update_one, merge, emit_correlations,
                                            .merge_keeps_source = true};

static void bind_sample(builder *b, agg_call *call) {
    agg_bind_doubles(b, call);
    call->option = OF_SAMPLE;
}

static void bind_root(builder *b, agg_call *call) {
    agg_bind_doubles(b, call);
    call->option = TAKES_ROOT;
}

static void bind_sample_root(builder *b, agg_call *call) {
    agg_bind_doubles(b, call);
    call->option = OF_SAMPLE | TAKES_ROOT;
}

static const agg_def functions[] = {
    {"var_samp variance",
     {TYPE_ANY},
     TYPE_DOUBLE,
     &variance_class,
     bind_sample,
     .usage = "var_samp(number)",
     .about = "The variance of a sample; NULL for fewer than two values.",
     .example = "SELECT var_samp(x) FROM (VALUES (1), (3)) t(x)",
     .example_result = "2.0"},
    {"var_pop",
     {TYPE_ANY},
     TYPE_DOUBLE,
     &variance_class,
     agg_bind_doubles,
     .usage = "var_pop(number)",
     .about = "The variance of a whole population.",
     .example = "SELECT var_pop(x) FROM (VALUES (1), (5)) t(x)",
     .example_result = "4.0"},
    {"stddev_samp stddev",
     {TYPE_ANY},
     TYPE_DOUBLE,
     &variance_class,
     bind_sample_root,
     .usage = "stddev_samp(number)",
     .about = "The standard deviation of a sample; NULL for fewer than two values.",
     .example = "SELECT stddev_samp(x) FROM (VALUES (1), (3), (5)) t(x)",
     .example_result = "2.0"},
    {"stddev_pop",
     {TYPE_ANY},
     TYPE_DOUBLE,
     &variance_class,
     bind_root,
     .usage = "stddev_pop(number)",
     .about = "The standard deviation of a whole population.",
     .example = "SELECT stddev_pop(x) FROM (VALUES (1), (5)) t(x)",
     .example_result = "2.0"},
    {"covar_samp",
     {TYPE_ANY, TYPE_ANY},
     TYPE_DOUBLE,
     &covariance_class,
     bind_sample,
     .usage = "covar_samp(y, x)",
     .about = "The covariance of a sample, over the rows in which neither is NULL.",
     .example = "SELECT covar_samp(2 * x, x) FROM (VALUES (1), (3)) t(x)",
     .example_result = "4.0"},
    {"covar_pop",
     {TYPE_ANY, TYPE_ANY},
     TYPE_DOUBLE,
     &covariance_class,
     agg_bind_doubles,
     .usage = "covar_pop(y, x)",
     .about = "The covariance of a whole population, over the rows in which neither is NULL.",
     .example = "SELECT covar_pop(2 * x, x) FROM (VALUES (1), (3)) t(x)",
     .example_result = "2.0"},
    {"corr",
     {TYPE_ANY, TYPE_ANY},
     TYPE_DOUBLE,
     &correlation_class,
     agg_bind_doubles,
     .usage = "corr(y, x)",
     .about = "Pearson's correlation coefficient; NaN if either does not vary.",
     .example = "SELECT corr(-x, x) FROM range(4) t(x)",
     .example_result = "-1.0"},
};

const agg_family statistics_aggregates = {"Statistics", functions, COUNT_OF(functions)};
