/* Finds the duplicates of a table's new keys among its files.
 *
 * Each file, and the rows that are still in chunks, are a run: a section of entries. Runs whose bounds do not meet
 * those of a new one are left alone. The range of hashes is cut into parts, which are checked in parallel: a part's new
 * entries make a hash table, and the old ones that lie in the same buckets are looked up in it. */
#include "base/pool.h"
#include "store/compaction.h"
#include "store/file_scan.h"
#include "store/key_section.h"
#include "store/table_keys.h"

#define MOST_PART_ENTRIES ((size_t)1 << 17)
#define LEAST_PART_ENTRIES ((size_t)1 << 10)
#define MOST_LOOSE_ROWS (1U << 17)
#define PREFETCH_ENTRIES 12
#define SIEVE_BITS ((size_t)1 << 17)

typedef struct {
    const key_section *section;
    bool is_new;
    const segment *file;
    size_t first_loose_id; /* If there is no file: where the ids of its rows start. */
} key_run;

typedef struct {
    builder *b;
    table_edit *edit;
    const constraint *key;
    LIST_OF(key_run) runs;
    key_collector loose;
    LIST_OF(uint64_t) loose_ids;
    unsigned part_bits;
    uint64_t new_count;
    struct part_check *workers;
} key_check;

/* ---- Files that are older than the key ---- */

typedef struct {
    table_edit *edit;
    LIST_OF(size_t) segments;
} rewriting;

static fletch_status rewrite_file(void *context, size_t index, unsigned worker UNUSED, fletch_error *err) {
    const rewriting *job = context;
    segment **slot = &job->edit->table->segments[job->segments.items[index]], *written;
    fletch_status status =
        table_rewrite_segment(job->edit->env, job->edit->table, job->segments.items[index], &written, err);
    shared_release(status == FLETCH_OK ? *slot : written);
    if (status == FLETCH_OK) *slot = written;
    return status;
}

/* A file never changes, so one that lacks a section is written again. */
static void add_missing_sections(builder *b, table_edit *edit, const constraint *key) {
    rewriting job = {edit};
    for (size_t i = 0; i < edit->table->segment_count; i++) {
        const segment *s = edit->table->segments[i];
        if (s->file && !segment_lacks_key_column(s, key) && !key_section_of(b, s, key)) LIST_PUSH(b, &job.segments, i);
    }
    if (job.segments.count == 0) return;
    bld_check(b, pool_for_each(b->env, job.segments.count, rewrite_file, &job, b->err));
    bld_check(b, folder_sync(b->env->folder, b->err));
}

/* ---- Runs ---- */

static void end_loose_run(key_check *check) {
    size_t first_id = check->loose_ids.count - check->loose.row_count;
    if (check->loose.row_count)
        LIST_PUSH(check->b, &check->runs, {key_collector_end(check->b, &check->loose), true, NULL, first_id});
}

static fletch_status add_loose_rows(void *context, const chunk *c, const uint32_t *rows, uint32_t count,
                                    fletch_error *err) {
    key_check *check = context;
    if (check->loose.row_count >= MOST_LOOSE_ROWS) end_loose_run(check);
    for (uint32_t i = 0; i < count; i++) LIST_PUSH(check->b, &check->loose_ids, chunk_id_at(c, rows[i]));
    return key_collector_add(&check->loose, c, rows, count, &check->edit->scratch, err);
}

static void list_runs(key_check *check) {
    builder *b = check->b;
    table_edit *edit = check->edit;
    bool has_new_file = false;
    for (size_t i = 0; i < edit->table->segment_count; i++) {
        const segment *s = edit->table->segments[i];
        const key_section *section = s->file ? key_section_of(b, s, check->key) : NULL;
        if (!section) continue;
        bool is_new = edit->has_new_constraint || s->first_id >= edit->first_new_id;
        LIST_PUSH(b, &check->runs, {section, is_new, s});
        has_new_file |= is_new;
    }
    /* Chunks have been checked against each other, and the old ones against the old files. */
    check->loose = key_collector_new(b, edit->table->definition, check->key);
    bld_check(b, table_visit_chunk_keys(edit, has_new_file, add_loose_rows, check, b->err));
    end_loose_run(check);
}

static void drop_lone_runs(key_check *check) {
    key_run *runs = check->runs.items;
    bool *is_needed = BLD_NEW(check->b, bool, check->runs.count);
    for (size_t i = 0; i < check->runs.count; i++) {
        if (!runs[i].is_new) continue;
        is_needed[i] |= runs[i].section->has_matches;
        for (size_t k = 0; k < check->runs.count; k++)
            if (k != i && key_ranges_meet(runs[i].section->range, runs[k].section->range))
                is_needed[i] = is_needed[k] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < check->runs.count; i++) {
        if (is_needed[i] && runs[i].is_new) check->new_count += runs[i].section->entry_count;
        if (is_needed[i]) runs[kept++] = runs[i];
    }
    check->runs.count = kept;
}

/* ---- Two rows whose entries match ---- */

typedef struct {
    const key_check *check;
    builder *b;
    uint64_t ids[2];
    bool *is_in_key; /* By column. */
    vec *values;     /* Of the row that was read last. */
} comparison;

static fletch_status keep_key(void *context, const chunk *c, fletch_error *err) {
    comparison *job = context;
    const uint32_t *row;
    if (!arena_own(job->b->mem, shared_release, shared_retain(c))) return err_nomem(err);
    TRY(chunk_live_rows(c, job->b->mem, &row, err));
    return key_read_chunk(job->check->edit->table->definition, job->check->key, c, row, 1, job->b->mem, &job->values,
                          err);
}

static fletch_status read_key(void *context, const segment *s, fletch_error *err) {
    const comparison *job = context;
    return segment_visit_chunks(job->b->env, job->check->edit->table->definition, s, job->is_in_key, keep_key, context,
                                err);
}

static void compare_rows(builder *b, void *context) {
    comparison *job = context;
    const table *t = job->check->edit->table;
    const constraint *key = job->check->key;
    job->b = b;
    job->is_in_key = BLD_NEW(b, bool, t->definition->type->field_count);
    for (size_t i = 0; i < key->columns.count; i++) job->is_in_key[key->columns.items[i]] = true;
    const vec *values[2];
    for (size_t i = 0; i < 2; i++) {
        change_set row = {.changes = {.data = (char *)&(row_change){job->ids[i]}, .size = sizeof(row_change)}};
        bld_check(b, table_visit_changed_rows(t, &row, b->env->budget, read_key, job, b->err));
        values[i] = job->values;
    }
    bld_check(b, key_check_distinct(t->definition, key, values[0], values[1], b->mem, b->err));
}

/* ---- One part of the hashes ---- */

typedef struct {
    uint64_t entry;
    const key_run *run; /* NULL if the slot is vacant. */
} key_slot;

typedef struct part_check {
    const key_check *check;
    uint32_t part;
    const key_run *run; /* That is being read. */
    key_slot *slots;
    size_t capacity, count;
    uint64_t new_buckets[KEY_MAX_BUCKETS / 64];
    uint64_t sieve[SIEVE_BITS / 64]; /* By hash. If few entries are new, it spares most old ones the table. */
    buf read;
} part_check;

static uint64_t id_of(const key_check *check, key_slot slot) {
    const segment *s = slot.run->file;
    uint32_t row = key_entry_row(slot.entry);
    return s ? s->first_id + segment_file_id_at(s->file, row) : check->loose_ids.items[slot.run->first_loose_id + row];
}

static bool is_deleted(key_slot slot) {
    return slot.run->file && segment_is_deleted(slot.run->file, key_entry_row(slot.entry));
}

static fletch_status check_match(const key_check *check, key_slot first, key_slot second, fletch_error *err) {
    if (is_deleted(first) || is_deleted(second)) return FLETCH_OK;
    comparison job = {check, .ids = {id_of(check, first), id_of(check, second)}};
    return job.ids[0] == job.ids[1] ? FLETCH_OK : bld_run_in_scratch(check->edit->env, compare_rows, &job, err);
}

static fletch_status reserve_slots(part_check *p, size_t count, fletch_error *err) {
    if (2 * count < p->capacity) return FLETCH_OK;
    size_t capacity = (size_t)next_power_of_two(2 * count + 1);
    key_slot *slots = mem_alloc_zeroed(p->read.budget, capacity * sizeof *slots);
    if (!slots) return err_nomem(err);
    for (const key_slot *old = p->slots; p->count && old < p->slots + p->capacity; old++) {
        if (!old->run) continue;
        size_t at = key_entry_slot(old->entry, capacity - 1);
        while (slots[at].run) at = (at + 1) & (capacity - 1);
        slots[at] = *old;
    }
    mem_free(p->slots);
    p->slots = slots;
    p->capacity = capacity;
    return FLETCH_OK;
}

static fletch_status check_entries(void *context, const uint64_t *entries, size_t count, fletch_error *err) {
    part_check *p = context;
    const key_run *run = p->run;
    unsigned part_bits = p->check->part_bits;
    for (size_t i = 0; i < count; i++) {
        size_t mask = p->capacity - 1, at = key_entry_slot(entries[i], mask);
        if (i + PREFETCH_ENTRIES < count)
            __builtin_prefetch(&p->slots[key_entry_slot(entries[i + PREFETCH_ENTRIES], mask)]);
        if (key_entry_bucket(entries[i], part_bits) != p->part) continue;
        key_slot own = {entries[i], run};
        if (is_deleted(own)) continue;
        for (; p->slots[at].run; at = (at + 1) & mask)
            if (UNLIKELY(key_entries_match(p->slots[at].entry, own.entry)))
                TRY(check_match(p->check, p->slots[at], own, err));
        if (!run->is_new) continue;
        p->slots[at] = own;
        bitmap_set(p->sieve, key_entry_slot(own.entry, SIEVE_BITS - 1));
        bitmap_set(p->new_buckets, key_entry_bucket(own.entry, KEY_MAX_BUCKET_BITS));
        if (UNLIKELY(2 * ++p->count >= p->capacity)) TRY(reserve_slots(p, p->count, err));
    }
    return FLETCH_OK;
}

static fletch_status sift_entries(void *context, const uint64_t *entries, size_t count, fletch_error *err) {
    const part_check *p = context;
    for (size_t i = 0; i < count; i++)
        if (UNLIKELY(bitmap_get(p->sieve, key_entry_slot(entries[i], SIEVE_BITS - 1))))
            TRY(check_entries(context, entries + i, 1, err));
    return FLETCH_OK;
}

static fletch_status check_runs(part_check *p, bool are_new, const uint64_t *buckets, fletch_error *err) {
    uint64_t read_bytes = 0;
    bool sifts = !are_new && p->count < SIEVE_BITS / 8;
    for (p->run = p->check->runs.items; p->run < p->check->runs.items + p->check->runs.count; p->run++)
        if (p->run->is_new == are_new)
            TRY(key_section_visit(p->run->section, p->check->edit->env, buckets, sifts ? sift_entries : check_entries,
                                  p, &p->read, &read_bytes, err));
    return FLETCH_OK;
}

static fletch_status check_part(void *context, size_t part, unsigned worker, fletch_error *err) {
    const key_check *check = context;
    part_check *p = &check->workers[worker];
    TRY(env_check_cancel(check->edit->env, err));
    *p = (part_check){check, (uint32_t)part, .slots = p->slots, .capacity = p->capacity, .read = p->read};
    p->read.budget = check->edit->env->budget;
    if (p->slots) memset(p->slots, 0, p->capacity * sizeof *p->slots);
    TRY(reserve_slots(p, (size_t)(check->new_count >> check->part_bits), err));
    uint64_t buckets[KEY_MAX_BUCKETS / 64] = {0};
    size_t first = (size_t)((uint64_t)part << KEY_MAX_BUCKET_BITS >> check->part_bits);
    for (size_t i = 0; i < MAX((size_t)KEY_MAX_BUCKETS >> check->part_bits, 1); i++) bitmap_set(buckets, first + i);
    TRY(check_runs(p, true, buckets, err));
    return check_runs(p, false, p->new_buckets, err);
}

static void release_workers(void *context) {
    const key_check *check = context;
    for (size_t i = 0; i < check->edit->env->settings.thread_count; i++) {
        mem_free(check->workers[i].slots);
        buf_release(&check->workers[i].read);
    }
}

static void check_key(builder *b, void *context) {
    key_check *check = context;
    check->b = b;
    add_missing_sections(b, check->edit, check->key);
    list_runs(check);
    drop_lone_runs(check);
    if (check->new_count == 0) return;
    size_t thread_count = b->env->settings.thread_count;
    /* A table has at most four slots for each entry. All of them together stay under an eighth of the memory. */
    size_t part_entries = mem_limit_bytes(b->env->budget) / 8 / thread_count / (4 * sizeof(key_slot));
    part_entries = MIN(MIN(part_entries, MOST_PART_ENTRIES), (size_t)(check->new_count / thread_count));
    while (check->new_count >> check->part_bits > MAX(part_entries, LEAST_PART_ENTRIES)) check->part_bits++;
    check->workers = BLD_NEW(b, part_check, thread_count);
    bld_own(b, release_workers, check);
    bld_check(b, pool_for_each(b->env, (size_t)1 << check->part_bits, check_part, check, b->err));
}

fletch_status table_check_key_in_files(table_edit *edit, const constraint *key, fletch_error *err) {
    return bld_run_in_scratch(edit->env, check_key, &(key_check){.edit = edit, .key = key}, err);
}
