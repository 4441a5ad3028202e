/* ORDER BY and top-N. Each of the sorter's ranges is a morsel. */
#include "exec/operators.h"
#include "exec/sort/sorter.h"

typedef struct {
    scan scan;
    const plan *node;
    sorter *sorter;
    sort_range *ranges;
    size_t range_count;
    atomic_uint next_morsel;
} sort_scan;

typedef struct {
    sort_scan *shared;
    evaluator *eval;
    sorted_rows sorted;
    uint32_t next_row;
} sort_reader;

static fletch_status prepare(scan *opaque, fletch_error *err) {
    sort_scan *s = (sort_scan *)opaque;
    size_t count;
    TRY(sorter_fill(s->sorter, &s->ranges, &count, err));
    uint64_t row_count = 0;
    do {
        row_count += s->ranges[s->range_count++].row_count;
    } while (s->range_count < count && row_count < s->node->limit);
    s->scan.worker_limit = s->range_count;
    return FLETCH_OK;
}

static void close_reader(void *reader) { arena_release(&((sort_reader *)reader)->sorted.mem); }

static fletch_status open_reader(scan *s, evaluator *ev, scan_reader **out, fletch_error *err) {
    sort_reader *reader = ARENA_NEW(&ev->lasting, sort_reader, 1);
    if (!reader) return err_nomem(err);
    *reader = (sort_reader){(sort_scan *)s, ev, {{ev->env->budget}}};
    *out = (scan_reader *)reader;
    return arena_own(&ev->lasting, close_reader, reader) ? FLETCH_OK : err_nomem(err);
}

static fletch_status claim(scan_reader *opaque, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err) {
    sort_reader *reader = (sort_reader *)opaque;
    sort_scan *s = reader->shared;
    *outcome = claim_numbered(&s->next_morsel, s->range_count, morsel);
    if (*outcome != CLAIM_GRANTED) return FLETCH_OK;
    reader->next_row = 0;
    return sorter_read(s->sorter, &s->ranges[morsel->index], &reader->eval->scratch, &reader->sorted, err);
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    sort_reader *reader = (sort_reader *)opaque;
    const sort_scan *s = reader->shared;
    arena *mem = &reader->eval->scratch;
    uint32_t left_count = (uint32_t)MIN(reader->sorted.count, s->node->limit) - reader->next_row;
    uint32_t count = MIN(left_count, reader->eval->env->settings.batch_rows);
    *is_done = count == 0;
    *out = (batch){count, s->node->passed.count, ARENA_NEW(mem, vec, s->node->passed.count)};
    if (!out->columns) return err_nomem(err);
    for (size_t i = 0; i < out->column_count; i++)
        TRY(sorter_gather(s->sorter, i, reader->sorted.rows + reader->next_row, count, mem, &out->columns[i], err));
    reader->next_row += count;
    return FLETCH_OK;
}

pipeline *sort_pipeline(builder *b, const plan *node, const pipeline *input) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    sort_scan *s = BLD_NEW(b, sort_scan, 1);
    *s = (sort_scan){.node = node,
                     .sorter = sorter_new(b, (sort_request){node, node->passed, .limit = node->limit}, input)};
    pipeline *p = pipeline_new(b, node, &class, &s->scan, input->is_timed);
    p->prepare = prepare;
    return p;
}
