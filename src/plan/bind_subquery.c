/* Subqueries in expressions. Each becomes a column, and later a join below the first operator that reads that. */
#include "function/nested/struct.h"
#include "plan/bind.h"
#include "plan/walk.h"

typedef struct subquery {
    const ast_expr *ast;
    expr_scope scope;
    plan *join; /* It has no left side until it is attached. */
    expr *value;
    const select_state *regrouped_for;
} subquery;

static bool gives_one_row(const plan *node) {
    while (node->kind == PLAN_COMPUTE || node->kind == PLAN_SORT) node = node->input;
    return node->kind == PLAN_VALUES ? node->row_count == 1 : node->grouping && node->grouping->keys.count == 0;
}

/* Values, their order, and all rows after the first make no difference to whether there is one. */
static plan *without_values(plan *node) {
    while (node->kind == PLAN_COMPUTE || node->kind == PLAN_SORT ||
           (node->kind == PLAN_LIMIT && node->limit > 0 && node->offset == 0))
        node = node->input;
    return node;
}

static void require_columns(builder *b, const relation *r, size_t count) {
    if (r->columns.count != count)
        bld_fail(b, "the subquery has %zu column%s, but must have %zu", r->columns.count,
                 r->columns.count == 1 ? "" : "s", count);
}

/* (a, b) IN (SELECT x, y ...) compares column by column, so that each can be a key. */
static expr *bind_test(const expr_scope *scope, const ast_expr *ast, const relation *r) {
    builder *b = scope->select->binder->b;
    const ast_expr *left = ast->args.items[0];
    bool is_row = r->columns.count > 1 && !ascii_is_letter(ast->text.data[0]) && left->kind == AST_CALL &&
                  slice_is(left->text, "row");
    size_t count = is_row ? left->args.count : 1;
    require_columns(b, r, count);
    expr **lefts = BLD_NEW(b, expr *, count), **rights = BLD_NEW(b, expr *, count);
    for (size_t i = 0; i < count; i++) {
        lefts[i] = bind_expr(scope, is_row ? left->args.items[i] : left);
        rights[i] = r->columns.items[i].value;
    }
    b->sql_offset = ast->sql_offset;
    bool is_equality = slice_is(ast->text, "=");
    expr *test = expr_call(b, ast->text, (expr *[]){lefts[count - 1], rights[count - 1]}, 2);
    if (ast->is_negated) test = EXPR_CALL_OF(b, "not", test);
    for (size_t i = count - 1; i-- > 0;) {
        expr *pair[] = {lefts[i], rights[i]};
        if (!slice_is(ast->text, "<>")) test = expr_and(b, (expr *[]){expr_call(b, SLICE("="), pair, 2), test}, 2);
        slice strict = slice_is(ast->text, "<>") ? ast->text : (slice){ast->text.data, 1};
        if (!is_equality) test = expr_or(b, (expr *[]){expr_call(b, strict, pair, 2), test}, 2);
    }
    return test;
}

static expr *collect_in_list(binder *bd, relation *r) {
    builder *b = bd->b;
    expr *element = r->columns.items[0].value;
    if (!r->is_ordered) {
        r->root = plan_new(b, PLAN_SORT, r->root);
        LIST_PUSH(b, &r->root->exprs, element);
        r->root->orders = BLD_NEW(b, sort_order, 1);
    }
    r->root = plan_new(b, PLAN_AGGREGATE, r->root);
    r->root->grouping = BLD_NEW(b, grouping, 1);
    expr *list = grouping_add_call(bd, r->root->grouping, "list", element);
    return expr_coalesce(b, (expr *[]){list, expr_call(b, SLICE("list_value"), NULL, 0)}, 2);
}

static relation bind_inner_query(const expr_scope *scope, const ast_query *query) {
    binder *bd = scope->select->binder;
    const expr_scope *outer = bd->outer;
    unsigned found_depth = bd->found_depth;
    from_scope *froms = bd->froms;
    bd->outer = scope;
    bd->froms = NULL;
    relation r = bind_query(bd, query);
    bd->outer = outer;
    bd->froms = froms;
    bd->found_depth = MAX(found_depth, MIN(bd->found_depth, scope->select->depth));
    return r;
}

expr *bind_subquery(const expr_scope *scope, const ast_expr *ast) {
    binder *bd = scope->select->binder;
    builder *b = bd->b;
    if (scope->select->depth == 0)
        bind_fail(bd, ast->sql_offset, NULL, "a subquery is not allowed in %s", scope->clause);
    count_join(bd, ast->sql_offset);
    subquery *s = BLD_NEW(b, subquery, 1);
    *s = (subquery){ast, *scope};
    relation r = bind_inner_query(&s->scope, ast->query);
    b->sql_offset = ast->sql_offset;
    if (ast->kind != AST_EXISTS) relation_close(bd, &r);

    if (ast->kind == AST_EXISTS || ast->kind == AST_ANY) {
        s->join = plan_new_join(b, JOIN_MARK, NULL, ast->kind == AST_EXISTS ? without_values(r.root) : r.root);
        if (ast->kind == AST_ANY) s->join->join->test = bind_test(scope, ast, &r);
        s->value = bind_new_column(bd, type_of(TYPE_BOOLEAN), SLICE("subquery"), (column_origin){.subquery = s});
        LIST_PUSH(b, &s->join->outputs, s->value);
    } else {
        require_columns(b, &r, 1);
        expr *value = ast->kind == AST_ARRAY ? collect_in_list(bd, &r) : r.columns.items[0].value;
        s->value =
            bind_new_column(bd, type_without_origin(b, value->type), SLICE("subquery"), (column_origin){.subquery = s});
        plan *compute = plan_new(b, PLAN_COMPUTE, r.root);
        LIST_PUSH(b, &compute->exprs, value);
        LIST_PUSH(b, &compute->outputs, s->value);
        s->join = plan_new_join(b, gives_one_row(compute) ? JOIN_INNER : JOIN_SINGLE, NULL, compute);
    }
    s->join->join->is_dependent = s->join->join->may_keep_order = true;
    return s->value;
}

void subquery_visit_columns(builder *b, const subquery *s, void (*visit)(const expr *, void *), void *context) {
    plan unattached = *s->join;
    unattached.input = s->join->right;
    unattached.right = NULL;
    expr_list outer = plan_outer_columns(b, &unattached);
    for (size_t i = 0; i < outer.count; i++) visit(outer.items[i], context);
}

typedef struct {
    select_state *select;
    plan **input;
} attachment;

/* Its test, and an alias that it names, may hold other subqueries of the same select, which go below it. */
static void attach(const expr *column, void *context) {
    const attachment *place = context;
    binder *bd = place->select->binder;
    subquery *s = bind_origin(bd, column)->subquery;
    if (!s || s->join->input || s->scope.select->depth != place->select->depth) return;
    subquery_visit_columns(bd->b, s, attach, context);
    s->join->input = *place->input;
    *place->input = s->join;
}

void attach_subqueries_of(select_state *select, const expr *e, plan **input) {
    expr_visit_columns(e, attach, &(attachment){select, input});
}

void attach_subqueries(select_state *select, plan *top, const plan *bottom) {
    if (top == bottom) return;
    attach_subqueries(select, top->input, bottom);
    if (top->kind != PLAN_JOIN) plan_visit_reads(select->binder->b, top, attach, &(attachment){select, &top->input});
}

typedef struct {
    select_state *select;
    column_set outer;
} regrouping;

static expr *regroup_outer(builder *b, expr *e, void *context) {
    const regrouping *pass = context;
    if (!expr_reads_any(e, pass->outer)) return e;
    if (expr_reads_only(e, pass->outer)) return after_grouping(pass->select, e);
    return expr_map_args(b, e, regroup_outer, context);
}

static plan *regroup_node(builder *b, plan *node, void *context) {
    plan_map_exprs(b, node, regroup_outer, context);
    return node;
}

static void note_outer(const expr *column, void *context) {
    regrouping *pass = context;
    column_set_add(pass->select->binder->b, &pass->outer, column->column);
}

expr *subquery_after_grouping(select_state *select, subquery *s) {
    binder *bd = select->binder;
    if (s->regrouped_for == select) return s->value;

    /* An alias has brought it below the grouping too, where its value is lost. */
    if (s->join->input) s = bind_origin(bd, bind_subquery(&s->scope, s->ast))->subquery;
    regrouping pass = {select};
    subquery_visit_columns(bd->b, s, note_outer, &pass);
    plan_rewrite(bd->b, s->join->right, regroup_node, &pass);
    regroup_node(bd->b, s->join, &pass);
    s->regrouped_for = select;
    return s->value;
}
