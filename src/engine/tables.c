#include "engine/tables.h"

table_resolver tables_start(fletch_connection *conn) { return (table_resolver){conn, {&conn->sources}}; }

static source *open_source(void *context, builder *b, const ast_table *table, slice function,
                           const source_option *options, size_t option_count, slice *label) {
    return sources_open(&((table_resolver *)context)->sources, b, table, function, options, option_count, label);
}

static bool find_table(void *context, builder *b, const ast_table *table, named_table *out, suggestion *nearest) {
    table_resolver *tables = context;
    const stream_registry *registry = &tables->conn->streams;
    if (table->names.count != 1) return false;
    out->source = streams_find_registered(&tables->streams, registry, b, table->names.items[0], nearest);
    if (!out->source) out->source = streams_ask_finder(&tables->streams, registry, b, table->names.items[0]);
    return out->source != NULL;
}

catalog tables_catalog(table_resolver *tables) { return (catalog){open_source, find_table, tables}; }

void tables_release(table_resolver *tables) {
    sources_give_back(&tables->sources);
    streams_release(&tables->streams);
}
