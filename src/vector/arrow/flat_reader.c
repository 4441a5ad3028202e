#include "vector/arrow/flat_reader.h"

static bool holds(flat_reader *in, uint64_t at, uint64_t size_bytes) {
    bool fits = at <= in->bytes.size && size_bytes <= in->bytes.size - at;
    in->is_damaged |= !fits;
    return fits;
}

static uint64_t read_unsigned(flat_reader *in, uint64_t at, size_t size_bytes) {
    uint64_t value = 0;
    if (holds(in, at, size_bytes)) memcpy(&value, in->bytes.data + at, size_bytes);
    return value;
}

static uint64_t follow(flat_reader *in, uint64_t link) { return link + read_unsigned(in, link, 4); }

static flat_table table_behind(flat_reader *in, uint64_t link) {
    uint64_t at = follow(in, link), vtable = at - (uint64_t)(int32_t)read_unsigned(in, at, 4);
    uint64_t vtable_bytes = read_unsigned(in, vtable, 2);
    in->is_damaged |= vtable_bytes < 4;
    if (in->is_damaged || !holds(in, vtable, vtable_bytes)) return (flat_table){in};
    return (flat_table){in, true, (size_t)at, (size_t)vtable + 4, (size_t)(vtable_bytes - 4) / 2};
}

/* 0 if the field is absent. */
static uint64_t field_at(flat_table table, size_t id) {
    uint64_t place = id < table.field_count ? read_unsigned(table.in, table.places_at + 2 * id, 2) : 0;
    return place ? table.at + place : 0;
}

flat_table flat_root(flat_reader *in) { return table_behind(in, 0); }

int64_t flat_integer(flat_table table, size_t id, size_t size_bytes, int64_t otherwise) {
    uint64_t at = field_at(table, id);
    if (!at) return otherwise;
    uint64_t bits = read_unsigned(table.in, at, size_bytes);
    return size_bytes == 2 ? (int16_t)bits : size_bytes == 4 ? (int32_t)bits : (int64_t)bits;
}

flat_table flat_child(flat_table table, size_t id) {
    uint64_t link = field_at(table, id);
    return link ? table_behind(table.in, link) : (flat_table){table.in};
}

flat_vector flat_items(flat_table table, size_t id, size_t item_bytes) {
    flat_vector absent = {table.in, ""};
    uint64_t link = field_at(table, id);
    if (!link) return absent;
    uint64_t at = follow(table.in, link), count = read_unsigned(table.in, at, 4);
    if (!holds(table.in, at + 4, count * item_bytes)) return absent;
    return (flat_vector){table.in, table.in->bytes.data + at + 4, (size_t)count};
}

flat_table flat_table_at(flat_vector tables, size_t index) {
    return table_behind(tables.in, (size_t)(tables.items - tables.in->bytes.data) + 4 * index);
}
