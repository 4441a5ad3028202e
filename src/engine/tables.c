#include "engine/tables.h"

table_resolver tables_start(fletch_connection *conn) { return (table_resolver){conn, {&conn->sources}}; }

static source *open_source(void *context, builder *b, const ast_table *table, slice function,
                           const source_option *options, size_t option_count, slice *label) {
    return sources_open(&((table_resolver *)context)->sources, b, table, function, options, option_count, label);
}

static bool find_table(void *context UNUSED, builder *b UNUSED, const ast_table *table UNUSED, named_table *out UNUSED,
                       suggestion *nearest UNUSED) {
    return false;
}

catalog tables_catalog(table_resolver *tables) { return (catalog){open_source, find_table, tables}; }

void tables_release(table_resolver *tables) { sources_give_back(&tables->sources); }
