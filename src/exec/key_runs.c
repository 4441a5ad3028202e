#include "exec/key_runs.h"

#include "vector/select.h"

#define UNCLUSTERED_BATCHES 16

fletch_status key_runs_find(unsigned *pause, const batch *keys, arena *scratch, key_runs *out, fletch_error *err) {
    *out = (key_runs){0};
    if (*pause) {
        --*pause;
        return FLETCH_OK;
    }
    const select_kernel_table *kernels = SIMD_PICK(select_kernels);
    uint32_t count = keys->row_count, *starts = arena_alloc(scratch, (count + 64) * sizeof *starts);
    uint8_t *is_start = arena_alloc_padded(scratch, count);
    batch firsts = {0, keys->column_count, arena_alloc(scratch, keys->column_count * sizeof(vec))};
    if (!starts || !is_start || !firsts.columns) return err_nomem(err);
    memset(is_start, 0, count);
    is_start[0] = true;
    for (size_t i = 0; i < keys->column_count; i++) kernels->mark_changes(&keys->columns[i], count, is_start);
    firsts.row_count = kernels->true_rows(is_start, NULL, count, starts);
    if (4 * firsts.row_count > 3 * count) {
        *pause = UNCLUSTERED_BATCHES;
        return FLETCH_OK;
    }
    for (size_t i = 0; i < keys->column_count; i++)
        TRY(vec_take(&keys->columns[i], starts, firsts.row_count, scratch, &firsts.columns[i], err));
    out->is_start = is_start;
    return batch_flatten(&firsts, scratch, &out->firsts, err);
}
