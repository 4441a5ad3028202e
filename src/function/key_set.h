/* A set of strings whose largest size is known at the start. It keeps the views, not their bytes. */
#pragma once

#include "vector/str.h"

#define KEY_SET_VACANT UINT64_MAX /* No string has this head. */

typedef struct {
    str *entries;
    size_t mask;
} key_set;

/* False if out of memory. The table stays sparse, so that most misses end at their first entry. */
static inline bool key_set_init(key_set *set, size_t max_count, arena *mem) {
    size_t capacity = (size_t)next_power_of_two(4 * (uint64_t)max_count);
    *set = (key_set){arena_alloc(mem, capacity * sizeof(str)), capacity - 1};
    if (set->entries) memset(set->entries, 0xFF, capacity * sizeof(str));
    return set->entries;
}

/* The entry that holds `key`, or the vacant one where it belongs. */
ALWAYS_INLINE str *key_set_entry(const key_set *set, const str *key) {
    for (size_t at = (size_t)str_hash(key);; at++) {
        str *entry = &set->entries[at & set->mask];
        if (entry->head == KEY_SET_VACANT || str_equal(entry, key)) return entry;
    }
}

ALWAYS_INLINE bool key_set_contains(const key_set *set, const str *key) {
    return key_set_entry(set, key)->head != KEY_SET_VACANT;
}

/* False if it was there already. */
static inline bool key_set_add(key_set *set, const str *key) {
    str *entry = key_set_entry(set, key);
    bool is_new = entry->head == KEY_SET_VACANT;
    *entry = *key;
    return is_new;
}
