/* The statistics of pages and column chunks. */
#pragma once

#include "format/parquet/write_dictionary.h"

typedef struct {
    size_t null_count, nan_count, value_count;
    /* If there are values and they have an order. A number lies here, and anything else in the rows. */
    uint64_t min_number, max_number;
    slice min_bytes, max_bytes;
} value_summary;

/* `codes` are those of `rows`, if `dictionary` has entries. */
fletch_status pq_summarize(const output_leaf *leaf, const leaf_rows *rows, const output_dictionary *dictionary,
                           const uint32_t *codes, arena *scratch, value_summary *out, fletch_error *err);

/* The statistics of a chunk with these pages, in `mem`. Appends its column index too, if every page has bounds. */
fletch_status pq_describe_pages(const output_leaf *leaf, const value_summary *pages, size_t page_count, arena *mem,
                                arena *scratch, pq_statistics *out, buf *column_index, fletch_error *err);
