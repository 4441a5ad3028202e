/* Whether a column's values are small enough for a type that holds only part of their own, as DOUBLE does of BIGINT.
 * The file is asked for those that are too large, so where it has statistics, they mostly answer alone. */
#include "dataset/dataset_internal.h"
#include "dataset/schema_union.h"
#include "function/cast/convert.h"
#include "function/function.h"

static bool may_lose_values(const type *from, const type *to) {
    if (!type_is_nested(from) || from->id != to->id) return exact_magnitude(from, to) != 0;
    for (size_t i = 0; i < to->field_count; i++) {
        ptrdiff_t own = find_source_field(from, to, i);
        if (own >= 0 && may_lose_values(from->fields[own].type, to->fields[i].type)) return true;
    }
    return from->element && may_lose_values(from->element, to->element);
}

static bool keeps_rows(const vec *v, uint32_t first, uint32_t count, const type *to) {
    if (type_is_nested(v->type) && v->type->id != to->id) return true;
    for (size_t i = 0; v->type->id == TYPE_STRUCT && i < to->field_count; i++) {
        ptrdiff_t own = find_source_field(v->type, to, i);
        if (own < 0) continue;
        vec values = vec_field(v, (size_t)own);
        if (!keeps_rows(&values, first, count, to->fields[i].type)) return false;
    }
    i128 limit = exact_magnitude(v->type, to);
    for (uint32_t row = first; (limit || v->type->element) && row < first + count; row++) {
        if (vec_is_null(v, row)) continue;
        if (limit && (vec_integer(v, row) > limit || vec_integer(v, row) < -limit)) return false;
        if (limit) continue;
        list_range range = VEC_AT(v, list_range, row);
        if (!keeps_rows(v->children, range.offset, range.count, to->element)) return false;
    }
    return true;
}

static expr *is_past(builder *b, const type *t, i128 limit) {
    expr *value = expr_column(b, 0, t, SLICE("")), *above = EXPR_CALL_OF(b, ">", value, expr_integer(b, t, limit));
    if (t->id == TYPE_UBIGINT) return above;
    return expr_or(b, (expr *[]){above, EXPR_CALL_OF(b, "<", value, expr_integer(b, t, -limit))}, 2);
}

typedef struct {
    dataset *set;
    size_t file, column;
    const opened_file *opened;
    evaluator ev;
    bool holds;
} proof;

static void read_values(builder *b, proof *p, const file_scan *plan, const type *to) {
    const file_format *format = p->set->format;
    file_reader *reader;
    bld_check(b, format->open_reader(&p->ev, &reader, b->err));
    for (size_t morsel = 0; p->holds && (plan->is_open_ended || morsel < plan->morsel_count); morsel++) {
        bool is_past_end = false, is_done = false;
        bld_check(b, format->begin(reader, plan, morsel, &is_past_end, b->err));
        if (is_past_end) return;
        while (p->holds && !is_done) {
            batch rows = {0};
            bld_check(b, env_check_cancel(b->env, b->err));
            arena_reset(&p->ev.scratch);
            bld_check(b, format->next(reader, &rows, &is_done, b->err));
            p->holds = is_done || rows.row_count == 0 || keeps_rows(rows.columns, 0, rows.row_count, to);
        }
    }
}

static void prove(builder *b, void *context) {
    proof *p = context;
    const type *to = p->set->row_type->fields[p->column].type;
    scan_field *own = BLD_NEW(b, scan_field, 1);
    *own = dataset_file_column(b, p->set, p->set->files[p->file].schema->table->columns, p->column);
    if (!own->type || !may_lose_values(own->type, to)) return;
    bld_check(b, dataset_open_file(p->set, b->env, p->file, &p->opened, b->err));
    if (p->opened->schema != p->set->files[p->file].schema)
        bld_check(b, err_set(b->err, FLETCH_DATA, "\"%s\" has changed while it was read",
                             p->set->args.files.entries[p->file].path));
    i128 limit = exact_magnitude(own->type, to);
    expr_list filters = {0};
    if (limit) LIST_PUSH(b, &filters, is_past(b, own->type, limit));
    scan_request *request = BLD_NEW(b, scan_request, 1);
    *request = (scan_request){own, 1, filters.items, filters.count, 1};
    read_values(b, p, p->set->format->plan(b, p->opened->table, request), to);
}

fletch_status dataset_prove(dataset *set, query_env *env, size_t file, size_t column, bool *holds, fletch_error *err) {
    proof p = {set, file, column, .ev = eval_start(env), .holds = true};
    arena mem = {env->budget};
    fletch_status status = bld_run(&mem, env, prove, &p, err);
    eval_release(&p.ev);
    arena_release(&mem);
    dataset_close_file(p.opened);
    *holds = p.holds;
    return status;
}
