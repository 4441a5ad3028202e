#include "exec/join/key_lookup.h"

#include "exec/key_runs.h"

#define MAX_DICTIONARY_ENTRIES (256 * KIB)
#define UNSEEN (NO_GROUP - 1)

typedef struct {
    const key_index *index;
    uint32_t *positions, *groups;
    arena *scratch;
    fletch_error *err;
} lookup;

/* Gives each of the flat keys that has a group its slot in `out`: `slots[i]`, or i if those are NULL. */
static fletch_status find_into(const lookup *l, const vec *keys, uint32_t count, const uint32_t *slots, uint32_t *out) {
    TRY(key_index_find(l->index, keys, &count, l->positions, l->groups, l->scratch, l->err));
    for (uint32_t i = 0; i < count; i++) out[slots ? slots[l->positions[i]] : l->positions[i]] = l->groups[i];
    return FLETCH_OK;
}

/* The next row overwrites one that has no group. */
ALWAYS_INLINE uint32_t list_row(const lookup *l, uint32_t listed_count, uint32_t row, uint32_t group) {
    l->positions[listed_count] = row;
    l->groups[listed_count] = group;
    return listed_count + (group != NO_GROUP);
}

static fletch_status find_by_runs(lookup l, const key_runs *runs, uint32_t *count) {
    uint32_t *by_run = arena_alloc(l.scratch, runs->firsts.row_count * sizeof *by_run), listed_count = 0;
    if (!by_run) return err_nomem(l.err);
    memset(by_run, 0xFF, runs->firsts.row_count * sizeof *by_run);
    TRY(find_into(&l, runs->firsts.columns, runs->firsts.row_count, NULL, by_run));
    const uint8_t *is_start = runs->is_start;
    for (uint32_t row = 0, run_count = 0, end = *count; row < end; row++)
        listed_count = list_row(&l, listed_count, row, by_run[(run_count += is_start[row]) - 1]);
    *count = listed_count;
    return FLETCH_OK;
}

static fletch_status find_by_codes(lookup l, uint32_t *by_code, vec key, uint32_t *count) {
    const uint32_t *codes = key.codes;
    uint32_t *new_codes = arena_alloc_padded(l.scratch, *count * sizeof *new_codes), new_count = 0, listed_count = 0;
    if (!new_codes) return err_nomem(l.err);
    for (uint32_t row = 0, end = *count; row < end; row++) {
        if (by_code[codes[row]] != UNSEEN) continue;
        by_code[new_codes[new_count++] = codes[row]] = NO_GROUP;
    }
    if (new_count) {
        key.codes = new_codes;
        TRY(vec_flatten(&key, new_count, l.scratch, &key, l.err));
        TRY(find_into(&l, &key, new_count, new_codes, by_code));
    }
    for (uint32_t row = 0, end = *count; row < end; row++)
        listed_count = list_row(&l, listed_count, row, by_code[codes[row]]);
    *count = listed_count;
    return FLETCH_OK;
}

/* A dictionary is taken on at its second batch, since one that lasts for only one would not repay that. */
static bool has_lasting_dictionary(key_memo *memo, const batch *keys) {
    const vec *key = keys->columns;
    if (keys->column_count != 1 || key->form != VEC_DICTIONARY || key->count > MAX_DICTIONARY_ENTRIES) return false;
    bool was_met = key->dictionary_id && key->dictionary_id == memo->met_dictionary_id;
    memo->met_dictionary_id = key->dictionary_id;
    return was_met;
}

static fletch_status know_dictionary(key_memo *memo, const key_index *index, const vec *key, arena *lasting,
                                     fletch_error *err) {
    if (memo->known_dictionary_id == key->dictionary_id && memo->index_id == index->id) return FLETCH_OK;
    if (memo->capacity < key->count) {
        size_t capacity = (size_t)next_power_of_two(key->count);
        uint32_t *groups = arena_alloc(lasting, capacity * sizeof *groups);
        if (!groups) return err_nomem(err);
        memo->groups = groups;
        memo->capacity = capacity;
    }
    for (uint32_t code = 0; code < key->count; code++) memo->groups[code] = UNSEEN;
    memo->known_dictionary_id = key->dictionary_id;
    memo->index_id = index->id;
    return FLETCH_OK;
}

fletch_status key_lookup(key_memo *memo, const key_index *index, const batch *keys, uint32_t *count,
                         uint32_t *positions, uint32_t *groups, arena *lasting, arena *scratch, fletch_error *err) {
    lookup l = {index, positions, groups, scratch, err};
    bool hashes = index->slots && *count; /* A bitmap costs less than what would spare it. */
    if (hashes && has_lasting_dictionary(memo, keys)) {
        TRY(know_dictionary(memo, index, keys->columns, lasting, err));
        return find_by_codes(l, memo->groups, keys->columns[0], count);
    }
    key_runs runs = {0};
    if (hashes) TRY(key_runs_find(&memo->run_pause, keys, scratch, &runs, err));
    if (runs.is_start) return find_by_runs(l, &runs, count);
    batch flat;
    TRY(batch_flatten(keys, scratch, &flat, err));
    return key_index_find(index, flat.columns, count, positions, groups, scratch, err);
}
