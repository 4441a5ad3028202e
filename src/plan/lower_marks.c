/* `x IN (subquery)` and its kin are NULL where no row matches but one might. For a lone equality the join's table can
 * tell. Otherwise two more joins look for a pair whose test is NULL: among the right rows that have a NULL operand,
 * and for the left rows that have one. Both are usually few, and neither is looked at once a pair is found. */
#include "plan/rules.h"

typedef struct {
    column_set right;
    expr_list left_nulls, right_nulls;
} operands;

static void note_operands(builder *b, expr *test, operands *found) {
    bool is_connective = test->kind == EXPR_AND || test->kind == EXPR_OR;
    if (!is_connective && !expr_is_comparison(test)) LIST_PUSH(b, &found->left_nulls, EXPR_CALL_OF(b, "is_null", test));
    for (size_t i = 0; is_connective && i < test->arg_count; i++) note_operands(b, test->args[i], found);
    for (size_t i = 0; expr_is_comparison(test) && i < test->arg_count; i++)
        LIST_PUSH(b, expr_reads_any(test->args[i], found->right) ? &found->right_nulls : &found->left_nulls,
                  EXPR_CALL_OF(b, "is_null", test->args[i]));
}

typedef struct {
    query_plan *query;
    const plan *original;
    shared_plan *right;
    expr_list right_columns;
    plan *root;
} lowering;

static expr *add_mark(builder *b, lowering *l, expr_list guards, expr *test) {
    plan *right = plan_read_shared(b, l->query, l->right, l->right_columns);
    plan *join = l->root = plan_new_join(b, JOIN_MARK, l->root, right);
    join->join->may_keep_order = true;
    expr_list conditions = {0};
    if (guards.count) LIST_PUSH(b, &conditions, expr_or(b, guards.items, guards.count));
    for (size_t i = 0; i < l->original->exprs.count; i++) LIST_PUSH(b, &conditions, l->original->exprs.items[i]);
    LIST_PUSH(b, &conditions, test);
    for (size_t i = 0; i < conditions.count; i++)
        plan_add_condition(b, &join->exprs, expr_substitute(b, conditions.items[i], l->right_columns, right->outputs));
    LIST_PUSH(b, &join->outputs, plan_new_column(b, l->query, type_of(TYPE_BOOLEAN), SLICE("mark")));
    return join->outputs.items[0];
}

static plan *lower(builder *b, plan *node, void *query) {
    expr *test = node->join ? node->join->test : NULL;
    if (!test) return node;
    node->join->test = NULL;
    lowering l = {query, node, BLD_NEW(b, shared_plan, 1), plan_columns(b, node->right), node->input};
    operands found = {column_set_of(b, l.right_columns)};
    if (node->exprs.count == 0 && expr_is_comparison(test) && test->option == COMPARE_EQUAL &&
        !expr_has_effects(test)) {
        LIST_PUSH(b, &node->exprs, test);
        node->join->is_null_aware = true;
        return node;
    }
    *l.right = (shared_plan){node->right, SLICE("subquery")};
    note_operands(b, test, &found);
    expr *is_true = add_mark(b, &l, (expr_list){0}, test), *is_unknown = EXPR_CALL_OF(b, "is_null", test);
    expr *maybe[] = {add_mark(b, &l, found.right_nulls, is_unknown), add_mark(b, &l, found.left_nulls, is_unknown)};
    expr *unknown = expr_and(b, (expr *[]){expr_or(b, maybe, 2), expr_null(b, test->type)}, 2);
    plan *compute = plan_new(b, PLAN_COMPUTE, l.root);
    LIST_PUSH(b, &compute->exprs, expr_or(b, (expr *[]){is_true, unknown}, 2));
    compute->outputs = node->outputs;
    return compute;
}

void plan_lower_marks(builder *b, query_plan *query) { query->root = plan_rewrite(b, query->root, lower, query); }
