/* Tests that spare a scan the rows which cannot find a match. They may let through some that find none. */
#include <math.h>

#include "exec/join/join_table.h"
#include "exec/join/key_ranks.h"
#include "function/function.h"

#define BLOOM_KEYS_PER_WORD 4
/* Filling a Bloom filter and testing with it must spare this many times more. */
#define BLOOM_COST 3
/* A test that keeps more than this is not made; and one that turns out to rests for some batches. */
#define USEFUL_SHARE 0.8
#define RESTING_BATCHES 32
/* A range is tested for the sake of the row groups that it rules out, so on the rows it comes last. */
#define RANGE_SHARE 2

typedef struct key_filter {
    rank_range range;
    bool is_exact;
    key_bitmap bitmap; /* If it is not exact, a Bloom filter whose `span` is the mask of its words. */
    double key_count;
} key_filter;

static void hash_keys(const vec *keys, uint32_t count, uint64_t *out) {
    if (type_has_ranks(keys->type)) {
        ranks_of(keys, count, out);
        for (uint32_t i = 0; i < count; i++) out[i] = hash_word(HASH_SEED, out[i]) * HASH_MULTIPLIER;
        return;
    }
    const order_key *wide = keys->data;
    for (uint32_t i = 0; i < count; i++)
        out[i] = vec_slot_is_null(keys, i) ? 0 : order_key_hash(&wide[i], keys->type->layout == LAYOUT_STR);
}

static fletch_status test_keys(const fn_call *call, vec *out) {
    const key_filter *filter = call->expr->data;
    unsigned *resting_count = eval_state_of(call->eval, call->expr, sizeof *resting_count);
    if (!resting_count) return err_nomem(call->err);
    uint32_t count = call->row_count, kept_count;
    if (*resting_count) {
        --*resting_count;
        memset(out->data, true, count);
        return FLETCH_OK;
    }
    uint64_t keys[DEFAULT_BATCH_ROWS];
    if (filter->is_exact) {
        ranks_of(call->args, count, keys);
        kept_count = SIMD_PICK(join_kernels)->test_plain(&filter->bitmap, keys, count, out->data);
    } else {
        hash_keys(call->args, count, keys);
        kept_count =
            SIMD_PICK(join_kernels)->test_bloom(filter->bitmap.words, filter->bitmap.span, keys, count, out->data);
    }
    if (count >= 256 && kept_count >= (filter->is_exact ? count : USEFUL_SHARE * count))
        *resting_count = RESTING_BATCHES;
    return FLETCH_OK;
}

static void set_bits(void *context, const vec *part, UNUSED uint32_t first, uint64_t *words) {
    const key_filter filter = *(const key_filter *)context;
    const vec keys = *part;
    const uint32_t count = part->count;
    uint64_t values[DEFAULT_BATCH_ROWS];
    (filter.is_exact ? ranks_of : hash_keys)(part, count, values);
    for (uint32_t i = 0; i < count; i++) {
        if (vec_slot_is_null(&keys, i)) continue;
        if (filter.is_exact)
            bitmap_set(words, (size_t)(values[i] - filter.bitmap.lowest));
        else
            words[values[i] & filter.bitmap.span] |= bloom_bits(values[i]);
    }
}

static fletch_status fill_bits(key_filter *filter, query_env *env, const vec *keys, uint32_t row_count, arena *mem,
                               fletch_error *err) {
    key_bitmap *map = &filter->bitmap;
    *map = filter->is_exact
               ? (key_bitmap){filter->range.lowest, filter->range.highest - filter->range.lowest + 1}
               : (key_bitmap){0, next_power_of_two((uint64_t)filter->key_count / BLOOM_KEYS_PER_WORD + 1) - 1};
    uint64_t *words;
    size_t word_count = (size_t)(filter->is_exact ? map->span / 64 : map->span) + 1;
    TRY(key_bits_of(env, (key_bits_job){keys, row_count, word_count, set_bits, filter}, mem, &words, err));
    map->words = words;
    if (filter->is_exact) filter->key_count = 0;
    for (size_t i = 0; filter->is_exact && i <= map->span / 64; i++) filter->key_count += count_bits(words[i]);
    return FLETCH_OK;
}

static key_filter *filter_of(builder *b, join_table *table, size_t term) {
    if (table->filters[term]) return table->filters[term];
    const vec *keys = &table->columns[table->join->terms.items[term].stored];
    key_filter *filter = table->filters[term] = bld_need(b, ARENA_NEW(&table->mem, key_filter, 1));
    filter->range = (rank_range){1, 0};
    if (type_has_ranks(keys->type) && !type_is_float(keys->type))
        bld_check(b, key_range_of(b->env, keys, table->row_count, &filter->range, b->err));
    filter->is_exact = key_range_is_narrow(filter->range, table->row_count);
    filter->key_count = table->row_count;
    return filter;
}

static void add_bound(builder *b, const scan_join_filter *scanned, bool is_lower, uint64_t rank, key_test_list *tests) {
    const field_estimate *known = &scanned->estimate;
    double limit = rank_to_double(scanned->value->type, rank);
    double cut = is_lower ? limit - known->lowest : known->highest - limit;
    if (known->has_range && cut <= (1 - USEFUL_SHARE) / 2 * (known->highest - known->lowest)) return;
    expr *constant = expr_constant(b, scanned->value->type);
    vec_set_rank(&constant->value, 0, rank);
    LIST_PUSH(b, tests, (key_test){EXPR_CALL_OF(b, is_lower ? ">=" : "<=", scanned->value, constant), RANGE_SHARE});
}

bool join_table_list_keys(const join_table *table, const scan_join_filter *scanned, scan_join_keys *out) {
    const join_term *term = &table->join->terms.items[scanned->term];
    if (table->rows->is_spilled || table->row_count == 0 || term->op != COMPARE_EQUAL) return false;
    const expr *column = scanned->value;
    while (column->kind != EXPR_COLUMN) column = column->args[0];
    *out = (scan_join_keys){column->column, table->columns[term->stored], table};
    out->values.count = table->row_count;
    bool is_same_value = column == scanned->value || type_is_integer(column->type);
    return is_same_value && !(term->matches_nulls && out->values.has_nulls);
}

void join_table_add_tests(builder *b, join_table *table, const scan_join_filter *scanned, double scan_rows,
                          key_test_list *tests) {
    static const fn_def def = {"join_filter", .kernel = test_keys, .flags = FN_CHEAP | FN_INTERNAL};
    if (table->rows->is_spilled) return;
    const join_term *term = &table->join->terms.items[scanned->term];
    const vec *keys = &table->columns[term->stored];
    if (table->row_count == 0) LIST_PUSH(b, tests, (key_test){expr_boolean(b, false), 0});
    if (table->row_count == 0 || type_is_nested(keys->type) || (term->matches_nulls && keys->has_nulls)) return;

    key_filter *filter = filter_of(b, table, scanned->term);
    bool has_range = filter->range.lowest <= filter->range.highest;
    if (has_range && term->op != COMPARE_LESS && term->op != COMPARE_LESS_OR_EQUAL)
        add_bound(b, scanned, true, filter->range.lowest, tests);
    if (has_range && !(term->op & COMPARE_GREATER)) add_bound(b, scanned, false, filter->range.highest, tests);
    double value_count = scanned->estimate.distinct_count > 0 ? scanned->estimate.distinct_count : scan_rows;
    if (term->op != COMPARE_EQUAL ||
        table->row_count > USEFUL_SHARE * (filter->is_exact ? scan_rows : value_count / BLOOM_COST) + 1)
        return;
    if (!filter->bitmap.words) bld_check(b, fill_bits(filter, b->env, keys, table->row_count, &table->mem, b->err));
    if (filter->key_count > USEFUL_SHARE * value_count + 1) return;
    expr *test = expr_call_def(b, &def, type_of(TYPE_BOOLEAN), &scanned->value, 1);
    test->data = filter;
    LIST_PUSH(b, tests, (key_test){test, fmin(filter->key_count / value_count, 1)});
}
