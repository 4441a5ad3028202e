#include "engine/registered.h"

#include "format/arrow/stream_table.h"

typedef struct stream_link {
    struct stream_link *next;
    stream_table *table;
    bool is_found; /* By the finder, whose names are the host's and may differ just by case. */
} stream_link;

/* Takes over the reference. */
static fletch_status push_table(stream_link **list, stream_table *table, bool is_found, fletch_error *err) {
    stream_link *link = mem_alloc(table->mem.budget, sizeof *link);
    if (!link) {
        stream_table_release(table);
        return err_nomem(err);
    }
    *link = (stream_link){*list, table, is_found};
    *list = link;
    return FLETCH_OK;
}

/* Releasing runs the host's code, which may use the list, so that comes last. */
static void pop_table(stream_link **list) {
    stream_link *link = *list;
    *list = link->next;
    stream_table_release(link->table);
    mem_free(link);
}

static bool has_name(const stream_link *link, slice name) {
    return link->is_found ? slice_equal(link->table->name, name) : slice_equal_nocase(link->table->name, name);
}

static bool remove_table(stream_link **list, slice name) {
    while (*list && !has_name(*list, name)) list = &(*list)->next;
    if (!*list) return false;
    pop_table(list);
    return true;
}

static stream_table *find_table(const stream_link *link, slice name) {
    while (link && !has_name(link, name)) link = link->next;
    return link ? link->table : NULL;
}

fletch_status registry_add(stream_registry *registry, mem_budget *budget, slice name, struct ArrowArrayStream *stream,
                           fletch_stream_use use, fletch_error *err) {
    stream_table *table;
    TRY(stream_table_new(budget, name, stream, use, &table, err));
    TRY(push_table(&registry->tables, table, false, err));
    remove_table(&registry->tables->next, name);
    return FLETCH_OK;
}

bool registry_remove(stream_registry *registry, slice name) { return remove_table(&registry->tables, name); }

void registry_clear(stream_registry *registry) {
    registry->finder = NULL;
    while (registry->tables) pop_table(&registry->tables);
}

const field *registry_list(const stream_registry *registry, builder *b, size_t *count) {
    LIST_OF(field) tables = {0};
    for (const stream_link *link = registry->tables; link; link = link->next)
        LIST_PUSH(b, &tables, {link->table->name, stream_table_class.columns(&link->table->source, b)});
    *count = tables.count;
    return tables.items;
}

source *streams_find_registered(statement_streams *streams, const stream_registry *registry, builder *b, slice name,
                                suggestion *nearest) {
    stream_table *table = find_table(streams->tables, name);
    if (table) return &table->source;
    table = find_table(registry->tables, name);
    if (table) bld_check(b, push_table(&streams->tables, stream_table_retain(table), false, b->err));
    for (const stream_link *link = registry->tables; !table && link; link = link->next)
        suggestion_offer(nearest, link->table->name);
    return table ? &table->source : NULL;
}

source *streams_ask_finder(statement_streams *streams, const stream_registry *registry, builder *b, slice name) {
    if (!registry->finder) return NULL;
    struct ArrowArrayStream stream = {0};
    fletch_stream_use use = FLETCH_KEEP_BATCHES;
    fletch_error reason = {0};
    if (!registry->finder(registry->finder_context, bld_copy(b, name).data, &stream, &use, &reason))
        bld_check(b, err_set(b->err, FLETCH_HOST, "cannot get table \"%s\": %.*s", EXCERPT(name),
                             (int)sizeof reason.message, reason.message));
    if (!stream.release) return NULL;
    stream_table *table;
    bld_check(b, stream_table_new(b->env->budget, name, &stream, use, &table, b->err));
    bld_check(b, push_table(&streams->tables, table, true, b->err));
    return &table->source;
}

void streams_release(statement_streams *streams) {
    while (streams->tables) pop_table(&streams->tables);
}
