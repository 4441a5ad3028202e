/* A few tables are joined in the best of all orders, by dynamic programming over their subsets; more, greedily.
 *
 * Columns that equalities link form a class, any two members of which may be joined, whatever was written. */
#include "plan/join_graph.h"

#include <math.h>

#include "plan/rules.h"

#define MAX_EXHAUSTIVE_TABLES 9
/* Beside 1 for looking a row up, and 1 for making one. */
#define COST_TO_STORE 4
#define COST_TO_COMPARE 0.25

typedef uint64_t table_set;

typedef struct {
    expr_list members;
    table_set tables;
    double value_count;
    expr *condition; /* For a key that is no plain equality of columns; it then links just its two sides. */
} key_class;

typedef struct {
    expr *condition;
    table_set tables;
    double share;
} other_condition;

typedef struct tree {
    table_set tables;
    double rows, cost;
    const struct tree *probe, *build;
} tree;

typedef struct {
    estimator *est;
    const graph_table *tables;
    size_t table_count;
    column_set columns[JOIN_GRAPH_MAX_TABLES];
    double unfiltered_rows[JOIN_GRAPH_MAX_TABLES];
    table_set changing;
    LIST_OF(key_class) classes;
    LIST_OF(other_condition) others;
} graph;

static table_set tables_of(const graph *g, const expr *e) {
    table_set tables = 0;
    for (size_t i = 0; i < g->table_count; i++) tables |= (table_set)expr_reads_any(e, g->columns[i]) << i;
    return tables;
}

static void add_member(graph *g, key_class *class, expr *member) {
    column_estimate known = estimate_value(g->est, member);
    table_set table = tables_of(g, member);
    class->value_count =
        class->members.count ? fmin(class->value_count, known.values.distinct_count) : known.values.distinct_count;
    class->tables |= table;
    g->unfiltered_rows[lowest_bit(table)] = fmax(g->unfiltered_rows[lowest_bit(table)], known.table_rows);
    LIST_PUSH(g->est->b, &class->members, member);
}

static size_t class_of(graph *g, expr *column) {
    for (size_t i = 0; i < g->classes.count; i++)
        if (!g->classes.items[i].condition && find_column_id(g->classes.items[i].members, column->column) >= 0)
            return i;
    LIST_PUSH(g->est->b, &g->classes, (key_class){0});
    add_member(g, &g->classes.items[g->classes.count - 1], column);
    return g->classes.count - 1;
}

static void add_condition(graph *g, expr *condition) {
    builder *b = g->est->b;
    table_set tables = tables_of(g, condition);
    join_term term;
    bool is_key = join_term_of(condition, &term) && term.op == COMPARE_EQUAL && count_bits(tables) == 2 &&
                  count_bits(tables_of(g, term.left)) == 1 && count_bits(tables_of(g, term.right)) == 1;
    if (!is_key) {
        LIST_PUSH(b, &g->others,
                  (other_condition){condition, tables ? tables : 1, estimate_share(g->est, &condition, 1)});
    } else if (term.matches_nulls || term.left->kind != EXPR_COLUMN || term.right->kind != EXPR_COLUMN) {
        key_class pair = {.condition = condition};
        add_member(g, &pair, term.left);
        add_member(g, &pair, term.right);
        LIST_PUSH(b, &g->classes, pair);
    } else {
        size_t into = class_of(g, term.left), from = class_of(g, term.right);
        if (into == from) return;
        key_class merged = g->classes.items[from];
        for (size_t i = 0; i < merged.members.count; i++)
            add_member(g, &g->classes.items[into], merged.members.items[i]);
        g->classes.items[from] = g->classes.items[--g->classes.count];
    }
}

static bool links(table_set tables, const tree *x, const tree *y) { return tables & x->tables && tables & y->tables; }

static bool is_due(const other_condition *other, const tree *x, const tree *y) {
    return links(other->tables, x, y) && !(other->tables & ~(x->tables | y->tables));
}

static tree join_trees(const graph *g, const tree *x, const tree *y) {
    double values = 1, most_values = 0, share = 1;
    table_set in_all_keys = x->tables | y->tables;
    for (const key_class *class = g->classes.items; class < g->classes.items + g->classes.count; class ++) {
        if (!links(class->tables, x, y)) continue;
        values *= class->value_count;
        most_values = fmax(most_values, class->value_count);
        in_all_keys &= class->tables;
    }
    /* Keys that all lie in the same two tables are parts of one, which has no more values than a table has rows. */
    for (table_set rest = most_values > 0 && links(in_all_keys, x, y) ? in_all_keys : 0; rest; rest &= rest - 1)
        values = fmax(most_values, fmin(values, g->unfiltered_rows[lowest_bit(rest)]));
    for (size_t i = 0; i < g->others.count; i++)
        if (is_due(&g->others.items[i], x, y)) share *= g->others.items[i].share;

    bool x_changes = x->tables & g->changing, y_changes = y->tables & g->changing;
    bool x_probes = x_changes != y_changes ? x_changes : x->rows >= y->rows;
    double pairs = x->rows * y->rows / values;
    tree joined = {x->tables | y->tables, fmax(pairs * share, 1), 0, x_probes ? x : y, x_probes ? y : x};
    joined.cost = x->cost + y->cost + joined.probe->rows + COST_TO_STORE * joined.build->rows +
                  COST_TO_COMPARE * pairs + joined.rows;
    return joined;
}

static const tree *search_all(const graph *g, const tree *leaves) {
    table_set all = low_bits(g->table_count);
    tree *best = BLD_NEW(g->est->b, tree, all + 1);
    for (table_set set = 1; set <= all; set++) {
        table_set first = set & (0 - set), rest = set ^ first;
        if (!rest) best[set] = leaves[lowest_bit(set)];
        for (table_set part = rest; part; part = (part - 1) & rest) {
            tree joined = join_trees(g, &best[set ^ part], &best[part]);
            if (!best[set].tables || joined.cost < best[set].cost) best[set] = joined;
        }
    }
    return &best[all];
}

static bool is_linked(const graph *g, const tree *x, const tree *y) {
    for (size_t i = 0; i < g->classes.count; i++)
        if (links(g->classes.items[i].tables, x, y)) return true;
    return false;
}

static const tree *search_greedily(const graph *g, const tree *leaves) {
    const tree *trees[JOIN_GRAPH_MAX_TABLES] = {leaves};
    for (size_t i = 0; i < g->table_count; i++) trees[i] = &leaves[i];
    for (size_t count = g->table_count; count > 1; count--) {
        tree *best = BLD_NEW(g->est->b, tree, 1);
        size_t first = 0, second = 1;
        bool is_best_linked = false;
        for (size_t i = 0; i < count; i++) {
            for (size_t k = i + 1; k < count; k++) {
                bool has_key = is_linked(g, trees[i], trees[k]);
                if (is_best_linked && !has_key) continue;
                tree joined = join_trees(g, trees[i], trees[k]);
                if (best->tables && has_key == is_best_linked && joined.rows >= best->rows) continue;
                *best = joined;
                is_best_linked = has_key;
                first = i;
                second = k;
            }
        }
        trees[first] = best;
        trees[second] = trees[count - 1];
    }
    return trees[0];
}

static expr *member_in(const graph *g, const key_class *class, table_set tables) {
    size_t i = 0;
    while (!(tables_of(g, class->members.items[i]) & tables)) i++;
    return class->members.items[i];
}

/* Members of a class that lie in one table meet in no join. */
static plan *plan_leaf(const graph *g, const tree *t) {
    builder *b = g->est->b;
    plan *root = g->tables[lowest_bit(t->tables)].root, *filter = plan_new(b, PLAN_FILTER, root);
    for (const key_class *class = g->classes.items; class < g->classes.items + g->classes.count; class ++) {
        for (size_t i = 0; class->tables & t->tables && i < class->members.count; i++) {
            expr *member = class->members.items[i], *first = member_in(g, class, t->tables);
            if (member != first && tables_of(g, member) == t->tables)
                LIST_PUSH(b, &filter->exprs, EXPR_CALL_OF(b, "=", first, member));
        }
    }
    for (size_t i = 0; i < g->others.count; i++)
        if (g->others.items[i].tables == t->tables) LIST_PUSH(b, &filter->exprs, g->others.items[i].condition);
    filter->estimated_rows = t->rows;
    return filter->exprs.count ? filter : root;
}

static plan *plan_tree(const graph *g, const tree *t) {
    if (!t->probe) return plan_leaf(g, t);
    builder *b = g->est->b;
    plan *node = plan_new_join(b, JOIN_INNER, plan_tree(g, t->probe), plan_tree(g, t->build));
    node->estimated_rows = fmin(t->rows, 1e30);
    for (const key_class *class = g->classes.items; class < g->classes.items + g->classes.count; class ++)
        if (links(class->tables, t->probe, t->build))
            LIST_PUSH(b, &node->exprs,
                      class->condition ? class->condition
                                       : EXPR_CALL_OF(b, "=", member_in(g, class, t->probe->tables),
                                                      member_in(g, class, t->build->tables)));
    for (size_t i = 0; i < g->others.count; i++)
        if (is_due(&g->others.items[i], t->probe, t->build)) LIST_PUSH(b, &node->exprs, g->others.items[i].condition);
    return node;
}

plan *join_graph_solve(estimator *est, const graph_table *tables, size_t table_count, expr_list conditions) {
    graph *g = BLD_NEW(est->b, graph, 1);
    *g = (graph){est, tables, table_count};
    tree *leaves = BLD_NEW(est->b, tree, table_count);
    for (size_t i = 0; i < table_count; i++) {
        g->columns[i] = plan_column_set(est->b, tables[i].root);
        g->changing |= (table_set)tables[i].is_changing << i;
        leaves[i] = (tree){(table_set)1 << i, tables[i].root->estimated_rows};
    }
    for (size_t i = 0; i < conditions.count; i++) add_condition(g, conditions.items[i]);
    /* What a key's other tables show of its values holds for what is done with it later. */
    for (const key_class *class = g->classes.items; class < g->classes.items + g->classes.count; class ++)
        for (size_t i = 0; !class->condition && i < class->members.count; i++)
            est->columns[class->members.items[i]->column].values.distinct_count = class->value_count;
    return plan_tree(g, table_count <= MAX_EXHAUSTIVE_TABLES ? search_all(g, leaves) : search_greedily(g, leaves));
}
