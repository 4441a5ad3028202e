/* Our types as Arrow's. arrow_layout.c lays the values out to match. */
#include "vector/arrow/layout.h"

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
    [TYPE_TIMESTAMP_S] = "tss:",
    [TYPE_TIMESTAMP_MS] = "tsm:",
    [TYPE_TIMESTAMP] = "tsu:",
    [TYPE_TIMESTAMP_NS] = "tsn:",
    [TYPE_TIMESTAMPTZ] = "tsu:UTC",
    [TYPE_INTERVAL] = "tin",
    [TYPE_UUID] = "w:16",
    [TYPE_VARCHAR] = "u",
    [TYPE_JSON] = "u",
    [TYPE_BLOB] = "z",
    [TYPE_VARIANT] = "u",
    [TYPE_LIST] = "+l",
    [TYPE_MAP] = "+m",
    [TYPE_STRUCT] = "+s",
};

static const char *const extensions[TYPE_ANY] = {
    [TYPE_UUID] = "arrow.uuid", [TYPE_JSON] = "arrow.json", [TYPE_VARIANT] = "arrow.json"};

/* Metadata is a count of pairs, then each key and each value behind its length. */
static const char *extension_metadata(const char *extension, arena *mem) {
    const slice parts[] = {SLICE("ARROW:extension:name"), slice_of(extension), SLICE("ARROW:extension:metadata"),
                           SLICE("")};
    size_t size = 4;
    for (size_t i = 0; i < COUNT_OF(parts); i++) size += 4 + parts[i].size;
    char *metadata = arena_alloc(mem, size);
    if (!metadata) return NULL;
    store_u32(metadata, COUNT_OF(parts) / 2);
    char *at = metadata + 4;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        store_u32(at, (uint32_t)parts[i].size);
        memcpy(at + 4, parts[i].data, parts[i].size);
        at += 4 + parts[i].size;
    }
    return metadata;
}

static fletch_status describe(field f, arena *mem, struct ArrowSchema *out, fletch_error *err) {
    const type *t = f.type;
    assert(t->id < TYPE_ANY);
    if (f.name.size && memchr(f.name.data, '\0', f.name.size))
        return err_set(err, FLETCH_VALUE, "cannot write the name \"%s\" as Arrow: it holds a NUL", EXCERPT(f.name));
    size_t child_count = t->element ? 1 : t->field_count;
    struct ArrowSchema *children = ARENA_NEW(mem, struct ArrowSchema, child_count);
    *out = (struct ArrowSchema){
        .format = t->id == TYPE_DECIMAL ? arena_format(mem, "d:%u,%u", t->precision, t->scale) : formats[t->id],
        .name = arena_copy(mem, f.name),
        .metadata = extensions[t->id] ? extension_metadata(extensions[t->id], mem) : NULL,
        .flags = ARROW_FLAG_NULLABLE,
        .n_children = (int64_t)child_count,
        .children = ARENA_NEW(mem, struct ArrowSchema *, child_count),
    };
    if (!children || !out->format || !out->name || !out->children || (extensions[t->id] && !out->metadata))
        return err_nomem(err);
    for (size_t i = 0; i < child_count; i++) {
        out->children[i] = &children[i];
        field element = {t->id == TYPE_MAP ? SLICE("entries") : SLICE("item"), t->element};
        TRY(describe(t->element ? element : t->fields[i], mem, &children[i], err));
    }
    if (t->id == TYPE_MAP) children->flags = children->children[0]->flags = 0; /* No entry or key may be NULL. */
    return FLETCH_OK;
}

fletch_status arrow_lay_out_schema(const type *columns, arena *mem, struct ArrowSchema *out, fletch_error *err) {
    TRY(describe((field){SLICE(""), columns}, mem, out, err));
    out->flags = 0;
    return FLETCH_OK;
}
