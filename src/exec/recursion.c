/* A recursive query. A round runs only when the rows of the one before have been read, so a LIMIT can end a query that
 * would not end by itself. Each round builds its pipelines anew, but for the tables that are the same in all. */
#include "exec/join/join_table.h"
#include "exec/operators.h"
#include "exec/row_buffer.h"
#include "function/key_set.h"
#include "plan/walk.h"

typedef struct {
    scan scan;
    const plan *node;
    const exec_scope *scope;
    atomic_uint next_morsel;
    arena rounds[2]; /* Of the last round, and of the one that it read. */
    uint64_t round_count;
    row_buffer *rows;
    size_t next_batch;
    arena seen_mem, keys_mem;
    key_set seen;
    size_t seen_count;
} recursion;

typedef struct {
    recursion *shared;
    evaluator *eval;
} recursion_reader;

static void build_round(builder *b, void *context) {
    recursion *r = context;
    exec_scope *scope = BLD_NEW(b, exec_scope, 1);
    *scope = (exec_scope){r->scope, r->scope->is_timed};
    LIST_PUSH(b, &scope->entries, (struct scope_entry){r->node->shared, r->rows});
    r->rows =
        row_buffer_of_plan(b, scope, r->node->branches.items[r->round_count > 0].root, r->node->shared->keeps_order);
}

static fletch_status make_room(recursion *r, size_t extra_count, fletch_error *err) {
    key_set old = r->seen;
    if (old.entries && 2 * (r->seen_count + extra_count) <= old.mask) return FLETCH_OK;
    arena old_mem = r->seen_mem;
    r->seen_mem = (arena){old_mem.budget};
    bool has_memory = key_set_init(&r->seen, r->seen_count + extra_count, &r->seen_mem);
    for (size_t i = 0; has_memory && old.entries && i <= old.mask; i++)
        if (old.entries[i].head != KEY_SET_VACANT) key_set_add(&r->seen, &old.entries[i]);
    arena_release(&old_mem);
    return has_memory ? FLETCH_OK : err_nomem(err);
}

static fletch_status drop_repeats(recursion *r, evaluator *ev, size_t index, arena *mem, fletch_error *err) {
    arena_reset(&ev->scratch);
    batch read, *rows = &read;
    TRY(row_buffer_read(r->rows, index, &ev->scratch, rows, err));
    vec *keys;
    uint32_t count = 0, *kept = arena_alloc(&ev->scratch, rows->row_count * sizeof *kept);
    if (!kept) return err_nomem(err);
    TRY(eval_flat(ev, r->node->exprs.items, 1, rows, NULL, rows->row_count, &keys, err));
    TRY(make_room(r, rows->row_count, err));
    for (uint32_t row = 0; row < rows->row_count; row++) {
        str *entry = key_set_entry(&r->seen, &VEC_DATA(keys, str)[row]);
        if (entry->head != KEY_SET_VACANT) continue;
        *entry = VEC_DATA(keys, str)[row];
        if (!str_keep(entry, &r->keys_mem)) return err_nomem(err);
        kept[count++] = row;
    }
    r->seen_count += count;
    return row_buffer_narrow(r->rows, index, rows, kept, count, mem, &ev->scratch, err);
}

static fletch_status run_round(recursion *r, evaluator *ev, fletch_error *err) {
    arena *mem = &r->rounds[r->round_count % 2];
    arena_reset(mem);
    TRY(bld_run(mem, ev->env, build_round, r, err));
    r->round_count++;
    r->next_batch = 0;
    TRY(row_buffer_fill(r->rows, err));
    for (size_t i = 0; r->node->exprs.count && i < r->rows->batch_count; i++) TRY(drop_repeats(r, ev, i, mem, err));
    return FLETCH_OK;
}

DEFINE_OPEN_READER(recursion_reader)

static fletch_status claim(scan_reader *reader, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err UNUSED) {
    *outcome = claim_numbered(&((recursion_reader *)reader)->shared->next_morsel, 1, morsel);
    return FLETCH_OK;
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    const recursion_reader *reader = (recursion_reader *)opaque;
    recursion *r = reader->shared;
    if (!r->rows || r->next_batch == r->rows->batch_count) TRY(run_round(r, reader->eval, err));
    if ((*is_done = r->rows->row_count == 0)) return FLETCH_OK;
    return row_buffer_read(r->rows, r->next_batch++, &reader->eval->scratch, out, err);
}

static void release(void *context) {
    recursion *r = context;
    arena_release(&r->rounds[(r->round_count + 1) % 2]);
    arena_release(&r->rounds[r->round_count % 2]);
    arena_release(&r->seen_mem);
    arena_release(&r->keys_mem);
}

/* Puts in the scope what the rounds can share. */
static void keep_tables(builder *b, exec_scope *scope, plan *node) {
    bool keeps_right = node->join && !plan_is_changing(b, node->right);
    if (keeps_right) join_table_of(b, scope, node);
    for (size_t i = 0; i < plan_child_count(node) - keeps_right; i++) keep_tables(b, scope, *plan_child(node, i));
    if (node->kind != PLAN_SHARED || !node->shared->root) return;
    if (plan_is_changing(b, node->shared->root))
        keep_tables(b, scope, node->shared->root);
    else
        shared_buffer_of(b, scope, node->shared);
}

pipeline *recursion_pipeline(builder *b, exec_scope *scope, const plan *node) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    keep_tables(b, scope, (plan *)node);
    mem_budget *budget = b->env->budget;
    recursion *r = BLD_NEW(b, recursion, 1);
    *r = (recursion){{1}, node, scope, .rounds = {{budget}, {budget}}, .seen_mem = {budget}, .keys_mem = {budget}};
    bld_own(b, release, r);
    pipeline *p = pipeline_new(b, node, &class, &r->scan, scope->is_timed);
    p->reads_tables = p->only_relays = true;
    return p;
}
