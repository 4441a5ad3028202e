/* Which casts the binder may insert, and what each costs. */
#include "function/cast/convert.h"
#include "function/function.h"

/* The tiers lie far enough apart that a few cheaper casts among a call's other arguments do not outweigh one. */
enum {
    COST_NONE = -1,
    COST_INTEGER_LITERAL = 10,
    COST_STRING_LITERAL = 30,
    COST_UNCHECKED_LITERAL = 70,
    COST_WIDENING = 100,
    COST_RETYPED_TEXT = 800,
    COST_PARSED = 1000, /* To a type that holds whatever the text says. */
    COST_PARSED_NARROW = 1400,
    COST_PARSED_NARROWEST = 1800,
    COST_MISFIT_LITERAL = 3000 /* It will fail, with a message that names it. */
};

/* Breaks ties within a tier, in DuckDB's order. */
static int preference(const type *to) {
    switch (to->id) {
    case TYPE_BIGINT: return 1;
    case TYPE_INTEGER: return 2;
    case TYPE_HUGEINT: return 3;
    case TYPE_DOUBLE: return 4;
    case TYPE_DECIMAL: return 5;
    case TYPE_TIMESTAMP: return 6;
    case TYPE_TIMESTAMPTZ: return 7;
    case TYPE_VARCHAR: return 8;
    default: return 10;
    }
}

static int parsing_cost(const type *to) {
    switch (to->id) {
    case TYPE_DOUBLE: return COST_PARSED;
    case TYPE_TIMESTAMP: return COST_PARSED + 1;
    case TYPE_BIGINT:
    case TYPE_TIMESTAMPTZ: return COST_PARSED_NARROW + preference(to);
    default: return COST_PARSED_NARROWEST + preference(to);
    }
}

static bool widens(const type *from, const type *to) {
    if (type_is_integer(from) && type_is_integer(to)) {
        integer_range range = integer_range_of(from);
        return integer_fits(range.min, to) && integer_fits(range.max, to);
    }
    if (type_is_integer(from) || from->id == TYPE_DECIMAL)
        return type_is_float(to) || (to->id == TYPE_DECIMAL && to->scale >= from->scale);
    if (from->id == TYPE_FLOAT || from->id == TYPE_WIDE_DECIMAL) return to->id == TYPE_DOUBLE;
    if (type_is_span(from)) return to->id == TYPE_INTERVAL || to->id == TYPE_INTERVAL_NS;
    if (type_is_time(from)) return type_is_time(to) || to->id == TYPE_TIMETZ;
    if (from->id == TYPE_ENUM) return to->id == TYPE_VARCHAR;
    if (from->id == TYPE_DATE) return type_is_timestamp(to);
    return type_is_timestamp(from) && type_is_timestamp(to) &&
           type_units_per_second(to) >= MIN(type_units_per_second(from), US_PER_SECOND);
}

bool expr_is_widening(const expr *e) {
    if (!expr_is_call_of(e, "cast") || !type_is_number(e->type) || !type_is_number(e->args[0]->type)) return false;
    const type *from = e->args[0]->type, *to = e->type;
    if (to->id != TYPE_DECIMAL) return widens(from, to);
    if (type_is_float(from) || from->id == TYPE_HUGEINT) return false;
    from = type_as_decimal(from);
    return to->scale >= from->scale && to->precision - to->scale >= from->precision - from->scale;
}

static int type_cost(const type *from, const type *to);

/* No field may be dropped. */
static int fields_cost(const type *from, const type *to) {
    size_t matched_count = 0;
    int dearest = COST_WIDENING;
    for (size_t i = 0; i < to->field_count; i++) {
        ptrdiff_t source = find_source_field(from, to, i);
        if (source < 0) continue;
        int cost = type_cost(from->fields[source].type, to->fields[i].type);
        if (cost < 0) return COST_NONE;
        dearest = MAX(dearest, cost);
        matched_count++;
    }
    return matched_count >= from->field_count ? dearest : COST_NONE;
}

static int type_cost(const type *from, const type *to) {
    if (type_equal(from, to)) return 0;
    if (from->id == TYPE_TIMESTAMPTZ_NS && to->id == TYPE_TIMESTAMPTZ) return COST_WIDENING; /* It stays zoned. */
    if (from->id == TYPE_NULL || widens(from, to)) return COST_WIDENING + preference(to);
    bool is_parsed = to->id == TYPE_BOOLEAN || type_is_number(to) || type_is_temporal(to) || to->id == TYPE_TIMETZ;
    switch (from->id) {
    case TYPE_VARCHAR: return to->id == TYPE_JSON ? COST_RETYPED_TEXT : is_parsed ? parsing_cost(to) : COST_NONE;
    case TYPE_JSON:
        if (to->id == TYPE_VARCHAR || to->id == TYPE_VARIANT) return COST_RETYPED_TEXT + preference(to);
        return is_parsed ? parsing_cost(to) : COST_NONE;
    case TYPE_VARIANT:
        if (to->id == TYPE_JSON || to->id == TYPE_VARCHAR) return COST_RETYPED_TEXT + (to->id == TYPE_VARCHAR);
        return to->id == TYPE_NULL || to->id >= TYPE_OPAQUE ? COST_NONE : parsing_cost(to);
    case TYPE_LIST:
    case TYPE_MAP: return to->id == from->id ? type_cost(from->element, to->element) : COST_NONE;
    case TYPE_STRUCT: return to->id == TYPE_STRUCT ? fields_cost(from, to) : COST_NONE;
    default: return COST_NONE;
    }
}

int cast_cost(const expr *e, const type *to) {
    const type *from = e->type;
    if (!e->is_literal || from->id == to->id || to->id == TYPE_NULL) return type_cost(from, to);
    if (from->id == TYPE_VARCHAR) {
        if (to->layout >= LAYOUT_STR) return COST_UNCHECKED_LITERAL + (to->id != TYPE_JSON);
        return (constant_parses_as(e, to) ? COST_STRING_LITERAL : COST_MISFIT_LITERAL) + preference(to);
    }
    if (type_is_integer(from) && type_is_integer(to) && integer_fits(vec_integer(&e->value, 0), to))
        return COST_INTEGER_LITERAL + preference(to);
    return type_cost(from, to);
}

expr *expr_coerce(builder *b, expr *e, const type *to) {
    if (cast_cost(e, to) < 0)
        bld_fail_hint(b, conversion_exists(e->type, to) ? "add a CAST" : "", "cannot use a value of type %s as %s",
                      TYPE_NAME(e->type), TYPE_NAME(to));
    return expr_cast(b, e, to, e->type->id == TYPE_VARIANT ? CAST_LENIENT : CAST_EXACT);
}
