/* Steps through a record whose quotes and brackets are known to close, in padded text. For `*.simd.c` files. */
#pragma once

#include "base/json_text.h"
#include "base/number_scan.h"
#include "base/simd.h"
#include "format/json/members.h"

/* A closing bracket follows, so this needs no bound. */
ALWAYS_INLINE const char *skip_space(const char *at) {
    at += *at == ' ';
    while (UNLIKELY((uint8_t)*at <= ' ') && json_is_space(*at)) at++;
    return at;
}

/* `at` is just past an opening quote. Returns the closing one. */
ALWAYS_INLINE const char *find_string_end(const char *at, bool *has_escapes) {
    for (*has_escapes = false;;) {
        simd_block block = simd_load(at);
        uint64_t stops = simd_equal(block, '"') | simd_equal(block, '\\');
        if (!stops) {
            at += 64;
            continue;
        }
        at += lowest_bit(stops);
        if (LIKELY(*at == '"')) return at;
        *has_escapes = true;
        at += 2;
    }
}

ALWAYS_INLINE bool is_word(const char *at, const char *four_letters) { return load_u32(at) == load_u32(four_letters); }
/* Whether a number that the fast path has taken really ends at `at`. */
ALWAYS_INLINE bool ends_number(const char *at, const char *end) {
    return at && at < end && (*at | 0x20) != 'e' && *at != '.';
}

/* Past a value that is not used, and so not checked. */
ALWAYS_INLINE const char *skip_value(const char *at, const char *end) {
    bool has_escapes;
    if (*at == '"') return find_string_end(at + 1, &has_escapes) + 1;
    if ((*at | 0x20) == '{') return json_skip_value(at, end);
    while (at < end && *at != ',' && (*at | 0x20) != '}' && (*at | 0x20) != '{' && *at != '"') at++;
    return at;
}

typedef enum { KEY_KNOWN, KEY_NEW, KEY_MALFORMED, KEY_NO_MEMORY } key_outcome;

static NO_INLINE UNUSED key_outcome look_up_key(const member_set *set, const char **at, buf *decoded, member **found,
                                                slice *name) {
    if (**at != '"') return KEY_MALFORMED;
    bool has_escapes;
    *name = slice_between(*at + 1, find_string_end(*at + 1, &has_escapes));
    *at = skip_space(slice_end(*name) + 1);
    if (*(*at)++ != ':') return KEY_MALFORMED;
    if (has_escapes) {
        char *out = buf_reserve(decoded, name->size), *end = out ? json_unescape(*name, out) : NULL;
        if (!end) return out ? KEY_MALFORMED : KEY_NO_MEMORY;
        *name = slice_between(out, end);
    }
    return (*found = member_find(set, *name)) ? KEY_KNOWN : KEY_NEW;
}

/* Reads the key that follows `*current` (at first, the set's start) and moves to its value. A known key becomes
 * `*current`; a new one is given in `*name`, which may lie in `decoded`. */
ALWAYS_INLINE key_outcome read_key(const member_set *set, const char **at, const char *end, buf *decoded,
                                   member **current, slice *name) {
    member *guess = (*current)->follower;
    const char *key = *at;
    size_t size = guess->name.size;
    bool is_right = (((load_u64(key) & guess->mask[0]) ^ guess->pattern[0]) |
                     ((load_u64(key + 8) & guess->mask[1]) ^ guess->pattern[1])) == 0;
    if (is_right && size > 13)
        is_right = (size_t)(end - key) > size + 2 && memcmp(key + 1, guess->name.data, size) == 0 &&
                   key[size + 1] == '"' && key[size + 2] == ':';
    if (LIKELY(is_right)) {
        *at = skip_space(key + size + 3);
        *current = guess;
        return KEY_KNOWN;
    }
    member *found;
    key_outcome outcome = look_up_key(set, &key, decoded, &found, name);
    if (outcome == KEY_KNOWN) *current = (*current)->follower = found;
    if (outcome <= KEY_NEW) *at = skip_space(key);
    return outcome;
}

/* Moves past what follows a member or an element. False if that is malformed; `*is_closed` if it was the `closer`. */
ALWAYS_INLINE bool pass_separator(const char **at, char closer, bool *is_closed) {
    const char *next = LIKELY(**at == ',') ? *at : skip_space(*at);
    *is_closed = *next == closer;
    *at = *next == ',' ? skip_space(next + 1) : next + 1;
    return *is_closed || *next == ',';
}

/* Moves into an object or an array, or past an empty one, returning true. */
ALWAYS_INLINE bool enter_brackets(const char **at, char closer) {
    *at = skip_space(*at + 1);
    bool is_empty = **at == closer;
    *at += is_empty;
    return is_empty;
}
