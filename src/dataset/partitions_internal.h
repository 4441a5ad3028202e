/* What the files of the partitions' wrapper share. */
#pragma once

#include "dataset/partition_keys.h"
#include "dataset/partitions.h"

/* Where the files have a column of a key's name, the one with this suffix has the paths' own values. */
#define PATH_SUFFIX "_from_path"

typedef struct {
    source source;
    source_class class; /* It has the optional functions that the inner source has. */
    source *inner;
    arena *mem;
    partition_keys keys;
    /* The inner source has the first `inner_count` files. The filters were foreseen to rule out the rest. */
    uint32_t file_count, inner_count;
    int64_t outgrown_us; /* When the last statement that needed the rest after all started. */
    /* Discoveries that left files out. The inner source may take them for no more than better guesses. */
    LIST_OF(scan_request) discoveries;
    const uint64_t *sizes_bytes; /* By file. */
} partitioned;

typedef enum {
    ORIGIN_FILE,
    ORIGIN_PATH,
    ORIGIN_BOTH /* The files have a column that is named like a key. The path fills in only where that is NULL. */
} field_origin;

typedef struct {
    field_origin origin;
    const partition_key *key;
    /* PATH, optional: a field of no type that the files must turn out to lack, or to have no value in. */
    const slice *unproven_name;
} field_source;

/* partitions.c */
partitioned *partitions_wrap(builder *b, source *inner, partition_keys keys, uint32_t inner_count);
/* Whether the request skips all files that the inner source lacks, or only asks what types a scan will have. */
bool partitions_cover(const partitioned *p, const scan_request *request);
/* As the inner source is to be told: NULL if the request skips none of its files. */
const bool *partitions_inner_skipped(const partitioned *p, const scan_request *request);
/* An array, by field of the request. */
field_source *partitions_find_origins(builder *b, const partitioned *p, const scan_request *request);

/* partition_estimate.c */
double partitions_estimate(source *src, builder *b, const scan_field *fields, size_t field_count,
                           field_estimate *estimates);

/* partition_scan.c */
const bool *partitions_skip_files(source *src, builder *b, const scan_request *request);
scan *partitions_start(source *src, builder *b, const scan_request *request);
fletch_status partitions_open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err);
fletch_status partitions_claim(scan_reader *reader, uint32_t last_part, morsel_id *morsel, claim_outcome *outcome,
                               fletch_error *err);
fletch_status partitions_next(scan_reader *reader, batch *out, bool *is_done, fletch_error *err);

/* partition_filter.c. Marks the files in which no row can meet the filters, and the filters that all rows of the other
 * files meet. NULL if it marks no file. */
const bool *partitions_apply_filters(builder *b, uint32_t file_count, const scan_request *request,
                                     const field_source *origins, bool *is_settled);
