#include "format/parquet/write_dictionary.h"

#include "format/parquet/write_encodings.h"

#define CODE_BITS 18
#define CODE_MASK ((UINT32_C(1) << CODE_BITS) - 1)
#define MAX_DICTIONARY_BYTES (4 * MIB) /* A reader takes in all of it, even for one row. */
enum { SAMPLE_VALUES = 2048, PROBE_COUNT = 512, SLOTS_PER_ENTRY = 2, BLOCK_VALUES = 64, CACHED_ENTRIES = 1024 };

/* Values are equal by their bits, so that -0 and each NaN stay what they are. */
typedef struct {
    uint32_t *slots; /* Each is 0, or a code plus one below some bits of its hash. */
    size_t slot_mask;
    slice *entries;
    size_t size, max_size, size_bytes;
    size_t fixed_bytes;
    /* Values are read this many bytes at a time: enough for most, so that their sizes cause no wrong branches. */
    size_t step_bytes;
} table;

ALWAYS_INLINE uint64_t hash_value(slice value, size_t step_bytes) {
    uint64_t hash = HASH_SEED + value.size;
    size_t start = 0;
    do {
        const uint8_t *mask = pq_mask_of_bytes(value.size - start);
        const char *at = value.data + start;
        for (size_t i = 0; i < step_bytes; i += 16)
            hash =
                hash_pair(hash, load_u64(at + i) & load_u64(mask + i), load_u64(at + i + 8) & load_u64(mask + i + 8));
    } while ((start += step_bytes) < value.size);
    return hash * HASH_MULTIPLIER;
}

ALWAYS_INLINE bool are_equal(slice a, slice b, size_t step_bytes) {
    if (a.size != b.size) return false;
    uint64_t difference = 0;
    size_t start = 0;
    do {
        const uint8_t *mask = pq_mask_of_bytes(a.size - start);
        for (size_t i = 0; i < step_bytes; i += 8)
            difference |= (load_u64(a.data + start + i) ^ load_u64(b.data + start + i)) & load_u64(mask + i);
    } while ((start += step_bytes) < a.size);
    return !difference;
}

ALWAYS_INLINE size_t home_of(const table *t, uint64_t hash) { return hash >> 40 & t->slot_mask; }
ALWAYS_INLINE uint32_t tag_of(uint64_t hash) { return (uint32_t)hash & ~CODE_MASK; }

/* The value's slot, or the empty one where it belongs. */
ALWAYS_INLINE uint32_t *find(const table *t, slice value, uint64_t hash, size_t step_bytes) {
    for (size_t at = home_of(t, hash);; at = (at + 1) & t->slot_mask) {
        uint32_t slot = t->slots[at], number = slot ^ tag_of(hash);
        if (!slot || (number <= CODE_MASK && are_equal(value, t->entries[number - 1], step_bytes)))
            return &t->slots[at];
    }
}

/* A look-up reads a slot, an entry and its bytes. Taking each step for a whole block lets the cache misses overlap. */
ALWAYS_INLINE void prefetch_entries(const table *t, const uint64_t *hashes, size_t count, size_t step_bytes) {
    uint32_t codes[BLOCK_VALUES];
    for (size_t i = 0; i < count; i++) {
        uint32_t number = t->slots[home_of(t, hashes[i])] & CODE_MASK;
        codes[i] = number - (number > 0);
        __builtin_prefetch(&t->entries[codes[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(t->entries[codes[i]].data);
        __builtin_prefetch(t->entries[codes[i]].data + step_bytes - 1);
    }
}

ALWAYS_INLINE bool add_blocks(table *shared, value_cursor *cursor, size_t count, size_t fixed_bytes, size_t step_bytes,
                              uint32_t *restrict codes) {
    table t = *shared;
    value_cursor at = *cursor;
    for (size_t start = 0; start < count; start += BLOCK_VALUES) {
        size_t block_count = MIN(count - start, BLOCK_VALUES);
        uint64_t hashes[BLOCK_VALUES];
        value_cursor ahead = at;
        for (size_t i = 0; i < block_count; i++)
            hashes[i] = hash_value(leaf_next_value(&ahead, fixed_bytes), step_bytes);
        if (t.size > CACHED_ENTRIES) prefetch_entries(&t, hashes, block_count, step_bytes);
        for (size_t i = 0; i < block_count; i++) {
            slice value = leaf_next_value(&at, fixed_bytes);
            uint32_t *slot = find(&t, value, hashes[i], step_bytes);
            if (!*slot) {
                t.size_bytes += value.size + (fixed_bytes ? 0 : sizeof(uint32_t));
                if (t.size == t.max_size || t.size_bytes > MAX_DICTIONARY_BYTES) return false;
                t.entries[t.size] = value;
                *slot = tag_of(hashes[i]) | (uint32_t)++t.size;
            }
            codes[start + i] = (*slot & CODE_MASK) - 1;
        }
    }
    *shared = t;
    *cursor = at;
    return true;
}

/* False once the dictionary is too large. */
static bool add_values(table *t, value_cursor *at, size_t count, uint32_t *codes) {
    switch (t->fixed_bytes) {
    case 0: break;
    case 4: return add_blocks(t, at, count, 4, 16, codes);
    case 8: return add_blocks(t, at, count, 8, 16, codes);
    default: return add_blocks(t, at, count, t->fixed_bytes, 16, codes);
    }
    switch (t->step_bytes) {
    case 16: return add_blocks(t, at, count, 0, 16, codes);
    case 32: return add_blocks(t, at, count, 0, 32, codes);
    default: return add_blocks(t, at, count, 0, 64, codes);
    }
}

/* For a sample of mostly different values: looks for them at places spread over the rest. If each of D values is as
 * likely as any other, a probe hits with a chance of size / D. One frequent value says little, so each counts once. */
static bool sample_comes_again(const table *t, const output_leaf *leaf, value_cursor at, size_t rest_count) {
    uint64_t is_hit[SAMPLE_VALUES / 64] = {0};
    size_t hit_count = 0;
    for (size_t probe = 0; probe < PROBE_COUNT; probe++) {
        pq_skip_values(leaf, &at, rest_count / PROBE_COUNT - 1);
        slice value = leaf_next_value(&at, t->fixed_bytes);
        uint32_t number = *find(t, value, hash_value(value, t->step_bytes), t->step_bytes) & CODE_MASK;
        if (!number) continue;
        hit_count += !bitmap_get(is_hit, number - 1);
        bitmap_set(is_hit, number - 1);
    }
    return 2 * hit_count * t->max_size >= PROBE_COUNT * t->size;
}

static size_t code_bytes(size_t value_count, size_t entry_count) {
    return value_count * pq_bits_needed(entry_count - 1) / 8;
}

/* Compression does much of a dictionary's work where values come less than twice on average. */
static size_t most_entries_that_pay(size_t value_count, size_t entry_bytes, size_t rival_bytes) {
    size_t count = MIN(value_count / 2, CODE_MASK);
    while (count > 1 && count / 2 * entry_bytes + code_bytes(value_count, count / 2) >= rival_bytes) count /= 2;
    return count;
}

fletch_status pq_build_dictionary(const output_leaf *leaf, const leaf_rows *rows, size_t rival_bytes, arena *scratch,
                                  output_dictionary *out, fletch_error *err) {
    *out = (output_dictionary){0};
    size_t count = leaf_value_count(leaf, rows);
    if (leaf->physical == PQ_BOOLEAN || count < 2) return FLETCH_OK;
    size_t usual_bytes = rows->streams[STREAM_BYTES].size / count;
    table t = {.max_size = most_entries_that_pay(count, leaf->slot_bytes, rival_bytes),
               .fixed_bytes = leaf_fixed_bytes(leaf),
               .step_bytes = usual_bytes <= 10   ? 16
                             : usual_bytes <= 24 ? 32
                                                 : 64};
    t.slot_mask = (size_t)next_power_of_two(SLOTS_PER_ENTRY * t.max_size) - 1;
    t.slots = ARENA_NEW(scratch, uint32_t, t.slot_mask + 1);
    t.entries = arena_alloc(scratch, t.max_size * sizeof *t.entries);
    uint32_t *codes = arena_alloc_padded(scratch, count * sizeof *codes);
    if (!t.slots || !t.entries || !codes) return err_nomem(err);

    value_cursor at = leaf_first_value(rows);
    size_t sample_count = MIN(count, SAMPLE_VALUES), rest_count = count - sample_count;
    if (!add_values(&t, &at, sample_count, codes)) return FLETCH_OK;
    bool is_in_doubt = t.size > SAMPLE_VALUES / 2 && rest_count >= SAMPLE_VALUES;
    if (is_in_doubt && !sample_comes_again(&t, leaf, at, rest_count)) return FLETCH_OK;
    if (!add_values(&t, &at, rest_count, codes + sample_count)) return FLETCH_OK;
    if (t.size_bytes + code_bytes(count, t.size) < rival_bytes) *out = (output_dictionary){t.size, t.entries, codes};
    return FLETCH_OK;
}
