/* Writes FlatBuffers front to back, straight into a `buf`.
 *
 * An offset in a FlatBuffer always points forward, so a parent is written first, with a hole for each child. The
 * position of such a hole is a link, and whatever adds an object fills the link that it is given. Running out of
 * memory shows in the buffer's status. */
#pragma once

#include "base/buf.h"

typedef size_t flat_link;
#define FLAT_LINK_BYTES 4

typedef struct {
    buf *out;
    size_t start; /* Alignment counts from here. */
} flat_builder;

/* One field of a table. Its index is its id in the schema; a union takes two, its type's and then its value's. */
typedef struct {
    uint8_t size_bytes; /* 1, 2, 4 or 8; or 0 if it is absent. */
    int64_t value;
    flat_link link; /* Set to where it was put. */
} flat_field;
#define FLAT_CHILD ((flat_field){FLAT_LINK_BYTES})

/* Starts a FlatBuffer at the end of `out`, and returns the link for its root table. */
flat_link flat_begin(flat_builder *f, buf *out);
/* Appends zeros up to a multiple of `alignment`, a power of two. */
void flat_align(const flat_builder *f, size_t alignment);

void flat_add_table(const flat_builder *f, flat_link link, flat_field *fields, size_t field_count);
void flat_add_string(const flat_builder *f, flat_link link, slice text);
/* A vector of structs that are aligned to 8 bytes. */
void flat_add_structs(const flat_builder *f, flat_link link, const void *items, size_t count, size_t item_bytes);
/* A vector of tables. Returns the first one's link; the others follow, FLAT_LINK_BYTES apart. */
flat_link flat_add_links(const flat_builder *f, flat_link link, size_t count);
