#include "engine/prelude.h"

#include "base/name_map.h"
#include "scan/generated.h"

struct prelude {
    prelude *older;
    const void *key;
    generated_table table;
    prelude_rows rows;
    notices notices;
};

const prelude_rows *prelude_find(const prelude *list, const void *key) {
    while (list && list->key != key) list = list->older;
    return list ? &list->rows : NULL;
}

static void add_notice(void *to, const char *text) { notices_add(to, "%s", text); }

void prelude_repeat_notices(const prelude *list, notices *to) {
    if (list) notices_deliver((notices *)&list->notices, add_notice, to);
}

static void release_notices(void *list) { notices_release(list); }

typedef struct {
    prelude **list;
    const query_plan *query;
    const row_buffer *rows;
} keeping;

/* A scan finds its columns by name. */
static const type *copy_columns(builder *b, const type *columns) {
    field *fields = BLD_NEW(b, field, columns->field_count);
    slice *names = BLD_NEW(b, slice, columns->field_count);
    for (size_t i = 0; i < columns->field_count; i++) names[i] = bld_copy(b, columns->fields[i].name);
    names_make_unique(b, names, columns->field_count);
    for (size_t i = 0; i < columns->field_count; i++)
        fields[i] = (field){names[i], type_plain_copy(b, columns->fields[i].type)};
    return type_struct(b, fields, columns->field_count);
}

/* Batches that come back from disk stay in `scratch` until their strings have been copied. */
static fletch_status copy_rows(const row_buffer *rows, vec *values, arena *scratch, arena *mem, fletch_error *err) {
    for (size_t i = 0; i < rows->batch_count; i++) {
        batch read;
        TRY(row_buffer_read(rows, i, scratch, &read, err));
        for (size_t k = 0; k < read.column_count; k++)
            TRY(vec_append(&read.columns[k], 0, read.row_count, &values[k], mem, err));
    }
    for (size_t i = 0; i < rows->values.count; i++) TRY(vec_keep_strings(&values[i], mem, err));
    return FLETCH_OK;
}

static void keep(builder *b, void *context) {
    static const source_class class = {"prelude", GENERATED_SCAN};
    const keeping *k = context;
    const row_buffer *rows = k->rows;
    if (rows->row_count > INT32_MAX) bld_fail(b, "PIVOT has too many groups to find its columns");
    const type *columns = copy_columns(b, k->query->columns);
    vec *values = BLD_NEW(b, vec, columns->field_count);
    for (size_t i = 0; i < columns->field_count; i++)
        bld_check(b, vec_reserve(columns->fields[i].type, (uint32_t)rows->row_count, b->mem, &values[i], b->err));
    arena scratch = {b->mem->budget};
    fletch_status status = copy_rows(rows, values, &scratch, b->mem, b->err);
    arena_release(&scratch);
    bld_check(b, status);
    prelude *p = BLD_NEW(b, prelude, 1);
    *p = (prelude){*k->list,
                   k->query->prelude_key,
                   {{&class}, columns, rows->row_count, .values = values},
                   {&p->table.source, values}};
    notices_init(&p->notices, b->env->budget);
    bld_own(b, release_notices, &p->notices);
    notices_deliver(b->env->notices, add_notice, &p->notices); /* With those of the earlier preludes. */
    *k->list = p;
}

fletch_status prelude_keep(prelude **list, const query_plan *query, const row_buffer *rows, arena *mem, query_env *env,
                           fletch_error *err) {
    return bld_run(mem, env, keep, &(keeping){list, query, rows}, err);
}
