/* Finds the items of a list by their hash, so that generated SQL with thousands of them is planned in linear time.
 *
 * The list may grow between searches, but what its items hash to must not change. A short one is just gone through. */
#pragma once

#include "function/expr.h"

/* A zeroed one is empty. Positions count from 1 here, and 0 is none. */
typedef struct {
    const void *items;
    size_t count, capacity;
    uint32_t *firsts, *lasts; /* By bucket. */
    uint32_t *nexts;          /* By item. */
} list_index;

typedef struct {
    const list_index *index; /* NULL if every item is a candidate. */
    size_t at;               /* Past the list's end when there are no more. */
} list_search;

typedef uint64_t (*item_hash)(const void *item);

/* `index` may be NULL. */
list_search list_search_start(builder *b, list_index *index, const void *items, size_t count, size_t item_bytes,
                              item_hash hash_of, uint64_t wanted);

static inline void list_search_advance(list_search *search) {
    search->at = search->index ? (size_t)search->index->nexts[search->at] - 1 : search->at + 1;
}

/* Runs `search.at` over the positions of the items that may have the wanted hash, in their order. */
#define FOR_EACH_CANDIDATE(search, b, index, list, hash_of, wanted)                                                    \
    for (list_search search =                                                                                          \
             list_search_start(b, index, (list).items, (list).count, sizeof *(list).items, hash_of, wanted);           \
         (search).at < (list).count; list_search_advance(&(search)))

/* The same for names that differ only in case. */
uint64_t name_hash(slice name);
/* The same for expressions that are `expr_equal`. */
uint64_t expr_hash(const expr *e);
/* The position of the first expression that equals `e`, or -1. */
ptrdiff_t find_expr(builder *b, list_index *index, expr_list list, const expr *e);
