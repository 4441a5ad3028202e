/* A column chunk's dictionary. A chunk has one for all of its pages or for none. */
#pragma once

#include "format/parquet/write_rows.h"

typedef struct {
    size_t size;           /* 0 if a dictionary does not pay. */
    const slice *entries;  /* In the order of their first use, pointing into the rows. */
    const uint32_t *codes; /* For each value; padded. */
} output_dictionary;

/* Makes a dictionary, in `scratch`, if it and the codes take less than `rival_bytes`. Values that hardly repeat are
 * told by a sample. */
fletch_status pq_build_dictionary(const output_leaf *leaf, const leaf_rows *rows, size_t rival_bytes, arena *scratch,
                                  output_dictionary *out, fletch_error *err);
