/* From Parquet's VARIANT group, shredded or not, to our VARIANT. */
#pragma once

#include "vector/vec.h"

/* `group` is a flat struct with the fields `metadata`, `value` and `typed_value` (one of the last two may be missing),
 * in any order, read as ordinary structs, lists and leaves. `out` gets as many slots, in `mem`, and may be `group`.
 * A failure is FLETCH_DATA, to which the caller appends the place. */
fletch_status pq_variant_read(const vec *group, arena *mem, vec *out, fletch_error *err);
