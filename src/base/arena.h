/* Memory that is freed by lifetime. An arena belongs to one thread at a time. Start one with `(arena){budget}`. */
#pragma once

#include "base/mem.h"
#include "base/slice.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define ARENA_GAP_BYTES 16 /* Left poisoned after each allocation, so that overruns are caught. */
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ARENA_GAP_BYTES 0
#endif

typedef struct {
    mem_budget *budget;
    char *next;
    size_t free_bytes;
    size_t size_bytes; /* What it has needed so far, which sizes the next block. */
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
} arena;

void *arena_alloc_block(arena *mem, size_t size_bytes);

/* Uninitialized and 8-byte aligned. Like everything here that allocates, returns NULL when out of memory. */
ALWAYS_INLINE void *arena_alloc(arena *mem, size_t size_bytes) {
    size_t taken = round_up(size_bytes, 8) + ARENA_GAP_BYTES;
    if (UNLIKELY(size_bytes >= mem->free_bytes || taken > mem->free_bytes)) return arena_alloc_block(mem, size_bytes);
    void *start = mem->next;
    mem->next += taken;
    mem->free_bytes -= taken;
    ASAN_UNPOISON_MEMORY_REGION(start, size_bytes);
    return start;
}
void *arena_alloc_zeroed(arena *mem, size_t count, size_t item_bytes);
#define ARENA_NEW(mem, T, count) ((T *)arena_alloc_zeroed(mem, count, sizeof(T)))
/* Uninitialized, 64-byte aligned and padded. */
void *arena_alloc_padded(arena *mem, size_t size_bytes);
/* Gives back the end of the latest arena_alloc, which took `size_bytes` and needs only `kept_bytes`. */
ALWAYS_INLINE void arena_trim(arena *mem, size_t size_bytes, size_t kept_bytes) {
    size_t spare = ARENA_GAP_BYTES ? 0 : round_up(size_bytes, 8) - round_up(kept_bytes, 8);
    mem->next -= spare;
    mem->free_bytes += spare;
}
/* A NUL-terminated copy. */
char *arena_copy(arena *mem, slice text);
PRINTF_LIKE(2) char *arena_format(arena *mem, const char *format, ...);
/* Runs `release(resource)` when the arena is next reset or released; or at once, returning false, if out of memory. */
bool arena_own(arena *mem, void (*release)(void *), void *resource);

/* Ends every allocation but keeps memory for the next ones. */
void arena_reset(arena *mem);
/* Frees everything. The arena can be used again. */
void arena_release(arena *mem);
