/* How states hold a value of any type: as a string, called its spelling. That is a string's own bytes, the bytes of a
 * value that has a rank, or else the value packed. */
#pragma once

#include "function/aggregate/common.h"
#include "function/order_key.h"

/* The spellings of the rows of an argument, in it or in the evaluator's scratch; junk for a NULL. */
fletch_status spellings_of(const agg_states *s, const vec *arg, const str **out);
/* Strings in the result point into the heap or the evaluator's scratch. */
fletch_status vec_set_spelling(const agg_states *s, vec *out, uint32_t slot, const str *spelling);

/* Which of equal values is shown: the shortest spelling, then the lowest. */
ALWAYS_INLINE int spelling_compare(const str *a, const str *b) {
    if (str_equal(a, b)) return 0;
    return a->size != b->size ? (a->size < b->size ? -1 : 1) : str_compare(a, b);
}

/* A string that is replaced again and again, each time in the same space. */
typedef struct {
    str text;
    struct held_space {
        size_t capacity;
        char bytes[];
    } * space; /* NULL until it is first set. */
} held_text;

/* False if out of memory. */
bool held_text_set(held_text *held, const str *text, arena *heap);
