/* Rules out files by running the filters over a table that has one row for each file. */
#include "dataset/partitions_internal.h"

typedef struct {
    const field_source *origins;
    bool reads_files;
} origin_search;

static void note_origin(const expr *column, void *context) {
    origin_search *search = context;
    search->reads_files |= search->origins[column->column].origin != ORIGIN_PATH;
}

/* A condition on paths alone that holds wherever `e` does, or NULL. */
static expr *implied_condition(builder *b, expr *e, const field_source *origins) {
    origin_search search = {origins};
    expr_visit_columns(e, note_origin, &search);
    if (!search.reads_files) return e;
    if (e->kind != EXPR_AND && e->kind != EXPR_OR) return NULL;
    expr_list parts = {0};
    for (size_t i = 0; i < e->arg_count; i++) {
        expr *part = implied_condition(b, e->args[i], origins);
        if (part) LIST_PUSH(b, &parts, part);
        if (!part && e->kind == EXPR_OR) return NULL;
    }
    return parts.count == 0 ? NULL : (e->kind == EXPR_OR ? expr_or : expr_and)(b, parts.items, parts.count);
}

typedef struct {
    const scan_request *request;
    const field_source *origins;
    uint32_t *files, *kept_files; /* Those that are left, and those of them that meet the condition at hand. */
    uint32_t count, kept_count;
} sieve;

static fletch_status sift(sieve *s, evaluator *ev, const expr *condition, fletch_error *err) {
    s->kept_count = 0;
    for (uint32_t first = 0; first < s->count; first += DEFAULT_BATCH_ROWS) {
        arena_reset(&ev->scratch);
        batch rows = {MIN(s->count - first, DEFAULT_BATCH_ROWS), s->request->field_count,
                      ARENA_NEW(&ev->scratch, vec, s->request->field_count)};
        uint32_t *kept = ARENA_NEW(&ev->scratch, uint32_t, DEFAULT_BATCH_ROWS + 64), count;
        if (!rows.columns || !kept) return err_nomem(err);
        for (size_t i = 0; i < rows.column_count; i++) {
            if (s->origins[i].origin != ORIGIN_PATH) continue;
            /* Flat, so that no function is run on the values of the files that are out already. */
            const vec *values = &s->origins[i].key->values;
            TRY(vec_alloc(values->type, rows.row_count, &ev->scratch, &rows.columns[i], err));
            TRY(vec_copy(values, s->files + first, rows.row_count, &rows.columns[i], NULL, 0, &ev->scratch, err));
        }
        TRY(eval_filter(ev, condition, &rows, kept, &count, err));
        for (uint32_t i = 0; i < count; i++) s->kept_files[s->kept_count++] = s->files[first + kept[i]];
    }
    return FLETCH_OK;
}

const bool *partitions_apply_filters(builder *b, uint32_t file_count, const scan_request *request,
                                     const field_source *origins, bool *is_settled) {
    sieve s = {request, origins, BLD_NEW(b, uint32_t, file_count), BLD_NEW(b, uint32_t, file_count)};
    for (; s.count < file_count; s.count++) s.files[s.count] = s.count;
    for (size_t i = 0; i < request->filter_count; i++) {
        expr *condition = implied_condition(b, request->filters[i], origins);
        if (!condition) continue;
        evaluator ev = eval_start(b->env);
        fletch_status status = sift(&s, &ev, condition, b->err);
        eval_release(&ev);
        if (status == FLETCH_VALUE) continue; /* It fails only if a row gets to it. */
        bld_check(b, status);
        memcpy(s.files, s.kept_files, s.kept_count * sizeof *s.files);
        s.count = s.kept_count;
        is_settled[i] = condition == request->filters[i];
    }
    if (s.count == file_count) return NULL;
    bool *is_skipped = memset(BLD_NEW(b, bool, file_count), true, file_count);
    for (uint32_t i = 0; i < s.count; i++) is_skipped[s.files[i]] = false;
    return is_skipped;
}
