/* Between our types and Arrow's, which are stated as the C data interface's ArrowSchema. docs/arrow.md has the table.
 * The nodes made here lie in an arena and have no `release`. */
#pragma once

#include "vector/type.h"

#define ARROW_MAX_DEPTH 64

/* The type whose vectors hold these values. It, and each type inside it, has its node as `origin`, so `node` must last
 * as long. Fails with FLETCH_DATA if the node is malformed. */
const type *arrow_type_of(builder *b, const struct ArrowSchema *node);

/* `columns` is a STRUCT type. An origin must be one for which arrow_type_of gives that very type. The table's metadata
 * is that of its own origin; or, if its columns' origins are all the columns of one schema, that schema's. */
fletch_status arrow_lay_out_schema(const type *columns, arena *mem, struct ArrowSchema *out, fletch_error *err);

/* Finds a key in a node's metadata, which may be NULL. */
bool arrow_find_metadata(const char *metadata, slice key, slice *value);
