/* sum, avg and product. An exact sum is checked once, when it is emitted, so whether it overflows does not depend on
 * the order of the rows. */
#include "base/number_text.h"
#include "function/aggregate/common.h"
#include "function/aggregate/long_sum.h"
#include "function/aggregate/reduce.h"
#include "function/cast.h"
#include "function/short_integer.h"
#include "vector/variant.h"

static double mean_of(long double sum, uint64_t count, const type *summed) {
    return (double)(sum / ((long double)count * (long double)powers_of_ten[summed->scale]));
}

/* Integers and decimals of 4 or 8 bytes. A sum keeps twice its total, plus one once it has seen a value. */

typedef struct {
    i128 sum;
    uint64_t count;
} integer_mean;

ALWAYS_INLINE void add_integer(char *state, i128 value, uint64_t count, bool is_mean) {
    if (is_mean) {
        ((integer_mean *)state)->sum += value;
        ((integer_mean *)state)->count += count;
    } else {
        *(i128 *)state = (*(i128 *)state + 2 * value) | (count != 0);
    }
}

ALWAYS_INLINE void add_integer_rows(agg_states s, vec arg, size_t width, bool has_nulls, bool is_mean) {
    for (size_t i = 0; i < s.count; i++) {
        uint64_t is_valid = agg_is_valid(arg.validity, i, has_nulls);
        int64_t value = width == 4 ? VEC_DATA(&arg, int32_t)[i] : VEC_DATA(&arg, int64_t)[i];
        add_integer(AGG_STATE(&s, char, i), value & -(int64_t)is_valid, is_valid, is_mean);
    }
}

ALWAYS_INLINE fletch_status add_integers(const agg_states *s, const vec *arg, bool is_mean) {
    if (arg->type->width_bytes == 4)
        arg->has_nulls ? add_integer_rows(*s, *arg, 4, true, is_mean) : add_integer_rows(*s, *arg, 4, false, is_mean);
    else
        arg->has_nulls ? add_integer_rows(*s, *arg, 8, true, is_mean) : add_integer_rows(*s, *arg, 8, false, is_mean);
    return FLETCH_OK;
}

static fletch_status add_integers_one(const agg_states *s, const vec *arg, bool is_mean) {
    const reduce_kernel_table *reduce = SIMD_PICK(reduce_kernels);
    i128 sum = arg->type->width_bytes == 4 ? reduce->sum_i32(arg->data, agg_validity(arg), s->count)
                                           : reduce->sum_i64(arg->data, agg_validity(arg), s->count);
    add_integer(AGG_STATE(s, char, 0), sum, agg_count_valid(arg, s->count), is_mean);
    return FLETCH_OK;
}

static fletch_status sum_integers(const agg_states *s, const vec *args) { return add_integers(s, args, false); }
static fletch_status sum_integers_one(const agg_states *s, const vec *args) { return add_integers_one(s, args, false); }
static fletch_status mean_integers(const agg_states *s, const vec *args) { return add_integers(s, args, true); }
static fletch_status mean_integers_one(const agg_states *s, const vec *args) { return add_integers_one(s, args, true); }

static fletch_status merge_integer_sums(const agg_states *states, char *const *from) {
    const agg_states s = *states;
    for (size_t i = 0; i < s.count; i++) {
        i128 source = *AGG_SOURCE(&s, from, i128, i);
        add_integer(AGG_STATE(&s, char, i), source >> 1, (uint64_t)source & 1, false);
    }
    return FLETCH_OK;
}

static fletch_status merge_integer_means(const agg_states *states, char *const *from) {
    const agg_states s = *states;
    for (size_t i = 0; i < s.count; i++) {
        const integer_mean *source = AGG_SOURCE(&s, from, integer_mean, i);
        add_integer(AGG_STATE(&s, char, i), source->sum, source->count, true);
    }
    return FLETCH_OK;
}

static fletch_status emit_integer_sums(const agg_states *states, vec *out) {
    const agg_states s = *states;
    for (uint32_t i = 0; i < s.count; i++) {
        i128 state = *AGG_STATE(&s, i128, i);
        VEC_DATA(out, i128)[i] = state >> 1;
        if (UNLIKELY(!state)) vec_set_null(out, i);
    }
    return FLETCH_OK;
}

/* To the nearest, and halves away from zero. */
static int64_t rounded_mean(i128 sum, uint64_t count) {
    i128 half = count / 2;
    return (int64_t)((sum < 0 ? sum - half : sum + half) / count);
}

static fletch_status emit_integer_means(const agg_states *s, vec *out) {
    const type *summed = s->call->args[0]->type;
    for (uint32_t i = 0; i < s->count; i++) {
        integer_mean state = *AGG_STATE(s, integer_mean, i);
        if (!state.count)
            vec_set_null(out, i);
        else if (out->type->id != TYPE_DOUBLE)
            VEC_DATA(out, int64_t)[i] = rounded_mean(state.sum, state.count);
        else if (!summed->scale && state.sum >= -MAX_EXACT_DOUBLE && state.sum <= MAX_EXACT_DOUBLE)
            VEC_DATA(out, double)[i] = (double)(int64_t)state.sum / (double)(int64_t)state.count;
        else
            VEC_DATA(out, double)[i] = mean_of((long double)state.sum, state.count, summed);
    }
    return FLETCH_OK;
}

static const agg_class integer_sum_class = {sizeof(i128),        sum_integers,      sum_integers_one,
                                            merge_integer_sums,  emit_integer_sums, .merge_keeps_source = true,
                                            .skips_nulls = true, .is_plain = true};
static const agg_class integer_mean_class = {sizeof(integer_mean), mean_integers,      mean_integers_one,
                                             merge_integer_means,  emit_integer_means, .merge_keeps_source = true,
                                             .skips_nulls = true,  .is_plain = true};

/* Doubles. A sum is kept negated, so that the empty state reads as -0.0: adding that changes nothing, and no other sum
 * gives it, since 0.0 is added to every value. */

typedef struct {
    double sum;
    uint64_t count;
} double_mean;

ALWAYS_INLINE void add_double(char *state, double value, uint64_t count, bool is_mean) {
    uint64_t kept = 0 - (uint64_t)(count != 0), nothing = UINT64_C(1) << 63;
    if (!is_mean) value += 0.0;
    store_u64(&value, (load_u64(&value) & kept) | (nothing & ~kept));
    if (is_mean) {
        ((double_mean *)state)->sum += value;
        ((double_mean *)state)->count += count;
    } else {
        *(double *)state = -(value - *(double *)state);
    }
}

ALWAYS_INLINE void add_double_rows(agg_states s, vec arg, bool has_nulls, bool is_mean) {
    for (size_t i = 0; i < s.count; i++)
        add_double(AGG_STATE(&s, char, i), VEC_DATA(&arg, double)[i], agg_is_valid(arg.validity, i, has_nulls),
                   is_mean);
}

ALWAYS_INLINE fletch_status add_doubles(const agg_states *s, const vec *arg, bool is_mean) {
    arg->has_nulls ? add_double_rows(*s, *arg, true, is_mean) : add_double_rows(*s, *arg, false, is_mean);
    return FLETCH_OK;
}

static fletch_status add_doubles_one(const agg_states *s, const vec *arg, bool is_mean) {
    double sum = SIMD_PICK(reduce_kernels)->sum_doubles(arg->data, agg_validity(arg), s->count);
    add_double(AGG_STATE(s, char, 0), sum, agg_count_valid(arg, s->count), is_mean);
    return FLETCH_OK;
}

static fletch_status sum_doubles(const agg_states *s, const vec *args) { return add_doubles(s, args, false); }
static fletch_status sum_doubles_one(const agg_states *s, const vec *args) { return add_doubles_one(s, args, false); }
static fletch_status mean_doubles(const agg_states *s, const vec *args) { return add_doubles(s, args, true); }
static fletch_status mean_doubles_one(const agg_states *s, const vec *args) { return add_doubles_one(s, args, true); }

static fletch_status merge_double_sums(const agg_states *states, char *const *from) {
    const agg_states s = *states;
    for (size_t i = 0; i < s.count; i++) {
        const double *source = AGG_SOURCE(&s, from, double, i);
        add_double(AGG_STATE(&s, char, i), -*source, load_u64(source), false);
    }
    return FLETCH_OK;
}

static fletch_status merge_double_means(const agg_states *states, char *const *from) {
    const agg_states s = *states;
    for (size_t i = 0; i < s.count; i++) {
        const double_mean *source = AGG_SOURCE(&s, from, double_mean, i);
        add_double(AGG_STATE(&s, char, i), source->sum, source->count, true);
    }
    return FLETCH_OK;
}

static fletch_status emit_double_sums(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        const double *state = AGG_STATE(s, double, i);
        VEC_DATA(out, double)[i] = -*state;
        if (!load_u64(state)) vec_set_null(out, i);
    }
    return FLETCH_OK;
}

static fletch_status emit_double_means(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        const double_mean *state = AGG_STATE(s, double_mean, i);
        if (state->count)
            VEC_DATA(out, double)[i] = state->sum / (double)state->count;
        else
            vec_set_null(out, i);
    }
    return FLETCH_OK;
}

static const agg_class double_sum_class = {sizeof(double),      sum_doubles,      sum_doubles_one,
                                           merge_double_sums,   emit_double_sums, .merge_keeps_source = true,
                                           .skips_nulls = true, .is_plain = true};
static const agg_class double_mean_class = {sizeof(double_mean), mean_doubles,      mean_doubles_one,
                                            merge_double_means,  emit_double_means, .merge_keeps_source = true,
                                            .skips_nulls = true, .is_plain = true};

/* Integers and decimals of 16 bytes, and the numbers in a VARIANT. The result's type says which function it is. */

typedef struct {
    i128 sum;
    int64_t wraps; /* The total is sum + wraps * 2^128. */
    uint64_t count;
} wide_sum;

typedef struct {
    wide_sum integers; /* Its count is that of all values. */
    double others;     /* Kept as a sum of doubles is. */
} variant_sum;

ALWAYS_INLINE void add_wide(wide_sum *state, wide_sum other) {
    if (UNLIKELY(__builtin_add_overflow(state->sum, other.sum, &state->sum))) state->wraps += other.sum < 0 ? -1 : 1;
    state->wraps += other.wraps;
    state->count += other.count;
}

static long double wide_total(const wide_sum *state) {
    return (long double)state->sum + 0x1p128L * (long double)state->wraps;
}

static fletch_status sum_wide(const agg_states *states, const vec *args) {
    const agg_states s = *states;
    const i128 *values = args->data;
    agg_selection valid;
    agg_select_valid(states, args, 1, &valid);
    for (uint32_t i = 0; i < valid.count; i++)
        add_wide(AGG_STATE(&s, wide_sum, valid.rows[i]), (wide_sum){values[valid.rows[i]], 0, 1});
    return FLETCH_OK;
}

static fletch_status merge_wide(const agg_states *s, char *const *from) {
    for (size_t i = 0; i < s->count; i++) add_wide(AGG_STATE(s, wide_sum, i), *AGG_SOURCE(s, from, wide_sum, i));
    return FLETCH_OK;
}

static fletch_status emit_wide(const agg_states *s, vec *out) {
    i128 limit = powers_of_ten[MAX_DECIMAL_DIGITS];
    for (uint32_t i = 0; i < s->count; i++) {
        const wide_sum *state = AGG_STATE(s, wide_sum, i);
        if (!state->count)
            vec_set_null(out, i);
        else if (out->type->id == TYPE_DOUBLE)
            VEC_DATA(out, double)[i] = mean_of(wide_total(state), state->count, s->call->args[0]->type);
        else if (out->type->id == TYPE_DURATION)
            VEC_DATA(out, i128)[i] = state->sum / (i128)state->count;
        else if (state->wraps || (out->type->id == TYPE_DECIMAL && (state->sum >= limit || state->sum <= -limit)))
            return agg_fail_overflow(s, out->type);
        else
            VEC_DATA(out, i128)[i] = state->sum;
    }
    return FLETCH_OK;
}

static const agg_class wide_class = {sizeof(wide_sum),           sum_wide,        NULL, merge_wide, emit_wide,
                                     .merge_keeps_source = true, .is_plain = true};

/* Whether a number that is no HUGEINT is an integer all the same. */
static bool is_long_integer(slice digits) {
    for (size_t i = 1; i < digits.size; i++)
        if (!ascii_is_digit(digits.data[i])) return false;
    return digits.size > MAX_DECIMAL_DIGITS;
}

static fletch_status sum_variants(const agg_states *s, const vec *args) {
    agg_selection valid;
    agg_select_valid(s, args, 1, &valid);
    for (uint32_t i = 0; i < valid.count; i++) {
        variant_sum *state = AGG_STATE(s, variant_sum, valid.rows[i]);
        int64_t integer;
        if (LIKELY(str_short_integer(&VEC_DATA(args, str)[valid.rows[i]], &integer))) {
            add_wide(&state->integers, (wide_sum){integer, 0, 1});
            continue;
        }
        variant_number number;
        if (!variant_get_number(vec_text(args, valid.rows[i]), &number)) continue;
        add_wide(&state->integers, (wide_sum){number.is_integer ? number.integer : 0, 0, 1});
        if (number.is_integer) continue;
        if (s->call->type->id == TYPE_VARIANT && is_long_integer(number.text))
            return err_set(s->err, FLETCH_VALUE, "overflow in sum: %s is out of range for HUGEINT",
                           EXCERPT(number.text));
        add_double((char *)&state->others, number.real, 1, false);
    }
    return FLETCH_OK;
}

static fletch_status merge_variants(const agg_states *s, char *const *from) {
    for (size_t i = 0; i < s->count; i++) {
        variant_sum *state = AGG_STATE(s, variant_sum, i), *source = AGG_SOURCE(s, from, variant_sum, i);
        add_wide(&state->integers, source->integers);
        add_double((char *)&state->others, -source->others, load_u64(&source->others), false);
    }
    return FLETCH_OK;
}

static fletch_status emit_variant(const agg_states *s, const variant_sum *state, vec *out, uint32_t slot) {
    long double total = wide_total(&state->integers) - state->others;
    if (out->type->id == TYPE_DOUBLE) {
        VEC_DATA(out, double)[slot] = mean_of(total, state->integers.count, out->type);
        return FLETCH_OK;
    }
    bool is_integer = !load_u64(&state->others);
    if (is_integer && state->integers.wraps) return agg_fail_overflow(s, type_of(TYPE_HUGEINT));
    variant_number sum =
        is_integer ? variant_number_of_integer(state->integers.sum) : variant_number_of_double((double)total);
    fn_call writer = agg_text_builder(s);
    variant_append_number(&sum, &s->eval->text);
    return fn_take_text(&writer, out, slot);
}

static fletch_status emit_variants(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        const variant_sum *state = AGG_STATE(s, variant_sum, i);
        if (state->integers.count)
            TRY(emit_variant(s, state, out, i));
        else
            vec_set_null(out, i);
    }
    return FLETCH_OK;
}

static const agg_class variant_class = {sizeof(variant_sum), sum_variants,  NULL,
                                        merge_variants,      emit_variants, .merge_keeps_source = true,
                                        .is_plain = true};

/* The mean of intervals. What a unit leaves over goes to the next smaller one, at 30 days a month. */

typedef struct {
    i128 months, days, micros;
    uint64_t count;
} interval_mean;

static void add_interval(interval_mean *state, interval_mean other) {
    state->months += other.months;
    state->days += other.days;
    state->micros += other.micros;
    state->count += other.count;
}

static fletch_status mean_intervals(const agg_states *s, const vec *args) {
    agg_selection valid;
    agg_select_valid(s, args, 1, &valid);
    for (uint32_t i = 0; i < valid.count; i++) {
        interval value = VEC_DATA(args, interval)[valid.rows[i]];
        add_interval(AGG_STATE(s, interval_mean, valid.rows[i]),
                     (interval_mean){value.months, value.days, value.micros, 1});
    }
    return FLETCH_OK;
}

static fletch_status merge_intervals(const agg_states *s, char *const *from) {
    for (size_t i = 0; i < s->count; i++)
        add_interval(AGG_STATE(s, interval_mean, i), *AGG_SOURCE(s, from, interval_mean, i));
    return FLETCH_OK;
}

static fletch_status emit_intervals(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        const interval_mean *state = AGG_STATE(s, interval_mean, i);
        i128 count = state->count;
        if (!count) {
            vec_set_null(out, i);
            continue;
        }
        i128 days = state->days + state->months % count * 30, micros = state->micros + days % count * US_PER_DAY;
        interval mean = {(int32_t)(state->months / count), (int32_t)(days / count), (int64_t)(micros / count)};
        if (mean.days != days / count || mean.micros != micros / count) return agg_fail_overflow(s, out->type);
        VEC_DATA(out, interval)[i] = mean;
    }
    return FLETCH_OK;
}

static const agg_class interval_mean_class = {sizeof(interval_mean), mean_intervals, NULL,
                                              merge_intervals,       emit_intervals, .merge_keeps_source = true,
                                              .is_plain = true};

typedef struct {
    double value;
    uint64_t is_seen;
} product;

ALWAYS_INLINE void multiply(product *state, double factor) {
    *state = (product){(state->is_seen ? state->value : 1) * factor, true};
}

static fletch_status multiply_doubles(const agg_states *s, const vec *args) {
    agg_selection valid;
    agg_select_valid(s, args, 1, &valid);
    for (uint32_t i = 0; i < valid.count; i++)
        multiply(AGG_STATE(s, product, valid.rows[i]), VEC_DATA(args, double)[valid.rows[i]]);
    return FLETCH_OK;
}

static fletch_status multiply_one(const agg_states *s, const vec *args) {
    agg_selection valid;
    agg_select_valid(s, args, 1, &valid);
    product only = *AGG_STATE(s, product, 0);
    for (uint32_t i = 0; i < valid.count; i++) multiply(&only, VEC_DATA(args, double)[valid.rows[i]]);
    *AGG_STATE(s, product, 0) = only;
    return FLETCH_OK;
}

static fletch_status merge_products(const agg_states *s, char *const *from) {
    for (size_t i = 0; i < s->count; i++) {
        const product *source = AGG_SOURCE(s, from, product, i);
        if (source->is_seen) multiply(AGG_STATE(s, product, i), source->value);
    }
    return FLETCH_OK;
}

static fletch_status emit_products(const agg_states *s, vec *out) {
    for (uint32_t i = 0; i < s->count; i++) {
        VEC_DATA(out, double)[i] = AGG_STATE(s, product, i)->value;
        if (!AGG_STATE(s, product, i)->is_seen) vec_set_null(out, i);
    }
    return FLETCH_OK;
}

static const agg_class product_class = {sizeof(product), multiply_doubles,           multiply_one,    merge_products,
                                        emit_products,   .merge_keeps_source = true, .is_plain = true};

/* Widens the argument to a type that some class adds, and returns that type. */
static const type *bind_addend(builder *b, agg_call *call) {
    const type *given = call->args[0]->type;
    switch (given->id) {
    case TYPE_NULL:
    case TYPE_BOOLEAN:
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_UTINYINT:
    case TYPE_USMALLINT: agg_cast_arg(b, call, 0, TYPE_INTEGER); break;
    case TYPE_UINTEGER: agg_cast_arg(b, call, 0, TYPE_BIGINT); break;
    case TYPE_UBIGINT: agg_cast_arg(b, call, 0, TYPE_HUGEINT); break;
    case TYPE_FLOAT: agg_cast_arg(b, call, 0, TYPE_DOUBLE); break;
    default:
        if (type_is_read_as_number(given))
            call->args[0] = expr_as_number(b, call->args[0]);
        else if (!type_is_number(given))
            agg_reject(b, call, "numbers", given);
    }
    return call->args[0]->type;
}

static const agg_class *class_for(const type *addend, bool is_mean) {
    switch (addend->layout) {
    case LAYOUT_F64: return is_mean ? &double_mean_class : &double_sum_class;
    case LAYOUT_I128: return &wide_class;
    case LAYOUT_STR: return &variant_class;
    case LAYOUT_INTERVAL: return &interval_mean_class;
    default: return is_mean ? &integer_mean_class : &integer_sum_class;
    }
}

static void bind_sum(builder *b, agg_call *call) {
    if (call->args[0]->type->id == TYPE_WIDE_DECIMAL) {
        call->class = &long_sum_class;
        call->type = type_any_decimal(b, MAX_WIDE_DECIMAL_DIGITS, call->args[0]->type->scale);
        return;
    }
    const type *addend = bind_addend(b, call);
    call->class = class_for(addend, false);
    call->type = addend->id == TYPE_DECIMAL ? type_decimal(MAX_DECIMAL_DIGITS, addend->scale)
                 : type_is_integer(addend)  ? type_of(TYPE_HUGEINT)
                                            : addend;
}

static void bind_mean(builder *b, agg_call *call) {
    if (call->args[0]->type->id == TYPE_INTERVAL_NS) agg_cast_arg(b, call, 0, TYPE_DURATION);
    if (call->args[0]->type->id == TYPE_DATE) agg_cast_arg(b, call, 0, TYPE_TIMESTAMP);
    const type *given = call->args[0]->type;
    bool keeps_type = type_is_temporal(given) || type_is_span(given);
    call->class = class_for(keeps_type ? given : bind_addend(b, call), true);
    call->type = keeps_type ? given : type_of(TYPE_DOUBLE);
}

static const agg_def functions[] = {
    {"sum",
     {TYPE_ANY},
     TYPE_ANY,
     .bind = bind_sum,
     .usage = "sum(number)",
     .about = "The total, which is exact for integers and decimals, and for integers held in text or a VARIANT.",
     .example = "SELECT sum(x) FROM range(5) t(x)",
     .example_result = "10"},
    {"avg mean",
     {TYPE_ANY},
     TYPE_ANY,
     .bind = bind_mean,
     .usage = "avg(value)",
     .about = "The mean of numbers, times or intervals.",
     .example = "SELECT avg(x) FROM range(4) t(x)",
     .example_result = "1.5"},
    {"product",
     {TYPE_ANY},
     TYPE_DOUBLE,
     &product_class,
     agg_bind_doubles,
     .usage = "product(number)",
     .about = "All values multiplied together, as a DOUBLE.",
     .example = "SELECT product(x) FROM range(1, 5) t(x)",
     .example_result = "24.0"},
};

const agg_family sum_aggregates = {"Sums and means", functions, COUNT_OF(functions)};
