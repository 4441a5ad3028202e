/* One operator's temporary files, and the rule for when it needs them. Any thread may use a store.
 *
 * The rule: an operator may hold no more than is still free. So the first large one takes up to half of the budget and
 * the next up to half of the rest, whether they belong to one statement or to several, and none has to know of the
 * others. What is left over is room for the step that an operator takes last, such as indexing or sorting. */
#pragma once

#include "plan/plan.h"

typedef struct spill_store spill_store;

/* Bytes on disk. */
typedef struct {
    uint64_t offset;
    size_t size_bytes;
    uint32_t row_count; /* For the functions of blocks.h. */
    uint32_t file;
} spill_block;

/* No file is made before the first write. The bytes are counted for `node`, if that is not NULL. `b->mem` closes it. */
spill_store *spill_store_new(builder *b, const plan *node);

/* Says that one worker now holds `held_bytes` that it could spill. `*share` is that worker's own, and starts as 0. */
void spill_hold(spill_store *store, size_t *share, size_t held_bytes);
/* The same, and answers whether that worker should spill them: the operator holds too much, and this is no small part.
 * Cheap enough for every batch. With the setting `force_spill`, any bytes are too many. */
bool spill_is_due(spill_store *store, size_t *share, size_t held_bytes);
/* How much the operator may hold at this moment, with what its workers have said that they do. Never 0, and blind to
 * `force_spill`. For sizing buffers, and the parts that are read back. */
size_t spill_allowance_bytes(const spill_store *store);

fletch_status spill_write(spill_store *store, slice bytes, spill_block *out, fletch_error *err);
/* Fills `out` with the block's bytes. A part of a block is a block too. */
fletch_status spill_read(const spill_store *store, spill_block block, char *out, fletch_error *err);
