/* A host's ArrowArrayStream as a table. stream_table.c deals with the producer, and stream_scan.c is the source.
 *
 * One thread at a time has the turn to call the producer, and holds no lock meanwhile. A reader waits for its turn,
 * but releasing a batch never does, since that thread may hold what the producer is waiting for, such as Python's GIL.
 * It leaves the batch to the thread that has the turn. */
#pragma once

#include "scan/source.h"
#include "vector/arrow/field.h"
#include "vector/arrow/loan.h"

typedef struct stream_batch {
    arrow_lender lender;
    struct ArrowArray array;             /* It has rows, and a child for each column. */
    uint64_t index;                      /* Among the batches that have rows. */
    _Atomic(struct stream_batch *) next; /* Only while the table keeps its batches. */
    struct producer *producer;
} stream_batch;

typedef struct {
    source source;
    atomic_size_t reference_count;
    arena mem;
    slice name;
    const arrow_tree *tree;
    fletch_stream_use use;
    struct producer *producer;
} stream_table;

extern const source_class stream_table_class;

/* Moves the stream, even if it fails. The caller has the table's one reference. */
fletch_status stream_table_new(mem_budget *budget, slice name, struct ArrowArrayStream *stream, fletch_stream_use use,
                               stream_table **out, fletch_error *err);
stream_table *stream_table_retain(stream_table *table);
void stream_table_release(stream_table *table);

/* Bracket each scan. A stream that is read once serves the scans of one statement, which must all begin before any
 * reads; if there are several, it keeps its batches until the last ends. */
fletch_status stream_table_begin_scan(stream_table *table, const query_env *env, fletch_error *err);
void stream_table_end_scan(stream_table *table);
/* The batch after `previous`, or the first; NULL at the end. The caller gets a reference. */
fletch_status stream_table_next(stream_table *table, const query_env *env, const stream_batch *previous,
                                stream_batch **out, fletch_error *err);
/* The rows that it has read from the producer. Returns whether those are all. */
bool stream_table_count_rows(stream_table *table, uint64_t *row_count);
