/* Any value as text, the one way that casts, writers and messages all show it. */
#pragma once

#include "vector/vec.h"

/* What CAST(value AS VARCHAR) gives, as DuckDB writes it; a NULL is "NULL". A VARIANT string has no quotes. */
void value_append_text(const vec *v, uint32_t row, buf *out);
/* Minified JSON. A timestamp is "2026-01-02 03:04:05.5"; decimals and long integers are exact numbers; a map is an
 * object. NaN and the infinities, which JSON lacks, are written bare, as DuckDB and Python write and read them. */
void value_append_json(const vec *v, uint32_t row, buf *out);

/* Appends one slot (see vec_slot) that is not NULL. A loop over a column picks its writer once, by type. */
typedef void (*value_writer)(const vec *v, uint32_t slot, buf *out);
/* As value_append_text writes. */
value_writer value_text_writer(const type *t);
/* As value_append_json writes. */
value_writer value_json_writer(const type *t);
/* Appends the value that an OPAQUE slot holds, by calling `append` for it. */
void value_append_member(const vec *v, uint32_t slot, value_writer append, buf *out);
