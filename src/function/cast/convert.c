/* Picks the conversion for a pair of types, and holds those between strings. */
#include "function/cast/convert.h"

#include "base/json_text.h"
#include "vector/value_text.h"
#include "vector/variant.h"

static bool is_numeric(const type *t) { return t->id == TYPE_BOOLEAN || type_is_number(t); }
static bool holds_any_value(const type *t) {
    return t->id == TYPE_VARCHAR || t->id == TYPE_JSON || t->id == TYPE_VARIANT;
}

static bool fields_convert(const type *from, const type *to) {
    for (size_t i = 0; i < to->field_count; i++) {
        ptrdiff_t source = find_source_field(from, to, i);
        if (source >= 0 && !conversion_exists(from->fields[source].type, to->fields[i].type)) return false;
    }
    return true;
}

static bool fields_convert_to_entries(const type *from, const type *entry) {
    for (size_t i = 0; i < from->field_count; i++)
        if (!conversion_exists(from->fields[i].type, entry->fields[1].type)) return false;
    return true;
}

bool conversion_exists(const type *from, const type *to) {
    if (from->id == TYPE_NULL) return true;
    if (to->id == TYPE_NULL) return false;
    if (type_contains(to, TYPE_OPAQUE) && !type_is_nested(from)) return type_equal(from, to);
    if (holds_any_value(from) || holds_any_value(to) || from->id == TYPE_ENUM) return true;
    if (from->id != to->id && (from->id == TYPE_BIT || to->id == TYPE_BIT))
        return bit_conversion_exists(from->id == TYPE_BIT ? to : from);
    if (to->id == TYPE_TIMETZ) return from->id == to->id || type_is_time(from) || type_is_timestamp(from);
    if (from->id == TYPE_TIMETZ) return type_is_time(to);
    if (type_is_any_number(from) && type_is_any_number(to)) return true;
    if (type_is_span(from)) return type_is_span(to);
    if (type_is_time(from)) return type_is_time(to);
    if (is_numeric(from)) return is_numeric(to);
    if (is_instant(from)) return is_instant(to) || (type_is_time(to) && from->id != TYPE_DATE);
    switch (from->id) {
    case TYPE_UUID:
    case TYPE_BLOB: return to->id == TYPE_UUID || to->id == TYPE_BLOB;
    case TYPE_LIST:
    case TYPE_MAP: return to->id == from->id && conversion_exists(from->element, to->element);
    case TYPE_STRUCT:
        if (to->id == TYPE_MAP) return fields_convert_to_entries(from, to->element);
        return to->id == TYPE_STRUCT && structs_can_match(from, to) && fields_convert(from, to);
    default: return to->id == from->id;
    }
}

/* As 01/02/2026 does. */
static bool starts_with_day_or_month(slice text) {
    size_t digit_count = 0;
    while (digit_count < text.size && ascii_is_digit(text.data[digit_count])) digit_count++;
    if (digit_count < 1 || digit_count > 2 || text.size < digit_count + 4) return false;
    char separator = text.data[digit_count];
    return (separator == '/' || separator == '-' || separator == '.') &&
           (text.data[digit_count + 2] == separator || text.data[digit_count + 3] == separator);
}

static COLD fletch_status fail_to_convert(conversion *c, const vec *in, uint32_t slot, const type *to) {
    buf_clear(c->text);
    value_append_text(in, slot, c->text);
    TRY(buf_status(c->text, c->err));
    slice value = buf_slice(c->text);
    if (is_numeric(in->type) || type_is_temporal(in->type) || type_is_encoded(in->type))
        return err_set(c->err, FLETCH_VALUE, "%s is out of range for %s", EXCERPT(value), TYPE_NAME(to));
    err_fill(c->err, FLETCH_VALUE, "cannot read \"%s\" as %s", EXCERPT(value),
             to->id == TYPE_VARIANT ? "a number" : TYPE_NAME(to));
    if (is_instant(to) && starts_with_day_or_month(value))
        return err_hint(c->err, "say whether the day or the month comes first, with read_csv's option "
                                "dateformat = '%%d/%%m/%%Y' (or timestampformat), or with strptime");
    return err_hint(c->err, "TRY_CAST gives NULL for what does not convert");
}

fletch_status convert_reject(conversion *c, const vec *in, uint32_t slot, vec *out) {
    if (c->mode == CAST_EXPLICIT || c->mode == CAST_EXACT) return fail_to_convert(c, in, slot, out->type);
    vec_set_null(out, slot);
    c->rejected_count++;
    return FLETCH_OK;
}

static fletch_status write_as_strings(conversion *c, const vec *in, vec *out) {
    type_id to = out->type->id;
    void (*append)(const vec *, uint32_t, buf *) = to == TYPE_VARCHAR ? value_append_text
                                                   : to == TYPE_JSON  ? value_append_json
                                                                      : variant_append_value;
    FOR_EACH_VALID (in, slot) {
        c->text->size = 0;
        append(in, slot, c->text);
        TRY(buf_status(c->text, c->err));
        TRY(vec_set_text(out, slot, buf_slice(c->text), c->mem, c->err));
    }
    return FLETCH_OK;
}

static fletch_status check_json(conversion *c, const vec *in, vec *out) {
    FOR_EACH_VALID (in, slot) {
        slice text = vec_text(in, slot);
        const char *end = slice_end(text), *fault;
        const char *value_end = json_check_value(json_skip_space(text.data, end), end, &fault);
        VEC_DATA(out, str)[slot] = VEC_DATA(in, str)[slot];
        if (!value_end || json_skip_space(value_end, end) != end) TRY(convert_reject(c, in, slot, out));
    }
    return FLETCH_OK;
}

static fletch_status json_to_variants(conversion *c, const vec *in, vec *out) {
    TRY(vec_alloc(type_of(TYPE_VARIANT), in->count, c->mem, out, c->err));
    vec_inherit_nulls(out, in);
    FOR_EACH_VALID (in, slot) {
        slice variant = slice_trim(vec_text(in, slot));
        VEC_DATA(out, str)[slot] = str_of(variant);
        if (variant_kind_of(variant) == VARIANT_NULL) vec_set_null(out, slot);
    }
    return FLETCH_OK;
}

#define UUID_BYTES 16

static fletch_status uuids_to_blobs(conversion *c, const vec *in, vec *out) {
    FOR_EACH_VALID (in, slot) {
        u128 bits = (u128)(VEC_DATA(in, i128)[slot] ^ I128_MIN);
        char bytes[UUID_BYTES];
        store_u64(bytes, __builtin_bswap64((uint64_t)(bits >> 64)));
        store_u64(bytes + 8, __builtin_bswap64((uint64_t)bits));
        TRY(vec_set_text(out, slot, (slice){bytes, UUID_BYTES}, c->mem, c->err));
    }
    return FLETCH_OK;
}

static fletch_status blobs_to_uuids(conversion *c, const vec *in, vec *out) {
    FOR_EACH_VALID (in, slot) {
        slice bytes = vec_text(in, slot);
        if (bytes.size != UUID_BYTES) {
            TRY(convert_reject(c, in, slot, out));
            continue;
        }
        u128 bits = (u128)__builtin_bswap64(load_u64(bytes.data)) << 64 | __builtin_bswap64(load_u64(bytes.data + 8));
        VEC_DATA(out, i128)[slot] = (i128)bits ^ I128_MIN;
    }
    return FLETCH_OK;
}

static bool keeps_its_bytes(const conversion *c, const type *from, const type *to) {
    if (from->id == TYPE_DECIMAL && to->id == TYPE_DECIMAL)
        return from->layout == to->layout && from->scale == to->scale && from->precision <= to->precision;
    if (type_is_timestamp(from) && type_is_timestamp(to))
        return type_units_per_second(from) == type_units_per_second(to) &&
               (!c->zone || type_is_zoned(from) == type_is_zoned(to));
    return ((from->id == TYPE_JSON || from->id == TYPE_BIT) && to->id == TYPE_VARCHAR) || type_equal(from, to);
}

fletch_status convert_vector(conversion *c, const vec *in, const type *to, vec *out) {
    const type *from = in->type;
    if (keeps_its_bytes(c, from, to)) {
        *out = *in;
        out->type = to;
        return FLETCH_OK;
    }
    if (from->id == TYPE_JSON) {
        vec variants;
        TRY(json_to_variants(c, in, &variants));
        return convert_vector(c, &variants, to, out);
    }
    if (from->id == TYPE_ENUM && to->id != TYPE_JSON) {
        vec labels;
        TRY(convert_enums_to_text(c, in, &labels));
        return convert_vector(c, &labels, to, out);
    }
    TRY(vec_alloc(to, in->count, c->mem, out, c->err));
    if (from->id == TYPE_NULL) {
        for (uint32_t slot = 0; slot < out->count; slot++) vec_set_null(out, slot);
        return FLETCH_OK;
    }
    vec_inherit_nulls(out, in);
    if (holds_any_value(from) && type_is_nested(to)) return convert_members(c, in, out);
    if (from->id == TYPE_VARIANT && to->id != TYPE_JSON) return convert_variants_to_scalars(c, in, out);
    if (from->id == TYPE_VARCHAR && to->id == TYPE_JSON) return check_json(c, in, out);
    if (holds_any_value(to)) return write_as_strings(c, in, out);
    if (holds_any_value(from)) return convert_text_to_scalars(c, in, out);
    if (from->id == TYPE_WIDE_DECIMAL || to->id == TYPE_WIDE_DECIMAL) return convert_wide_decimals(c, in, out);
    if (from->id == TYPE_BIT || to->id == TYPE_BIT) return convert_bits(c, in, out);
    if (type_is_span(from)) return convert_spans(c, in, out);
    if (is_numeric(from)) return convert_numbers(c, in, out);
    if (type_is_temporal(from) || from->id == TYPE_TIMETZ) return convert_times(c, in, out);
    if (type_is_nested(from)) return convert_nested(c, in, out);
    return from->id == TYPE_UUID ? uuids_to_blobs(c, in, out) : blobs_to_uuids(c, in, out);
}
