/* The operators that map rows to rows: filter and compute. */
#include "exec/operators.h"

fletch_status pass_columns(const plan *node, evaluator *ev, const batch *in, const uint32_t *rows, uint32_t row_count,
                           batch *out, fletch_error *err) {
    *out = (batch){row_count, node->produced.count, arena_alloc(&ev->scratch, node->produced.count * sizeof(vec))};
    if (!out->columns) return err_nomem(err);
    for (size_t i = 0; i < node->passed.count; i++) {
        out->columns[i] = in->columns[node->passed.items[i]->column];
        if (rows) TRY(vec_take(&out->columns[i], rows, row_count, &ev->scratch, &out->columns[i], err));
    }
    return FLETCH_OK;
}

fletch_status filter_process(const stream_op *op, evaluator *ev, const batch *in, batch *out, bool *has_more UNUSED,
                             fletch_error *err) {
    const expr_list *conditions = &op->node->exprs;
    expr all = {EXPR_AND, type_of(TYPE_BOOLEAN), .args = conditions->items, .arg_count = conditions->count};
    uint32_t count, *rows = arena_alloc(&ev->scratch, (in->row_count + 64) * sizeof *rows);
    if (!rows) return err_nomem(err);
    TRY(eval_filter(ev, &all, in, rows, &count, err));
    return count ? pass_columns(op->node, ev, in, count < in->row_count ? rows : NULL, count, out, err) : FLETCH_OK;
}

fletch_status compute_process(const stream_op *op, evaluator *ev, const batch *in, batch *out, bool *has_more UNUSED,
                              fletch_error *err) {
    const plan *node = op->node;
    TRY(pass_columns(node, ev, in, NULL, in->row_count, out, err));
    for (size_t i = 0; i < node->exprs.count; i++)
        TRY(eval_expr(ev, node->exprs.items[i], in, &out->columns[node->passed.count + i], err));
    return FLETCH_OK;
}
