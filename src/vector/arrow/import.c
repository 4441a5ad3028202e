/* Checked access to buffers, validity, structs and dictionaries. */
#include "vector/arrow/dictionary.h"
#include "vector/arrow/import_internal.h"
#include "vector/arrow/import_loops.h"

#define MAX_DICTIONARY_ENTRIES (INT32_MAX - 1)

/* Buffers. */

fletch_status import_alloc(const arrow_importer *im, uint64_t count, size_t item_bytes, void *out) {
    size_t size_bytes;
    void *block =
        __builtin_mul_overflow(count, item_bytes, &size_bytes) ? NULL : arena_alloc_padded(im->mem, size_bytes);
    memcpy(out, &block, sizeof block);
    return block ? FLETCH_OK : err_nomem(im->err);
}

static fletch_status copy_bytes(const arrow_importer *im, size_t size_bytes, const char **bytes) {
    char *copy;
    TRY(import_alloc(im, size_bytes, 1, &copy));
    *bytes = memcpy(copy, *bytes, size_bytes);
    return FLETCH_OK;
}

static fletch_status check_part(const arrow_buffer *buffer, uint64_t offset, uint64_t size_bytes, fletch_error *err) {
    bool fits = offset <= buffer->size_bytes && size_bytes <= MIN(buffer->size_bytes - offset, SIZE_MAX);
    return fits ? FLETCH_OK : ipc_fail(err, "values lie past the end of their buffer");
}

fletch_status import_bytes(const import_job *job, size_t index, uint64_t offset, uint64_t size_bytes,
                           const char **out) {
    static const uint64_t nothing[PADDING_BYTES / 8];
    const arrow_importer *im = job->im;
    arrow_buffer *buffer = &job->array->buffers[index];
    *out = (const char *)nothing;
    if (size_bytes == 0) return FLETCH_OK;
    TRY(check_part(buffer, offset, size_bytes, im->err));
    if (buffer->is_deferred) {
        TRY(im->load(im->context, buffer, offset, (size_t)size_bytes, out, im->err));
        if (buffer->is_deferred) return FLETCH_OK;
        TRY(check_part(buffer, offset, size_bytes, im->err));
    }
    *out = buffer->data + offset;
    if (buffer->is_padded || buffer->size_bytes - offset - size_bytes >= PADDING_BYTES) return FLETCH_OK;
    return copy_bytes(im, (size_t)size_bytes, out);
}

ALWAYS_INLINE void gather_as(const char *in, arrow_rows rows, size_t width, char *restrict out) {
    size_t done = 0;
    for (; rows.count >= rows.span / 16 && done + 4 <= rows.count; done += 4) {
        __builtin_prefetch(in + rows.list[done] * width + IMPORT_PREFETCH_BYTES);
        for (size_t i = done; i < done + 4; i++) memcpy(out + i * width, in + rows.list[i] * width, width);
    }
    for (size_t i = done; i < rows.count; i++) memcpy(out + i * width, in + rows.list[i] * width, width);
}

static void gather(const char *in, arrow_rows rows, size_t width, char *out) {
    switch (width) {
    case 1: gather_as(in, rows, 1, out); break;
    case 2: gather_as(in, rows, 2, out); break;
    case 4: gather_as(in, rows, 4, out); break;
    case 8: gather_as(in, rows, 8, out); break;
    case 16: gather_as(in, rows, 16, out); break;
    default: gather_as(in, rows, width, out);
    }
}

static void reverse_words(char *words, size_t size_bytes, size_t word_bytes) {
    for (char *word = words; word < words + size_bytes; word += word_bytes) {
        for (char *low = word, *high = word + word_bytes - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

fletch_status import_items(const import_job *job, size_t buffer, size_t item_bytes, size_t word_bytes,
                           const char **out) {
    arrow_rows rows = job->rows;
    uint64_t offset;
    if (__builtin_mul_overflow(rows.first, item_bytes, &offset)) offset = UINT64_MAX;
    TRY(import_bytes(job, buffer, offset, (uint64_t)rows.span * item_bytes, out));
    bool is_reversed = job->im->is_big_endian && word_bytes > 1;
    if (!rows.list && !is_reversed && !((uintptr_t)*out & (MIN(word_bytes, 8) - 1))) return FLETCH_OK;
    char *items;
    TRY(import_alloc(job->im, rows.count, item_bytes, &items));
    if (rows.list)
        gather(*out, rows, item_bytes, items);
    else
        memcpy(items, *out, rows.count * item_bytes);
    if (is_reversed) reverse_words(items, rows.count * item_bytes, word_bytes);
    *out = items;
    return FLETCH_OK;
}

fletch_status import_integers(const import_job *job, size_t buffer, size_t item_bytes, const uint64_t **out) {
    const char *items;
    TRY(import_items(job, buffer, item_bytes, item_bytes, &items));
    uint64_t *wide = (uint64_t *)items;
    if (item_bytes < 8) {
        TRY(import_alloc(job->im, job->rows.count, sizeof *wide, &wide));
        SIMD_PICK(import_loops)->widen(items, item_bytes, job->rows.count, wide);
    }
    *out = wide;
    return FLETCH_OK;
}

static fletch_status find_bounds(const import_job *job, import_ranges *out) {
    const ipc_type *format = &job->field->format;
    import_job other = *job;
    if (format->shape == ARROW_LIST_VIEW) {
        const uint64_t *sizes;
        uint64_t *ends;
        TRY(import_integers(job, ARROW_OFFSETS_BUFFER, format->slot_bytes, &out->starts));
        TRY(import_integers(job, ARROW_SIZES_BUFFER, format->slot_bytes, &sizes));
        TRY(import_alloc(job->im, job->rows.count, sizeof *ends, &ends));
        for (uint32_t i = 0; i < job->rows.count; i++) ends[i] = out->starts[i] + sizes[i];
        out->ends = ends;
        return FLETCH_OK;
    }
    if (job->rows.list || job->rows.count == 0) {
        other.rows.first++;
        TRY(import_integers(job, ARROW_OFFSETS_BUFFER, format->slot_bytes, &out->starts));
        return import_integers(&other, ARROW_OFFSETS_BUFFER, format->slot_bytes, &out->ends);
    }
    other.rows.span = ++other.rows.count;
    TRY(import_integers(&other, ARROW_OFFSETS_BUFFER, format->slot_bytes, &out->starts));
    out->ends = out->starts + 1;
    return FLETCH_OK;
}

fletch_status import_ranges_of(const import_job *job, import_ranges *out) {
    TRY(find_bounds(job, out));
    range_summary summary = SIMD_PICK(import_loops)->summarize_ranges(out->starts, out->ends, job->rows.count);
    if (summary.is_wrong) return ipc_fail(job->im->err, "an offset or a size is out of range");
    *out = (import_ranges){out->starts, out->ends, summary.lowest, summary.highest, summary.total};
    return FLETCH_OK;
}

/* Bitmaps are copied: they are small, and a slice seldom starts and ends with a word. */
static fletch_status import_bits(const import_job *job, size_t buffer, uint64_t **out) {
    arrow_rows rows = job->rows;
    size_t shift = rows.first % 8, word_count = bitmap_words(rows.count);
    const char *bytes;
    TRY(import_bytes(job, buffer, rows.first / 8, rows.span ? (shift + (uint64_t)rows.span + 7) / 8 : 0, &bytes));
    TRY(import_alloc(job->im, word_count, 8, out));
    for (size_t i = 0; i < word_count; i++) {
        uint64_t word = 0;
        if (!rows.list)
            word = load_u64(bytes + 8 * i) >> shift | (uint64_t)(uint8_t)bytes[8 * i + 8] << 56 << (8 - shift);
        for (size_t bit = 0; rows.list && bit < MIN(64, rows.count - 64 * i); bit++) {
            size_t at = shift + rows.list[64 * i + bit];
            word |= (uint64_t)((uint8_t)bytes[at / 8] >> at % 8 & 1) << bit;
        }
        (*out)[i] = word | ~low_bits(rows.count - 64 * i);
    }
    return FLETCH_OK;
}

static fletch_status import_validity(const import_job *job, const vec *parent, vec *out) {
    size_t word_count = bitmap_words(out->count);
    if (job->array->may_have_nulls && arrow_has_validity(job->field->format.shape)) {
        TRY(import_bits(job, ARROW_VALIDITY_BUFFER, &out->validity));
    } else {
        TRY(import_alloc(job->im, word_count, 8, &out->validity));
        memset(out->validity, job->field->format.shape == ARROW_NOTHING ? 0 : 0xFF, 8 * word_count);
    }
    uint64_t all = UINT64_MAX;
    for (size_t i = 0; parent && parent->has_nulls && i < word_count; i++) out->validity[i] &= parent->validity[i];
    for (size_t i = 0; i < word_count; i++) all &= out->validity[i];
    out->has_nulls = all != UINT64_MAX;
    return FLETCH_OK;
}

/* Arrays. */

static fletch_status import_booleans(const import_job *job, vec *out) {
    uint64_t *bits;
    TRY(import_bits(job, ARROW_VALUES_BUFFER, &bits));
    TRY(import_alloc(job->im, bitmap_words(out->count), 64, &out->data));
    SIMD_PICK(import_loops)->spread_bits(bits, bitmap_words(out->count), out->data);
    return FLETCH_OK;
}

static fletch_status import_struct(const import_job *job, vec *out) {
    TRY(import_alloc(job->im, job->field->child_count, sizeof(vec), &out->children));
    for (size_t i = 0; i < job->field->child_count; i++) TRY(import_child(job, i, job->rows, out, &out->children[i]));
    return FLETCH_OK;
}

static fletch_status import_codes(const import_job *job, vec *out) {
    const arrow_entries *entries = job->array->dictionary;
    const ipc_type *format = &job->field->format;
    const char *items;
    uint32_t *codes;
    TRY(import_items(job, ARROW_VALUES_BUFFER, format->slot_bytes, format->slot_bytes, &items));
    TRY(import_alloc(job->im, out->count, sizeof *codes, &codes));
    uint64_t limit = MIN(entries->values.count - 1, UINT64_C(1) << MIN(format->bit_width - format->is_signed, 32));
    if (SIMD_PICK(import_loops)->make_codes(items, format->slot_bytes, out->count, codes) >= limit) {
        FOR_EACH_VALID (out, slot) { /* The code of a NULL may be anything. */
            uint64_t code = 0;
            memcpy(&code, items + (size_t)slot * format->slot_bytes, format->slot_bytes);
            if (code >= limit) return ipc_fail(job->im->err, "a code lies outside its dictionary");
        }
    }
    for (size_t word = 0; out->has_nulls && word < bitmap_words(out->count); word++)
        for (uint64_t nulls = ~out->validity[word] & low_bits(out->count - word * 64); nulls; nulls &= nulls - 1)
            codes[word * 64 + lowest_bit(nulls)] = 0;
    *out = entries->values;
    out->form = VEC_DICTIONARY;
    out->capacity = 0;
    out->codes = codes;
    out->dictionary_id = entries->id;
    return FLETCH_OK;
}

static fletch_status import_by_shape(const import_job *job, vec *out) {
    if (job->field->dictionary) return import_codes(job, out);
    switch (job->field->format.shape) {
    case ARROW_NOTHING: return vec_alloc(out->type, out->count, job->im->mem, out, job->im->err);
    case ARROW_RUNS: return import_runs(job, out);
    case ARROW_SPARSE_UNION:
    case ARROW_DENSE_UNION: return import_union(job, out);
    case ARROW_STRUCT: return import_struct(job, out);
    case ARROW_BITS: return import_booleans(job, out);
    case ARROW_VALUES: return import_values(job, out);
    case ARROW_STRINGS: return import_strings(job, out);
    case ARROW_VIEWS: return import_views(job, out);
    default: return import_lists(job, out);
    }
}

/* Whether the buffer that has an item for each row reaches the last one, before memory is taken for that many. */
static fletch_status check_last_row(const import_job *job) {
    const ipc_type *format = &job->field->format;
    if (format->shape < ARROW_BITS || job->rows.count <= DEFAULT_BATCH_ROWS) return FLETCH_OK;
    uint64_t last = job->rows.first + job->rows.span - 1;
    const char *ignored;
    return import_bytes(job, ARROW_VALUES_BUFFER, format->shape == ARROW_BITS ? last / 8 : last * format->slot_bytes,
                        format->shape == ARROW_BITS || format->slot_bytes, &ignored);
}

/* Makes the job's rows count from the start of the buffers, and gives `out` its validity. */
static fletch_status enter_array(import_job *job, const vec *parent, vec *out) {
    const arrow_array *a = job->array;
    if (job->rows.count == 0) job->rows = (arrow_rows){0};
    if (job->rows.first > a->length || job->rows.span > a->length - job->rows.first)
        return ipc_fail(job->im->err, "an array is shorter than its parent needs");
    job->rows.first += a->offset;
    *out = (vec){job->field->type, .count = job->rows.count};
    TRY(check_last_row(job));
    return import_validity(job, parent, out);
}

static fletch_status import_array(import_job job, const vec *parent, vec *out) {
    TRY(enter_array(&job, parent, out));
    TRY(import_by_shape(&job, out));
    out->type = job.field->type;
    return FLETCH_OK;
}

static import_job child_job(const import_job *job, size_t index, arrow_rows rows) {
    return (import_job){job->im, &job->field->children[index], &job->array->children[index], rows};
}

fletch_status import_child(const import_job *job, size_t index, arrow_rows rows, const vec *parent, vec *out) {
    TRY(import_array(child_job(job, index, rows), parent, out));
    return vec_flatten(out, rows.count, job->im->mem, out, job->im->err);
}

fletch_status arrow_import(const arrow_importer *im, const arrow_field *f, const arrow_array *a, arrow_rows rows,
                           vec *out) {
    return import_array((import_job){im, f, a, rows}, NULL, out);
}

fletch_status arrow_import_path(const arrow_importer *im, const arrow_field *f, const arrow_array *a, arrow_rows rows,
                                arrow_path path, vec *out) {
    import_job job = {im, f, a, rows};
    vec parent = {0};
    for (size_t level = 0; level < path.depth; level++) {
        TRY(enter_array(&job, &parent, out));
        parent = *out;
        job = child_job(&job, path.children[level], job.rows);
    }
    if (!path.is_length) return import_array(job, &parent, out);
    TRY(enter_array(&job, &parent, out));
    return import_lengths(&job, out);
}

/* Dictionaries. */

static size_t child_count_of(const vec *v) { return v->type->element ? 1 : v->type->field_count; }

fletch_status arrow_start_entries(const arrow_field *f, arena *mem, arrow_entries *out, fletch_error *err) {
    TRY(vec_alloc(f->type, 1, mem, &out->values, err));
    vec_set_null(&out->values, 0);
    out->id = vec_new_dictionary_id();
    return FLETCH_OK;
}

/* Appending touches no slot in use, but it would touch their word of validity. */
static fletch_status unshare_validity(vec *v, const vec *added, arena *mem, fletch_error *err) {
    if (added->has_nulls) {
        size_t size_bytes = 8 * bitmap_words(v->capacity);
        uint64_t *copy = arena_alloc_padded(mem, size_bytes);
        if (!copy) return err_nomem(err);
        v->validity = memcpy(copy, v->validity, size_bytes);
    }
    for (size_t i = 0; i < child_count_of(v); i++)
        TRY(unshare_validity(&v->children[i], &added->children[i], mem, err));
    return FLETCH_OK;
}

fletch_status arrow_add_entries(const arrow_importer *im, const arrow_field *f, const arrow_array *a, bool is_lasting,
                                arena *mem, arrow_entries *entries) {
    if (a->length > MAX_DICTIONARY_ENTRIES) return ipc_fail(im->err, "a dictionary has more than 2^31 values");
    uint32_t count = (uint32_t)a->length;
    vec added;
    TRY(arrow_import(im, f, a, (arrow_rows){0, count, count}, &added));
    if (!is_lasting) {
        vec borrowed = added;
        TRY(vec_alloc(f->type, 0, im->mem, &added, im->err));
        TRY(vec_append(&borrowed, 0, count, &added, im->mem, im->err));
        TRY(vec_keep_strings(&added, mem, im->err));
    }
    if (f->order) TRY(arrow_order_extend(f->order, &added, im->err));
    entries->id = vec_new_dictionary_id();
    TRY(unshare_validity(&entries->values, &added, mem, im->err));
    return vec_append(&added, 0, count, &entries->values, mem, im->err);
}

static bool copy_children(vec *v, arena *mem) {
    size_t count = child_count_of(v);
    if (count == 0) return true;
    vec *children = ARENA_NEW(mem, vec, count);
    if (!children) return false;
    v->children = memcpy(children, v->children, count * sizeof *children);
    for (size_t i = 0; i < count; i++)
        if (!copy_children(&children[i], mem)) return false;
    return true;
}

fletch_status arrow_copy_entries(const arrow_entries *from, arena *mem, arrow_entries *out, fletch_error *err) {
    *out = *from;
    return copy_children(&out->values, mem) ? FLETCH_OK : err_nomem(err);
}

/* The C data interface. */

fletch_status arrow_import_dictionary(const arrow_importer *im, const arrow_field *f, const struct ArrowArray *from,
                                      const arrow_entries **out) {
    arrow_array values;
    arrow_entries *entries;
    TRY(arrow_array_of(im, f, from, &values));
    TRY(import_alloc(im, 1, sizeof *entries, &entries));
    TRY(arrow_start_entries(f, im->mem, entries, im->err));
    *out = entries;
    return arrow_add_entries(im, f, &values, true, im->mem, entries);
}

fletch_status arrow_array_of(const arrow_importer *im, const arrow_field *f, const struct ArrowArray *from,
                             arrow_array *out) {
    int64_t least_buffers = (int64_t)arrow_buffer_count(f->format.shape) + (f->format.shape == ARROW_VIEWS);
    if (from->length < 0 || from->offset < 0 || from->offset > INT64_MAX - from->length ||
        from->n_buffers < least_buffers || from->n_children != (int64_t)f->child_count ||
        !from->dictionary != !f->dictionary)
        return ipc_fail(im->err, "an array does not match its schema");
    *out = (arrow_array){(uint64_t)from->length, (uint64_t)from->offset,
                         .buffer_count = arrow_stored_buffer_count(f, from)};
    out->may_have_nulls = from->null_count && out->buffer_count && from->buffers[ARROW_VALIDITY_BUFFER];
    TRY(import_alloc(im, out->buffer_count, sizeof *out->buffers, &out->buffers));
    for (size_t i = 0; i < out->buffer_count; i++)
        out->buffers[i] = (arrow_buffer){from->buffers[i], arrow_buffer_bytes(f, from, i)};
    TRY(import_alloc(im, f->child_count, sizeof *out->children, &out->children));
    for (size_t i = 0; i < f->child_count; i++)
        TRY(arrow_array_of(im, &f->children[i], from->children[i], &out->children[i]));
    if (!f->dictionary) return FLETCH_OK;
    return im->find_entries ? im->find_entries(im, f, from->dictionary, &out->dictionary)
                            : arrow_import_dictionary(im, f->dictionary, from->dictionary, &out->dictionary);
}
