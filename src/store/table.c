/* Versions of a table, and appending to one. */
#include "store/table_internal.h"

static void release_segment_members(void *self) {
    segment *s = self;
    for (size_t i = 0; i < s->chunk_count; i++) shared_release(s->chunks[i]);
}

static segment *segment_new(mem_budget *budget) { return shared_new(budget, sizeof(segment), release_segment_members); }

static void release_table_members(void *self) {
    table *t = self;
    for (size_t i = 0; i < t->segment_count; i++) shared_release(t->segments[i]);
    for (size_t i = 0; i < t->definition->constraints.count; i++) shared_release(t->indexes[i]);
    mem_free(t->segments);
    shared_release((void *)t->definition);
}

bool table_find_row(const table *t, uint64_t id, row_place *out) {
    *out = (row_place){0};
    if (t->segment_count == 0) return false;
    for (size_t count = t->segment_count; count > 1; count -= count / 2)
        if (t->segments[out->segment + count / 2]->chunks[0]->first_id <= id) out->segment += count / 2;
    const segment *s = t->segments[out->segment];
    for (size_t count = s->chunk_count; count > 1; count -= count / 2)
        if (s->chunks[out->chunk + count / 2]->first_id <= id) out->chunk += count / 2;
    const chunk *c = s->chunks[out->chunk];
    out->row = chunk_seek(c, id);
    return out->row < c->row_count && chunk_id_at(c, out->row) == id && !bitmap_get(c->deleted, out->row);
}

static fletch_status reserve_segments(table_edit *edit, size_t count, fletch_error *err) {
    table *t = edit->table;
    if (count <= t->segment_capacity) return FLETCH_OK;
    size_t capacity = MAX(count, 2 * t->segment_capacity);
    segment **moved =
        mem_resize(edit->env->budget, t->segments, t->segment_count * sizeof(segment *), capacity * sizeof(segment *));
    if (!moved) return err_nomem(err);
    t->segments = moved;
    t->segment_capacity = capacity;
    return FLETCH_OK;
}

fletch_status table_edit_empty(table_edit *edit, const definition *d, fletch_error *err) {
    edit->scratch.budget = edit->env->budget;
    edit->table =
        shared_new(edit->env->budget, sizeof(table) + d->constraints.count * sizeof(void *), release_table_members);
    if (!edit->table) return err_nomem(err);
    edit->table->definition = shared_retain(d);
    return FLETCH_OK;
}

static fletch_status share_rows(table_edit *edit, const table *from, const definition *d, fletch_error *err) {
    TRY(table_edit_empty(edit, d, err));
    TRY(reserve_segments(edit, from->segment_count, err));
    table *t = edit->table;
    t->row_count = from->row_count;
    t->next_id = from->next_id;
    t->segment_count = from->segment_count;
    for (size_t i = 0; i < t->segment_count; i++) t->segments[i] = shared_retain(from->segments[i]);
    return FLETCH_OK;
}

fletch_status table_edit_version(table_edit *edit, const table *from, fletch_error *err) {
    TRY(share_rows(edit, from, from->definition, err));
    for (size_t i = 0; i < from->definition->constraints.count; i++)
        edit->table->indexes[i] = key_index_share(from->indexes[i]);
    return FLETCH_OK;
}

/* The old index that serves a key of the new definition too, or NULL. */
static struct key_index *matching_index(const table *from, const constraint *key, const ptrdiff_t *sources) {
    for (size_t i = 0; constraint_is_key(key) && i < from->definition->constraints.count; i++) {
        const constraint *old = &from->definition->constraints.items[i];
        bool is_same = from->indexes[i] && old->columns.count == key->columns.count;
        for (size_t k = 0; is_same && k < key->columns.count; k++)
            is_same = sources[key->columns.items[k]] == (ptrdiff_t)old->columns.items[k];
        if (is_same) return from->indexes[i];
    }
    return NULL;
}

fletch_status table_edit_reshaped(table_edit *edit, const table *from, const definition *d, const ptrdiff_t *sources,
                                  fletch_error *err) {
    TRY(share_rows(edit, from, d, err));
    for (size_t i = 0; i < d->constraints.count; i++)
        edit->table->indexes[i] = key_index_share(matching_index(from, &d->constraints.items[i], sources));
    for (size_t i = 0; i < from->segment_count; i++) {
        segment *s = table_own_segment(edit, i);
        if (!s) return err_nomem(err);
        for (size_t k = 0; k < s->chunk_count; k++) {
            chunk *reshaped = chunk_reshape(s->chunks[k], sources, d->type->field_count, edit->env->budget);
            if (!reshaped) return err_nomem(err);
            shared_release(s->chunks[k]);
            s->chunks[k] = reshaped;
        }
    }
    return FLETCH_OK;
}

void table_edit_release(void *context) {
    table_edit *edit = context;
    shared_release(edit->table);
    arena_release(&edit->scratch);
    edit->table = NULL;
}

segment *table_own_segment(table_edit *edit, size_t index) {
    segment *old = edit->table->segments[index];
    if (shared_is_private(old)) return old;
    segment *s = segment_new(edit->env->budget);
    if (!s) return NULL;
    s->chunk_count = old->chunk_count;
    for (size_t i = 0; i < s->chunk_count; i++) s->chunks[i] = shared_retain(old->chunks[i]);
    shared_release(old);
    return edit->table->segments[index] = s;
}

chunk *segment_own_chunk(segment *s, size_t index, mem_budget *budget) {
    if (shared_is_private(s->chunks[index])) return s->chunks[index];
    chunk *c = chunk_clone(s->chunks[index], budget);
    if (!c) return NULL;
    shared_release(s->chunks[index]);
    return s->chunks[index] = c;
}

/* Where a new last chunk goes. It swallows those before it that are not much larger, as a carry does in counting. */
static size_t merge_start(const segment *s, uint32_t row_count) {
    size_t start = s->chunk_count;
    for (; start > 0; start--) {
        uint32_t earlier_count = s->chunks[start - 1]->live_count;
        if (earlier_count >= 2 * row_count || earlier_count + row_count > CHUNK_ROWS) break;
        row_count += earlier_count;
    }
    return start;
}

/* Puts `c` at `start` of a private segment, merged with the chunks from there on. */
static fletch_status place_chunk(table_edit *edit, segment *s, size_t start, const chunk *c, bool must_compact,
                                 fletch_error *err) {
    size_t earlier_count = s->chunk_count - start;
    chunk *parts[SEGMENT_CHUNKS + 1], *placed;
    if (earlier_count || must_compact) {
        memcpy(parts, s->chunks + start, earlier_count * sizeof(chunk *));
        parts[earlier_count] = (chunk *)c;
        arena_reset(&edit->scratch);
        TRY(chunk_merge(parts, earlier_count + 1, edit->table->definition->type, &edit->scratch, &placed, err));
    } else {
        placed = shared_retain(c);
    }
    while (s->chunk_count > start) shared_release(s->chunks[--s->chunk_count]);
    s->chunks[s->chunk_count++] = placed;
    return FLETCH_OK;
}

fletch_status table_push_chunk(table_edit *edit, const chunk *c, fletch_error *err) {
    table *t = edit->table;
    size_t start = t->segment_count ? merge_start(t->segments[t->segment_count - 1], c->live_count) : SEGMENT_CHUNKS;
    if (start == SEGMENT_CHUNKS) {
        TRY(reserve_segments(edit, t->segment_count + 1, err));
        if (!(t->segments[t->segment_count] = segment_new(edit->env->budget))) return err_nomem(err);
        t->segment_count++;
        start = 0;
    }
    segment *last = table_own_segment(edit, t->segment_count - 1);
    if (!last) return err_nomem(err);
    t->row_count += c->live_count;
    return place_chunk(edit, last, start, c, false, err);
}

fletch_status table_append(table_edit *edit, const chunk *c, fletch_error *err) {
    chunk *numbered = chunk_clone(c, edit->env->budget);
    if (!numbered) return err_nomem(err);
    shared_release(numbered->ids);
    numbered->ids = NULL;
    numbered->first_id = edit->table->next_id;
    edit->table->next_id += c->row_count;
    fletch_status status = table_push_chunk(edit, numbered, err);
    if (status == FLETCH_OK) status = table_add_keys(edit, numbered, err);
    shared_release(numbered);
    return status;
}

static fletch_status refill_segment(table_edit *edit, const segment *old, segment *s, fletch_error *err) {
    for (size_t i = 0; i < old->chunk_count; i++) {
        const chunk *c = old->chunks[i];
        if (c->live_count)
            TRY(place_chunk(edit, s, merge_start(s, c->live_count), c, 2 * c->live_count < c->row_count, err));
    }
    return FLETCH_OK;
}

fletch_status table_tidy_segment(table_edit *edit, size_t index, fletch_error *err) {
    segment **slot = &edit->table->segments[index], *s = segment_new(edit->env->budget);
    if (!s) return err_nomem(err);
    fletch_status status = refill_segment(edit, *slot, s, err);
    shared_release(*slot);
    *slot = s->chunk_count ? s : NULL;
    if (!*slot) shared_release(s);
    return status;
}

static fletch_status push_rows_since(table_edit *edit, const chunk *c, uint64_t first_id, fletch_error *err) {
    chunk *newer = chunk_clone(c, edit->env->budget);
    if (!newer) return err_nomem(err);
    for (uint32_t row = 0, end = chunk_seek(c, first_id); row < end; row++)
        if (!bitmap_get(c->deleted, row)) chunk_delete_row(newer, row);
    fletch_status status = newer->live_count ? table_push_chunk(edit, newer, err) : FLETCH_OK;
    shared_release(newer);
    return status;
}

fletch_status table_edit_rows_since(table_edit *edit, const table *from, uint64_t first_id, fletch_error *err) {
    TRY(table_edit_empty(edit, from->definition, err));
    row_place at;
    table_find_row(from, first_id, &at);
    for (; at.segment < from->segment_count; at = (row_place){at.segment + 1})
        for (; at.chunk < from->segments[at.segment]->chunk_count; at.chunk++)
            TRY(push_rows_since(edit, table_chunk_at(from, at), first_id, err));
    return FLETCH_OK;
}
