#include "format/parquet/write_dictionary.h"

#include "format/parquet/write_encodings.h"

#define MAX_ENTRIES ((size_t)1 << 18)
#define MAX_DICTIONARY_BYTES (4 * MIB) /* A reader takes in all of it, even for one row. */
enum { SAMPLE_VALUES = 2048, PROBE_COUNT = 512, SLOTS_PER_ENTRY = 3 };

typedef struct {
    uint32_t *slots; /* Each is 0, or a code plus one. */
    size_t slot_mask;
    str *keys;
    slice *entries;
    size_t size, max_size, size_bytes;
} table;

ALWAYS_INLINE bool is_number(size_t fixed_bytes) { return fixed_bytes == 4 || fixed_bytes == 8; }

/* Numbers are equal by their bits, so that -0 and each NaN stay what they are. */
ALWAYS_INLINE str key_of(slice value, size_t fixed_bytes) {
    if (!is_number(fixed_bytes)) return str_of_padded(value.data, value.size);
    return (str){.head = fixed_bytes == 4 ? load_u32(value.data) : load_u64(value.data)};
}

/* The key's slot, or the empty one where it belongs. */
ALWAYS_INLINE uint32_t *find(const table *t, const str *key, size_t fixed_bytes) {
    uint64_t hash = is_number(fixed_bytes) ? hash_word(HASH_SEED, key->head) : str_hash(key);
    for (size_t at = hash * HASH_MULTIPLIER >> 40;; at++) {
        uint32_t *slot = &t->slots[at & t->slot_mask];
        if (!*slot) return slot;
        const str *known = &t->keys[*slot - 1];
        if (is_number(fixed_bytes) ? known->head == key->head : str_equal(known, key)) return slot;
    }
}

ALWAYS_INLINE bool add_fixed(table *shared, value_cursor *cursor, size_t count, size_t fixed_bytes, uint32_t *codes) {
    table t = *shared;
    value_cursor at = *cursor;
    for (size_t i = 0; i < count; i++) {
        slice value = leaf_next_value(&at, fixed_bytes);
        str key = key_of(value, fixed_bytes);
        uint32_t *slot = find(&t, &key, fixed_bytes);
        if (!*slot) {
            t.size_bytes += value.size + (fixed_bytes ? 0 : sizeof(uint32_t));
            if (t.size == t.max_size || t.size_bytes > MAX_DICTIONARY_BYTES) return false;
            t.keys[t.size] = key;
            t.entries[t.size] = value;
            *slot = (uint32_t)++t.size;
        }
        codes[i] = *slot - 1;
    }
    *shared = t;
    *cursor = at;
    return true;
}

/* False once the dictionary is too large. */
static bool add_values(table *t, value_cursor *at, size_t count, size_t fixed_bytes, uint32_t *codes) {
    switch (fixed_bytes) {
    case 0: return add_fixed(t, at, count, 0, codes);
    case 4: return add_fixed(t, at, count, 4, codes);
    case 8: return add_fixed(t, at, count, 8, codes);
    default: return add_fixed(t, at, count, fixed_bytes, codes);
    }
}

/* For a sample of mostly different values: looks for them at places spread over the rest. If each of D values is as
 * likely as any other, a probe hits with a chance of size / D. One frequent value says little, so each counts once. */
static bool sample_comes_again(const table *t, const output_leaf *leaf, value_cursor at, size_t rest_count) {
    uint64_t is_hit[SAMPLE_VALUES / 64] = {0};
    size_t hit_count = 0, fixed_bytes = leaf_fixed_bytes(leaf);
    for (size_t probe = 0; probe < PROBE_COUNT; probe++) {
        pq_skip_values(leaf, &at, rest_count / PROBE_COUNT - 1);
        str key = key_of(leaf_next_value(&at, fixed_bytes), fixed_bytes);
        uint32_t slot = *find(t, &key, fixed_bytes);
        if (!slot) continue;
        hit_count += !bitmap_get(is_hit, slot - 1);
        bitmap_set(is_hit, slot - 1);
    }
    return 2 * hit_count * t->max_size >= PROBE_COUNT * t->size;
}

fletch_status pq_build_dictionary(const output_leaf *leaf, const leaf_rows *rows, size_t rival_bytes, arena *scratch,
                                  output_dictionary *out, fletch_error *err) {
    *out = (output_dictionary){0};
    size_t count = leaf_value_count(leaf, rows), fixed_bytes = leaf_fixed_bytes(leaf);
    if (leaf->physical == PQ_BOOLEAN || count < 2) return FLETCH_OK;
    table t = {.max_size = MIN(count / 2, MAX_ENTRIES)};
    t.slot_mask = (size_t)next_power_of_two(SLOTS_PER_ENTRY * t.max_size) - 1;
    t.slots = ARENA_NEW(scratch, uint32_t, t.slot_mask + 1);
    t.keys = arena_alloc(scratch, t.max_size * sizeof *t.keys);
    t.entries = arena_alloc(scratch, t.max_size * sizeof *t.entries);
    uint32_t *codes = arena_alloc_padded(scratch, count * sizeof *codes);
    if (!t.slots || !t.keys || !t.entries || !codes) return err_nomem(err);

    value_cursor at = leaf_first_value(rows);
    size_t sample_count = MIN(count, SAMPLE_VALUES), rest_count = count - sample_count;
    if (!add_values(&t, &at, sample_count, fixed_bytes, codes)) return FLETCH_OK;
    bool is_in_doubt = t.size > SAMPLE_VALUES / 2 && rest_count >= SAMPLE_VALUES;
    if (is_in_doubt && !sample_comes_again(&t, leaf, at, rest_count)) return FLETCH_OK;
    if (!add_values(&t, &at, rest_count, fixed_bytes, codes + sample_count)) return FLETCH_OK;
    if (t.size_bytes + count * pq_bits_needed(t.size - 1) / 8 < rival_bytes)
        *out = (output_dictionary){t.size, t.entries, codes};
    return FLETCH_OK;
}
