/* Large blocks that were freed lately. Fresh memory costs a page fault and zeroing for each page, which for a large
 * result or hash table is as much as filling it. A thread gives back what has lain unused for a few seconds, and ends
 * once nothing is left. Any thread may use a cache. */
#pragma once

#include <pthread.h>

#include "base/base.h"

#define BLOCK_CACHE_CAPACITY 1024

typedef struct {
    void *start;
    size_t size_bytes;
    uint64_t freed_ns;
} cached_block;

/* Start with zeros and the first two members. */
typedef struct {
    /* `is_idle`: no other block is about to take its place. */
    void (*give_back)(void *start, size_t size_bytes, bool is_idle);
    uint64_t lifetime_ns;
    _Atomic size_t size_bytes;
    cached_block *blocks; /* The oldest first. */
    size_t block_count;
    bool is_closed, has_sweeper, is_sweeping;
    uint64_t sweeper_generation;
    pthread_t sweeper;
    pthread_cond_t closing;
} block_cache;

/* A block of at least `*size_bytes` and not much more, whose size it puts there; or NULL. */
void *block_cache_take(block_cache *cache, size_t *size_bytes);
/* Keeps the block or gives it back. The cache then holds at most `limit_bytes`. */
void block_cache_put(block_cache *cache, void *start, size_t size_bytes, size_t limit_bytes);
/* Gives back the oldest blocks, until at most `limit_bytes` are left. */
void block_cache_shrink(block_cache *cache, size_t limit_bytes);
/* Gives back all blocks, and from now on each one that is put. */
void block_cache_close(block_cache *cache);
