#include "function/operator/arithmetic.h"

#include "base/number_text.h"
#include "base/words.h"
#include "function/short_integer.h"
#include "vector/value_text.h"
#include "vector/variant.h"

/* Names the operation on one row: `problem` comes before it. */
static COLD fletch_status fail_on_row(const fn_call *call, uint32_t row, const char *problem) {
    buf *text = &call->eval->text;
    slice name = words_first(call->expr->function->names);
    buf_clear(text);
    if (call->arg_count == 1) buf_format(text, "%.*s(", SLICE_ARG(name));
    value_append_text(&call->args[0], row, text);
    if (call->arg_count == 2) {
        buf_format(text, " %.*s ", SLICE_ARG(name));
        value_append_text(&call->args[1], row, text);
    } else {
        buf_append_char(text, ')');
    }
    TRY(buf_status(text, call->err));
    return FN_FAIL(call, "%s in %s", problem, EXCERPT(buf_slice(text)));
}

/* For a row that a loop in type `t` flagged. */
static COLD fletch_status fail_in_loop(const fn_call *call, uint32_t row, const type *t, i128 left, i128 right) {
    arithmetic_op op = (arithmetic_op)call->expr->option;
    if ((op == OP_INTEGER_DIVIDE || op == OP_MODULO) && right == 0) return fail_on_row(call, row, "division by zero");
    if (op == OP_SHIFT_LEFT && (left < 0 || right < 0)) return fail_on_row(call, row, "negative operand");
    fletch_status status = fail_on_row(call, row, "overflow");
    return status == FLETCH_VALUE ? err_append(call->err, ": the result is out of range for %s", TYPE_NAME(t)) : status;
}

static binary_loop loop_for(const arithmetic_loop_table *loops, arithmetic_op op, const type *t) {
    if (t->id == TYPE_DECIMAL && t->precision == MAX_DECIMAL_DIGITS && op <= OP_MULTIPLY)
        return loops->long_decimal[op];
    if (t->id == TYPE_DECIMAL && t->precision == MAX_SHORT_DECIMAL_DIGITS && op == OP_MULTIPLY)
        return loops->short_decimal_multiply;
    return loops->by_layout[t->layout]->by_op[op];
}

static bool prepare_divisor(i128 value, fixed_divisor *out) {
    uint64_t magnitude = (uint64_t)(value < 0 ? -value : value);
    if (magnitude < 2) return false;
    unsigned shift = highest_bit(magnitude - 1);
    u128 excess = ((u128)2 << shift) - magnitude;
    *out = (fixed_divisor){magnitude, (uint64_t)((excess << 64) / magnitude) + 1, shift, value < 0};
    return true;
}

/* The loop may have been upset by junk in a NULL slot, so the runs of other rows go through it again. */
static fletch_status recheck(const fn_call *call, binary_loop loop, const vec *left, const vec *right, vec *out) {
    for (uint32_t start = 0, end; start < out->count; start = end + 1) {
        for (end = start; end < out->count && !vec_slot_is_null(out, end);) end++;
        if (end == start || !run_binary_loop(loop, left, right, start, end - start, out)) continue;
        uint32_t row = start;
        while (!run_binary_loop(loop, left, right, row, 1, out)) row++;
        if (type_is_float(out->type)) return fail_in_loop(call, row, out->type, 0, 0);
        return fail_in_loop(call, row, out->type, vec_integer(left, row), vec_integer(right, row));
    }
    return FLETCH_OK;
}

fletch_status arithmetic_kernel(const fn_call *call, vec *out) {
    arithmetic_op op = (arithmetic_op)call->expr->option;
    const vec *left = &call->args[0], *right = &call->args[call->arg_count - 1];
    const arithmetic_loop_table *loops = SIMD_PICK(arithmetic_loops);
    const arithmetic_loop_set *set = loops->by_layout[out->type->layout];
    fixed_divisor divisor;
    if ((op == OP_INTEGER_DIVIDE || op == OP_MODULO) && set->divide_by_fixed && right->form == VEC_CONSTANT &&
        prepare_divisor(vec_integer(right, 0), &divisor)) {
        set->divide_by_fixed(left->data, divisor, out->count, op == OP_MODULO, out->data);
        return FLETCH_OK;
    }
    binary_loop loop = loop_for(loops, op, out->type);
    return run_binary_loop(loop, left, right, 0, out->count, out) ? recheck(call, loop, left, right, out) : FLETCH_OK;
}

ALWAYS_INLINE variant_number number_at(const vec *v, uint32_t row) {
    const str *s = &VEC_AT(v, str, row);
    int64_t integer;
    variant_number number = {0};
    if (str_short_integer(s, &integer))
        return (variant_number){.is_integer = true, .integer = integer, .real = (double)integer};
    variant_get_number(str_slice(s), &number);
    return number;
}

/* Even one that is too long for HUGEINT. */
static bool is_written_as_integer(const variant_number *number) {
    if (number->is_integer) return true;
    for (size_t i = 0; i < number->text.size; i++)
        if (!ascii_is_digit(number->text.data[i]) && number->text.data[i] != '-') return false;
    return number->text.size > 0;
}

fletch_status variant_arithmetic_kernel(const fn_call *call, vec *out) {
    const arithmetic_loop_table *loops = SIMD_PICK(arithmetic_loops);
    binary_loop on_integers = loops->by_layout[LAYOUT_I128]->by_op[call->expr->option];
    binary_loop on_doubles = loops->by_layout[LAYOUT_F64]->by_op[call->expr->option];
    FOR_EACH_VALID (out, row) {
        variant_number a = number_at(&call->args[0], row), b = number_at(&call->args[call->arg_count - 1], row);
        variant_number result = {.is_integer = a.is_integer && b.is_integer};
        if (result.is_integer) {
            if (on_integers(&a.integer, &b.integer, 1, &result.integer))
                return fail_in_loop(call, row, type_of(TYPE_HUGEINT), a.integer, b.integer);
            result = variant_number_of_integer(result.integer);
        } else if (is_written_as_integer(&a) && is_written_as_integer(&b)) {
            return fail_on_row(call, row, "an integer is out of range for HUGEINT");
        } else if (!on_doubles) {
            return fail_on_row(call, row, "an operand is not an integer");
        } else if (on_doubles(&a.real, &b.real, 1, &result.real)) {
            return fail_on_row(call, row, "division by zero");
        }
        variant_append_number(&result, &call->eval->text);
        TRY(fn_take_text(call, out, row));
    }
    return FLETCH_OK;
}
