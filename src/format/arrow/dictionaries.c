#include "format/arrow/dictionaries.h"

#include <inttypes.h>
#include <stdlib.h>

#include "vector/arrow/dictionary.h"

/* A dictionary from its definition, through its deltas, until it is replaced and no batch uses it. */
typedef struct {
    atomic_size_t user_count;
    arena mem;
    arrow_entries entries;
} version;

/* Fields may share one. */
typedef struct {
    int64_t id;
    const arrow_field *field; /* The first that has it. */
    bool is_wanted, is_defined, is_shared;
    version *current;
} dictionary;

struct dictionaries {
    const arrow_table *table;
    const ipc_input *in;
    dictionary *by_id; /* Sorted. */
    size_t count;
    dictionary **by_index;
    codec_state *codecs;
    arena scratch;
    buf text;
};

static void drop_version(void *opaque) {
    version *v = opaque;
    if (!v || atomic_fetch_sub(&v->user_count, 1) > 1) return;
    arena_release(&v->mem);
    mem_free(v);
}

static void release(void *opaque) {
    dictionaries *d = opaque;
    for (size_t i = 0; i < d->count; i++) drop_version(d->by_id[i].current);
    arena_release(&d->scratch);
    buf_release(&d->text);
}

static fletch_status start_version(dictionary *target, mem_budget *budget, fletch_error *err) {
    drop_version(target->current);
    version *v = target->current = mem_alloc(budget, sizeof *v);
    if (!v) return err_nomem(err);
    *v = (version){1, {budget}};
    return arrow_start_entries(target->field->dictionary, &v->mem, &v->entries, err);
}

static int compare_ids(const void *a, const void *b) {
    int64_t first = ((const dictionary *)a)->id, second = ((const dictionary *)b)->id;
    return (first > second) - (first < second);
}

static int compare_ids_then_places(const void *a, const void *b) {
    int order = compare_ids(a, b);
    return order                                                                                                 ? order
           : ((const dictionary *)a)->field->dictionary_index < ((const dictionary *)b)->field->dictionary_index ? -1
                                                                                                                 : 1;
}

static dictionary *find(const dictionaries *d, int64_t id) {
    return bsearch(&(dictionary){id}, d->by_id, d->count, sizeof *d->by_id, compare_ids);
}

static void want(builder *b, const dictionaries *d, const arrow_field *f) {
    for (size_t i = 0; i < f->child_count; i++) want(b, d, &f->children[i]);
    dictionary *own = f->dictionary ? d->by_index[f->dictionary_index] : NULL;
    if (!own || own->is_wanted) return;
    own->is_wanted = true;
    bld_check(b, start_version(own, b->env->budget, b->err)); /* A batch of NULLs may come before any. */
    want(b, d, own->field->dictionary);
}

dictionaries *dictionaries_new(builder *b, const arrow_table *table, const ipc_input *in, const bool *is_wanted) {
    size_t field_count = table->tree->dictionaries.count;
    dictionaries *d = BLD_NEW(b, dictionaries, 1);
    dictionary *all = BLD_NEW(b, dictionary, field_count);
    *d = (dictionaries){table,
                        in,
                        all,
                        0,
                        BLD_NEW(b, dictionary *, field_count),
                        bld_need(b, codec_state_new(b->mem)),
                        {b->env->budget},
                        {b->env->budget}};
    bld_own(b, release, d);
    for (size_t i = 0; i < field_count; i++)
        all[i] = (dictionary){table->dictionary_ids[i], table->tree->dictionaries.items[i]};
    qsort(all, field_count, sizeof *all, compare_ids_then_places);
    for (size_t i = 0; i < field_count; i++) {
        const arrow_field *f = all[i].field;
        if (d->count == 0 || all[d->count - 1].id != all[i].id) all[d->count++] = all[i];
        dictionary *own = d->by_index[f->dictionary_index] = &all[d->count - 1];
        own->is_shared |= own->field != f;
        if (!type_equal(own->field->type, f->type))
            bld_check(b, ipc_fail(b->err, "fields of different types share dictionary %" PRId64, own->id));
    }
    for (size_t i = 0; i < table->tree->root.child_count; i++)
        if (is_wanted[i]) want(b, d, &table->tree->root.children[i]);
    return d;
}

/* Fills `out` for the fields inside `f`, but not those inside their dictionaries, whose values are flat already. */
static fletch_status borrow_for(const dictionaries *d, const arrow_field *f, arena *mem, arrow_entries *out,
                                fletch_error *err) {
    for (size_t i = 0; i < f->child_count; i++) TRY(borrow_for(d, &f->children[i], mem, out, err));
    version *v = f->dictionary ? d->by_index[f->dictionary_index]->current : NULL;
    if (!v) return FLETCH_OK;
    v->user_count++;
    if (!arena_own(mem, drop_version, v)) return err_nomem(err);
    return arrow_copy_entries(&v->entries, mem, &out[f->dictionary_index], err);
}

static fletch_status borrow(const dictionaries *d, const arrow_field *f, arena *mem, const arrow_entries **out,
                            fletch_error *err) {
    arrow_entries *entries = ARENA_NEW(mem, arrow_entries, d->table->tree->dictionaries.count);
    *out = entries;
    return entries ? borrow_for(d, f, mem, entries, err) : err_nomem(err);
}

fletch_status dictionaries_borrow(const dictionaries *d, arena *mem, const arrow_entries **out, fletch_error *err) {
    *out = NULL;
    return d->count ? borrow(d, &d->table->tree->root, mem, out, err) : FLETCH_OK;
}

static fletch_status find_target(const dictionaries *d, const ipc_frame *frame, dictionary **out, fletch_error *err) {
    int64_t id = flat_integer(frame->message.header, DICTIONARY_BATCH_ID, 8, 0);
    *out = find(d, id);
    return *out ? FLETCH_OK : ipc_fail(err, "no field has dictionary %" PRId64, id);
}

/* Whether its strings can stay where they are in a mapping. Others are converted, or belong to inner dictionaries. */
static bool has_plain_strings(const arrow_field *values) { return values->format.shape == ARROW_STRINGS; }

/* Importing has told only the first of the fields that share a dictionary. */
static fletch_status share_order(const dictionaries *d, const dictionary *target, fletch_error *err) {
    for (size_t i = 0; target->is_shared && i < d->table->tree->dictionaries.count; i++) {
        const arrow_field *f = d->table->tree->dictionaries.items[i];
        if (d->by_index[i] == target && f != target->field && f->dictionary->order)
            TRY(arrow_order_extend(f->dictionary->order, &target->current->entries.values, err));
    }
    return FLETCH_OK;
}

fletch_status dictionaries_update(dictionaries *d, const ipc_frame *frame, fletch_error *err) {
    dictionary *target;
    TRY(find_target(d, frame, &target, err));
    if (!target->is_wanted) return FLETCH_OK;
    const arrow_field *values = target->field->dictionary;
    flat_table header = frame->message.header;
    bool is_replacement = target->is_defined && !flat_integer(header, DICTIONARY_BATCH_IS_DELTA, 1, false);
    if (is_replacement && !d->table->is_stream)
        return ipc_fail(err, "dictionary %" PRId64 " is defined twice", target->id);
    target->is_defined = true;

    arena_reset(&d->scratch);
    ipc_batch body = {d->in, &d->scratch, &d->scratch, d->codecs};
    TRY(borrow(d, values, &d->scratch, &body.dictionaries, err));
    TRY(ipc_open_batch(&body, frame, flat_child(header, DICTIONARY_BATCH_DATA), values, 1, NULL, err));
    if (is_replacement) TRY(start_version(target, d->scratch.budget, err));
    arrow_importer im = {&d->scratch, &d->text, err, d->table->is_big_endian, ipc_load_buffer, &body};
    bool is_lasting =
        d->in->memory.data && frame->is_padded && body.compression == CODEC_NONE && has_plain_strings(values);
    TRY(arrow_add_entries(&im, values, body.columns, is_lasting, &target->current->mem, &target->current->entries));
    return share_order(d, target, err);
}

typedef struct {
    ipc_frame *frame;
    size_t dictionary_index, place;
} pending_block;

/* A field comes before those inside it, which it needs, so the last goes first. Deltas keep their order. */
static int compare_blocks(const void *a, const void *b) {
    const pending_block *first = a, *second = b;
    if (first->dictionary_index != second->dictionary_index)
        return first->dictionary_index > second->dictionary_index ? -1 : 1;
    return first->place < second->place ? -1 : 1;
}

void dictionaries_load_blocks(builder *b, dictionaries *d) {
    flat_vector blocks = d->table->dictionary_blocks;
    pending_block *pending = BLD_NEW(b, pending_block, blocks.count);
    for (size_t i = 0; i < blocks.count; i++) {
        ipc_frame *frame = BLD_NEW(b, ipc_frame, 1);
        dictionary *target;
        bld_check(b, ipc_read_block(d->in, blocks.items + i * sizeof(ipc_block), IPC_DICTIONARY_BATCH, b->mem, frame,
                                    b->err));
        bld_check(b, find_target(d, frame, &target, b->err));
        pending[i] = (pending_block){frame, target->field->dictionary_index, i};
    }
    qsort(pending, blocks.count, sizeof *pending, compare_blocks);
    for (size_t i = 0; i < blocks.count; i++) bld_check(b, dictionaries_update(d, pending[i].frame, b->err));
    arena_release(&d->scratch);
}

static bool has_order(const arrow_field *f) {
    for (size_t i = 0; i < f->child_count; i++)
        if (has_order(&f->children[i])) return true;
    return f->order || (f->dictionary && has_order(f->dictionary));
}

void dictionaries_complete_orders(builder *b, const arrow_table *table, const ipc_input *in) {
    const arrow_tree *tree = table->tree;
    if (!has_order(&tree->root)) return;
    bool *is_wanted = BLD_NEW(b, bool, tree->root.child_count);
    for (size_t i = 0; i < tree->root.child_count; i++) is_wanted[i] = has_order(&tree->root.children[i]);
    dictionaries_load_blocks(b, dictionaries_new(b, table, in, is_wanted));
    for (size_t i = 0; i < tree->dictionaries.count; i++)
        if (tree->dictionaries.items[i]->dictionary->order)
            arrow_order_complete(tree->dictionaries.items[i]->dictionary->order);
}
