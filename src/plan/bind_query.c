/* Whole queries: WITH, VALUES and DESCRIBE, and the binder's own bookkeeping. */
#include "function/cast.h"
#include "plan/bind.h"

/* WITH queries are expanded where they are used, so they can nest deeper than the parser sees. */
#define MAX_QUERY_DEPTH 1000

void bind_fail(binder *bd, int32_t sql_offset, const char *hint, const char *format, ...) {
    va_list args;
    va_start(args, format);
    err_format(bd->b->err, FLETCH_SQL, format, args);
    va_end(args);
    if (hint) err_hint(bd->b->err, "%s", hint);
    bd->b->err->sql_offset = sql_offset;
    bd->query->has_final_error = true;
    bld_raise(bd->b);
}

expr *bind_new_column(binder *bd, const type *t, slice name, column_origin origin) {
    LIST_PUSH(bd->b, &bd->origins, origin);
    return plan_new_column(bd->b, bd->query, t, name);
}

const column_origin *bind_origin(const binder *bd, const expr *column) { return &bd->origins.items[column->column]; }

void require_certain_types(binder *bd, size_t first_scan) {
    for (size_t i = first_scan; i < bd->query->scans.count; i++) bd->query->scans.items[i]->must_be_certain = true;
}

void relation_close(binder *bd, relation *r) {
    for (size_t i = 0; i < r->open_scans.count; i++) r->open_scans.items[i].scan->wants_whole_records = true;
    r->open_scans.count = 0;
    for (size_t i = 0; i < r->columns.count; i++) {
        const column_origin *origin = bind_origin(bd, r->columns.items[i].value);
        if (origin->scan) origin->scan->columns.items[origin->scan_index].is_used = true;
        r->columns.items[i].is_sampled = false;
    }
}

static relation constant_relation(binder *bd, const slice *names, size_t column_count, expr_list cells) {
    builder *b = bd->b;
    relation r = {plan_new(b, PLAN_VALUES, NULL), .is_ordered = true};
    assert(column_count > 0);
    size_t row_count = r.root->row_count = cells.count / column_count;
    expr **values = BLD_NEW(b, expr *, row_count);
    for (size_t column = 0; column < column_count; column++) {
        for (size_t row = 0; row < row_count; row++) values[row] = cells.items[row * column_count + column];
        const type *t = row_count ? expr_unify(b, values, row_count) : type_of(TYPE_NULL);
        for (size_t row = 0; row < row_count; row++) cells.items[row * column_count + column] = values[row];
        slice name = names ? names[column] : bld_format(b, "col%zu", column);
        expr *output = bind_new_column(bd, t, name, (column_origin){0});
        LIST_PUSH(b, &r.root->outputs, output);
        LIST_PUSH(b, &r.columns, (relation_column){.name = name, .value = output});
    }
    r.root->exprs = cells;
    return r;
}

static relation bind_values(binder *bd, const ast_query *query) {
    size_t column_count = query->rows.items[0].count;
    expr_list cells = {0};
    for (size_t i = 0; i < query->rows.count; i++) {
        const ast_expr_list *row = &query->rows.items[i];
        for (size_t k = 0; k < column_count; k++)
            LIST_PUSH(bd->b, &cells, bind_standalone(bd, row->items[k], "VALUES", false));
    }
    bd->b->sql_offset = query->sql_offset;
    return constant_relation(bd, NULL, column_count, cells);
}

static relation bind_describe(binder *bd, const ast_query *query) {
    builder *b = bd->b;
    size_t first_scan = bd->query->scans.count;
    bd->describe_depth++;
    relation described = bind_query(bd, query->described);
    bd->describe_depth--;
    relation_close(bd, &described);
    require_certain_types(bd, first_scan);
    const slice names[] = {SLICE("column_name"), SLICE("column_type"), SLICE("null"),
                           SLICE("key"),         SLICE("default"),     SLICE("extra")};
    expr *nothing = expr_null(b, type_of(TYPE_VARCHAR));
    expr_list cells = {0};
    buf *type_name = bld_buf(b);
    for (size_t i = 0; i < described.columns.count; i++) {
        const relation_column *column = &described.columns.items[i];
        buf_clear(type_name);
        type_append_name(type_name, column->value->type);
        bld_check(b, buf_status(type_name, b->err));
        LIST_PUSH(b, &cells, expr_text(b, column->name));
        LIST_PUSH(b, &cells, expr_text(b, buf_slice(type_name)));
        const column_origin *origin = bind_origin(bd, column->value);
        source *src = origin->scan && bd->query->scans.count == first_scan + 1 ? origin->scan->source : NULL;
        column_note note = src && src->class->note_of ? src->class->note_of(src, origin->scan_index) : (column_note){0};
        LIST_PUSH(b, &cells, expr_text(b, note.is_required ? SLICE("NO") : SLICE("YES")));
        LIST_PUSH(b, &cells, note.key.data ? expr_text(b, note.key) : nothing);
        LIST_PUSH(b, &cells, note.default_sql.data ? expr_text(b, note.default_sql) : nothing);
        LIST_PUSH(b, &cells, nothing);
    }
    return constant_relation(bd, names, COUNT_OF(names), cells);
}

static void enter_withs(binder *bd, const ast_query *query) {
    for (size_t i = 0; i < query->with.count; i++) {
        const ast_with *with = &query->with.items[i];
        for (size_t k = 0; k < i; k++)
            if (slice_equal_nocase(query->with.items[k].name, with->name))
                bind_fail(bd, with->sql_offset, NULL, "WITH names \"%s\" twice", EXCERPT(with->name));
        with_scope *scope = BLD_NEW(bd->b, with_scope, 1);
        *scope = (with_scope){bd->withs, with};
        bd->withs = scope;
    }
}

relation bind_query(binder *bd, const ast_query *query) {
    if (++bd->query_depth > MAX_QUERY_DEPTH)
        bind_fail(bd, query->sql_offset, NULL, "queries are nested more than %d deep", MAX_QUERY_DEPTH);
    const with_scope *outer = bd->withs;
    enter_withs(bd, query);
    relation r = query->kind == AST_QUERY_VALUES     ? bind_values(bd, query)
                 : query->kind == AST_QUERY_DESCRIBE ? bind_describe(bd, query)
                                                     : bind_select(bd, query);
    bd->withs = outer;
    bd->query_depth--;
    return r;
}

void bind_statement_query(builder *b, const catalog *tables, const ast_query *query, query_plan *out) {
    binder bd = {b, tables, out};
    relation r = bind_query(&bd, query);
    relation_close(&bd, &r);
    field *fields = BLD_NEW(b, field, r.columns.count);
    for (size_t i = 0; i < r.columns.count; i++) {
        fields[i] = (field){r.columns.items[i].name, r.columns.items[i].value->type};
        LIST_PUSH(b, &out->outputs, r.columns.items[i].value);
    }
    out->root = r.root;
    out->columns = type_struct(b, fields, r.columns.count);
}
