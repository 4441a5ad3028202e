/* The one routine that rules out stretches of rows (row groups, pages, stripes, segments) by their statistics. */
#pragma once

#include "scan/source.h"

/* What is known of one field, over each of a number of stretches. */
typedef struct {
    /* Flat, of the field's type, with a slot for each stretch; NULL where unknown, and no `type` if unknown for all.
     * They need only enclose the values, as truncated ones do. They say nothing of NaN, which may always be there. */
    vec lowest, highest;
    const bool *may_have_nulls, *may_have_values; /* Each by stretch, or NULL for true. */
} field_statistics;

/* Clears `may_match[i]` for each stretch in which no row can meet all of the request's filters, or get past its
 * bound as that stands now. `statistics` are by field of the request. */
fletch_status prune_stretches(evaluator *ev, const scan_request *request, const field_statistics *statistics,
                              uint32_t stretch_count, bool *may_match, fletch_error *err);
/* Whether the statistics prove that every row of the stretch meets this filter, which can then be left out there. */
fletch_status filter_always_holds(evaluator *ev, const expr *filter, const field_statistics *statistics,
                                  uint32_t stretch, bool *holds, fletch_error *err);
/* Marks, by field, those whose statistics could rule anything out. */
void pruning_mark_fields(const scan_request *request, bool *is_useful);
/* For Bloom filters: if the filters let a field have only a few values (by = or IN), those constants, at the field's
 * type; else none. */
expr_list pruning_wanted_values(builder *b, const scan_request *request, uint32_t field_index);

/* The value of a top-N's first key in its Nth row so far. No row that sorts after it can be among the first N. */
typedef struct scan_bound {
    uint32_t field; /* Of the request. */
    sort_order order;
    struct bound_value *value; /* Shared by the copies that are made for each file. */
    uint64_t row_count;        /* N, if every row that meets the request's filters reaches the sort; else 0. */
} scan_bound;

scan_bound *scan_bound_new(builder *b, uint32_t field_index, const type *t, sort_order order);
/* The same bound, for a request that has its field in another place, and of whose rows the caller may drop some. */
const scan_bound *scan_bound_for_field(builder *b, const scan_bound *bound, uint32_t field_index, bool drops_rows);
/* Tightens the request's bound, if any, before a row is read: to the far end of a stretch that fills the top-N alone.
 * So the newest rows of a file in order of time are found without reading the older ones. */
fletch_status scan_bound_foresee(evaluator *ev, const scan_request *request, const field_statistics *statistics,
                                 uint32_t stretch, uint64_t row_count, fletch_error *err);
/* Tightens the bound to row 0 of `value`, if that is tighter. Any thread. */
void scan_bound_offer(const scan_bound *bound, const vec *value);
/* The rows, of `*count` values of its field, that do not sort after it. `rows` needs room for 64 more. */
fletch_status scan_bound_filter(const scan_bound *bound, arena *scratch, const vec *values, uint32_t *rows,
                                uint32_t *count, fletch_error *err);
