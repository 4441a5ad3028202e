/* Which fields of different files are one column, and the type that holds them all (design rule 2). */
#pragma once

#include "vector/type.h"

/* Orders names so that those which differ only in case or outer spaces are equal. */
int compare_loose_names(slice a, slice b);

typedef struct {
    slice *names; /* Of the columns, in the order in which they first come. */
    size_t count;
    uint32_t **columns; /* columns[r][i] is the column of field i of record r. */
} field_matching;

/* Names match loosely, unless one record spells a name in two ways: then each spelling is a column of its own. Where a
 * record repeats a name, its nth field of that name is the nth column of that name. */
field_matching match_fields(builder *b, const type *const *records, size_t record_count);

/* The type that holds the values of all these, whatever their order. If `is_hopeful`, it may be one that holds them
 * only up to exact_magnitude, as DOUBLE holds BIGINT. */
const type *unite_types(builder *b, const type *const *types, size_t count, bool is_hopeful);

/* The largest stored integer of `from`, in magnitude, that `to` is sure to keep; or 0 if it keeps them all. */
i128 exact_magnitude(const type *from, const type *to);

/* By column of a matching, the types that the records give it. */
typedef LIST_OF(const type *) type_set;
type_set *matched_types(builder *b, const field_matching *matching, const type *const *records, size_t record_count);
