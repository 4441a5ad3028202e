#include "exec/code_cache.h"

#define MAX_COMBINATIONS (64 * KIB)

static size_t combination_count(const batch *keys) {
    uint64_t count = 1;
    for (size_t i = 0; i < keys->column_count; i++)
        count = MIN(count * keys->columns[i].count, CODE_CACHE_MAX_ENTRIES + 1);
    return (size_t)count;
}

bool code_cache_suits(const batch *keys) {
    for (size_t i = 0; i < keys->column_count; i++)
        if (keys->columns[i].form != VEC_DICTIONARY || !keys->columns[i].dictionary_id) return false;
    return keys->column_count >= 1 && keys->column_count <= CODE_CACHE_MAX_KEYS &&
           combination_count(keys) <= (keys->column_count == 1 ? CODE_CACHE_MAX_ENTRIES : MAX_COMBINATIONS);
}

void code_cache_release(code_cache *cache) {
    mem_free(cache->rows);
    *cache = (code_cache){0};
}

static bool follow_dictionaries(code_cache *cache, const batch *keys, mem_budget *budget) {
    bool is_same = true;
    for (size_t i = 0; i < keys->column_count; i++)
        is_same &= cache->dictionary_ids[i] == keys->columns[i].dictionary_id;
    if (is_same) return true;
    size_t count = combination_count(keys);
    if (count > cache->capacity) {
        code_cache_release(cache);
        if (!(cache->rows = mem_alloc(budget, (count + count / 4) * sizeof *cache->rows))) return false;
        cache->capacity = count + count / 4;
    }
    memset(cache->rows, 0, count * sizeof *cache->rows);
    for (size_t i = 0; i < keys->column_count; i++) cache->dictionary_ids[i] = keys->columns[i].dictionary_id;
    return true;
}

static const uint32_t *combine_codes(const batch *keys, arena *scratch) {
    const uint32_t *combined = keys->columns[0].codes;
    for (size_t k = 1; k < keys->column_count; k++) {
        uint32_t *restrict next = arena_alloc(scratch, keys->row_count * sizeof *next),
                           entry_count = keys->columns[k].count;
        if (!next) return NULL;
        for (size_t i = 0; i < keys->row_count; i++) next[i] = combined[i] * entry_count + keys->columns[k].codes[i];
        combined = next;
    }
    return combined;
}

/* Looks up the rows whose combination is new. */
static fletch_status find_missing(code_cache *cache, group_table *t, const batch *keys, const uint32_t *codes,
                                  char **rows, arena *scratch, fletch_error *err) {
    uint32_t *missing = arena_alloc(scratch, keys->row_count * sizeof *missing), count = 0;
    if (!missing) return err_nomem(err);
    for (uint32_t i = 0; i < keys->row_count; i++) {
        missing[count] = i;
        count += !rows[i];
    }
    vec values[CODE_CACHE_MAX_KEYS];
    for (size_t k = 0; k < keys->column_count; k++) {
        TRY(vec_take(&keys->columns[k], missing, count, scratch, &values[k], err));
        TRY(vec_flatten(&values[k], count, scratch, &values[k], err));
    }
    char **found;
    TRY(group_table_find(t, values, count, scratch, &found, err));
    for (uint32_t i = 0; i < count; i++) rows[missing[i]] = cache->rows[codes[missing[i]]] = found[i];
    return FLETCH_OK;
}

fletch_status code_cache_find(code_cache *cache, group_table *t, const batch *keys, const batch *coded, arena *scratch,
                              char ***out, fletch_error *err) {
    const uint32_t *codes = combine_codes(coded, scratch);
    char **restrict rows = *out = arena_alloc(scratch, keys->row_count * sizeof *rows);
    if (!codes || !rows || !follow_dictionaries(cache, coded, scratch->budget)) return err_nomem(err);
    char *const *known = cache->rows;
    for (size_t i = 0, count = keys->row_count; i < count; i++) rows[i] = known[codes[i]];
    size_t missing_count = 0;
    for (size_t i = 0, count = keys->row_count; i < count; i++) missing_count += !rows[i];
    return missing_count ? find_missing(cache, t, keys, codes, rows, scratch, err) : FLETCH_OK;
}
