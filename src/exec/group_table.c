#include "exec/group_table.h"

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define FIRST_SLOT_COUNT 1024
#define FIRST_CHUNK_ROWS 4
#define MAX_CHUNK_BYTES (8 * KIB)
/* An index past this size no longer fits the second-level cache beside its rows. */
#define CACHED_SLOT_COUNT (32 * KIB)
#define SAMPLED_PARTITION_COUNT 2
/* Compacting pays if there are this many rows for each key, and either the groups are few or the rows take room. */
#define ROWS_PER_KEY_TO_COMPACT 3
#define FEW_GROUPS (128 * KIB)
#define SPARE_BYTES (64 * MIB)
#define PREFETCH_DISTANCE 24

/* A hash gives its low bits to the slot, the next to the partition and the top 16 to the slot's mark. */
ALWAYS_INLINE size_t partition_of(uint64_t hash) { return (hash >> 40) % GROUP_PARTITION_COUNT; }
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

/* The rows of one of a partition's chunks end where the chunk does, but for the newest. */
static char *chunk_end(const row_partition *partition, row_chunk *chunk, size_t row_bytes) {
    return chunk == partition->newest ? partition->next : chunk->rows + chunk->capacity * row_bytes;
}

ALWAYS_INLINE void reinsert_rows(key_size size, const group_table *t) {
    size_t row_bytes = t->shape->row_bytes;
    group_index index = t->index;
    for (const row_partition *p = t->partitions; p < t->partitions + GROUP_PARTITION_COUNT; p++) {
        for (row_chunk *chunk = p->newest; chunk; chunk = chunk->older) {
            const char *end = chunk_end(p, chunk, row_bytes);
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
    t->indexed_count = 0;
    t->has_repeats = true;
}

/* A partition is a sample of the keys with all their rows. This borrows the index. */
static void count_repeats(group_table *t) {
    key_size size = key_size_of(t->shape);
    size_t row_bytes = t->shape->row_bytes, row_count = 0, key_count = 0;
    empty_index(t);
    for (const row_partition *p = t->partitions; p < t->partitions + SAMPLED_PARTITION_COUNT; p++) {
        for (row_chunk *chunk = p->newest; chunk; chunk = chunk->older) {
            const char *end = chunk_end(p, chunk, row_bytes);
            for (const char *row = chunk->rows; row < end; row += row_bytes) {
                uint64_t hash = stored_hash(size, row);
                if ((hash >> 24 & 0xFFFF) * t->row_count > MIB << 16) continue; /* Thins it out, to fit. */
                uint64_t *slot = probe(size, t->index, row, hash);
                if (!*slot && 2 * key_count > t->index.mask) continue;
                key_count += !*slot;
                row_count++;
                *slot = slot_for(hash, row);
            }
        }
    }
    t->sampled_count = t->row_count;
    size_t spare_bytes = MIN(SPARE_BYTES, mem_limit_bytes(t->rows.budget) / 64);
    bool has_few_groups = (uint64_t)t->row_count * key_count <= (uint64_t)FEW_GROUPS * row_count;
    t->wants_compaction = key_count && row_count >= ROWS_PER_KEY_TO_COMPACT * key_count &&
                          (has_few_groups || t->rows.size_bytes + t->heap.size_bytes >= spare_bytes);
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
    if (t->row_count > t->sampled_count + t->sampled_count / 4) count_repeats(t);
    empty_index(t);
    return FLETCH_OK;
}

static NO_INLINE bool add_chunk(group_table *t, row_partition *partition) {
    size_t row_bytes = t->shape->row_bytes,
           capacity = partition->newest ? 2 * partition->newest->capacity : FIRST_CHUNK_ROWS;
    capacity = MAX(MIN(capacity, MAX_CHUNK_BYTES / row_bytes), 1);
    row_chunk *chunk = arena_alloc(&t->rows, sizeof *chunk + capacity * row_bytes);
    if (!chunk) return false;
    *chunk = (row_chunk){partition->newest, capacity};
    *partition = (row_partition){chunk, chunk->rows, chunk->rows + capacity * row_bytes};
    return true;
}

ALWAYS_INLINE char *add_row(key_size size, group_table *t, const char *key, uint64_t hash) {
    row_partition *partition = &t->partitions[partition_of(hash)];
    if (UNLIKELY(partition->next == partition->end) && !add_chunk(t, partition)) return NULL;
    char *row = partition->next, *end = row + t->shape->row_bytes;
    __builtin_prefetch(row + 128, 1);
    memcpy(row, key, key_bytes(size));
    if (size.strings) store_u64(row + key_bytes(size), hash);
    for (volatile uint64_t *word = (uint64_t *)(row + t->shape->states_offset); (char *)word < end; word++) *word = 0;
    if (!row_keep_strings(row, size.strings, &t->heap)) return NULL;
    partition->next = end;
    t->row_count++;
    t->indexed_count++;
    return row;
}

ALWAYS_INLINE bool find_rows(key_size size, group_table *t, const char *keys, uint32_t count, uint64_t *hashes,
                             char **rows) {
    group_index index = t->index;
    for (uint32_t i = 0; i < count; i++) hashes[i] = row_hash(keys + i * key_bytes(size), size.strings, size.words);
    bool is_large = index.mask >= CACHED_SLOT_COUNT;
    for (uint32_t i = 0; is_large && i < MIN(count, 2 * PREFETCH_DISTANCE); i++)
        __builtin_prefetch(&index.slots[hashes[i] & index.mask]);
    for (uint32_t i = 0; i < count; i++) {
        if (is_large) {
            __builtin_prefetch(&index.slots[hashes[i + 2 * PREFETCH_DISTANCE] & index.mask]);
            uint64_t hash = hashes[i + PREFETCH_DISTANCE], slot = index.slots[hash & index.mask];
            __builtin_prefetch((slot ^ hash) <= ADDRESS_MASK ? slot_row(slot) : keys);
        }
        const char *key = keys + i * key_bytes(size);
        uint64_t *slot = probe(size, index, key, hashes[i]);
        if (*slot == 0) {
            char *row = add_row(size, t, key, hashes[i]);
            if (UNLIKELY(!row)) return false;
            *slot = slot_for(hashes[i], row);
        }
        rows[i] = slot_row(*slot);
    }
    return true;
}

/* Input is often clustered, and then whether a row starts a group is a branch that cannot be predicted. So each run of
 * equal keys is cut to its first row, with no branch, and `runs[i]` is row i's place among those. */
ALWAYS_INLINE uint32_t cut_runs(key_size size, char *keys, uint32_t count, uint32_t *runs) {
    uint32_t last = runs[0] = 0;
    for (uint32_t i = 1; i < count; i++) {
        const char *key = keys + i * key_bytes(size);
        runs[i] = last += !row_equal(key - key_bytes(size), key, 0, key_bytes(size) / 8);
    }
    for (uint32_t i = 1; i < count; i++)
        memmove(keys + runs[i] * key_bytes(size), keys + i * key_bytes(size), key_bytes(size));
    return last + 1;
}

static bool is_clustered(const char *keys, size_t size_bytes, uint32_t count) {
    enum { SAMPLE_COUNT = 32 };
    size_t repeat_count = 0;
    for (size_t i = 1; count > SAMPLE_COUNT && i <= SAMPLE_COUNT; i++)
        repeat_count += row_equal(keys + (i - 1) * size_bytes, keys + i * size_bytes, 0, size_bytes / 8);
    return 4 * repeat_count > SAMPLE_COUNT;
}

fletch_status group_table_find(group_table *t, const vec *keys, uint32_t count, arena *scratch, char ***out,
                               fletch_error *err) {
    TRY(make_room(t, count, err));
    size_t size_bytes = t->shape->key.size_bytes;
    char *key_rows = arena_alloc(scratch, count * size_bytes),
         **rows = *out = arena_alloc(scratch, count * sizeof *rows);
    uint64_t *hashes = arena_alloc(scratch, (count + 2 * PREFETCH_DISTANCE) * sizeof *hashes);
    uint32_t *runs = arena_alloc(scratch, count * sizeof *runs), run_count = count;
    if (!key_rows || !hashes || !rows || !runs) return err_nomem(err);
    TRY(row_scatter(&t->shape->key, keys, count, key_rows, scratch, err));
    if (t->row_count > FIRST_SLOT_COUNT && is_clustered(key_rows, size_bytes, count))
        run_count = WITH_KEY_SIZE(t->shape, cut_runs, key_rows, count, runs);
    memset(hashes + run_count, 0, sizeof *hashes * 2 * PREFETCH_DISTANCE);
    if (!WITH_KEY_SIZE(t->shape, find_rows, t, key_rows, run_count, hashes, rows)) return err_nomem(err);
    for (uint32_t i = count; run_count < count && i-- > 0;) rows[i] = rows[runs[i]];
    return FLETCH_OK;
}

void group_merger_release(group_merger *m) {
    mem_free(m->groups);
    mem_free(m->slots);
    m->groups = NULL;
    m->slots = NULL;
    m->capacity = 0;
}

/* Leaves one row for each key in `m->groups`, and merges the others into those. */
ALWAYS_INLINE fletch_status unite_rows(key_size size, group_merger *m, fletch_error *err) {
    enum { PAIR_COUNT = 256 };
    char *into[PAIR_COUNT], *from[PAIR_COUNT];
    uint32_t pair_count = 0;
    size_t row_count = m->group_count, unique_count = 0;
    group_index index = {m->slots, (size_t)next_power_of_two(2 * row_count) - 1};
    memset(index.slots, 0, (index.mask + 1) * sizeof *index.slots);
    for (size_t i = 0; i < row_count; i++) {
        char *row = m->groups[i];
        __builtin_prefetch(m->groups[MIN(i + PREFETCH_DISTANCE, row_count - 1)]);
        uint64_t hash = stored_hash(size, row), *slot = probe(size, index, row, hash);
        if (*slot == 0) {
            *slot = slot_for(hash, row);
            m->groups[unique_count++] = row;
            continue;
        }
        into[pair_count] = slot_row(*slot);
        from[pair_count++] = row;
        if (pair_count < PAIR_COUNT) continue;
        TRY(m->merge(m->context, into, from, pair_count, err));
        pair_count = 0;
    }
    m->group_count = unique_count;
    return pair_count ? m->merge(m->context, into, from, pair_count, err) : FLETCH_OK;
}

/* Counts the rows, and lists them too if `out` is not NULL. */
static size_t list_rows(const group_table *t, size_t first_partition, size_t end_partition, char **out) {
    size_t count = 0, row_bytes = t->shape->row_bytes;
    for (size_t i = first_partition; t->partitions && i < end_partition; i++) {
        for (row_chunk *chunk = t->partitions[i].newest; chunk; chunk = chunk->older) {
            size_t chunk_count = (size_t)(chunk_end(&t->partitions[i], chunk, row_bytes) - chunk->rows) / row_bytes;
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
    if (row_count > m->capacity) {
        group_merger_release(m);
        size_t capacity = (size_t)next_power_of_two(row_count);
        m->groups = mem_alloc(m->budget, capacity * sizeof *m->groups);
        m->slots = mem_alloc(m->budget, 2 * capacity * sizeof *m->slots);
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
    if (!(to->partitions = ARENA_NEW(&to->rows, row_partition, GROUP_PARTITION_COUNT))) return err_nomem(err);
    for (size_t i = 0; i < GROUP_PARTITION_COUNT; i++) {
        TRY(group_merge(m, &from, 1, i, i + 1, err));
        row_partition *partition = &to->partitions[i];
        for (size_t k = 0; k < m->group_count; k++) {
            if (partition->next == partition->end && !add_chunk(to, partition)) return err_nomem(err);
            partition->next = mempcpy(partition->next, m->groups[k], row_bytes);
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
