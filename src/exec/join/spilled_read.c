/* Joins the parts of a spilled join. Each is a morsel, which its reader splits further or takes in pieces if need be.
 */
#include "exec/join/spilled.h"
#include "exec/operators.h"
#include "plan/walk.h"

#define MAX_DEPTH 8
#define MAX_FORCED_DEPTH 1
#define MAX_FORCED_PIECE_COUNT 3
/* Reading the left rows once for each piece is cheaper than writing both sides again, up to this many. */
#define MAX_PIECES_TO_SPARE_A_SPLIT 3
#define MIN_BYTES_PER_READER (4 * MIB)

/* Both sides of one part, dealt out again. */
typedef struct split {
    struct split *outer;
    arena mem;
    const spilled_join *join;
    spill_split plan;
    spill_parts *left, *right;
    uint64_t right_count;
    size_t next_part;
} split;

/* The rows of one part. A pass takes the left ones past a table of one piece of the right ones. */
typedef struct {
    const spill_run *left, *right;
    const spill_parts *left_parts, *right_parts;
    spill_run sorted; /* The right rows of an ASOF join. */
    size_t piece_bytes;
    size_t loaded_count; /* Of right blocks. */
    bool is_whole, has_passes_left;
    uint64_t *is_matched; /* By left row, if there are several pieces. */
} part;

typedef struct {
    join_table table;
    join_probe probe;
    size_t next_block;
    uint64_t first_row, next_first_row; /* In the part, of the left block at hand and of the next. */
    batch input;
    bool has_more;
    uint64_t next_right_row;
} pass;

typedef struct {
    spilled_join *shared;
    evaluator *eval;
    query_env *env;
    size_t share;
    split *splits; /* The innermost. */
    arena part_mem, block_mem;
    part part;
    pass pass;
    stream_op op;
} part_reader;

static void end_pass(part_reader *r) {
    arena_release(&r->pass.table.mem);
    r->pass = (pass){0};
    spill_hold(r->shared->left->store, &r->share, 0);
}

static void end_part(part_reader *r) {
    end_pass(r);
    arena_release(&r->part_mem);
    buf_release(&r->part.sorted.blocks);
    r->part = (part){0};
}

static void end_split(part_reader *r) {
    split *ended = r->splits;
    r->splits = ended->outer;
    arena_release(&ended->mem);
    mem_free(ended);
}

static void end_morsel(part_reader *r) {
    end_part(r);
    while (r->splits) end_split(r);
}

static void close_reader(void *r) {
    end_morsel(r);
    arena_release(&((part_reader *)r)->block_mem);
}

/* About what a table of such right rows takes: views in place of the sizes of strings, and the index. */
static uint64_t table_bytes(const spilled_join *j, uint64_t row_count, uint64_t size_bytes) {
    const spill_parts *right = j->right->parts;
    size_t row_bytes = j->right->index_row_bytes;
    for (size_t i = 0; i < right->columns.count; i++) row_bytes += right->types[i]->layout == LAYOUT_STR ? 12 : 0;
    return size_bytes + row_count * row_bytes;
}

static void plan_split(builder *b, void *context) {
    split *s = context;
    spill_store *store = spill_store_new(b, s->join->whole);
    s->left = spill_parts_new(b, store, s->plan, s->join->left->columns);
    s->right = spill_parts_new(b, store, s->plan, s->join->right->parts->columns);
}

static fletch_status split_part(part_reader *r, size_t piece_count, fletch_error *err) {
    const part *p = &r->part;
    split *s = mem_alloc_zeroed(r->env->budget, sizeof *s);
    if (!s) return err_nomem(err);
    const spill_split *last = &p->right_parts->split;
    spill_split deeper = {last->keys, MIN(2 * piece_count, spill_part_count(r->env)), last->depth + 1};
    *s = (split){r->splits, {r->env->budget}, r->shared, deeper, .right_count = p->right->row_count};
    r->splits = s;
    TRY(bld_run(&s->mem, r->env, plan_split, s, err));
    batch rows;
    for (size_t i = 0; i < spill_run_length(p->right); i++) {
        arena_reset(&r->block_mem);
        TRY(spill_parts_read(p->right_parts, p->right, i, &r->block_mem, &rows, err));
        TRY(spilled_add_right(r->shared->right->join, s->right, 0, &rows, &r->block_mem, err));
    }
    TRY(spill_parts_flush(s->right, 0, err));
    for (size_t i = 0; i < spill_run_length(p->left); i++) {
        arena_reset(&r->block_mem);
        TRY(spill_parts_read(p->left_parts, p->left, i, &r->block_mem, &rows, err));
        TRY(spilled_add_left(r->shared, s->left, 0, &rows, &r->block_mem, err));
    }
    return spill_parts_flush(s->left, 0, err);
}

typedef struct {
    part_reader *reader;
    pipeline *sorted;
    lane *lane;
    buf room;
} asof_sort;

static void plan_asof_sort(builder *b, void *context) {
    asof_sort *sort = context;
    const part *p = &sort->reader->part;
    const plan_join *join = sort->reader->shared->right->join;
    expr_list columns = p->right_parts->columns, keys = {0};
    size_t compared = join->terms.items[join->key_count].stored;
    LIST_PUSH(b, &keys, expr_column(b, (uint32_t)compared, columns.items[compared]->type, SLICE("compared")));
    LIST_PUSH(b, &keys, columns.items[columns.count - 1]);
    sort->sorted =
        spilled_sort(b, sort->reader->shared->whole, spill_run_pipeline(b, p->right_parts, p->right), columns, keys, 0);
}

static fletch_status write_sorted(asof_sort *sort, arena *mem, fletch_error *err) {
    part_reader *r = sort->reader;
    TRY(bld_run(mem, r->env, plan_asof_sort, sort, err));
    TRY(pipeline_prepare(sort->sorted, err));
    TRY(lane_open(sort->sorted, &sort->lane, err));
    for (;;) {
        morsel_id morsel = {0};
        claim_outcome outcome;
        TRY(lane_claim(sort->lane, UINT32_MAX, &morsel, &outcome, err));
        if (outcome != CLAIM_GRANTED) return FLETCH_OK;
        for (bool is_done = false; !is_done;) {
            batch rows;
            spill_block block;
            TRY(lane_next(sort->lane, &rows, &is_done, err));
            if (rows.row_count == 0) continue;
            arena_reset(&r->block_mem);
            TRY(spill_write_batch(r->part.right_parts->store, &rows, &sort->room, &r->block_mem, &block, err));
            TRY(spill_run_add(&r->part.sorted, block, err));
        }
    }
}

/* By the inequality and then by place: ties fall as in memory, and the first piece that has a match has the nearest. */
static fletch_status sort_right(part_reader *r, fletch_error *err) {
    arena mem = {r->env->budget};
    asof_sort sort = {r, .room = {r->env->budget}};
    r->part.sorted.blocks.budget = r->env->budget;
    fletch_status status = write_sorted(&sort, &mem, err);
    lane_close(sort.lane);
    buf_release(&sort.room);
    arena_release(&mem);
    r->part.right = &r->part.sorted;
    return status;
}

static fletch_status begin_part(part_reader *r, const spill_parts *left, const spill_parts *right, size_t index,
                                fletch_error *err) {
    const plan_join *join = r->shared->right->join;
    end_part(r);
    part *p = &r->part;
    *p = (part){spill_parts_run(left, index), spill_parts_run(right, join->key_count ? index : 0), left, right};
    if (!(p->left->row_count && (p->right->row_count || join_keeps_left(join->kind))) &&
        !(p->right->row_count && join_keeps_right(join->kind)))
        return FLETCH_OK;

    bool is_forced = r->env->settings.forces_spill;
    uint64_t size_bytes = table_bytes(r->shared, p->right->row_count, p->right->size_bytes);
    p->piece_bytes = spill_allowance_bytes(r->shared->left->store) / r->shared->scan.worker_limit;
    if (is_forced) p->piece_bytes = (size_t)MIN(p->piece_bytes, size_bytes / MAX_FORCED_PIECE_COUNT + 1);
    size_t piece_count = (size_t)(size_bytes / p->piece_bytes) + 1;
    /* If a split has left most rows together, they have one key. */
    bool may_split = join->key_count && spill_run_length(p->right) > 1 &&
                     right->split.depth < (is_forced ? MAX_FORCED_DEPTH : MAX_DEPTH) &&
                     !(r->splits && p->right->row_count > r->splits->right_count / 4 * 3);
    if (may_split && (is_forced || piece_count > MAX_PIECES_TO_SPARE_A_SPLIT)) return split_part(r, piece_count, err);

    if (join->is_asof && p->right->row_count) TRY(sort_right(r, err));
    p->has_passes_left = true;
    if ((p->is_whole = piece_count == 1 || spill_run_length(p->right) <= 1)) return FLETCH_OK;
    p->piece_bytes = (size_t)(size_bytes / piece_count);
    p->is_matched = ARENA_NEW(&r->part_mem, uint64_t, (size_t)(p->left->row_count / 64 + 1));
    return p->is_matched ? FLETCH_OK : err_nomem(err);
}

/* Chooses the blocks of the next piece, and returns their count of rows. */
static uint64_t take_piece(part_reader *r, size_t *first, size_t *end) {
    part *p = &r->part;
    const plan_join *join = r->shared->right->join;
    bool goes_back = join->is_asof && join->terms.items[join->key_count].op & COMPARE_GREATER;
    size_t length = spill_run_length(p->right), start = p->loaded_count;
    uint64_t row_count = 0, size_bytes = 0;
    while (p->loaded_count < length &&
           (p->is_whole || table_bytes(r->shared, row_count, size_bytes) <= p->piece_bytes)) {
        spill_block block = spill_run_block(p->right, goes_back ? length - 1 - p->loaded_count : p->loaded_count);
        row_count += block.row_count;
        size_bytes += block.size_bytes;
        p->loaded_count++;
    }
    *first = goes_back ? length - p->loaded_count : start;
    *end = *first + (p->loaded_count - start);
    spill_hold(r->shared->left->store, &r->share, (size_t)table_bytes(r->shared, row_count, size_bytes));
    return row_count;
}

/* After the last piece, a pass with an empty table gives what the join has for the left rows that found no match. */
static fletch_status begin_pass(part_reader *r, fletch_error *err) {
    const spilled_join *j = r->shared;
    part *p = &r->part;
    size_t first, end;
    uint64_t row_count = take_piece(r, &first, &end);
    const plan *node = p->is_whole || row_count == 0 ? j->whole : j->partial;
    p->has_passes_left =
        node == j->partial && (p->loaded_count < spill_run_length(p->right) || join_keeps_left(j->whole->join->kind));
    join_table *table = &r->pass.table;
    *table = (join_table){node->join, .mem = {r->env->budget}, .index = {*p->right_parts->split.keys}};
    TRY(join_table_reserve(table, row_count, err));
    for (size_t i = first; i < end; i++) {
        batch rows;
        arena_reset(&r->block_mem);
        TRY(spill_parts_read(p->right_parts, p->right, i, &r->block_mem, &rows, err));
        TRY(join_table_append(table, &rows, err));
    }
    TRY(join_table_finish(table, node, r->env, err));
    table->has_rows = true;
    table->has_null_key = j->right->has_null_key;
    r->op = (stream_op){probe_process, node, &r->pass.probe};
    r->pass.probe = (join_probe){node, table, j->left->columns.count + 1, j->is_checked};
    if (!join_gives_right_at_end(node->join->kind)) return FLETCH_OK;
    r->pass.probe.is_matched = ARENA_NEW(&table->mem, _Atomic uint8_t, table->row_count);
    return r->pass.probe.is_matched ? FLETCH_OK : err_nomem(err);
}

/* Whether a left row's first match settles it. */
static bool needs_one_match(const plan_join *join) { return join->is_asof || !join_gives_right(join->kind); }

static fletch_status read_left(part_reader *r, fletch_error *err) {
    const part *p = &r->part;
    pass *here = &r->pass;
    batch rows;
    arena_reset(&r->block_mem);
    TRY(spill_parts_read(p->left_parts, p->left, here->next_block++, &r->block_mem, &rows, err));
    here->first_row = here->next_first_row;
    here->next_first_row += rows.row_count;
    uint32_t *numbers = arena_alloc_padded(&r->block_mem, (rows.row_count + 64) * sizeof *numbers), count = 0;
    vec *columns = ARENA_NEW(&r->block_mem, vec, rows.column_count + 1);
    if (!numbers || !columns) return err_nomem(err);
    bool skips_matched = !p->is_whole && (r->op.node == r->shared->whole || needs_one_match(r->op.node->join));
    for (uint32_t row = 0; row < rows.row_count; row++) {
        numbers[count] = row;
        count += !skips_matched || !bitmap_get(p->is_matched, (size_t)(here->first_row + row));
    }
    for (size_t i = 0; i < rows.column_count; i++) {
        columns[i] = rows.columns[i];
        if (count && count < rows.row_count)
            TRY(vec_take(&columns[i], numbers, count, &r->block_mem, &columns[i], err));
    }
    columns[rows.column_count] = (vec){type_of(TYPE_UINTEGER), .count = count, .data = numbers};
    here->input = (batch){count, rows.column_count + 1, columns};
    return FLETCH_OK;
}

static void drop_numbers(batch *rows) {
    rows->columns++;
    rows->column_count--;
}

/* Notes the matches that one piece gave, and makes them rows of the whole join. */
static fletch_status settle_matches(part_reader *r, batch *out, fletch_error *err) {
    join_kind kind = r->shared->whole->join->kind;
    for (uint32_t row = 0; row < out->row_count; row++) {
        size_t number = (size_t)(r->pass.first_row + VEC_AT(out->columns, uint32_t, row));
        if (kind == JOIN_SINGLE && bitmap_get(r->part.is_matched, number)) return join_fail_second_match(err);
        bitmap_set(r->part.is_matched, number);
    }
    if (kind == JOIN_ANTI) out->row_count = 0;
    if (kind != JOIN_MARK) {
        drop_numbers(out);
        return FLETCH_OK;
    }
    memmove(out->columns, out->columns + 1, (out->column_count - 1) * sizeof(vec));
    return spill_flags(r->eval, out, NULL, 0, &out->columns[out->column_count - 1], err);
}

static fletch_status step_pass(part_reader *r, batch *out, fletch_error *err) {
    pass *here = &r->pass;
    bool is_partial = r->op.node == r->shared->partial;
    if (here->has_more || here->next_block < spill_run_length(r->part.left)) {
        if (!here->has_more) TRY(read_left(r, err));
        if (here->input.row_count) TRY(probe_process(&r->op, r->eval, &here->input, out, &here->has_more, err));
        return is_partial && out->row_count ? settle_matches(r, out, err) : FLETCH_OK;
    }
    if (here->probe.is_matched && here->next_right_row < here->table.row_count) {
        TRY(join_right_rows(&here->probe, r->eval, &here->next_right_row, here->table.row_count, out, err));
        if (is_partial) drop_numbers(out);
        return FLETCH_OK;
    }
    end_pass(r);
    return FLETCH_OK;
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    part_reader *r = (part_reader *)opaque;
    *out = (batch){0};
    *is_done = false;
    if (r->pass.probe.node) return step_pass(r, out, err);
    if (r->part.has_passes_left) return begin_pass(r, err);
    end_part(r);
    while (r->splits && r->splits->next_part == r->splits->plan.part_count) end_split(r);
    if ((*is_done = !r->splits)) return FLETCH_OK;
    return begin_part(r, r->splits->left, r->splits->right, r->splits->next_part++, err);
}

static fletch_status claim(scan_reader *opaque, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err) {
    part_reader *r = (part_reader *)opaque;
    spilled_join *j = r->shared;
    end_morsel(r);
    *outcome = claim_numbered(&j->next_morsel, j->left->split.part_count, morsel);
    return *outcome == CLAIM_GRANTED ? begin_part(r, j->left, j->right->parts, morsel->index, err) : FLETCH_OK;
}

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err) {
    part_reader *r = ARENA_NEW(&ev->lasting, part_reader, 1);
    if (!r) return err_nomem(err);
    *r = (part_reader){(spilled_join *)s, ev, ev->env, .part_mem = {ev->env->budget}, .block_mem = {ev->env->budget}};
    *out = (scan_reader *)r;
    return arena_own(&ev->lasting, close_reader, r) ? FLETCH_OK : err_nomem(err);
}

pipeline *spilled_join_pipeline(builder *b, spilled_join *join, bool is_timed) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    size_t fitting_count = spill_allowance_bytes(join->left->store) / MIN_BYTES_PER_READER + 1;
    join->scan.worker_limit = MIN(MIN(join->left->split.part_count, b->env->settings.thread_count), fitting_count);
    return pipeline_new(b, NULL, &class, &join->scan, is_timed);
}
