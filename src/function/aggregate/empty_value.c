#include "function/aggregate.h"

static fletch_status emit_empty(evaluator *ev, const agg_call *call, arena *mem, vec *out, fletch_error *err) {
    char *state = arena_alloc_zeroed(&ev->scratch, 1, call->class->state_bytes);
    if (!state) return err_nomem(err);
    vec value;
    TRY(vec_alloc(call->type, 1, &ev->scratch, &value, err));
    TRY(call->class->emit(&(agg_states){call, &state, 0, 1, &ev->lasting, ev, err}, &value));
    TRY(vec_copy(&value, NULL, 1, out, NULL, 0, mem, err));
    return vec_keep_strings(out, mem, err);
}

expr *agg_empty_value(builder *b, const agg_call *call) {
    expr *constant = expr_constant(b, call->type);
    evaluator ev = eval_start(b->env);
    fletch_status status = emit_empty(&ev, call, b->mem, &constant->value, b->err);
    eval_release(&ev);
    bld_check(b, status);
    return constant;
}
