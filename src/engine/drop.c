/* DROP. */
#include "engine/command.h"

const catalog_entry *find_index(const snapshot *s, slice schema, slice name, size_t *place) {
    for (size_t i = 0; i < snapshot_count(s); i++) {
        const definition *d = s->entries[i].definition;
        for (*place = 0; slice_equal_nocase(d->schema, schema) && *place < d->constraints.count; ++*place) {
            const constraint *c = &d->constraints.items[*place];
            if (constraint_is_index(c) && slice_equal_nocase(c->name, name)) return &s->entries[i];
        }
    }
    return NULL;
}

static void drop_index(builder *b, command *c, object_address at) {
    const catalogs *seen = command_sees(c);
    size_t place = 0;
    const catalog_entry *entry = at.may_be_temporary ? find_index(seen->temporary, at.schema, at.name, &place) : NULL;
    if (!entry && at.may_be_stored) entry = find_index(seen->stored, at.schema, at.name, &place);
    if (!entry && c->ast->is_conditional) return;
    if (!entry) bld_fail(b, "there is no index named \"%s\"", EXCERPT(at.name));
    definition draft = definition_draft(b, entry->definition);
    undefine_constraint(&draft, place);
    redefine_table(b, c, entry->table, &draft, false);
}

static void drop_schema(builder *b, command *c, object_address at) {
    const snapshot *stored = command_sees(c)->stored;
    if (slice_is(at.name, DEFAULT_SCHEMA)) bld_fail(b, "the schema \"" DEFAULT_SCHEMA "\" cannot be dropped");
    if (!at.may_be_stored || !slice_is(at.schema, DEFAULT_SCHEMA) ||
        !object_find_schema(command_sees(c), at.name).data) {
        if (c->ast->is_conditional) return;
        object_fail_missing(b, command_sees(c), OBJECT_SCHEMA, c->ast->name.parts);
    }
    for (size_t i = 0; i < snapshot_count(stored); i++) {
        const definition *d = stored->entries[i].definition;
        if (!slice_equal_nocase(d->schema, at.name)) continue;
        if (d->kind != OBJECT_SCHEMA && !c->ast->cascades)
            bld_fail_hint(b, "DROP SCHEMA ... CASCADE drops what it holds too", "the schema \"%s\" holds the %s \"%s\"",
                          EXCERPT(d->schema), object_kind_name(d->kind), EXCERPT(d->name));
        command_remove(b, c, d);
    }
}

void start_drop(builder *b, command *c) {
    const ast_command *ast = c->ast;
    b->sql_offset = ast->name.sql_offset;
    if (ast->object == AST_OBJECT_INDEX || ast->object == AST_OBJECT_SCHEMA) {
        (ast->object == AST_OBJECT_INDEX ? drop_index
                                         : drop_schema)(b, c, object_address_of(command_sees(c), ast->name.parts));
        return;
    }
    object_kind kind = object_kind_of(ast->object);
    if (kind == OBJECT_MACRO && !object_find(command_sees(c), kind, ast->name.parts) &&
        object_find(command_sees(c), OBJECT_TABLE_MACRO, ast->name.parts))
        kind = OBJECT_TABLE_MACRO;
    const catalog_entry *entry = command_find(b, c, kind);
    if (entry) command_remove(b, c, entry->definition);
}
