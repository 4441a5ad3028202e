/* The Schema message of Arrow's IPC format, which Parquet stores too (in base64, as ARROW:schema). */
#pragma once

#include "base/builder.h"
#include "vector/arrow/message.h"

/* `message` starts with the continuation mark or, if it is old, with its size. The result is a struct whose children
 * are the columns; it shares nothing with `message`. Fails with FLETCH_DATA, and the caller appends the place. */
const struct ArrowSchema *ipc_read_schema_message(builder *b, slice message);
/* Appends the whole message. Dictionaries are numbered from 0, each field before its children. */
fletch_status ipc_append_schema(const struct ArrowSchema *schema, buf *out, fletch_error *err);

typedef struct {
    const struct ArrowSchema *root;
    LIST_OF(int64_t) dictionary_ids; /* Of each field that has one, before those of its children. */
    bool is_big_endian;
} ipc_schema;

/* The same for the table alone, which a file's footer holds too. */
ipc_schema ipc_read_schema(builder *b, flat_table table);
void ipc_add_schema(const flat_builder *f, flat_link link, const struct ArrowSchema *schema);
