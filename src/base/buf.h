/* A growing, padded byte buffer. Start one with `(buf){budget}`.
 *
 * Running out of memory is sticky: the appends that follow do nothing, and `buf_status` reports it, so code that
 * builds text checks once, at the end. */
#pragma once

#include "base/error.h"
#include "base/mem.h"

typedef struct {
    mem_budget *budget;
    char *data;
    size_t size, capacity;
    bool has_failed;
} buf;

char *buf_grow(buf *b, size_t extra_bytes);

/* Makes room for `extra_bytes` and returns where they go, or NULL. `buf_commit` then says how far it was filled. */
ALWAYS_INLINE char *buf_reserve(buf *b, size_t extra_bytes) {
    return LIKELY(extra_bytes < b->capacity - b->size) ? b->data + b->size : buf_grow(b, extra_bytes);
}
ALWAYS_INLINE void buf_commit(buf *b, const char *end) { b->size = (size_t)(end - b->data); }

ALWAYS_INLINE void buf_append(buf *b, const void *data, size_t size) {
    char *at = buf_reserve(b, size);
    if (UNLIKELY(!at || !size)) return;
    memcpy(at, data, size);
    b->size += size;
}
ALWAYS_INLINE void buf_append_char(buf *b, char c) { buf_append(b, &c, 1); }
ALWAYS_INLINE void buf_append_slice(buf *b, slice text) { buf_append(b, text.data, text.size); }
ALWAYS_INLINE void buf_append_text(buf *b, const char *text) { buf_append(b, text, strlen(text)); }
void buf_append_repeated(buf *b, char c, size_t count);
PRINTF_LIKE(2) void buf_format(buf *b, const char *format, ...);

static inline slice buf_slice(const buf *b) { return (slice){b->data ? b->data : "", b->size}; }
static inline fletch_status buf_status(const buf *b, fletch_error *err) {
    return b->has_failed ? err_nomem(err) : FLETCH_OK;
}
static inline void buf_clear(buf *b) {
    b->size = 0;
    b->has_failed = false;
}
/* Frees the bytes. The buffer can be used again. */
void buf_release(buf *b);
