/* Comparing two vectors of one type. */
#include "function/operator/compare.h"

#include "function/operator/loops.h"
#include "function/short_integer.h"
#include "vector/variant.h"

ALWAYS_INLINE uint8_t holds(comparison op, int order) { return op >> (1 + (order > 0) - (order < 0)) & 1; }

static void compare_numbers(comparison op, const vec *left, const vec *right, vec *out) {
    const comparison_loop_set *loops = SIMD_PICK(comparison_loops)->by_layout[left->type->layout];
    binary_loop loop = op == COMPARE_EQUAL       ? loops->equal
                       : op == COMPARE_NOT_EQUAL ? loops->not_equal
                       : op & COMPARE_EQUAL      ? loops->less_or_equal
                                                 : loops->less;
    bool is_swapped = op & COMPARE_GREATER;
    run_binary_loop(loop, is_swapped ? right : left, is_swapped ? left : right, 0, out->count, out);
}

static void compare_intervals(comparison op, const vec *left, const vec *right, vec *out) {
    FOR_EACH_VALID (out, row) {
        i128 a = sort_value_of_interval(VEC_AT(left, interval, row));
        i128 b = sort_value_of_interval(VEC_AT(right, interval, row));
        VEC_DATA(out, uint8_t)[row] = holds(op, (a > b) - (a < b));
    }
}

/* The views alone decide, unless the constant is long and a row starts like it. */
static void match_string(const str *strings, str wanted, uint8_t is_negated, vec *out) {
    uint8_t *restrict flags = out->data;
    size_t count = out->count;
    if (wanted.size <= STR_INLINE_BYTES) {
        for (size_t row = 0; row < count; row++)
            flags[row] = (((strings[row].head ^ wanted.head) | (strings[row].tail ^ wanted.tail)) == 0) ^ is_negated;
        return;
    }
    for (uint32_t row = 0; row < count; row++)
        flags[row] = (strings[row].head == wanted.head && !vec_slot_is_null(out, row) &&
                      long_bytes_equal(strings[row].pointer, wanted.pointer, wanted.size)) ^
                     is_negated;
}

/* From here on, `left` is flat or there is one row. */
static void compare_strings(comparison op, const vec *left, const vec *right, vec *out) {
    const str *a = left->data, *b = right->data;
    uint8_t *flags = out->data, is_negated = op == COMPARE_NOT_EQUAL;
    size_t stride = right->form != VEC_CONSTANT;
    if (!comparison_is_equality(op)) {
        FOR_EACH_VALID (out, row) flags[row] = holds(op, str_compare(&a[row], &b[row * stride]));
    } else if (stride) {
        FOR_EACH_VALID (out, row) flags[row] = str_equal(&a[row], &b[row]) ^ is_negated;
    } else {
        match_string(a, *b, is_negated, out);
    }
}

/* A string that can equal no number, and that only escapes can spell differently. */
static bool is_plain_word(slice variant) {
    if (variant_kind_of(variant) != VARIANT_STRING || memchr(variant.data, '\\', variant.size)) return false;
    slice text = variant_escaped_text(variant);
    size_t at = text.size && text.data[0] == '-';
    while (at < text.size && ascii_is_digit(text.data[at])) at++;
    return at < text.size || at == 0;
}

static void match_variant_word(comparison op, const str *variants, const str *word, buf *scratch, vec *out) {
    FOR_EACH_VALID (out, row) {
        const str *s = &variants[row];
        bool is_equal = str_equal(s, word);
        if (s->size > word->size && s->inlined[0] == '"' && memchr(str_data(s), '\\', s->size))
            is_equal = variant_compare(str_slice(s), str_slice(word), scratch) == 0;
        VEC_DATA(out, uint8_t)[row] = is_equal ^ (op == COMPARE_NOT_EQUAL);
    }
}

ALWAYS_INLINE void order_variants(comparison op, const str *a, const str *b, size_t stride, buf *scratch, vec *out) {
    int64_t first = 0, second = 0;
    bool is_fixed_integer = !stride && str_short_integer(b, &second);
    FOR_EACH_VALID (out, row) {
        bool are_integers =
            (stride ? str_short_integer(&b[row], &second) : is_fixed_integer) && str_short_integer(&a[row], &first);
        int order = are_integers ? (first > second) - (first < second)
                                 : variant_compare(str_slice(&a[row]), str_slice(&b[row * stride]), scratch);
        VEC_DATA(out, uint8_t)[row] = holds(op, order);
    }
}

static void compare_variants(comparison op, const vec *left, const vec *right, buf *scratch, vec *out) {
    if (right->form != VEC_CONSTANT)
        order_variants(op, left->data, right->data, 1, scratch, out);
    else if (comparison_is_equality(op) && is_plain_word(vec_text(right, 0)))
        match_variant_word(op, left->data, right->data, scratch, out);
    else
        order_variants(op, left->data, right->data, 0, scratch, out);
}

static fletch_status as_sort_keys(const fn_call *call, const vec *v, uint32_t row_count, vec *out) {
    uint32_t count = v->form == VEC_CONSTANT ? 1 : row_count;
    TRY(vec_alloc(type_of(TYPE_BLOB), count, call->mem, out, call->err));
    out->form = v->form;
    return sort_keys_of(v, NULL, 1, count, call->mem, out->data, call->err);
}

fletch_status compare_vectors(const fn_call *call, comparison op, const vec *left, const vec *right, vec *out) {
    if (left->form == VEC_CONSTANT && right->form != VEC_CONSTANT)
        return compare_vectors(call, comparison_flipped(op), right, left, out);
    if (right->form == VEC_CONSTANT && vec_is_null(right, 0)) return FLETCH_OK;
    if (left->form == VEC_CONSTANT && out->count > 1) {
        vec repeated;
        TRY(vec_flatten(left, out->count, call->mem, &repeated, call->err));
        return compare_vectors(call, op, &repeated, right, out);
    }
    if (type_is_nested(left->type)) {
        vec left_keys, right_keys;
        TRY(as_sort_keys(call, left, out->count, &left_keys));
        TRY(as_sort_keys(call, right, out->count, &right_keys));
        compare_strings(op, &left_keys, &right_keys, out);
    } else if (left->type->id == TYPE_VARIANT) {
        compare_variants(op, left, right, &call->eval->text, out);
        return buf_status(&call->eval->text, call->err);
    } else if (left->type->layout == LAYOUT_STR) {
        compare_strings(op, left, right, out);
    } else if (left->type->layout == LAYOUT_INTERVAL) {
        compare_intervals(op, left, right, out);
    } else {
        compare_numbers(op, left, right, out);
    }
    return FLETCH_OK;
}
