/* The tables that a connection's user supplies as Arrow streams: registered by name, or found on request. */
#pragma once

#include "base/suggest.h"
#include "scan/source.h"

/* Only the thread that uses the connection touches it. A zeroed one is empty. */
typedef struct {
    struct stream_link *tables;
    fletch_table_finder finder;
    void *finder_context;
} stream_registry;

/* Moves the stream, even if it fails. */
fletch_status registry_add(stream_registry *registry, mem_budget *budget, slice name, struct ArrowArrayStream *stream,
                           fletch_stream_use use, fletch_error *err);
bool registry_remove(stream_registry *registry, slice name);
void registry_clear(stream_registry *registry);
/* Each table's name, and its columns as a STRUCT. They last until the registry changes. */
const field *registry_list(const stream_registry *registry, builder *b, size_t *count);

/* Those that one statement has named, which it keeps whatever becomes of the registry. A zeroed one is empty. */
typedef struct {
    struct stream_link *tables;
} statement_streams;

/* These two give NULL if there is no such table. */
source *streams_find_registered(statement_streams *streams, const stream_registry *registry, builder *b, slice name,
                                suggestion *nearest);
source *streams_ask_finder(statement_streams *streams, const stream_registry *registry, builder *b, slice name);
void streams_release(statement_streams *streams);
