#include "engine/object_names.h"

#include "function/nested/struct.h"

slice object_find_schema(const catalogs *seen, slice name) {
    if (slice_is(name, DEFAULT_SCHEMA)) return SLICE(DEFAULT_SCHEMA);
    const catalog_entry *entry = snapshot_find(seen->stored, OBJECT_SCHEMA, name, name);
    return entry ? entry->definition->name : (slice){0};
}

object_address object_address_of(const catalogs *seen, ast_name_list parts) {
    slice first = parts.items[0];
    object_address address = {true, true, SLICE(DEFAULT_SCHEMA), parts.items[parts.count - 1]};
    bool is_temporary = slice_is(first, TEMPORARY_CATALOG), is_stored = slice_is(first, STORED_CATALOG);
    bool has_catalog =
        parts.count > 2 || (parts.count == 2 && (is_temporary || is_stored) && !object_find_schema(seen, first).data);
    if (parts.count > (size_t)1 + has_catalog) address.schema = parts.items[parts.count - 2];
    if (!has_catalog) return address;
    address.may_be_temporary = is_temporary && parts.count <= 3;
    address.may_be_stored = is_stored && parts.count <= 3;
    return address;
}

const catalog_entry *object_find(const catalogs *seen, object_kind kind, ast_name_list parts) {
    object_address at = object_address_of(seen, parts);
    const catalog_entry *entry = at.may_be_temporary ? snapshot_find(seen->temporary, kind, at.schema, at.name) : NULL;
    return entry || !at.may_be_stored ? entry : snapshot_find(seen->stored, kind, at.schema, at.name);
}

static void offer_names(const snapshot *s, object_kind kind, suggestion *nearest) {
    for (size_t i = 0; i < snapshot_count(s); i++) {
        const definition *d = s->entries[i].definition;
        bool is_of_kind = d->kind == kind || (kind == OBJECT_TABLE && d->kind == OBJECT_VIEW);
        if (is_of_kind && !slice_equal_nocase(d->name, nearest->wanted)) suggestion_offer(nearest, d->name);
    }
}

void object_offer_names(const catalogs *seen, object_kind kind, suggestion *nearest) {
    offer_names(seen->temporary, kind, nearest);
    offer_names(seen->stored, kind, nearest);
}

void object_fail_missing(builder *b, const catalogs *seen, object_kind kind, ast_name_list parts) {
    suggestion nearest = {parts.items[parts.count - 1]};
    object_offer_names(seen, kind, &nearest);
    bld_fail_hint(b, suggestion_advice(&nearest).text, "there is no %s named \"%s\"", object_kind_name(kind),
                  EXCERPT(join_names(b, parts.items, parts.count)));
}

ast_name_list object_full_name(builder *b, const definition *d) {
    ast_name_list parts = {0};
    LIST_PUSH(b, &parts, object_catalog_name(d));
    LIST_PUSH(b, &parts, d->schema);
    LIST_PUSH(b, &parts, d->name);
    return parts;
}
