/* DISTINCT ON: a grouping that takes each column from its group's first row in the order of the query. */
#include "function/keys.h"
#include "plan/bind.h"

typedef struct {
    binder *binder;
    plan *compute;
    grouping *grouping;
    expr *order;
    expr_list values, results; /* What it has been asked for, and the column that shows each. */
} first_rows;

/* Each value is computed once, since a volatile one must be the same in the order as in the result. */
static expr *computed(first_rows *f, expr *value) {
    plan *compute = f->compute;
    for (size_t i = 0; i < compute->exprs.count; i++)
        if (compute->exprs.items[i] == value ||
            (expr_equal(compute->exprs.items[i], value) && !expr_is_volatile(value)))
            return compute->outputs.items[i];
    slice name = value->kind == EXPR_COLUMN ? value->name : SLICE("value");
    return plan_compute(f->binder->b, f->binder->query, compute, value, name);
}

static expr *result_of(first_rows *f, expr *column, bool is_key) {
    builder *b = f->binder->b;
    for (size_t i = 0; i < f->values.count; i++)
        if (f->values.items[i] == column) return f->results.items[i];
    expr *result = is_key ? grouping_add_key(f->binder, f->grouping, column) : NULL;
    if (is_key && type_needs_group_key(column->type)) return NULL; /* Equal values may be spelled differently. */
    if (!is_key)
        result = grouping_add_measure(f->binder, f->grouping, agg_bind(b, SLICE("first"), &column, 1, f->order),
                                      column->name);
    LIST_PUSH(b, &f->values, column);
    LIST_PUSH(b, &f->results, result);
    return result;
}

plan *plan_distinct_on(select_state *select, plan *input, expr_list on, expr_list keys, const sort_order *orders,
                       bool is_ordered) {
    builder *b = select->binder->b;
    select_item *items = select->items.items;
    first_rows f = {select->binder, plan_new(b, PLAN_COMPUTE, input), BLD_NEW(b, grouping, 1), expr_row_order(b)};
    expr_list order_keys = {0};
    sort_order *all_orders = BLD_NEW(b, sort_order, keys.count + select->items.count + 1);
    for (size_t i = 0; i < keys.count; i++) {
        LIST_PUSH(b, &order_keys, keys.items[i] = computed(&f, keys.items[i]));
        all_orders[i] = orders[i];
    }
    for (size_t i = 0; i < select->items.count; i++) {
        items[i].value = computed(&f, items[i].value);
        if (!is_ordered) LIST_PUSH(b, &order_keys, items[i].value);
    }
    plan *ordering = plan_new(b, PLAN_COMPUTE, f.compute);
    if (order_keys.count) {
        if (is_ordered) LIST_PUSH(b, &order_keys, f.order);
        f.order = plan_compute(b, select->binder->query, ordering,
                               expr_sort_key(b, order_keys.items, all_orders, order_keys.count), SLICE("order"));
    }
    for (size_t i = 0; i < on.count; i++) result_of(&f, computed(&f, on.items[i]), true);
    for (size_t i = 0; i < keys.count; i++) keys.items[i] = result_of(&f, keys.items[i], false);
    for (size_t i = 0; i < select->items.count; i++) items[i].value = result_of(&f, items[i].value, false);
    plan *aggregate = plan_new(b, PLAN_AGGREGATE, ordering);
    aggregate->grouping = f.grouping;
    return aggregate;
}
