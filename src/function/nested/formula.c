#include "function/nested/formula.h"

expr *formula_arg(builder *b, const expr *call, size_t index) {
    expr *arg = call->args[index];
    return expr_is_constant(arg) ? arg : expr_column(b, (uint32_t)index, arg->type, arg->name);
}

static fletch_status compute(const fn_call *call, vec *out) {
    batch args = {call->row_count, call->arg_count, (vec *)call->args};
    return eval_expr(call->eval, call->expr->data, &args, out, call->err);
}

expr *formula_bind(expr *call, const expr *formula) {
    assert(call->function->flags & FN_BUILDS_RESULT);
    call->kernel = compute;
    call->data = formula;
    call->type = formula->type;
    return call;
}
