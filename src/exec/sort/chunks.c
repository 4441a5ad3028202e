/* Where a sorter's rows lie: in chunks of memory or in blocks on disk, by worker and range. */
#include "base/random.h"
#include "exec/sort/internal.h"

#define MIN_CHUNK_BYTES KIB
#define MAX_CHUNK_BYTES (16 * KIB)
#define BLOCK_BYTES (256 * KIB)

const row_layout *sorter_shape(const sorter *s) { return &s->shape; }

fletch_status sorter_gather(const sorter *s, size_t column, char *const *rows, uint32_t count, arena *mem, vec *out,
                            fletch_error *err) {
    return row_gather(&s->shape, column, rows, count, mem, out, err);
}

/* The chunks that are not full take up no more than a quarter of a worker's share. */
size_t sorter_fan_out(sorter *s) {
    size_t open_bytes = spill_allowance_bytes(s->store) / s->worker_count / 4;
    if (!s->chunk_bytes)
        s->chunk_bytes = MIN(MAX(open_bytes / MAX_FAN_OUT / 64 * 64, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);
    size_t most = MAX_FAN_OUT * s->env->settings.batch_rows / DEFAULT_BATCH_ROWS;
    return MAX(MIN(open_bytes / MAX(s->chunk_bytes, 4 * s->shape.size_bytes), most), 8);
}

static void drop_ranges(sort_worker *w) {
    for (size_t i = 0; i < w->range_count; i++) buf_release(&w->ranges[i].spilled.blocks);
    mem_free(w->ranges);
    w->ranges = NULL;
    w->range_count = 0;
}

fletch_status worker_use_splitters(sort_worker *w, const splitters *by, fletch_error *err) {
    drop_ranges(w);
    size_t count = by ? splitters_range_count(by) : 1;
    w->ranges = mem_alloc_zeroed(w->mem.budget, count * (sizeof *w->ranges + sizeof *w->rooms));
    if (!w->ranges) return err_nomem(err);
    w->rooms = (chunk_room *)(w->ranges + count);
    w->range_count = count;
    w->splitters = by;
    for (size_t i = 0; i < count; i++) w->ranges[i].spilled.blocks.budget = w->mem.budget;
    return FLETCH_OK;
}

void worker_release(sort_worker *w) {
    drop_ranges(w);
    arena_release(&w->mem);
    buf_release(&w->tickets);
    mem_free(w->partition_bounds);
}

static void close_chunk(sort_worker *w, size_t index) {
    sort_range *range = &w->ranges[index];
    chunk_room *room = &w->rooms[index];
    if (!room->next) return;
    range->chunks->row_count = (uint32_t)((size_t)(room->next - range->chunks->rows) / w->shared->shape.size_bytes);
    range->row_count += range->chunks->row_count;
    range->size_bytes -= (size_t)(room->end - room->next);
    *room = (chunk_room){0};
}

static NO_INLINE bool open_chunk(sort_worker *w, size_t index, size_t needed_bytes) {
    size_t size_bytes = w->shared->chunk_bytes;
    sort_chunk *chunk = w->free_chunks;
    close_chunk(w, index);
    if (chunk && needed_bytes <= size_bytes) {
        w->free_chunks = chunk->next;
    } else {
        size_bytes = MAX(size_bytes, needed_bytes);
        if (!(chunk = arena_alloc(&w->mem, sizeof *chunk + size_bytes))) return false;
    }
    chunk->next = w->ranges[index].chunks;
    w->ranges[index].chunks = chunk;
    w->ranges[index].size_bytes += size_bytes;
    w->rooms[index] = (chunk_room){chunk->rows, chunk->rows + size_bytes};
    return true;
}

ALWAYS_INLINE size_t text_bytes_of(const char *row, size_t string_count) {
    size_t size_bytes = 0;
    for (const str *s = (const str *)row; s < (const str *)row + string_count; s++)
        size_bytes += s->size > STR_INLINE_BYTES ? s->size : 0;
    return size_bytes;
}

ALWAYS_INLINE bool copy_rows(sort_worker *w, char *const *rows, const uint32_t *ranges, uint32_t count,
                             size_t row_bytes, size_t string_count) {
    chunk_room *rooms = w->rooms;
    for (uint32_t i = 0; i < count; i++) {
        chunk_room *room = &rooms[ranges[i]];
        size_t needed_bytes = row_bytes + text_bytes_of(rows[i], string_count);
        if (UNLIKELY((size_t)(room->end - room->next) < needed_bytes) && !open_chunk(w, ranges[i], needed_bytes))
            return false;
        char *copy = room->next;
        room->next += row_bytes;
        __builtin_prefetch(copy + 128, 1);
        memcpy(copy, rows[i], row_bytes);
        for (str *s = (str *)copy; s < (str *)copy + string_count; s++) {
            if (s->size <= STR_INLINE_BYTES) continue;
            room->end -= s->size;
            __builtin_prefetch(room->end - 64, 1);
            s->pointer = memcpy(room->end, s->pointer, s->size);
        }
    }
    return true;
}

static bool copy_any_rows(sort_worker *w, char *const *rows, const uint32_t *ranges, uint32_t count) {
    const row_layout *shape = &w->shared->shape;
    switch (shape->string_count ? 0 : shape->size_bytes) {
    case 8: return copy_rows(w, rows, ranges, count, 8, 0);
    case 16: return copy_rows(w, rows, ranges, count, 16, 0);
    case 24: return copy_rows(w, rows, ranges, count, 24, 0);
    case 32: return copy_rows(w, rows, ranges, count, 32, 0);
    case 40: return copy_rows(w, rows, ranges, count, 40, 0);
    default: return copy_rows(w, rows, ranges, count, shape->size_bytes, shape->string_count);
    }
}

fletch_status worker_add(sort_worker *w, char *const *rows, uint32_t count, fletch_error *err) {
    uint32_t ranges[DEFAULT_BATCH_ROWS];
    if (!w->ranges) TRY(worker_use_splitters(w, NULL, err));
    if (w->splitters)
        splitters_find(w->splitters, rows, count, ranges);
    else
        memset(ranges, 0, count * sizeof *ranges);
    w->held_count += count;
    return copy_any_rows(w, rows, ranges, count) ? FLETCH_OK : err_nomem(err);
}

fletch_status worker_add_run(sort_worker *w, char *rows, size_t count, fletch_error *err) {
    char *each[DEFAULT_BATCH_ROWS];
    size_t row_bytes = w->shared->shape.size_bytes;
    for (size_t first = 0; first < count; first += DEFAULT_BATCH_ROWS) {
        uint32_t batch_count = (uint32_t)MIN(count - first, DEFAULT_BATCH_ROWS);
        for (size_t i = 0; i < batch_count; i++) each[i] = rows + (first + i) * row_bytes;
        TRY(worker_add(w, each, batch_count, err));
    }
    return FLETCH_OK;
}

fletch_status worker_add_chunk(sort_worker *w, sort_chunk *chunk, fletch_error *err) {
    TRY(worker_add_run(w, chunk->rows, chunk->row_count, err));
    chunk->next = w->free_chunks;
    w->free_chunks = chunk;
    return FLETCH_OK;
}

fletch_status range_absorb(sort_range *to, sort_range *from, fletch_error *err) {
    /* The chunks of `from` are newest first, so this puts them in the order in which they were filled. */
    for (sort_chunk *chunk = from->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        chunk->next = to->chunks;
        to->chunks = chunk;
    }
    to->row_count += from->row_count;
    to->size_bytes += from->size_bytes;
    if (from->spilled.blocks.size) buf_append_slice(&to->spilled.blocks, buf_slice(&from->spilled.blocks));
    buf_release(&from->spilled.blocks);
    *from = (sort_range){.spilled = {from->spilled.blocks}};
    return buf_status(&to->spilled.blocks, err);
}

fletch_status worker_hand_over(sort_worker *w, size_t range, sort_range *to, fletch_error *err) {
    if (!w->ranges) return FLETCH_OK;
    close_chunk(w, range);
    return range_absorb(to, &w->ranges[range], err);
}

typedef struct {
    const sorter *sorter;
    spill_run *run;
    buf rows, room;
    size_t size_bytes;
} block_writer;

static fletch_status end_block(block_writer *out, fletch_error *err) {
    const sorter *s = out->sorter;
    uint32_t count = (uint32_t)(out->rows.size / sizeof(char *));
    spill_block block;
    TRY(buf_status(&out->rows, err));
    if (count == 0) return FLETCH_OK;
    out->rows.size = out->size_bytes = 0;
    TRY(spill_write_rows(s->store, (char **)out->rows.data, count, s->shape.size_bytes, s->shape.string_count,
                         &out->room, &block, err));
    return spill_run_add(out->run, block, err);
}

ALWAYS_INLINE fletch_status write_row(block_writer *out, char *row, fletch_error *err) {
    const sorter *s = out->sorter;
    buf_append(&out->rows, &row, sizeof row);
    out->size_bytes += s->shape.size_bytes + text_bytes_of(row, s->shape.string_count);
    size_t block_bytes =
        BLOCK_BYTES / MAX_CHUNK_BYTES * s->chunk_bytes / DEFAULT_BATCH_ROWS * s->env->settings.batch_rows;
    return out->size_bytes < block_bytes ? FLETCH_OK : end_block(out, err);
}

static fletch_status write_ranges(sort_worker *w, block_writer *out, fletch_error *err) {
    size_t row_bytes = w->shared->shape.size_bytes;
    for (size_t i = 0; i < w->range_count; i++) {
        close_chunk(w, i);
        sort_range *range = &w->ranges[i];
        out->run = &range->spilled;
        for (; range->chunks; range->chunks = range->chunks->next)
            for (size_t k = 0; k < range->chunks->row_count; k++)
                TRY(write_row(out, range->chunks->rows + k * row_bytes, err));
        TRY(end_block(out, err));
    }
    return FLETCH_OK;
}

fletch_status worker_spill(sort_worker *w, fletch_error *err) {
    block_writer out = {w->shared, NULL, {w->mem.budget}, {w->mem.budget}};
    w->shared->has_spilled = true;
    fletch_status status = write_ranges(w, &out, err);
    buf_release(&out.rows);
    buf_release(&out.room);
    arena_release(&w->mem);
    w->free_chunks = NULL;
    w->held_count = 0;
    spill_hold(w->shared->store, &w->share, 0);
    return status;
}

fletch_status sorter_settle(const sorter *s, sort_range *range, const sorted_rows *rows, fletch_error *err) {
    range->spilled.blocks.size = 0;
    range->chunks = NULL;
    block_writer out = {s, &range->spilled, {s->env->budget}, {s->env->budget}};
    fletch_status status = FLETCH_OK;
    for (uint32_t i = 0; status == FLETCH_OK && i < rows->count; i++) status = write_row(&out, rows->rows[i], err);
    if (status == FLETCH_OK) status = end_block(&out, err);
    buf_release(&out.rows);
    buf_release(&out.room);
    return status;
}

fletch_status sorter_load_block(const sorter *s, spill_block block, arena *mem, char **rows, fletch_error *err) {
    if (!(*rows = arena_alloc(mem, block.size_bytes))) return err_nomem(err);
    return spill_read_rows(s->store, block, s->shape.size_bytes, s->shape.string_count, *rows, err);
}

static void list_rows(sorted_rows *out, char *rows, uint32_t count, size_t row_bytes) {
    char **listed = out->rows + out->count;
    for (size_t i = 0; i < count; i++) listed[i] = rows + i * row_bytes;
    out->count += count;
}

fletch_status sorter_read(const sorter *s, const sort_range *range, arena *scratch, sorted_rows *out,
                          fletch_error *err) {
    arena_reset(&out->mem);
    out->count = 0;
    out->rows =
        range->row_count > INT32_MAX ? NULL : arena_alloc(&out->mem, (size_t)range->row_count * (sizeof(char *) + 1));
    if (!out->rows) return err_nomem(err);
    out->cuts = (uint8_t *)(out->rows + range->row_count);
    for (sort_chunk *chunk = range->chunks; chunk; chunk = chunk->next)
        list_rows(out, chunk->rows, chunk->row_count, s->shape.size_bytes);
    for (size_t i = 0; i < spill_run_length(&range->spilled); i++) {
        spill_block block = spill_run_block(&range->spilled, i);
        char *rows;
        TRY(sorter_load_block(s, block, &out->mem, &rows, err));
        list_rows(out, rows, block.row_count, s->shape.size_bytes);
    }
    bool is_sorted = SIMD_PICK(sort_kernels)->sort(s->keys, out->rows, out->count, out->cuts, scratch);
    arena_reset(scratch);
    return is_sorted ? FLETCH_OK : err_nomem(err);
}

typedef struct {
    const row_layout *shape;
    arena mem, block;
    char **rows;
    uint32_t count;
    uint64_t step, next_row; /* The latter counts from the chunk or block at hand. */
} sampler;

/* One row of each `step`, at no fixed place, so that keys which repeat with a period cannot hide. */
static bool sample_rows(sampler *s, char *rows, uint32_t count, bool copies) {
    for (; s->next_row < count; s->count++) {
        char *row = rows + s->next_row * s->shape->size_bytes;
        if (copies) {
            char *copy = arena_alloc(&s->mem, s->shape->size_bytes);
            if (!copy) return false;
            row = memcpy(copy, row, s->shape->size_bytes);
            if (!row_keep_strings(row, s->shape->string_count, &s->mem)) return false;
        }
        s->rows[s->count] = row;
        s->next_row += s->step + random_at(HASH_SEED, s->count + 1) % s->step -
                       (s->count ? random_at(HASH_SEED, s->count) % s->step : 0);
    }
    s->next_row -= count;
    return true;
}

static fletch_status take_sample(const sorter *s, const sort_range *range, sampler *sample, fletch_error *err) {
    if (!(sample->rows = ARENA_NEW(&sample->mem, char *, range->row_count / sample->step + 2))) return err_nomem(err);
    for (sort_chunk *chunk = range->chunks; chunk; chunk = chunk->next)
        sample_rows(sample, chunk->rows, chunk->row_count, false);
    for (size_t i = 0; i < spill_run_length(&range->spilled); i++) {
        spill_block block = spill_run_block(&range->spilled, i);
        char *rows = NULL;
        arena_reset(&sample->block);
        if (sample->next_row < block.row_count) TRY(sorter_load_block(s, block, &sample->block, &rows, err));
        if (!sample_rows(sample, rows, block.row_count, true)) return err_nomem(err);
    }
    return FLETCH_OK;
}

fletch_status range_choose_splitters(const sorter *s, const sort_range *range, sort_keys keys, size_t range_count,
                                     splitters *out, fletch_error *err) {
    sampler sample = {&s->shape,
                      {s->env->budget},
                      {s->env->budget},
                      .step = MAX(range->row_count / (range_count * SAMPLES_PER_RANGE), 1)};
    fletch_status status = take_sample(s, range, &sample, err);
    if (status == FLETCH_OK)
        status = splitters_build(keys, sample.rows, sample.count, range_count, &sample.mem, out, err);
    arena_release(&sample.mem);
    arena_release(&sample.block);
    return status;
}
