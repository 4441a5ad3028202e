/* Dropping rows that a limit cannot reach, as they come in. */
#include "exec/sort/internal.h"
#include "scan/pruning.h"
#include "scan/top_filter.h"
#include "vector/select.h"

/* For a top-N, a worker sorts and cuts its rows whenever they reach twice N, and the last one that it keeps bounds the
 * rows to come. */

#define MIN_ROWS_BEFORE_CUT 64

fletch_status top_select_contenders(const sort_worker *w, evaluator *ev, const batch *in, uint32_t **rows,
                                    uint32_t *count, fletch_error *err) {
    const sorter *s = w->shared;
    uint8_t *is_kept = arena_alloc_padded(&ev->scratch, in->row_count);
    *rows = arena_alloc(&ev->scratch, (in->row_count + 64) * sizeof **rows);
    if (!is_kept || !*rows) return err_nomem(err);
    uint32_t tied_count = in->row_count;
    memcpy(*rows, vec_identity_rows(), tied_count * sizeof **rows);
    if (s->keys.count == 0) memset(is_kept, 0, tied_count);
    for (size_t i = 0; tied_count && i < s->keys.count; i++) {
        vec *key;
        TRY(eval_flat(ev, &s->values.items[s->key_columns[i]], 1, in, NULL, in->row_count, &key, err));
        tied_count = top_filter_column(key, &w->bound[i], s->keys.columns[i].order, *rows, tied_count, is_kept);
    }
    *count = SIMD_PICK(select_kernels)->true_rows(is_kept, NULL, in->row_count, *rows);
    return FLETCH_OK;
}

static fletch_status keep_first(sort_worker *w, const sort_range *all, arena *scratch, sorted_rows *sorted,
                                fletch_error *err) {
    const sorter *s = w->shared;
    uint32_t count = (uint32_t)s->request.limit;
    TRY(sorter_read(s, all, scratch, sorted, err));
    for (uint32_t first = 0; first < count; first += DEFAULT_BATCH_ROWS)
        TRY(worker_add(w, sorted->rows + first, MIN(count - first, DEFAULT_BATCH_ROWS), err));
    char *last = w->rooms->next - s->shape.size_bytes;
    if (!(w->bound = ARENA_NEW(&w->mem, vec, s->keys.count))) return err_nomem(err);
    for (size_t i = 0; i < s->keys.count; i++)
        TRY(sorter_gather(s, s->key_columns[i], &last, 1, &w->mem, &w->bound[i], err));
    if (!s->request.node->bound) return FLETCH_OK;
    vec first_key;
    TRY(sorter_gather(s, s->bound_column, &last, 1, scratch, &first_key, err));
    scan_bound_offer(s->request.node->bound, &first_key);
    return FLETCH_OK;
}

fletch_status top_cut_if_due(sort_worker *w, fletch_error *err) {
    if (w->held_count < MAX(2 * w->shared->request.limit, MIN_ROWS_BEFORE_CUT)) return FLETCH_OK;
    sort_range all = {.spilled = {{w->mem.budget}}};
    TRY(worker_hand_over(w, 0, &all, err));
    arena old = w->mem, scratch = w->mem = (arena){old.budget};
    sorted_rows sorted = {{old.budget}};
    w->held_count = 0;
    w->bound = NULL;
    fletch_status status = keep_first(w, &all, &scratch, &sorted, err);
    arena_release(&sorted.mem);
    arena_release(&scratch);
    arena_release(&old);
    return status;
}

/* For the first N rows of each partition, a cache remembers the partitions that came lately. Any N rows of one bound
 * the first word of its order by their highest; each further N that pass make that bound tighter. */

#define CACHE_BYTES (512 * KIB)
#define MAX_IDENTITY_WORDS 8
/* Once this many rows in a row have hardly been thinned out, the cache rests for sixteen times as long. */
#define TRIAL_ROWS 262144

/* A zeroed one has no bound yet. */
typedef struct {
    uint64_t inverted_bound, highest, count;
    uint64_t identity[];
} bound_entry;

typedef struct partition_bounds {
    uint64_t seen_count, kept_count, resting_count;
    _Alignas(64) char entries[];
} partition_bounds;

/* The words that identify each row's partition, word by word. A row whose keys go on past those is marked. */
static size_t identify(const sorter *s, char *const *rows, uint32_t count, uint64_t *words, uint8_t *is_unknown) {
    size_t word_count = 0;
    for (uint32_t key = 0; key < s->request.partition_count; key++) {
        const sort_column *c = &s->keys.columns[key];
        size_t own_count = c->kind == LAYOUT_STR || c->kind == LAYOUT_I128 ? 3 : 1;
        if (word_count + own_count > MAX_IDENTITY_WORDS) return SIZE_MAX;
        uint64_t *own = words + word_count * count;
        word_count += own_count;
        if (own_count == 1) {
            SIMD_PICK(sort_kernels)->words_of(c, 0, rows, count, own);
            for (uint32_t i = 0; i < count; i++) is_unknown[i] |= own[i] == sort_null_word(c);
            continue;
        }
        /* The value as it lies in the row. For a long string that would be its address, so it is no identity. */
        for (uint32_t i = 0; i < count; i++) {
            own[i] = load_u64(rows[i] + c->offset);
            own[count + i] = load_u64(rows[i] + c->offset + 8);
            own[2 * count + i] = (uint8_t)rows[i][c->null_offset] & c->null_bit;
            is_unknown[i] |= c->kind == LAYOUT_STR && (uint32_t)own[i] > STR_INLINE_BYTES;
        }
    }
    return word_count;
}

ALWAYS_INLINE uint32_t thin_out(partition_bounds *cache, uint64_t limit, const uint64_t *order, const uint64_t *words,
                                size_t word_count, const uint8_t *is_unknown, char **rows, uint32_t count) {
    size_t entry_bytes = sizeof(bound_entry) + word_count * sizeof *words;
    uint32_t kept_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        rows[kept_count] = rows[i];
        if (UNLIKELY(is_unknown[i])) {
            kept_count++;
            continue;
        }
        uint64_t hash = HASH_SEED, difference = 0;
        for (size_t k = 0; k < word_count; k++) hash = hash_word(hash, words[k * count + i]);
        bound_entry *entry =
            (bound_entry *)(cache->entries + ((hash >> 32) * (CACHE_BYTES / entry_bytes) >> 32) * entry_bytes);
        for (size_t k = 0; k < word_count; k++) {
            difference |= entry->identity[k] ^ words[k * count + i];
            entry->identity[k] = words[k * count + i];
        }
        /* Masks, since each of these conditions is as likely as not. */
        uint64_t is_same = 0 - (uint64_t)!difference, inverted_bound = entry->inverted_bound & is_same;
        uint64_t is_kept = order[i] <= ~inverted_bound, highest = entry->highest & is_same;
        highest = MAX(highest, order[i] & (0 - is_kept));
        uint64_t passed_count = (entry->count & is_same) + is_kept, goes_on = 0 - (uint64_t)(passed_count < limit);
        *entry = (bound_entry){(inverted_bound & goes_on) | (~highest & ~goes_on), highest & goes_on,
                               passed_count & goes_on};
        kept_count += (uint32_t)is_kept;
    }
    return kept_count;
}

fletch_status top_filter_partitions(sort_worker *w, char **rows, uint32_t *count, arena *scratch, fletch_error *err) {
    const sorter *s = w->shared;
    if (s->request.partition_count >= s->request.peer_key_count) return FLETCH_OK;
    if (!w->partition_bounds)
        w->partition_bounds = mem_alloc_zeroed(s->env->budget, sizeof(partition_bounds) + CACHE_BYTES);
    partition_bounds *cache = w->partition_bounds;
    uint64_t *order = arena_alloc(scratch, (MAX_IDENTITY_WORDS + 1) * sizeof *order * *count), limit = s->request.limit;
    uint8_t *is_unknown = ARENA_NEW(scratch, uint8_t, *count);
    if (!cache || !order || !is_unknown) return err_nomem(err);
    if (cache->resting_count) {
        cache->resting_count -= MIN(cache->resting_count, *count);
        return FLETCH_OK;
    }
    uint64_t *words = order + *count;
    size_t word_count = identify(s, rows, *count, words, is_unknown);
    if (word_count == SIZE_MAX) return FLETCH_OK;
    SIMD_PICK(sort_kernels)->words_of(&s->keys.columns[s->request.partition_count], 0, rows, *count, order);
    cache->seen_count += *count;
    *count = word_count == 1 ? thin_out(cache, limit, order, words, 1, is_unknown, rows, *count)
                             : thin_out(cache, limit, order, words, word_count, is_unknown, rows, *count);
    cache->kept_count += *count;
    if (cache->seen_count < TRIAL_ROWS) return FLETCH_OK;
    if (cache->kept_count > cache->seen_count / 8 * 7) cache->resting_count = 16 * cache->seen_count;
    cache->seen_count = cache->kept_count = 0;
    return FLETCH_OK;
}
