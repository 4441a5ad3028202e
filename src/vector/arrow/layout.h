/* Batches in Arrow's layout, for the C data interface and for IPC alike.
 *
 * The nodes lie in an arena and have no `release` yet. Every offset is 0. Every byte of a buffer is defined: a NULL
 * slot holds zeros, or an empty string or list. */
#pragma once

#include "vector/arrow/dictionary.h"
#include "vector/arrow/field.h"
#include "vector/vec.h"

typedef struct {
    arena *mem;     /* Takes the result. */
    arena *scratch; /* Takes what is needed only meanwhile. It may be `mem`. */
    buf *text;      /* Likewise, and is left empty. */
    bool may_share; /* The result may point at the batch's own bytes and into `scratch`. */
    /* Optional, by `dictionary_index`. Codes then hold from batch to batch, and arrays come without `dictionary`. */
    arrow_dictionary *kept;
    /* Optional: where the bytes of this field's strings go, with padding after them; or NULL for `mem`. */
    char *(*place_bytes)(void *context, const arrow_field *f, size_t size_bytes);
    void *place_context;
} arrow_workspace;

/* As a struct array. `table` is from arrow_tree_for_export. A value that Arrow's type cannot hold is an error. */
fletch_status arrow_lay_out_batch(const arrow_field *table, const batch *rows, const arrow_workspace *space,
                                  struct ArrowArray *out, fletch_error *err);
/* The values of a kept dictionary, which may add to those of the fields inside it. */
fletch_status arrow_lay_out_kept(const arrow_field *f, const arrow_workspace *space, struct ArrowArray *out,
                                 fletch_error *err);
