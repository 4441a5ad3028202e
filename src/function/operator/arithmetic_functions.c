/* The arithmetic operators and their result types. Each is one overload, which takes numbers, text and VARIANTs and
 * declines the rest; so an operand that is a time always goes to the overloads for times. */
#include "base/number_text.h"
#include "function/cast.h"
#include "function/operator/arithmetic.h"

extern const fn_family arithmetic_functions;

static arithmetic_op op_of(const fn_def *function) {
    return (arithmetic_op)(function - arithmetic_functions.functions);
}

static bool is_untyped(const type *t) { return t->id == TYPE_VARCHAR || t->id == TYPE_JSON || t->id == TYPE_VARIANT; }

static int operands_cost(const fn_def *function, expr *const *args, size_t arg_count) {
    for (size_t i = 0; i < arg_count; i++) {
        const type *t = args[i]->type;
        bool is_number = op_of(function) >= OP_AND ? type_is_integer(t) : type_is_number(t);
        if (!is_number && !is_untyped(t) && t->id != TYPE_NULL) return -1;
    }
    return 0;
}

static expr *cast_operands(builder *b, expr *call, const type *t) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (!type_equal(call->args[i]->type, t)) call->args[i] = expr_cast(b, call->args[i], t, CAST_EXPLICIT);
    call->type = t;
    return call;
}

static expr *bind_untyped(builder *b, expr *call) {
    bool gives_double = call->option == OP_DIVIDE || call->option == OP_POWER;
    for (size_t i = 0; i < call->arg_count; i++)
        if (!gives_double || is_untyped(call->args[i]->type)) call->args[i] = expr_as_number(b, call->args[i]);
    if (gives_double) return cast_operands(b, call, type_of(TYPE_DOUBLE));
    call->type = type_of(TYPE_VARIANT);
    call->kernel = variant_arithmetic_kernel;
    return call;
}

static const type *integer_result(builder *b, const expr *left, const expr *right) {
    if (right->is_literal != left->is_literal) {
        const expr *literal = right->is_literal ? right : left, *other = right->is_literal ? left : right;
        if (cast_cost(literal, other->type) >= 0) return other->type;
    }
    const type *common = type_widen(b, left->type, right->type, false);
    bool is_third_type = common->id != left->type->id && common->id != right->type->id;
    return is_third_type && common->id != TYPE_HUGEINT ? type_of(TYPE_BIGINT) : common;
}

/* The product's scale is the sum of the operands', which are not rescaled. As in DuckDB, a product of short decimals
 * stays short, and is checked. */
static expr *bind_decimal_product(builder *b, expr *call, const type *left, const type *right) {
    unsigned precision = left->precision + right->precision, scale = left->scale + right->scale;
    if (scale > MAX_DECIMAL_DIGITS)
        bld_fail_hint(b, "cast an operand to DOUBLE, or to a DECIMAL with a smaller scale",
                      "the product of %s and %s would have more than %d digits after the point", TYPE_NAME(left),
                      TYPE_NAME(right), MAX_DECIMAL_DIGITS);
    bool stays_short =
        MAX(left->precision, right->precision) <= MAX_SHORT_DECIMAL_DIGITS && scale < MAX_SHORT_DECIMAL_DIGITS;
    precision = MIN(precision, stays_short ? MAX_SHORT_DECIMAL_DIGITS : MAX_DECIMAL_DIGITS);
    call->args[0] = expr_cast(b, call->args[0], type_decimal(precision, left->scale), CAST_EXACT);
    call->args[1] = expr_cast(b, call->args[1], type_decimal(precision, right->scale), CAST_EXACT);
    call->type = type_decimal(precision, scale);
    return call;
}

static expr *bind_decimals(builder *b, expr *call, const type *left, const type *right) {
    if (call->option == OP_MULTIPLY) return bind_decimal_product(b, call, left, right);
    unsigned scale = MAX(left->scale, right->scale);
    unsigned precision = scale + (unsigned)MAX(left->precision - left->scale, right->precision - right->scale);
    if (call->option == OP_ADD || call->option == OP_SUBTRACT) precision = MIN(precision + 1, MAX_DECIMAL_DIGITS);
    bool needs_double = call->option == OP_INTEGER_DIVIDE || precision > MAX_DECIMAL_DIGITS;
    return cast_operands(b, call, needs_double ? type_of(TYPE_DOUBLE) : type_decimal(precision, scale));
}

static expr *bind_arithmetic(builder *b, expr *call) {
    arithmetic_op op = op_of(call->function);
    call->option = op;
    expr *left = call->args[0], *right = call->args[call->arg_count - 1];
    if (is_untyped(left->type) || is_untyped(right->type))
        return op == OP_IDENTITY ? expr_as_number(b, left) : bind_untyped(b, call);
    if (left->type->id == TYPE_NULL) left = right;
    if (right->type->id == TYPE_NULL) right = left;
    const type *common = type_widen(b, left->type, right->type, false);
    if (common->id == TYPE_NULL) common = type_of(TYPE_BIGINT);
    if (op == OP_IDENTITY) return expr_cast(b, left, common, CAST_EXACT);
    if (op == OP_POWER || (op == OP_DIVIDE && common->id != TYPE_FLOAT)) common = type_of(TYPE_DOUBLE);
    if (common->id == TYPE_DECIMAL)
        return bind_decimals(b, call, type_as_decimal(left->type), type_as_decimal(right->type));
    return cast_operands(b, call, type_is_integer(common) && left != right ? integer_result(b, left, right) : common);
}

#define OPERATOR TYPE_ANY, arithmetic_kernel, .bind = bind_arithmetic, .cost = operands_cost

static const fn_def functions[OP_COUNT] = {
    [OP_ADD] = {"+ add",
                {TYPE_ANY, TYPE_ANY},
                OPERATOR,
                .usage = "a + b",
                .about = "The sum; overflow of integers and decimals is an error, here and in the other operators.",
                .example = "1.5 + 2",
                .example_result = "3.5"},
    [OP_SUBTRACT] = {"- subtract",
                     {TYPE_ANY, TYPE_ANY},
                     OPERATOR,
                     .usage = "a - b",
                     .about = "The difference.",
                     .example = "1 - 3",
                     .example_result = "-2"},
    [OP_MULTIPLY] = {"* multiply",
                     {TYPE_ANY, TYPE_ANY},
                     OPERATOR,
                     .usage = "a * b",
                     .about = "The product.",
                     .example = "1.5 * 1.25",
                     .example_result = "1.875"},
    [OP_DIVIDE] = {"/",
                   {TYPE_ANY, TYPE_ANY},
                   OPERATOR,
                   .usage = "a / b",
                   .about = "The quotient in floating point, so dividing by zero gives an infinity or NaN.",
                   .example = "7 / 2",
                   .example_result = "3.5"},
    [OP_INTEGER_DIVIDE] = {"// divide",
                           {TYPE_ANY, TYPE_ANY},
                           OPERATOR,
                           .usage = "a // b",
                           .about = "The quotient, cut toward zero if both are integers; dividing by zero is an error.",
                           .example = "-7 // 2",
                           .example_result = "-3"},
    [OP_MODULO] = {"% mod",
                   {TYPE_ANY, TYPE_ANY},
                   OPERATOR,
                   .usage = "a % b",
                   .about = "The remainder, which has the sign of a.",
                   .example = "-7 % 2",
                   .example_result = "-1"},
    [OP_POWER] = {"** ^",
                  {TYPE_ANY, TYPE_ANY},
                  OPERATOR,
                  .usage = "a ** b",
                  .about = "a to the power of b, as a DOUBLE.",
                  .example = "2 ** 10",
                  .example_result = "1024.0"},
    [OP_NEGATE] = {"-", {TYPE_ANY}, OPERATOR},
    [OP_IDENTITY] = {"+", {TYPE_ANY}, OPERATOR},
    [OP_ABS] = {"abs",
                {TYPE_ANY},
                OPERATOR,
                .usage = "abs(x)",
                .about = "The absolute value.",
                .example = "abs(-1.50)",
                .example_result = "1.50"},
    [OP_AND] = {"&",
                {TYPE_ANY, TYPE_ANY},
                OPERATOR,
                .usage = "a & b",
                .about = "The bits that are set in both integers.",
                .example = "12 & 10",
                .example_result = "8"},
    [OP_OR] = {"|",
               {TYPE_ANY, TYPE_ANY},
               OPERATOR,
               .usage = "a | b",
               .about = "The bits that are set in either integer.",
               .example = "12 | 10",
               .example_result = "14"},
    [OP_XOR] = {"xor",
                {TYPE_ANY, TYPE_ANY},
                OPERATOR,
                .usage = "xor(a, b)",
                .about = "The bits that are set in just one of two integers.",
                .example = "xor(12, 10)",
                .example_result = "6"},
    [OP_SHIFT_LEFT] = {"<<",
                       {TYPE_ANY, TYPE_ANY},
                       OPERATOR,
                       .usage = "a << bits",
                       .about = "Shifts left; losing a bit, or a negative operand, is an error.",
                       .example = "3 << 4",
                       .example_result = "48"},
    [OP_SHIFT_RIGHT] = {">>",
                        {TYPE_ANY, TYPE_ANY},
                        OPERATOR,
                        .usage = "a >> bits",
                        .about = "Shifts right, keeping the sign; a distance outside the type's width gives 0.",
                        .example = "-8 >> 1",
                        .example_result = "-4"},
    [OP_COMPLEMENT] = {"~",
                       {TYPE_ANY},
                       OPERATOR,
                       .usage = "~x",
                       .about = "An integer with every bit flipped.",
                       .example = "~5",
                       .example_result = "-6"},
};

const fn_family arithmetic_functions = {"Arithmetic", functions, COUNT_OF(functions)};
