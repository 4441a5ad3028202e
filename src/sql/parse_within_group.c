/* Aggregates whose ORDER BY names their input: percentile_cont(0.5) WITHIN GROUP (ORDER BY x), and the like. */
#include "sql/syntax.h"

typedef struct {
    const char *pattern, *name, *descending_name;
    size_t fraction_count;
} ordered_set;

static const ordered_set ordered_sets[] = {
    {"PERCENTILE_CONT|QUANTILE_CONT", "quantile_cont", "quantile_cont_descending", 1},
    {"PERCENTILE_DISC|QUANTILE_DISC|QUANTILE", "quantile_disc", "quantile_disc_descending", 1},
    {"MODE", "mode", "mode_descending", 0},
};

static _Noreturn void fail(parser *p, const token *name, const char *message) {
    p->b->sql_offset = name->sql_offset;
    bld_fail(p->b, "%s", message);
}

void syn_within_group(parser *p, const token *name, ast_expr *call) {
    const ordered_set *set = NULL;
    for (size_t i = 0; i < COUNT_OF(ordered_sets); i++)
        if (syn_matches(name, ordered_sets[i].pattern)) set = &ordered_sets[i];
    if (syn_take(p, "WITHIN GROUP")) {
        if (!set) fail(p, name, "only percentile_cont, percentile_disc and mode take WITHIN GROUP");
        if (call->order.count || call->is_distinct) fail(p, name, "WITHIN GROUP cannot follow ORDER BY or DISTINCT");
        syn_expect(p, "(");
        syn_expect(p, "ORDER BY");
        call->order = syn_order_list(p);
        syn_expect(p, ")");
        if (call->order.count != 1 || !call->order.items->value || call->args.count != set->fraction_count)
            fail(p, name,
                 set->fraction_count ? "WITHIN GROUP needs one fraction and one value to order by"
                                     : "WITHIN GROUP needs mode() and one value to order by");
    }
    if (!set || call->order.count != 1 || !call->order.items->value) return;
    ast_order order = call->order.items[0];
    call->text = slice_of(order.is_descending ? set->descending_name : set->name);
    if (call->args.count != set->fraction_count) return;
    syn_add_arg(p, call, order.value);
    call->args.items[set->fraction_count] = call->args.items[0];
    call->args.items[0] = order.value;
    call->order.count = 0;
}
