/* What the functions on lists and maps share, and the rows of their tables. */
#pragma once

#include "function/function.h"

/* A VARIANT is read as a list of VARIANT, and a bare NULL as a NULL list. `function` is for the error. */
expr *expr_as_list(builder *b, expr *e, slice function);
/* Does that to an argument, and returns the type of its elements. */
const type *list_bind_arg(builder *b, expr *call, size_t index);
/* Casts the first `list_count` arguments to lists of one type, and the others to that of the elements, which it
 * returns. */
const type *list_unify_args(builder *b, expr *call, size_t list_count);

/* A NULL list is empty here. */
ALWAYS_INLINE list_range list_at(const vec *lists, uint32_t row) {
    return vec_is_null(lists, row) ? (list_range){0} : VEC_AT(lists, list_range, row);
}
/* The number of elements in all rows. */
uint64_t list_total(const fn_call *call, const vec *lists);
/* Room for a slot for each element of each row of `lists`. */
fletch_status list_alloc_slots(const fn_call *call, const vec *lists, uint32_t **out);
/* Adds `count` slots to the end of the elements of `out`. */
fletch_status list_extend(const fn_call *call, vec *out, uint64_t count);
/* Fills the elements of `out`, which are still empty, from these slots of `source`. */
fletch_status list_fill(const fn_call *call, const vec *source, const uint32_t *slots, uint32_t count, vec *out);

#define LIST_NO_SLOT UINT32_MAX
/* Copies slot `slots[i]` of `source` to each slot i of `out`, or a NULL for LIST_NO_SLOT. Overwrites `slots`. */
fletch_status list_pick(const fn_call *call, const vec *source, uint32_t *slots, vec *out);

/* list_search.c */

/* For each row, the slot of the first element of the first argument (or key, of a map) that equals the second
 * argument, or LIST_NO_SLOT. A NULL equals a NULL. */
fletch_status list_find(const fn_call *call, uint32_t **out);
/* The slot of the first element (or key) that repeats an earlier one of its row, or LIST_NO_SLOT. */
fletch_status list_find_repeat(const fn_call *call, const vec *lists, uint32_t *out);
/* Fills `out` with the entries of `maps`, whose keys may repeat. A key keeps its first place and its last value. */
fletch_status list_merge_entries(const fn_call *call, const vec *maps, vec *out);

fletch_status list_contains(const fn_call *call, vec *out);
fletch_status list_position(const fn_call *call, vec *out);
fletch_status list_has_any(const fn_call *call, vec *out);
fletch_status list_has_all(const fn_call *call, vec *out);
fletch_status list_distinct(const fn_call *call, vec *out);
fletch_status list_intersect(const fn_call *call, vec *out);
fletch_status list_grade_up(const fn_call *call, vec *out);
fletch_status list_sort(const fn_call *call, vec *out);
expr *list_bind_sort(builder *b, expr *call);
expr *list_bind_reverse_sort(builder *b, expr *call);

/* list_build.c */

fletch_status list_value(const fn_call *call, vec *out);
fletch_status list_extract(const fn_call *call, vec *out);
fletch_status list_slice(const fn_call *call, vec *out);
fletch_status list_slice_by_steps(const fn_call *call, vec *out);
fletch_status list_concat(const fn_call *call, vec *out);
fletch_status list_repeat(const fn_call *call, vec *out);
fletch_status list_flatten(const fn_call *call, vec *out);
fletch_status list_length(const fn_call *call, vec *out);
fletch_status list_variant_length(const fn_call *call, vec *out);
fletch_status list_join_text(const fn_call *call, vec *out);
fletch_status list_range_of(const fn_call *call, vec *out);
fletch_status list_series_of(const fn_call *call, vec *out);
fletch_status list_time_range_of(const fn_call *call, vec *out);
fletch_status list_time_series_of(const fn_call *call, vec *out);

/* list_aggregate.c */

fletch_status list_aggregate(const fn_call *call, vec *out);
/* For list_aggregate(list, name, ...). */
expr *list_bind_aggregate(builder *b, expr *call);
/* For list_NAME(list). */
expr *list_bind_named_aggregate(builder *b, expr *call);
