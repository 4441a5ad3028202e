/* From the syntax of columns and constraints to a table's definition. */
#include "engine/command.h"
#include "engine/row_rules.h"

void define_columns(builder *b, definition *draft, const ast_column *columns, size_t count) {
    size_t old_count = draft->type ? draft->type->field_count : 0;
    field *fields = BLD_NEW(b, field, old_count + count);
    column_rule *rules = BLD_NEW(b, column_rule, old_count + count);
    name_map names = {.ignores_case = true};
    for (size_t i = 0; i < old_count; i++) {
        fields[i] = draft->type->fields[i];
        rules[i] = draft->rules[i];
        *name_map_value(b, &names, fields[i].name) = true;
    }
    for (size_t i = 0; i < count; i++) {
        b->sql_offset = columns[i].sql_offset;
        if ((*name_map_value(b, &names, columns[i].name))++)
            bld_fail(b, "the table \"%s\" already has a column named \"%s\"", EXCERPT(draft->name),
                     EXCERPT(columns[i].name));
        b->sql_offset = columns[i].type->sql_offset;
        fields[old_count + i] = (field){columns[i].name, bind_type(b, columns[i].type)};
        rules[old_count + i] = (column_rule){columns[i].is_required, columns[i].default_sql};
    }
    draft->type = type_struct(b, fields, old_count + count);
    draft->rules = rules;
}

static bool has_constraint_named(const definition *d, slice name) {
    for (size_t i = 0; i < d->constraints.count; i++)
        if (slice_equal_nocase(d->constraints.items[i].name, name)) return true;
    return false;
}

static slice constraint_name(builder *b, const definition *d, const constraint *c) {
    slice stem = d->name;
    for (size_t i = 0; i < c->columns.count; i++)
        stem = bld_format(b, "%.*s_%.*s", SLICE_ARG(stem), SLICE_ARG(d->type->fields[c->columns.items[i]].name));
    const char *suffix = c->kind == CONSTRAINT_CHECK ? "check" : c->kind == CONSTRAINT_UNIQUE ? "key" : "pkey";
    slice name = bld_format(b, "%.*s_%s", SLICE_ARG(stem), suffix);
    for (size_t number = 2; has_constraint_named(d, name); number++)
        name = bld_format(b, "%.*s_%s_%zu", SLICE_ARG(stem), suffix, number);
    return name;
}

static void add_constrained_column(builder *b, definition *draft, constraint *c, slice name) {
    if (c->kind == CONSTRAINT_CHECK && type_find_field(draft->type, name) < 0) return;
    size_t column = command_find_column(b, draft, name);
    bool is_repeated = constraint_find_column(c, column) >= 0;
    if (is_repeated && c->kind <= CONSTRAINT_UNIQUE) bld_fail(b, "the key has the column \"%s\" twice", EXCERPT(name));
    if (is_repeated) return;
    LIST_PUSH(b, &c->columns, column);
    if (c->kind == CONSTRAINT_CHECK) LIST_PUSH(b, &c->names_in_sql, draft->type->fields[column].name);
    if (c->kind == CONSTRAINT_PRIMARY_KEY) draft->rules[column].is_required = true;
}

void define_constraint(builder *b, definition *draft, const ast_constraint *ast) {
    static const constraint_kind kinds[] = {[AST_PRIMARY_KEY] = CONSTRAINT_PRIMARY_KEY,
                                            [AST_UNIQUE] = CONSTRAINT_UNIQUE,
                                            [AST_UNIQUE_INDEX] = CONSTRAINT_UNIQUE_INDEX,
                                            [AST_PLAIN_INDEX] = CONSTRAINT_INDEX,
                                            [AST_CHECK] = CONSTRAINT_CHECK};
    constraint c = {kinds[ast->kind], ast->name, .sql = ast->sql};
    b->sql_offset = ast->sql_offset;
    for (size_t i = 0; c.kind == CONSTRAINT_PRIMARY_KEY && i < draft->constraints.count; i++)
        if (draft->constraints.items[i].kind == CONSTRAINT_PRIMARY_KEY)
            bld_fail(b, "the table \"%s\" already has a primary key", EXCERPT(draft->name));
    for (size_t i = 0; i < ast->columns.count; i++) add_constrained_column(b, draft, &c, ast->columns.items[i]);
    if (!c.name.data) c.name = constraint_name(b, draft, &c);
    LIST_PUSH(b, &draft->constraints, c);
}

void undefine_constraint(definition *draft, size_t place) {
    constraint *gap = &draft->constraints.items[place];
    memmove(gap, gap + 1, (--draft->constraints.count - place) * sizeof *gap);
}

const definition *define_table(builder *b, const definition *draft) {
    const definition *d = definition_new(b, draft);
    row_rules_bind(b, d);
    for (size_t i = 0; i < d->type->field_count; i++) row_default_value(b, d, i);
    return d;
}
