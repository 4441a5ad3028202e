/* A Parquet file on its way out: row groups, each followed by its Bloom filters, then page indexes and the footer. */
#pragma once

#include "format/parquet/write_chunk.h"

typedef struct output_file output_file;

/* It lives in, and is released by, `b->mem`. Writes nothing yet. */
output_file *pq_output_file(builder *b, const output_options *options, const fletch_output *output);
/* Encodes a row group on all workers, and writes it. `rows` is by leaf. */
fletch_status pq_write_group(output_file *file, const leaf_rows *rows, fletch_error *err);
fletch_status pq_write_footer(output_file *file, fletch_error *err);
/* Frees the memory that is kept only to speed up the next row group. */
void pq_trim_output_file(output_file *file);
