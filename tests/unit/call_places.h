/* Tells the first call from a place in the code from the later ones, so that a sweep can fail each place once. */
#pragma once

#include <execinfo.h>
#include <stdatomic.h>

#include "base/base.h"

/* Past the hook's and the allocator's own frames, that leaves a function and two or three of its callers. */
#define PLACE_FRAMES 8
#define PLACE_SLOTS (1 << 20)

/* The same in every process of one program, and never 0. */
ALWAYS_INLINE uint64_t place_of_call(unsigned kind) {
    extern const char __executable_start[], etext[];
    void *frames[PLACE_FRAMES];
    uint64_t place = kind + 1;
    for (int i = backtrace(frames, PLACE_FRAMES); i-- > 0;) {
        uintptr_t offset = (uintptr_t)frames[i] - (uintptr_t)__executable_start;
        if (offset < (uintptr_t)etext - (uintptr_t)__executable_start)
            place = (place ^ place >> 29 ^ offset) * UINT64_C(0x9E3779B97F4A7C15);
    }
    return place | 1;
}

/* False if it was there already. Any thread may call. */
static inline bool note_place(_Atomic uint64_t seen[PLACE_SLOTS], uint64_t place) {
    for (size_t slot = (size_t)(place >> 40);; slot++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&seen[slot % PLACE_SLOTS], &found, place)) return true;
        if (found == place) return false;
    }
}

/* With another `kind`, a place is new again. */
static inline bool is_new_place(unsigned kind) {
    static _Atomic uint64_t seen[PLACE_SLOTS];
    return note_place(seen, place_of_call(kind));
}
