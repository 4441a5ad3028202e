/* Our types as Arrow's. field.c goes the other way. */
#include "vector/arrow/schema.h"

#include "base/time_zone.h"

typedef struct ArrowSchema node;

static const char *const formats[TYPE_ANY] = {
    [TYPE_NULL] = "n",
    [TYPE_BOOLEAN] = "b",
    [TYPE_TINYINT] = "c",
    [TYPE_SMALLINT] = "s",
    [TYPE_INTEGER] = "i",
    [TYPE_BIGINT] = "l",
    [TYPE_HUGEINT] = "d:38,0",
    [TYPE_UTINYINT] = "C",
    [TYPE_USMALLINT] = "S",
    [TYPE_UINTEGER] = "I",
    [TYPE_UBIGINT] = "L",
    [TYPE_FLOAT] = "f",
    [TYPE_DOUBLE] = "g",
    [TYPE_DATE] = "tdD",
    [TYPE_TIME] = "ttu",
    [TYPE_TIME_NS] = "ttn",
    [TYPE_TIMESTAMP_S] = "tss:",
    [TYPE_TIMESTAMP_MS] = "tsm:",
    [TYPE_TIMESTAMP] = "tsu:",
    [TYPE_TIMESTAMP_NS] = "tsn:",
    [TYPE_TIMESTAMPTZ] = "tsu:UTC",
    [TYPE_TIMESTAMPTZ_NS] = "tsn:UTC",
    [TYPE_INTERVAL] = "tin",
    [TYPE_DURATION] = "tDn",
    [TYPE_UUID] = "w:16",
    [TYPE_VARCHAR] = "u",
    [TYPE_JSON] = "u",
    [TYPE_BLOB] = "z",
    [TYPE_VARIANT] = "u",
    [TYPE_INTERVAL_NS] = "tin",
    [TYPE_LIST] = "+l",
    [TYPE_MAP] = "+m",
    [TYPE_STRUCT] = "+s",
};

static const char *const extensions[TYPE_ANY] = {
    [TYPE_UUID] = "arrow.uuid", [TYPE_JSON] = "arrow.json", [TYPE_VARIANT] = "arrow.json"};

const char *arrow_make_metadata(const slice *keys_and_values, size_t pair_count, arena *mem) {
    size_t size = 4;
    for (size_t i = 0; i < 2 * pair_count; i++) size += 4 + keys_and_values[i].size;
    char *metadata = arena_alloc(mem, size);
    if (!metadata) return NULL;
    store_u32(metadata, (uint32_t)pair_count);
    char *at = metadata + 4;
    for (size_t i = 0; i < 2 * pair_count; i++) {
        store_u32(at, (uint32_t)keys_and_values[i].size);
        at = mempcpy(at + 4, keys_and_values[i].data, keys_and_values[i].size);
    }
    return metadata;
}

bool arrow_find_metadata(const char *metadata, slice key, slice *value) {
    if (!metadata) return false;
    const char *at = metadata + 4;
    for (uint32_t left = load_u32(metadata); left; left--) {
        bool is_wanted = slice_equal(arrow_take_metadata_text(&at), key);
        slice text = arrow_take_metadata_text(&at);
        if (!is_wanted) continue;
        *value = text;
        return true;
    }
    return false;
}

slice arrow_metadata_bytes(const char *metadata) {
    if (!metadata) return SLICE("");
    const char *end = metadata + 4;
    for (size_t left = 2 * (size_t)load_u32(metadata); left; left--) arrow_take_metadata_text(&end);
    return slice_between(metadata, end);
}

static const char *copy_metadata(builder *b, const char *metadata) {
    return metadata ? bld_copy(b, arrow_metadata_bytes(metadata)).data : NULL;
}

static const char *default_format(builder *b, const type *t) {
    if (t->id == TYPE_DECIMAL || t->id == TYPE_WIDE_DECIMAL)
        return bld_format(b, "d:%u,%u%s", t->precision, t->scale, t->id == TYPE_DECIMAL ? "" : ",256").data;
    if (t->zone) return bld_format(b, "%.4s%s", formats[t->id], t->zone->name).data;
    if (type_leaves_as_text(t)) bld_fail_hint(b, "cast it to VARCHAR", "Arrow has no type for %s", TYPE_NAME(t));
    if (t->fixed_length) return bld_format(b, "+w:%u", t->fixed_length).data;
    if (t->id != TYPE_OPAQUE) return formats[t->id];
    slice format = SLICE("+ud:");
    for (size_t i = 0; i < t->members->field_count; i++)
        format = bld_format(b, "%s%s%zu", format.data, i ? "," : "", i);
    return format.data;
}

/* For the types that share their Arrow type with another; else NULL. */
static const char *distinguishing_name(const type *t) {
    if (t->id == TYPE_HUGEINT) return "HUGEINT";
    if (t->id == TYPE_VARIANT) return "VARIANT";
    return type_is_tuple(t) ? "TUPLE" : NULL;
}

static node default_node(builder *b, const type *t) {
    node result = {default_format(b, t), .flags = ARROW_FLAG_NULLABLE};
    slice parts[6];
    size_t count = 0;
    if (extensions[t->id]) {
        parts[count++] = SLICE("ARROW:extension:name");
        parts[count++] = slice_of(extensions[t->id]);
        parts[count++] = SLICE("ARROW:extension:metadata");
        parts[count++] = SLICE("");
    }
    if (distinguishing_name(t)) {
        parts[count++] = SLICE(ARROW_SQL_TYPE_KEY);
        parts[count++] = slice_of(distinguishing_name(t));
    }
    if (count) result.metadata = bld_need(b, arrow_make_metadata(parts, count / 2, b->mem));
    return result;
}

/* Export builds dictionaries anew, so one is ordered only if its type knows the order. */
static node copied_node(builder *b, const node *origin) {
    return (node){bld_copy(b, slice_of(origin->format)).data, .metadata = copy_metadata(b, origin->metadata),
                  .flags = origin->flags & ~(int64_t)ARROW_FLAG_DICTIONARY_ORDERED};
}

static node *add_children(builder *b, node *parent, size_t count) {
    node *children = BLD_NEW(b, node, count);
    parent->n_children = (int64_t)count;
    parent->children = BLD_NEW(b, node *, count);
    for (size_t i = 0; i < count; i++) parent->children[i] = &children[i];
    return children;
}

static slice name_or(const node *origin, const char *otherwise) {
    return slice_of(origin && origin->name ? origin->name : otherwise);
}

static void describe(builder *b, slice name, const type *t, const node *origin, node *out);

static void describe_fields(builder *b, const type *record, bool is_map_entry, node *out) {
    node *children = add_children(b, out, record->field_count);
    for (size_t i = 0; i < record->field_count; i++) {
        field f = record->fields[i];
        describe(b, is_map_entry ? name_or(f.type->origin, i ? "value" : "key") : f.name, f.type, f.type->origin,
                 &children[i]);
    }
}

static void describe_entries(builder *b, const type *entry, node *out) {
    *out = entry->origin ? copied_node(b, entry->origin) : default_node(b, entry);
    out->name = bld_copy(b, name_or(entry->origin, "entries")).data;
    describe_fields(b, entry, true, out);
    out->flags = 0; /* No entry or key may be NULL. */
    out->children[0]->flags &= ~(int64_t)ARROW_FLAG_NULLABLE;
}

static void describe(builder *b, slice name, const type *t, const node *origin, node *out) {
    assert(t->id < TYPE_ANY);
    if (name.size && memchr(name.data, '\0', name.size))
        bld_check(
            b, err_set(b->err, FLETCH_VALUE, "cannot write the name \"%s\" as Arrow: it holds a NUL", EXCERPT(name)));
    *out = origin ? copied_node(b, origin) : default_node(b, t);
    out->name = bld_copy(b, name).data;
    if (origin && origin->dictionary) {
        out->dictionary = BLD_NEW(b, node, 1);
        describe(b, SLICE(""), t, origin->dictionary, out->dictionary);
        out->dictionary->private_data = t->order;
        if (t->order) out->flags |= ARROW_FLAG_DICTIONARY_ORDERED;
    } else if (origin && strcmp(origin->format, "+r") == 0) {
        node *children = add_children(b, out, 2);
        describe(b, name_or(origin->children[0], "run_ends"), type_of(TYPE_BIGINT), origin->children[0], &children[0]);
        describe(b, name_or(origin->children[1], "values"), t, origin->children[1], &children[1]);
    } else if (t->id == TYPE_MAP) {
        describe_entries(b, t->element, add_children(b, out, 1));
    } else if (t->id == TYPE_LIST) {
        describe(b, name_or(t->element->origin, "item"), t->element, t->element->origin, add_children(b, out, 1));
    } else {
        describe_fields(b, t->members ? t->members : t, false, out);
        /* Of fields with the same name, some readers keep only one. */
        for (size_t i = 0; !origin && type_is_tuple(t) && i < t->field_count; i++)
            out->children[i]->name = bld_format(b, "v%zu", i + 1).data;
    }
}

/* Metadata such as that of pandas speaks of columns by name and type, so it holds only for the same ones. */
const node *arrow_table_origin(const type *columns) {
    if (columns->origin || !columns->field_count || !columns->fields[0].type->origin) return columns->origin;
    const node *table = columns->fields[0].type->origin->private_data;
    if (columns->fields[0].type->origin->release || !table || (size_t)table->n_children != columns->field_count)
        return NULL;
    for (size_t i = 0; i < columns->field_count; i++) {
        field column = columns->fields[i];
        if (column.type->origin != table->children[i] || !slice_equal(column.name, name_or(table->children[i], "")))
            return NULL;
    }
    return table;
}

typedef struct {
    const type *columns;
    node *out;
} description;

static void describe_table(builder *b, void *context) {
    description *d = context;
    const node *origin = arrow_table_origin(d->columns);
    describe(b, SLICE(""), d->columns, origin ? origin : &(node){formats[TYPE_STRUCT]}, d->out);
    d->out->flags = 0;
}

fletch_status arrow_lay_out_schema(const type *columns, arena *mem, node *out, fletch_error *err) {
    return bld_run(mem, NULL, describe_table, &(description){columns, out}, err);
}
