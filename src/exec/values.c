/* VALUES, and the one row of a SELECT with no FROM. */
#include "exec/operators.h"

typedef struct {
    scan scan;
    const plan *node;
    atomic_uint next_morsel;
} values_scan;

typedef struct {
    values_scan *shared;
    evaluator *eval;
    size_t next_row;
} values_reader;

DEFINE_OPEN_READER(values_reader)

static fletch_status claim(scan_reader *reader, uint32_t last_part UNUSED, morsel_id *morsel, claim_outcome *outcome,
                           fletch_error *err UNUSED) {
    *outcome = claim_numbered(&((values_reader *)reader)->shared->next_morsel, 1, morsel);
    return FLETCH_OK;
}

static fletch_status next(scan_reader *opaque, batch *out, bool *is_done, fletch_error *err) {
    values_reader *reader = (values_reader *)opaque;
    const plan *node = reader->shared->node;
    arena *mem = &reader->eval->scratch;
    size_t width = node->outputs.count;
    uint32_t count = (uint32_t)MIN(node->row_count - reader->next_row, reader->eval->env->settings.batch_rows);
    *is_done = count == 0;
    *out = (batch){count, width, ARENA_NEW(mem, vec, width)};
    if (!out->columns) return err_nomem(err);
    for (size_t column = 0; column < width; column++) {
        TRY(vec_alloc(node->outputs.items[column]->type, count, mem, &out->columns[column], err));
        for (uint32_t row = 0; row < count; row++) {
            vec cell;
            TRY(eval_expr(reader->eval, node->exprs.items[(reader->next_row + row) * width + column], &(batch){1},
                          &cell, err));
            TRY(vec_copy(&cell, NULL, 1, &out->columns[column], NULL, row, mem, err));
        }
    }
    reader->next_row += count;
    return FLETCH_OK;
}

pipeline *values_pipeline(builder *b, const plan *node, bool is_timed) {
    static const source_class class = {.open_reader = open_reader, .claim = claim, .next = next};
    values_scan *s = BLD_NEW(b, values_scan, 1);
    *s = (values_scan){{1}, node};
    return pipeline_new(b, node, &class, &s->scan, is_timed);
}
