/* A running plan, from which one thread takes the result piece by piece while the pool works ahead. */
#pragma once

#include "exec/ordered.h"

typedef struct execution execution;

/* Nothing runs yet. `b->mem` stops and releases it. */
execution *execution_new(builder *b, const plan *root, collector target, bool is_timed);
/* As pipeline_need_all_rows, before it runs. */
void execution_need_all_rows(execution *x);
/* The next piece that has rows, or NULL at the end. Give it back with execution_recycle. */
fletch_status execution_next(execution *x, piece **out, fletch_error *err);
void execution_recycle(execution *x, piece *p);
/* Stops the workers, until the next execution_next. */
void execution_pause(execution *x);
/* Whether rows come out while tables are still being read, so that a guessed type may yet prove wrong. */
bool execution_streams_tables(const execution *x);
bool execution_is_live(const execution *x);
