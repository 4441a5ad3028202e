/* How a producer's arrays get from a scan into a result, uncopied.
 *
 * The scan says which vectors it made of which arrays. Vectors are read-only, so one that reaches the end of the
 * pipeline unchanged still holds those very rows, and export hands on the array in its place. */
#pragma once

#include "vector/vec.h"

/* Keeps a record batch alive. Any thread may take and drop references. */
typedef struct arrow_lender {
    atomic_size_t reference_count;
    void (*release)(struct arrow_lender *self);
} arrow_lender;

static inline arrow_lender *arrow_lender_retain(arrow_lender *lender) {
    lender->reference_count++;
    return lender;
}

static inline void arrow_lender_drop(void *opaque) {
    arrow_lender *lender = opaque;
    if (lender && --lender->reference_count == 0) lender->release(lender);
}

typedef struct {
    vec values;
    const struct ArrowArray *array; /* Its schema is the origin of the type of `values`. */
} arrow_lent_column;

/* For one batch of a scan. */
typedef struct arrow_loan {
    arrow_lender *lender;
    uint64_t first_row; /* Of the arrays. */
    uint32_t row_count; /* 0 if a filter has left gaps, so that only dictionaries can be borrowed. */
    const arrow_lent_column *columns;
    size_t column_count;
} arrow_loan;
