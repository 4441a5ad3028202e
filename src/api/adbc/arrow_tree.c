#include "api/adbc/arrow_tree.h"

#include "base/number_text.h"

#define MAX_SCHEMA_DEPTH 1000

/* The memory of an exported tree. A consumer may move nodes out of it, so it lasts until each one is released. */
typedef struct {
    arena mem;
    atomic_size_t node_count;
} tree_memory;

typedef struct {
    tree_memory *memory;
    const void *source;
    void *root;
} tree_export;

static void free_tree(tree_memory *memory) {
    arena_release(&memory->mem);
    mem_free(memory);
}

static void drop_node(tree_memory *memory) {
    if (--memory->node_count == 0) free_tree(memory);
}

static fletch_status export_tree(void (*body)(builder *, void *), const void *source, void *root, fletch_error *err) {
    tree_memory *memory = adbc_alloc(sizeof *memory);
    if (!memory) return err_nomem(err);
    memory->mem.budget = adbc_budget();
    fletch_status status = bld_run(&memory->mem, NULL, body, &(tree_export){memory, source, root}, err);
    if (status != FLETCH_OK) free_tree(memory);
    return status;
}

/* ---- Schemas ---- */

static void release_schema_node(struct ArrowSchema *node) {
    for (int64_t i = 0; i < node->n_children; i++) release_schema(node->children[i]);
    release_schema(node->dictionary);
    node->release = NULL;
    drop_node(node->private_data);
}

static slice metadata_bytes(const char *metadata) {
    const char *end = metadata + sizeof(int32_t);
    for (int64_t strings = 2 * (int64_t)(int32_t)load_u32(metadata); strings > 0; strings--)
        end += sizeof(int32_t) + load_u32(end);
    return slice_between(metadata, end);
}

static struct ArrowSchema *copy_node(builder *b, tree_memory *memory, const struct ArrowSchema *from, int depth) {
    if (depth > MAX_SCHEMA_DEPTH)
        bld_check(b, err_set(b->err, FLETCH_MISUSE, "the Arrow schema is nested more than %d deep", MAX_SCHEMA_DEPTH));
    if (!from || !from->format || from->n_children < 0 || (from->n_children && !from->children)) {
        err_fill(b->err, FLETCH_MISUSE, "the Arrow schema lacks a format or a child");
        bld_raise(b);
    }
    struct ArrowSchema *node = BLD_NEW(b, struct ArrowSchema, 1);
    *node = (struct ArrowSchema){
        .format = bld_copy(b, slice_of(from->format)).data,
        .name = from->name ? bld_copy(b, slice_of(from->name)).data : NULL,
        .metadata = from->metadata ? bld_copy(b, metadata_bytes(from->metadata)).data : NULL,
        .flags = from->flags,
        .n_children = from->n_children,
        .children = BLD_NEW(b, struct ArrowSchema *, (size_t)from->n_children),
        .dictionary = from->dictionary ? copy_node(b, memory, from->dictionary, depth + 1) : NULL,
        .release = release_schema_node,
        .private_data = memory,
    };
    for (int64_t i = 0; i < from->n_children; i++)
        node->children[i] = copy_node(b, memory, from->children[i], depth + 1);
    memory->node_count++;
    return node;
}

static void copy_schema(builder *b, void *context) {
    const tree_export *export = context;
    *(struct ArrowSchema *)export->root = *copy_node(b, export->memory, export->source, 0);
}

fletch_status adbc_schema_copy(const struct ArrowSchema *schema, struct ArrowSchema *out, fletch_error *err) {
    return export_tree(copy_schema, schema, out, err);
}

bool adbc_same_layout(const struct ArrowSchema *a, const struct ArrowSchema *b) {
    if (!a || !b) return a == b;
    if (!text_equal(a->format, b->format) || a->n_children != b->n_children) return false;
    for (int64_t i = 0; i < a->n_children; i++)
        if (!adbc_same_layout(a->children[i], b->children[i])) return false;
    return adbc_same_layout(a->dictionary, b->dictionary);
}

/* ---- Arrays ---- */

typedef enum { FIXED, BOOLEAN, TEXT, LIST, STRUCT, UNION } layout;

static layout layout_of(const adbc_column *column) {
    const char *format = column->field->format;
    if (format[0] == '+') return format[1] == 's' ? STRUCT : format[1] == 'u' ? UNION : LIST;
    return format[0] == 'u' || format[0] == 'z' ? TEXT : format[0] == 'b' ? BOOLEAN : FIXED;
}

static void add_offset(adbc_column *column, int64_t offset) {
    if (offset > INT32_MAX) column->offsets->has_failed = true;
    buf_append(column->offsets, &(int32_t){(int32_t)offset}, sizeof(int32_t));
}

static void add_bit(buf *bits, int64_t index, bool bit) {
    if (index % 8 == 0) buf_append_char(bits, 0);
    if (bit && !bits->has_failed) ((uint8_t *)bits->data)[index / 8] |= 1U << (index % 8);
}

static void start_column(builder *b, adbc_column *column, const struct ArrowSchema *field) {
    *column = (adbc_column){field, .validity = bld_buf(b), .offsets = bld_buf(b), .values = bld_buf(b),
                            .children = BLD_NEW(b, adbc_column, (size_t)field->n_children)};
    if (layout_of(column) == TEXT || layout_of(column) == LIST) add_offset(column, 0);
    for (int64_t i = 0; i < field->n_children; i++) start_column(b, &column->children[i], field->children[i]);
}

adbc_column *adbc_column_new(builder *b, const struct ArrowSchema *field) {
    adbc_column *column = BLD_NEW(b, adbc_column, 1);
    start_column(b, column, field);
    return column;
}

static void add_integer(adbc_column *column, slice value) {
    char letter = ascii_lower(column->field->format[0]);
    int64_t number = 0;
    if (value.data) parse_int64(value, &number);
    buf_append(column->values, &number, letter == 's' ? 2 : letter == 'i' ? 4 : 8);
}

void adbc_column_add(adbc_column *column, slice value) {
    switch (layout_of(column)) {
    case FIXED: add_integer(column, value); break;
    case BOOLEAN: add_bit(column->values, column->length, slice_is(value, "true")); break;
    case TEXT:
        buf_append_slice(column->values, value);
        add_offset(column, (int64_t)column->values->size);
        break;
    case LIST: add_offset(column, column->children->length); break;
    default:
        for (int64_t i = 0; i < column->field->n_children; i++)
            if (column->children[i].length == column->length) adbc_column_add(&column->children[i], NO_VALUE);
    }
    add_bit(column->validity, column->length++, value.data);
    column->null_count += !value.data;
}

void adbc_column_end_row(adbc_column *column) { adbc_column_add(column, SLICE("")); }

adbc_column *adbc_column_choose(adbc_column *column, int8_t member) {
    buf_append(column->values, &member, 1);
    add_offset(column, column->children[member].length);
    column->length++;
    return &column->children[member];
}

static void release_array_node(struct ArrowArray *node) {
    for (int64_t i = 0; i < node->n_children; i++) release_array(node->children[i]);
    node->release = NULL;
    drop_node(node->private_data);
}

static void add_buffer(builder *b, struct ArrowArray *node, const buf *bytes) {
    bld_check(b, buf_status(bytes, b->err));
    void *copy = bld_need(b, arena_alloc_padded(b->mem, bytes->size));
    node->buffers[node->n_buffers++] = memcpy(copy, buf_slice(bytes).data, bytes->size);
}

static struct ArrowArray *export_node(builder *b, tree_memory *memory, const adbc_column *column) {
    layout kind = layout_of(column);
    struct ArrowArray *node = BLD_NEW(b, struct ArrowArray, 1);
    *node = (struct ArrowArray){
        .length = column->length,
        .null_count = column->null_count,
        .n_children = column->field->n_children,
        .buffers = BLD_NEW(b, const void *, 3),
        .children = BLD_NEW(b, struct ArrowArray *, (size_t)column->field->n_children),
        .release = release_array_node,
        .private_data = memory,
    };
    add_buffer(b, node, kind == UNION ? column->values : column->validity);
    if (kind == TEXT || kind == LIST || kind == UNION) add_buffer(b, node, column->offsets);
    if (kind == TEXT || kind == FIXED || kind == BOOLEAN) add_buffer(b, node, column->values);
    for (int64_t i = 0; i < node->n_children; i++) node->children[i] = export_node(b, memory, &column->children[i]);
    memory->node_count++;
    return node;
}

static void export_column(builder *b, void *context) {
    const tree_export *export = context;
    *(struct ArrowArray *)export->root = *export_node(b, export->memory, export->source);
}

fletch_status adbc_column_export(const adbc_column *column, struct ArrowArray *out, fletch_error *err) {
    return export_tree(export_column, column, out, err);
}
