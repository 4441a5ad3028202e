#include "base/buf.h"

#include <stdio.h>

char *buf_grow(buf *b, size_t extra_bytes) {
    size_t needed = b->size + extra_bytes + 1;
    size_t capacity = MAX(MAX(needed, 2 * b->capacity), 256);
    char *data = b->has_failed || needed <= b->size ? NULL : mem_resize(b->budget, b->data, b->size, capacity);
    if (!data) {
        b->has_failed = true;
        b->capacity = b->size;
        return NULL;
    }
    b->data = data;
    b->capacity = capacity;
    return data + b->size;
}

void buf_append_repeated(buf *b, char c, size_t count) {
    char *at = buf_reserve(b, count);
    if (!at) return;
    memset(at, c, count);
    b->size += count;
}

void buf_format(buf *b, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *at = buf_reserve(b, size + 1);
    if (!at) return;
    va_start(args, format);
    vsnprintf(at, size + 1, format, args);
    va_end(args);
    b->size += size;
}

void buf_release(buf *b) {
    mem_free(b->data);
    *b = (buf){b->budget};
}
