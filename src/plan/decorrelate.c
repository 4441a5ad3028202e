/* Turns dependent joins into plain ones, from the innermost out, so that no subquery runs row by row.
 *
 * If the right side reads the left's columns only in conditions that can be lifted into the join, that is all. Else
 * the left side is computed once, and its *domain*, the distinct values of those columns, is joined into the right
 * side at the bottom. Each operator above that then works for all the values at once, with them as extra keys, and
 * the join matches each left row with the results for its own. (Neumann and Kemper, Unnesting Arbitrary Queries.) */
#include "function/keys.h"
#include "plan/rules.h"
#include "plan/window.h"

/* A plan, and the columns in which it has the domain. */
typedef struct {
    plan *root;
    expr_list domain;
} pushed;

typedef struct {
    shared_plan *shared;
    expr_list domain;
} pushed_shared;

typedef struct {
    builder *b;
    query_plan *query;
    expr_list outer;
    column_set outer_set;
    shared_plan *domain;
    expr_list domain_columns;
    LIST_OF(pushed_shared) shared; /* Those that have got the domain's columns. */
    bool is_found;
} pusher;

static const pushed_shared *find_shared(const pusher *p, const shared_plan *shared) {
    for (size_t i = 0; i < p->shared.count; i++)
        if (p->shared.items[i].shared == shared) return &p->shared.items[i];
    return NULL;
}

static plan *note_correlation(builder *b, plan *node, void *context) {
    pusher *p = context;
    p->is_found =
        p->is_found || (node->shared && find_shared(p, node->shared)) || plan_reads_any(b, node, p->outer_set);
    return node;
}

static bool is_correlated(pusher *p, plan *node) {
    p->is_found = false;
    plan_rewrite(p->b, node, note_correlation, p);
    return p->is_found;
}

static bool computes_harmlessly(const plan *node) {
    for (size_t i = 0; i < node->exprs.count; i++)
        if (!expr_is_harmless(node->exprs.items[i])) return false;
    return true;
}

static bool is_plain_inner(const plan *node) {
    return node->join && node->join->kind == JOIN_INNER && !node->join->is_asof;
}

/* What is computed above a condition would, once that is lifted, be computed for rows that it used to be spared. */
static bool can_lift(pusher *p, plan *node) {
    if (!is_correlated(p, node)) return true;
    if (node->kind == PLAN_FILTER) return can_lift(p, node->input);
    if (is_plain_inner(node)) return can_lift(p, node->input) && can_lift(p, node->right);
    if (plan_reads_any(p->b, node, p->outer_set)) return false;
    if (node->kind == PLAN_COMPUTE) return computes_harmlessly(node) && can_lift(p, node->input);
    return node->join && join_gives_left(node->join->kind) && !join_keeps_right(node->join->kind) &&
           node->join->kind != JOIN_SINGLE && !is_correlated(p, node->right) && can_lift(p, node->input);
}

static plan *lift(pusher *p, plan *node, expr_list *conditions) {
    if (!is_correlated(p, node)) return node;
    for (size_t i = 0; i < plan_child_count(node); i++)
        *plan_child(node, i) = lift(p, *plan_child(node, i), conditions);
    if (node->kind != PLAN_FILTER && !is_plain_inner(node)) return node;
    expr_list own = node->exprs;
    node->exprs = (expr_list){0};
    bool has_lifted = false;
    for (size_t i = 0; i < own.count; i++) {
        bool is_lifted = expr_reads_any(own.items[i], p->outer_set) || (has_lifted && !expr_is_harmless(own.items[i]));
        LIST_PUSH(p->b, is_lifted ? conditions : &node->exprs, own.items[i]);
        has_lifted |= is_lifted;
    }
    return node->kind == PLAN_FILTER && node->exprs.count == 0 ? node->input : node;
}

static pushed read_domain(const pusher *p) {
    plan *node = plan_read_shared(p->b, p->query, p->domain, p->domain_columns);
    return (pushed){node, node->outputs};
}

static expr_list new_columns_like(const pusher *p, expr_list columns) {
    expr_list copies = {0};
    for (size_t i = 0; i < columns.count; i++)
        LIST_PUSH(p->b, &copies, plan_new_column(p->b, p->query, columns.items[i]->type, columns.items[i]->name));
    return copies;
}

static void append_all(builder *b, expr_list *to, expr_list from) {
    for (size_t i = 0; i < from.count; i++) LIST_PUSH(b, to, from.items[i]);
}

static void match_domains(builder *b, plan *join, expr_list left, expr_list right) {
    assert(left.count == right.count);
    expr_list conditions = {0};
    for (size_t i = 0; i < left.count; i++) LIST_PUSH(b, &conditions, expr_identical(b, left.items[i], right.items[i]));
    append_all(b, &conditions, join->exprs);
    join->exprs = conditions;
}

static expr *substitute(builder *b, expr *e, void *context) {
    const expr_list *lists = context;
    return expr_substitute(b, e, lists[0], lists[1]);
}

static void use_domain(const pusher *p, plan *node, expr_list domain) {
    plan_map_exprs(p->b, node, substitute, (expr_list[]){p->outer, domain});
}

static pushed push(pusher *p, plan *node);

/* With no keys of its own it has a row even for a value that no input row goes with. */
static pushed add_empty_groups(pusher *p, plan *node, expr_list keys) {
    builder *b = p->b;
    pushed all = read_domain(p);
    plan *found = plan_new(b, PLAN_COMPUTE, node), *join = plan_new_join(b, JOIN_LEFT, all.root, found);
    expr *is_found = plan_compute(b, p->query, found, expr_boolean(b, true), SLICE("found"));
    match_domains(b, join, all.domain, keys);
    plan *filled = plan_new(b, PLAN_COMPUTE, join);
    for (size_t i = 0; i < node->grouping->measures.count; i++) {
        measure *m = &node->grouping->measures.items[i];
        expr *empty = agg_empty_value(b, &m->call);
        if (expr_is_null(empty)) continue;
        LIST_PUSH(b, &filled->outputs, m->output);
        m->output = plan_new_column(b, p->query, m->output->type, m->output->name);
        LIST_PUSH(b, &filled->exprs, expr_case(b, (expr *[]){is_found, m->output, empty}, 3));
    }
    return (pushed){filled, all.domain};
}

static pushed push_aggregate(pusher *p, plan *node, expr_list domain) {
    grouping *g = node->grouping;
    expr_list keys = new_columns_like(p, domain);
    bool had_keys = g->keys.count;
    append_all(p->b, &g->keys, domain);
    append_all(p->b, &g->key_outputs, keys);
    return had_keys ? (pushed){node, keys} : add_empty_groups(p, node, keys);
}

static pushed push_join(pusher *p, plan *node) {
    builder *b = p->b;
    join_kind kind = node->join->kind;
    bool in_right = is_correlated(p, node->right) || join_keeps_right(kind);
    bool in_left =
        !in_right || is_correlated(p, node->input) || join_keeps_left(kind) || kind == JOIN_SEMI || node->join->is_asof;
    pushed left = in_left ? push(p, node->input) : (pushed){node->input};
    pushed right = in_right ? push(p, node->right) : (pushed){node->right};
    node->input = left.root;
    node->right = right.root;
    use_domain(p, node, in_left ? left.domain : right.domain);
    if (in_left && in_right) match_domains(b, node, left.domain, right.domain);
    if (kind != JOIN_FULL) return (pushed){node, in_left && kind != JOIN_RIGHT ? left.domain : right.domain};
    pushed either = {plan_new(b, PLAN_COMPUTE, node)};
    for (size_t i = 0; i < left.domain.count; i++) {
        expr *value = expr_coalesce(b, (expr *[]){left.domain.items[i], right.domain.items[i]}, 2);
        LIST_PUSH(b, &either.domain, plan_compute(b, p->query, either.root, value, left.domain.items[i]->name));
    }
    return either;
}

static pushed push_branches(pusher *p, plan *node) {
    builder *b = p->b;
    expr_list domain = new_columns_like(p, p->outer);
    append_all(b, &node->outputs, domain);
    if (node->kind == PLAN_RECURSE) {
        append_all(b, &node->shared->stored, domain);
        LIST_PUSH(b, &p->shared, (pushed_shared){node->shared, domain});
        if (node->exprs.count) node->exprs.items[0] = expr_sort_key(b, node->outputs.items, NULL, node->outputs.count);
    }
    for (size_t i = 0; i < node->branches.count; i++) {
        union_branch *branch = &node->branches.items[i];
        pushed below = push(p, branch->root);
        branch->root = below.root;
        for (size_t k = 0; k < branch->values.count; k++)
            branch->values.items[k] = expr_substitute(b, branch->values.items[k], p->outer, below.domain);
        append_all(b, &branch->values, below.domain);
    }
    return (pushed){node, domain};
}

static pushed push_shared(pusher *p, plan *node) {
    if (!find_shared(p, node->shared)) {
        pushed inside = push(p, node->shared->root);
        node->shared->root = inside.root;
        LIST_PUSH(p->b, &p->shared, (pushed_shared){node->shared, inside.domain});
    }
    expr_list domain = new_columns_like(p, p->outer);
    append_all(p->b, &node->originals, find_shared(p, node->shared)->domain);
    append_all(p->b, &node->outputs, domain);
    return (pushed){node, domain};
}

/* The domain tells apart values that are equal but not identical. */
static expr_list partition_keys(builder *b, expr_list domain) {
    expr_list keys = {0};
    for (size_t i = 0; i < domain.count; i++) {
        expr *column = domain.items[i];
        bool is_exact = !type_is_float(column->type) && !type_needs_group_key(column->type);
        LIST_PUSH(b, &keys, is_exact ? column : expr_identity_key(b, column));
    }
    return keys;
}

/* A limit becomes a filter on row numbers, which take over the order of a sort right below. */
static plan *limit_each(pusher *p, plan *limit, expr_list domain) {
    builder *b = p->b;
    plan *sort = limit->input;
    if (sort->kind != PLAN_SORT) {
        sort = plan_new(b, PLAN_SORT, sort);
        LIST_PUSH(b, &sort->exprs, expr_new(b, EXPR_ROW_ORDER, type_of(TYPE_HUGEINT), NULL, 0));
        sort->orders = BLD_NEW(b, sort_order, 1);
    }
    plan *numbered = plan_number_rows(b, p->query, sort->input, partition_keys(b, domain), sort->exprs, sort->orders);
    expr *number = numbered->outputs.items[0];
    i128 last = MIN((i128)limit->offset + limit->limit, INT64_MAX);
    plan *filter = plan_new_filter(b, numbered, EXPR_CALL_OF(b, "<=", number, expr_integer(b, number->type, last)));
    if (limit->offset)
        LIST_PUSH(b, &filter->exprs, EXPR_CALL_OF(b, ">", number, expr_integer(b, number->type, limit->offset)));
    return filter;
}

static pushed push(pusher *p, plan *node) {
    if (!is_correlated(p, node)) {
        pushed domain = read_domain(p);
        if (node->kind == PLAN_VALUES && node->row_count == 1 && node->outputs.count == 0) return domain;
        domain.root = plan_new_join(p->b, JOIN_INNER, node, domain.root);
        domain.root->join->may_keep_order = true;
        return domain;
    }
    if (node->join) return push_join(p, node);
    if (node->branches.count) return push_branches(p, node);
    if (node->shared) return push_shared(p, node);
    pushed below = push(p, node->input);
    node->input = below.root;
    use_domain(p, node, below.domain);
    if (node->kind == PLAN_LIMIT) return (pushed){limit_each(p, node, below.domain), below.domain};
    if (node->window) window_add_partition(p->b, node, partition_keys(p->b, below.domain));
    return node->grouping ? push_aggregate(p, node, below.domain) : (pushed){node, below.domain};
}

static shared_plan *new_shared(builder *b, plan *root, slice name) {
    shared_plan *shared = BLD_NEW(b, shared_plan, 1);
    *shared = (shared_plan){root, name};
    return shared;
}

static void make_domain(pusher *p, plan *join) {
    builder *b = p->b;
    expr_list columns = plan_columns(b, join->input);
    shared_plan *left = new_shared(b, join->input, SLICE("outer rows"));
    join->input = plan_read_shared(b, NULL, left, columns);
    plan *distinct = plan_new(b, PLAN_AGGREGATE, plan_read_shared(b, p->query, left, p->outer));
    distinct->grouping = BLD_NEW(b, grouping, 1);
    p->domain_columns = new_columns_like(p, p->outer);
    append_all(b, &distinct->grouping->keys, distinct->input->outputs);
    append_all(b, &distinct->grouping->key_outputs, p->domain_columns);
    p->domain = new_shared(b, distinct, SLICE("outer values"));
}

static plan *decorrelate(builder *b, plan *node, void *query) {
    if (!node->join || !node->join->is_dependent) return node;
    node->join->is_dependent = false;
    pusher p = {b, query};
    expr_list outer = plan_outer_columns(b, node->right);
    column_set left = outer.count ? plan_column_set(b, node->input) : (column_set){0};
    for (size_t i = 0; i < outer.count; i++)
        if (column_set_has(left, outer.items[i]->column)) LIST_PUSH(b, &p.outer, outer.items[i]);
    if (p.outer.count == 0) return node;
    p.outer_set = column_set_of(b, p.outer);

    if (!node->join->is_asof && can_lift(&p, node->right)) {
        expr_list conditions = {0};
        node->right = lift(&p, node->right, &conditions);
        append_all(b, &conditions, node->exprs);
        node->exprs = conditions;
        return node;
    }
    make_domain(&p, node);
    pushed right = push(&p, node->right);
    node->right = right.root;
    match_domains(b, node, p.outer, right.domain);
    return node;
}

void plan_decorrelate(builder *b, query_plan *query) { query->root = plan_rewrite(b, query->root, decorrelate, query); }
