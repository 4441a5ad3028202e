/* DISTINCT ON: the rows that come first in their partitions, in the order of the query. */
#include "plan/bind.h"
#include "plan/window.h"

/* Each value is computed once, since a volatile one must be the same in the order as in the result. */
static expr *computed(binder *bd, plan *compute, expr *value) {
    for (size_t i = 0; i < compute->exprs.count; i++)
        if (compute->exprs.items[i] == value ||
            (expr_equal(compute->exprs.items[i], value) && !expr_is_volatile(value)))
            return compute->outputs.items[i];
    return plan_compute(bd->b, bd->query, compute, value, value->kind == EXPR_COLUMN ? value->name : SLICE("value"));
}

plan *plan_distinct_on(select_state *select, plan *input, expr_list on, expr_list keys, const sort_order *orders,
                       bool is_ordered) {
    binder *bd = select->binder;
    builder *b = bd->b;
    plan *compute = plan_new(b, PLAN_COMPUTE, input);
    expr_list partition = {0}, order_keys = {0};
    sort_order *all_orders = BLD_NEW(b, sort_order, keys.count + select->items.count + 1);
    for (size_t i = 0; i < on.count; i++) LIST_PUSH(b, &partition, computed(bd, compute, on.items[i]));
    for (size_t i = 0; i < keys.count; i++) {
        keys.items[i] = computed(bd, compute, keys.items[i]);
        if (find_column_id(partition, keys.items[i]->column) >= 0) continue;
        all_orders[order_keys.count] = orders[i];
        LIST_PUSH(b, &order_keys, keys.items[i]);
    }
    for (select_item *item = select->items.items; item < select->items.items + select->items.count; item++) {
        item->value = computed(bd, compute, item->value);
        if (!is_ordered) LIST_PUSH(b, &order_keys, item->value);
    }
    if (is_ordered) LIST_PUSH(b, &order_keys, expr_row_order(b));
    plan *numbered = plan_number_rows(b, bd->query, compute, partition, order_keys, all_orders);
    expr *number = numbered->outputs.items[0];
    return plan_new_filter(b, numbered, EXPR_CALL_OF(b, "=", number, expr_integer(b, number->type, 1)));
}
