/* What the files that are open anyway show, scaled up to all of them by their sizes. */
#include <math.h>

#include "dataset/dataset_internal.h"

#define MAX_CONSULTED_FILES 8

/* A file's own field for a whole column, at the same type. A path into a struct counts if it is spelled alike. */
static bool find_own_field(const dataset *set, const type *file_columns, const scan_field *wanted, scan_field *own) {
    ptrdiff_t column = scan_field_column(set->row_type, wanted);
    if (column < 0 || wanted->is_length) return false;
    *own = *wanted;
    if (file_columns == set->row_type) return true;
    ptrdiff_t index = wanted->repeat ? -1 : type_find_field(file_columns, wanted->path.names[0]);
    own->column = (uint32_t)index;
    return index >= 0 && type_equal(file_columns->fields[index].type, set->row_type->fields[column].type);
}

static double add_file(builder *b, const dataset *set, const file_table *file, const scan_field *fields,
                       size_t field_count, field_estimate *estimates) {
    scan_field *own_fields = BLD_NEW(b, scan_field, field_count);
    size_t *places = BLD_NEW(b, size_t, field_count), count = 0;
    for (size_t i = 0; i < field_count; i++)
        if (find_own_field(set, file->columns, &fields[i], &own_fields[count])) places[count++] = i;
    field_estimate *own = BLD_NEW(b, field_estimate, count);
    double row_count = set->format->estimate(b, file, own_fields, count, own);
    for (size_t i = 0; i < count; i++) {
        field_estimate *all = &estimates[places[i]];
        all->distinct_count = fmax(all->distinct_count, own[i].distinct_count);
        if (own[i].has_range) estimate_enclose(all, own[i].lowest, own[i].highest);
    }
    return row_count;
}

double dataset_estimate(source *src, builder *b, const scan_field *fields, size_t field_count,
                        field_estimate *estimates) {
    const dataset *set = (const dataset *)src;
    if (src->is_live) return UNKNOWN_ROW_COUNT;
    double all_bytes = 0, seen_bytes = 0, seen_rows = 0;
    size_t seen_count = 0;
    for (size_t i = 0; i < set->args.files.count; i++) {
        const opened_file *opened = set->files[i].schema;
        double size_bytes = (double)set->args.files.entries[i].size_bytes;
        all_bytes += size_bytes;
        if (!opened || opened->file != i || seen_count == MAX_CONSULTED_FILES) continue;
        seen_rows += add_file(b, set, opened->table, fields, field_count, estimates);
        seen_bytes += size_bytes;
        seen_count++;
    }
    if (seen_count == set->args.files.count) return seen_rows;
    /* An empty first file says nothing of the others. */
    double row_count = seen_rows > 0 ? seen_rows * all_bytes / seen_bytes : all_bytes / GUESSED_ROW_BYTES;
    for (size_t i = 0; seen_rows > 0 && i < field_count; i++)
        estimate_extrapolate(&estimates[i], fields[i].type, seen_rows / (double)seen_count, row_count);
    return row_count;
}
