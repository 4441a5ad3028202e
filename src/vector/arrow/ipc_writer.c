/* The enums of fields here follow the tables of the same names in Arrow's Message.fbs and Schema.fbs. */
#include "vector/arrow/ipc_writer.h"

#include "vector/arrow/flat_builder.h"
#include "vector/arrow/ipc_types.h"

#define CONTINUATION_MARK "\xFF\xFF\xFF\xFF"
#define METADATA_V5 4
#define IPC_ALIGNMENT 8

typedef enum { HEADER_SCHEMA = 1, HEADER_RECORD_BATCH = 3 } header_type;

/* A message is a mark, the size of its metadata, that metadata, and a body. Returns the link for its header. */
static flat_link begin_message(header_type header, size_t body_bytes, buf *out, flat_builder *f) {
    buf_append_slice(out, SLICE(CONTINUATION_MARK "\0\0\0\0"));
    enum { VERSION, HEADER_TYPE, HEADER, BODY_LENGTH };
    flat_field message[] = {[VERSION] = {2, METADATA_V5},
                            [HEADER_TYPE] = {1, header},
                            [HEADER] = FLAT_CHILD,
                            [BODY_LENGTH] = {8, (int64_t)body_bytes}};
    flat_link root = flat_begin(f, out);
    flat_add_table(f, root, message, COUNT_OF(message));
    return message[HEADER].link;
}

static fletch_status end_metadata(const flat_builder *f, fletch_error *err) {
    flat_align(f, IPC_ALIGNMENT);
    TRY(buf_status(f->out, err));
    size_t size_bytes = f->out->size - f->start;
    if (size_bytes > INT32_MAX) return err_set(err, FLETCH_VALUE, "cannot write Arrow metadata of more than 2 GiB");
    store_u32(f->out->data + f->start - 4, (uint32_t)size_bytes);
    return FLETCH_OK;
}

static fletch_status find_type(const struct ArrowSchema *schema, ipc_type *out, fletch_error *err) {
    if (!schema->dictionary && ipc_type_of(schema->format, out)) return FLETCH_OK;
    return err_set(err, FLETCH_VALUE, "cannot write the Arrow type \"%s\" as IPC", EXCERPT(slice_of(schema->format)));
}

/* The schema. */

static void add_type(const flat_builder *f, flat_link link, const ipc_type *t) {
    enum { TIME_ZONE = 1 };
    flat_field fields[IPC_MAX_PARAMETERS];
    for (size_t i = 0; i < IPC_MAX_PARAMETERS; i++)
        fields[i] = (flat_field){t->parameters[i].size_bytes, t->parameters[i].value};
    if (t->time_zone.size) fields[TIME_ZONE] = FLAT_CHILD;
    flat_add_table(f, link, fields, COUNT_OF(fields));
    if (t->time_zone.size) flat_add_string(f, fields[TIME_ZONE].link, t->time_zone);
}

static void add_metadata(const flat_builder *f, flat_link link, const char *metadata) {
    size_t pair_count = metadata ? load_u32(metadata) : 0, at = 4;
    flat_link first = flat_add_links(f, link, pair_count);
    for (size_t i = 0; i < pair_count; i++) {
        flat_field key_value[] = {FLAT_CHILD, FLAT_CHILD};
        flat_add_table(f, first + i * FLAT_LINK_BYTES, key_value, COUNT_OF(key_value));
        for (size_t part = 0; part < COUNT_OF(key_value); part++) {
            slice text = {metadata + at + 4, load_u32(metadata + at)};
            flat_add_string(f, key_value[part].link, text);
            at += 4 + text.size;
        }
    }
}

/* Adds the vector of the children of `parent`. */
static fletch_status add_fields(const flat_builder *f, flat_link link, const struct ArrowSchema *parent,
                                fletch_error *err) {
    flat_link first = flat_add_links(f, link, (size_t)parent->n_children);
    for (size_t i = 0; i < (size_t)parent->n_children; i++) {
        const struct ArrowSchema *child = parent->children[i];
        ipc_type t;
        TRY(find_type(child, &t, err));
        enum { NAME, NULLABLE, TYPE_TYPE, TYPE, DICTIONARY, CHILDREN, CUSTOM_METADATA };
        flat_field fields[] = {
            [NAME] = FLAT_CHILD,     [NULLABLE] = {1, (child->flags & ARROW_FLAG_NULLABLE) != 0},
            [TYPE_TYPE] = {1, t.id}, [TYPE] = FLAT_CHILD,
            [CHILDREN] = FLAT_CHILD, [CUSTOM_METADATA] = child->metadata ? FLAT_CHILD : (flat_field){0}};
        flat_add_table(f, first + i * FLAT_LINK_BYTES, fields, COUNT_OF(fields));
        flat_add_string(f, fields[NAME].link, slice_of(child->name));
        add_type(f, fields[TYPE].link, &t);
        if (child->metadata) add_metadata(f, fields[CUSTOM_METADATA].link, child->metadata);
        TRY(add_fields(f, fields[CHILDREN].link, child, err));
    }
    return FLETCH_OK;
}

fletch_status ipc_append_schema(const struct ArrowSchema *schema, buf *out, fletch_error *err) {
    flat_builder f;
    flat_link header = begin_message(HEADER_SCHEMA, 0, out, &f);
    enum { ENDIANNESS, FIELDS };
    flat_field table[] = {[FIELDS] = FLAT_CHILD}; /* Little-endian is the default. */
    flat_add_table(&f, header, table, COUNT_OF(table));
    TRY(add_fields(&f, table[FIELDS].link, schema, err));
    return end_metadata(&f, err);
}

/* Batches. */

typedef struct {
    int64_t length, null_count;
} field_node;

typedef struct {
    int64_t offset, length;
} buffer_place;

/* The arrays of a batch and their buffers, each parent before its children. */
typedef struct {
    field_node *nodes;
    buffer_place *places;
    const void **buffers;
    size_t node_count, buffer_count, size_bytes;
} body;

static void count_descendants(const struct ArrowArray *parent, size_t *node_count, size_t *buffer_count) {
    for (int64_t i = 0; i < parent->n_children; i++) {
        *node_count += 1;
        *buffer_count += (size_t)parent->children[i]->n_buffers;
        count_descendants(parent->children[i], node_count, buffer_count);
    }
}

/* The C data interface leaves the sizes of buffers to be worked out from the type. */
static int64_t buffer_length(const ipc_type *t, const struct ArrowArray *a, int64_t index) {
    if (index == 0) return a->null_count ? (a->length + 7) / 8 : 0;
    if (index == 1) return ((a->length + ipc_type_has_offsets(t)) * t->slot_bits + 7) / 8;
    return ((const int32_t *)a->buffers[1])[a->length];
}

static fletch_status place_descendants(const struct ArrowSchema *schema, const struct ArrowArray *parent, body *plan,
                                       fletch_error *err) {
    for (int64_t i = 0; i < parent->n_children; i++) {
        const struct ArrowArray *child = parent->children[i];
        assert(child->offset == 0 && child->null_count >= 0);
        ipc_type t;
        TRY(find_type(schema->children[i], &t, err));
        plan->nodes[plan->node_count++] = (field_node){child->length, child->null_count};
        for (int64_t index = 0; index < child->n_buffers; index++) {
            int64_t length = buffer_length(&t, child, index);
            plan->buffers[plan->buffer_count] = child->buffers[index];
            plan->places[plan->buffer_count++] = (buffer_place){(int64_t)plan->size_bytes, length};
            plan->size_bytes += round_up((size_t)length, IPC_ALIGNMENT);
        }
        TRY(place_descendants(schema->children[i], child, plan, err));
    }
    return FLETCH_OK;
}

fletch_status ipc_append_batch(const struct ArrowSchema *schema, const struct ArrowArray *rows, arena *scratch,
                               buf *out, fletch_error *err) {
    size_t node_count = 0, buffer_count = 0;
    count_descendants(rows, &node_count, &buffer_count);
    body plan = {ARENA_NEW(scratch, field_node, node_count), ARENA_NEW(scratch, buffer_place, buffer_count),
                 ARENA_NEW(scratch, const void *, buffer_count)};
    if (!plan.nodes || !plan.places || !plan.buffers) return err_nomem(err);
    TRY(place_descendants(schema, rows, &plan, err));

    flat_builder f;
    flat_link header = begin_message(HEADER_RECORD_BATCH, plan.size_bytes, out, &f);
    enum { LENGTH, NODES, BUFFERS };
    flat_field table[] = {[LENGTH] = {8, rows->length}, [NODES] = FLAT_CHILD, [BUFFERS] = FLAT_CHILD};
    flat_add_table(&f, header, table, COUNT_OF(table));
    flat_add_structs(&f, table[NODES].link, plan.nodes, node_count, sizeof *plan.nodes);
    flat_add_structs(&f, table[BUFFERS].link, plan.places, buffer_count, sizeof *plan.places);
    TRY(end_metadata(&f, err));

    buf_reserve(out, plan.size_bytes);
    for (size_t i = 0; i < buffer_count; i++) {
        buf_append(out, plan.buffers[i], (size_t)plan.places[i].length);
        flat_align(&f, IPC_ALIGNMENT);
    }
    return buf_status(out, err);
}
