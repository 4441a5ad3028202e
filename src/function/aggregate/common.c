#include "function/aggregate/common.h"

#include "base/words.h"
#include "function/cast.h"
#include "vector/bit_kernels.h"

uint32_t agg_count_valid(const vec *v, uint32_t count) {
    return v->has_nulls ? SIMD_PICK(bit_kernels)->count(v->validity, 0, count) : count;
}

void agg_select_valid(const agg_states *s, const vec *args, size_t arg_count, agg_selection *out) {
    assert(s->count <= DEFAULT_BATCH_ROWS);
    bool has_nulls = false;
    for (size_t i = 0; i < arg_count; i++) has_nulls |= args[i].has_nulls;
    out->rows = has_nulls ? out->space : vec_identity_rows();
    out->count = s->count;
    if (!has_nulls) return;
    uint32_t count = 0;
    for (uint32_t start = 0; start < s->count; start += 64) {
        uint64_t valid = low_bits(s->count - start);
        for (size_t i = 0; i < arg_count; i++)
            if (args[i].has_nulls) valid &= args[i].validity[start / 64];
        for (; valid; valid &= valid - 1) out->space[count++] = start + lowest_bit(valid);
    }
    out->count = count;
}

fletch_status agg_begin_list(const agg_states *s, vec *out, uint32_t slot, size_t count, uint32_t *first) {
    *first = out->children->count;
    VEC_DATA(out, list_range)[slot] = (list_range){*first, (uint32_t)count};
    return vec_extend(out->children, count, &s->eval->scratch, s->err);
}

int64_t agg_take_count(builder *b, agg_call *call, size_t index) {
    enum { MAX_COUNT = 999999 };
    const char *what = bld_format(b, "the count in %.*s", SLICE_ARG(words_first(call->function->names))).data;
    int64_t count = VEC_AT(expr_require_constant(b, call->args[index], what), int64_t, 0);
    if (count < 1 || count > MAX_COUNT)
        bld_fail(b, "%s must lie between 1 and %d, not %lld", what, MAX_COUNT, (long long)count);
    for (call->arg_count--; index < call->arg_count; index++) call->args[index] = call->args[index + 1];
    return count;
}

fletch_status agg_fail_overflow(const agg_states *s, const type *result) {
    return err_set(s->err, FLETCH_VALUE, "overflow in %.*s: the result is out of range for %s",
                   SLICE_ARG(words_first(s->call->function->names)), TYPE_NAME(result));
}

void agg_reject(builder *b, const agg_call *call, const char *wanted, const type *given) {
    bld_fail(b, "%.*s takes %s, not %s", SLICE_ARG(words_first(call->function->names)), wanted, TYPE_NAME(given));
}

void agg_cast_arg(builder *b, agg_call *call, size_t index, type_id to) {
    call->args[index] = expr_cast(b, call->args[index], type_of(to), CAST_EXPLICIT);
}

void agg_cast_arg_to_double(builder *b, agg_call *call, size_t index) {
    call->args[index] = expr_as_double(b, call->args[index], call->function->names);
}

void agg_bind_doubles(builder *b, agg_call *call) {
    for (size_t i = 0; i < call->arg_count; i++) agg_cast_arg_to_double(b, call, i);
}
