/* A user's scalar function as a kernel. */
#include "function/user/exchange.h"

static fletch_status compute(exchange *x, const fn_call *call, vec *out) {
    const user_function *f = x->site->function;
    TRY(exchange_give(x, call->args));
    for (size_t i = 0; !f->takes_nulls && i < call->arg_count; i++) vec_inherit_nulls(out, &call->args[i]);
    if (x->count == 0) return FLETCH_OK;
    TRY(exchange_check(
        x, f->compute(f->context, &x->site->schema, &x->arguments, &x->result_schema, &x->result, &x->failure)));
    return exchange_take(x, out);
}

static fletch_status kernel(const fn_call *call, vec *out) {
    exchange x;
    exchange_begin(&x, call->expr->data, call->row_count, call->eval, call->err);
    fletch_status status = compute(&x, call, out);
    exchange_end(&x);
    return status;
}

static expr *bind(builder *b, expr *call) {
    const user_function *f = (const user_function *)call->function;
    call->data = call_site_bind(b, f, call->args);
    call->type = f->result;
    return call;
}

void user_define_scalar(user_function *f, fletch_scalar compute_rows, bool is_volatile) {
    f->compute = compute_rows;
    f->def.scalar = (fn_def){f->name,
                             {TYPE_ANY},
                             TYPE_ANY,
                             kernel,
                             .bind = bind,
                             .usage = f->usage,
                             .flags = FN_HANDLES_NULLS | FN_USER | (is_volatile ? FN_VOLATILE : 0)};
}
