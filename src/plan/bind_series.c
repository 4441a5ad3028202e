/* Table functions that make rows out of each row to their left: unnest, and range, generate_series and repeat where
 * their arguments are not constants. All are an UNNEST over that side, with no join. */
#include "base/words.h"
#include "function/cast.h"
#include "plan/bind.h"

static bool reads_rows(const ast_expr *ast, bool counts_subqueries) {
    if (ast->query ? counts_subqueries : ast->kind == AST_NAME) return true;
    for (size_t i = 0; i < ast->args.count; i++)
        if (reads_rows(ast->args.items[i], counts_subqueries)) return true;
    return false;
}

bool is_unnest_table(const binder *bd, const ast_table *table) {
    if (table->kind != AST_TABLE_FUNCTION) return false;
    return slice_is(table->call->text, "unnest") ||
           (words_contain("range generate_series repeat", table->call->text) && reads_rows(table->call, bd->outer));
}

static void bind_repeat(const expr_scope *scope, const ast_expr *call) {
    select_state *select = scope->select;
    builder *b = select->binder->b;
    if (call->args.count != 2) bind_fail(select->binder, call->sql_offset, NULL, "repeat takes (value, count)");
    expr *value = bind_expr(scope, call->args.items[0]), *count = bind_expr(scope, call->args.items[1]);
    add_unnesting(select, EXPR_CALL_OF(b, "range", count));
    add_expanded_items(b, &select->items, SLICE("repeat"), value, (struct_spread){0});
}

static void bind_elements(select_state *select, const ast_expr *call) {
    builder *b = select->binder->b;
    expr_scope scope = {select, "FROM", .allows_unnest = slice_is(call->text, "unnest")};
    struct_spread spread = {0};
    if (slice_is(call->text, "repeat")) {
        bind_repeat(&scope, call);
        return;
    }
    expr *element =
        scope.allows_unnest ? bind_unnest_call(&scope, call, &spread) : add_unnesting(select, bind_expr(&scope, call));
    slice name = scope.allows_unnest             ? SLICE("unnest")
                 : slice_is(call->text, "range") ? SLICE("range")
                                                 : SLICE("generate_series");
    add_expanded_items(b, &select->items, name, element, spread);
}

static expr *bind_ordinality(select_state *select, const ast_table *table) {
    builder *b = select->binder->b;
    expr *one = expr_integer(b, type_of(TYPE_BIGINT), 1);
    if (select->unnestings.count == 0) return one;
    if (select->unnestings.count > 1)
        bind_fail(select->binder, table->sql_offset, NULL,
                  "WITH ORDINALITY is not supported for an UNNEST of several levels");
    return add_unnesting(
        select, EXPR_CALL_OF(b, "generate_series", one, EXPR_CALL_OF(b, "len", select->unnestings.items[0].list)));
}

void name_only_column(binder *bd, relation *r, const ast_table *table) {
    if (!table->alias.data || table->column_aliases.count || r->columns.count != 1U + table->has_ordinality) return;
    relation_column original = r->columns.items[0];
    if (slice_equal_nocase(original.name, table->alias)) return;
    original.is_hidden = true;
    r->columns.items[0].name = table->alias;
    LIST_PUSH(bd->b, &r->columns, original);
}

relation bind_lateral_unnest(binder *bd, relation left, const ast_table *table) {
    builder *b = bd->b;
    select_state *select = select_over(bd, left);
    bind_elements(select, table->call);
    if (table->has_ordinality) LIST_PUSH(b, &select->items, {SLICE("ordinality"), bind_ordinality(select, table)});
    plan *compute = left.root = plan_new(b, PLAN_COMPUTE, plan_unnestings(select, left.root));
    relation right = {0};
    for (size_t i = 0; i < select->items.count; i++) {
        const select_item *item = &select->items.items[i];
        LIST_PUSH(b, &right.columns,
                  {.name = item->name, .value = plan_compute(b, bd->query, compute, item->value, item->name)});
    }
    attach_subqueries(select, compute, select->from.root);
    name_only_column(bd, &right, table);
    name_relation(bd, &right, table->alias.data ? table->alias : table->call->text, table->column_aliases,
                  table->sql_offset);
    for (size_t i = 0; i < right.columns.count; i++) LIST_PUSH(b, &left.columns, right.columns.items[i]);
    return left;
}
