#include "dataset/origins.h"

#include "vector/arrow/dictionary.h"
#include "vector/arrow/schema.h"

typedef struct ArrowSchema node;

static bool metadata_equal(const node *a, const node *b) {
    return slice_equal(arrow_metadata_bytes(a ? a->metadata : NULL), arrow_metadata_bytes(b ? b->metadata : NULL));
}

/* Names are left out: those of fields are in the types, and those of elements mean nothing. */
static bool nodes_equal(const node *a, const node *b) {
    if (!a || !b) return a == b;
    if (strcmp(a->format, b->format) != 0 || a->flags != b->flags || !metadata_equal(a, b)) return false;
    /* Any other children are the origins of the type's own. */
    for (int64_t i = 0; strcmp(a->format, "+r") == 0 && i < a->n_children; i++)
        if (!nodes_equal(a->children[i], b->children[i])) return false;
    return nodes_equal(a->dictionary, b->dictionary);
}

static bool have_equal_origins(const type *a, const type *b) {
    if (!a || !b) return a == b;
    for (size_t i = 0; i < a->field_count; i++)
        if (!have_equal_origins(a->fields[i].type, b->fields[i].type)) return false;
    return nodes_equal(a->origin, b->origin) && arrow_orders_equal(a->order, b->order) &&
           have_equal_origins(a->element, b->element) && have_equal_origins(a->members, b->members);
}

bool origins_equal(const type *a, const type *b) { return a == b || (type_equal(a, b) && have_equal_origins(a, b)); }

bool origin_allows_null(const type *t) { return !t->origin || t->origin->flags & ARROW_FLAG_NULLABLE; }

bool table_metadata_equal(const type *a, const type *b) {
    return metadata_equal(arrow_table_origin(a), arrow_table_origin(b));
}

const type *origins_for_many_files(builder *b, const type *t, bool keeps_table_metadata) {
    type *shared = BLD_NEW(b, type, 1);
    field *fields = BLD_NEW(b, field, t->field_count);
    *shared = *t;
    shared->fields = fields;
    for (size_t i = 0; i < t->field_count; i++)
        fields[i] = (field){t->fields[i].name, origins_for_many_files(b, t->fields[i].type, true)};
    if (t->element) shared->element = origins_for_many_files(b, t->element, true);
    if (t->members) shared->members = origins_for_many_files(b, t->members, true);
    if (!arrow_order_is_complete(t->order)) shared->order = NULL;
    /* Codes of 8 or 16 bits may number each file's values, and not those of all. */
    bool is_narrow = t->origin && t->origin->dictionary && !shared->order && strchr("cCsS", *t->origin->format);
    if (!t->origin || (!is_narrow && keeps_table_metadata)) return shared;
    node *origin = BLD_NEW(b, node, 1);
    *origin = *t->origin;
    origin->private_data = NULL;
    if (is_narrow) origin->format = "i";
    shared->origin = origin;
    return shared;
}
