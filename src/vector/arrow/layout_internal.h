/* What the layout_*.c files share. Each function takes a flat vector, and lays out its first `out->length` slots. */
#pragma once

#include "vector/arrow/layout.h"

typedef struct ArrowArray array;

static inline uint32_t length_of(const array *a) { return (uint32_t)a->length; }

/* With its children, but with no buffers yet. */
fletch_status layout_start_array(const arrow_field *f, uint32_t length, arena *mem, array *out, fletch_error *err);
/* The caller fills `size_bytes`; the padding that Arrow lets a consumer read is zeroed. NULL if out of memory. */
void *layout_add_buffer(const arrow_workspace *space, array *out, int index, size_t size_bytes);
COLD fletch_status layout_fail_on_value(const vec *v, uint32_t slot, const char *reason, const arrow_workspace *space,
                                        fletch_error *err);
COLD fletch_status layout_fail_on_size(const char *what, fletch_error *err);

fletch_status layout_array(const arrow_field *f, const vec *v, uint32_t length, const arrow_workspace *space,
                           array *out, fletch_error *err);
/* For a vector that arrow_import made of a dictionary: the codes into that same dictionary. */
fletch_status layout_own_codes(const arrow_field *f, const vec *v, uint32_t length, const arrow_workspace *space,
                               array *out, fletch_error *err);
/* These find `out` started, with its validity. */
fletch_status layout_values(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                            fletch_error *err);
fletch_status layout_dictionary(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                                fletch_error *err);
fletch_status layout_runs(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                          fletch_error *err);
fletch_status layout_union(const arrow_field *f, const vec *v, const arrow_workspace *space, array *out,
                           fletch_error *err);
