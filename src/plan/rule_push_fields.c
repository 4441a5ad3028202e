/* Has a scan read the parts of a column that the statement takes out of it, and not the whole: a struct's fields, a
 * map's value for a constant key, the length of a list. Each becomes a column of the scan, which every operator hands
 * on as it would the whole. Aggregates define new columns, so the scan's are never met above one. */
#include "function/cast.h"
#include "function/operator/compare.h"
#include "plan/rules.h"

typedef struct {
    query_plan *query;
    plan_scan *scan;
    column_set columns; /* Of that scan. */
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

static expr *push_if_read(builder *b, expr *e, void *context) {
    return expr_reads_any(e, ((const pusher *)context)->columns) ? push(b, e, context) : e;
}

static plan *push_in_node(builder *b, plan *node, void *context) {
    plan_map_exprs(b, node, push_if_read, context);
    return node;
}

void rule_push_fields(builder *b, query_plan *query) {
    for (size_t i = 0; i < query->scans.count; i++) {
        pusher p = {query, query->scans.items[i]};
        for (size_t k = 0; p.scan->source->reads_paths && k < p.scan->columns.count; k++) {
            const expr *column = p.scan->columns.items[k].column;
            if (type_is_nested(column->type)) column_set_add(b, &p.columns, column->column);
        }
        if (p.columns.word_count) plan_rewrite(b, query->root, push_in_node, &p);
    }
}
