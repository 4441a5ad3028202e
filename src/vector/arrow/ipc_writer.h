/* The messages of Arrow's IPC format, from the structures of its C data interface. A stream is a schema, any number
 * of batches, and IPC_END_OF_STREAM. The top of each tree is a struct, and no array has an offset. */
#pragma once

#include "vector/arrow/schema_message.h"

#define IPC_END_OF_STREAM SLICE("\xFF\xFF\xFF\xFF\0\0\0\0")

fletch_status ipc_append_batch(const struct ArrowSchema *schema, const struct ArrowArray *rows, arena *scratch,
                               buf *out, fletch_error *err);
