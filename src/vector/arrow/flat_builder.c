#include "vector/arrow/flat_builder.h"

#define MAX_FIELDS 16
#define LENGTH_BYTES 4

static void append_u32(const flat_builder *f, size_t value) {
    uint32_t narrow = (uint32_t)value;
    buf_append(f->out, &narrow, sizeof narrow);
}

/* Pads so that what follows a prefix of `prefix_bytes` will be aligned. */
static void align_after(const flat_builder *f, size_t prefix_bytes, size_t alignment) {
    size_t position = f->out->size - f->start + prefix_bytes;
    buf_append_repeated(f->out, 0, round_up(position, alignment) - position);
}

static void point_here(const flat_builder *f, flat_link link) {
    if (!f->out->has_failed) store_u32(f->out->data + link, (uint32_t)(f->out->size - link));
}

flat_link flat_begin(flat_builder *f, buf *out) {
    *f = (flat_builder){out, out->size};
    append_u32(f, 0);
    return f->start;
}

void flat_align(const flat_builder *f, size_t alignment) { align_after(f, 0, alignment); }

/* A table starts with the distance back to its vtable, which holds its own size, the table's size, and the place of
 * each field in the table. The table is aligned to 8 bytes, so that a field need only be aligned within it. */
void flat_add_table(const flat_builder *f, flat_link link, flat_field *fields, size_t field_count) {
    assert(field_count <= MAX_FIELDS);
    uint16_t vtable[2 + MAX_FIELDS] = {(uint16_t)((2 + field_count) * sizeof *vtable)}, *places = vtable + 2;
    char table[8 + 8 * MAX_FIELDS] = {0};
    store_u32(table, vtable[0]);
    size_t table_bytes = 4;
    for (size_t i = 0; i < field_count; i++) {
        if (fields[i].size_bytes == 0) continue;
        places[i] = (uint16_t)round_up(table_bytes, fields[i].size_bytes);
        memcpy(table + places[i], &fields[i].value, fields[i].size_bytes);
        table_bytes = (size_t)places[i] + fields[i].size_bytes;
    }
    vtable[1] = (uint16_t)table_bytes;
    align_after(f, vtable[0], 8);
    buf_append(f->out, vtable, vtable[0]);
    point_here(f, link);
    for (size_t i = 0; i < field_count; i++) fields[i].link = f->out->size + places[i];
    buf_append(f->out, table, table_bytes);
}

static void begin_vector(const flat_builder *f, flat_link link, size_t count, size_t alignment) {
    align_after(f, LENGTH_BYTES, alignment);
    point_here(f, link);
    append_u32(f, count);
}

void flat_add_string(const flat_builder *f, flat_link link, slice text) {
    begin_vector(f, link, text.size, LENGTH_BYTES);
    buf_append_slice(f->out, text);
    buf_append_char(f->out, '\0');
}

void flat_add_structs(const flat_builder *f, flat_link link, const void *items, size_t count, size_t item_bytes) {
    begin_vector(f, link, count, 8);
    buf_append(f->out, items, count * item_bytes);
}

flat_link flat_add_links(const flat_builder *f, flat_link link, size_t count) {
    begin_vector(f, link, count, FLAT_LINK_BYTES);
    flat_link first = f->out->size;
    buf_append_repeated(f->out, 0, count * FLAT_LINK_BYTES);
    return first;
}
