/* Each row gets a dictionary of just its own keys, and every integer, offset and id the fewest bytes that hold it. */
#include "format/parquet/variant_write.h"

#include <math.h>
#include <stdlib.h>

#include "base/binary_text.h"
#include "base/json_text.h"
#include "base/number_text.h"
#include "base/time_text.h"
#include "format/parquet/variant_encoding.h"
#include "vector/variant.h"

/* A double in its normal range gives back any number of this many digits. */
enum { DOUBLE_SAFE_DIGITS = 15, FIRST_KEY_SLOT_COUNT = 64 };

/* The keys of the row in hand. A slot holds a key's serial number, which runs on from row to row, so that a new row
 * empties the table just by moving `first_serial`. */
typedef struct {
    buf names; /* A slice for each id. */
    uint64_t *slots;
    size_t slot_count;
    uint64_t first_serial;
} key_dictionary;

typedef struct {
    slice name, value;
    uint32_t key_id, offset;
} member;

typedef struct {
    key_dictionary keys;
    buf metadata, value;
    buf members; /* A stack: those of each open list and object. */
    arena *mem;
    fletch_error *err;
} writer;

static unsigned width_for(size_t largest) { return highest_bit(largest | 1) / 8 + 1; }

static char *put_integer(char *at, size_t value, unsigned width_bytes) {
    char bytes[sizeof(uint32_t)];
    store_u32(bytes, (uint32_t)value);
    for (unsigned i = 0; i < width_bytes; i++) *at++ = bytes[i];
    return at;
}

/* The dictionary. */

static size_t key_count(const key_dictionary *keys) { return keys->names.size / sizeof(slice); }
static slice key_name(const key_dictionary *keys, size_t id) { return ((const slice *)keys->names.data)[id]; }

static uint64_t *find_key_slot(const key_dictionary *keys, slice name) {
    for (uint64_t at = hash_bytes(name);; at++) {
        uint64_t *slot = &keys->slots[at & (keys->slot_count - 1)];
        if (*slot < keys->first_serial || slice_equal(key_name(keys, (size_t)(*slot - keys->first_serial)), name))
            return slot;
    }
}

static fletch_status add_key(writer *w, slice name, uint32_t *id) {
    key_dictionary *keys = &w->keys;
    if (2 * key_count(keys) >= keys->slot_count) {
        keys->slot_count = MAX(2 * keys->slot_count, FIRST_KEY_SLOT_COUNT);
        if (!(keys->slots = ARENA_NEW(w->mem, uint64_t, keys->slot_count))) return err_nomem(w->err);
        for (size_t i = 0; i < key_count(keys); i++) *find_key_slot(keys, key_name(keys, i)) = keys->first_serial + i;
    }
    uint64_t *slot = find_key_slot(keys, name);
    if (*slot < keys->first_serial) {
        *slot = keys->first_serial + key_count(keys);
        buf_append(&keys->names, &name, sizeof name);
    }
    *id = (uint32_t)(*slot - keys->first_serial);
    return buf_status(&keys->names, w->err);
}

static void write_metadata(const key_dictionary *keys, buf *out) {
    size_t count = key_count(keys), text_bytes = 0;
    for (size_t i = 0; i < count; i++) text_bytes += key_name(keys, i).size;
    unsigned width_bytes = width_for(MAX(count, text_bytes));
    char *at = buf_reserve(out, 1 + (count + 2) * width_bytes + text_bytes);
    if (!at) return;
    *at++ = (char)(PQ_VARIANT_VERSION | (width_bytes - 1) << 6);
    at = put_integer(put_integer(at, count, width_bytes), 0, width_bytes);
    char *text = at + count * width_bytes, *text_end = text;
    for (size_t i = 0; i < count; i++) {
        text_end = mempcpy(text_end, key_name(keys, i).data, key_name(keys, i).size);
        at = put_integer(at, (size_t)(text_end - text), width_bytes);
    }
    buf_commit(out, text_end);
}

/* Primitives. */

static fletch_status write_primitive(writer *w, pq_primitive_type primitive, const void *data, size_t size_bytes) {
    buf_append_char(&w->value, (char)(primitive << 2 | PQ_BASIC_PRIMITIVE));
    buf_append(&w->value, data, size_bytes);
    return FLETCH_OK;
}

static fletch_status no_type_holds(writer *w, const char *kind, slice text) {
    return err_set(w->err, FLETCH_DATA, "no type of Parquet's VARIANT holds the %s %s", kind, EXCERPT(text));
}

static fletch_status write_decimal(writer *w, slice text, int64_t scale) {
    i128 digits;
    bool is_exact;
    if (scale > MAX_DECIMAL_DIGITS || !parse_decimal(text, (unsigned)scale, &digits, &is_exact) || !is_exact) {
        no_type_holds(w, "number", text);
        return err_hint(w->err, "cast the column to JSON to keep every digit");
    }
    i128 magnitude = digits < 0 ? -digits : digits;
    /* Some readers take the scale for a lower bound of the precision. */
    unsigned step = magnitude < powers_of_ten[9] && scale <= 9     ? 0
                    : magnitude < powers_of_ten[18] && scale <= 18 ? 1
                                                                   : 2;
    write_primitive(w, PQ_PRIMITIVE_DECIMAL4 + step, &(uint8_t){(uint8_t)scale}, 1);
    buf_append(&w->value, &digits, sizeof(int32_t) << step);
    return FLETCH_OK;
}

static bool is_held_by_double(const variant_number *number) {
    if (number->text.size <= DOUBLE_SAFE_DIGITS && isnormal(number->real)) return true;
    variant_number nearest = variant_number_of_double(number->real);
    return variant_number_compare(number, &nearest) == 0;
}

/* An integer stays one. Any other number is a double if that reads back as the same digits, or else a decimal. */
static fletch_status write_number(writer *w, slice text) {
    int64_t integer;
    if (parse_int64(text, &integer)) {
        unsigned step = integer == (int8_t)integer    ? 0
                        : integer == (int16_t)integer ? 1
                        : integer == (int32_t)integer ? 2
                                                      : 3;
        return write_primitive(w, PQ_PRIMITIVE_INT8 + step, &integer, (size_t)1 << step);
    }
    bool is_integer;
    variant_number number;
    significant_digits digits;
    if (json_scan_number(text.data, slice_end(text), &is_integer) && is_integer) return write_decimal(w, text, 0);
    if (variant_parse_number(text, &number) && is_held_by_double(&number))
        return write_primitive(w, PQ_PRIMITIVE_DOUBLE, &number.real, sizeof number.real);
    if (!parse_significant_digits(text, &digits)) return no_type_holds(w, "number", text);
    return write_decimal(w, text, MAX((int64_t)significant_digit_count(&digits) - digits.exponent, 0));
}

static fletch_status write_float(writer *w, slice text) {
    float value;
    if (!parse_float(text, &value)) {
        variant_number named;
        if (!variant_parse_number(text, &named)) return no_type_holds(w, "number", text);
        value = (float)named.real;
    }
    return write_primitive(w, PQ_PRIMITIVE_FLOAT, &value, sizeof value);
}

static fletch_status write_bytes(writer *w, pq_primitive_type primitive, slice bytes) {
    if (primitive == PQ_PRIMITIVE_STRING && bytes.size <= PQ_VARIANT_MAX_SHORT_STRING_BYTES)
        buf_append_char(&w->value, (char)(bytes.size << 2 | PQ_BASIC_SHORT_STRING));
    else
        write_primitive(w, primitive, &(uint32_t){(uint32_t)bytes.size}, sizeof(uint32_t));
    buf_append_slice(&w->value, bytes);
    return FLETCH_OK;
}

static fletch_status write_binary(writer *w, slice text) {
    char *bytes = arena_alloc(w->mem, text.size);
    if (!bytes) return err_nomem(w->err);
    char *end = parse_blob(text, bytes);
    return end ? write_bytes(w, PQ_PRIMITIVE_BINARY, slice_between(bytes, end)) : no_type_holds(w, "binary", text);
}

static fletch_status write_uuid(writer *w, slice text) {
    i128 uuid;
    if (!parse_uuid(text, &uuid)) return no_type_holds(w, "UUID", text);
    u128 bits = (u128)(uuid ^ I128_MIN);
    const uint64_t halves[] = {__builtin_bswap64((uint64_t)(bits >> 64)), __builtin_bswap64((uint64_t)bits)};
    return write_primitive(w, PQ_PRIMITIVE_UUID, halves, sizeof halves);
}

static fletch_status write_date(writer *w, slice text) {
    moment when;
    if (!parse_moment(text, &when) || when.days != (int32_t)when.days) return no_type_holds(w, "date", text);
    return write_primitive(w, PQ_PRIMITIVE_DATE, &(int32_t){(int32_t)when.days}, sizeof(int32_t));
}

static fletch_status write_time(writer *w, slice text) {
    moment when;
    if (!parse_clock(text, &when) || when.nanos % 1000) return no_type_holds(w, "time", text);
    return write_primitive(w, PQ_PRIMITIVE_TIME, &(int64_t){when.nanos / 1000}, sizeof(int64_t));
}

static fletch_status write_timestamp(writer *w, pq_primitive_type primitive, type_id unit, slice text) {
    moment when;
    int64_t value;
    if (!parse_moment(text, &when) || !moment_to_timestamp(&when, type_units_per_second(type_of(unit)), &value))
        return no_type_holds(w, "timestamp", text);
    return write_primitive(w, primitive, &value, sizeof value);
}

static fletch_status write_scalar(writer *w, slice variant) {
    variant_kind kind = variant_kind_of(variant);
    slice text = variant;
    if (variant_kind_has_text(kind) && !variant_get_text(variant, w->mem, &text)) return err_nomem(w->err);
    switch (kind) {
    case VARIANT_NULL: return write_primitive(w, PQ_PRIMITIVE_NULL, NULL, 0);
    case VARIANT_BOOLEAN:
        return write_primitive(w, variant_is_true(variant) ? PQ_PRIMITIVE_TRUE : PQ_PRIMITIVE_FALSE, NULL, 0);
    case VARIANT_NUMBER: return write_number(w, text);
    case VARIANT_STRING: return write_bytes(w, PQ_PRIMITIVE_STRING, text);
    case VARIANT_DECIMAL: {
        const char *point = memchr(text.data, '.', text.size);
        return write_decimal(w, text, point ? slice_end(text) - point - 1 : 0);
    }
    case VARIANT_FLOAT: return write_float(w, text);
    case VARIANT_DATE: return write_date(w, text);
    case VARIANT_TIME: return write_time(w, text);
    case VARIANT_TIMESTAMP: return write_timestamp(w, PQ_PRIMITIVE_LOCAL_MICROS, TYPE_TIMESTAMP, text);
    case VARIANT_TIMESTAMPTZ: return write_timestamp(w, PQ_PRIMITIVE_UTC_MICROS, TYPE_TIMESTAMP, text);
    case VARIANT_TIMESTAMP_NS: return write_timestamp(w, PQ_PRIMITIVE_LOCAL_NANOS, TYPE_TIMESTAMP_NS, text);
    case VARIANT_TIMESTAMPTZ_NS: return write_timestamp(w, PQ_PRIMITIVE_UTC_NANOS, TYPE_TIMESTAMP_NS, text);
    case VARIANT_BINARY: return write_binary(w, text);
    case VARIANT_UUID: return write_uuid(w, text);
    default: return no_type_holds(w, "interval", text);
    }
}

/* Lists and objects. */

static fletch_status write_value(writer *w, slice variant, unsigned depth);

/* Of equal names the earlier comes first. */
static int compare_members(const void *first, const void *second) {
    const member *a = first, *b = second;
    int order = slice_compare(a->name, b->name);
    return order ? order : (a->value.data > b->value.data) - (a->value.data < b->value.data);
}

/* Returns how many are left once each name comes only once. */
static size_t sort_members(member *members, size_t count) {
    if (count < 2) return count;
    qsort(members, count, sizeof *members, compare_members);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (members[i].key_id != members[kept - 1].key_id) members[kept++] = members[i];
    return kept;
}

static fletch_status push_members(writer *w, slice container) {
    for (variant_members each = variant_members_of(container); variant_next_member(&each);) {
        member found = {.value = each.value};
        if (each.is_object) {
            if (!variant_get_text(each.key, w->mem, &found.name)) return err_nomem(w->err);
            TRY(add_key(w, found.name, &found.key_id));
        }
        buf_append(&w->members, &found, sizeof found);
    }
    return buf_status(&w->members, w->err);
}

/* The widths in a header depend on the values, so it is put in before them once they are written, from `start` on. */
static void insert_header(bool is_object, const member *members, size_t count, size_t start, buf *out) {
    size_t value_bytes = out->size - start, id_bits = 0;
    for (size_t i = 0; i < count; i++) id_bits |= members[i].key_id;
    unsigned offset_bytes = width_for(value_bytes), id_bytes = is_object ? width_for(id_bits) : 0;
    bool is_large = count > UINT8_MAX;
    unsigned count_bytes = is_large ? 4 : 1;
    size_t header_bytes = 1 + count_bytes + count * id_bytes + (count + 1) * offset_bytes;
    if (!buf_reserve(out, header_bytes)) return;
    char *at = out->data + start;
    memmove(at + header_bytes, at, value_bytes);
    out->size += header_bytes;
    unsigned bits = is_object ? is_large * PQ_OBJECT_IS_LARGE | (id_bytes - 1) << 2 : is_large * PQ_ARRAY_IS_LARGE;
    *at++ = (char)((bits | (offset_bytes - 1)) << 2 | (is_object ? PQ_BASIC_OBJECT : PQ_BASIC_ARRAY));
    at = put_integer(at, count, count_bytes);
    for (size_t i = 0; i < count; i++) at = put_integer(at, members[i].key_id, id_bytes);
    for (size_t i = 0; i < count; i++) at = put_integer(at, members[i].offset, offset_bytes);
    put_integer(at, value_bytes, offset_bytes);
}

/* The stack may move whenever it grows. */
static member *members_from(const writer *w, size_t first) { return (member *)w->members.data + first; }

static fletch_status write_container(writer *w, slice container, unsigned depth) {
    if (depth >= JSON_MAX_DEPTH)
        return err_set(w->err, FLETCH_DATA, "a VARIANT is nested more than %d levels deep", JSON_MAX_DEPTH);
    bool is_object = variant_kind_of(container) == VARIANT_OBJECT;
    size_t first = w->members.size / sizeof(member), start = w->value.size;
    TRY(push_members(w, container));
    size_t count = w->members.size / sizeof(member) - first;
    if (is_object) count = sort_members(members_from(w, first), count);
    for (size_t i = 0; i < count; i++) {
        member *each = members_from(w, first + i);
        each->offset = (uint32_t)(w->value.size - start);
        TRY(write_value(w, each->value, depth + 1));
    }
    if (w->value.size > STR_MAX_BYTES)
        return err_set(w->err, FLETCH_DATA, "a VARIANT is longer than 2 GiB once encoded");
    insert_header(is_object, members_from(w, first), count, start, &w->value);
    w->members.size = first * sizeof(member);
    return FLETCH_OK;
}

static fletch_status write_value(writer *w, slice variant, unsigned depth) {
    variant_kind kind = variant_kind_of(variant);
    return kind == VARIANT_LIST || kind == VARIANT_OBJECT ? write_container(w, variant, depth)
                                                          : write_scalar(w, variant);
}

static fletch_status write_rows(writer *w, const vec *variants, vec *metadata, vec *value) {
    const str *previous = NULL;
    if (!buf_reserve(&w->members, sizeof(member))) return err_nomem(w->err);
    FOR_EACH_VALID (value, row) {
        w->keys.first_serial += key_count(&w->keys);
        buf_clear(&w->keys.names);
        buf_clear(&w->metadata);
        buf_clear(&w->value);
        TRY(write_value(w, vec_text(variants, row), 0));
        write_metadata(&w->keys, &w->metadata);
        if (w->value.has_failed || w->metadata.has_failed) return err_nomem(w->err);
        TRY(vec_set_text(value, row, buf_slice(&w->value), w->mem, w->err));
        if (previous && slice_equal(str_slice(previous), buf_slice(&w->metadata)))
            VEC_DATA(metadata, str)[row] = *previous;
        else
            TRY(vec_set_text(metadata, row, buf_slice(&w->metadata), w->mem, w->err));
        previous = &VEC_DATA(metadata, str)[row];
    }
    return FLETCH_OK;
}

fletch_status pq_variant_write(const vec *variants, uint32_t row_count, arena *mem, vec *metadata, vec *value,
                               fletch_error *err) {
    TRY(vec_alloc(type_of(TYPE_BLOB), row_count, mem, metadata, err));
    TRY(vec_alloc(type_of(TYPE_BLOB), row_count, mem, value, err));
    vec_inherit_nulls(metadata, variants);
    vec_inherit_nulls(value, variants);
    buf empty = {mem->budget};
    writer w = {{empty, .first_serial = 1}, empty, empty, empty, mem, err};
    fletch_status status = write_rows(&w, variants, metadata, value);
    buf_release(&w.keys.names);
    buf_release(&w.metadata);
    buf_release(&w.value);
    buf_release(&w.members);
    return status;
}
