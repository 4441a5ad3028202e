/* Types and batches in Arrow's layout, for the C data interface and for IPC alike.
 *
 * The nodes lie in an arena and have no `release` yet. Every offset is 0. Every byte of a buffer is defined: a NULL
 * slot holds zeros, or an empty string or list. */
#pragma once

#include "vector/arrow/schema.h"
#include "vector/vec.h"

typedef struct {
    arena *mem;     /* Takes the result. */
    arena *scratch; /* Takes what is needed only meanwhile. It may be `mem`. */
    buf *text;      /* Likewise, and is left empty. */
    bool may_share; /* The result may point at the batch's own bytes and into `scratch`. */
} arrow_workspace;

/* As a struct array. A value that Arrow's type cannot hold is an error. */
fletch_status arrow_lay_out_batch(const batch *rows, const arrow_workspace *space, struct ArrowArray *out,
                                  fletch_error *err);
