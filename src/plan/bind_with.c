/* WITH queries. One that is used once, or that only filters and computes, is bound anew in each place, where filters
 * and fields can reach its scans. Any other is computed once. */
#include "function/cast.h"
#include "function/keys.h"
#include "plan/bind.h"
#include "plan/walk.h"

struct with_scope {
    with_scope *outer;
    const ast_with *with;
    const expr_scope *names; /* Around the query that has the WITH. */
    shared_plan *shared;     /* With `result`, once it is computed once, and while its recursive part is bound. */
    relation result;
    bool is_in_anchor;
};

void enter_withs(binder *bd, const ast_query *query) {
    for (size_t i = 0; i < query->with.count; i++) {
        const ast_with *with = &query->with.items[i];
        for (size_t k = 0; k < i; k++)
            if (slice_equal_nocase(query->with.items[k].name, with->name))
                bind_fail(bd, with->sql_offset, NULL, "WITH names \"%s\" twice", EXCERPT(with->name));
        with_scope *scope = BLD_NEW(bd->b, with_scope, 1);
        *scope = (with_scope){bd->withs, with, bd->outer};
        bd->withs = scope;
    }
}

static expr_list values_of(builder *b, const relation *r) {
    expr_list values = {0};
    for (size_t i = 0; i < r->columns.count; i++) LIST_PUSH(b, &values, r->columns.items[i].value);
    return values;
}

static relation read_shared(binder *bd, const with_scope *scope) {
    relation r = {plan_read_shared(bd->b, bd->query, scope->shared, values_of(bd->b, &scope->result)),
                  .is_ordered = scope->result.is_ordered};
    for (size_t i = 0; i < scope->result.columns.count; i++)
        LIST_PUSH(bd->b, &r.columns,
                  (relation_column){scope->with->name, scope->result.columns.items[i].name, r.root->outputs.items[i]});
    return r;
}

static void share(binder *bd, with_scope *scope, relation r) {
    scope->result = r;
    scope->shared = BLD_NEW(bd->b, shared_plan, 1);
    *scope->shared = (shared_plan){r.root, scope->with->name};
}

/* As in DuckDB, names past the last column are ignored. */
static void name_columns(binder *bd, const ast_with *with, relation *r) {
    ast_name_list aliases = with->column_aliases;
    aliases.count = MIN(aliases.count, r->columns.count);
    name_relation(bd, r, with->name, aliases, with->sql_offset);
}

/* The union that a recursive query is, below any WITH of its own. */
static const ast_query *recursive_union(binder *bd, const ast_with *with) {
    const ast_query *query = with->query;
    if (query->kind == AST_QUERY_SELECT && query->from && query->from->kind == AST_TABLE_QUERY &&
        query->from->query->kind == AST_QUERY_UNION && query->from->sql_offset == query->sql_offset) {
        if (query->order_by.count || query->limit || query->offset)
            bind_fail(bd, with->sql_offset, NULL, "a recursive query cannot have an ORDER BY or a LIMIT");
        enter_withs(bd, query);
        query = query->from->query;
    }
    if (query->kind == AST_QUERY_UNION && query->is_by_name)
        bind_fail(bd, with->sql_offset, NULL, "a recursive query cannot be a UNION BY NAME");
    return query->kind == AST_QUERY_UNION ? query : NULL;
}

/* The first operands start it and decide the types; the last is repeated. */
static relation bind_recursion(binder *bd, with_scope *scope, const ast_query *query) {
    builder *b = bd->b;
    ast_query start = *query;
    start.operands.count--;
    scope->is_in_anchor = true;
    relation first = bind_operand(bd, start.operands.count == 1 ? start.operands.items[0] : &start);
    scope->is_in_anchor = false;
    name_columns(bd, scope->with, &first);

    plan *node = plan_new(b, PLAN_RECURSE, NULL);
    LIST_PUSH(b, &node->branches, (union_branch){first.root, values_of(b, &first)});
    slice *names = BLD_NEW(b, slice, first.columns.count);
    for (size_t i = 0; i < first.columns.count; i++) {
        expr **value = &node->branches.items[0].values.items[i];
        if ((*value)->type->id == TYPE_NULL) *value = expr_cast(b, *value, type_of(TYPE_INTEGER), CAST_EXACT);
        names[i] = first.columns.items[i].name;
    }
    relation r = unite_branches(bd, node, names);
    r.is_ordered = first.is_ordered;
    share(bd, scope, r);
    node->shared = scope->shared;
    node->shared->root = NULL;
    node->shared->stored = values_of(b, &r);
    relation step = bind_operand(bd, query->operands.items[start.operands.count]);
    scope->shared = NULL;

    b->sql_offset = query->sql_offset;
    if (step.columns.count != r.columns.count)
        bld_fail(b, "the recursive part has %zu columns, but the query has %zu", step.columns.count, r.columns.count);
    union_branch repeated = {step.root};
    for (size_t i = 0; i < r.columns.count; i++)
        LIST_PUSH(b, &repeated.values,
                  expr_cast(b, step.columns.items[i].value, node->outputs.items[i]->type, CAST_EXPLICIT));
    LIST_PUSH(b, &node->branches, repeated);
    if (query->is_distinct)
        LIST_PUSH(b, &node->exprs, expr_sort_key(b, node->outputs.items, NULL, node->outputs.count));
    if (!step.is_ordered && step.can_be_ordered) relation_keep_order(&step);
    /* The rounds come in order even if the rows of one do not, and a LIMIT must be able to end an endless query. */
    r.is_ordered = true;
    node->sorts_rounds = !first.is_ordered || !step.is_ordered;
    return r;
}

static expr *note_effects(builder *b UNUSED, expr *e, void *has_effects) {
    *(bool *)has_effects |= expr_has_effects(e);
    return e;
}

static bool is_cheap_to_repeat(builder *b, plan *node) {
    bool has_effects = false;
    for (; node->kind == PLAN_COMPUTE || node->kind == PLAN_FILTER; node = node->input)
        plan_map_exprs(b, node, note_effects, &has_effects);
    if (node->kind == PLAN_VALUES) plan_map_exprs(b, node, note_effects, &has_effects);
    bool is_leaf =
        node->kind == PLAN_VALUES || node->kind == PLAN_SHARED || (node->scan && !node->scan->source->is_live);
    return is_leaf && !has_effects;
}

static relation bind_definition(binder *bd, with_scope *scope) {
    with_scope *withs = bd->withs;
    const expr_scope *names = bd->outer;
    from_scope *froms = bd->froms;
    bd->withs = scope;
    bd->outer = scope->names;
    if (scope->with->use_count > 1) bd->froms = NULL;
    const ast_query *recursion = scope->with->is_recursive ? recursive_union(bd, scope->with) : NULL;
    if (!recursion) bd->withs = scope->outer;
    relation r = recursion ? bind_recursion(bd, scope, recursion) : bind_query(bd, scope->with->query);
    bd->withs = withs;
    bd->outer = names;
    bd->froms = froms;
    name_columns(bd, scope->with, &r);
    return r;
}

static relation bind_use(binder *bd, with_scope *scope) {
    if (scope->shared) return read_shared(bd, scope);
    const ast_with *with = scope->with;
    relation r = bind_definition(bd, scope);
    if (with->use_count < 2 || with->is_inlined || (!with->is_materialized && is_cheap_to_repeat(bd->b, r.root)))
        return r;
    relation_close(bd, &r);
    share(bd, scope, r);
    return read_shared(bd, scope);
}

/* What it reads of the queries around its WITH is foreign to those between there and here too. */
static void note_outer_columns(binder *bd, const with_scope *scope, plan *root) {
    if (!scope->names || scope->names == bd->outer) return;
    expr_list columns = plan_outer_columns(bd->b, root);
    for (const expr_scope *between = bd->outer; between && between != scope->names; between = between->select->outer)
        for (size_t i = 0; i < columns.count; i++) note_outer_value(between->select, columns.items[i]);
}

/* DuckDB's name for the rows of all rounds so far, which would else be taken for a file's. */
static void refuse_recurring(binder *bd, slice name) {
    slice prefix = SLICE("recurring.");
    if (name.size <= prefix.size || !slice_equal_nocase((slice){name.data, prefix.size}, prefix)) return;
    for (const with_scope *scope = bd->withs; scope; scope = scope->outer)
        if (slice_equal_nocase(scope->with->name, slice_after(name, prefix.size)))
            bld_fail(bd->b, "\"%s\", the rows of all earlier rounds, is not supported yet", EXCERPT(name));
}

bool bind_with_query(binder *bd, slice name, relation *out, suggestion *nearest) {
    refuse_recurring(bd, name);
    with_scope *scope = bd->withs;
    for (; scope && (scope->is_in_anchor || !slice_equal_nocase(scope->with->name, name)); scope = scope->outer)
        if (!scope->is_in_anchor) suggestion_offer(nearest, scope->with->name);
    if (!scope) return false;
    *out = bind_use(bd, scope);
    note_outer_columns(bd, scope, out->root);
    return true;
}
