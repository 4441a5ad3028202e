/* Reading JSON values into vectors, checking each against its type. */
#pragma once

#include "base/cpu.h"
#include "format/json/members.h"
#include "format/json/records.h"

/* How one worker reads one type. */
typedef struct value_reader {
    member member;           /* In its struct's reader. */
    type_id id;              /* TYPE_ANY for a known key whose value is not wanted. */
    uint32_t index;          /* Of its vector among the struct's. */
    bool skips_unknown_keys; /* A declared struct does; for an inferred one they are misfits. */
    member_set fields;
    struct value_reader *element;
} value_reader;

/* Whether the kernels can read this type themselves. */
bool json_reads_natively(const type *t);
/* NULL if out of memory. */
value_reader *value_reader_new(const type *t, arena *mem);
/* Adds a field to a struct's reader; `t` is NULL for a key that is only to be passed over. False if out of memory. */
bool value_reader_add_field(value_reader *parent, slice name, const type *t, uint32_t index, arena *mem);

/* Gives `out` `count` slots, all NULL, as the kernels need them. */
fletch_status json_begin_vector(const type *t, uint32_t count, arena *mem, vec *out, fletch_error *err);
/* Notes where no NULL is left. */
void json_end_vector(vec *v);

typedef struct {
    const json_records *records;
    const uint32_t *positions; /* Of the batch's first record, at the wanted slot. */
    const uint32_t *rows;
    uint32_t row_count;
    arena *mem;
    buf *decoded;
    fletch_error *err; /* Its status stays FLETCH_OK unless memory runs out. */
} value_batch;

typedef struct {
    /* Reads the rows from `first` on. Returns the first whose value does not fit or is malformed, or the count. */
    uint32_t (*read_column)(const value_batch *batch, value_reader *reader, uint32_t first, vec *out);
} value_kernel_table;

SIMD_DECLARE(value_kernel_table, value_kernels);
