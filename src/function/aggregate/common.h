/* What the aggregates share. No call of a class has more than DEFAULT_BATCH_ROWS rows, so scratch fits on the stack.
 *
 * A hot loop starts with `const agg_states s = *states`: a store to a state could otherwise alias those fields. */
#pragma once

#include "function/aggregate.h"
#include "function/number/number.h"

/* The state that `merge` adds to state i. */
#define AGG_SOURCE(states, from, T, i) ((T *)((from)[i] + (states)->offset))

/* 1 unless the slot is NULL, for a loop that is built once with a constant `has_nulls` and once without. */
ALWAYS_INLINE uint64_t agg_is_valid(const uint64_t *validity, size_t slot, bool has_nulls) {
    return !has_nulls || bitmap_get(validity, slot);
}
static inline const uint64_t *agg_validity(const vec *v) { return v->has_nulls ? v->validity : NULL; }
uint32_t agg_count_valid(const vec *v, uint32_t count);

typedef struct {
    const uint32_t *rows;
    uint32_t count;
    uint32_t space[DEFAULT_BATCH_ROWS];
} agg_selection;

/* Finds the rows in which none of the first `arg_count` arguments is NULL, with no branch per row. */
void agg_select_valid(const agg_states *s, const vec *args, size_t arg_count, agg_selection *out);

/* For fn_take_text, which then moves what was built in `s->eval->text` to the evaluator's scratch. */
static inline fn_call agg_text_builder(const agg_states *s) {
    buf_clear(&s->eval->text);
    return (fn_call){.eval = s->eval, .mem = &s->eval->scratch, .err = s->err};
}

/* Makes a slot of `out` a list or map of `count` elements, which are still to be set, from `*first` on. */
fletch_status agg_begin_list(const agg_states *s, vec *out, uint32_t slot, size_t count, uint32_t *first);

/* Removes an argument that is a constant and positive BIGINT, and returns its value. */
int64_t agg_take_count(builder *b, agg_call *call, size_t index);
COLD fletch_status agg_fail_overflow(const agg_states *s, const type *result);
COLD _Noreturn void agg_reject(builder *b, const agg_call *call, const char *wanted, const type *given);
void agg_cast_arg(builder *b, agg_call *call, size_t index, type_id to);
/* Makes a DOUBLE of an argument that is a number, text or a VARIANT, and rejects any other. */
void agg_cast_arg_to_double(builder *b, agg_call *call, size_t index);
/* A `bind` that does so for every argument. */
void agg_bind_doubles(builder *b, agg_call *call);
