/* Preparing the operands of comparisons: the type in which two values meet, and computing a repeated one once. */
#include "function/cast.h"
#include "function/operator/compare.h"

static operand_form typed(const type *t) { return (operand_form){t, false}; }
static operand_form exact_numbers(void) { return (operand_form){type_of(TYPE_VARIANT), true}; }

/* Text is read as a type that loses none of it: beside a DATE, as a TIMESTAMP. */
static operand_form form_for_text(const type *other) {
    if (type_is_any_number(other)) return exact_numbers();
    if (other->id == TYPE_ENUM) return typed(type_of(TYPE_VARCHAR));
    if (other->id == TYPE_INTERVAL_NS) return typed(type_of(TYPE_DURATION));
    bool is_coarse = other->id == TYPE_DATE || other->id == TYPE_TIMESTAMP_S || other->id == TYPE_TIMESTAMP_MS;
    return typed(is_coarse ? type_of(TYPE_TIMESTAMP) : other);
}

static operand_form form_for_variant(builder *b, comparison op, expr *other) {
    const type *t = other->type, *variant = type_of(TYPE_VARIANT);
    if (type_is_temporal(t) || type_is_span(t) || t->id == TYPE_UUID || type_leaves_as_text(t))
        return form_for_text(t); /* JSON holds these as strings. */
    if (comparison_is_equality(op) || type_is_nested(t) || t->id == TYPE_JSON || t->id == TYPE_OPAQUE)
        return typed(variant);
    if (t->id != TYPE_VARCHAR) return form_for_text(t);
    if (!expr_is_constant(other)) return typed(variant);
    bool is_number =
        expr_narrow_constant(b, other, type_of(TYPE_HUGEINT)) || expr_narrow_constant(b, other, type_of(TYPE_DOUBLE));
    return is_number ? exact_numbers() : typed(t);
}

operand_form operand_form_of(builder *b, comparison op, expr *left, expr *right) {
    if (type_is_span(left->type) && type_is_span(right->type)) /* Only their lengths count. */
        return typed(type_of(left->type->id == TYPE_INTERVAL && right->type->id == TYPE_INTERVAL ? TYPE_INTERVAL
                                                                                                 : TYPE_DURATION));
    /* As in DuckDB, text meets an ENUM as text, and only equality can be left to the positions. */
    bool may_narrow = left->type->id != TYPE_ENUM || comparison_is_equality(op);
    if (type_equal(left->type, right->type) || (may_narrow && expr_narrow_constant(b, right, left->type)))
        return typed(left->type);
    expr *low = left->type->id <= right->type->id ? left : right, *high = low == left ? right : left;
    type_id low_id = low->type->id, high_id = high->type->id;
    if (low_id == TYPE_NULL) return typed(high->type);
    if (low_id == TYPE_VARCHAR && high_id == TYPE_JSON) return typed(low->type);
    if (high_id == TYPE_VARIANT || high_id == TYPE_JSON) return form_for_variant(b, op, low);
    if (low_id == TYPE_VARIANT || low_id == TYPE_JSON) return form_for_variant(b, op, high);
    if (high_id == TYPE_VARCHAR) return form_for_text(low->type);
    if (low_id == TYPE_VARCHAR) return form_for_text(high->type);
    if (low_id == TYPE_BOOLEAN && type_is_number(high->type))
        return typed(type_widen(b, type_of(TYPE_TINYINT), high->type, false));
    const type *common = type_widen(b, left->type, right->type, high_id == TYPE_DECIMAL);
    if (common->id != TYPE_VARIANT) return typed(common);
    if (type_is_any_number(low->type) && type_is_any_number(high->type)) return exact_numbers();
    bld_fail(b, "cannot compare %s with %s", TYPE_NAME(left->type), TYPE_NAME(right->type));
}

expr *operand_in_form(builder *b, expr *e, operand_form form) {
    if (form.is_exact_number) return expr_as_number(b, e);
    return expr_cast(b, e, form.type, e->type->id == TYPE_VARIANT ? CAST_LENIENT : CAST_EXACT);
}

static fletch_status expansion_kernel(const fn_call *call, vec *out) {
    batch values = {call->row_count, call->arg_count, (vec *)call->args};
    return eval_expr(call->eval, call->expr->data, &values, out, call->err);
}

expr *bind_expansion(builder *b, expr *call, expr *(*expand)(builder *, const expr *call, expr **args)) {
    if (call->args[0]->kind == EXPR_COLUMN || expr_is_constant(call->args[0])) return expand(b, call, call->args);
    expr **values = BLD_NEW(b, expr *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++) {
        expr *arg = values[i] = call->args[i];
        if (expr_is_constant(arg)) continue;
        buf *name = bld_buf(b);
        if (arg->kind == EXPR_COLUMN || arg->type->id == TYPE_VARIANT) expr_append_text(arg, name); /* For messages. */
        values[i] = expr_column(b, (uint32_t)i, arg->type, buf_slice(name));
    }
    const expr *expansion = expand(b, call, values);
    call->type = expansion->type;
    call->kernel = expansion_kernel;
    call->data = expansion;
    return call;
}

static expr *put_arguments(builder *b, expr *e, void *args) {
    return e->kind == EXPR_COLUMN ? ((expr **)args)[e->column] : expr_map_args(b, e, put_arguments, args);
}

expr *inline_expansion(builder *b, expr *e) {
    if (e->kind != EXPR_CALL || e->kernel != expansion_kernel) return e;
    for (size_t i = 0; i < e->arg_count; i++)
        if (e->args[i]->kind != EXPR_COLUMN && !expr_is_constant(e->args[i])) return e;
    return put_arguments(b, (expr *)e->data, e->args);
}
