/* What the files of a dataset's source share. */
#pragma once

#include <pthread.h>

#include "dataset/dataset.h"
#include "scan/estimates.h"

#define SCHEMA_BUCKET_COUNT 1024

/* An open file. The first one with each distinct set of columns and origins stays open, and stands for that schema. */
typedef struct opened_file {
    arena mem;
    const file_table *table;
    size_t file;
    const struct opened_file *schema; /* Itself, if it stands for one. Only then is the rest set. */
    size_t schema_number;
    struct opened_file *next_in_bucket;
} opened_file;

typedef struct {
    const opened_file *schema; /* Set once the table's columns hold this file's. */
    atomic_bool is_unreadable; /* It has no say in the columns. A scan that gets to it reports why. */
} dataset_file;

typedef struct {
    /* By file, if the column's type holds some files' values only up to a magnitude; else NULL. */
    bool *is_proven;
    const type *agreed; /* If it keeps an origin: its type in each known file that has it. Else NULL. */
} dataset_column;

typedef struct {
    source source;
    arena *mem;
    const file_format *format;
    source_args args;
    dataset_file *files;

    const type *row_type; /* The union of the files that have a `schema`, in their order. */
    dataset_column *columns;
    LIST_OF(slice) disproven_names; /* Of the columns that have a value past such a magnitude. */
    const type *agreed_table; /* If it keeps the metadata about the whole table: the columns of a file that has it. */
    atomic_bool has_unlike_metadata; /* A file has been opened that differs from its schema's first in that. */

    pthread_mutex_t lock; /* Guards the rest. */
    opened_file *buckets[SCHEMA_BUCKET_COUNT];
    size_t schema_count;
} dataset;

static inline bool is_skipped(const scan_request *request, size_t file) {
    return request->skipped_files && request->skipped_files[file];
}

/* open_files.c. Any thread. */
fletch_status dataset_open_file(dataset *set, query_env *env, size_t file, const opened_file **out, fletch_error *err);
/* NULL is ignored. */
void dataset_close_file(const opened_file *opened);
void dataset_close_schemas(dataset *set);

/* discover.c */
void dataset_guess_columns(builder *b, dataset *set);
bool dataset_is_certain(const source *src, const scan_request *request);
fletch_status dataset_discover(source *src, query_env *env, const scan_request *request, fletch_error *err);

/* prove.c. Whether the table's type for a column keeps every value that a file has in it. Any thread. */
fletch_status dataset_prove(dataset *set, query_env *env, size_t file, size_t column, bool *holds, fletch_error *err);

/* estimate.c */
double dataset_estimate(source *src, builder *b, const scan_field *fields, size_t field_count,
                        field_estimate *estimates);

/* rewrite.c */

/* A request in the names and types of one schema. */
typedef struct {
    scan_request request;
    expr **outputs;     /* Of the table's request, over the batches of this one; NULL if those are right as they are. */
    bool is_hopeless;   /* No row can meet the filters. */
    const char *misfit; /* Or NULL: why the table's columns do not hold the schema's. Nothing else is then set. */
    LIST_OF(size_t) unproven_columns; /* Of the table. They hold a file's values only if that is proven. */
} file_request;

file_request *dataset_rewrite(builder *b, const dataset *set, const scan_request *request, const type *file_columns);
/* The file's column that is this column of the table, as a field with no type if it has none. */
scan_field dataset_file_column(builder *b, const dataset *set, const type *file_columns, size_t column);

/* dataset_scan.c */
scan *dataset_start(source *src, builder *b, const scan_request *request);
fletch_status dataset_open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err);
fletch_status dataset_claim(scan_reader *reader, uint32_t last_part, morsel_id *morsel, claim_outcome *outcome,
                            fletch_error *err);
fletch_status dataset_next(scan_reader *reader, batch *out, bool *is_done, fletch_error *err);
