/* A connection's open sources. One stays open for every binding of its statement, and for later statements that name
 * the same unchanged files with the same options, so that what it has discovered is not read again. */
#pragma once

#include "plan/binder.h"

typedef struct {
    struct cached_source *newest;
} source_cache;

/* Opens sources in this cache. */
catalog source_cache_catalog(source_cache *cache);
/* Delivers what opening the current statement's sources gave notice of. */
void source_cache_deliver_notices(const source_cache *cache, fletch_notice_handler handler, void *context);
/* Closes the sources that no later statement can use, and the oldest of the others. */
void source_cache_end_statement(source_cache *cache);
void source_cache_release(source_cache *cache);
