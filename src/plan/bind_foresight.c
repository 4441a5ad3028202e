/* Foresees the filters on a table's partitions before the table has columns, since getting those opens files.
 *
 * The WHERE and ON clauses around the table are bound against the partitions alone, and whatever fails to bind is left
 * out. The outcome is only a guess: a scan checks it against the filters that really reach it. */
#include "plan/bind.h"

relation bind_from(binder *bd, const ast_query *query) {
    from_scope scope = {bd->froms, query};
    bd->froms = &scope;
    relation r = bind_table(bd, query->from);
    bd->froms = scope.outer;
    if (query->sample) apply_sample(bd, &r, query->sample);
    return r;
}

relation bind_join_side(binder *bd, const ast_table *join, const ast_table *side) {
    bool is_kept =
        join->join == AST_JOIN_FULL || (side == join->left ? join->join == AST_JOIN_LEFT || join->join == AST_JOIN_ANTI
                                                           : join->join == AST_JOIN_RIGHT);
    if (!bd->froms || !join->on || is_kept) return bind_table(bd, side);
    on_scope scope = {bd->froms->ons, join->on};
    bd->froms->ons = &scope;
    relation r = bind_table(bd, side);
    bd->froms->ons = scope.outer;
    return r;
}

typedef struct {
    const select_state *select;
    const ast_expr *ast;
    expr *(*bind)(const expr_scope *scope, const ast_expr *ast);
    expr *bound;
} trial;

static void run_trial(builder *b, void *context) {
    trial *t = context;
    binder *bd = t->select->binder;
    select_state select = *t->select;
    bd->b = b;
    t->bound = t->bind(&(expr_scope){&select, "WHERE"}, t->ast);
}

/* NULL if it takes more than the partitions. */
static expr *try_binding(trial t) {
    binder *bd = t.select->binder;
    builder *b = bd->b;
    fletch_status status = bld_run(b->mem, b->env, run_trial, &t, b->err);
    bd->b = b;
    if (status == FLETCH_NOMEM || status == FLETCH_CANCELLED) bld_raise(b);
    return status == FLETCH_OK && !expr_is_volatile(t.bound) ? t.bound : NULL;
}

/* A condition on the partitions that holds wherever `ast` does, or NULL. */
static expr *foresee_condition(const select_state *select, const ast_expr *ast) {
    builder *b = select->binder->b;
    if (ast->kind != AST_AND && ast->kind != AST_OR) return try_binding((trial){select, ast, bind_condition});
    expr_list parts = {0};
    for (size_t i = 0; i < ast->args.count; i++) {
        expr *part = foresee_condition(select, ast->args.items[i]);
        if (part) LIST_PUSH(b, &parts, part);
        if (!part && ast->kind == AST_OR) return NULL;
    }
    return parts.count == 0 ? NULL : (ast->kind == AST_OR ? expr_or : expr_and)(b, parts.items, parts.count);
}

/* The partitions that a select list hands on, by their new names. Those with an alias become its items too. */
static relation foresee_items(select_state *select, const ast_query *query) {
    builder *b = select->binder->b;
    relation result = {0};
    for (size_t i = 0; i < query->select.count; i++) {
        const ast_expr *ast = query->select.items[i];
        for (size_t k = 0; ast->kind == AST_STAR && k < select->from.columns.count; k++)
            LIST_PUSH(b, &result.columns, select->from.columns.items[k]);
        expr *value = ast->kind == AST_NAME ? try_binding((trial){select, ast, bind_expr}) : NULL;
        if (!value) continue;
        slice name = ast->alias.data ? ast->alias : ast->names.items[ast->names.count - 1];
        if (ast->alias.data) LIST_PUSH(b, &select->items, (select_item){name, value, .is_aliased = true});
        LIST_PUSH(b, &result.columns, (relation_column){.name = name, .value = value});
    }
    return result;
}

static bool lets_filters_in(const ast_query *query) {
    return !query->limit && !query->offset && !query->is_distinct && !query->has_group_by && !query->is_group_by_all;
}

static slice table_name(const ast_table *table) {
    if (table->alias.data) return table->alias;
    return table->kind == AST_TABLE_NAME ? table->names.items[table->names.count - 1] : SLICE("");
}

static bool refuse_table(void *context UNUSED, builder *b, const ast_table *table UNUSED, named_table *out UNUSED,
                         suggestion *nearest UNUSED) {
    bld_fail(b, "a filter that reads a table cannot be foreseen");
}

static source *refuse_source(void *context UNUSED, builder *b, const ast_table *table UNUSED, slice function UNUSED,
                             const source_option *options UNUSED, size_t option_count UNUSED, slice *label UNUSED) {
    bld_fail(b, "a filter that reads a table cannot be foreseen");
}

expr_list bind_foreseen_filters(const binder *outer, const type *partitions) {
    builder *b = outer->b;
    if (outer->describe_depth) return (expr_list){0}; /* DESCRIBE tells of every file. */
    catalog no_tables = *outer->tables;
    no_tables.open_source = refuse_source;
    no_tables.find_table = refuse_table;
    binder bd = {b, &no_tables, BLD_NEW(b, query_plan, 1)};
    relation from = {0};
    for (const field *f = partitions->fields; f < partitions->fields + partitions->field_count; f++)
        LIST_PUSH(
            b, &from.columns,
            (relation_column){.name = f->name, .value = bind_new_column(&bd, f->type, f->name, (column_origin){0})});
    expr_list filters = {0};
    for (const from_scope *scope = outer->froms; scope; scope = scope->outer) {
        if (scope->query->sample || scope->table->sample || scope->table->has_ordinality) break;
        for (size_t i = 0; i < from.columns.count; i++) from.columns.items[i].table = table_name(scope->table);
        select_state select = {&bd, from};
        from = foresee_items(&select, scope->query);
        on_scope where = {scope->ons, scope->query->where};
        for (const on_scope *clause = &where; clause; clause = clause->outer) {
            expr *filter = clause->condition ? foresee_condition(&select, clause->condition) : NULL;
            if (filter) plan_add_condition(b, &filters, filter);
        }
        if (!lets_filters_in(scope->query)) break;
    }
    return filters;
}
