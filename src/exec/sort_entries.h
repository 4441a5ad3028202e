/* Sorting rows by a key of bytes (see sort_key.h), which is the `str` that each row starts with. */
#pragma once

#include "vector/str.h"

typedef struct {
    uint64_t prefix; /* Eight bytes of the key, as a big-endian number. */
    char *row;
} sort_entry;

ALWAYS_INLINE const str *sort_entry_key(sort_entry entry) { return (const str *)entry.row; }

/* The key's bytes from `depth` on, filled up with zeros. */
ALWAYS_INLINE uint64_t sort_key_word(const str *key, size_t depth) {
    uint64_t word = 0;
    if (LIKELY(depth + 8 <= key->size))
        word = load_u64(str_data(key) + depth);
    else if (depth < key->size)
        memcpy(&word, str_data(key) + depth, key->size - depth);
    return __builtin_bswap64(word);
}

ALWAYS_INLINE sort_entry sort_entry_of(char *row) { return (sort_entry){sort_key_word((const str *)row, 0), row}; }

/* For entries as sort_entry_of makes them. */
ALWAYS_INLINE bool sort_entry_less(sort_entry a, sort_entry b) {
    return a.prefix != b.prefix ? a.prefix < b.prefix : str_compare(sort_entry_key(a), sort_entry_key(b)) < 0;
}

/* Takes entries as sort_entry_of makes them, and leaves other prefixes in them. `spare` has room for as many. */
void sort_entries(sort_entry *entries, size_t count, sort_entry *spare);
