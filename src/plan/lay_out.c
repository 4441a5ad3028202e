/* From column ids to batches: needs go down the plan, and positions come back up. */
#include "plan/plan.h"
#include "scan/pruning.h"

typedef struct {
    builder *b;
    uint32_t *marks; /* By column id: scratch for the set or the positions at hand. */
    uint32_t stamp;
    uint32_t *positions;
} layout_pass;

/* A set of columns that keeps their order. Only the latest one that was started can be added to or asked. */
typedef struct {
    layout_pass *pass;
    expr_list columns;
} column_set;

static bool set_has(const layout_pass *pass, const expr *column) { return pass->marks[column->column] == pass->stamp; }

static void set_add(const expr *column, void *context) {
    column_set *set = context;
    if (set_has(set->pass, column)) return;
    set->pass->marks[column->column] = set->pass->stamp;
    LIST_PUSH(set->pass->b, &set->columns, (expr *)column);
}

static void set_add_reads(column_set *set, expr *const *exprs, size_t count) {
    for (size_t i = 0; i < count; i++) expr_visit_columns(exprs[i], set_add, set);
}

static column_set set_of(layout_pass *pass, expr_list columns) {
    column_set set = {pass};
    pass->stamp++;
    set_add_reads(&set, columns.items, columns.count);
    return set;
}

static void use_positions(layout_pass *pass, expr_list columns, size_t first) {
    for (size_t i = 0; i < columns.count; i++) pass->positions[columns.items[i]->column] = (uint32_t)(first + i);
}

static expr *to_positions(builder *b, expr *e, void *context) {
    const layout_pass *pass = context;
    if (e->kind != EXPR_COLUMN) return expr_map_args(b, e, to_positions, context);
    return expr_column(b, pass->positions[e->column], e->type, e->name);
}

static expr **positioned(layout_pass *pass, expr *const *exprs, size_t count) {
    expr **result = BLD_NEW(pass->b, expr *, count);
    for (size_t i = 0; i < count; i++) result[i] = to_positions(pass->b, exprs[i], pass);
    return result;
}

static void position_list(layout_pass *pass, expr_list *exprs) {
    exprs->items = positioned(pass, exprs->items, exprs->count);
    exprs->capacity = exprs->count;
}

static void lay_out(layout_pass *pass, plan *node, expr_list needed);

static void lay_out_input(layout_pass *pass, plan *node, const column_set *reads) {
    lay_out(pass, node->input, reads->columns);
    use_positions(pass, node->input->produced, 0);
}

static void add_scan_fields(layout_pass *pass, const plan_scan *table_scan, bool *is_added, expr_list *columns,
                            scan_field *fields) {
    for (size_t i = 0; i < table_scan->columns.count; i++) {
        const scan_column *column = &table_scan->columns.items[i];
        if (is_added[i] || !set_has(pass, column->column)) continue;
        is_added[i] = true;
        fields[columns->count] = column->field;
        LIST_PUSH(pass->b, columns, column->column);
    }
}

static void lay_out_scan(layout_pass *pass, plan *node, expr_list needed) {
    plan_scan *table_scan = node->scan;
    scan_field *fields = BLD_NEW(pass->b, scan_field, table_scan->columns.count);
    bool *is_added = BLD_NEW(pass->b, bool, table_scan->columns.count);
    expr_list columns = {0};
    column_set reads = set_of(pass, needed);
    add_scan_fields(pass, table_scan, is_added, &columns, fields);
    size_t output_count = columns.count;
    set_add_reads(&reads, table_scan->filters.items, table_scan->filters.count);
    add_scan_fields(pass, table_scan, is_added, &columns, fields);
    use_positions(pass, columns, 0);
    position_list(pass, &table_scan->filters);
    if (table_scan->bound) table_scan->bound->field = pass->positions[table_scan->bound->field];
    table_scan->request = (scan_request){fields,
                                         columns.count,
                                         table_scan->filters.items,
                                         table_scan->filters.count,
                                         output_count,
                                         table_scan->wants_whole_records,
                                         .bound = table_scan->bound};
    source *src = table_scan->source;
    if (src->class->skip_files)
        table_scan->request.skipped_files = src->class->skip_files(src, pass->b, &table_scan->request);
    node->produced = (expr_list){columns.items, output_count, output_count};
}

static void add_grouping_reads(column_set *reads, const grouping *g) {
    set_add_reads(reads, g->keys.items, g->keys.count);
    for (size_t i = 0; i < g->measures.count; i++) {
        const measure *m = &g->measures.items[i];
        if (m->call.filter) set_add_reads(reads, &m->call.filter, 1);
        if (m->distinct)
            add_grouping_reads(reads, m->distinct);
        else
            set_add_reads(reads, m->call.args, m->call.arg_count);
    }
}

static expr_list grouping_outputs(builder *b, const grouping *g) {
    expr_list outputs = {0};
    for (size_t i = 0; i < g->keys.count; i++) LIST_PUSH(b, &outputs, g->key_outputs.items[i]);
    for (size_t i = 0; i < g->measures.count; i++) LIST_PUSH(b, &outputs, g->measures.items[i].output);
    return outputs;
}

static void position_grouping(layout_pass *pass, grouping *g) {
    position_list(pass, &g->keys);
    for (size_t i = 0; i < g->measures.count; i++) {
        measure *m = &g->measures.items[i];
        if (m->call.filter) m->call.filter = to_positions(pass->b, m->call.filter, pass);
        if (m->distinct) {
            position_grouping(pass, m->distinct);
            use_positions(pass, grouping_outputs(pass->b, m->distinct), g->keys.count);
        }
        m->call.args = positioned(pass, m->call.args, m->call.arg_count);
    }
}

static void lay_out_aggregate(layout_pass *pass, plan *node, expr_list needed) {
    grouping *g = node->grouping;
    size_t kept = 0;
    set_of(pass, needed);
    for (size_t i = 0; i < g->measures.count; i++)
        if (set_has(pass, g->measures.items[i].output)) g->measures.items[kept++] = g->measures.items[i];
    g->measures.count = kept;
    column_set reads = set_of(pass, (expr_list){0});
    add_grouping_reads(&reads, g);
    lay_out_input(pass, node, &reads);
    position_grouping(pass, g);
    node->produced = grouping_outputs(pass->b, g);
}

static void drop_unneeded_outputs(layout_pass *pass, plan *node, expr_list needed) {
    expr_list exprs = {0}, outputs = {0};
    set_of(pass, needed);
    for (size_t i = 0; i < node->outputs.count; i++) {
        if (!set_has(pass, node->outputs.items[i])) continue;
        LIST_PUSH(pass->b, &exprs, node->exprs.items[i]);
        LIST_PUSH(pass->b, &outputs, node->outputs.items[i]);
    }
    node->exprs = exprs;
    node->outputs = outputs;
}

/* For the operators that hand their input's columns on. */
static void lay_out_passing(layout_pass *pass, plan *node, expr_list needed) {
    if (node->kind == PLAN_COMPUTE) drop_unneeded_outputs(pass, node, needed);
    set_of(pass, node->outputs);
    for (size_t i = 0; i < needed.count; i++)
        if (!set_has(pass, needed.items[i])) LIST_PUSH(pass->b, &node->passed, needed.items[i]);
    for (size_t i = 0; i < node->passed.count; i++) LIST_PUSH(pass->b, &node->produced, node->passed.items[i]);
    for (size_t i = 0; i < node->outputs.count; i++) LIST_PUSH(pass->b, &node->produced, node->outputs.items[i]);
    column_set reads = set_of(pass, node->passed);
    set_add_reads(&reads, node->exprs.items, node->exprs.count);
    lay_out_input(pass, node, &reads);
    position_list(pass, &node->passed);
    position_list(pass, &node->exprs);
}

static void lay_out(layout_pass *pass, plan *node, expr_list needed) {
    switch (node->kind) {
    case PLAN_SCAN: lay_out_scan(pass, node, needed); break;
    case PLAN_VALUES: node->produced = node->outputs; break;
    case PLAN_AGGREGATE: lay_out_aggregate(pass, node, needed); break;
    default: lay_out_passing(pass, node, needed);
    }
}

void plan_lay_out(builder *b, query_plan *query) {
    layout_pass pass = {b, BLD_NEW(b, uint32_t, query->column_id_count), 0,
                        BLD_NEW(b, uint32_t, query->column_id_count)};
    plan *top = query->root = plan_new(b, PLAN_COMPUTE, query->root);
    column_set reads = set_of(&pass, query->outputs);
    lay_out_input(&pass, top, &reads);
    top->passed = top->produced = query->outputs;
    position_list(&pass, &top->passed);
}
