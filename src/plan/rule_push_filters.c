/* Moves each condition as far down as its columns exist, into a scan or a join if it gets to one.
 *
 * Conditions on one table keep their order, inner queries' first, since an earlier one may be what keeps a later one
 * from failing. So may a join. A condition that dirty data can make fail therefore stays above it, and what goes down
 * is a tentative copy, which drops the rows that it can. */
#include "plan/conditions.h"
#include "plan/rules.h"
#include "plan/window.h"

/* Past this, a condition is not worth the expressions that moving it would repeat. */
#define MAX_MOVED_WEIGHT 10000

static plan *push(builder *b, plan *node, expr_list conditions);

static plan *filter_above(builder *b, plan *node, expr_list conditions) {
    if (conditions.count == 0) return node;
    node = plan_new(b, PLAN_FILTER, node);
    node->exprs = conditions;
    return node;
}

typedef struct {
    expr_list from, to;
    bool is_computed_anyway, is_refused;
    uint32_t weight;
} translation;

static void check_translated(const expr *column, void *context) {
    translation *t = context;
    ptrdiff_t at = find_column_id(t->from, column->column);
    const expr *value = at < 0 ? column : t->to.items[at];
    t->weight += value->weight;
    t->is_refused |= t->weight > MAX_MOVED_WEIGHT || expr_has_kind(value, EXPR_ROW_ORDER) ||
                     (t->is_computed_anyway ? expr_has_effects(value) : !expr_is_harmless(value));
}

static bool can_translate(const expr *condition, translation t) {
    expr_visit_columns(condition, check_translated, &t);
    return !t.is_refused;
}

static bool can_enter(builder *b, const expr *condition, const plan *node, column_set own) {
    if (node->kind == PLAN_SCAN) return !expr_has_effects(condition) && expr_reads_only(condition, own);
    if (expr_is_volatile(condition)) return false;
    switch (node->kind) {
    case PLAN_SORT: return true;
    case PLAN_WINDOW: return window_is_decided_by_partition(node, condition);
    case PLAN_UNNEST: return !expr_reads_any(condition, own);
    case PLAN_COMPUTE: return can_translate(condition, (translation){node->outputs, node->exprs});
    case PLAN_AGGREGATE: {
        const grouping *g = node->grouping;
        return g->keys.count && expr_reads_only(condition, column_set_of(b, g->key_outputs)) &&
               can_translate(condition, (translation){g->key_outputs, g->keys, true});
    }
    case PLAN_UNION:
        for (size_t i = 0; i < node->branches.count; i++)
            if (!can_translate(condition, (translation){node->outputs, node->branches.items[i].values, true}))
                return false;
        return true;
    default: return false;
    }
}

static expr_list translate(builder *b, expr_list conditions, expr_list from, expr_list to) {
    expr_list translated = {0};
    for (size_t i = 0; i < conditions.count; i++)
        conditions_add(b, &translated, expr_substitute(b, conditions.items[i], from, to));
    return translated;
}

static plan *push_through(builder *b, plan *node, expr_list conditions) {
    expr_list entering = {0}, staying = {0};
    column_set own =
        conditions.count ? column_set_of(b, node->scan ? plan_columns(b, node) : node->outputs) : (column_set){0};
    for (size_t i = 0; i < conditions.count; i++) {
        expr *condition = conditions.items[i];
        bool enters = can_enter(b, condition, node, own) && (staying.count == 0 || expr_is_harmless(condition));
        LIST_PUSH(b, enters ? &entering : &staying, condition);
    }
    for (size_t i = 0; node->scan && i < entering.count; i++)
        conditions_add(b, &node->scan->filters, entering.items[i]);
    for (size_t i = 0; i < node->branches.count; i++) {
        union_branch *branch = &node->branches.items[i];
        branch->root = push(b, branch->root, translate(b, entering, node->outputs, branch->values));
    }
    if (node->kind == PLAN_COMPUTE) entering = translate(b, entering, node->outputs, node->exprs);
    if (node->grouping) entering = translate(b, entering, node->grouping->key_outputs, node->grouping->keys);
    if (node->input) node->input = push(b, node->input, entering);
    return filter_above(b, node, staying);
}

typedef struct {
    column_set columns;
    expr_list conditions;
    bool is_open; /* To the conditions at hand. */
} side;

/* An outer join is of no use where the rows that it adds are filtered out. */
static void narrow_kind(plan_join *join, const expr *condition, const side sides[2]) {
    if (join->is_asof && join->kind != JOIN_LEFT) return;
    if ((join->kind == JOIN_LEFT || join->kind == JOIN_FULL) && condition_rejects_nulls(condition, sides[1].columns))
        join->kind = join->kind == JOIN_LEFT ? JOIN_INNER : JOIN_RIGHT;
    if (join_keeps_right(join->kind) && condition_rejects_nulls(condition, sides[0].columns))
        join->kind = join->kind == JOIN_RIGHT ? JOIN_INNER : JOIN_LEFT;
}

/* One that compares two tables must get to their join, which would else be a product. */
static bool waits_for_join(const expr *condition) {
    join_term term;
    if (join_term_of(condition, &term) && !expr_is_constant(term.left) && !expr_is_constant(term.right)) return false;
    return condition_may_fail(condition) && !expr_has_effects(condition);
}

/* Returns those that stay. */
static expr_list deal_out(builder *b, expr_list conditions, side sides[2]) {
    expr_list staying = {0};
    for (size_t i = 0; i < conditions.count; i++) {
        expr *condition = conditions.items[i];
        side *own = NULL;
        for (side *s = sides; !own && s < sides + 2; s++)
            if (s->is_open && !expr_is_volatile(condition) && expr_reads_only(condition, s->columns)) own = s;
        bool waits = own && waits_for_join(condition);
        if (waits) conditions_add(b, &own->conditions, condition_tentative(b, condition));
        conditions_add(b, own && !waits ? &own->conditions : &staying, condition);
        for (side *s = sides; !own && condition->kind == EXPR_OR && s < sides + 2; s++) {
            expr *implied = s->is_open ? condition_implied(b, condition, s->columns) : NULL;
            if (implied) conditions_add(b, &s->conditions, implied);
        }
    }
    return staying;
}

static plan *push_join(builder *b, plan *node, expr_list conditions) {
    plan_join *join = node->join;
    side sides[2] = {{plan_column_set(b, node->input)}, {plan_column_set(b, node->right)}};
    for (size_t i = 0; i < conditions.count; i++) narrow_kind(join, conditions.items[i], sides);
    expr_list own = {0};
    for (size_t i = 0; i < node->exprs.count; i++) conditions_add(b, &own, node->exprs.items[i]);
    if (join->is_null_aware) own = node->exprs;
    sides[0].is_open = !join_keeps_left(join->kind);
    sides[1].is_open = !join_keeps_right(join->kind) && !join->is_null_aware;
    node->exprs = deal_out(b, own, sides);

    bool is_inner = join->kind == JOIN_INNER && !join->is_asof;
    sides[0].is_open = !join_keeps_right(join->kind) && !(join->is_asof && join->kind == JOIN_RIGHT);
    sides[1].is_open = is_inner || (join->kind == JOIN_RIGHT && !join->is_asof);
    expr_list rest = deal_out(b, conditions, sides), staying = {0};
    if (is_inner) {
        for (size_t i = 0; i < rest.count; i++) conditions_add(b, &node->exprs, rest.items[i]);
        rest = node->exprs;
        node->exprs = (expr_list){0};
    }
    for (size_t i = 0; i < rest.count; i++) {
        expr *condition = rest.items[i];
        bool joins = is_inner && !expr_is_volatile(condition) && !waits_for_join(condition);
        LIST_PUSH(b, joins ? &node->exprs : &staying, condition);
    }
    /* A key that rejects NULLs narrows an outer join below it too. */
    for (size_t i = 0; is_inner && i < node->exprs.count; i++) {
        for (size_t k = 0; k < 2; k++) {
            const plan *below = *plan_child(node, k);
            if (!below->join || below->join->kind == JOIN_INNER || !join_gives_right(below->join->kind)) continue;
            narrow_kind(below->join, node->exprs.items[i],
                        (side[]){{plan_column_set(b, below->input)}, {plan_column_set(b, below->right)}});
        }
    }
    node->input = push(b, node->input, sides[0].conditions);
    node->right = push(b, node->right, sides[1].conditions);
    return filter_above(b, node, staying);
}

/* Returns the node that now stands where `node` did. */
static plan *push(builder *b, plan *node, expr_list conditions) {
    if (node->kind == PLAN_JOIN) return push_join(b, node, conditions);
    if (node->kind != PLAN_FILTER) return push_through(b, node, conditions);
    expr_list all = {0};
    for (size_t i = 0; i < node->exprs.count; i++) conditions_add(b, &all, node->exprs.items[i]);
    for (size_t i = 0; i < conditions.count; i++) conditions_add(b, &all, conditions.items[i]);
    return push(b, node->input, all);
}

static plan *push_in_shared(builder *b, plan *node, void *context UNUSED) {
    if (node->kind == PLAN_SHARED && node->shared->root)
        node->shared->root = push(b, node->shared->root, (expr_list){0});
    return node;
}

void rule_push_filters(builder *b, query_plan *query) {
    plan_rewrite(b, query->root, push_in_shared, NULL);
    query->root = push(b, query->root, (expr_list){0});
}
