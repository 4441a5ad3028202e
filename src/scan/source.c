#include "scan/source.h"

#include "function/nested/struct.h"

bool field_path_equal(field_path a, field_path b) {
    for (size_t i = 0; a.depth == b.depth && i < a.depth; i++)
        if (!slice_equal(a.names[i], b.names[i])) return false;
    return a.depth == b.depth;
}

slice field_path_text(builder *b, field_path path) { return join_names(b, path.names, path.depth); }
