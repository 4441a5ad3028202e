/* What the import_*.c files share. */
#pragma once

#include "vector/arrow/import.h"
#include "vector/arrow/message.h"

/* One array being imported. `rows` count from the start of its buffers, and lie within its length. */
typedef struct {
    const arrow_importer *im;
    const arrow_field *field;
    const arrow_array *array;
    arrow_rows rows;
} import_job;

ALWAYS_INLINE uint32_t row_at(arrow_rows rows, uint32_t i) { return rows.list ? rows.list[i] : i; }

/* Uninitialized and padded. */
fletch_status import_alloc(const arrow_importer *im, uint64_t count, size_t item_bytes, void *out);
/* A padded part of a buffer. */
fletch_status import_bytes(const import_job *job, size_t buffer, uint64_t offset, uint64_t size_bytes,
                           const char **out);
/* The items of the job's rows, one after another, aligned and padded. Each `word_bytes` of them are little-endian. */
fletch_status import_items(const import_job *job, size_t buffer, size_t item_bytes, size_t word_bytes,
                           const char **out);
/* The same for signed offsets, sizes or ends, as 64 bits. Negative ones become huge. */
fletch_status import_integers(const import_job *job, size_t buffer, size_t item_bytes, const uint64_t **out);
/* Where each row's bytes or elements start and end, by its offsets or its offset and size. The result is checked:
 * no row ends before it starts, and all lie from `lowest` to `highest`. */
typedef struct {
    const uint64_t *starts, *ends;
    uint64_t lowest, highest, total;
} import_ranges;
fletch_status import_ranges_of(const import_job *job, import_ranges *out);

/* As arrow_import, but always flat, and NULL where `parent`, if it is not NULL, is. */
fletch_status import_child(const import_job *job, size_t index, arrow_rows rows, const vec *parent, vec *out);

/* These find `out` with its validity, and add the rest. */
fletch_status import_values(const import_job *job, vec *out);
fletch_status import_strings(const import_job *job, vec *out);
fletch_status import_views(const import_job *job, vec *out);
fletch_status import_lists(const import_job *job, vec *out);
fletch_status import_lengths(const import_job *job, vec *out);
fletch_status import_runs(const import_job *job, vec *out);
fletch_status import_union(const import_job *job, vec *out);

/* Of a word inside an item, which import_items was not asked to turn around. */
ALWAYS_INLINE uint32_t import_u32(const import_job *job, const char *at) {
    return job->im->is_big_endian ? __builtin_bswap32(load_u32(at)) : load_u32(at);
}
