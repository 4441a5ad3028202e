/* An ArrowSchema, checked and worked out once for the loops that import and export its arrays. */
#pragma once

#include "vector/arrow/ipc_types.h"
#include "vector/arrow/schema.h"

typedef struct arrow_field {
    const type *type; /* As arrow_type_of gives it. */
    ipc_type format;  /* For a dictionary, that of its codes. */
    /* Our integer is Arrow's times this; but for a date in milliseconds, Arrow's is ours times this. */
    i128 factor;
    struct arrow_field *children;
    size_t child_count;
    const struct arrow_field *dictionary; /* Of its values, or NULL. */
    size_t dictionary_index;              /* In the tree, counting each field before its children. */
    struct arrow_order *order;            /* If these are the values of an ordered dictionary. */
    const uint8_t *union_codes;           /* By child. */
} arrow_field;

typedef struct {
    arrow_field root;
    LIST_OF(const arrow_field *) dictionaries; /* The fields that have one, by `dictionary_index`. */
    bool is_for_export;
} arrow_tree;

/* As arrow_type_of. */
const arrow_tree *arrow_tree_of(builder *b, const struct ArrowSchema *node);
/* The tree of what arrow_lay_out_schema makes, which is put in `*schema`. */
const arrow_tree *arrow_tree_for_export(builder *b, const type *columns, struct ArrowSchema *schema);

/* The C data interface leaves the sizes of buffers to be worked out from the type. The last buffer of an array of
 * views, which holds the sizes of the others, does not count. */
size_t arrow_stored_buffer_count(const arrow_field *f, const struct ArrowArray *a);
uint64_t arrow_buffer_bytes(const arrow_field *f, const struct ArrowArray *a, size_t index);
/* Among these rows of an array whose first buffer is its validity. */
uint64_t arrow_count_nulls(const struct ArrowArray *a, uint64_t first_row, uint64_t row_count);
/* Whether two arrays of one type, both alive, are the same rows of the same buffers. */
bool arrow_is_same_array(const struct ArrowArray *a, const struct ArrowArray *b);
