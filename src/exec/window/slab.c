/* From sorted rows to columns. */
#include "exec/window/operator.h"

static void release_arena(void *mem) { arena_release(mem); }

fletch_status slab_start(const window_scan *w, uint32_t row_count, arena *mem, window_slab *out, fletch_error *err) {
    *out = (window_slab){row_count, ARENA_NEW(mem, vec, w->column_count),
                         .indexes = ARENA_NEW(mem, window_index, w->function_count), .own_end = row_count};
    if (!out->columns || !out->indexes) return err_nomem(err);
    for (size_t i = 0; i < w->function_count; i++) {
        out->indexes[i].mem.budget = mem->budget;
        if (!arena_own(mem, release_arena, &out->indexes[i].mem)) return err_nomem(err);
    }
    return FLETCH_OK;
}

static uint32_t *find_starts(const uint8_t *cuts, uint32_t row_count, sort_cut finest, arena *mem,
                             uint32_t *out_count) {
    uint32_t count = 0;
    for (uint32_t row = 0; row < row_count; row++) count += cuts[row] <= finest;
    uint32_t *starts = ARENA_ARRAY(mem, uint32_t, count + 1);
    if (!starts) return NULL;
    for (uint32_t row = 0, found_count = 0; found_count < count; row++) {
        starts[found_count] = row;
        found_count += cuts[row] <= finest;
    }
    starts[ *out_count = count] = row_count;
    return starts;
}

fletch_status slab_find_starts(const window_scan *w, window_slab *slab, const uint8_t *cuts, arena *mem,
                               fletch_error *err) {
    slab->partition_starts = find_starts(cuts, slab->row_count, CUT_PARTITION, mem, &slab->partition_count);
    if (w->needs_peers) slab->peer_starts = find_starts(cuts, slab->row_count, CUT_PEERS, mem, &slab->peer_count);
    return slab->partition_starts && (slab->peer_starts || !w->needs_peers) ? FLETCH_OK : err_nomem(err);
}

fletch_status slab_of_rows(const window_scan *w, own_slab *own, fletch_error *err) {
    const sorted_rows *sorted = &own->sorted;
    arena_reset(&own->mem);
    TRY(slab_start(w, sorted->count, &own->mem, &own->slab, err));
    for (size_t i = 0; i < w->column_count; i++)
        if (w->is_operand[i])
            TRY(sorter_gather(w->sorter, i, sorted->rows, sorted->count, &own->mem, &own->slab.columns[i], err));
    return slab_find_starts(w, &own->slab, sorted->cuts, &own->mem, err);
}

fletch_status slab_prepare(const window_function *f, window_slab *slab, size_t index, evaluator *ev,
                           fletch_error *err) {
    arena kept = {ev->env->budget};
    fletch_status status =
        window_prepare(&(window_task){f, slab, &slab->indexes[index], ev, &kept, &(void *){NULL}, err});
    arena_reset(&ev->scratch);
    arena_release(&kept);
    return status;
}

own_slab own_slab_start(mem_budget *budget) { return (own_slab){{{budget}}, .mem = {budget}}; }

void own_slab_release(own_slab *own) {
    arena_release(&own->mem);
    arena_release(&own->sorted.mem);
}
