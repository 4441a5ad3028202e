/* A grouping whose groups need not fit in memory.
 *
 * A worker whose table is too large writes its groups to parts on disk, states and all, and starts afresh. A state is
 * plain bytes that may point into the table's heap, so the heap stays in memory. If it is the heap that takes the room,
 * or the table held hardly fewer groups than it was given rows, the worker makes no more states and writes the keys and
 * arguments of its rows instead. Each part is later read into a grouping of its own, which may spill in turn. So no
 * aggregate function needs to know about spilling. */
#pragma once

#include "exec/grouped.h"

typedef struct group_spill group_spill;

/* Rows on their way to a grouping. */
typedef struct {
    const batch *in;
    const uint32_t *selected; /* NULL for all. If it is not, the measures' filters are not applied. */
    uint32_t count;
    const vec *keys; /* Of the selected rows. */
    /* The DISTINCT measure that they are the values of. If NULL, they are for all the measures that are not DISTINCT.
     */
    const measure *fed;
} group_input;

/* `b->mem` releases it. */
group_spill *group_spill_new(builder *b, grouped *g, const plan *node);
/* Call it before adding rows to the worker's table, and add them only if it leaves `*is_taken` false. */
fletch_status group_spill_offer(group_spill *s, unsigned worker, evaluator *ev, const group_input *input,
                                bool *is_taken, fletch_error *err);
/* In place of grouped_seal. */
fletch_status group_spill_seal(group_spill *s, size_t *morsel_count, fletch_error *err);

/* These stand in for those of grouped_reader. */
typedef struct group_spill_reader group_spill_reader;
fletch_status group_spill_reader_open(group_spill *s, evaluator *ev, group_spill_reader **out, fletch_error *err);
fletch_status group_spill_reader_merge(group_spill_reader *reader, size_t morsel, fletch_error *err);
fletch_status group_spill_reader_next(group_spill_reader *reader, batch *out, fletch_error *err);
