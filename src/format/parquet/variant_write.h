/* From our VARIANT to the two columns of Parquet's unshredded VARIANT group. */
#pragma once

#include "vector/vec.h"

/* Makes two flat BLOB vectors of `row_count` slots, in `mem`. Both are NULL where `variants`, of any form, is.
 * A value that no Variant type holds exactly is FLETCH_DATA, to which the caller appends the column. */
fletch_status pq_variant_write(const vec *variants, uint32_t row_count, arena *mem, vec *metadata, vec *value,
                               fletch_error *err);
