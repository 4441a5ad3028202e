/* What reader and writer share of Message.fbs and File.fbs. A file is IPC_MAGIC padded to 8 bytes, a stream, the
 * footer, its size in 4 bytes, and IPC_MAGIC. */
#pragma once

#include "vector/arrow/message.h"

#define IPC_MAGIC SLICE("ARROW1")

/* The fields of the tables. */
enum { BATCH_LENGTH, BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION, BATCH_VIEW_BUFFER_COUNTS };
enum { DICTIONARY_BATCH_ID, DICTIONARY_BATCH_DATA, DICTIONARY_BATCH_IS_DELTA };
enum { COMPRESSION_CODEC, COMPRESSION_METHOD };
enum { FOOTER_VERSION, FOOTER_SCHEMA, FOOTER_DICTIONARIES, FOOTER_BATCHES };

enum { IPC_LZ4_FRAME, IPC_ZSTD };

/* A buffer of a compressed batch, unless it is empty, starts with its plain size in 8 bytes, or with this. */
#define IPC_NOT_COMPRESSED UINT64_MAX

/* The structs. Their fields are signed in Arrow, where a negative one is as wrong as a huge one. */
typedef struct {
    uint64_t length, null_count;
} ipc_node;

typedef struct {
    uint64_t offset, size_bytes;
} ipc_buffer;

typedef struct {
    uint64_t offset;
    uint32_t metadata_bytes, padding; /* With the message's prefix. */
    uint64_t body_bytes;
} ipc_block;
