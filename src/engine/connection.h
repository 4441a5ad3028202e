/* Databases and connections. */
#pragma once

#include "base/notices.h"
#include "engine/source_cache.h"

struct fletch_database {
    mem_budget *budget;
    settings settings;
    pthread_mutex_t lock;
    struct pool *pool; /* Made for the first connection. */
    size_t connection_count;
};

struct fletch_connection {
    fletch_database *db;
    query_env env;
    notices notices;
    source_cache sources;
    fletch_notice_handler notice_handler;
    void *notice_context;
    bool is_busy;
};

fletch_status database_open(fletch_database **out, fletch_error *err);
fletch_status database_set(fletch_database *db, slice name, slice value, fletch_error *err);
void database_close(fletch_database *db);

fletch_status connection_open(fletch_database *db, fletch_connection **out, fletch_error *err);
void connection_close(fletch_connection *conn);
