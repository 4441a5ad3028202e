#include "plan/list_index.h"

#define MIN_INDEXED_ITEMS 32
/* A caller may hash every node of a tree, which must not take time quadratic in its depth. */
#define MAX_HASHED_DEPTH 6

list_search list_search_start(builder *b, list_index *index, const void *items, size_t count, size_t item_bytes,
                              item_hash hash_of, uint64_t wanted) {
    if (!index || count < MIN_INDEXED_ITEMS) return (list_search){0};
    if (index->items != items || count < index->count || count > index->capacity) {
        size_t capacity = (size_t)next_power_of_two(count + 1);
        uint32_t *links = BLD_NEW(b, uint32_t, 3 * capacity);
        *index = (list_index){items, 0, capacity, links, links + capacity, links + 2 * capacity};
    }
    while (index->count < count) {
        size_t bucket = (size_t)hash_of((const char *)items + index->count * item_bytes) & (index->capacity - 1);
        uint32_t last = index->lasts[bucket];
        *(last ? &index->nexts[last - 1] : &index->firsts[bucket]) = index->lasts[bucket] = (uint32_t)++index->count;
    }
    return (list_search){index, (size_t)index->firsts[wanted & (index->capacity - 1)] - 1};
}

uint64_t name_hash(slice name) {
    uint64_t hash = HASH_SEED;
    for (size_t i = 0; i < name.size; i++) hash = hash_word(hash, (uint8_t)ascii_lower(name.data[i]));
    return hash;
}

static uint64_t hash_to_depth(const expr *e, unsigned depth) {
    uint64_t hash = hash_word(hash_word(HASH_SEED, e->column), (uintptr_t)e->function);
    if (expr_is_constant(e) && !expr_is_null(e) && !type_is_nested(e->type))
        return hash_bytes(e->type->layout == LAYOUT_STR ? vec_text(&e->value, 0)
                                                        : (slice){e->value.data, e->type->width_bytes});
    for (size_t i = 0; depth > 0 && i < e->arg_count; i++) hash = hash_word(hash, hash_to_depth(e->args[i], depth - 1));
    return hash;
}

uint64_t expr_hash(const expr *e) { return hash_to_depth(e, MAX_HASHED_DEPTH); }

static uint64_t hash_listed_expr(const void *item) { return expr_hash(*(const expr *const *)item); }

ptrdiff_t find_expr(builder *b, list_index *index, expr_list list, const expr *e) {
    FOR_EACH_CANDIDATE (search, b, index, list, hash_listed_expr, expr_hash(e))
        if (expr_equal(list.items[search.at], e)) return (ptrdiff_t)search.at;
    return -1;
}
