/* Columns as rows of a fixed size: the one layout for hash tables and sorts.
 *
 * Strings come first, as views, and a list or a struct as the view of its packed bytes. Then come the other values,
 * widest first, and one bit for each NULL. Every byte that holds no value is zero, so past the strings two rows are
 * equal when their words are. */
#pragma once

#include "vector/vec.h"

typedef struct {
    const type *type;
    uint32_t offset;
} row_column;

typedef struct {
    const row_column *columns;
    size_t column_count;
    size_t string_count;
    size_t nulls_offset;
    size_t size_bytes; /* A multiple of 8. */
} row_layout;

row_layout row_layout_of(builder *b, const type *const *types, size_t column_count);

/* Writes flat columns to `count` rows that follow each other. Their strings still point at the columns' bytes, or
 * into `scratch`. */
fletch_status row_scatter(const row_layout *shape, const vec *columns, uint32_t count, char *rows, arena *scratch,
                          fletch_error *err);
/* Makes a flat vector of one column. Its strings point where the rows' do. */
fletch_status row_gather(const row_layout *shape, size_t column, char *const *rows, uint32_t count, arena *mem,
                         vec *out, fletch_error *err);

/* Copies the bytes of a row's strings into `heap`. False if out of memory. */
ALWAYS_INLINE bool row_keep_strings(char *row, size_t string_count, arena *heap) {
    for (size_t i = 0; i < string_count; i++)
        if (!str_keep((str *)row + i, heap)) return false;
    return true;
}

/* These take a layout's string count and its count of words after the strings, so that callers can pass constants. */
ALWAYS_INLINE uint64_t row_hash(const char *row, size_t string_count, size_t word_count) {
    const char *words = row + string_count * sizeof(str);
    uint64_t hash = HASH_SEED;
    size_t i = 0;
    for (; i < string_count; i++) hash = hash_word(hash, str_hash((const str *)row + i));
    for (i = 0; i + 2 <= word_count; i += 2)
        hash = hash_pair(hash, load_u64(words + 8 * i), load_u64(words + 8 * i + 8));
    return hash_word(hash, i < word_count ? load_u64(words + 8 * i) : 0);
}

ALWAYS_INLINE bool row_equal(const char *a, const char *b, size_t string_count, size_t word_count) {
    uint64_t difference = 0;
    for (size_t at = string_count * sizeof(str), end = at + 8 * word_count; at < end; at += 8)
        difference |= load_u64(a + at) ^ load_u64(b + at);
    for (size_t i = 0; i < string_count; i++)
        if (!str_equal((const str *)a + i, (const str *)b + i)) return false;
    return difference == 0;
}
