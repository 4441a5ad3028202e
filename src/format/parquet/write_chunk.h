/* From one leaf's rows in a row group to its compressed pages. Any number of chunks, and then of pages, can be worked
 * on at once, each with a workshop of its own. */
#pragma once

#include "format/parquet/write_options.h"
#include "format/parquet/write_statistics.h"

/* One worker's memory, which is used again from row group to row group. */
typedef struct {
    arena lasting;
    arena results; /* What chunks and pages point at. */
    arena scratch;
    buf plain, compressed;
    codec_state *codecs;
} page_workshop;

page_workshop pq_workshop_start(mem_budget *budget);
/* It can be used again. */
void pq_workshop_release(page_workshop *shop);

typedef struct {
    leaf_rows rows;
    pq_encoding encoding;
    slice stored; /* With its header. Empty until it is encoded. */
    size_t uncompressed_bytes;
} output_page;

typedef struct {
    const output_leaf *leaf;
    leaf_rows rows;
    bool needs_bloom_filter;
    /* pq_start_chunk sets these. */
    output_page dictionary_page, *pages;
    value_summary *summaries; /* By page, once that is encoded. */
    size_t page_count;
    slice bloom_filter;
} output_chunk;

/* Chooses the encoding and cuts the pages. A chunk that gets a dictionary is encoded at once, while that is at hand. */
fletch_status pq_start_chunk(const output_options *options, output_chunk *chunk, page_workshop *shop,
                             fletch_error *err);
/* For each page that is left. */
fletch_status pq_encode_page(const output_options *options, const output_chunk *chunk, size_t page, page_workshop *shop,
                             fletch_error *err);
