#include "exec/join/join_table.h"

#include "base/pool.h"
#include "exec/join/key_ranks.h"
#include "exec/join/spilled.h"

#define MAX_TABLE_ROWS (UINT32_MAX / 2 - 1)
#define BATCHES_PER_TASK 128 /* So many that threads seldom fault in the same huge page. */
#define ROWS_TO_SEARCH 8
#define ROWS_TO_USE_THREADS (32 * KIB)

bool join_needs_members(const plan *node) {
    const plan_join *join = node->join;
    bool only_tests = join->kind == JOIN_SEMI || join->kind == JOIN_ANTI || join->kind == JOIN_MARK;
    return !only_tests || node->exprs.count || join->terms.count > join->key_count;
}

static fletch_status end_column(const join_table *table, vec *column, arena *mem, fletch_error *err) {
    bool has_nulls = column->has_nulls;
    TRY(vec_extend(column, 1, mem, err));
    vec_set_null(column, table->row_count);
    column->has_nulls = has_nulls;
    column->count = table->row_count;
    column->dictionary_id = vec_new_dictionary_id();
    return FLETCH_OK;
}

typedef struct {
    join_table *table;
    arena *mems;          /* By column. */
    bool *is_plain;       /* By column: it is only values, which any thread may copy to their place. */
    uint32_t *first_rows; /* By batch. */
} gathering;

static fletch_status gather_column(void *context, size_t index, unsigned worker UNUSED, fletch_error *err) {
    const gathering *job = context;
    const join_table *table = job->table;
    const kept_batch *parts = table->rows->batches, *end = parts + table->rows->batch_count;
    vec *column = &table->columns[index];
    arena *mem = &job->mems[index];
    TRY(vec_reserve(table->join->stored.items[index]->type, table->row_count + 1, mem, column, err));
    bool is_plain = !type_is_nested(column->type) && column->type->id != TYPE_NULL;
    for (const kept_batch *part = parts; part < end; part++) is_plain &= !part->rows.columns[index].has_nulls;
    if ((job->is_plain[index] = is_plain)) TRY(vec_extend(column, table->row_count, mem, err));
    for (const kept_batch *part = parts; !is_plain && part < end; part++)
        TRY(vec_append(&part->rows.columns[index], 0, part->rows.row_count, column, mem, err));
    return end_column(table, column, mem, err);
}

static fletch_status copy_plain_values(void *context, size_t task, unsigned worker UNUSED, fletch_error *err UNUSED) {
    const gathering *job = context;
    const row_buffer *rows = job->table->rows;
    for (size_t i = task * BATCHES_PER_TASK; i < MIN((task + 1) * BATCHES_PER_TASK, rows->batch_count); i++) {
        const batch *part = &rows->batches[i].rows;
        for (size_t k = 0; k < part->column_count; k++) {
            size_t width = part->columns[k].type->width_bytes;
            if (job->is_plain[k] && part->row_count)
                memcpy(VEC_DATA(&job->table->columns[k], char) + job->first_rows[i] * width, part->columns[k].data,
                       part->row_count * width);
        }
    }
    return FLETCH_OK;
}

static void release_arena(void *mem) { arena_release(mem); }

static fletch_status gather_columns(join_table *table, query_env *env, fletch_error *err) {
    size_t count = table->join->stored.count;
    size_t batch_count = table->rows->batch_count;
    gathering job = {table, ARENA_NEW(&table->mem, arena, count), ARENA_NEW(&table->mem, bool, count),
                     ARENA_NEW(&table->mem, uint32_t, batch_count + 1)};
    if (!job.mems || !job.is_plain || !job.first_rows || !(table->columns = ARENA_NEW(&table->mem, vec, count)))
        return err_nomem(err);
    for (size_t i = 0; i < count; i++) {
        job.mems[i].budget = env->budget;
        if (!arena_own(&table->mem, release_arena, &job.mems[i])) return err_nomem(err);
    }
    bool uses_threads = table->row_count >= ROWS_TO_USE_THREADS;
    if (uses_threads) TRY(pool_for_each(env, count, gather_column, &job, err));
    for (size_t i = 0; !uses_threads && i < count; i++) TRY(gather_column(&job, i, 0, err));
    for (size_t i = 0; i < batch_count; i++)
        job.first_rows[i + 1] = job.first_rows[i] + table->rows->batches[i].rows.row_count;
    return pool_for_each(env, (batch_count + BATCHES_PER_TASK - 1) / BATCHES_PER_TASK, copy_plain_values, &job, err);
}

static void leave_out_nulls(join_table *table, uint32_t *groups) {
    for (size_t i = 0; i < table->join->terms.count; i++) {
        const join_term *term = &table->join->terms.items[i];
        const vec *column = &table->columns[term->stored];
        for (uint32_t row = 0; column->has_nulls && row < table->row_count; row++) {
            if (!vec_slot_is_null(column, row)) continue;
            table->has_null_key = true;
            if (!term->matches_nulls) groups[row] = NO_GROUP;
        }
    }
}

/* A counting sort, which keeps the order of `rows` (NULL for all) within each group. */
static fletch_status list_members(join_table *table, const uint32_t *groups, const uint32_t *rows, uint32_t count,
                                  fletch_error *err) {
    uint32_t *starts = table->starts = ARENA_NEW(&table->mem, uint32_t, (size_t)table->index.group_limit + 2);
    if (!starts || !(table->members = arena_alloc(&table->mem, count * sizeof *table->members))) return err_nomem(err);
    for (uint32_t row = 0; row < table->row_count; row++)
        if (groups[row] != NO_GROUP) starts[groups[row] + 2]++;
    for (uint32_t group = 0; group < table->index.group_limit; group++) starts[group + 2] += starts[group + 1];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = rows ? rows[i] : i;
        if (groups[row] != NO_GROUP) table->members[starts[groups[row] + 1]++] = row;
    }
    return FLETCH_OK;
}

typedef struct {
    const uint32_t *groups;
    uint32_t row_count, *members;
} placing;

static fletch_status place_only_members(void *context, size_t task, unsigned worker UNUSED, fletch_error *err UNUSED) {
    const placing job = *(const placing *)context;
    for (uint32_t row = (uint32_t)(task * ROWS_PER_TASK); row < MIN((task + 1) * ROWS_PER_TASK, job.row_count); row++)
        if (job.groups[row] != NO_GROUP) job.members[job.groups[row]] = row;
    return FLETCH_OK;
}

static fletch_status list_only_members(join_table *table, query_env *env, const uint32_t *groups, fletch_error *err) {
    if (!(table->members = arena_alloc(&table->mem, table->index.group_limit * sizeof *table->members)))
        return err_nomem(err);
    return pool_for_each(env, key_task_count(table->row_count), place_only_members,
                         &(placing){groups, table->row_count, table->members}, err);
}

static fletch_status index_rows(join_table *table, const plan *node, query_env *env, arena *scratch,
                                fletch_error *err) {
    const plan_join *join = table->join;
    uint32_t *groups, *rows = NULL, count = table->row_count;
    TRY(pool_alloc_zeroed(env, scratch, table->row_count * sizeof *groups, (void **)&groups, err));
    vec *keys = ARENA_NEW(scratch, vec, join->key_count);
    if (!keys) return err_nomem(err);
    for (size_t i = 0; i < join->key_count; i++) keys[i] = table->columns[join->terms.items[i].stored];
    leave_out_nulls(table, groups);
    TRY(key_index_build(&table->index, env, keys, table->row_count, groups, &table->mem, err));
    if (!join_needs_members(node)) return FLETCH_OK;

    /* An order that something relies on must not depend on the sizes of groups, which differ from part to part. */
    bool has_large_groups = table->index.has_repeats && (!table->index.bitmap.words ||
                                                         table->row_count / ROWS_TO_SEARCH > table->index.group_limit);
    bool has_inequality = join->terms.count > join->key_count &&
                          (join->is_asof || join->keeps_order || join->key_count == 0 || has_large_groups);
    if (!has_inequality && !table->index.has_repeats)
        return table->index.is_by_row ? FLETCH_OK : list_only_members(table, env, groups, err);
    if (has_inequality) TRY(join_table_sort(table, groups, scratch, &rows, &count, err));
    TRY(list_members(table, groups, rows, count, err));
    return has_inequality ? join_table_make_envelopes(table, err) : FLETCH_OK;
}

static fletch_status make_index(join_table *table, const plan *node, query_env *env, fletch_error *err) {
    arena scratch = {env->budget};
    fletch_status status = index_rows(table, node, env, &scratch, err);
    arena_release(&scratch);
    table->is_built = status == FLETCH_OK;
    return status;
}

fletch_status join_table_build(void *context, fletch_error *err) {
    join_table *table = context;
    if (table->is_built) return FLETCH_OK;
    query_env *env = table->rows->input->env;
    TRY(row_buffer_fill(table->rows, err));
    if ((table->is_built = table->rows->is_spilled)) return spill_parts_flush_all(table->spilled->parts, err);
    if (table->rows->row_count > MAX_TABLE_ROWS) return err_nomem(err);
    table->row_count = (uint32_t)table->rows->row_count;
    table->has_rows = table->row_count > 0;
    TRY(gather_columns(table, env, err));
    row_buffer_drop_batches(table->rows);
    return make_index(table, table->rows->node, env, err);
}

fletch_status join_table_reserve(join_table *table, uint64_t row_count, fletch_error *err) {
    const expr_list *stored = &table->join->stored;
    if (row_count > MAX_TABLE_ROWS || !(table->columns = ARENA_NEW(&table->mem, vec, stored->count)))
        return err_nomem(err);
    for (size_t i = 0; i < stored->count; i++)
        TRY(vec_reserve(stored->items[i]->type, (uint32_t)row_count + 1, &table->mem, &table->columns[i], err));
    return FLETCH_OK;
}

fletch_status join_table_append(join_table *table, const batch *rows, fletch_error *err) {
    for (size_t i = 0; i < rows->column_count; i++) {
        TRY(vec_append(&rows->columns[i], 0, rows->row_count, &table->columns[i], &table->mem, err));
        TRY(vec_keep_appended_strings(&table->columns[i], table->row_count, &table->mem, err));
    }
    table->row_count += rows->row_count;
    return FLETCH_OK;
}

fletch_status join_table_finish(join_table *table, const plan *node, query_env *env, fletch_error *err) {
    for (size_t i = 0; i < table->join->stored.count; i++) TRY(end_column(table, &table->columns[i], &table->mem, err));
    return make_index(table, node, env, err);
}

join_table *join_table_of(builder *b, exec_scope *scope, const plan *node) {
    join_table *table = scope_find(scope, node);
    if (table) return table;
    const plan_join *join = node->join;
    const type **key_types = BLD_NEW(b, const type *, join->key_count);
    for (size_t i = 0; i < join->key_count; i++) key_types[i] = join->terms.items[i].left->type;
    table = BLD_NEW(b, join_table, 1);
    *table = (join_table){join,
                          row_buffer_new(b, pipeline_build(b, scope, node->right), node, join->stored,
                                         join->keeps_order || join->is_asof),
                          {b->env->budget},
                          .index = {row_layout_of(b, key_types, join->key_count)},
                          .filters = BLD_NEW(b, struct key_filter *, join->terms.count)};
    table->spilled = spilled_right_new(b, table);
    bld_own(b, release_arena, &table->mem);
    LIST_PUSH(b, &scope->entries, (struct scope_entry){node, table});
    return table;
}
