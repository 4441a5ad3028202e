/* The functions of a row's place: row_number, the ranks, cume_dist and ntile. */
#include <inttypes.h>

#include "exec/window/window.h"

fletch_status window_ntile(const window_task *t, uint32_t row, uint64_t place, uint64_t size, vec *out, uint32_t slot) {
    const vec *counts = window_operand(t, t->function->call.args.items[0]);
    if (vec_is_null(counts, row)) {
        vec_set_null(out, slot);
        return FLETCH_OK;
    }
    int64_t count = VEC_AT(counts, int64_t, row);
    if (count <= 0) return err_set(t->err, FLETCH_VALUE, "ntile needs a count above zero, not %" PRId64, count);
    uint64_t short_size = size / (uint64_t)count, long_count = size % (uint64_t)count;
    uint64_t in_long = long_count * (short_size + 1);
    uint64_t part = place < in_long ? place / (short_size + 1) : long_count + (place - in_long) / MAX(short_size, 1);
    VEC_DATA(out, uint64_t)[slot] = part + 1;
    return FLETCH_OK;
}

static fletch_status rank_rows(const window_task *t, const window_batch *batch_rows, vec *out) {
    const window_slab slab = *t->slab;
    const window_batch rows = *batch_rows;
    const uint32_t *start = rows.partition_start, *end = rows.partition_end, *peers = slab.peer_starts;
    uint64_t *restrict numbers = out->data, outside = slab.rows_before + slab.rows_after;
    uint64_t before_peers = slab.rows_before - slab.ties_before, through_peers = slab.rows_before + slab.ties_after;
    double *restrict shares = out->data;
    switch (t->function->call.kind) {
    case WINDOW_ROW_NUMBER:
        for (uint32_t i = 0; i < rows.count; i++) numbers[i] = slab.rows_before + (rows.first + i - start[i] + 1);
        break;
    case WINDOW_RANK:
        for (uint32_t i = 0; i < rows.count; i++) numbers[i] = before_peers + peers[rows.peer_group[i]] - start[i] + 1;
        break;
    case WINDOW_DENSE_RANK:
        for (uint32_t i = 0; i < rows.count; i++)
            numbers[i] = slab.peer_groups_before + rows.peer_group[i] - rows.first_peer_group[i] + 1;
        break;
    case WINDOW_PERCENT_RANK:
        for (uint32_t i = 0; i < rows.count; i++)
            shares[i] = (double)(before_peers + peers[rows.peer_group[i]] - start[i]) /
                        (double)MAX(outside + end[i] - start[i] - 1, 1);
        break;
    case WINDOW_CUME_DIST:
        for (uint32_t i = 0; i < rows.count; i++)
            shares[i] = (double)(through_peers + peers[rows.peer_group[i] + 1] - start[i]) /
                        (double)(outside + end[i] - start[i]);
        break;
    default:
        for (uint32_t i = 0, row = rows.first; i < rows.count; i++, row++)
            TRY(window_ntile(t, row, slab.rows_before + row - start[i], outside + end[i] - start[i], out, i));
    }
    return FLETCH_OK;
}

const window_method ranking_method = {.by_rows = rank_rows};
