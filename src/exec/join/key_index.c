#include "exec/join/key_index.h"

#include "base/pool.h"
#include "exec/join/key_ranks.h"
#include "vector/select.h"

#define PREFETCH_DISTANCE 16
#define TAG_MASK (~(uint64_t)UINT32_MAX)

typedef struct {
    key_index *index;
    const vec *keys;
    uint32_t row_count, *groups;
    arena *heaps; /* By worker, for packed keys. */
    _Atomic uint32_t kept_count;
    atomic_bool has_repeats, is_out_of_order;
} index_job;

static fletch_status find_ranked_groups(void *context, size_t task, unsigned worker UNUSED, fletch_error *err UNUSED) {
    index_job *job = context;
    uint64_t ranks[DEFAULT_BATCH_ROWS];
    uint32_t positions[DEFAULT_BATCH_ROWS], groups[DEFAULT_BATCH_ROWS], strays = 0;
    uint32_t end = (uint32_t)MIN((task + 1) * ROWS_PER_TASK, job->row_count);
    for (uint32_t first = (uint32_t)(task * ROWS_PER_TASK), count; first < end; first += count) {
        vec part = key_batch_from(job->keys, first, end);
        ranks_of(&part, count = part.count, ranks);
        uint32_t found_count =
            SIMD_PICK(join_kernels)->find_ranked(&job->index->bitmap, ranks, count, positions, groups);
        for (uint32_t i = 0; i < found_count; i++) {
            uint32_t row = first + positions[i];
            job->groups[row] |= groups[i];
            strays |= job->groups[row] ^ row;
        }
    }
    if (strays) job->is_out_of_order = true;
    return FLETCH_OK;
}

static void set_ranked_bits(void *context, const vec *part, uint32_t first, uint64_t *words) {
    index_job *job = context;
    uint64_t ranks[DEFAULT_BATCH_ROWS], lowest = job->index->bitmap.lowest;
    const uint32_t *groups = job->groups + first;
    uint32_t kept_count = 0;
    ranks_of(part, part->count, ranks);
    for (uint32_t i = 0, count = part->count; i < count; i++) {
        if (groups[i] == NO_GROUP) continue;
        words[(ranks[i] - lowest) / 32] |= UINT64_C(1) << (ranks[i] - lowest) % 32;
        kept_count++;
    }
    job->kept_count += kept_count;
}

static fletch_status build_bitmap(index_job *job, query_env *env, rank_range range, arena *mem, fletch_error *err) {
    key_bitmap *map = &job->index->bitmap;
    *map = (key_bitmap){range.lowest, range.highest - range.lowest + 1};
    key_bits_job bits = {job->keys, job->row_count, (size_t)(map->span / 32 + 1), set_ranked_bits, job};
    TRY(key_bits_of(env, bits, mem, &map->words, err));
    job->index->group_limit = SIMD_PICK(join_kernels)->count_ranked(map);
    job->has_repeats = job->index->group_limit < job->kept_count;
    return pool_for_each(env, key_task_count(job->row_count), find_ranked_groups, job, err);
}

static size_t word_count_of(const row_layout *shape) {
    return (shape->size_bytes - shape->string_count * sizeof(str)) / 8;
}

/* A key is written before the slot that points to it, so another worker may compare with it at once. */
static void insert_rows(index_job *job, uint32_t first, uint32_t count) {
    const key_index *index = job->index;
    size_t strings = index->shape.string_count, words = word_count_of(&index->shape), size = index->shape.size_bytes;
    _Atomic uint64_t *slots = (_Atomic uint64_t *)index->slots;
    uint64_t hashes[DEFAULT_BATCH_ROWS];
    for (uint32_t i = 0; i < count; i++)
        hashes[i] = job->groups[first + i] == NO_GROUP ? 0 : row_hash(index->keys + (first + i) * size, strings, words);
    bool has_repeats = false;
    for (uint32_t i = 0, row = first; i < count; i++, row++) {
        __builtin_prefetch(&slots[hashes[MIN(i + PREFETCH_DISTANCE, count - 1)] & index->slot_mask], 1);
        for (size_t at = (size_t)hashes[i]; job->groups[row] != NO_GROUP; at++) {
            _Atomic uint64_t *slot = &slots[at & index->slot_mask];
            uint64_t found = *slot, own = (hashes[i] & TAG_MASK) | (row + 1);
            if (!found && atomic_compare_exchange_strong(slot, &found, own)) found = own;
            uint32_t other = (uint32_t)found - 1;
            if ((found ^ own) & TAG_MASK ||
                (other != row && !row_equal(index->keys + other * size, index->keys + row * size, strings, words)))
                continue;
            job->groups[row] = other;
            has_repeats |= other != row;
            break;
        }
    }
    if (has_repeats) job->has_repeats = true;
}

static fletch_status insert_task(void *context, size_t task, unsigned worker, fletch_error *err) {
    index_job *job = context;
    const row_layout *shape = &job->index->shape;
    arena *heap = &job->heaps[worker];
    vec *part = ARENA_NEW(heap, vec, shape->column_count);
    if (!part) return err_nomem(err);
    uint32_t end = (uint32_t)MIN((task + 1) * ROWS_PER_TASK, job->row_count);
    for (uint32_t first = (uint32_t)(task * ROWS_PER_TASK), count; first < end; first += count) {
        count = MIN(end - first, DEFAULT_BATCH_ROWS);
        for (size_t i = 0; !job->index->is_bare && i < shape->column_count; i++)
            TRY(vec_range(&job->keys[i], first, count, heap, &part[i], err));
        if (!job->index->is_bare)
            TRY(row_scatter(shape, part, count, job->index->keys + first * shape->size_bytes, heap, err));
        insert_rows(job, first, count);
    }
    return FLETCH_OK;
}

static void release_heap(void *heap) { arena_release(heap); }

static bool indexes_null(const vec *keys, uint32_t row_count, const uint32_t *groups) {
    for (uint32_t row = 0; keys->has_nulls && row < row_count; row++)
        if (groups[row] != NO_GROUP && vec_slot_is_null(keys, row)) return true;
    return false;
}

static fletch_status build_hash_table(index_job *job, query_env *env, arena *mem, fletch_error *err) {
    key_index *index = job->index;
    uint64_t row_count = job->row_count;
    index->group_limit = job->row_count;
    index->slot_mask = (size_t)next_power_of_two(MAX(row_count + row_count / 2, MIN(4 * row_count, 64 * KIB)) + 1) - 1;
    TRY(pool_alloc_zeroed(env, mem, (index->slot_mask + 1) * sizeof *index->slots, (void **)&index->slots, err));
    const type *first = job->keys->type;
    index->is_bare = index->shape.column_count == 1 && !type_is_nested(first) && first->width_bytes >= 8 &&
                     !indexes_null(job->keys, job->row_count, job->groups);
    if (index->is_bare) index->shape.size_bytes = first->width_bytes;
    index->keys = index->is_bare ? job->keys->data : arena_alloc(mem, job->row_count * index->shape.size_bytes);
    job->heaps = ARENA_NEW(mem, arena, env->settings.thread_count);
    if (!index->keys || !job->heaps) return err_nomem(err);
    for (size_t i = 0; i < env->settings.thread_count; i++) {
        job->heaps[i].budget = env->budget;
        if (!arena_own(mem, release_heap, &job->heaps[i])) return err_nomem(err);
    }
    return pool_for_each(env, key_task_count(job->row_count), insert_task, job, err);
}

fletch_status key_index_build(key_index *index, query_env *env, const vec *keys, uint32_t row_count, uint32_t *groups,
                              arena *mem, fletch_error *err) {
    size_t key_count = index->shape.column_count;
    index_job job = {index, keys, row_count, groups, .has_repeats = key_count == 0 && row_count > 1};
    bool may_rank = key_count == 1 && type_has_ranks(keys->type) && !type_is_float(keys->type) &&
                    !indexes_null(keys, row_count, groups);
    rank_range range = {1, 0};
    index->id = vec_new_dictionary_id();
    if (may_rank) TRY(key_range_of(env, keys, row_count, &range, err));
    index->group_limit = row_count == 1 && groups[0] == NO_GROUP ? 0 : row_count > 0;
    if (key_count)
        TRY(key_range_is_narrow(range, row_count) ? build_bitmap(&job, env, range, mem, err)
                                                  : build_hash_table(&job, env, mem, err));
    index->has_repeats = job.has_repeats;
    index->is_by_row = !job.is_out_of_order;
    return FLETCH_OK;
}

/* Whether the slot holds another key. */
ALWAYS_INLINE bool step_seeker(uint64_t slot, uint64_t hash, uint32_t position, uint32_t *groups, uint32_t *listed) {
    groups[position] = (uint32_t)slot - 1;
    *listed = position;
    return (slot != 0) & ((slot ^ hash) > UINT32_MAX);
}

ALWAYS_INLINE uint32_t find_hashed(size_t strings, size_t words, const key_index *index, const char *keys,
                                   uint32_t count, uint64_t *hashes, uint32_t *positions, uint32_t *groups) {
    size_t size = strings * sizeof(str) + words * 8, mask = index->slot_mask;
    const uint64_t *slots = index->slots;
    for (uint32_t i = 0; i < count; i++) hashes[i] = row_hash(keys + i * size, strings, words);
    memset(hashes + count, 0, PREFETCH_DISTANCE * sizeof *hashes);
    /* Where a search ends cannot be predicted, so all take a step together, and those that go on are listed. */
    uint32_t seeking_count = 0, candidate_count = 0, found_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        __builtin_prefetch(&slots[hashes[i + PREFETCH_DISTANCE] & mask]);
        seeking_count += step_seeker(slots[hashes[i] & mask], hashes[i], i, groups, positions + seeking_count);
    }
    for (size_t step = 1, left_count; seeking_count; step++, seeking_count = (uint32_t)left_count) {
        left_count = 0;
        for (uint32_t k = 0; k < seeking_count; k++) {
            uint32_t i = positions[k];
            left_count += step_seeker(slots[(hashes[i] + step) & mask], hashes[i], i, groups, positions + left_count);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        positions[candidate_count] = i;
        groups[candidate_count] = groups[i];
        candidate_count += groups[i] != NO_GROUP;
    }
    for (uint32_t k = 0; k < candidate_count; k++) {
        __builtin_prefetch(index->keys + groups[MIN(k + PREFETCH_DISTANCE, candidate_count - 1)] * size);
        uint32_t i = positions[k], row = groups[k];
        for (size_t at = (size_t)hashes[i];
             row != NO_GROUP && UNLIKELY(!row_equal(index->keys + row * size, keys + i * size, strings, words)); at++)
            row = (uint32_t)slots[at & mask] - 1;
        positions[found_count] = i;
        groups[found_count] = row;
        found_count += row != NO_GROUP;
    }
    return found_count;
}

static fletch_status find_in_bitmap(const key_index *index, const vec *keys, uint32_t *count, uint32_t *positions,
                                    uint32_t *groups) {
    uint64_t ranks[DEFAULT_BATCH_ROWS];
    ranks_of(keys, *count, ranks);
    for (uint32_t i = 0; keys->has_nulls && i < *count; i++)
        if (vec_slot_is_null(keys, i)) ranks[i] = index->bitmap.lowest + index->bitmap.span;
    *count = SIMD_PICK(join_kernels)->find_ranked(&index->bitmap, ranks, *count, positions, groups);
    return FLETCH_OK;
}

/* For a bare index this leaves out the NULLs, and lists the rows that it kept. */
static fletch_status lay_out_keys(const key_index *index, const vec *keys, uint32_t *count, uint32_t **valid_rows,
                                  const char **out, arena *scratch, fletch_error *err) {
    char *rows = arena_alloc_padded(scratch, *count * index->shape.size_bytes);
    if (!(*out = rows)) return err_nomem(err);
    if (!index->is_bare) return row_scatter(&index->shape, keys, *count, rows, scratch, err);
    if (!(*valid_rows = arena_alloc(scratch, (*count + 64) * sizeof **valid_rows))) return err_nomem(err);
    *count = SIMD_PICK(select_kernels)->bit_rows(keys->validity, true, *count, *valid_rows);
    SIMD_PICK(select_kernels)->gather(keys->data, keys->count, index->shape.size_bytes, *valid_rows, *count, rows);
    return FLETCH_OK;
}

fletch_status key_index_find(const key_index *index, const vec *keys, uint32_t *count, uint32_t *positions,
                             uint32_t *groups, arena *scratch, fletch_error *err) {
    if (index->group_limit == 0) *count = 0;
    if (*count == 0 || index->shape.column_count == 0) {
        memcpy(positions, vec_identity_rows(), *count * sizeof *positions);
        memset(groups, 0, *count * sizeof *groups);
        return FLETCH_OK;
    }
    if (index->bitmap.words) return find_in_bitmap(index, keys, count, positions, groups);
    const char *rows = keys->data;
    uint32_t *valid_rows = NULL;
    uint64_t *hashes = arena_alloc(scratch, (*count + PREFETCH_DISTANCE) * sizeof *hashes);
    if (!hashes) return err_nomem(err);
    if (!index->is_bare || keys->has_nulls) TRY(lay_out_keys(index, keys, count, &valid_rows, &rows, scratch, err));
    size_t strings = index->shape.string_count, words = word_count_of(&index->shape);
    *count = strings == 0 && words == 1   ? find_hashed(0, 1, index, rows, *count, hashes, positions, groups)
             : strings == 0 && words == 2 ? find_hashed(0, 2, index, rows, *count, hashes, positions, groups)
             : strings == 0 && words == 3 ? find_hashed(0, 3, index, rows, *count, hashes, positions, groups)
             : strings == 1 && words == 0 ? find_hashed(1, 0, index, rows, *count, hashes, positions, groups)
                                          : find_hashed(strings, words, index, rows, *count, hashes, positions, groups);
    for (uint32_t i = 0; valid_rows && i < *count; i++) positions[i] = valid_rows[positions[i]];
    return FLETCH_OK;
}
