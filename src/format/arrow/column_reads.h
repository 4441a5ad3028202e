/* Turns rows of Arrow record batches into a scan's batches, for IPC and for the C stream interface alike. */
#pragma once

#include "scan/filtered_read.h"
#include "vector/arrow/import.h"

/* Where one field of a request lies. */
typedef struct {
    size_t column;
    arrow_path inside; /* The structs that lead to it, whose other fields are not touched. */
    scan_field rest;   /* What is left of its path after those. */
} column_read;

/* Read-only, so a scan's readers share it. */
typedef struct {
    const arrow_field *table;
    const scan_request *request;
    const filtered_read *filtered;
    column_read *fields; /* By field of the request. */
    bool *is_wanted;     /* By column. */
    const char *label;   /* The file or table, for errors. */
} column_reads;

column_reads column_reads_plan(builder *b, const arrow_field *table, const scan_request *request, const char *label);

/* Rows of one record batch. Only the wanted columns need be filled in. */
typedef struct {
    const arrow_array *columns;
    uint64_t first_row;
    uint32_t row_count;
} batch_part;

/* Makes one batch of the parts' rows that meet the filters. Several parts are copied together. */
fletch_status column_reads_batch(const column_reads *reads, evaluator *ev, const arrow_importer *im,
                                 const batch_part *parts, size_t part_count, batch *out);
/* Names the column in an error about its data. */
fletch_status column_reads_place_error(const column_reads *reads, size_t column, fletch_status status,
                                       fletch_error *err);
