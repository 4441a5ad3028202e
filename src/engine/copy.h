/* What the files of COPY share. copy.c reads the options, copy_files.c writes files, and copy_partitions.c sorts rows
 * into folders. */
#pragma once

#include "engine/row_target.h"
#include "io/atomic_folder.h"
#include "io/block_codec.h"
#include "scan/sink.h"

/* Read-only while the statement runs. */
typedef struct {
    query_env *env;
    expr_list values;    /* What is written, from the query's columns. */
    const type *columns; /* Of those values. */
    expr_list keys;      /* PARTITION_BY: columns of the query, with their names. */
    const sink_class *format;
    source_args format_options;
    sink *encoder;     /* It only encodes; each file is written by a sink of its own. */
    codec compression; /* Of a text format's whole file. */
    int level;
    atomic_file *file; /* Exactly one of these two is set. */
    atomic_folder *folder;
    slice name_pattern, extension;
    uint64_t file_size_bytes;
} copy_spec;

/* Rows as the format's `encode` made them, and the same bytes compressed if the file is. */
typedef struct {
    slice plain, compressed;
    uint64_t row_count;
} encoded_rows;

/* The files of one folder, of which one at a time is unfinished; or the only file. Start one with its first three
 * members. One thread at a time may use it. */
typedef struct {
    const copy_spec *spec;
    const char *prefix; /* Its folder below the target, with a slash at the end; or empty. */
    arena mem;          /* Of the unfinished file. */
    struct unfinished_file *file;
    uint64_t file_count;
    size_t held_bytes;      /* What the sink has taken since it last wrote. */
    size_t peak_held_bytes; /* Since it was last flushed, which is about how much memory it keeps. */
} file_series;

/* Replaces `out` with a gzip member or a zstd frame. Any number of those in a row make a file. */
fletch_status copy_compress(const copy_spec *spec, evaluator *ev, slice plain, buf *out, fletch_error *err);

/* In these, `ev` is the calling thread's. */
fletch_status series_write(file_series *s, evaluator *ev, encoded_rows rows, fletch_error *err);
/* Has the sink write what it holds, even if that makes a short row group. */
fletch_status series_flush(file_series *s, evaluator *ev, fletch_error *err);
/* Ends the unfinished file. A series that has no file yet gets an empty one. */
fletch_status series_finish(file_series *s, evaluator *ev, fletch_error *err);
/* Gives up its descriptor until it is next written. */
fletch_status series_rest(file_series *s, fletch_error *err);

row_target copy_in_order(builder *b, const copy_spec *spec);
row_target copy_by_partition(builder *b, const copy_spec *spec);
