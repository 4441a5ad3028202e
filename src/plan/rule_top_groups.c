/* Under GROUP BY k ORDER BY k LIMIT n, a row is of no use once n lower keys have been seen. Each worker filters by the
 * keys that it has met. A group that loses rows to that has n whole ones before it, so it is never shown. */
#include <stdlib.h>

#include "function/rank.h"
#include "plan/rules.h"

#define MAX_TOP_GROUPS 256
#define RECENT_COUNT 256

typedef struct {
    size_t count;
    uint64_t lowest[MAX_TOP_GROUPS + 1]; /* Sorted. */
    uint64_t recent[RECENT_COUNT];       /* Inverted keys that have been offered, which spares most searches. */
} seen_keys;

static void offer(seen_keys *seen, size_t limit, uint64_t key) {
    size_t at = 0;
    for (size_t i = 0; i < seen->count; i++) at += seen->lowest[i] < key;
    if (at < seen->count && seen->lowest[at] == key) return;
    memmove(seen->lowest + at + 1, seen->lowest + at, (seen->count - at) * sizeof key);
    seen->lowest[at] = key;
    seen->count = MIN(seen->count + 1, limit);
}

/* The option is the limit, negated for a descending order. A NULL always passes, and is not counted. */
static fletch_status is_contender(const fn_call *call, vec *out) {
    size_t limit = (size_t)llabs(call->expr->option), count = call->row_count;
    seen_keys *seen = eval_state_of(call->eval, call->expr, sizeof *seen);
    if (!seen) return err_nomem(call->err);
    uint64_t keys[DEFAULT_BATCH_ROWS], bound = seen->count < limit ? UINT64_MAX : seen->lowest[limit - 1];
    vec values;
    TRY(vec_flatten(call->args, call->row_count, call->mem, &values, call->err));
    SIMD_PICK(rank_kernels)
        ->words_of(&values, call->row_count, rank_bias(values.type) ^ (0 - (uint64_t)(call->expr->option < 0)), keys);
    uint8_t *restrict is_kept = out->data;
    uint32_t kept[DEFAULT_BATCH_ROWS], kept_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        kept[kept_count] = i;
        kept_count += is_kept[i] = keys[i] <= bound; /* The word of a NULL is 0. */
    }
    for (uint32_t i = 0; i < kept_count; i++) {
        uint64_t key = keys[kept[i]], *recent = &seen->recent[hash_word(HASH_SEED, key) % RECENT_COUNT];
        if (*recent == ~key || vec_slot_is_null(&values, kept[i])) continue;
        *recent = ~key;
        offer(seen, limit, key);
    }
    return FLETCH_OK;
}

static plan *filter_groups(builder *b, plan *node, void *context UNUSED) {
    static const fn_def def = {"among_first_keys", .kernel = is_contender, .flags = FN_HANDLES_NULLS | FN_VOLATILE};
    if (node->kind != PLAN_SORT || !node->limit || node->limit > MAX_TOP_GROUPS || !node->exprs.count) return node;
    plan *below = node->input;
    while (below->kind == PLAN_COMPUTE) below = below->input;
    const expr *first = node->exprs.items[0];
    if (below->kind != PLAN_AGGREGATE || first->kind != EXPR_COLUMN || !type_has_ranks(first->type)) return node;
    ptrdiff_t at = find_column_id(below->grouping->key_outputs, first->column);
    expr *key = at < 0 ? NULL : below->grouping->keys.items[at];
    /* A computed key would be computed twice. */
    if (!key || key->kind != EXPR_COLUMN || key->type->width_bytes == 1) return node;
    expr *condition = expr_call_def(b, &def, type_of(TYPE_BOOLEAN), &key, 1);
    condition->option = node->orders[0].is_descending ? -(int64_t)node->limit : (int64_t)node->limit;
    below->input = plan_new_filter(b, below->input, condition);
    return node;
}

void rule_top_groups(builder *b, query_plan *query) { plan_rewrite(b, query->root, filter_groups, NULL); }
