/* Arrow arrays that grow at their ends, so that many batches become one record batch in its final buffers.
 *
 * How large the buffers get is not known beforehand. They start as large as those of the last record batch were, all in
 * one block, so that in a steady stream nothing moves and little is wasted. */
#pragma once

#include "vector/arrow/layout.h"

#define GROWING_BUFFER_COUNT 3

typedef struct {
    char *data;
    size_t size_bytes, capacity_bytes;
    bool is_own_block;
} growing_buffer;

typedef struct growing_array {
    const arrow_field *field;
    struct growing_set *set;
    uint64_t length, null_count;
    growing_buffer *buffers;
    struct growing_array *children;
} growing_array;

/* The columns of one record batch. */
typedef struct growing_set {
    mem_budget *budget;
    size_t goal_bytes;    /* The buffers are not expected to hold more than this in all. */
    atomic_size_t *hints; /* By buffer. Shared by the sets of one result. */
    growing_buffer *buffers;
    size_t buffer_count, size_bytes;
    void *block;
    growing_array table;
} growing_set;

/* How many hints it takes. */
size_t growing_buffer_count(const arrow_field *f);
/* `mem` takes its structure, and releases what growing_finish has not handed on. NULL if out of memory. */
growing_set *growing_set_new(const arrow_field *table, atomic_size_t *hints, size_t goal_bytes, arena *mem);

/* An `arrow_workspace.place_bytes` whose context is an array. If that holds strings, they need no second copy. */
char *growing_place_bytes(void *context, const arrow_field *f, size_t size_bytes);
/* `added` is as layout.h makes it, with kept dictionaries. False if offsets or the ends of runs would overflow. */
bool growing_has_room(const growing_array *a, const struct ArrowArray *added);
/* False if out of memory, after which the set is good only for release. */
bool growing_append(growing_array *a, const struct ArrowArray *added);
/* Makes a struct array, without dictionaries, which lies in or is released by `mem`. The set is then used up. */
fletch_status growing_finish(growing_set *set, arena *mem, struct ArrowArray *out, size_t *held_bytes,
                             fletch_error *err);
