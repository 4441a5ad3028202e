#include "scan/follow_path.h"

void scan_ranges_to_lengths(vec *lists) {
    uint64_t *slots = lists->data;
    for (size_t slot = 0, count = lists->count; slot < count; slot++) slots[slot] >>= 8 * offsetof(list_range, count);
    lists->type = type_of(TYPE_BIGINT);
    lists->children = NULL;
}

/* The rows that a path has led somewhere so far, and the slots where they stand. */
typedef struct {
    uint32_t *rows, *slots, count;
} trail;

static void follow_key(const vec *maps, slice key, trail *t) {
    const vec *keys = &maps->children->children[0];
    uint32_t kept = 0;
    for (uint32_t i = 0; i < t->count; i++) {
        list_range range =
            vec_slot_is_null(maps, t->slots[i]) ? (list_range){0} : VEC_DATA(maps, list_range)[t->slots[i]];
        uint32_t entry = range.offset, end = range.offset + range.count;
        while (entry < end && !slice_equal(vec_slot_text(keys, entry), key)) entry++;
        t->rows[kept] = t->rows[i];
        t->slots[kept] = entry;
        kept += entry < end;
    }
    t->count = kept;
}

fletch_status scan_follow_path(const vec *from, const scan_field *rest, arena *mem, vec *out, fletch_error *err) {
    uint32_t row_count = from->count;
    size_t size_bytes = row_count * sizeof(uint32_t);
    trail t = {arena_alloc_padded(mem, size_bytes), arena_alloc_padded(mem, size_bytes), row_count};
    if (!t.rows || !t.slots) return err_nomem(err);
    for (uint32_t row = 0; row < row_count; row++) t.rows[row] = t.slots[row] = row;
    for (size_t i = 0; i < rest->path.depth; i++) {
        bool is_map = from->type->id == TYPE_MAP;
        if (is_map) follow_key(from, rest->path.names[i], &t);
        from =
            is_map ? &from->children->children[1] : &from->children[type_find_field(from->type, rest->path.names[i])];
    }
    TRY(vec_alloc(from->type, row_count, mem, out, err));
    TRY(vec_copy(from, t.slots, t.count, out, t.rows, 0, mem, err));
    for (uint32_t row = 0, found = 0; row < row_count; row++) {
        if (found < t.count && t.rows[found] == row)
            found++;
        else
            vec_set_null(out, row);
    }
    if (rest->is_length) scan_ranges_to_lengths(out);
    return FLETCH_OK;
}
