/* Random words with no state to share. Not for secrets. */
#pragma once

#include "base/hash.h"

/* The word at this index of the sequence for `seed`. */
ALWAYS_INLINE uint64_t random_at(uint64_t seed, uint64_t index) {
    uint64_t step = seed + index * HASH_MULTIPLIER;
    return hash_fold(step, step ^ HASH_SEED);
}
