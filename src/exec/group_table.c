#include "exec/group_table.h"

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define FIRST_SLOT_COUNT 1024
#define FIRST_CHUNK_ROWS 4
#define MAX_CHUNK_BYTES (8 * KIB)
#define MAX_CHUNKED_STRING_BYTES 1024
/* An index past this size no longer fits the second-level cache beside its rows. */
#define CACHED_SLOT_COUNT (32 * KIB)
#define SAMPLED_PARTITION_COUNT 2
/* Compacting pays if there are this many rows for each key, and either the groups are few or the rows take room. */
#define ROWS_PER_KEY_TO_COMPACT 3
#define FEW_GROUPS (128 * KIB)
#define SPARE_BYTES (128 * MIB)
#define BYPASSED_ROWS (256 * KIB)
#define PREFETCH_DISTANCE ((size_t)16)

/* A hash gives its low bits to the slot, the next to the partition and the top 16 to the slot's mark. */
ALWAYS_INLINE size_t partition_of(uint64_t hash) { return (hash >> 32) % GROUP_PARTITION_COUNT; }
ALWAYS_INLINE uint64_t slot_for(uint64_t hash, const char *row) { return (hash & ~ADDRESS_MASK) | (uintptr_t)row; }
ALWAYS_INLINE char *slot_row(uint64_t slot) {
    return (char *)(uintptr_t)(slot & ADDRESS_MASK);
} /* NOLINT(performance-no-int-to-ptr) */

/* A key's counts of strings and of other words, as constants in the specialized loops. */
typedef struct {
    size_t strings, words;
} key_size;

static key_size key_size_of(const group_shape *shape) {
    return (key_size){shape->key.string_count, (shape->key.size_bytes - shape->key.string_count * sizeof(str)) / 8};
}

ALWAYS_INLINE size_t key_bytes(key_size size) { return size.strings * sizeof(str) + size.words * 8; }

static bool has_key_size(const group_shape *shape, size_t strings, size_t words) {
    return key_size_of(shape).strings == strings && key_size_of(shape).words == words;
}

/* Calls `function(key size, ...)`, with a constant size for the common keys. */
#define IF_KEY_SIZE(shape, strings, words, function, ...)                                                              \
    has_key_size(shape, strings, words) ? function((key_size){strings, words}, __VA_ARGS__):
#define WITH_KEY_SIZE(shape, ...)                                                                                      \
    (IF_KEY_SIZE(shape, 0, 1, __VA_ARGS__) IF_KEY_SIZE(shape, 0, 2, __VA_ARGS__) IF_KEY_SIZE(shape, 0, 3, __VA_ARGS__) \
         IF_KEY_SIZE(shape, 1, 1, __VA_ARGS__) IF_KEY_SIZE(shape, 1, 2, __VA_ARGS__)                                   \
             IF_KEY_SIZE(shape, 2, 1, __VA_ARGS__) ANY_KEY_SIZE(shape, __VA_ARGS__))
#define ANY_KEY_SIZE(shape, function, ...) function(key_size_of(shape), __VA_ARGS__)

ALWAYS_INLINE uint64_t stored_hash(key_size size, const char *row) {
    return size.strings ? load_u64(row + key_bytes(size)) : row_hash(row, 0, size.words);
}

/* The slot that holds this key, or the empty one where it belongs. */
ALWAYS_INLINE uint64_t *probe(key_size size, group_index index, const char *key, uint64_t hash) {
    for (size_t at = (size_t)hash & index.mask;; at = (at + 1) & index.mask) {
        uint64_t slot = index.slots[at];
        if (slot == 0 || ((slot ^ hash) <= ADDRESS_MASK && row_equal(slot_row(slot), key, size.strings, size.words)))
            return &index.slots[at];
    }
}

group_shape group_shape_of(builder *b, const type *const *key_types, size_t key_count, size_t state_bytes) {
    group_shape shape = {row_layout_of(b, key_types, key_count)};
    shape.key.size_bytes = MAX(shape.key.size_bytes, 8);
    shape.states_offset = shape.key.size_bytes + (shape.key.string_count ? sizeof(uint64_t) : 0);
    shape.row_bytes = shape.states_offset + state_bytes;
    shape.spare_bytes = MIN(SPARE_BYTES, mem_limit_bytes(b->env->budget) / 32 / b->env->settings.thread_count);
    return shape;
}

group_table group_table_start(const group_shape *shape, mem_budget *budget) {
    return (group_table){shape, {budget}, {budget}};
}

void group_table_seal(group_table *t) {
    mem_free(t->index.slots);
    t->index = (group_index){0};
}

void group_table_release(group_table *t) {
    group_table_seal(t);
    arena_release(&t->rows);
    arena_release(&t->heap);
}

static char *chunk_end(const row_partition *partition, const row_chunk *chunk) {
    return chunk == partition->newest ? partition->next : chunk->rows_end;
}

ALWAYS_INLINE void reinsert_rows(key_size size, const group_table *t) {
    size_t row_bytes = t->shape->row_bytes;
    group_index index = t->index;
    for (const row_partition *p = t->partitions; p < t->partitions + GROUP_PARTITION_COUNT; p++) {
        for (row_chunk *chunk = p->newest; chunk; chunk = chunk->older) {
            const char *end = chunk_end(p, chunk);
            for (const char *row = chunk->rows; row < end; row += row_bytes)
                __builtin_prefetch(&index.slots[stored_hash(size, row) & index.mask], 1);
            for (const char *row = chunk->rows; row < end; row += row_bytes) {
                uint64_t hash = stored_hash(size, row);
                size_t at = (size_t)hash & index.mask;
                while (index.slots[at]) at = (at + 1) & index.mask;
                index.slots[at] = slot_for(hash, row);
            }
        }
    }
}

static fletch_status build_index(group_table *t, size_t slot_count, fletch_error *err) {
    group_table_seal(t);
    t->index = (group_index){mem_alloc_zeroed(t->rows.budget, slot_count * sizeof(uint64_t)), slot_count - 1};
    if (!t->index.slots) return err_nomem(err);
    WITH_KEY_SIZE(t->shape, reinsert_rows, t);
    t->indexed_count = t->row_count;
    return FLETCH_OK;
}

static void empty_index(group_table *t) {
    memset(t->index.slots, 0, (t->index.mask + 1) * sizeof *t->index.slots);
    t->indexed_count = t->lookup_count = 0;
    t->has_repeats = true;
}

/* A partition is a sample of the keys with all their rows. This borrows the index. */
static void count_repeats(group_table *t) {
    key_size size = key_size_of(t->shape);
    size_t row_bytes = t->shape->row_bytes, row_count = 0, key_count = 0;
    empty_index(t);
    for (const row_partition *p = t->partitions; p < t->partitions + SAMPLED_PARTITION_COUNT; p++) {
        for (row_chunk *chunk = p->newest; chunk; chunk = chunk->older) {
            const char *end = chunk_end(p, chunk);
            for (const char *row = chunk->rows; row < end; row += row_bytes) {
                uint64_t hash = stored_hash(size, row);
                if ((hash >> 16 & 0xFFFF) * t->row_count > MIB << 16) continue; /* Thins it out, to fit. */
                uint64_t *slot = probe(size, t->index, row, hash);
                if (!*slot && 2 * key_count > t->index.mask) continue;
                key_count += !*slot;
                row_count++;
                *slot = slot_for(hash, row);
            }
        }
    }
    t->sampled_count = t->row_count;

    bool has_few_groups = (uint64_t)t->row_count * key_count <= (uint64_t)FEW_GROUPS * row_count;
    t->wants_compaction = key_count && row_count >= ROWS_PER_KEY_TO_COMPACT * key_count &&
                          (has_few_groups || t->rows.size_bytes + t->heap.size_bytes >= t->shape->spare_bytes);
}

/* Small indexes stay sparse, since a collision there is a mispredicted branch and memory is no concern. */
static fletch_status make_room(group_table *t, size_t extra_count, fletch_error *err) {
    size_t slot_count = t->index.slots ? t->index.mask + 1 : 0, wanted = 2 * (t->indexed_count + extra_count);
    if (slot_count < CACHED_SLOT_COUNT) wanted = MIN(MAX(wanted, 8 * t->indexed_count), CACHED_SLOT_COUNT);
    if (wanted <= slot_count) return FLETCH_OK;
    if (!t->partitions && !(t->partitions = ARENA_NEW(&t->rows, row_partition, GROUP_PARTITION_COUNT)))
        return err_nomem(err);
    if (slot_count < CACHED_SLOT_COUNT || t->indexes_all)
        return build_index(t, (size_t)next_power_of_two(MAX(MAX(wanted, FIRST_SLOT_COUNT), 2 * slot_count)), err);
    if (3 * t->indexed_count > 2 * t->lookup_count) t->bypass_count = MIN(BYPASSED_ROWS, 2 * t->row_count);
    if (t->row_count > t->sampled_count + t->sampled_count / 4) count_repeats(t);
    empty_index(t);
    return FLETCH_OK;
}

static NO_INLINE bool add_chunk(group_table *t, row_partition *partition, size_t needed_bytes) {
    row_chunk *full = partition->newest;
    size_t size_bytes =
        MAX(MIN(full ? 2 * full->size_bytes : FIRST_CHUNK_ROWS * needed_bytes, MAX_CHUNK_BYTES), needed_bytes);
    row_chunk *chunk = arena_alloc(&t->rows, sizeof *chunk + size_bytes);
    if (!chunk) return false;
    if (full) full->rows_end = partition->next;
    *chunk = (row_chunk){full, .size_bytes = size_bytes};
    *partition = (row_partition){chunk, chunk->rows, chunk->rows + size_bytes};
    return true;
}

ALWAYS_INLINE bool lies_in_chunk(const str *s) { return s->size - (STR_INLINE_BYTES + 1) < MAX_CHUNKED_STRING_BYTES; }

/* Strings are short and of all lengths, where a call to memcpy costs more than the copy. */
ALWAYS_INLINE void copy_string(char *to, const char *from, size_t size) {
    if (size < 16) {
        store_u64(to, load_u64(from));
        store_u64(to + size - 8, load_u64(from + size - 8));
        return;
    }
    for (size_t at = 0; at + 16 < size; at += 16) {
        memcpy(to + at, from + at, 16);
        __asm__("" : "+r"(at));
    }
    memcpy(to + size - 16, from + size - 16, 16);
}

/* Stores the key, with its strings unless they are very long, in a row whose other bytes are the caller's to fill. */
ALWAYS_INLINE char *place_key(key_size size, group_table *t, row_partition *partition, const char *key) {
    size_t row_bytes = t->shape->row_bytes, needed_bytes = row_bytes;
    for (const str *s = (const str *)key; s < (const str *)key + size.strings; s++)
        needed_bytes += lies_in_chunk(s) ? s->size : 0;
    if (UNLIKELY((size_t)(partition->end - partition->next) < needed_bytes) && !add_chunk(t, partition, needed_bytes))
        return NULL;
    char *row = partition->next;
    partition->next += row_bytes;
    __builtin_prefetch(row + 128, 1);
    memcpy(row, key, key_bytes(size));
    for (size_t i = 0; i < size.strings; i++) {
        const str *s = (const str *)key + i;
        if (!lies_in_chunk(s)) continue;
        char *copy = partition->end -= s->size;
        __builtin_prefetch(copy - 128, 1);
        copy_string(copy, s->pointer, s->size);
        ((str *)row)[i].pointer = copy;
    }
    return row;
}

ALWAYS_INLINE char *add_row(key_size size, group_table *t, const char *key, uint64_t hash) {
    char *row = place_key(size, t, &t->partitions[partition_of(hash)], key);
    if (UNLIKELY(!row)) return NULL;
    for (str *s = (str *)row; s < (str *)row + size.strings; s++)
        if (UNLIKELY(s->size > STR_INLINE_BYTES + MAX_CHUNKED_STRING_BYTES) && !str_keep(s, &t->heap)) return NULL;
    if (size.strings) store_u64(row + key_bytes(size), hash);
    const char *end = row + t->shape->row_bytes;
    for (volatile uint64_t *word = (uint64_t *)(row + t->shape->states_offset); (char *)word < end; word++) *word = 0;
    return row;
}

ALWAYS_INLINE bool add_rows(key_size size, group_table *t, const char *keys, uint32_t count, char **rows) {
    for (uint32_t i = 0; i < count; i++, keys += key_bytes(size))
        if (UNLIKELY(!(rows[i] = add_row(size, t, keys, row_hash(keys, size.strings, size.words))))) return false;
    t->row_count += count;
    return true;
}

/* A slot, its row and the row's first string are three misses, each fetched a step ahead of the next. */
ALWAYS_INLINE void prefetch_group(key_size size, group_index index, const uint64_t *hashes, const char *harmless) {
    __builtin_prefetch(&index.slots[hashes[3 * PREFETCH_DISTANCE] & index.mask]);
    for (size_t step = 2; step > (size.strings ? 0 : 1); step--) {
        uint64_t hash = hashes[step * PREFETCH_DISTANCE], slot = index.slots[hash & index.mask];
        uint64_t second = index.slots[(hash + 1) & index.mask];
        slot = (slot ^ hash) <= ADDRESS_MASK ? slot : second;
        const char *row = slot && (slot ^ hash) <= ADDRESS_MASK ? slot_row(slot) : harmless;
        const char *start = step == 2 ? row : ((const str *)row)->pointer;
        __builtin_prefetch(start);
        __builtin_prefetch(start + (step == 2 ? key_bytes(size) + 15 : 56));
    }
}

ALWAYS_INLINE bool find_rows(key_size size, group_table *t, const char *keys, uint32_t count, uint64_t *hashes,
                             char **rows) {
    group_index index = t->index;
    for (uint32_t i = 0; i < count; i++) hashes[i] = row_hash(keys + i * key_bytes(size), size.strings, size.words);
    memset(hashes + count, 0, 3 * PREFETCH_DISTANCE * sizeof *hashes);
    bool is_large = index.mask >= CACHED_SLOT_COUNT;
    size_t added_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (is_large) prefetch_group(size, index, hashes + i, keys);
        const char *key = keys + i * key_bytes(size);
        uint64_t *slot = probe(size, index, key, hashes[i]);
        if (*slot == 0) {
            char *row = add_row(size, t, key, hashes[i]);
            if (UNLIKELY(!row)) return false;
            *slot = slot_for(hashes[i], row);
            added_count++;
        }
        rows[i] = slot_row(*slot);
    }
    t->row_count += added_count;
    t->indexed_count += added_count;
    t->lookup_count += count;
    return true;
}

fletch_status group_table_find(group_table *t, const vec *keys, uint32_t count, arena *scratch, char ***out,
                               fletch_error *err) {
    *out = &t->only_row;
    if (t->only_row) return FLETCH_OK;
    if (!t->bypass_count) TRY(make_room(t, count, err));
    char *key_rows = arena_alloc(scratch, count * t->shape->key.size_bytes),
         **rows = *out = arena_alloc(scratch, count * sizeof *rows);
    uint64_t *hashes = arena_alloc(scratch, (count + 3 * PREFETCH_DISTANCE) * sizeof *hashes);
    if (!key_rows || !hashes || !rows) return err_nomem(err);
    TRY(row_scatter(&t->shape->key, keys, count, key_rows, scratch, err));
    bool has_memory = t->bypass_count ? WITH_KEY_SIZE(t->shape, add_rows, t, key_rows, count, rows)
                                      : WITH_KEY_SIZE(t->shape, find_rows, t, key_rows, count, hashes, rows);
    t->bypass_count -= MIN(t->bypass_count, count);
    if (has_memory && t->shape->key.column_count == 0) t->only_row = rows[0];
    return has_memory ? FLETCH_OK : err_nomem(err);
}

void group_merger_release(group_merger *m) {
    mem_free(m->groups);
    mem_free(m->slots);
    m->groups = NULL;
    m->slots = NULL;
    m->capacity = 0;
}

#define MERGE_STEP_ROWS 256

/* A row on its way into the merge's index, whose slots hold some bits of a hash above one more than a row's number. */
typedef struct {
    uint32_t at, entry;
} seeker;

/* Moves each seeker one slot on. Whether a slot is free, holds another key or may hold the same one cannot be
 * predicted, so seekers are sorted into those lists with no branch. Returns how many must go on. */
ALWAYS_INLINE size_t step_seekers(key_size size, group_merger *m, uint32_t slot_mask, uint32_t number_mask,
                                  seeker *seekers, size_t count, char **into, char **from, uint32_t *pair_count) {
    seeker matched[MERGE_STEP_ROWS];
    size_t left_count = 0, matched_count = 0;
    uint32_t *restrict slots = m->slots;
    for (size_t i = 0; i < count; i++) {
        seeker s = seekers[i];
        uint32_t found = slots[s.at], is_free = 0 - (uint32_t)(found == 0),
                 may_match = (found ^ s.entry) <= number_mask;
        slots[s.at] = found | (s.entry & is_free);
        matched[matched_count] = s;
        matched_count += may_match & ~is_free;
        seekers[left_count] = (seeker){(s.at + 1) & slot_mask, s.entry};
        left_count += (may_match ^ 1) & ~is_free;
    }
    for (size_t i = 0; i < matched_count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): each step added 0 or 1. */
        char **own = &m->groups[(matched[i].entry & number_mask) - 1],
             *first = m->groups[(slots[matched[i].at] & number_mask) - 1];
        if (UNLIKELY(!row_equal(first, *own, size.strings, size.words))) {
            seekers[left_count++] = (seeker){(matched[i].at + 1) & slot_mask, matched[i].entry};
            continue;
        }
        into[*pair_count] = first;
        from[(*pair_count)++] = *own;
        *own = NULL;
    }
    return left_count;
}

/* Leaves one row for each key in `m->groups`, and merges the others into those. */
ALWAYS_INLINE fletch_status unite_rows(key_size size, group_merger *m, fletch_error *err) {
    size_t row_count = m->group_count, unique_count = 0;
    uint32_t slot_mask = (uint32_t)next_power_of_two(3 * row_count) - 1,
             number_mask = (uint32_t)next_power_of_two(row_count + 1) - 1;
    char **groups = m->groups;
    memset(m->slots, 0, ((size_t)slot_mask + 1) * sizeof *m->slots);
    for (size_t first = 0; first < row_count; first += MERGE_STEP_ROWS) {
        seeker seekers[MERGE_STEP_ROWS];
        char *into[MERGE_STEP_ROWS], *from[MERGE_STEP_ROWS];
        uint32_t pair_count = 0;
        size_t count = MIN(row_count - first, MERGE_STEP_ROWS);
        for (size_t i = 0, row = first; i < count; i++, row++) {
            __builtin_prefetch(groups[MIN(row + 4 * PREFETCH_DISTANCE, row_count - 1)]);
            if (size.strings) __builtin_prefetch(((const str *)groups[row])->pointer);
            uint64_t hash = stored_hash(size, groups[row]);
            seekers[i] =
                (seeker){(uint32_t)hash & slot_mask, ((uint32_t)(hash >> 32) & ~number_mask) | (uint32_t)(row + 1)};
        }
        while (count) count = step_seekers(size, m, slot_mask, number_mask, seekers, count, into, from, &pair_count);
        if (pair_count) TRY(m->merge(m->context, into, from, pair_count, err));
    }
    for (size_t i = 0; i < row_count; i++) unique_count += (groups[unique_count] = groups[i]) != NULL;
    m->group_count = unique_count;
    return FLETCH_OK;
}

/* Counts the rows, and lists them too if `out` is not NULL. */
static size_t list_rows(const group_table *t, size_t first_partition, size_t end_partition, char **out) {
    size_t count = 0, row_bytes = t->shape->row_bytes;
    for (size_t i = first_partition; t->partitions && i < end_partition; i++) {
        for (row_chunk *chunk = t->partitions[i].newest; chunk; chunk = chunk->older) {
            size_t chunk_count = (size_t)(chunk_end(&t->partitions[i], chunk) - chunk->rows) / row_bytes;
            for (size_t k = 0; out && k < chunk_count; k++) out[count + k] = chunk->rows + k * row_bytes;
            count += chunk_count;
        }
    }
    return count;
}

fletch_status group_merge(group_merger *m, group_table *const *tables, size_t table_count, size_t first_partition,
                          size_t end_partition, fletch_error *err) {
    size_t row_count = 0, filled_count = 0;
    for (size_t i = 0; i < table_count; i++) {
        size_t count = list_rows(tables[i], first_partition, end_partition, NULL);
        row_count += count;
        filled_count += count > 0 ? 1 + tables[i]->has_repeats : 0;
    }
    if (row_count > UINT32_MAX / 8) return err_nomem(err);
    if (row_count > m->capacity) {
        group_merger_release(m);
        size_t capacity = (size_t)next_power_of_two(row_count);
        m->groups = mem_alloc(m->budget, capacity * sizeof *m->groups);
        m->slots = mem_alloc(m->budget, 4 * capacity * sizeof *m->slots);
        if (!m->groups || !m->slots) return err_nomem(err);
        m->capacity = capacity;
    }
    m->group_count = 0;
    for (size_t i = 0; row_count && i < table_count; i++)
        m->group_count += list_rows(tables[i], first_partition, end_partition, m->groups + m->group_count);
    return filled_count > 1 ? WITH_KEY_SIZE(tables[0]->shape, unite_rows, m, err) : FLETCH_OK;
}

static fletch_status copy_groups(group_table *from, group_merger *m, group_table *to, fletch_error *err) {
    size_t row_bytes = from->shape->row_bytes;
    key_size size = key_size_of(from->shape);
    if (!(to->partitions = ARENA_NEW(&to->rows, row_partition, GROUP_PARTITION_COUNT))) return err_nomem(err);
    for (size_t i = 0; i < GROUP_PARTITION_COUNT; i++) {
        TRY(group_merge(m, &from, 1, i, i + 1, err));
        for (size_t k = 0; k < m->group_count; k++) {
            char *row = place_key(size, to, &to->partitions[i], m->groups[k]);
            if (!row) return err_nomem(err);
            memcpy(row + key_bytes(size), m->groups[k] + key_bytes(size), row_bytes - key_bytes(size));
        }
        to->row_count += m->group_count;
    }
    return build_index(to, (size_t)next_power_of_two(MAX(3 * to->row_count, 2 * CACHED_SLOT_COUNT)), err);
}

fletch_status group_table_compact(group_table *t, group_merger *m, fletch_error *err) {
    group_table compact = group_table_start(t->shape, t->rows.budget);
    compact.indexes_all = true;
    fletch_status status = copy_groups(t, m, &compact, err);
    compact.heap = t->heap;
    t->heap = (arena){0};
    group_table_release(t);
    *t = compact;
    return status;
}
