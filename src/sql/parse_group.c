/* GROUP BY. ROLLUP, CUBE and nested GROUPING SETS are multiplied out into one flat list of sets. */
#include "sql/ast_clause.h"
#include "sql/syntax.h"

#define MAX_GROUPING_SETS 65535
#define MAX_SET_MEMBERS 10000000

typedef struct {
    parser *p;
    ast_query *query;
    size_t member_count;
} grouping_parser;

static ast_key_set united(grouping_parser *g, ast_key_set first, ast_key_set second) {
    builder *b = g->p->b;
    size_t count = first.count + second.count;
    b->sql_offset = g->p->next[-1].sql_offset;
    if ((g->member_count += count) > MAX_SET_MEMBERS) bld_fail(b, "the grouping sets have too many keys");
    ast_key_set both = {BLD_NEW(b, size_t, count), count, count};
    for (size_t i = 0; i < count; i++) both.items[i] = i < first.count ? first.items[i] : second.items[i - first.count];
    return both;
}

static void add_set(grouping_parser *g, ast_key_sets *sets, ast_key_set set) {
    g->p->b->sql_offset = g->p->next[-1].sql_offset;
    if (sets->count == MAX_GROUPING_SETS) bld_fail(g->p->b, "there are more than %d grouping sets", MAX_GROUPING_SETS);
    LIST_PUSH(g->p->b, sets, set);
}

/* One key, or any number in parentheses. */
static void parse_keys(grouping_parser *g, ast_key_set *set) {
    if (syn_take(g->p, "( )")) return;
    ast_expr *written = syn_expression(g->p);
    ast_expr_list keys = ast_row_items(&written);
    for (size_t i = 0; i < keys.count; i++) {
        LIST_PUSH(g->p->b, set, g->query->group_by.count);
        LIST_PUSH(g->p->b, &g->query->group_by, keys.items[i]);
    }
}

static ast_key_sets parse_rollup_or_cube(grouping_parser *g, bool is_cube) {
    ast_key_sets sets = {0};
    add_set(g, &sets, (ast_key_set){0});
    do {
        ast_key_set keys = {0};
        parse_keys(g, &keys);
        for (size_t count = sets.count, i = is_cube ? 0 : count - 1; i < count; i++)
            add_set(g, &sets, united(g, sets.items[i], keys));
    } while (syn_more_items(g->p));
    return sets;
}

static ast_key_sets parse_element(grouping_parser *g);

static ast_key_sets parse_listed_sets(grouping_parser *g) {
    ast_key_sets sets = {0};
    syn_enter(g->p);
    do {
        ast_key_sets inner = parse_element(g);
        for (size_t i = 0; i < inner.count; i++) add_set(g, &sets, inner.items[i]);
    } while (syn_more_items(g->p));
    syn_leave(g->p);
    return sets;
}

static bool at_sets(const parser *p) { return syn_at(p, "GROUPING SETS (|ROLLUP (|CUBE ("); }

static ast_key_sets parse_element(grouping_parser *g) {
    parser *p = g->p;
    ast_key_sets sets = {0};
    if (!at_sets(p)) {
        add_set(g, &sets, (ast_key_set){0});
        parse_keys(g, &sets.items[0]);
        return sets;
    }
    bool is_cube = syn_at(p, "CUBE");
    if (syn_take(p, "ROLLUP (|CUBE ("))
        sets = parse_rollup_or_cube(g, is_cube);
    else if (syn_take(p, "GROUPING SETS ("))
        sets = parse_listed_sets(g);
    syn_end_list(p, ")");
    return sets;
}

static ast_key_sets multiplied(grouping_parser *g, ast_key_sets left, ast_key_sets right) {
    ast_key_sets sets = {0};
    for (size_t i = 0; i < left.count; i++)
        for (size_t k = 0; k < right.count; k++) add_set(g, &sets, united(g, left.items[i], right.items[k]));
    return sets;
}

void syn_group_by(parser *p, ast_query *query) {
    query->has_group_by = true;
    query->is_group_by_all = syn_take(p, "ALL|*");
    if (query->is_group_by_all) return;
    grouping_parser g = {p, query};
    ast_key_set in_all = {0};
    ast_key_sets sets = {0};
    do {
        if (!at_sets(p))
            parse_keys(&g, &in_all);
        else
            sets = sets.count ? multiplied(&g, sets, parse_element(&g)) : parse_element(&g);
    } while (syn_more_in_clause(p));
    query->grouping_sets = multiplied(&g, sets, (ast_key_sets){&in_all, 1, 1});
}
