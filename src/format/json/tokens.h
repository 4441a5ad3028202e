/* The first pass over JSON text. It finds the few bytes that the second pass must look at, 64 bytes at a time:
 * brackets, the colons of keys that may be wanted, and whatever stands where the grammar allows no such thing. */
#pragma once

#include "base/cpu.h"
#include "format/json/key_tree.h"

#define TOKEN_STRIP_BYTES 4096

typedef struct {
    /* What the last block hands to the next strip. Zeroed at the start of a record. */
    uint64_t inside, quotes, matches, after_value, after_separator;
    uint64_t is_escaped, in_escaped_string, ended_escaped_string;
    uint8_t utf8_continuations, utf8_last_byte;
    bool has_escaped_keys; /* In the last strip. */
    bool has_bad_utf8;     /* The tokens end before `bad_utf8_at`. */
    uint32_t bad_utf8_at;
} token_state;

typedef struct {
    /* Tokenizes from `start` to `end` of the padded text: a whole strip, or the rest. Returns the end of `out`, which
     * needs room for a strip's bytes and 64 more. */
    uint32_t *(*tokenize)(const char *text, size_t start, size_t end, const key_sieve *sieve, token_state *state,
                          uint32_t *out);
} token_kernel_table;

SIMD_DECLARE(token_kernel_table, token_kernels);
