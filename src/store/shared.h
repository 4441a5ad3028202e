/* Reference counts. Whatever has one is read-only while it has more than one holder, and any thread may hold it. */
#pragma once

#include <stdatomic.h>

#include "base/mem.h"

/* The first member of a block from mem_alloc. */
typedef struct {
    atomic_size_t holder_count;
    void (*release_members)(void *self); /* Optional. */
} shared;

/* A zeroed block with one holder, or NULL if out of memory. */
static inline void *shared_new(mem_budget *budget, size_t size_bytes, void (*release_members)(void *)) {
    shared *s = mem_alloc_zeroed(budget, size_bytes);
    if (s) *s = (shared){1, release_members};
    return s;
}

/* These two ignore NULL. */
static inline void *shared_retain(const void *object) {
    if (object) atomic_fetch_add_explicit(&((shared *)object)->holder_count, 1, memory_order_relaxed);
    return (void *)object;
}

static inline void shared_release(void *object) {
    shared *s = object;
    if (!s || atomic_fetch_sub_explicit(&s->holder_count, 1, memory_order_acq_rel) > 1) return;
    if (s->release_members) s->release_members(s);
    mem_free(s);
}

/* Whether the caller is its only holder, and so may change it. */
static inline bool shared_is_private(const void *object) {
    return atomic_load_explicit(&((shared *)object)->holder_count, memory_order_acquire) == 1;
}
