#include "function/nested/list.h"

#include "base/words.h"
#include "function/cast.h"

expr *expr_as_list(builder *b, expr *e, slice function) {
    if (e->type->id == TYPE_JSON) e = expr_cast(b, e, type_of(TYPE_VARIANT), CAST_EXPLICIT);
    if (e->type->id == TYPE_VARIANT || e->type->id == TYPE_NULL)
        return expr_cast(b, e, type_list(b, e->type), CAST_LENIENT);
    if (e->type->id != TYPE_LIST) bld_fail(b, "%s takes a list, not %s", EXCERPT(function), TYPE_NAME(e->type));
    return e;
}

const type *list_bind_arg(builder *b, expr *call, size_t index) {
    call->args[index] = expr_as_list(b, call->args[index], words_first(call->function->names));
    return call->args[index]->type->element;
}

const type *list_unify_args(builder *b, expr *call, size_t list_count) {
    expr **elements = BLD_NEW(b, expr *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++)
        elements[i] = i < list_count ? expr_column(b, 0, list_bind_arg(b, call, i), SLICE("element")) : call->args[i];
    const type *common = expr_unify(b, elements, call->arg_count), *list = type_list(b, common);
    for (size_t i = 0; i < call->arg_count; i++)
        call->args[i] = i < list_count ? expr_cast(b, call->args[i], list, CAST_EXACT) : elements[i];
    return common;
}

uint64_t list_total(const fn_call *call, const vec *lists) {
    uint64_t count = 0;
    for (uint32_t row = 0; row < call->row_count; row++) count += list_at(lists, row).count;
    return count;
}

fletch_status list_alloc_slots(const fn_call *call, const vec *lists, uint32_t **out) {
    uint64_t count = list_total(call, lists);
    *out = count > INT32_MAX ? NULL : arena_alloc(call->mem, (size_t)count * sizeof **out);
    return *out ? FLETCH_OK : err_nomem(call->err);
}

fletch_status list_extend(const fn_call *call, vec *out, uint64_t count) {
    return vec_extend(out->children, (size_t)MIN(count, UINT32_MAX), call->mem, call->err);
}

fletch_status list_fill(const fn_call *call, const vec *source, const uint32_t *slots, uint32_t count, vec *out) {
    return vec_take(source, slots, count, call->mem, out->children, call->err);
}

fletch_status list_pick(const fn_call *call, const vec *source, uint32_t *slots, vec *out) {
    uint32_t *rows = arena_alloc(call->mem, (size_t)out->count * sizeof *rows), count = 0;
    if (!rows) return err_nomem(call->err);
    for (uint32_t row = 0; row < out->count; row++) {
        if (slots[row] == LIST_NO_SLOT) {
            vec_set_null(out, row);
            continue;
        }
        slots[count] = slots[row];
        rows[count++] = row;
    }
    return vec_copy(source, slots, count, out, rows, 0, call->mem, call->err);
}
