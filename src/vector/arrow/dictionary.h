/* Distinct values by their codes: of a dictionary that is being written, or in the order that an ordered one gives. */
#pragma once

#include "vector/vec.h"

/* Start one with `(arrow_dictionary){mem}`. */
typedef struct {
    arena *mem;
    slice *packed;   /* By code, as pack_value makes them. */
    uint32_t *table; /* Codes plus one, by hash. It is twice as long as `packed`. */
    uint32_t count, capacity;
    uint32_t ordered_count; /* How many values of an order it has taken. */
} arrow_dictionary;

/* Adds a copy of the value unless it is there. */
fletch_status arrow_dictionary_code(arrow_dictionary *d, slice packed, uint32_t *code, fletch_error *err);

/* Vectors hold values and not codes, so the order of a dictionary goes from import to export beside them, in the type.
 * It grows as dictionaries are imported, which is before any row that uses them. Any thread may use one. */
typedef struct arrow_order arrow_order;

arrow_order *arrow_order_new(builder *b);
/* Appends those values of a flat vector that are new. */
fletch_status arrow_order_extend(arrow_order *order, const vec *values, fletch_error *err);
/* Adds to `d` the values that it has not taken yet. */
fletch_status arrow_order_give(arrow_order *order, arrow_dictionary *d, fletch_error *err);

/* Says that it has all the values that it will get. Only before other threads can see it. */
void arrow_order_complete(arrow_order *order);
/* These take NULL, and treat an order that may still grow as none. */
bool arrow_order_is_complete(const arrow_order *order);
bool arrow_orders_equal(const arrow_order *a, const arrow_order *b);
