/* Where one statement finds the tables that it names. What it finds stays the same however often it is bound. */
#pragma once

#include "engine/connection.h"

typedef struct {
    fletch_connection *conn;
    statement_sources sources;
    statement_streams streams;
} table_resolver;

table_resolver tables_start(fletch_connection *conn);
catalog tables_catalog(table_resolver *tables);
/* Once nothing reads the tables any more. Any thread, and the connection may be in use or closed. */
void tables_release(table_resolver *tables);
