/* Has a scan read the parts of a column that the statement takes out of it, and not the whole: a struct's fields, a
 * map's value for a constant key, the length of a list. Each becomes a column of the scan, which every operator hands
 * on as it would the whole. Aggregates define new columns, so the scan's are never met above one. */
#include "function/cast.h"
#include "function/operator/compare.h"
#include "plan/rules.h"

typedef struct {
    query_plan *query;
    plan_scan *scan;
} pusher;

/* The name by which `e` takes a part of its first argument; with NULL data if it does no such thing. */
static slice name_of_part(const expr *e) {
    if (expr_is_call_of(e, "struct_extract")) {
        const type *record = e->args[0]->type;
        slice name = record->fields[e->option].name;
        return name.size && type_find_field(record, name) == e->option ? name : (slice){0};
    }
    bool has_text_key = expr_is_call_of(e, "map_extract_value") && e->args[1]->type->id == TYPE_VARCHAR &&
                        expr_is_constant(e->args[1]) && !expr_is_null(e->args[1]);
    return has_text_key ? vec_text(&e->args[1]->value, 0) : (slice){0};
}

static bool is_length(const expr *e) {
    return (expr_is_call_of(e, "array_length") || expr_is_call_of(e, "cardinality")) && e->arg_count == 1 &&
           e->args[0]->type->layout == LAYOUT_LIST;
}

/* What `e` is in the scan, if it is a column of that or a part of one. */
static bool find_field(builder *b, const plan_scan *table_scan, const expr *e, scan_field *out) {
    for (size_t i = 0; e->kind == EXPR_COLUMN && i < table_scan->columns.count; i++) {
        *out = table_scan->columns.items[i].field;
        if (table_scan->columns.items[i].column->column == e->column) return true;
    }
    slice name = name_of_part(e);
    if ((!name.data && !is_length(e)) || !find_field(b, table_scan, e->args[0], out)) return false;
    out->type = name.data ? e->type : type_of(TYPE_BIGINT);
    out->is_length = !name.data;
    if (out->is_length) return true;
    slice *names = memcpy(BLD_NEW(b, slice, out->path.depth + 1), out->path.names, out->path.depth * sizeof *names);
    names[out->path.depth++] = name;
    out->path.names = names;
    return true;
}

static expr *column_for(builder *b, const pusher *p, scan_field wanted) {
    for (size_t i = 0; i < p->scan->columns.count; i++)
        if (scan_field_equal(&p->scan->columns.items[i].field, &wanted)) return p->scan->columns.items[i].column;
    expr *column = plan_new_column(b, p->query, wanted.type, scan_field_text(b, &wanted));
    LIST_PUSH(b, &p->scan->columns, (scan_column){wanted, column, true});
    return column;
}

static expr *push(builder *b, expr *e, void *context) {
    const pusher *p = context;
    scan_field wanted;
    if (e->kind == EXPR_CALL && find_field(b, p->scan, e, &wanted))
        return expr_cast(b, column_for(b, p, wanted), e->type, CAST_EXACT);
    expr *changed = expr_map_args(b, e, push, context);
    return changed == e ? e : inline_expansion(b, changed);
}

static void push_all(builder *b, pusher *p, expr **exprs, size_t count) {
    for (size_t i = 0; i < count; i++) exprs[i] = push(b, exprs[i], p);
}

static void push_grouping(builder *b, pusher *p, grouping *g) {
    push_all(b, p, g->keys.items, g->keys.count);
    for (size_t i = 0; i < g->measures.count; i++) {
        measure *m = &g->measures.items[i];
        expr **args = BLD_NEW(b, expr *, m->call.arg_count);
        for (size_t k = 0; k < m->call.arg_count; k++) args[k] = push(b, m->call.args[k], p);
        m->call.args = args;
        if (m->call.filter) m->call.filter = push(b, m->call.filter, p);
        if (m->distinct) push_grouping(b, p, m->distinct);
    }
}

plan *rule_push_fields(builder *b, query_plan *query, plan *node) {
    const plan *bottom = node;
    while (bottom->input) bottom = bottom->input;
    if (bottom->kind != PLAN_SCAN || !bottom->scan->source->reads_paths) return node;
    pusher p = {query, bottom->scan};
    push_all(b, &p, node->exprs.items, node->exprs.count);
    if (node->grouping) push_grouping(b, &p, node->grouping);
    return node;
}
