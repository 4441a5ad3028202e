/* Lists, maps, runs and unions: arrays whose rows choose rows of their children. */
#include "vector/arrow/import_internal.h"
#include "vector/pack.h"

static COLD fletch_status fail_on_spread(const import_job *job) {
    return err_set(job->im->err, FLETCH_DATA, "the Arrow values of one batch reach over more than 2^31 inner values");
}

/* Lists. */

static fletch_status find_fixed_ranges(const import_job *job, import_ranges *out) {
    arrow_rows rows = job->rows;
    uint64_t size = (uint64_t)job->field->format.fixed_size, *starts, *ends, highest;
    if (__builtin_mul_overflow(rows.first + rows.span, size, &highest)) return fail_on_spread(job);
    TRY(import_alloc(job->im, rows.count, sizeof *starts, &starts));
    TRY(import_alloc(job->im, rows.count, sizeof *ends, &ends));
    for (uint32_t i = 0; i < rows.count; i++) {
        starts[i] = (rows.first + row_at(rows, i)) * size;
        ends[i] = starts[i] + size;
    }
    *out = (import_ranges){starts, ends, rows.first * size, highest, rows.count * size};
    return FLETCH_OK;
}

/* Takes only the elements that the lists have, which lie far apart. */
static fletch_status list_elements(const import_job *job, const import_ranges *ranges, arrow_rows *elements, vec *out) {
    uint32_t *list, count = 0;
    TRY(import_alloc(job->im, ranges->total, sizeof *list, &list));
    FOR_EACH_VALID (out, slot) {
        list_range *range = &VEC_DATA(out, list_range)[slot];
        for (uint32_t i = 0; i < range->count; i++) list[count + i] = range->offset + i;
        range->offset = count;
        count += range->count;
    }
    elements->list = list;
    elements->count = count;
    return FLETCH_OK;
}

static fletch_status check_keys(const import_job *job, const vec *maps) {
    const vec *keys = &maps->children->children[0];
    if (!keys->has_nulls) return FLETCH_OK;
    FOR_EACH_VALID (maps, slot) {
        list_range range = VEC_DATA(maps, list_range)[slot];
        for (uint32_t i = 0; i < range.count; i++)
            if (vec_slot_is_null(keys, range.offset + i)) return ipc_fail(job->im->err, "a map has a NULL key");
    }
    return FLETCH_OK;
}

static fletch_status find_ranges(const import_job *job, import_ranges *out) {
    TRY((job->field->format.shape == ARROW_FIXED_LIST ? find_fixed_ranges : import_ranges_of)(job, out));
    bool fits = out->highest <= job->array->children->length;
    return fits ? FLETCH_OK : ipc_fail(job->im->err, "a list reaches past its elements");
}

fletch_status import_lengths(const import_job *job, vec *out) {
    import_ranges ranges;
    uint64_t *lengths;
    TRY(find_ranges(job, &ranges));
    TRY(import_alloc(job->im, out->count, sizeof *lengths, &lengths));
    for (size_t i = 0, count = out->count; i < count; i++) lengths[i] = ranges.ends[i] - ranges.starts[i];
    out->type = type_of(TYPE_BIGINT);
    out->data = lengths;
    return FLETCH_OK;
}

fletch_status import_lists(const import_job *job, vec *out) {
    import_ranges ranges;
    TRY(find_ranges(job, &ranges));
    uint64_t span = ranges.highest - ranges.lowest;
    if (span > INT32_MAX) return fail_on_spread(job);
    TRY(import_alloc(job->im, out->count, sizeof(list_range), &out->data));
    for (uint32_t i = 0; i < out->count; i++) VEC_DATA(out, list_range)
    [i] = (list_range){(uint32_t)(ranges.starts[i] - ranges.lowest), (uint32_t)(ranges.ends[i] - ranges.starts[i])};
    arrow_rows elements = {ranges.lowest, (uint32_t)span, (uint32_t)span};
    if (ranges.total < span / 2) TRY(list_elements(job, &ranges, &elements, out));
    TRY(import_alloc(job->im, 1, sizeof(vec), &out->children));
    TRY(import_child(job, 0, elements, NULL, out->children));
    return out->type->id == TYPE_MAP ? check_keys(job, out) : FLETCH_OK;
}

/* Runs. */

static fletch_status import_run_ends(const import_job *job, uint64_t first, uint32_t count, const uint64_t **out) {
    import_job ends = {
        job->im, job->field->children, job->array->children, {job->array->children->offset + first, count, count}};
    return import_integers(&ends, ARROW_VALUES_BUFFER, ends.field->format.slot_bytes, out);
}

static fletch_status find_run(const import_job *job, uint64_t row, uint64_t *run) {
    uint64_t count = job->array->children->length;
    *run = 0;
    for (uint64_t high = count; *run < high;) {
        uint64_t middle = *run + (high - *run) / 2;
        const uint64_t *end;
        TRY(import_run_ends(job, middle, 1, &end));
        if (*end <= row)
            *run = middle + 1;
        else
            high = middle;
    }
    return *run < count ? FLETCH_OK : ipc_fail(job->im->err, "the runs end before their array does");
}

static uint32_t run_among(const uint64_t *ends, uint32_t count, uint64_t row) {
    uint32_t low = 0;
    for (uint32_t high = count - 1; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (ends[middle] <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

fletch_status import_runs(const import_job *job, vec *out) {
    arrow_rows rows = job->rows;
    vec validity = *out;
    if (rows.count == 0) return import_child(job, 1, (arrow_rows){0}, NULL, out);
    uint64_t first, last;
    TRY(find_run(job, rows.first, &first));
    TRY(find_run(job, rows.first + rows.span - 1, &last));
    bool is_ordered = last - first < rows.span && !job->array->children->may_have_nulls;
    uint32_t run_count = is_ordered ? (uint32_t)(last - first) + 1 : 0, *runs;
    const uint64_t *ends;
    TRY(import_run_ends(job, first, run_count, &ends));
    for (uint32_t i = 0; i < run_count; i++) is_ordered &= ends[i] <= INT64_MAX && ends[i] > (i ? ends[i - 1] : 0);
    if (!is_ordered) return ipc_fail(job->im->err, "the ends of runs are out of order");
    TRY(import_alloc(job->im, rows.count, sizeof *runs, &runs));
    for (uint32_t i = 0, run = 0; i < rows.count; i++) {
        uint64_t row = rows.first + row_at(rows, i);
        if (ends[run] <= row || (run && ends[run - 1] > row)) run = run_among(ends, run_count, row);
        runs[i] = run;
    }
    return import_child(job, 1, (arrow_rows){first, run_count, rows.count, runs}, &validity, out);
}

/* Unions. */

typedef struct {
    const uint8_t *codes;
    const uint64_t *offsets; /* Unless the union is sparse. */
    uint32_t *slots, *rows;  /* Scratch: the union's slots that have one member, and the member's rows for them. */
    uint32_t done_count;
} union_import;

static fletch_status choose_rows(const import_job *job, const union_import *u, uint32_t count, arrow_rows *out) {
    if (!u->offsets) {
        for (uint32_t i = 0; i < count; i++) u->rows[i] = row_at(job->rows, u->slots[i]);
        *out = (arrow_rows){job->rows.first, job->rows.span, count, u->rows};
        return FLETCH_OK;
    }
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (uint32_t i = 0; i < count; i++) {
        lowest = MIN(lowest, u->offsets[u->slots[i]]);
        highest = MAX(highest, u->offsets[u->slots[i]]);
    }
    if (highest > INT32_MAX) return ipc_fail(job->im->err, "a union has a negative offset");
    for (uint32_t i = 0; i < count; i++) u->rows[i] = (uint32_t)(u->offsets[u->slots[i]] - lowest);
    *out = (arrow_rows){lowest, (uint32_t)(highest - lowest) + 1, count, u->rows};
    return FLETCH_OK;
}

static fletch_status import_member(const import_job *job, union_import *u, size_t member, vec *out) {
    const arrow_importer *im = job->im;
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < out->count; slot++)
        if (u->codes[slot] == job->field->union_codes[member]) u->slots[count++] = slot;
    if (count == 0) return FLETCH_OK;
    u->done_count += count;
    arrow_rows rows;
    vec values;
    TRY(choose_rows(job, u, count, &rows));
    TRY(import_child(job, member, rows, NULL, &values));
    for (uint32_t i = 0; i < count; i++) {
        if (vec_slot_is_null(&values, i)) vec_set_null(out, u->slots[i]);
        buf_append_char(im->text, (char)member);
        pack_value(&values, i, im->text);
        TRY(buf_status(im->text, im->err));
        slice packed = buf_slice(im->text);
        buf_clear(im->text);
        TRY(vec_set_text(out, u->slots[i], packed, im->mem, im->err));
    }
    return FLETCH_OK;
}

fletch_status import_union(const import_job *job, vec *out) {
    const char *codes;
    TRY(import_items(job, ARROW_CODES_BUFFER, 1, 1, &codes));
    union_import u = {(const uint8_t *)codes};
    if (job->field->format.shape == ARROW_DENSE_UNION) TRY(import_integers(job, ARROW_OFFSETS_BUFFER, 4, &u.offsets));
    TRY(import_alloc(job->im, out->count, sizeof *u.slots, &u.slots));
    TRY(import_alloc(job->im, out->count, sizeof *u.rows, &u.rows));
    TRY(import_alloc(job->im, out->count, sizeof(str), &out->data));
    for (size_t member = 0; member < job->field->child_count; member++) TRY(import_member(job, &u, member, out));
    return u.done_count == out->count ? FLETCH_OK : ipc_fail(job->im->err, "a union has a code that no member has");
}
