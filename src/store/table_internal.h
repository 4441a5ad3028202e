/* What the files behind table.h share. */
#pragma once

#include "store/table.h"

/* Makes a segment of the edit's table private, and then one of its chunks. NULL if out of memory. */
segment *table_own_segment(table_edit *edit, size_t index);
chunk *segment_own_chunk(segment *s, size_t index, mem_budget *budget);
/* Adds a chunk as it is, with its own ids. */
fletch_status table_push_chunk(table_edit *edit, const chunk *c, fletch_error *err);
/* Drops and merges the chunks that deletes have left empty or thin. If none is left, the segment becomes NULL. */
fletch_status table_tidy_segment(table_edit *edit, size_t index, fletch_error *err);

/* table_keys.c: adds the live rows of `c`, which the table has already, to the indexes of its keys. */
fletch_status table_add_keys(table_edit *edit, const chunk *c, fletch_error *err);
/* Retains it; or gives NULL in a forked child, where a thread that is gone may have left it half changed. */
struct key_index *key_index_share(struct key_index *index);
