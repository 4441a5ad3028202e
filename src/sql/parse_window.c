/* OVER, and the WINDOW clause. */
#include "sql/ast_window.h"
#include "sql/syntax.h"

static ast_bound parse_bound(parser *p, const char *unbounded) {
    if (syn_take(p, "CURRENT ROW")) return (ast_bound){BOUND_CURRENT};
    if (syn_at(p, "UNBOUNDED PRECEDING|UNBOUNDED FOLLOWING")) {
        p->next++;
        syn_expect(p, unbounded);
        return (ast_bound){BOUND_UNBOUNDED};
    }
    ast_bound bound = {.offset = syn_expression(p)};
    bound.kind = syn_at(p, "PRECEDING") ? BOUND_PRECEDING : BOUND_FOLLOWING;
    if (!syn_take(p, "PRECEDING|FOLLOWING")) syn_fail_expected(p, "PRECEDING or FOLLOWING");
    return bound;
}

static void parse_frame(parser *p, ast_window *window) {
    const token *at = p->next++;
    window->has_frame = true;
    window->unit = syn_matches(at, "ROWS") ? FRAME_ROWS : syn_matches(at, "RANGE") ? FRAME_RANGE : FRAME_GROUPS;
    bool has_end = syn_take(p, "BETWEEN");
    window->start = parse_bound(p, "PRECEDING");
    if (has_end) {
        syn_expect(p, "AND");
        window->end = parse_bound(p, "FOLLOWING");
    }
    if (window->end.kind != BOUND_UNBOUNDED && window->end.kind < window->start.kind) {
        p->b->sql_offset = at->sql_offset;
        bld_fail(p->b, "the frame ends before it starts");
    }
    if (!syn_take(p, "EXCLUDE") || syn_take(p, "NO OTHERS")) return;
    window->exclusion = syn_at(p, "GROUP") ? EXCLUDE_GROUP : syn_at(p, "TIES") ? EXCLUDE_TIES : EXCLUDE_CURRENT_ROW;
    if (!syn_take(p, "CURRENT ROW|GROUP|TIES")) syn_fail_expected(p, "CURRENT ROW, GROUP, TIES or NO OTHERS");
}

static ast_window *parse_window(parser *p) {
    ast_window *window = BLD_NEW(p->b, ast_window, 1);
    *window = (ast_window){p->next->sql_offset, .is_reference = !syn_take(p, "("), .end = {BOUND_CURRENT}};
    if (window->is_reference || (syn_is_name(p->next) && !syn_at(p, "PARTITION BY|ROWS|RANGE|GROUPS")))
        window->base = syn_label(p, "a window");
    if (window->is_reference) return window;
    for (bool has_key = syn_take(p, "PARTITION BY"); has_key; has_key = syn_more_items(p))
        LIST_PUSH(p->b, &window->partition, syn_collation_key(p, syn_expression(p)));
    if (syn_take(p, "ORDER BY")) window->order = syn_order_list(p);
    if (syn_at(p, "ROWS|RANGE|GROUPS")) parse_frame(p, window);
    syn_expect(p, ")");
    return window;
}

void syn_over(parser *p, ast_expr *call) {
    if (!syn_at(p, "OVER (") && !(syn_at(p, "OVER") && syn_is_name(p->next + 1))) return;
    p->next++;
    const ast_window *window = call->window = parse_window(p);
    for (size_t i = 0; i < window->partition.count; i++) syn_adopt(p, call, window->partition.items[i]);
    for (size_t i = 0; i < window->order.count; i++)
        if (window->order.items[i].value) syn_adopt(p, call, window->order.items[i].value);
    if (window->start.offset) syn_adopt(p, call, window->start.offset);
    if (window->end.offset) syn_adopt(p, call, window->end.offset);
}

void syn_window_clauses(parser *p, ast_query *query) {
    for (bool has_more = syn_take(p, "WINDOW"); has_more; has_more = syn_more_in_clause(p)) {
        p->b->sql_offset = p->next->sql_offset;
        slice name = syn_label(p, "a name for the window");
        for (size_t i = 0; i < query->windows.count; i++)
            if (slice_equal_nocase(query->windows.items[i]->name, name))
                bld_fail(p->b, "the window \"%s\" is defined twice", EXCERPT(name));
        syn_expect(p, "AS");
        if (!syn_at(p, "(")) syn_fail_expected(p, "\"(\"");
        ast_window *window = parse_window(p);
        window->name = name;
        LIST_PUSH(p->b, &query->windows, window);
    }
    if (syn_take(p, "QUALIFY")) query->qualify = syn_expression(p);
}
