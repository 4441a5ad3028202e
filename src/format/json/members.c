#include "format/json/members.h"

/* No text, masked by zero, equals this pattern. */
static const member unmatched = {.pattern = {1}};

void member_set_init(member_set *set) {
    *set = (member_set){unmatched};
    set->start.follower = &set->start;
}

static member **slot_of(member **table, size_t mask, slice name) {
    size_t at = (size_t)hash_bytes(name) & mask;
    while (table[at] && !slice_equal(table[at]->name, name)) at = (at + 1) & mask;
    return &table[at];
}

member *member_find(const member_set *set, slice name) {
    return set->table ? *slot_of(set->table, set->mask, name) : NULL;
}

static bool make_room(member_set *set, arena *mem) {
    if (2 * (set->count + 1) <= set->mask) return true;
    size_t mask = 2 * MAX(set->mask, 3) + 1;
    member **table = ARENA_NEW(mem, member *, mask + 1);
    if (!table) return false;
    for (size_t i = 0; set->table && i <= set->mask; i++)
        if (set->table[i]) *slot_of(table, mask, set->table[i]->name) = set->table[i];
    set->table = table;
    set->mask = mask;
    return true;
}

bool member_add(member_set *set, member *m, slice name, arena *mem) {
    if (!make_room(set, mem)) return false;
    *m = unmatched;
    m->name = name;
    m->follower = &set->start;
    *slot_of(set->table, set->mask, name) = m;
    set->count++;
    if (memchr(name.data, '"', name.size) || memchr(name.data, '\\', name.size)) return true;
    char written[sizeof m->pattern] = {0};
    size_t size = MIN(name.size + 3, sizeof written);
    for (size_t i = 0; i < size; i++)
        written[i] = (char)(i == 0 || i == name.size + 1 ? '"' : i > name.size ? ':' : name.data[i - 1]);
    memcpy(m->pattern, written, sizeof written);
    memset(m->mask, 0xFF, size);
    return true;
}
