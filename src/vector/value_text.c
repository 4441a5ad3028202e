/* Values as the text that CAST gives. JSON is in value_json.c. */
#include "vector/value_text.h"

#include "base/binary_text.h"
#include "base/ip_address.h"
#include "base/number_text.h"
#include "base/time_text.h"
#include "base/time_zone.h"
#include "vector/encoded.h"
#include "vector/enum.h"
#include "vector/pack.h"
#include "vector/variant.h"

static void write_null(UNUSED const vec *v, UNUSED uint32_t slot, buf *out) { buf_append_slice(out, SLICE("NULL")); }

static void write_boolean(const vec *v, uint32_t slot, buf *out) {
    char *at = buf_reserve(out, 5);
    if (!at) return;
    bool value = VEC_DATA(v, uint8_t)[slot];
    memcpy(at, value ? "true" : "false", 5);
    out->size += 5U - value;
}

/* Defines a writer for values that `format` writes from their slot alone. */
#define DEFINE_WRITER(name, T, format, room_bytes)                                                                     \
    static void name(const vec *v, uint32_t slot, buf *out) {                                                          \
        char *at = buf_reserve(out, room_bytes);                                                                       \
        if (at) buf_commit(out, format(at, VEC_DATA(v, T)[slot]));                                                     \
    }
DEFINE_WRITER(write_int8, int8_t, format_int64, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_int16, int16_t, format_int64, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_int32, int32_t, format_int64, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_int64, int64_t, format_int64, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_int128, i128, format_int128, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_uint8, uint8_t, format_uint64, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_uint16, uint16_t, format_uint64, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_uint32, uint32_t, format_uint64, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_uint64, uint64_t, format_uint64, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_float, float, format_float, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_double, double, format_double, NUMBER_TEXT_BYTES)
DEFINE_WRITER(write_date, int32_t, format_date, TIME_TEXT_BYTES)
DEFINE_WRITER(write_time, int64_t, format_time, TIME_TEXT_BYTES)
DEFINE_WRITER(write_time_ns, int64_t, format_time_ns, TIME_TEXT_BYTES)
DEFINE_WRITER(write_interval, interval, format_interval, TIME_TEXT_BYTES)
DEFINE_WRITER(write_uuid, i128, format_uuid, UUID_TEXT_BYTES)

static void write_decimal(const vec *v, uint32_t slot, buf *out) {
    i128 value = v->type->layout == LAYOUT_I64 ? VEC_DATA(v, int64_t)[slot] : VEC_DATA(v, i128)[slot];
    char *at = buf_reserve(out, NUMBER_TEXT_BYTES);
    if (at) buf_commit(out, format_decimal(at, value, v->type->scale));
}

static void write_wide_decimal(const vec *v, uint32_t slot, buf *out) {
    char *at = buf_reserve(out, WIDE_DECIMAL_TEXT_BYTES);
    if (at) buf_commit(out, format_wide_decimal(at, vec_slot_text(v, slot).data, v->type->scale));
}

static void write_span(const vec *v, uint32_t slot, buf *out) {
    char *at = buf_reserve(out, SPAN_TEXT_BYTES);
    if (at) buf_commit(out, format_span(at, span_at(v, slot)));
}

void value_append_member(const vec *v, uint32_t slot, value_writer append, buf *out) {
    const char *packed = vec_slot_text(v, slot).data;
    const type *member = v->type->members->fields[(uint8_t)*packed++].type;
    arena mem = {out->budget};
    fletch_error err;
    vec value;
    if (vec_alloc(member, 1, &mem, &value, &err) == FLETCH_OK &&
        unpack_value(&packed, &value, 0, &mem, &err) == FLETCH_OK)
        append(&value, 0, out);
    else
        out->has_failed = true;
    arena_release(&mem);
}

static void write_opaque(const vec *v, uint32_t slot, buf *out) {
    value_append_member(v, slot, value_append_text, out);
}

static void write_timestamp(const vec *v, uint32_t slot, buf *out) {
    char *at = buf_reserve(out, 2 * (size_t)TIME_TEXT_BYTES);
    if (!at) return;
    int64_t value = VEC_DATA(v, int64_t)[slot], per_second = type_units_per_second(v->type);
    bool is_finite = value != TIMESTAMP_INFINITY && value != -TIMESTAMP_INFINITY;
    int32_t offset = v->type->zone && is_finite ? zone_offset_at(v->type->zone, floor_divide(value, per_second)) : 0;
    i128 local = (i128)value + (i128)offset * per_second;
    if (local <= -TIMESTAMP_INFINITY || local >= TIMESTAMP_INFINITY) offset = 0; /* Only UTC can show it. */
    at = format_timestamp(at, value + offset * per_second, per_second, ' ');
    buf_commit(out, type_is_zoned(v->type) && is_finite ? format_offset(at, offset) : at);
}

static void write_timetz(const vec *v, uint32_t slot, buf *out) {
    int64_t value = VEC_DATA(v, int64_t)[slot];
    char *at = buf_reserve(out, TIME_TEXT_BYTES);
    if (at) buf_commit(out, format_offset(format_time(at, timetz_micros(value)), timetz_offset(value)));
}

static void write_enum(const vec *v, uint32_t slot, buf *out) {
    buf_append_slice(out, v->type->labels->texts[VEC_DATA(v, uint32_t)[slot]]);
}

static void write_inet(const vec *v, uint32_t slot, buf *out) {
    char *at = buf_reserve(out, IP_TEXT_BYTES);
    if (at) buf_commit(out, format_ip_address(at, ip_unpack(vec_slot_text(v, slot))));
}

static void write_string(const vec *v, uint32_t slot, buf *out) { buf_append_slice(out, vec_slot_text(v, slot)); }

static void write_blob(const vec *v, uint32_t slot, buf *out) {
    slice bytes = vec_slot_text(v, slot);
    char *at = buf_reserve(out, blob_text_max_bytes(bytes.size));
    if (at) buf_commit(out, format_blob(at, bytes));
}

static void write_variant(const vec *v, uint32_t slot, buf *out) { variant_append_text(vec_slot_text(v, slot), out); }

/* Whether text inside a list, a struct or a map would read back as something else. */
static bool needs_quotes(slice text) {
    if (text.size == 0 || slice_trim(text).size != text.size || slice_is(text, "null")) return true;
    static const bool is_special[256] = {['"'] = 1, ['\''] = 1, ['\\'] = 1, ['('] = 1, [')'] = 1, [','] = 1,
                                         [':'] = 1, ['='] = 1,  ['['] = 1,  [']'] = 1, ['{'] = 1, ['}'] = 1};
    bool has_special = false;
    for (size_t i = 0; i < text.size; i++) has_special |= is_special[(uint8_t)text.data[i]];
    return has_special;
}

/* Puts what `out` holds from `start` on in single quotes. */
static void quote_from(buf *out, size_t start) {
    size_t added = 2;
    for (size_t i = start; i < out->size; i++) added += out->data[i] == '\'' || out->data[i] == '\\';
    char *from = buf_reserve(out, added);
    if (!from) return;
    char *to = from + added;
    buf_commit(out, to);
    *--to = '\'';
    while (from > out->data + start) {
        char c = *--from;
        *--to = c;
        if (c == '\'' || c == '\\') *--to = '\\';
    }
    *--to = '\'';
}

static bool is_container(const vec *v, uint32_t slot) {
    if (v->type->id != TYPE_VARIANT) return type_is_nested(v->type);
    variant_kind kind = variant_kind_of(vec_slot_text(v, slot));
    return kind == VARIANT_LIST || kind == VARIANT_OBJECT;
}

static void append_member(const vec *v, uint32_t slot, buf *out) {
    size_t start = out->size;
    value_append_text(v, slot, out);
    if (vec_slot_is_null(v, slot) || type_is_number(v->type) || is_container(v, slot)) return;
    if (needs_quotes(slice_after(buf_slice(out), start))) quote_from(out, start);
}

static void write_list(const vec *v, uint32_t slot, buf *out) {
    list_range range = VEC_DATA(v, list_range)[slot];
    bool is_json = v->type->element->id == TYPE_JSON; /* A list of JSON reads as JSON. */
    buf_append_char(out, '[');
    for (uint32_t i = 0; i < range.count; i++) {
        if (i) buf_append_slice(out, SLICE(", "));
        (is_json ? value_append_text : append_member)(v->children, range.offset + i, out);
    }
    buf_append_char(out, ']');
}

static void write_map(const vec *v, uint32_t slot, buf *out) {
    list_range range = VEC_DATA(v, list_range)[slot];
    buf_append_char(out, '{');
    for (uint32_t i = 0; i < range.count; i++) {
        if (i) buf_append_slice(out, SLICE(", "));
        append_member(&v->children->children[0], range.offset + i, out);
        buf_append_char(out, '=');
        append_member(&v->children->children[1], range.offset + i, out);
    }
    buf_append_char(out, '}');
}

static void write_struct(const vec *v, uint32_t slot, buf *out) {
    bool has_names = !type_is_tuple(v->type);
    buf_append_char(out, has_names ? '{' : '(');
    for (size_t i = 0; i < v->type->field_count; i++) {
        if (i) buf_append_slice(out, SLICE(", "));
        if (has_names) {
            size_t start = out->size;
            buf_append_slice(out, v->type->fields[i].name);
            quote_from(out, start);
            buf_append_slice(out, SLICE(": "));
        }
        append_member(&v->children[i], slot, out);
    }
    buf_append_text(out, has_names ? "}" : v->type->field_count == 1 ? ",)" : ")");
}

value_writer value_text_writer(const type *t) {
    static const value_writer writers[TYPE_ANY] = {
        [TYPE_NULL] = write_null,
        [TYPE_BOOLEAN] = write_boolean,
        [TYPE_TINYINT] = write_int8,
        [TYPE_SMALLINT] = write_int16,
        [TYPE_INTEGER] = write_int32,
        [TYPE_BIGINT] = write_int64,
        [TYPE_HUGEINT] = write_int128,
        [TYPE_UTINYINT] = write_uint8,
        [TYPE_USMALLINT] = write_uint16,
        [TYPE_UINTEGER] = write_uint32,
        [TYPE_UBIGINT] = write_uint64,
        [TYPE_DECIMAL] = write_decimal,
        [TYPE_FLOAT] = write_float,
        [TYPE_DOUBLE] = write_double,
        [TYPE_DATE] = write_date,
        [TYPE_TIME] = write_time,
        [TYPE_TIMESTAMP_S] = write_timestamp,
        [TYPE_TIMESTAMP_MS] = write_timestamp,
        [TYPE_TIMESTAMP] = write_timestamp,
        [TYPE_TIMESTAMP_NS] = write_timestamp,
        [TYPE_TIMESTAMPTZ] = write_timestamp,
        [TYPE_INTERVAL] = write_interval,
        [TYPE_UUID] = write_uuid,
        [TYPE_TIMETZ] = write_timetz,
        [TYPE_ENUM] = write_enum,
        [TYPE_BIT] = write_string,
        [TYPE_INET] = write_inet,
        [TYPE_VARCHAR] = write_string,
        [TYPE_JSON] = write_string,
        [TYPE_BLOB] = write_blob,
        [TYPE_VARIANT] = write_variant,
        [TYPE_TIME_NS] = write_time_ns,
        [TYPE_TIMESTAMPTZ_NS] = write_timestamp,
        [TYPE_DURATION] = write_span,
        [TYPE_INTERVAL_NS] = write_span,
        [TYPE_WIDE_DECIMAL] = write_wide_decimal,
        [TYPE_OPAQUE] = write_opaque,
        [TYPE_LIST] = write_list,
        [TYPE_MAP] = write_map,
        [TYPE_STRUCT] = write_struct,
    };
    return writers[t->id];
}

void value_append_text(const vec *v, uint32_t row, buf *out) {
    uint32_t slot = vec_slot(v, row);
    (vec_slot_is_null(v, slot) ? write_null : value_text_writer(v->type))(v, slot, out);
}
