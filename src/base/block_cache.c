#include "base/block_cache.h"

#include <stdlib.h>

#include "base/machine.h"
#include "base/process.h"

#define SWEEPER_STACK_BYTES MIB

/* One for all caches, so that fork() can wait for it. It is not process_lock, under which memory may be freed. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

/* Registered before process_lock's handler, so that fork() takes this lock after that one. */
__attribute__((constructor(101))) static void watch_forks(void) { pthread_atfork(take_lock, drop_lock, drop_lock); }

static cached_block remove_block(block_cache *cache, size_t index) {
    cached_block block = cache->blocks[index];
    memmove(&cache->blocks[index], &cache->blocks[index + 1], (--cache->block_count - index) * sizeof block);
    cache->size_bytes -= block.size_bytes;
    return block;
}

/* Leaves the lock meanwhile. */
static void give_back_oldest(block_cache *cache, bool is_idle) {
    cached_block block = remove_block(cache, 0);
    drop_lock();
    cache->give_back(block.start, block.size_bytes, is_idle);
    take_lock();
}

static void *sweep(void *context) {
    block_cache *cache = context;
    take_lock();
    while (cache->block_count && !cache->is_closed) {
        uint64_t age_ns = machine_monotonic_ns() - cache->blocks[0].freed_ns;
        if (age_ns >= cache->lifetime_ns) {
            give_back_oldest(cache, true);
            continue;
        }
        process_wait(&cache->closing, &lock, cache->lifetime_ns - age_ns);
    }
    cache->is_sweeping = false;
    drop_lock();
    return NULL;
}

/* A forked child has none, whatever its parent had. */
static bool has_sweeper(const block_cache *cache) {
    return cache->has_sweeper && cache->sweeper_generation == process_generation();
}

static void join_sweeper(block_cache *cache) {
    pthread_join(cache->sweeper, NULL);
    pthread_cond_destroy(&cache->closing);
}

static bool need_sweeper(block_cache *cache) {
    if (has_sweeper(cache) && cache->is_sweeping) return true;
    if (has_sweeper(cache)) join_sweeper(cache);
    pthread_cond_init(&cache->closing, NULL);
    cache->sweeper_generation = process_generation();
    cache->has_sweeper = cache->is_sweeping = process_start_thread(&cache->sweeper, SWEEPER_STACK_BYTES, sweep, cache);
    if (!cache->has_sweeper) pthread_cond_destroy(&cache->closing);
    return cache->has_sweeper;
}

void *block_cache_take(block_cache *cache, size_t *size_bytes) {
    if (cache->size_bytes < *size_bytes) return NULL;
    take_lock();
    size_t best = SIZE_MAX, best_bytes = *size_bytes + *size_bytes / 4 + 1;
    for (size_t i = cache->block_count; i-- && best_bytes != *size_bytes;) {
        if (cache->blocks[i].size_bytes < *size_bytes || cache->blocks[i].size_bytes >= best_bytes) continue;
        best = i;
        best_bytes = cache->blocks[i].size_bytes;
    }
    cached_block block = best == SIZE_MAX ? (cached_block){NULL, *size_bytes} : remove_block(cache, best);
    drop_lock();
    *size_bytes = block.size_bytes;
    return block.start;
}

void block_cache_put(block_cache *cache, void *start, size_t size_bytes, size_t limit_bytes) {
    take_lock();
    if (!cache->blocks && !cache->is_closed) cache->blocks = malloc(BLOCK_CACHE_CAPACITY * sizeof *cache->blocks);
    while (cache->blocks && size_bytes <= limit_bytes &&
           (cache->block_count == BLOCK_CACHE_CAPACITY || cache->size_bytes > limit_bytes - size_bytes))
        give_back_oldest(cache, false);
    bool is_kept = size_bytes <= limit_bytes && cache->blocks && !cache->is_closed && need_sweeper(cache);
    if (is_kept) {
        cache->blocks[cache->block_count++] = (cached_block){start, size_bytes, machine_monotonic_ns()};
        cache->size_bytes += size_bytes;
    }
    drop_lock();
    if (!is_kept) cache->give_back(start, size_bytes, false);
}

void block_cache_shrink(block_cache *cache, size_t limit_bytes) {
    if (cache->size_bytes <= limit_bytes) return;
    take_lock();
    while (cache->size_bytes > limit_bytes) give_back_oldest(cache, false);
    drop_lock();
}

void block_cache_close(block_cache *cache) {
    take_lock();
    cache->is_closed = true;
    bool must_join = has_sweeper(cache);
    if (must_join) pthread_cond_signal(&cache->closing);
    while (cache->block_count) give_back_oldest(cache, true);
    free(cache->blocks);
    cache->blocks = NULL;
    drop_lock();
    if (must_join) join_sweeper(cache);
}
