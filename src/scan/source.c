#include "scan/source.h"

#include "function/nested/struct.h"

bool field_path_equal(field_path a, field_path b) {
    for (size_t i = 0; a.depth == b.depth && i < a.depth; i++)
        if (!slice_equal(a.names[i], b.names[i])) return false;
    return a.depth == b.depth;
}

slice field_path_text(builder *b, field_path path) { return join_names(b, path.names, path.depth); }

bool scan_field_equal(const scan_field *a, const scan_field *b) {
    return field_path_equal(a->path, b->path) && a->is_length == b->is_length && a->repeat == b->repeat &&
           type_equal(a->type, b->type);
}

scan_field scan_field_of_column(const type *columns, size_t index) {
    const field *column = &columns->fields[index];
    scan_field whole = {{&column->name, 1}, column->type};
    for (size_t i = 0; i < index; i++) whole.repeat += slice_equal(columns->fields[i].name, column->name);
    return whole;
}

ptrdiff_t scan_field_column(const type *columns, const scan_field *wanted) {
    for (size_t i = 0, repeat = 0; i < columns->field_count; i++)
        if (slice_equal(columns->fields[i].name, wanted->path.names[0]) && repeat++ == wanted->repeat)
            return (ptrdiff_t)i;
    return -1;
}

slice scan_field_text(builder *b, const scan_field *wanted) {
    slice path = field_path_text(b, wanted->path);
    return wanted->is_length ? bld_format(b, "len(%.*s)", SLICE_ARG(path)) : path;
}
