/* Opening files, and telling which of them have the same columns. Memory grows with the schemas, not with the files. */
#include "dataset/dataset_internal.h"
#include "dataset/origins.h"

static uint64_t hash_type(const type *t) {
    uint64_t hash = hash_word(HASH_SEED, (uint64_t)t->id << 16 | (uint64_t)t->precision << 8 | t->scale);
    for (size_t i = 0; i < t->field_count; i++)
        hash = hash_word(hash_word(hash, hash_bytes(t->fields[i].name)), hash_type(t->fields[i].type));
    return t->element ? hash_word(hash, hash_type(t->element)) : hash;
}

/* Metadata about the whole table may differ in every file, so it makes no schema of its own. */
static bool is_same_schema(const type *a, const type *b) {
    if (!type_equal(a, b)) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (!origins_equal(a->fields[i].type, b->fields[i].type)) return false;
    return true;
}

static void find_schema(dataset *set, opened_file *opened) {
    const type *columns = opened->table->columns;
    opened_file **link = &set->buckets[hash_type(columns) % SCHEMA_BUCKET_COUNT];
    pthread_mutex_lock(&set->lock);
    while (*link && !is_same_schema((*link)->table->columns, columns)) link = &(*link)->next_in_bucket;
    if (!*link) {
        opened->schema_number = set->schema_count++;
        *link = opened;
    }
    opened->schema = *link;
    pthread_mutex_unlock(&set->lock);
    if (!table_metadata_equal(columns, opened->schema->table->columns)) set->has_unlike_metadata = true;
}

typedef struct {
    const dataset *set;
    opened_file *opened;
} opening;

static void open_table(builder *b, void *context) {
    const opening *o = context;
    o->opened->table = o->set->format->open(b, &o->set->args.files.entries[o->opened->file], &o->set->args);
}

static void free_file(opened_file *opened) {
    arena_release(&opened->mem);
    mem_free(opened);
}

fletch_status dataset_open_file(dataset *set, query_env *env, size_t file, const opened_file **out, fletch_error *err) {
    *out = set->files[file].schema;
    if (*out && (*out)->file == file) return FLETCH_OK;
    *out = NULL;
    opened_file *opened = mem_alloc(env->budget, sizeof *opened);
    if (!opened) return err_nomem(err);
    *opened = (opened_file){{env->budget}, .file = file};
    fletch_status status = bld_run(&opened->mem, env, open_table, &(opening){set, opened}, err);
    if (status != FLETCH_OK) {
        free_file(opened);
        return status;
    }
    find_schema(set, opened);
    set->files[file].is_unreadable = false;
    *out = opened;
    return FLETCH_OK;
}

void dataset_close_file(const opened_file *opened) {
    if (opened && opened->schema != opened) free_file((opened_file *)opened);
}

void dataset_close_schemas(dataset *set) {
    for (size_t i = 0; i < SCHEMA_BUCKET_COUNT; i++) {
        for (opened_file *opened; (opened = set->buckets[i]);) {
            set->buckets[i] = opened->next_in_bucket;
            free_file(opened);
        }
    }
}
