#include "vector/arrow/plain_types.h"

#include "base/builder.h"
#include "base/words.h"

static bool is_plain(const struct ArrowSchema *origin, bool allows_dictionaries) {
    if (origin->dictionary) return allows_dictionaries && is_plain(origin->dictionary, true);
    const char *scale = origin->format[0] == 'd' ? strchr(origin->format, ',') : NULL;
    const char *width = scale ? strchr(scale + 1, ',') : NULL;
    if (width) return !words_contain(",32 ,64", slice_of(width));
    return origin->format[0] != 'v' && strncmp(origin->format, "+v", 2) != 0 && strcmp(origin->format, "+L") != 0 &&
           strcmp(origin->format, "+r") != 0;
}

const type *arrow_plain_type(builder *b, const type *t, bool allows_dictionaries) {
    bool keeps_origin = !t->origin || is_plain(t->origin, allows_dictionaries);
    if (keeps_origin && !type_is_nested(t) && !t->members) return t;
    type *plain = BLD_NEW(b, type, 1);
    *plain = *t;
    if (!keeps_origin) {
        plain->origin = NULL;
        plain->order = NULL;
    }
    if (t->element) plain->element = arrow_plain_type(b, t->element, allows_dictionaries);
    if (t->members) plain->members = arrow_plain_type(b, t->members, allows_dictionaries);
    field *fields = BLD_NEW(b, field, t->field_count);
    for (size_t i = 0; i < t->field_count; i++)
        fields[i] = (field){t->fields[i].name, arrow_plain_type(b, t->fields[i].type, allows_dictionaries)};
    plain->fields = fields;
    return plain;
}
