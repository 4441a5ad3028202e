/* Comparing values, shared by the operators of this folder. */
#pragma once

#include "function/function.h"

/* The orders of left and right for which a comparison is true. It is the `option` of a comparison's call. */
typedef enum {
    COMPARE_LESS = 1,
    COMPARE_EQUAL = 2,
    COMPARE_GREATER = 4,
    COMPARE_LESS_OR_EQUAL = COMPARE_LESS | COMPARE_EQUAL,
    COMPARE_NOT_EQUAL = COMPARE_LESS | COMPARE_GREATER,
    COMPARE_GREATER_OR_EQUAL = COMPARE_GREATER | COMPARE_EQUAL
} comparison;

/* The same test with its operands swapped. */
static inline comparison comparison_flipped(comparison op) {
    return (comparison)((op & COMPARE_EQUAL) | (op & COMPARE_LESS) << 2 | (op & COMPARE_GREATER) >> 2);
}
static inline bool comparison_is_equality(comparison op) { return op == COMPARE_EQUAL || op == COMPARE_NOT_EQUAL; }

/* Whether it is a call of = <> < <= > or >=. */
bool expr_is_comparison(const expr *e);

/* Compares vectors of one type, each flat or constant, into BOOLEANs. `out` is NULL already wherever either is. */
fletch_status compare_vectors(const fn_call *call, comparison op, const vec *left, const vec *right, vec *out);

/* What both operands become before they are compared. */
typedef struct {
    const type *type;
    bool is_exact_number; /* A VARIANT from expr_as_number. */
} operand_form;

/* Fails if the two cannot be compared. If only one is a constant, it is `right`. */
operand_form operand_form_of(builder *b, comparison op, expr *left, expr *right);
expr *operand_in_form(builder *b, expr *e, operand_form form);
static inline bool operand_forms_equal(operand_form a, operand_form b) {
    return a.is_exact_number == b.is_exact_number && type_equal(a.type, b.type);
}

/* For a function that stands for a larger expression, which uses its first argument more than once. Returns what
 * `expand` builds if that argument costs nothing to repeat; else `call`, made to compute its arguments once and then
 * the expansion over their values. The function must have FN_BUILDS_RESULT. */
expr *bind_expansion(builder *b, expr *call, expr *(*expand)(builder *, const expr *call, expr **args));
/* The expansion itself, if `e` is such a call and its arguments have since become columns; else `e`. */
expr *inline_expansion(builder *b, expr *e);

/* `in` takes the value and then the items. Once bound, the constants among them are one LIST. */
expr *bind_in(builder *b, expr *call);
