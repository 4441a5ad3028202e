/* Opens the files that a statement's filters are foreseen to leave, as a source that knows nothing of the others.
 *
 * Each choice of files has a view of its own, so what one statement reads has no say in the columns of the next. */
#include "dataset/dataset.h"
#include "dataset/partitions_internal.h"
#include "scan/options.h"

/* Beside those of the current statement. */
#define KEPT_VIEW_COUNT 4

typedef struct view {
    struct view *older;
    arena mem;
    const bool *skipped_files; /* NULL if it has them all. */
    partitioned *table;
    int64_t used_us; /* When the last statement that used it started. */
} view;

typedef struct {
    source source;
    source_args args;
    partition_keys keys;
    files_opener opener;
    view *newest;
} view_set;

/* Each key by both of the names that it may turn out to have. */
static const type *columns(source *src, builder *b) {
    const partition_keys *keys = &((const view_set *)src)->keys;
    field *fields = BLD_NEW(b, field, 2 * keys->count);
    for (size_t i = 0; i < keys->count; i++) {
        const partition_key *key = &keys->items[i];
        fields[2 * i] = (field){key->name, key->values.type};
        fields[2 * i + 1] = (field){bld_format(b, "%.*s" PATH_SUFFIX, SLICE_ARG(key->name)), key->values.type};
    }
    return type_struct(b, fields, 2 * keys->count);
}

static const bool *foresee_skipped_files(builder *b, const view_set *set, expr_list filters) {
    /* A pipe can be read by one source only. */
    for (size_t i = 0; i < set->args.files.count; i++)
        if (set->args.files.entries[i].is_pipe) return NULL;
    scan_request request = {.field_count = 2 * set->keys.count, filters.items, filters.count};
    field_source *origins = BLD_NEW(b, field_source, request.field_count);
    for (size_t i = 0; i < request.field_count; i++) origins[i] = (field_source){ORIGIN_PATH, &set->keys.items[i / 2]};
    return partitions_apply_filters(b, (uint32_t)set->args.files.count, &request, origins,
                                    BLD_NEW(b, bool, filters.count));
}

static vec reordered(builder *b, const vec *by_file, const uint32_t *order) {
    vec result;
    bld_check(b, vec_alloc(by_file->type, by_file->count, b->mem, &result, b->err));
    bld_check(b, vec_copy(by_file, order, by_file->count, &result, NULL, 0, b->mem, b->err));
    return result;
}

typedef struct {
    const view_set *set;
    view *opened;
} opening;

static void open_files(builder *b, void *context) {
    const view_set *set = ((opening *)context)->set;
    view *v = ((opening *)context)->opened;
    uint32_t file_count = (uint32_t)set->args.files.count, *order = BLD_NEW(b, uint32_t, file_count), count = 0;
    if (v->skipped_files) v->skipped_files = memcpy(BLD_NEW(b, bool, file_count), v->skipped_files, file_count);
    for (uint32_t file = 0; file < file_count; file++)
        if (!v->skipped_files || !v->skipped_files[file]) order[count++] = file;
    /* If none is left, one must still give the columns, and show whether the files have their own of a key's name. */
    source_args args = set->args;
    args.files = (io_listing){BLD_NEW(b, io_entry, MAX(count, 1)), MAX(count, 1)};
    for (uint32_t file = 0; v->skipped_files && file < file_count; file++)
        if (v->skipped_files[file]) order[count++] = file;
    for (size_t i = 0; i < args.files.count; i++) args.files.entries[i] = set->args.files.entries[order[i]];

    partition_keys keys = {0};
    for (size_t i = 0; i < set->keys.count; i++) {
        partition_key key = set->keys.items[i];
        key.texts = reordered(b, &key.texts, order);
        key.values = reordered(b, &key.values, order);
        LIST_PUSH(b, &keys, key);
    }
    v->table = partitions_wrap(b, set->opener.open(b, set->opener.format, &args), keys, (uint32_t)args.files.count);
    uint64_t *sizes_bytes = BLD_NEW(b, uint64_t, file_count);
    for (uint32_t i = 0; i < file_count; i++) sizes_bytes[i] = set->args.files.entries[order[i]].size_bytes;
    v->table->sizes_bytes = sizes_bytes;
}

static void close_view(view *v) {
    arena_release(&v->mem);
    mem_free(v);
}

static bool skips_same_files(const view_set *set, const bool *a, const bool *b) {
    return a && b ? memcmp(a, b, set->args.files.count) == 0 : a == b;
}

/* Unlinks the view for these files if there is one, and closes those that have gone unused for longest. */
static view *take_view(view_set *set, const bool *skipped_files, int64_t started_us) {
    view *found = NULL;
    size_t idle_count = 0;
    for (view **link = &set->newest, *v; (v = *link);) {
        if (skips_same_files(set, v->skipped_files, skipped_files)) {
            *link = (found = v)->older;
        } else if (v->skipped_files && v->used_us != started_us && ++idle_count > KEPT_VIEW_COUNT) {
            *link = v->older;
            close_view(v);
        } else {
            link = &v->older;
        }
    }
    return found;
}

static fletch_status use_view(builder *b, view_set *set, const bool *skipped_files) {
    view *v = take_view(set, skipped_files, b->env->started_us);
    if (!v) {
        if (!(v = mem_alloc(b->env->budget, sizeof *v))) return err_nomem(b->err);
        *v = (view){.mem = {b->env->budget}, skipped_files};
        fletch_status status = bld_run(&v->mem, b->env, open_files, &(opening){set, v}, b->err);
        if (status != FLETCH_OK) {
            close_view(v);
            return status;
        }
    }
    v->used_us = b->env->started_us;
    v->older = set->newest;
    set->newest = v;
    return FLETCH_OK;
}

static source *narrow(source *src, builder *b, expr_list filters) {
    view_set *set = (view_set *)src;
    const bool *skipped_files = filters.count ? foresee_skipped_files(b, set, filters) : NULL;
    fletch_status status = use_view(b, set, skipped_files);
    /* An option may name a column of the other files, and a file that is ruled out may well be damaged. */
    bool may_mend = skipped_files && (status == FLETCH_SQL || !memchr(skipped_files, false, set->args.files.count));
    if (status == FLETCH_OK ? set->newest->table->outgrown_us == b->env->started_us : may_mend && blames_file(status))
        status = use_view(b, set, NULL);
    bld_check(b, status);
    return &set->newest->table->source;
}

static void release(void *context) {
    view_set *set = context;
    for (view *v; (v = set->newest); close_view(v)) set->newest = v->older;
}

source *partitions_open(builder *b, files_opener opener, const source_args *args) {
    static const source_class view_set_class = {.columns = columns, .narrow = narrow};
    partition_keys keys = partition_keys_of(b, args);
    if (keys.count == 0) return opener.open(b, opener.format, args);
    view_set *set = BLD_NEW(b, view_set, 1);
    *set = (view_set){{&view_set_class}, options_keep(b, args), keys, opener};
    bld_own(b, release, set);
    return &set->source;
}
