#include "scan/sink.h"

#include "base/name_map.h"

const type *sink_distinct_names(builder *b, const type *columns) {
    size_t count = columns->field_count;
    slice *names = BLD_NEW(b, slice, count);
    for (size_t i = 0; i < count; i++) names[i] = columns->fields[i].name;
    names_make_unique(b, names, count);
    field *fields = BLD_NEW(b, field, count);
    for (size_t i = 0; i < count; i++) fields[i] = (field){names[i], columns->fields[i].type};
    type *renamed = BLD_NEW(b, type, 1);
    *renamed = *columns;
    renamed->fields = fields;
    return renamed;
}
