/* Casts as expressions. A call's option is its mode; a lenient one's data is the text of its notice. */
#include "base/notices.h"
#include "function/cast/convert.h"
#include "function/function.h"
#include "function/parameter_types.h"

static conversion begin_conversion(const fn_call *call, vec *in) {
    *in = call->args[0];
    in->form = VEC_FLAT; /* A constant comes as one row. */
    in->count = call->row_count;
    const query_env *env = call->eval->env;
    return (conversion){(cast_mode)call->expr->option,
                        call->mem,
                        &call->eval->text,
                        call->err,
                        .zone = env->settings.zone,
                        .offset_seconds = zone_offset_of_timestamp(env->settings.zone, env->started_us)};
}

static fletch_status end_conversion(const fn_call *call, const conversion *c, fletch_status status) {
    const expr *source = call->expr->args[0];
    if (status == FLETCH_VALUE && source->kind == EXPR_COLUMN && source->name.size)
        return err_append(call->err, " in column \"%s\"", EXCERPT(source->name));
    if (status == FLETCH_OK && c->mode == CAST_LENIENT)
        notices_count_values(call->eval->env->notices, c->rejected_count, call->expr->data);
    return status;
}

static fletch_status cast_kernel(const fn_call *call, vec *out) {
    vec in;
    conversion c = begin_conversion(call, &in);
    return end_conversion(call, &c, convert_vector(&c, &in, call->expr->type, out));
}

static fletch_status as_number_kernel(const fn_call *call, vec *out) {
    vec in;
    conversion c = begin_conversion(call, &in);
    fletch_status status = end_conversion(call, &c, convert_to_variant_numbers(&c, &in, out));
    return status == FLETCH_VALUE
               ? err_hint(call->err,
                          "if it holds times, cast it: x::TIMESTAMP; TRY_CAST gives NULL for what is no number")
               : status;
}

static const fn_def cast_function = {
    "cast", {TYPE_ANY}, TYPE_ANY, cast_kernel, .flags = FN_BUILDS_RESULT | FN_INTERNAL};
/* Its alias tells those who rely on the order of values that clocks may be turned back. */
static const fn_def zone_cast_function = {
    "cast cast_in_zone", {TYPE_ANY}, TYPE_ANY, cast_kernel, .flags = FN_BUILDS_RESULT | FN_INTERNAL};
static const fn_def as_number_function = {
    "as_number", {TYPE_ANY}, TYPE_VARIANT, as_number_kernel, .flags = FN_INTERNAL};

static const char *describe_values(builder *b, const type *t) {
    if (t->id == TYPE_DOUBLE || t->id == TYPE_VARIANT) return "numbers";
    if (t->id == TYPE_BIGINT || t->id == TYPE_HUGEINT) return "integers";
    if (t->id == TYPE_BOOLEAN) return "booleans";
    if (t->id == TYPE_DATE) return "dates";
    if (type_is_timestamp(t)) return "timestamps";
    return bld_format(b, "of type %s", TYPE_NAME(t)).data;
}

static expr *bind_conversion(builder *b, const fn_def *function, expr *e, const type *to, cast_mode mode) {
    if (e->ambiguity && (function == &as_number_function || type_is_number(to) || type_is_temporal(to)))
        bld_fail(b, "%s", e->ambiguity);
    expr *call = expr_call_def(b, function, to, &e, 1);
    call->option = mode;
    if (mode == CAST_LENIENT) {
        buf *source = bld_buf(b);
        expr_append_text(e, source);
        bld_check(b, buf_status(source, b->err));
        call->data = bld_format(b, "values of %s that are not %s, taken as NULL", EXCERPT(buf_slice(source)),
                                describe_values(b, to))
                         .data;
        buf_release(source);
    }
    return expr_fold(b, call);
}

/* Between declared structs, that can only be a mistake. */
static bool shares_no_field(const type *from, const type *to) {
    if (from->id != TYPE_STRUCT || to->id != TYPE_STRUCT || from->is_open || to->is_open) return false;
    for (size_t i = 0; i < to->field_count; i++)
        if (find_source_field(from, to, i) >= 0) return false;
    return true;
}

expr *expr_cast(builder *b, expr *e, const type *to, cast_mode mode) {
    bool is_written = mode == CAST_EXPLICIT || mode == CAST_TRY;
    note_wanted_type(b, e, to);
    /* A literal that is given its own type is no literal any more. */
    if (type_equal(e->type, to) && !(is_written && e->is_literal)) return e;
    if (!conversion_exists(e->type, to)) bld_fail(b, "cannot cast %s to %s", TYPE_NAME(e->type), TYPE_NAME(to));
    if (is_written && shares_no_field(e->type, to))
        bld_fail(b, "cannot cast %s to %s: they have no field in common", TYPE_NAME(e->type), TYPE_NAME(to));
    if (!b->env->settings.zone) return bind_conversion(b, &cast_function, e, to, mode);
    if (type_contains(to, TYPE_VARCHAR) || type_contains(to, TYPE_JSON)) e = expr_in_session_zone(b, e);
    bool ignores_zone = type_is_number(to) || (is_instant(e->type) && type_is_zoned(e->type) == type_is_zoned(to));
    return bind_conversion(b, ignores_zone ? &cast_function : &zone_cast_function, e, to, mode);
}

expr *expr_as_number(builder *b, expr *e) {
    const type *variant = type_of(TYPE_VARIANT);
    if (e->kind == EXPR_CALL && e->function == &as_number_function) return e;
    if (e->type->id == TYPE_VARCHAR) return bind_conversion(b, &as_number_function, e, variant, CAST_EXACT);
    bool is_number = e->type->id == TYPE_NULL || type_is_number(e->type);
    e = expr_cast(b, e, variant, CAST_EXACT);
    return is_number ? e : bind_conversion(b, &as_number_function, e, variant, CAST_LENIENT);
}

static bool may_narrow(const type *from, const type *to) {
    if (type_is_number(from)) /* A float does not pin down a decimal's last digits. */
        return type_is_number(to) && !(type_is_float(from) && to->id == TYPE_DECIMAL);
    return is_instant(from) && is_instant(to);
}

expr *expr_narrow_constant(builder *b, expr *e, const type *to) {
    if (!expr_is_constant(e) || to->id == TYPE_NULL || to->layout >= LAYOUT_STR) return NULL;
    if (type_equal(e->type, to)) return e;
    if (expr_is_null(e)) return NULL;
    if (e->type->id == TYPE_VARCHAR) {
        expr *parsed = constant_parses_as(e, to) ? expr_cast(b, e, to, CAST_EXACT) : NULL;
        return parsed && expr_is_constant(parsed) ? parsed : NULL; /* Midnight in UTC is none in another zone. */
    }
    if (!may_narrow(e->type, to)) return NULL;
    if (type_is_integer(e->type) && type_is_integer(to)) {
        i128 value = vec_integer(&e->value, 0);
        return integer_fits(value, to) ? expr_integer(b, to, value) : NULL;
    }
    expr *narrowed = expr_cast(b, e, to, CAST_TRY);
    return expr_equal(expr_cast(b, narrowed, e->type, CAST_TRY), e) ? narrowed : NULL;
}
