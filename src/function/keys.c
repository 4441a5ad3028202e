#include "function/keys.h"

#include <math.h>

#include "function/function.h"
#include "vector/pack.h"

/* The orders are constant arguments after the values, so that they count when expressions are compared. */
static fletch_status make_sort_keys(const fn_call *call, vec *out) {
    size_t count = (size_t)call->expr->option;
    return sort_keys_of(call->args, call->expr->data, count, call->row_count, call->mem, out->data, call->err);
}

static fletch_status make_group_keys(const fn_call *call, vec *out) {
    return sort_keys_of(call->args, NULL, 1, call->row_count, call->mem, out->data, call->err);
}

/* Adding zero turns -0.0 into 0.0. */
static fletch_status unify_floats(const fn_call *call, vec *out) {
    for (uint32_t row = 0; out->type->id == TYPE_DOUBLE && row < call->row_count; row++) {
        double value = VEC_AT(call->args, double, row);
        VEC_DATA(out, double)[row] = isnan(value) ? (double)NAN : value + 0.0;
    }
    for (uint32_t row = 0; out->type->id == TYPE_FLOAT && row < call->row_count; row++) {
        float value = VEC_AT(call->args, float, row);
        VEC_DATA(out, float)[row] = isnan(value) ? NAN : value + 0.0F;
    }
    return FLETCH_OK;
}

bool type_needs_group_key(const type *t) {
    return type_is_nested(t) || t->id == TYPE_VARIANT || t->id == TYPE_INTERVAL;
}

expr *expr_group_key(builder *b, expr *e) {
    static const fn_def bytes_def = {"group_key", .kernel = make_group_keys};
    static const fn_def float_def = {"group_key", .kernel = unify_floats};
    if (type_needs_group_key(e->type)) return expr_call_def(b, &bytes_def, type_of(TYPE_BLOB), &e, 1);
    return type_is_float(e->type) ? expr_call_def(b, &float_def, e->type, &e, 1) : e;
}

expr *expr_sort_key(builder *b, expr *const *values, const sort_order *orders, size_t count) {
    static const fn_def def = {"sort_key", .kernel = make_sort_keys, .flags = FN_HANDLES_NULLS};
    expr_list args = {0};
    for (size_t i = 0; i < count; i++) LIST_PUSH(b, &args, values[i]);
    for (size_t i = 0; orders && i < count; i++)
        LIST_PUSH(b, &args,
                  expr_integer(b, type_of(TYPE_TINYINT), 2 * orders[i].has_nulls_first + orders[i].is_descending));
    expr *call = expr_call_def(b, &def, type_of(TYPE_BLOB), args.items, args.count);
    call->option = (int64_t)count;
    call->data = orders;
    return call;
}

static fletch_status compare_packed(const fn_call *call, vec *out) {
    buf *packed = &call->eval->text;
    for (uint32_t row = 0; row < call->row_count; row++) {
        packed->size = 0;
        pack_value(&call->args[0], row, packed);
        size_t size = packed->size;
        pack_value(&call->args[1], row, packed);
        TRY(buf_status(packed, call->err));
        VEC_DATA(out, uint8_t)[row] = slice_equal((slice){packed->data, size}, slice_after(buf_slice(packed), size));
    }
    return FLETCH_OK;
}

expr *expr_identical(builder *b, expr *left, expr *right) {
    static const fn_def def = {"identical", .kernel = compare_packed, .flags = FN_HANDLES_NULLS};
    return expr_call_def(b, &def, type_of(TYPE_BOOLEAN), (expr *[]){left, right}, 2);
}

static fletch_status make_identity_keys(const fn_call *call, vec *out) {
    for (uint32_t row = 0; row < call->row_count; row++) {
        pack_value(call->args, row, &call->eval->text);
        TRY(fn_take_text(call, out, row));
    }
    return FLETCH_OK;
}

expr *expr_identity_key(builder *b, expr *e) {
    static const fn_def def = {"identity_key", .kernel = make_identity_keys, .flags = FN_HANDLES_NULLS};
    return expr_call_def(b, &def, type_of(TYPE_BLOB), &e, 1);
}
