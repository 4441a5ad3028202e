/* Lists of words in one string, separated by spaces, as tables give names and their aliases. */
#pragma once

#include "base/slice.h"

/* Takes the first word off `*words`. It is empty when none is left. */
static inline slice words_next(const char **words) {
    const char *start = *words, *end = start;
    while (*end && *end != ' ') end++;
    *words = *end ? end + 1 : end;
    return slice_between(start, end);
}

static inline slice words_first(const char *words) { return words_next(&words); }

/* Ignores case. */
static inline bool words_contain(const char *words, slice wanted) {
    for (slice word; (word = words_next(&words)).size;)
        if (slice_equal_nocase(word, wanted)) return true;
    return false;
}
