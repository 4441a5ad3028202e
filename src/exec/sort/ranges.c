/* Once all rows are in: splits the ranges that are too large for one thread's cache or share of memory, and joins those
 * that are too small to be worth a morsel. */
#include "base/pool.h"
#include "exec/sort/internal.h"

#define WANTED_BATCHES 16
#define WANTED_BYTES MIB
#define SLACK 4
/* What sorting takes for each row. */
#define WORK_BYTES 48

typedef struct {
    sorter *sorter;
    double wanted_rows, wanted_bytes;
    buf pending; /* Of sort_range, the last first. */
} range_maker;

static sort_range *items_of(const buf *ranges) { return (sort_range *)ranges->data; }
static size_t count_of(const buf *ranges) { return ranges->size / sizeof(sort_range); }

void ranges_release(buf *ranges) {
    for (size_t i = 0; i < count_of(ranges); i++) buf_release(&items_of(ranges)[i].spilled.blocks);
    buf_release(ranges);
}

/* NULL if out of memory. */
static sort_range *add_range(buf *ranges, sort_cut cut, bool is_uniform) {
    sort_range range = {.spilled = {{ranges->budget}}, .cut = cut, .is_uniform = is_uniform};
    buf_append(ranges, &range, sizeof range);
    return ranges->has_failed ? NULL : &items_of(ranges)[count_of(ranges) - 1];
}

/* 1 for a range of the size that is wanted. */
static double load_of(const range_maker *m, uint64_t row_count, uint64_t size_bytes) {
    return MAX((double)row_count / m->wanted_rows, (double)(size_bytes + row_count * WORK_BYTES) / m->wanted_bytes);
}

static fletch_status spill_worker(void *context, size_t index, unsigned thread UNUSED, fletch_error *err) {
    return worker_spill(&((sorter *)context)->workers[index], err);
}

/* Takes the ranges that the workers have made of one whose cuts were `before` and at most `finest`. */
static fletch_status collect(range_maker *m, const splitters *by, sort_cut before, sort_cut finest, bool has_all_keys,
                             fletch_error *err) {
    sorter *s = m->sorter;
    if (s->has_spilled) TRY(pool_for_each(s->env, s->worker_count, spill_worker, s, err));
    for (size_t i = by ? splitters_range_count(by) : 1; i-- > 0;) {
        split_range found = by ? ((const split_range *)by->ranges.data)[i] : (split_range){0};
        sort_range *range =
            add_range(&m->pending, i ? MAX(found.cut, finest) : before, found.is_uniform && has_all_keys);
        if (!range) return err_nomem(err);
        for (size_t k = 0; k < s->worker_count; k++) TRY(worker_hand_over(&s->workers[k], i, range, err));
    }
    return FLETCH_OK;
}

typedef struct {
    sorter *sorter;
    sort_range *range;
    size_t next_block;
} splitting;

static fletch_status split_block(sort_worker *w, spill_block block, arena *mem, fletch_error *err) {
    char *rows;
    TRY(sorter_load_block(w->shared, block, mem, &rows, err));
    TRY(worker_add_run(w, rows, block.row_count, err));
    bool is_due = spill_is_due(w->shared->store, &w->share, w->mem.size_bytes);
    return is_due ? worker_spill(w, err) : FLETCH_OK;
}

static fletch_status split_some(void *context, unsigned worker, bool *is_done, fletch_error *err) {
    splitting *job = context;
    sorter *s = job->sorter;
    pthread_mutex_lock(&s->lock);
    sort_chunk *chunk = job->range->chunks;
    if (chunk) job->range->chunks = chunk->next;
    size_t block = job->next_block++;
    pthread_mutex_unlock(&s->lock);
    if (chunk) return worker_add_chunk(&s->workers[worker], chunk, err);
    if ((*is_done = block >= spill_run_length(&job->range->spilled))) return FLETCH_OK;
    arena mem = {s->env->budget};
    fletch_status status = split_block(&s->workers[worker], spill_run_block(&job->range->spilled, block), &mem, err);
    arena_release(&mem);
    return status;
}

static fletch_status split_by(range_maker *m, sort_range *range, sort_cut after, splitters *by, fletch_error *err) {
    sorter *s = m->sorter;
    double range_count = MIN(load_of(m, range->row_count, range->size_bytes), (double)sorter_fan_out(s));
    TRY(range_choose_splitters(s, range, s->keys, MAX((size_t)range_count, 4), by, err));
    for (size_t i = 0; i < s->worker_count; i++) TRY(worker_use_splitters(&s->workers[i], by, err));
    TRY(pool_repeat(s->env, s->worker_count, split_some, &(splitting){s, range}, err));
    return collect(m, by, range->cut, MAX(range->cut, after), true, err);
}

/* Equal rows can be cut anywhere. */
static fletch_status split_uniform(range_maker *m, sort_range *range, fletch_error *err) {
    uint64_t row_bytes = range->size_bytes / range->row_count;
    sort_range *part = NULL;
    for (size_t i = 0; range->chunks || i < spill_run_length(&range->spilled);) {
        if (!part || load_of(m, part->row_count, part->size_bytes) >= 1)
            part = add_range(&m->sorter->ranges, part ? CUT_TIES : range->cut, true);
        if (!part) return err_nomem(err);
        sort_chunk *chunk = range->chunks;
        uint64_t row_count = chunk ? chunk->row_count : spill_run_block(&range->spilled, i).row_count;
        part->row_count += row_count;
        part->size_bytes += row_count * row_bytes;
        if (chunk) {
            range->chunks = chunk->next;
            chunk->next = part->chunks;
            part->chunks = chunk;
        } else {
            TRY(spill_run_add(&part->spilled, spill_run_block(&range->spilled, i++), err));
        }
    }
    return FLETCH_OK;
}

static fletch_status settle_next(range_maker *m, sort_range *range, fletch_error *err) {
    sort_range *following = m->pending.size ? &items_of(&m->pending)[count_of(&m->pending) - 1] : NULL;
    if (range->row_count == 0) {
        if (following) following->cut = MIN(following->cut, range->cut);
        return FLETCH_OK;
    }
    if (load_of(m, range->row_count, range->size_bytes) <= SLACK || range->row_count == 1) {
        sort_range *kept = add_range(&m->sorter->ranges, range->cut, range->is_uniform);
        return kept ? range_absorb(kept, range, err) : err_nomem(err);
    }
    if (range->is_uniform) return split_uniform(m, range, err);
    splitters by = {0};
    fletch_status status = split_by(m, range, following ? following->cut : CUT_PARTITION, &by, err);
    splitters_release(&by);
    return status;
}

/* The end of the ranges from `first` that may be one: they must not take a part of a partition, or of a group of peers,
 * together with anything else. A partition that fits one range is better off there. */
static size_t joinable_end(const range_maker *m, const sort_range *ranges, size_t count, size_t first) {
    size_t end = first + 1;
    uint64_t row_count = 0, size_bytes = 0;
    sort_cut inner = CUT_TIES;
    for (size_t i = first; i < count; inner = i < count ? MIN(inner, ranges[i].cut) : inner) {
        double load = load_of(m, row_count += ranges[i].row_count, size_bytes += ranges[i].size_bytes);
        sort_cut after = ++i < count ? ranges[i].cut : CUT_PARTITION, outer = MAX(ranges[first].cut, after);
        if (load > SLACK) break;
        if (inner >= outer && (load <= 1 || (outer == CUT_PARTITION && inner > outer))) end = i;
    }
    return end;
}

static fletch_status join_small(const range_maker *m, buf *all, fletch_error *err) {
    sort_range *ranges = items_of(all);
    size_t count = count_of(all), kept_count = 0;
    for (size_t first = 0, end; first < count; first = end) {
        end = joinable_end(m, ranges, count, first);
        for (size_t i = first + 1; i < end; i++) TRY(range_absorb(&ranges[first], &ranges[i], err));
        sort_range joined = ranges[first];
        ranges[first] = (sort_range){0};
        ranges[kept_count++] = joined;
    }
    all->size = kept_count * sizeof *ranges;
    return kept_count || add_range(all, CUT_PARTITION, true) ? FLETCH_OK : err_nomem(err);
}

static fletch_status make_ranges(range_maker *m, fletch_error *err) {
    sorter *s = m->sorter;
    TRY(collect(m, s->has_splitters ? &s->first_splitters : NULL, CUT_PARTITION, CUT_PARTITION, !s->has_places, err));
    m->wanted_rows = WANTED_BATCHES * s->env->settings.batch_rows;
    m->wanted_bytes = (double)MIN(spill_allowance_bytes(s->store) / s->worker_count / (2 * SLACK),
                                  WANTED_BYTES + (size_t)m->wanted_rows * WORK_BYTES);
    while (m->pending.size) {
        m->pending.size -= sizeof(sort_range);
        sort_range range = items_of(&m->pending)[count_of(&m->pending)];
        fletch_status status = settle_next(m, &range, err);
        buf_release(&range.spilled.blocks);
        TRY(status);
    }
    return join_small(m, &s->ranges, err);
}

fletch_status sorter_make_ranges(sorter *s, fletch_error *err) {
    range_maker m = {s, .pending = {s->env->budget}};
    fletch_status status = make_ranges(&m, err);
    ranges_release(&m.pending);
    return status;
}
