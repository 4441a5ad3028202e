/* Values as JSON and as variants, which differ only in how they write the kinds that JSON lacks. */
#include "base/json_text.h"
#include "base/number_text.h"
#include "vector/value_text.h"
#include "vector/variant.h"

typedef value_writer (*writer_choice)(const type *t);

static void write_null(UNUSED const vec *v, UNUSED uint32_t slot, buf *out) { buf_append_slice(out, SLICE("null")); }

static void append_row(const vec *v, uint32_t row, writer_choice writer_for, buf *out) {
    uint32_t slot = vec_slot(v, row);
    (vec_slot_is_null(v, slot) ? write_null : writer_for(v->type))(v, slot, out);
}

static void append_list(const vec *v, uint32_t slot, writer_choice writer_for, buf *out) {
    list_range range = VEC_DATA(v, list_range)[slot];
    value_writer write = writer_for(v->children->type);
    buf_append_char(out, '[');
    for (uint32_t i = range.offset; i < range.offset + range.count; i++) {
        if (i > range.offset) buf_append_char(out, ',');
        (vec_slot_is_null(v->children, i) ? write_null : write)(v->children, i, out);
    }
    buf_append_char(out, ']');
}

static void write_any_as_string(const vec *v, uint32_t slot, buf *out) {
    size_t start = out->size;
    value_text_writer(v->type)(v, slot, out);
    json_quote_from(out, start);
}

static void append_map(const vec *v, uint32_t slot, writer_choice writer_for, buf *out) {
    list_range range = VEC_DATA(v, list_range)[slot];
    const vec *keys = &v->children->children[0], *values = &v->children->children[1];
    buf_append_char(out, '{');
    for (uint32_t i = range.offset; i < range.offset + range.count; i++) {
        if (i > range.offset) buf_append_char(out, ',');
        size_t start = out->size;
        value_append_text(keys, i, out);
        json_quote_from(out, start);
        buf_append_char(out, ':');
        append_row(values, i, writer_for, out);
    }
    buf_append_char(out, '}');
}

static void append_struct(const vec *v, uint32_t slot, writer_choice writer_for, buf *out) {
    bool has_names = !type_is_tuple(v->type);
    buf_append_char(out, has_names ? '{' : '[');
    for (size_t i = 0; i < v->type->field_count; i++) {
        if (i) buf_append_char(out, ',');
        if (has_names) {
            json_append_string(out, v->type->fields[i].name);
            buf_append_char(out, ':');
        }
        append_row(&v->children[i], slot, writer_for, out);
    }
    buf_append_char(out, has_names ? '}' : ']');
}

static void append_nested(const vec *v, uint32_t slot, writer_choice writer_for, buf *out) {
    (v->type->id == TYPE_STRUCT ? append_struct
     : v->type->id == TYPE_LIST ? append_list
                                : append_map)(v, slot, writer_for, out);
}

static void write_nested(const vec *v, uint32_t slot, buf *out) { append_nested(v, slot, value_json_writer, out); }

static void write_float(const vec *v, uint32_t slot, buf *out) {
    char *at = buf_reserve(out, NUMBER_TEXT_BYTES);
    if (at) buf_commit(out, format_json_float(at, VEC_DATA(v, float)[slot]));
}

static void write_double(const vec *v, uint32_t slot, buf *out) {
    char *at = buf_reserve(out, NUMBER_TEXT_BYTES);
    if (at) buf_commit(out, format_json_double(at, VEC_DATA(v, double)[slot]));
}

/* For types whose text never needs an escape. */
static void write_in_quotes(const vec *v, uint32_t slot, buf *out) {
    buf_append_char(out, '"');
    value_text_writer(v->type)(v, slot, out);
    buf_append_char(out, '"');
}

static void write_string(const vec *v, uint32_t slot, buf *out) { json_append_string(out, vec_slot_text(v, slot)); }
static void write_json(const vec *v, uint32_t slot, buf *out) { json_append_minified(out, vec_slot_text(v, slot)); }
static void write_variant(const vec *v, uint32_t slot, buf *out) { variant_append_json(vec_slot_text(v, slot), out); }

static void write_opaque(const vec *v, uint32_t slot, buf *out) {
    value_append_member(v, slot, value_append_json, out);
}

value_writer value_json_writer(const type *t) {
    if (type_is_nested(t)) return write_nested;
    if (type_is_temporal(t)) return write_in_quotes;
    switch (t->id) {
    case TYPE_NULL: return write_null;
    case TYPE_FLOAT: return write_float;
    case TYPE_DOUBLE: return write_double;
    case TYPE_OPAQUE: return write_opaque;
    case TYPE_INTERVAL_NS:
    case TYPE_TIMETZ:
    case TYPE_BIT:
    case TYPE_INET:
    case TYPE_UUID: return write_in_quotes;
    case TYPE_VARCHAR: return write_string;
    case TYPE_JSON: return write_json;
    case TYPE_ENUM:
    case TYPE_BLOB: return write_any_as_string;
    case TYPE_VARIANT: return write_variant;
    default: return value_text_writer(t);
    }
}

void value_append_json(const vec *v, uint32_t row, buf *out) { append_row(v, row, value_json_writer, out); }

static const char variant_tags[TYPE_ANY] = {
    [TYPE_DECIMAL] = VARIANT_DECIMAL,
    [TYPE_FLOAT] = VARIANT_FLOAT,
    [TYPE_DATE] = VARIANT_DATE,
    [TYPE_TIME] = VARIANT_TIME,
    [TYPE_TIMESTAMP_S] = VARIANT_TIMESTAMP,
    [TYPE_TIMESTAMP_MS] = VARIANT_TIMESTAMP,
    [TYPE_TIMESTAMP] = VARIANT_TIMESTAMP,
    [TYPE_TIMESTAMP_NS] = VARIANT_TIMESTAMP_NS,
    [TYPE_TIMESTAMPTZ] = VARIANT_TIMESTAMPTZ,
    [TYPE_INTERVAL] = VARIANT_INTERVAL,
    [TYPE_TIME_NS] = VARIANT_TIME,
    [TYPE_TIMESTAMPTZ_NS] = VARIANT_TIMESTAMPTZ_NS,
    [TYPE_DURATION] = VARIANT_INTERVAL,
    [TYPE_INTERVAL_NS] = VARIANT_INTERVAL,
    [TYPE_WIDE_DECIMAL] = VARIANT_DECIMAL,
    [TYPE_UUID] = VARIANT_UUID,
    [TYPE_BLOB] = VARIANT_BINARY,
};

static void write_tagged(const vec *v, uint32_t slot, buf *out) {
    buf_append_char(out, variant_tags[v->type->id]);
    (v->type->id == TYPE_BLOB ? write_any_as_string : write_in_quotes)(v, slot, out);
}

static void write_double_variant(const vec *v, uint32_t slot, buf *out) {
    variant_number number = variant_number_of_double(VEC_DATA(v, double)[slot]);
    variant_append_number(&number, out);
}

static void write_opaque_variant(const vec *v, uint32_t slot, buf *out) {
    value_append_member(v, slot, variant_append_value, out);
}

static value_writer variant_writer(const type *t);

static void write_nested_variant(const vec *v, uint32_t slot, buf *out) { append_nested(v, slot, variant_writer, out); }

static value_writer variant_writer(const type *t) {
    if (variant_tags[t->id]) return write_tagged;
    if (type_is_nested(t)) return write_nested_variant;
    if (t->id == TYPE_DOUBLE) return write_double_variant;
    if (t->id == TYPE_OPAQUE) return write_opaque_variant;
    /* Minifying leaves a variant's tags alone. */
    return t->id == TYPE_VARIANT ? write_json : value_json_writer(t);
}

void variant_append_value(const vec *v, uint32_t row, buf *out) { append_row(v, row, variant_writer, out); }
