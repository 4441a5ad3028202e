/* The common type of two types, and of a list of expressions. */
#include <float.h>

#include "base/number_text.h"
#include "function/cast/convert.h"

const type *type_as_decimal(const type *t) {
    if (t->id == TYPE_DECIMAL) return t;
    i128 max = integer_range_of(t).max;
    unsigned digits = 1;
    while (digits < MAX_DECIMAL_DIGITS && powers_of_ten[digits] <= max) digits++;
    return type_decimal(digits, 0);
}

static const type *widen_integers(const type *first, const type *second) {
    if (type_is_signed_integer(first) == type_is_signed_integer(second))
        return first->width_bytes >= second->width_bytes ? first : second;
    const type *unsigned_type = type_is_signed_integer(first) ? second : first;
    const type *signed_type = type_is_signed_integer(first) ? first : second;
    while (signed_type->width_bytes <= unsigned_type->width_bytes) signed_type = type_of(signed_type->id + 1);
    return signed_type;
}

/* Where 38 digits are too few, the fraction is kept: a value then overflows with an error, and is never rounded. */
static const type *widen_decimals(const type *first, const type *second, bool is_lossless) {
    const type *a = type_as_decimal(first), *b = type_as_decimal(second);
    unsigned scale = MAX(a->scale, b->scale);
    unsigned precision = scale + (unsigned)MAX(a->precision - a->scale, b->precision - b->scale);
    bool has_room = precision <= MAX_DECIMAL_DIGITS && first->id != TYPE_HUGEINT && second->id != TYPE_HUGEINT;
    return is_lossless && !has_room ? type_of(TYPE_VARIANT) : type_decimal(MIN(precision, MAX_DECIMAL_DIGITS), scale);
}

/* `first` has the lower id. */
static const type *widen_numbers(const type *first, const type *second, bool is_lossless) {
    if (type_is_integer(second)) return widen_integers(first, second);
    if (second->id == TYPE_DECIMAL) return widen_decimals(first, second, is_lossless);
    if (!is_lossless || type_is_float(first)) return second;
    unsigned digits = type_as_decimal(first)->precision;
    return digits <= FLT_DIG ? second : type_of(digits <= DBL_DIG ? TYPE_DOUBLE : TYPE_VARIANT);
}

static unsigned whole_digits(const type *t) {
    if (t->id == TYPE_HUGEINT) return MAX_DECIMAL_DIGITS + 1;
    return t->id == TYPE_WIDE_DECIMAL ? t->precision - t->scale : type_as_decimal(t)->precision - t->scale;
}

static const type *widen_to_wide_decimal(builder *b, const type *other, const type *wide, bool is_lossless) {
    if (type_is_float(other)) return type_of(is_lossless ? TYPE_VARIANT : TYPE_DOUBLE);
    unsigned scale = MAX(other->scale, wide->scale), precision = scale + MAX(whole_digits(other), whole_digits(wide));
    return precision <= MAX_WIDE_DECIMAL_DIGITS ? type_any_decimal(b, precision, scale) : type_of(TYPE_VARIANT);
}

static const type *widen_structs(builder *b, const type *first, const type *second, bool is_lossless) {
    field *fields = BLD_NEW(b, field, first->field_count + second->field_count);
    bool *is_matched = BLD_NEW(b, bool, second->field_count);
    size_t count = first->field_count;
    for (size_t i = 0; i < count; i++) {
        fields[i] = first->fields[i];
        ptrdiff_t other = find_source_field(second, first, i);
        if (other < 0) continue;
        fields[i].type = type_widen(b, fields[i].type, second->fields[other].type, is_lossless);
        if (fields[i].name.size == 0) fields[i].name = second->fields[other].name;
        is_matched[other] = true;
    }
    for (size_t i = 0; i < second->field_count; i++)
        if (!is_matched[i]) fields[count++] = second->fields[i];
    return (first->is_open || second->is_open ? type_open_struct : type_struct)(b, fields, count);
}

const type *type_widen(builder *b, const type *first, const type *second, bool is_lossless) {
    if (type_equal(first, second)) return second->is_open ? second : first;
    const type *low = first->id <= second->id ? first : second, *high = first->id <= second->id ? second : first;
    if (low->id == TYPE_NULL) return high;
    if (low->id == TYPE_BOOLEAN && type_is_integer(high) && !is_lossless) return high;
    if (type_is_number(low) && type_is_number(high)) return widen_numbers(low, high, is_lossless);
    if (is_instant(low) && type_is_timestamp(high))
        return low->id == TYPE_TIMESTAMP_NS && high->id == TYPE_TIMESTAMPTZ ? low : high;
    if (type_is_any_number(low) && high->id == TYPE_WIDE_DECIMAL)
        return widen_to_wide_decimal(b, low, high, is_lossless);
    if (type_is_time(low) && (type_is_time(high) || high->id == TYPE_TIMETZ)) return high;
    if (low->id == TYPE_ENUM && (high->id == TYPE_ENUM || high->id == TYPE_VARCHAR)) return type_of(TYPE_VARCHAR);
    if (type_is_span(low) && type_is_span(high)) return type_of(TYPE_INTERVAL_NS);
    if (low->id == TYPE_VARCHAR && high->id == TYPE_JSON) return low;
    if (low->id != high->id || low->id == TYPE_OPAQUE || !structs_can_match(low, high)) return type_of(TYPE_VARIANT);
    if (low->id == TYPE_STRUCT) return widen_structs(b, first, second, is_lossless);
    const type *element = type_widen(b, first->element, second->element, is_lossless);
    if (low->id == TYPE_LIST)
        return type_array(b, element, low->fixed_length == high->fixed_length ? low->fixed_length : 0);
    return type_map(b, element->fields[0].type, element->fields[1].type);
}

static bool is_string_literal(const expr *e) { return e->is_literal && e->type->id == TYPE_VARCHAR; }

/* The type that holds values of `common` and the text `e`. Text that meets a time is a time. */
static const type *widen_for_text(builder *b, const type *common, expr *e) {
    bool is_literal = is_string_literal(e);
    if (common->id == TYPE_NULL || common->id == TYPE_VARCHAR || common->id == TYPE_ENUM) return e->type;
    if (common->id == TYPE_VARIANT) return common;
    if (is_literal && (common->layout >= LAYOUT_STR ? expr_is_constant(expr_cast(b, e, common, CAST_EXACT))
                                                    : constant_parses_as(e, common)))
        return common;
    if (type_is_temporal(common)) {
        const type *wide = type_is_time(common) || type_is_span(common)
                               ? common
                               : type_widen(b, common, type_of(TYPE_TIMESTAMP), false);
        if (!is_literal || constant_parses_as(e, wide)) return wide;
    }
    return type_widen(b, common, e->type, false);
}

const type *expr_unify(builder *b, expr **args, size_t arg_count) {
    const type *common = type_of(TYPE_NULL);
    for (size_t i = 0; i < arg_count; i++)
        if (!args[i]->is_literal && args[i]->type->id != TYPE_VARCHAR)
            common = type_widen(b, common, args[i]->type, false);
    bool has_own_type = common->id != TYPE_NULL;
    for (size_t i = 0; i < arg_count; i++) {
        const expr *e = args[i];
        if (!e->is_literal || e->type->id == TYPE_VARCHAR) continue;
        bool fits = has_own_type && type_is_integer(e->type) && type_is_integer(common) &&
                    integer_fits(vec_integer(&e->value, 0), common);
        if (!fits) common = type_widen(b, common, e->type, false);
    }
    for (size_t i = 0; i < arg_count; i++)
        if (args[i]->type->id == TYPE_VARCHAR) common = widen_for_text(b, common, args[i]);
    for (size_t i = 0; i < arg_count; i++) args[i] = expr_cast(b, args[i], common, CAST_EXACT);
    return common;
}
