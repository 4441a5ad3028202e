/* For tests of values as text: a seeded generator, and one buffer whose budget must end up empty. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/random.h"

static buf scratch;

static int open_scratch(UNUSED void **state) {
    scratch = (buf){mem_budget_new()};
    return scratch.budget == NULL;
}

static int close_scratch(UNUSED void **state) {
    buf_release(&scratch);
    size_t leaked_bytes = mem_used_bytes(scratch.budget);
    mem_budget_close(scratch.budget);
    return leaked_bytes != 0;
}

static inline uint64_t random_bits(void) {
    static uint64_t counter;
    return random_at(1, ++counter);
}
static inline size_t random_below(size_t limit) { return random_bits() % limit; }
/* Every bit length is as likely as any other. */
static inline int64_t random_integer(void) { return (int64_t)random_bits() >> random_below(64); }

static inline void expect_text(slice actual, const char *expected) {
    if (!slice_equal(actual, slice_of(expected))) fail_msg("got %.*s, not %s", SLICE_ARG(actual), expected);
}

/* Checks what `scratch` holds, and empties it. */
static inline void expect_scratch(const char *expected) {
    expect_text(buf_slice(&scratch), expected);
    buf_clear(&scratch);
}
