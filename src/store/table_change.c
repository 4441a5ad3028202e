/* Deleting and updating rows by their ids. */
#include <stdlib.h>

#include "base/pool.h"
#include "store/table_internal.h"

static row_change *changes_of(const change_set *set) { return (row_change *)set->changes.data; }
static chunk **chunks_of(const change_set *set) { return (chunk **)set->chunks.data; }

fletch_status change_set_add(change_set *set, const chunk *c, fletch_error *err) {
    uint32_t index = (uint32_t)(set->chunks.size / sizeof(chunk *));
    row_change *added = (row_change *)buf_reserve(&set->changes, c->row_count * sizeof *added);
    if (!added) return err_nomem(err);
    buf_append(&set->chunks, &c, sizeof(chunk *));
    TRY(buf_status(&set->chunks, err));
    shared_retain(c);
    const uint64_t *ids = c->columns[c->column_count - 1]->values.data;
    for (uint32_t row = 0; row < c->row_count; row++) {
        added[row] = (row_change){ids[row], index, row};
        set->is_unordered |= ids[row] < set->end_id;
        set->end_id = ids[row] + 1;
    }
    buf_commit(&set->changes, (char *)(added + c->row_count));
    return FLETCH_OK;
}

static int compare_changes(const void *first, const void *second) {
    const row_change *a = first, *b = second;
    if (a->id != b->id) return a->id < b->id ? -1 : 1;
    if (a->chunk != b->chunk) return a->chunk < b->chunk ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

void change_set_sort(change_set *set) {
    row_change *changes = changes_of(set);
    size_t count = change_set_count(set), kept = 1;
    if (!set->is_unordered || count == 0) return;
    qsort(changes, count, sizeof *changes, compare_changes);
    for (size_t i = 1; i < count; i++)
        if (changes[i].id != changes[kept - 1].id) changes[kept++] = changes[i];
    set->changes.size = kept * sizeof *changes;
}

void change_set_clear(change_set *set) {
    for (size_t i = 0; i < set->chunks.size / sizeof(chunk *); i++) shared_release(chunks_of(set)[i]);
    buf_clear(&set->chunks);
    buf_clear(&set->changes);
}

void change_set_release(void *context) {
    change_set *set = context;
    change_set_clear(set);
    buf_release(&set->chunks);
    buf_release(&set->changes);
}

/* The changes that fall in one chunk. */
typedef struct {
    const row_change *changes;
    uint32_t count;
    uint32_t rows[CHUNK_ROWS];
} change_run;

/* Takes the changes from `*next` on that are for rows of `c`. */
static void take_run(const chunk *c, const change_set *set, size_t *next, change_run *run) {
    const row_change *changes = run->changes = changes_of(set) + *next;
    size_t left_count = change_set_count(set) - *next;
    uint64_t last_id = chunk_last_id(c);
    uint32_t count = 0;
    for (; count < left_count && changes[count].id <= last_id; count++)
        run->rows[count] = c->ids ? chunk_seek(c, changes[count].id) : (uint32_t)(changes[count].id - c->first_id);
    run->count = count;
    *next += count;
}

static row_place place_of(const table *t, const change_set *set, size_t change) {
    row_place place;
    bool is_live UNUSED = table_find_row(t, changes_of(set)[change].id, &place);
    assert(is_live);
    return place;
}

/* Calls `visit` with a version of each changed chunk in which only the changed rows are live. */
static fletch_status visit_changed_rows(table_edit *edit, const table *t, const change_set *set,
                                        fletch_status (*visit)(table_edit *, const chunk *, fletch_error *),
                                        fletch_error *err) {
    change_run run;
    for (size_t next = 0; next < change_set_count(set);) {
        chunk *c = chunk_clone(table_chunk_at(t, place_of(t, set, next)), edit->env->budget);
        if (!c) return err_nomem(err);
        take_run(c, set, &next, &run);
        memset(c->deleted, 0xFF, sizeof c->deleted);
        for (uint32_t i = 0; i < run.count; i++) bitmap_clear(c->deleted, run.rows[i]);
        c->live_count = run.count;
        fletch_status status = visit(edit, c, err);
        shared_release(c);
        TRY(status);
    }
    return FLETCH_OK;
}

fletch_status table_edit_changed_rows(table_edit *edit, const table *from, const change_set *set, fletch_error *err) {
    TRY(table_edit_empty(edit, from->definition, err));
    return visit_changed_rows(edit, from, set, table_push_chunk, err);
}

static fletch_status delete_in_segment(table_edit *edit, size_t index, const change_set *set, size_t *next,
                                       fletch_error *err) {
    segment *s = table_own_segment(edit, index);
    if (!s) return err_nomem(err);
    change_run run;
    for (size_t i = 0; i < s->chunk_count; i++) {
        take_run(s->chunks[i], set, next, &run);
        if (run.count == 0) continue;
        chunk *c = segment_own_chunk(s, i, edit->env->budget);
        if (!c) return err_nomem(err);
        for (uint32_t k = 0; k < run.count; k++) chunk_delete_row(c, run.rows[k]);
    }
    return table_tidy_segment(edit, index, err);
}

static uint64_t segment_last_id(const segment *s) { return chunk_last_id(s->chunks[s->chunk_count - 1]); }

fletch_status table_delete(table_edit *edit, const change_set *set, fletch_error *err) {
    table *t = edit->table;
    for (size_t i = 0, next = 0; next < change_set_count(set); i++)
        if (changes_of(set)[next].id <= segment_last_id(t->segments[i]))
            TRY(delete_in_segment(edit, i, set, &next, err));
    size_t kept = 0;
    for (size_t i = 0; i < t->segment_count; i++)
        if (t->segments[i]) t->segments[kept++] = t->segments[i];
    t->segment_count = kept;
    t->row_count -= change_set_count(set);
    return FLETCH_OK;
}

typedef struct {
    segment *segment; /* Private. */
    size_t first_change;
} update_task;

typedef struct {
    query_env *env;
    const type *table_columns;
    const change_set *set;
    const size_t *columns;
    size_t column_count;
    uint32_t stamp;
    update_task *tasks;
} update;

static fletch_status replace_column(stored_column **slot, const vec *values, arena *scratch, fletch_error *err) {
    stored_column *replacement;
    TRY(column_store(values, values->count, scratch, &replacement, err));
    shared_release(*slot);
    *slot = replacement;
    return FLETCH_OK;
}

/* Copies the run's new values, a stretch from one chunk of the set at a time. */
static fletch_status copy_new_values(const update *u, size_t source, const change_run *run, vec *to, arena *scratch,
                                     fletch_error *err) {
    uint32_t rows[CHUNK_ROWS];
    for (uint32_t first = 0, count; first < run->count; first += count) {
        const row_change *changes = run->changes + first;
        for (count = 0; first + count < run->count && changes[count].chunk == changes->chunk; count++)
            rows[count] = changes[count].row;
        const chunk *from = chunks_of(u->set)[changes->chunk];
        vec values;
        TRY(chunk_read(from, source, to->type, NULL, from->row_count, scratch, &values, err));
        TRY(vec_copy(&values, rows, count, to, run->count == to->count ? NULL : run->rows + first, first, scratch,
                     err));
    }
    return FLETCH_OK;
}

/* The chunk of the set that holds the run's values, if it holds no others and has them in order; else NULL. */
static const chunk *whole_source(const update *u, const change_run *run) {
    const chunk *from = chunks_of(u->set)[run->changes->chunk];
    bool is_whole = from->row_count == run->count;
    for (uint32_t i = 0; is_whole && i < run->count; i++)
        is_whole = run->changes[i].chunk == run->changes->chunk && run->changes[i].row == i;
    return is_whole ? from : NULL;
}

static void adopt_columns(const update *u, chunk *c, const chunk *from) {
    shared_release(c->stamps);
    c->stamps = NULL;
    c->common_stamp = u->stamp;
    for (size_t i = 0; i < u->column_count; i++) {
        shared_release(c->columns[u->columns[i]]);
        c->columns[u->columns[i]] = shared_retain(from->columns[i]);
    }
}

static fletch_status update_chunk(const update *u, chunk *c, const change_run *run, arena *scratch, fletch_error *err) {
    uint32_t kept_rows[CHUNK_ROWS], kept_count = 0;
    vec stamps, values, old;
    TRY(vec_alloc(type_of(TYPE_UINTEGER), c->row_count, scratch, &stamps, err));
    for (uint32_t row = 0, next = 0; row < c->row_count; row++) {
        bool is_changed = next < run->count && run->rows[next] == row;
        VEC_DATA(&stamps, uint32_t)[row] = is_changed ? u->stamp : chunk_stamp_at(c, row);
        kept_rows[kept_count] = row;
        kept_count += !is_changed;
        next += is_changed;
    }
    TRY(replace_column(&c->stamps, &stamps, scratch, err));
    for (size_t i = 0; i < u->column_count; i++) {
        const type *t = u->table_columns->fields[u->columns[i]].type;
        arena_reset(scratch);
        TRY(vec_alloc(t, c->row_count, scratch, &values, err));
        TRY(chunk_read(c, u->columns[i], t, NULL, c->row_count, scratch, &old, err));
        TRY(vec_copy(&old, kept_rows, kept_count, &values, kept_rows, 0, scratch, err));
        TRY(copy_new_values(u, i, run, &values, scratch, err));
        TRY(replace_column(&c->columns[u->columns[i]], &values, scratch, err));
    }
    return FLETCH_OK;
}

static fletch_status update_segment(const update *u, update_task task, arena *scratch, fletch_error *err) {
    change_run run;
    TRY(env_check_cancel(u->env, err));
    for (size_t i = 0, next = task.first_change; i < task.segment->chunk_count; i++) {
        take_run(task.segment->chunks[i], u->set, &next, &run);
        if (run.count == 0) continue;
        chunk *c = segment_own_chunk(task.segment, i, scratch->budget);
        if (!c) return err_nomem(err);
        const chunk *from = run.count == c->row_count ? whole_source(u, &run) : NULL;
        if (from)
            adopt_columns(u, c, from);
        else
            TRY(update_chunk(u, c, &run, scratch, err));
    }
    return FLETCH_OK;
}

static fletch_status run_update_task(void *context, size_t index, unsigned worker UNUSED, fletch_error *err) {
    const update *u = context;
    arena scratch = {u->env->budget};
    fletch_status status = update_segment(u, u->tasks[index], &scratch, err);
    arena_release(&scratch);
    return status;
}

fletch_status table_update(table_edit *edit, const change_set *set, const size_t *columns, size_t column_count,
                           fletch_error *err) {
    static _Atomic uint32_t last_stamp;
    table *t = edit->table;
    update u = {edit->env, t->definition->type, set, columns, column_count, ++last_stamp};
    arena_reset(&edit->scratch);
    if (!(u.tasks = ARENA_NEW(&edit->scratch, update_task, t->segment_count))) return err_nomem(err);
    size_t task_count = 0;
    for (size_t next = 0; next < change_set_count(set);) {
        segment *s = table_own_segment(edit, place_of(t, set, next).segment);
        if (!s) return err_nomem(err);
        u.tasks[task_count++] = (update_task){s, next};
        uint64_t last_id = segment_last_id(s);
        while (next < change_set_count(set) && changes_of(set)[next].id <= last_id) next++;
    }
    TRY(pool_for_each(edit->env, task_count, run_update_task, &u, err));
    /* Keys are checked once all rows have changed, so that they may trade places. */
    if (!definition_has_key_over(t->definition, columns, column_count)) return FLETCH_OK;
    return visit_changed_rows(edit, t, set, table_add_keys, err);
}
