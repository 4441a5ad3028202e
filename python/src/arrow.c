/* Arrow structures of our own, and moving any in and out of capsules. */
#include "module.h"

#define SCHEMA_CAPSULE "arrow_schema"
#define ARRAY_CAPSULE "arrow_array"
#define STREAM_CAPSULE "arrow_array_stream"

void release_schema(struct ArrowSchema *schema) {
    if (schema->release) schema->release(schema);
}

void release_array(struct ArrowArray *array) {
    if (array->release) array->release(array);
}

void release_stream(struct ArrowArrayStream *stream) {
    if (stream->release) stream->release(stream);
}

/* ---- Metadata: a count of pairs, then each key and each value behind its length ---- */

static size_t take_length(const char **at) {
    uint32_t length;
    memcpy(&length, *at, sizeof length);
    *at += sizeof length;
    return length;
}

static const char *take_text(const char **at, size_t *size_bytes) {
    *size_bytes = take_length(at);
    *at += *size_bytes;
    return *at - *size_bytes;
}

static size_t metadata_bytes(const char *metadata) {
    const char *at = metadata;
    for (size_t left = metadata ? 2 * take_length(&at) : 0, size; left; left--) take_text(&at, &size);
    return (size_t)(at - metadata);
}

const char *schema_metadata(const struct ArrowSchema *schema, const char *key, size_t *size_bytes) {
    const char *at = schema->metadata;
    for (size_t left = at ? take_length(&at) : 0, key_bytes; left; left--) {
        const char *name = take_text(&at, &key_bytes), *value = take_text(&at, size_bytes);
        if (key_bytes == strlen(key) && memcmp(name, key, key_bytes) == 0) return value;
    }
    return NULL;
}

bool schema_has_metadata(const struct ArrowSchema *schema, const char *key, const char *value) {
    size_t size;
    const char *found = schema_metadata(schema, key, &size);
    return found && size == strlen(value) && memcmp(found, value, size) == 0;
}

/* ---- Nodes. Each has one allocation, which holds its children's structs and what else it points to. ---- */

static void release_own_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++) release_schema(schema->children[i]);
    if (schema->dictionary) release_schema(schema->dictionary);
    free(schema->private_data);
    schema->release = NULL;
}

bool schema_init(struct ArrowSchema *out, const char *format, const char *name, const char *metadata,
                 int64_t child_count) {
    size_t count = (size_t)child_count, metadata_size = metadata_bytes(metadata);
    size_t node_bytes = (count + 1) * sizeof *out; /* The last is for a dictionary. */
    struct ArrowSchema *nodes =
        calloc(1, node_bytes + count * sizeof out + metadata_size + strlen(format) + strlen(name) + 2);
    out->release = NULL;
    if (!nodes) return false;
    *out = (struct ArrowSchema){.flags = ARROW_FLAG_NULLABLE,
                                .n_children = child_count,
                                .children = (struct ArrowSchema **)(nodes + count + 1),
                                .release = release_own_schema,
                                .private_data = nodes};
    for (size_t i = 0; i < count; i++) out->children[i] = &nodes[i];
    char *text = (char *)(out->children + count);
    if (metadata) out->metadata = memcpy(text, metadata, metadata_size);
    out->format = text += metadata_size;
    out->name = text = stpcpy(text, format) + 1;
    stpcpy(text, name);
    return true;
}

bool schema_copy(const struct ArrowSchema *schema, struct ArrowSchema *out) {
    if (!schema_init(out, schema->format, schema->name ? schema->name : "", schema->metadata, schema->n_children))
        return false;
    out->flags = schema->flags;
    bool is_ok = true;
    for (int64_t i = 0; is_ok && i < schema->n_children; i++)
        is_ok = schema_copy(schema->children[i], out->children[i]);
    if (is_ok && schema->dictionary) {
        out->dictionary = (struct ArrowSchema *)out->private_data + out->n_children;
        is_ok = schema_copy(schema->dictionary, out->dictionary);
    }
    if (!is_ok) release_schema(out);
    return is_ok;
}

static void release_own_array(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++) release_array(array->children[i]);
    for (int64_t i = 0; i < array->n_buffers; i++) free((void *)array->buffers[i]);
    free(array->private_data);
    array->release = NULL;
}

bool array_init(struct ArrowArray *out, int64_t length, int64_t buffer_count, int64_t child_count) {
    size_t count = (size_t)child_count;
    struct ArrowArray *nodes = calloc(1, count * sizeof *out + (count + (size_t)buffer_count + 1) * sizeof out);
    out->release = NULL;
    if (!nodes) return false;
    struct ArrowArray **children = (struct ArrowArray **)(nodes + count);
    *out = (struct ArrowArray){.length = length,
                               .n_buffers = buffer_count,
                               .n_children = child_count,
                               .buffers = (const void **)(children + count),
                               .children = children,
                               .release = release_own_array,
                               .private_data = nodes};
    for (size_t i = 0; i < count; i++) children[i] = &nodes[i];
    return true;
}

/* ---- Capsules ---- */

static void free_schema_capsule(PyObject *capsule) {
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);
    release_schema(schema);
    free(schema);
}

static void free_stream_capsule(PyObject *capsule) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    release_stream(stream);
    free(stream);
}

static PyObject *capsule_of_copy(const void *value, size_t size_bytes, const char *name, PyCapsule_Destructor destroy) {
    void *copy = malloc(size_bytes);
    PyObject *capsule = copy ? PyCapsule_New(memcpy(copy, value, size_bytes), name, destroy) : PyErr_NoMemory();
    if (!capsule) free(copy);
    return capsule;
}

PyObject *schema_capsule(struct ArrowSchema *schema) {
    PyObject *capsule = capsule_of_copy(schema, sizeof *schema, SCHEMA_CAPSULE, free_schema_capsule);
    if (!capsule) release_schema(schema);
    schema->release = NULL;
    return capsule;
}

PyObject *stream_capsule(struct ArrowArrayStream *stream) {
    PyObject *capsule = capsule_of_copy(stream, sizeof *stream, STREAM_CAPSULE, free_stream_capsule);
    if (!capsule) release_stream(stream);
    stream->release = NULL;
    return capsule;
}

static bool fail_as_used(void) { return raise_imported(PY_INTERFACE_ERROR, "the Arrow capsule has been used already"); }

bool take_stream(PyObject *capsule, struct ArrowArrayStream *out) {
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (!stream) return false;
    *out = *stream;
    stream->release = NULL;
    return out->release || fail_as_used();
}

bool take_schema(PyObject *capsule, struct ArrowSchema *out) {
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);
    if (!schema) return false;
    *out = *schema;
    schema->release = NULL;
    return out->release || fail_as_used();
}

bool take_array(PyObject *capsules, struct ArrowSchema *schema, struct ArrowArray *array) {
    if (!PyTuple_Check(capsules) || PyTuple_Size(capsules) != 2)
        return PyErr_Format(PyExc_TypeError, "__arrow_c_array__ gave %.80R instead of two capsules", capsules);
    struct ArrowArray *given = PyCapsule_GetPointer(PyTuple_GetItem(capsules, 1), ARRAY_CAPSULE);
    if (!given || !(given->release || fail_as_used()) || !take_schema(PyTuple_GetItem(capsules, 0), schema))
        return false;
    *array = *given;
    given->release = NULL;
    return true;
}
