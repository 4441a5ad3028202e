#include "exec/range_codes.h"

#include "function/rank.h"

#define FREE_COMBINATIONS 4096 /* More must be matched by rows, since their table has to be cleared. */

#define FOR_EACH_NULL(v, count, row)                                                                                   \
    for (uint32_t first_ = 0; (v)->has_nulls && first_ < (count); first_ += 64)                                        \
        for (uint64_t row, nulls_ = ~(v)->validity[first_ / 64] & low_bits((count)-first_);                            \
             nulls_ && (row = first_ + lowest_bit(nulls_), true); nulls_ &= nulls_ - 1)

static bool has_codes(const vec *key) { return key->form == VEC_DICTIONARY && key->dictionary_id; }

static bool fill_codes(key_range range, const uint64_t *ranks, size_t count, uint32_t *restrict codes) {
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++) {
        all |= ranks[i] - range.start;
        codes[i] = (uint32_t)(ranks[i] - range.start);
    }
    return all < range.size;
}

/* Leaves the spare room on both sides. False if the range would be too wide. */
static bool widen(key_range *range, const uint64_t *ranks, size_t count) {
    int64_t lowest = 0, highest = MAX(range->size, 1) - 1;
    for (size_t i = 0; i < count; i++) {
        lowest = MIN(lowest, (int64_t)(ranks[i] - range->start));
        highest = MAX(highest, (int64_t)(ranks[i] - range->start));
    }
    uint64_t span = (uint64_t)highest - (uint64_t)lowest;
    if (span >= CODE_CACHE_MAX_ENTRIES) return false;
    uint64_t size = next_power_of_two(span + span / 64 + 1);
    *range =
        (key_range){range->start + (uint64_t)lowest - (size - span - 1) / 2, (uint32_t)size, vec_new_dictionary_id()};
    return true;
}

/* `*out` gets no codes if there is no range. */
static fletch_status code_key(key_range *range, const vec *key, uint32_t count, arena *scratch, vec *out,
                              bool *is_too_wide, fletch_error *err) {
    vec flat;
    uint64_t ranks[DEFAULT_BATCH_ROWS];
    uint32_t *codes = arena_alloc(scratch, count * sizeof *codes), first_valid = 0;
    if (!codes) return err_nomem(err);
    TRY(vec_flatten(key, count, scratch, &flat, err));
    *out = (vec){key->type};
    ranks_of(&flat, count, ranks);
    if (!range->size) {
        while (first_valid < count && vec_slot_is_null(&flat, first_valid)) first_valid++;
        if (first_valid == count) return FLETCH_OK;
        range->start = ranks[first_valid];
    }
    FOR_EACH_NULL (&flat, count, row) ranks[row] = range->start;
    while (!fill_codes(*range, ranks, count, codes))
        if ((*is_too_wide = !widen(range, ranks, count))) return FLETCH_OK;
    FOR_EACH_NULL (&flat, count, row) codes[row] = range->size;
    *out = (vec){key->type, VEC_DICTIONARY, .count = range->size + 1, .codes = codes,
                 .dictionary_id = range->dictionary_id};
    return FLETCH_OK;
}

fletch_status range_codes_of(range_codes *state, const batch *keys, size_t spare_bytes, arena *scratch, batch *out,
                             bool *is_done, fletch_error *err) {
    *is_done = false;
    if (state->is_too_wide || keys->column_count > CODE_CACHE_MAX_KEYS) return FLETCH_OK;
    for (const vec *key = keys->columns; key < keys->columns + keys->column_count; key++)
        if (!has_codes(key) && (!type_has_ranks(key->type) || type_is_float(key->type))) return FLETCH_OK;
    *out = (batch){keys->row_count, keys->column_count, arena_alloc(scratch, keys->column_count * sizeof(vec))};
    if (!out->columns) return err_nomem(err);
    uint64_t entry_count = 1;
    for (size_t i = 0; i < keys->column_count; i++) {
        vec *coded = &out->columns[i];
        *coded = keys->columns[i];
        if (!has_codes(coded))
            TRY(code_key(&state->ranges[i], &keys->columns[i], keys->row_count, scratch, coded, &state->is_too_wide,
                         err));
        if (!has_codes(coded)) return FLETCH_OK;
        entry_count *= coded->count;
    }
    state->row_count += keys->row_count;
    state->is_too_wide = !code_cache_suits(out) || entry_count > spare_bytes / sizeof(char *);
    *is_done = !state->is_too_wide && entry_count <= FREE_COMBINATIONS + 2 * state->row_count;
    return FLETCH_OK;
}
