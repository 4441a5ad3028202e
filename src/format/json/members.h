/* The known keys of one kind of object, for code that walks whole objects. One worker owns a set.
 *
 * Keys mostly come in the order that they came last time, so each member remembers which one followed it, and that
 * guess is checked by comparing two words. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"

typedef struct member {
    uint64_t pattern[2], mask[2]; /* The first 16 bytes of "name": */
    slice name;
    struct member *follower;
    uint64_t seen_in; /* The number of the last object that had it, which tells a repeated key. */
} member;

typedef struct {
    member start; /* Matches nothing. Its follower is the guess for an object's first key. */
    member **table;
    size_t mask, count;
    uint64_t object_count;
} member_set;

void member_set_init(member_set *set);
member *member_find(const member_set *set, slice name);
/* Adds `m`, the zeroed first part of the caller's own struct, and keeps `name`. False if out of memory. */
bool member_add(member_set *set, member *m, slice name, arena *mem);
