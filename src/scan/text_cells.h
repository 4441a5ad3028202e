/* For text sinks: the inner loop's view of a column, and the types that are common enough to be written in line.
 *
 * The loop keeps its place in a local pointer, which it hands back to the buffer only around a call. */
#pragma once

#include "base/digits.h"
#include "base/time_text.h"
#include "vector/value_text.h"

/* Room for what put_inline_cell writes, with quotes around it. */
#define INLINE_CELL_BYTES (TIME_TEXT_BYTES + 32)
#define DATE_TEXT_BYTES 24

typedef enum {
    CELL_SMALLINT,
    CELL_INTEGER,
    CELL_BIGINT,
    CELL_DOUBLE,
    CELL_DATE,
    CELL_TIMESTAMP,
    CELL_TEXT,     /* Copied from its view. */
    CELL_WRITTEN,  /* By its value_writer. */
    CELL_RENDERED, /* By its value_writer, but aside, and then treated as text. */
} cell_kind;

static inline cell_kind cell_kind_of(const type *t) {
    switch (t->id) {
    case TYPE_SMALLINT: return CELL_SMALLINT;
    case TYPE_INTEGER: return CELL_INTEGER;
    case TYPE_BIGINT: return CELL_BIGINT;
    case TYPE_DOUBLE: return CELL_DOUBLE;
    case TYPE_DATE: return CELL_DATE;
    case TYPE_TIMESTAMP: return CELL_TIMESTAMP;
    case TYPE_VARCHAR: return CELL_TEXT;
    default: return CELL_WRITTEN;
    }
}

/* One flat column of one batch. */
typedef struct {
    cell_kind kind;
    const void *data;
    const uint64_t *validity; /* NULL if no value is. */
    /* Neighbouring rows tend to share their day, so its text is kept. */
    int64_t day;
    size_t date_size;
    char date[DATE_TEXT_BYTES];
} cell_column;

static inline cell_column cell_column_of(cell_kind kind, const vec *v) {
    return (cell_column){kind, v->data, v->has_nulls ? v->validity : NULL, .day = INT64_MIN};
}

ALWAYS_INLINE bool cell_is_null(const cell_column *c, uint32_t row) {
    return c->validity && !bitmap_get(c->validity, row);
}

/* Where to go on from `at`, with room for `size_bytes`; NULL if out of memory. */
ALWAYS_INLINE char *cells_reserve(buf *out, char *at, size_t size_bytes) {
    if (LIKELY(size_bytes < (size_t)(out->data + out->capacity - at))) return at;
    buf_commit(out, at);
    return buf_grow(out, size_bytes);
}

/* Calls a writer, and makes room for `size_bytes` after its value. */
ALWAYS_INLINE char *put_written_cell(value_writer write, const vec *v, uint32_t row, size_t size_bytes, buf *out,
                                     char *at) {
    buf_commit(out, at);
    write(v, row, out);
    return buf_reserve(out, size_bytes);
}

ALWAYS_INLINE char *put_day(cell_column *c, int64_t day, char *at) {
    if (day != c->day) {
        c->day = day;
        c->date_size = (size_t)(format_date(at, (int32_t)day) - at);
        memcpy(c->date, at, DATE_TEXT_BYTES);
    } else {
        memcpy(at, c->date, DATE_TEXT_BYTES);
    }
    return at + c->date_size;
}

ALWAYS_INLINE char *put_timestamp_cell(cell_column *c, int64_t value, char *at) {
    if (UNLIKELY(value < 0 || value == TIMESTAMP_INFINITY)) return format_timestamp(at, value, US_PER_SECOND, ' ');
    at = put_day(c, value / US_PER_DAY, at);
    *at = ' ';
    return format_time(at + 1, value % US_PER_DAY);
}

/* For the kinds before CELL_TEXT. */
ALWAYS_INLINE char *put_inline_cell(cell_column *c, uint32_t row, bool is_json, char *at) {
    if (c->kind == CELL_BIGINT) return put_int64(at, ((const int64_t *)c->data)[row]);
    if (c->kind == CELL_INTEGER) return put_int64(at, ((const int32_t *)c->data)[row]);
    if (c->kind == CELL_SMALLINT) return put_int64(at, ((const int16_t *)c->data)[row]);
    if (c->kind == CELL_DOUBLE)
        return (is_json ? format_json_double : format_double)(at, ((const double *)c->data)[row]);
    if (is_json) *at++ = '"';
    at = c->kind == CELL_DATE ? put_day(c, ((const int32_t *)c->data)[row], at)
                              : put_timestamp_cell(c, ((const int64_t *)c->data)[row], at);
    if (is_json) *at++ = '"';
    return at;
}
