/* UNNEST. The outermost calls run side by side; a call inside another's argument runs a level below it. */
#include "function/cast.h"
#include "plan/bind.h"
#include "plan/walk.h"

bool has_unnest(const select_state *select, const expr *e) {
    for (size_t i = 0; i < e->arg_count; i++)
        if (has_unnest(select, e->args[i])) return true;
    return e->kind == EXPR_COLUMN && bind_origin(select->binder, e)->unnested_by == select;
}

expr *add_unnesting(select_state *select, expr *list) {
    builder *b = select->binder->b;
    if (list->type->id == TYPE_VARIANT || list->type->id == TYPE_JSON || list->type->id == TYPE_NULL)
        list =
            expr_cast(b, list, type_list(b, list->type), list->type->id == TYPE_VARIANT ? CAST_LENIENT : CAST_EXPLICIT);
    if (list->type->layout != LAYOUT_LIST)
        bld_fail(b, "UNNEST takes a list or a struct, not %s", TYPE_NAME(list->type));
    for (size_t i = 0; i < select->unnestings.count; i++)
        if (expr_equal(select->unnestings.items[i].list, list)) return select->unnestings.items[i].output;
    column_origin origin = {.unnested_by = select};
    expr *output = bind_new_column(select->binder, list->type->element, SLICE("unnest"), origin);
    LIST_PUSH(b, &select->unnestings, (unnesting){list, output});
    return output;
}

static i128 bind_option(binder *bd, const ast_expr *option, type_id id) {
    expr *value = bind_standalone(bd, option, "an option of UNNEST", false);
    bd->b->sql_offset = option->sql_offset;
    return vec_integer(expr_require_constant(bd->b, expr_cast(bd->b, value, type_of(id), CAST_EXPLICIT), "the option"),
                       0);
}

/* Its `depth` counts the levels of lists too. */
static struct_spread bind_unnest_options(binder *bd, const ast_expr *ast) {
    struct_spread spread = {1};
    bool is_valid =
        ast->args.count && !ast->args.items[0]->alias.data && !ast->is_distinct && !ast->filter && !ast->order.count;
    for (size_t i = 1; is_valid && i < ast->args.count; i++) {
        const ast_expr *option = ast->args.items[i];
        if (slice_is(option->alias, "recursive")) {
            if (bind_option(bd, option, TYPE_BOOLEAN)) spread.depth = UINT32_MAX;
        } else if (slice_is(option->alias, "max_depth")) {
            spread.depth = (unsigned)bind_option(bd, option, TYPE_UINTEGER);
            if (spread.depth == 0) bld_fail(bd->b, "max_depth must be 1 or more");
        } else if ((is_valid = slice_is(option->alias, "keep_parent_names"))) {
            spread.keeps_parent_names = bind_option(bd, option, TYPE_BOOLEAN);
        }
    }
    if (!is_valid)
        bind_fail(bd, ast->sql_offset,
                  "usage: unnest(list[, recursive := true][, max_depth := n][, keep_parent_names := true])",
                  "UNNEST does not take these arguments");
    return spread;
}

expr *bind_unnest_call(const expr_scope *scope, const ast_expr *ast, struct_spread *spread) {
    binder *bd = scope->select->binder;
    if (!scope->allows_unnest)
        bind_fail(bd, ast->sql_offset, "put the UNNEST in FROM or in a subquery", "UNNEST is not allowed in %s",
                  scope->clause);
    *spread = bind_unnest_options(bd, ast);
    expr *value = bind_expr(scope, ast->args.items[0]);
    bd->b->sql_offset = ast->sql_offset;
    for (bool is_list = value->type->id != TYPE_STRUCT; is_list && spread->depth; spread->depth--) {
        value = add_unnesting(scope->select, value);
        is_list = value->type->id == TYPE_LIST;
    }
    if (value->type->id != TYPE_STRUCT) spread->depth = 0;
    return value;
}

plan *plan_unnestings(select_state *select, plan *input) {
    builder *b = select->binder->b;
    const unnesting *all = select->unnestings.items;
    size_t count = select->unnestings.count, level_count = 0, *levels = BLD_NEW(b, size_t, count);
    for (size_t i = count; i-- > 0;) {
        column_set own = column_set_of(b, (expr_list){(expr **)&all[i].output, 1});
        for (size_t k = i + 1; k < count; k++)
            if (expr_reads_any(all[k].list, own)) levels[i] = MAX(levels[i], levels[k] + 1);
        level_count = MAX(level_count, levels[i] + 1);
    }
    for (size_t level = level_count; level-- > 0;) {
        input = plan_new(b, PLAN_UNNEST, input);
        for (size_t i = 0; i < count; i++) {
            if (levels[i] != level) continue;
            LIST_PUSH(b, &input->exprs, select->is_aggregated ? after_grouping(select, all[i].list) : all[i].list);
            LIST_PUSH(b, &input->outputs, all[i].output);
        }
    }
    return input;
}
