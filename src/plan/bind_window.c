/* Calls with OVER. Each becomes a column, which plan_windows later has an operator define. */
#include "plan/bind_window.h"
#include "function/cast.h"
#include "function/keys.h"

static const ast_window *find_named(select_state *select, const ast_window *user) {
    for (size_t i = 0; select->query && i < select->query->windows.count; i++) {
        const ast_window *named = select->query->windows.items[i];
        if (named->sql_offset == user->sql_offset) break; /* So that there is no cycle. */
        if (slice_equal_nocase(named->name, user->base)) return named;
    }
    bind_fail(select->binder, user->sql_offset, NULL, "there is no window named \"%s\"", EXCERPT(user->base));
}

static ast_window with_base(select_state *select, ast_window window) {
    while (window.base.data) {
        const ast_window *base = find_named(select, &window);
        const char *repeated = window.partition.count && base->partition.count ? "PARTITION BY"
                               : window.order.count && base->order.count       ? "ORDER BY"
                               : !window.is_reference && base->has_frame       ? "frame"
                                                                               : NULL;
        if (repeated)
            bind_fail(select->binder, window.sql_offset, NULL, "cannot override the %s of the window \"%s\"", repeated,
                      EXCERPT(window.base));
        if (window.is_reference) window = *base;
        if (base->partition.count) window.partition = base->partition;
        if (base->order.count) window.order = base->order;
        window.base = base->base;
        window.sql_offset = base->sql_offset;
    }
    return window;
}

static void bind_orders(const expr_scope *scope, const ast_expr *ast, ast_order_list list, window_keys *keys) {
    binder *bd = scope->select->binder;
    for (const ast_order *order = list.items; order < list.items + list.count; order++) {
        if (!order->value) bind_fail(bd, ast->sql_offset, NULL, "ORDER BY ALL is not allowed in a window");
        window_keys_add(bd->b, keys, bind_expr(scope, order->value), bind_sort_order(bd->b, order));
    }
}

static expr *as_count(builder *b, expr *e) {
    if (!type_is_number(e->type) && cast_cost(e, type_of(TYPE_BIGINT)) < 0)
        bld_fail(b, "a count of rows must be a number, not %s", TYPE_NAME(e->type));
    return expr_cast(b, e, type_of(TYPE_BIGINT), CAST_EXPLICIT);
}

static expr *only_order_key(builder *b, const window_keys *keys, const char *what) {
    if (keys->values.count != keys->partition_count + 1) bld_fail(b, "%s needs exactly one ORDER BY key", what);
    expr *key = keys->values.items[keys->partition_count];
    if (!type_is_number(key->type) && !type_is_temporal(key->type) && key->type->id != TYPE_NULL)
        bld_fail_hint(b, "cast the key", "%s needs a number or a time to order by, not %s", what, TYPE_NAME(key->type));
    return key;
}

/* In a type in which it neither overflows nor wraps around midnight when it is moved. */
static expr *movable_key(builder *b, expr *key) {
    if (type_is_integer(key->type) || key->type->id == TYPE_NULL)
        return expr_cast(b, key, type_of(key->type->width_bytes < 8 ? TYPE_BIGINT : TYPE_HUGEINT), CAST_EXPLICIT);
    return type_is_time(key->type) ? EXPR_CALL_OF(b, "+", expr_integer(b, type_of(TYPE_DATE), 0), key) : key;
}

static void bind_range_bounds(builder *b, const window_keys *keys, window_call *call) {
    expr *key = movable_key(b, only_order_key(b, keys, "a RANGE with an offset"));
    frame_bound *bounds[] = {&call->start, &call->end};
    expr *values[] = {key, key, key};
    for (size_t i = 0; i < 2; i++) {
        if (!bounds[i]->value) continue;
        if (expr_is_null(bounds[i]->value)) bld_fail(b, "the offset of a frame must not be NULL");
        bool is_lower = (bounds[i]->kind == BOUND_PRECEDING) != keys->orders.items[keys->partition_count].is_descending;
        expr *offset = bounds[i]->value;
        if (offset->is_literal && offset->type->id == TYPE_VARCHAR && type_is_temporal(key->type))
            offset = expr_cast(b, offset, type_of(TYPE_INTERVAL), CAST_EXPLICIT);
        values[i] = EXPR_CALL_OF(b, is_lower ? "-" : "+", key, offset);
        if (type_is_number(values[i]->type) != type_is_number(key->type) ||
            type_is_span(values[i]->type) != type_is_span(key->type))
            bld_fail(b, "a RANGE over %s cannot have an offset of %s", TYPE_NAME(key->type), TYPE_NAME(offset->type));
    }
    expr_unify(b, values, 3);
    for (size_t i = 0; i < 2; i++) bounds[i]->value = bounds[i]->value ? values[i] : NULL;
    call->range_key = values[2];
    call->is_descending = keys->orders.items[keys->partition_count].is_descending;
}

static frame_bound bind_bound(const expr_scope *scope, const ast_window *window, ast_bound bound) {
    if (!bound.offset) return (frame_bound){bound.kind};
    builder *b = scope->select->binder->b;
    expr *offset = bind_expr(scope, bound.offset);
    b->sql_offset = bound.offset->sql_offset;
    return (frame_bound){bound.kind, window->unit == FRAME_RANGE ? offset : as_count(b, offset)};
}

static void bind_frame(const expr_scope *scope, const ast_window *window, const window_keys *keys, window_call *call) {
    call->unit = window->unit;
    call->exclusion = window->exclusion;
    call->start = bind_bound(scope, window, window->start);
    call->end = bind_bound(scope, window, window->end);
    call->has_computed_bounds = (call->start.value && !expr_is_constant(call->start.value)) ||
                                (call->end.value && !expr_is_constant(call->end.value));
    if (call->unit == FRAME_RANGE && (call->start.value || call->end.value))
        bind_range_bounds(scope->select->binder->b, keys, call);
    /* With no order, all rows are peers. */
    if (keys->values.count == keys->partition_count && call->unit != FRAME_ROWS && !call->start.value &&
        !call->end.value)
        call->start.kind = call->end.kind = BOUND_UNBOUNDED;
    /* With ORDER BY among its arguments, a ranking counts within the frame. */
    if (call->kind < WINDOW_FIRST_VALUE && !call->arg_order)
        *call = (window_call){call->kind, call->args, .ignores_nulls = call->ignores_nulls};
}

static const type *bind_aggregate(builder *b, const ast_expr *ast, window_call *call) {
    unsigned flags = agg_find(b, ast->text)->flags;
    if (flags & AGG_USER && call->arg_order)
        bld_fail(b, "\"%s\" is user-defined, so it takes no ORDER BY", EXCERPT(ast->text));
    expr *place = expr_new(b, EXPR_ROW_ORDER, type_of(TYPE_HUGEINT), NULL, 0);
    agg_call *bound = agg_bind(b, ast->text, call->args.items, call->args.count, place);
    bound->is_distinct =
        ast->is_distinct && call->args.count && !(flags & AGG_IGNORES_DISTINCT && call->args.count == 1);
    call->aggregate = bound;
    call->args = (expr_list){0};
    for (size_t i = 0; i < bound->arg_count && bound->args[i] != place; i++) LIST_PUSH(b, &call->args, bound->args[i]);
    if (call->args.count == bound->arg_count) call->arg_order = NULL;
    return bound->type;
}

static const type *bind_own_function(builder *b, const ast_expr *ast, const window_keys *keys, window_call *call) {
    const window_def *def = &window_defs[call->kind];
    expr **args = call->args.items;
    if (call->args.count < def->min_args || call->args.count > def->max_args)
        bld_fail_hint(b, bld_format(b, "usage: %s", def->usage).data,
                      "the function \"%s\" does not take %zu argument%s", EXCERPT(ast->text), call->args.count,
                      call->args.count == 1 ? "" : "s");
    if (ast->is_distinct || ast->filter)
        bld_fail(b, "DISTINCT and FILTER are for aggregates, and \"%s\" is none", EXCERPT(ast->text));
    if (call->arg_order && (call->kind == WINDOW_DENSE_RANK || call->kind == WINDOW_FILL))
        bld_fail(b, "\"%s\" takes no ORDER BY among its arguments", EXCERPT(ast->text));
    if (call->arg_order && call->ignores_nulls && call->kind <= WINDOW_LEAD)
        bld_fail(b, "IGNORE NULLS together with ORDER BY is not supported in \"%s\"", EXCERPT(ast->text));
    if (call->kind == WINDOW_NTILE) args[0] = as_count(b, args[0]);
    if (call->kind == WINDOW_PERCENT_RANK || call->kind == WINDOW_CUME_DIST) return type_of(TYPE_DOUBLE);
    if (call->kind < WINDOW_LAG) return type_of(TYPE_BIGINT);
    if (call->args.count > 1) args[1] = as_count(b, args[1]);
    if (call->args.count > 2) {
        if (args[0]->type->id == TYPE_NULL) args[0] = expr_cast(b, args[0], args[2]->type, CAST_EXPLICIT);
        args[2] = expr_cast(b, args[2], args[0]->type, CAST_EXPLICIT);
    }
    if (call->kind == WINDOW_FILL) {
        call->range_key = only_order_key(b, keys, "fill");
        if (!type_is_number(args[0]->type) && !type_is_temporal(args[0]->type))
            bld_fail(b, "fill takes a number or a time, not %s", TYPE_NAME(args[0]->type));
    }
    return args[0]->type;
}

static window_kind kind_of_call(binder *bd, const ast_expr *ast) {
    window_kind kind = window_kind_named(ast->text);
    bool is_plain = !ast->is_distinct && !ast->filter && ast->args.count == 1;
    if (is_plain && slice_is(ast->text, "first")) kind = WINDOW_FIRST_VALUE;
    if (is_plain && slice_is(ast->text, "last")) kind = WINDOW_LAST_VALUE;
    if (kind == WINDOW_AGGREGATE && !agg_find(bd->b, ast->text)) {
        bd->query->has_final_error = true;
        fn_require_name(bd->b, ast->text);
        bld_fail(bd->b, "OVER is for aggregates and window functions, and \"%s\" is neither", EXCERPT(ast->text));
    }
    if (ast->has_null_treatment && (kind < WINDOW_LAG || kind == WINDOW_FILL || kind == WINDOW_AGGREGATE))
        bind_fail(bd, ast->sql_offset, NULL, "\"%s\" takes no IGNORE NULLS or RESPECT NULLS", EXCERPT(ast->text));
    return kind;
}

expr *bind_window_call(const expr_scope *scope, const ast_expr *ast) {
    select_state *select = scope->select;
    binder *bd = select->binder;
    builder *b = bd->b;
    if (!ast->window && window_kind_named(ast->text) == WINDOW_AGGREGATE && !ast->has_null_treatment) return NULL;
    if (!ast->window)
        bind_fail(bd, ast->sql_offset, NULL, "\"%s\" needs OVER%s", EXCERPT(ast->text),
                  ast->has_null_treatment ? " to take IGNORE NULLS or RESPECT NULLS" : "");
    if (!scope->allows_windows)
        bind_fail(bd, ast->sql_offset, "to filter by one, use QUALIFY", "a window function is not allowed in %s",
                  scope->clause);
    ast_window window = with_base(select, *ast->window);
    expr_scope inner = {select, "another window function", .allows_aggregates = true};
    window_use *use = BLD_NEW(b, window_use, 1);
    window_call *call = &use->call;
    *call = (window_call){kind_of_call(bd, ast), .ignores_nulls = ast->ignores_nulls};
    for (size_t i = 0; i < ast->args.count; i++) LIST_PUSH(b, &call->args, bind_expr(&inner, ast->args.items[i]));
    if (ast->filter) call->filter = bind_condition(&inner, ast->filter);
    window_keys arg_keys = {0};
    bind_orders(&inner, ast, ast->order, &arg_keys);
    if (ast->order.count)
        call->arg_order = expr_sort_key(b, arg_keys.values.items, arg_keys.orders.items, arg_keys.values.count);
    for (; use->keys.partition_count < window.partition.count; use->keys.partition_count++)
        window_keys_add(b, &use->keys, bind_expr(&inner, window.partition.items[use->keys.partition_count]),
                        (sort_order){0});
    bind_orders(&inner, ast, window.order, &use->keys);
    bind_frame(&inner, &window, &use->keys, call);

    b->sql_offset = use->sql_offset = ast->sql_offset;
    const type *t =
        call->kind == WINDOW_AGGREGATE ? bind_aggregate(b, ast, call) : bind_own_function(b, ast, &use->keys, call);
    use->output = bind_new_column(bd, type_without_origin(b, t), ast->source, (column_origin){.windowed_by = select});
    LIST_PUSH(b, &select->windows, use);
    return use->output;
}

typedef struct {
    const select_state *select;
    bool is_found;
} window_search;

static void look_for_window(const expr *column, void *context) {
    window_search *search = context;
    const column_origin *origin = bind_origin(search->select->binder, column);
    search->is_found |= origin->windowed_by == search->select;
    if (origin->subquery) subquery_visit_columns(search->select->binder->b, origin->subquery, look_for_window, search);
}

bool has_window(const select_state *select, const expr *e) {
    window_search search = {select};
    if (select->windows.count) expr_visit_columns(e, look_for_window, &search);
    return search.is_found;
}
