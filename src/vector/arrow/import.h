/* Arrow arrays as vectors, a slice at a time.
 *
 * Nothing about an array is trusted. Each offset, length, code, view and string is checked as it is used, while it is
 * in the cache, so columns and rows that a query passes over cost nothing. Values of a fixed width are borrowed where
 * our layout is Arrow's, and strings point into the buffers. */
#pragma once

#include "vector/arrow/field.h"
#include "vector/vec.h"

typedef struct {
    const char *data;
    uint64_t size_bytes;
    bool is_padded;
    bool is_deferred; /* It is not in memory, or not plain, so `arrow_importer.load` gets its bytes. */
} arrow_buffer;

/* The values of a dictionary, behind one NULL slot. */
typedef struct {
    vec values;
    uint64_t id; /* From vec_new_dictionary_id. */
} arrow_entries;

/* An ArrowArray that knows the sizes of its buffers. It has the children, and at least the buffers, of its field. */
typedef struct arrow_array {
    uint64_t length, offset;
    bool may_have_nulls;
    arrow_buffer *buffers;
    size_t buffer_count;
    struct arrow_array *children;
    const arrow_entries *dictionary;
} arrow_array;

typedef struct arrow_importer {
    arena *mem; /* Takes the result. */
    buf *text;  /* Scratch, which is left empty. */
    fletch_error *err;
    bool is_big_endian;
    /* Either makes the buffer no longer deferred, or points `*bytes` at a padded copy of that part of it. */
    fletch_status (*load)(void *context, arrow_buffer *buffer, uint64_t offset, size_t size_bytes, const char **bytes,
                          fletch_error *err);
    void *context;
    /* Optional: takes the place of arrow_import_dictionary, for the dictionary of `f`. */
    fletch_status (*find_entries)(const struct arrow_importer *im, const arrow_field *f, const struct ArrowArray *from,
                                  const arrow_entries **out);
} arrow_importer;

/* `count` of the `span` slots from `first` on: those in `list`, which count from `first`, or all if that is NULL. */
typedef struct {
    uint64_t first;
    uint32_t span, count;
    const uint32_t *list;
} arrow_rows;

/* Makes a vector that is flat or, for a dictionary, of that form. Damage is FLETCH_DATA, and the caller appends the
 * place. */
fletch_status arrow_import(const arrow_importer *im, const arrow_field *f, const arrow_array *a, arrow_rows rows,
                           vec *out);

/* A way down through structs, by the index of a child at each level. */
typedef struct {
    const size_t *children;
    size_t depth;
    bool is_length; /* It ends at lists with offsets, of which only the lengths are wanted. */
} arrow_path;

/* The same for what lies at the end of the path. */
fletch_status arrow_import_path(const arrow_importer *im, const arrow_field *f, const arrow_array *a, arrow_rows rows,
                                arrow_path path, vec *out);

/* With no values yet. `f` is the field of the values. */
fletch_status arrow_start_entries(const arrow_field *f, arena *mem, arrow_entries *out, fletch_error *err);
/* Appends all of `a` to entries that lie in `mem`. Unless `is_lasting`, its strings are copied there too. A copy that
 * arrow_copy_entries made earlier stays as it is, and may be in use meanwhile. */
fletch_status arrow_add_entries(const arrow_importer *im, const arrow_field *f, const arrow_array *a, bool is_lasting,
                                arena *mem, arrow_entries *entries);
/* The copy shares the values. */
fletch_status arrow_copy_entries(const arrow_entries *from, arena *mem, arrow_entries *out, fletch_error *err);

/* Describes an array of the C data interface, which must outlast the result, and imports its dictionaries. */
fletch_status arrow_array_of(const arrow_importer *im, const arrow_field *f, const struct ArrowArray *from,
                             arrow_array *out);
/* `f` is the field of the values. */
fletch_status arrow_import_dictionary(const arrow_importer *im, const arrow_field *f, const struct ArrowArray *from,
                                      const arrow_entries **out);
