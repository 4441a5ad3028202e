/* A radix sort from the top, on eight bytes of the key at a time. It skips the bits that a range has in common, and
 * goes back to the rows only for ranges whose eight bytes are all equal. */
#include "exec/sort_entries.h"

#include <stdlib.h>

#define INSERTION_SORT_COUNT 24
#define MAX_RECURSION 64

static int compare_rows(const void *a, const void *b) {
    return str_compare(sort_entry_key(*(const sort_entry *)a), sort_entry_key(*(const sort_entry *)b));
}

static void insertion_sort(sort_entry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        sort_entry moving = entries[i];
        size_t at = i;
        for (; at > 0 && sort_entry_less(moving, entries[at - 1]); at--) entries[at] = entries[at - 1];
        entries[at] = moving;
    }
}

/* Moves on to the first eight bytes in which the keys differ, and returns those bits; 0 if all keys are equal. */
static uint64_t find_difference(sort_entry *entries, size_t count, size_t *depth) {
    for (;;) {
        uint64_t difference = 0;
        for (size_t i = 1; i < count; i++) difference |= entries[i].prefix ^ entries[0].prefix;
        /* No key is a prefix of another, so keys that agree up to the end of one are equal. */
        if (difference || (*depth += 8) >= sort_entry_key(entries[0])->size) return difference;
        for (size_t i = 0; i < count; i++) entries[i].prefix = sort_key_word(sort_entry_key(entries[i]), *depth);
    }
}

static void sort_range(sort_entry *entries, size_t count, sort_entry *spare, size_t depth, unsigned recursion) {
    if (count < 2) return;
    uint64_t difference = find_difference(entries, count, &depth);
    if (!difference) return;
    if (count <= INSERTION_SORT_COUNT) {
        insertion_sort(entries, count);
        return;
    }
    if (recursion == MAX_RECURSION) {
        qsort(entries, count, sizeof *entries, compare_rows);
        return;
    }
    unsigned shift = MAX(highest_bit(difference), 7) - 7;
    size_t ends[256] = {0};
    for (size_t i = 0; i < count; i++) ends[entries[i].prefix >> shift & 0xFF]++;
    for (size_t digit = 0, start = 0; digit < 256; digit++) {
        size_t digit_count = ends[digit];
        ends[digit] = start;
        start += digit_count;
    }
    for (size_t i = 0; i < count; i++) spare[ends[entries[i].prefix >> shift & 0xFF]++] = entries[i];
    memcpy(entries, spare, count * sizeof *entries);
    for (size_t digit = 0, start = 0; digit < 256; start = ends[digit++])
        if (ends[digit] - start > 1) sort_range(entries + start, ends[digit] - start, spare, depth, recursion + 1);
}

void sort_entries(sort_entry *entries, size_t count, sort_entry *spare) { sort_range(entries, count, spare, 0, 0); }
