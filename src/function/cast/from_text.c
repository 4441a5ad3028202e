/* Text to scalar values. An exact conversion refuses what a CAST would round or cut off, and spellings that data seldom
 * means as DuckDB reads them (0x1F, 2026_01). Digits finer than a microsecond are cut off in every mode,
 * since logs are full of them. */
#include <math.h>

#include "base/binary_text.h"
#include "base/number_text.h"
#include "base/time_text.h"
#include "function/cast/convert.h"
#include "function/short_integer.h"
#include "vector/encoded.h"
#include "vector/enum.h"
#include "vector/variant.h"

#define MAX_GROUPED_NUMBER_BYTES 128
#define NANOS_PER_MICRO 1000

/* The text without the underscores between its digits, as in 1_000. */
static slice ungroup_digits(slice text, char room[MAX_GROUPED_NUMBER_BYTES]) {
    if (text.size > MAX_GROUPED_NUMBER_BYTES || !memchr(text.data, '_', text.size)) return text;
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool is_between =
            i && i + 1 < text.size && ascii_is_digit(text.data[i - 1]) && ascii_is_digit(text.data[i + 1]);
        if (text.data[i] != '_' || !is_between) room[size++] = text.data[i];
    }
    return (slice){room, size};
}

/* 0x1F or 0b11. */
static bool parse_prefixed_integer(slice text, i128 *out) {
    if (text.size < 3 || text.data[0] != '0') return false;
    int base = ascii_lower(text.data[1]) == 'x' ? 16 : ascii_lower(text.data[1]) == 'b' ? 2 : 0;
    *out = 0;
    for (size_t i = 2; i < text.size; i++) {
        int digit = hex_digit_value(text.data[i]);
        if (digit < 0 || digit >= base || __builtin_mul_overflow(*out, base, out)) return false;
        *out += digit;
    }
    return true;
}

static bool parse_fixed_point(slice text, bool is_exact, vec *out, uint32_t slot) {
    const type *t = out->type;
    i128 value;
    if (t->id == TYPE_DECIMAL || !(parse_int128(text, &value) || (!is_exact && parse_prefixed_integer(text, &value)))) {
        bool is_unrounded;
        if (!parse_decimal(text, t->scale, &value, &is_unrounded) || (is_exact && !is_unrounded)) return false;
    }
    vec_set_integer(out, slot, value);
    return integer_fits(value, t);
}

static bool float_reads_back_as(float value, double wanted) {
    char text[NUMBER_TEXT_BYTES];
    double shown;
    return value == wanted || (parse_double(slice_between(text, format_float(text, value)), &shown) && shown == wanted);
}

static bool parse_floating_point(slice text, bool is_exact, vec *out, uint32_t slot) {
    variant_number number;
    if (!variant_parse_number(text, &number)) return false;
    bool has_digits = number.text.size > 0;
    if (has_digits && isinf(number.real)) return false;
    if (is_exact && number.is_integer && (number.real >= 0x1p127 || (i128)number.real != number.integer)) return false;
    if (out->type->id == TYPE_DOUBLE) {
        VEC_DATA(out, double)[slot] = number.real;
        return true;
    }
    float *value = &VEC_DATA(out, float)[slot];
    *value = (float)number.real;
    return !has_digits || (parse_float(text, value) && (!is_exact || float_reads_back_as(*value, number.real)));
}

static bool parse_boolean(slice text, uint8_t *out) {
    static const char *const spellings[] = {"false", "true", "f", "t", "0", "1", "no", "yes", "n", "y"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        *out = i % 2;
        if (slice_is(text, spellings[i])) return true;
    }
    return false;
}

/* Since midnight, UTC, of the day that was written; so it may be negative, or a day or more. */
ALWAYS_INLINE int64_t utc_micros(const moment *m) {
    return m->nanos / NANOS_PER_MICRO - m->offset_seconds * US_PER_SECOND;
}

/* A CAST takes a time that ends after a colon. */
static slice complete_clock(slice text, char room[TIME_TEXT_BYTES]) {
    if (!slice_ends_with(text, SLICE(":")) || text.size + 2 > TIME_TEXT_BYTES) return text;
    return slice_between(room, mempcpy(mempcpy(room, text.data, text.size), "00", 2));
}

/* And a short year, where it cannot be a day or a month. */
static slice complete_year(slice text, char room[TIME_TEXT_BYTES]) {
    size_t sign_size = slice_starts_with(text, SLICE("-")), end = sign_size;
    while (end < text.size && ascii_is_digit(text.data[end])) end++;
    size_t digit_count = end - sign_size;
    bool is_year = digit_count == 3 || sign_size || memmem(text.data, text.size, "(BC)", 4);
    if (!digit_count || digit_count > 3 || !is_year || text.size + 3 > TIME_TEXT_BYTES) return text;
    char *digits = mempcpy(mempcpy(room, "-", sign_size), "000", 4 - digit_count);
    return slice_between(room, mempcpy(digits, text.data + sign_size, text.size - sign_size));
}

/* What data is never guessed to mean, such as a zone's name after the time. */
static NO_INLINE bool parse_rare_moment(slice text, bool is_exact, moment *out) {
    char room[TIME_TEXT_BYTES];
    if (!is_exact && parse_moment(text = complete_year(text, room), out)) return true;
    const char *space = text.size ? memrchr(text.data, ' ', text.size) : NULL;
    const time_zone *zone;
    if (!space || !parse_moment(slice_between(text.data, space), out) || out->has_offset || !out->has_time ||
        !time_zone_try(slice_between(space + 1, slice_end(text)), &zone))
        return false;
    moment_place_in_zone(out, zone, true);
    out->has_offset = true;
    return true;
}

ALWAYS_INLINE bool read_moment(const conversion *c, slice text, bool is_zoned, moment *out) {
    if (UNLIKELY(!parse_moment(text, out)) && !parse_rare_moment(text, conversion_is_exact(c), out)) return false;
    moment_place_in_zone(out, c->zone, is_zoned);
    return true;
}

ALWAYS_INLINE bool parse_date(const conversion *c, slice text, int32_t *out) {
    moment m;
    if (!read_moment(c, text, false, &m)) return false;
    int64_t micros = utc_micros(&m), days = m.days + floor_divide(micros, US_PER_DAY);
    *out = (int32_t)days;
    return days >= -DATE_INFINITY && days <= DATE_INFINITY && !(conversion_is_exact(c) && micros % US_PER_DAY);
}

ALWAYS_INLINE bool parse_timestamp(const conversion *c, slice text, bool is_zoned, int64_t per_second, int64_t *out) {
    moment m;
    if (!read_moment(c, text, is_zoned, &m) || !moment_to_timestamp(&m, MAX(per_second, US_PER_SECOND), out))
        return false;
    if (per_second >= US_PER_SECOND) return true;
    if (conversion_is_exact(c) && utc_micros(&m) % (US_PER_SECOND / per_second)) return false;
    return rescale_timestamp(*out, US_PER_SECOND, per_second, out);
}

static bool parse_time(const conversion *c, slice text, const type *t, int64_t *out) {
    moment m = {0};
    char room[TIME_TEXT_BYTES];
    bool is_exact = conversion_is_exact(c), is_clock = parse_clock(is_exact ? text : complete_clock(text, room), &m);
    if (!is_clock && (is_exact || !read_moment(c, text, t->id == TYPE_TIMETZ, &m) || moment_is_infinite(&m)))
        return false;
    if (t->id == TYPE_TIMETZ) {
        *out = timetz_pack(m.nanos / NANOS_PER_MICRO, is_clock && !m.has_offset ? c->offset_seconds : m.offset_seconds);
        return true;
    }
    if (is_clock && m.has_offset) m.offset_seconds -= c->offset_seconds;
    int64_t per_second = type_units_per_second(t);
    *out = m.nanos / (NANOS_PER_MICRO * US_PER_SECOND / per_second) - m.offset_seconds * per_second;
    if (!is_clock || m.offset_seconds) *out = floor_modulo(*out, per_second * SECONDS_PER_DAY);
    return true;
}

static bool parse_duration(slice text, i128 *out) {
    span value;
    if (!parse_span(text, &value)) return false;
    *out = span_length(value);
    return true;
}

bool parse_scalar(const conversion *c, slice text, vec *out, uint32_t slot) {
    const type *t = out->type;
    if (t->id == TYPE_ENUM) return enum_find(t->labels, text, &VEC_DATA(out, uint32_t)[slot]);
    bool is_exact = conversion_is_exact(c);
    char room[MAX(MAX_GROUPED_NUMBER_BYTES, TIME_TEXT_BYTES)];
    text = slice_trim(text);
    if (text.size == 0) return false;
    if (type_is_number(t)) {
        if (!is_exact) text = ungroup_digits(text, room);
        return (type_is_float(t) ? parse_floating_point : parse_fixed_point)(text, is_exact, out, slot);
    }
    switch (t->id) {
    case TYPE_BOOLEAN: return parse_boolean(text, &VEC_DATA(out, uint8_t)[slot]);
    case TYPE_DATE: return parse_date(c, text, &VEC_DATA(out, int32_t)[slot]);
    case TYPE_DURATION: return parse_duration(text, &VEC_DATA(out, i128)[slot]);
    case TYPE_TIME:
    case TYPE_TIMETZ:
    case TYPE_TIME_NS: return parse_time(c, text, t, &VEC_DATA(out, int64_t)[slot]);
    case TYPE_INTERVAL:
        return parse_interval(is_exact ? text : complete_clock(text, room), &VEC_DATA(out, interval)[slot]);
    case TYPE_UUID: return parse_uuid(text, &VEC_DATA(out, i128)[slot]);
    default: return parse_timestamp(c, text, type_is_zoned(t), type_units_per_second(t), &VEC_DATA(out, int64_t)[slot]);
    }
}

bool constant_parses_as(const expr *text, const type *t) {
    i128 room;
    return parse_scalar(&(conversion){CAST_EXACT}, vec_text(&text->value, 0),
                        &(vec){.type = t, .count = 1, .data = &room}, 0);
}

fletch_status convert_one_text(conversion *c, slice text, const vec *in, uint32_t slot, vec *out) {
    if (type_is_encoded(out->type)) return convert_text_to_encoded(c, text, in, slot, out);
    if (out->type->id == TYPE_BIT || out->type->id == TYPE_INET) return convert_text_to_special(c, text, in, slot, out);
    if (out->type->id != TYPE_BLOB)
        return parse_scalar(c, text, out, slot) ? FLETCH_OK : convert_reject(c, in, slot, out);
    char *bytes = arena_alloc(c->mem, text.size + 1);
    if (!bytes) return err_nomem(c->err);
    const char *end = parse_blob(text, bytes);
    if (!end) return convert_reject(c, in, slot, out);
    VEC_DATA(out, str)[slot] = str_of(slice_between(bytes, end));
    return FLETCH_OK;
}

ALWAYS_INLINE bool parse_short_double(const str *s, double *out) {
    char padded[48] = {0};
    if (s->size <= STR_INLINE_BYTES)
        memcpy(padded, s->inlined, STR_INLINE_BYTES);
    else if (s->size <= 16)
        memcpy(padded, s->pointer, s->size);
    else
        return false;
    return scan_double(padded, '.', out) == padded + s->size;
}

/* Takes the usual spellings of the usual types. */
ALWAYS_INLINE bool parse_quickly(const conversion *c, const str *s, type_id to, void *data, uint32_t slot) {
    int64_t integer = 0;
    switch (to) {
    case TYPE_INTEGER:
        if (!str_short_integer(s, &integer)) return false;
        ((int32_t *)data)[slot] = (int32_t)integer;
        return integer == (int32_t)integer;
    case TYPE_BIGINT: return str_short_integer(s, (int64_t *)data + slot);
    case TYPE_DOUBLE: return parse_short_double(s, (double *)data + slot);
    case TYPE_DATE: return parse_date(c, str_slice(s), (int32_t *)data + slot);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return parse_timestamp(c, str_slice(s), to == TYPE_TIMESTAMPTZ, US_PER_SECOND, (int64_t *)data + slot);
    default: return false;
    }
}

static fletch_status convert_one_variant(conversion *c, const vec *in, uint32_t slot, vec *out) {
    slice variant = vec_text(in, slot), text = variant;
    variant_kind kind = variant_kind_of(variant);
    const type *to = out->type;
    if (variant_kind_has_text(kind) && !variant_get_text(variant, c->mem, &text)) return err_nomem(c->err);
    bool is_exact = conversion_is_exact(c), converts = variant_kind_has_text(kind);
    if (kind == VARIANT_BOOLEAN) {
        text = variant_is_true(variant) ? SLICE("1") : SLICE("0");
        converts = to->id == TYPE_BOOLEAN || (type_is_number(to) && !is_exact);
    } else if (variant_kind_is_number(kind)) {
        variant_number number;
        if (to->id == TYPE_BOOLEAN && !is_exact && variant_get_number(variant, &number))
            text = number.real != 0 ? SLICE("1") : SLICE("0");
        converts = to->id == TYPE_BOOLEAN || type_is_any_number(to);
    }
    return converts ? convert_one_text(c, text, in, slot, out) : convert_reject(c, in, slot, out);
}

ALWAYS_INLINE fletch_status convert_each(conversion *c, const vec *in, type_id to, vec *out) {
    bool is_variant = in->type->id == TYPE_VARIANT;
    const str *strings = in->data;
    FOR_EACH_VALID (in, slot) {
        /* A variant that these parsers take has no quotes, so it is a number. */
        if (LIKELY(parse_quickly(c, &strings[slot], to, out->data, slot))) continue;
        bool is_no_integer = (to == TYPE_INTEGER || to == TYPE_BIGINT) && ascii_is_letter(strings[slot].inlined[0]);
        TRY(is_variant      ? convert_one_variant(c, in, slot, out)
            : is_no_integer ? convert_reject(c, in, slot, out)
                            : convert_one_text(c, str_slice(&strings[slot]), in, slot, out));
    }
    return FLETCH_OK;
}

fletch_status convert_text_to_scalars(conversion *c, const vec *in, vec *out) {
    switch (out->type->id) {
    case TYPE_INTEGER: return convert_each(c, in, TYPE_INTEGER, out);
    case TYPE_BIGINT: return convert_each(c, in, TYPE_BIGINT, out);
    case TYPE_DOUBLE: return convert_each(c, in, TYPE_DOUBLE, out);
    case TYPE_DATE: return convert_each(c, in, TYPE_DATE, out);
    case TYPE_TIMESTAMP: return convert_each(c, in, TYPE_TIMESTAMP, out);
    case TYPE_TIMESTAMPTZ: return convert_each(c, in, TYPE_TIMESTAMPTZ, out);
    default: return convert_each(c, in, TYPE_ANY, out);
    }
}

static fletch_status variants_to_text(conversion *c, const vec *in, vec *out) {
    FOR_EACH_VALID (in, slot) {
        slice variant = vec_text(in, slot), text;
        if (variant_kind_has_text(variant_kind_of(variant))) {
            if (!variant_get_text(variant, c->mem, &text)) return err_nomem(c->err);
            VEC_DATA(out, str)[slot] = str_of(text);
            continue;
        }
        c->text->size = 0;
        variant_append_text(variant, c->text);
        TRY(buf_status(c->text, c->err));
        TRY(vec_set_text(out, slot, buf_slice(c->text), c->mem, c->err));
    }
    return FLETCH_OK;
}

fletch_status convert_variants_to_scalars(conversion *c, const vec *in, vec *out) {
    if (out->type->id == TYPE_VARCHAR) return variants_to_text(c, in, out);
    return type_is_number(out->type) ? convert_text_to_scalars(c, in, out) : convert_each(c, in, TYPE_ANY, out);
}

static fletch_status store_variant_number(conversion *c, slice text, const vec *in, uint32_t slot, vec *out) {
    variant_number number;
    if (!variant_parse_number(slice_trim(text), &number)) return convert_reject(c, in, slot, out);
    c->text->size = 0;
    variant_append_number(&number, c->text);
    TRY(buf_status(c->text, c->err));
    return vec_set_text(out, slot, buf_slice(c->text), c->mem, c->err);
}

fletch_status convert_to_variant_numbers(conversion *c, const vec *in, vec *out) {
    bool is_variant = in->type->id == TYPE_VARIANT;
    FOR_EACH_VALID (in, slot) {
        const str *s = &VEC_DATA(in, str)[slot];
        slice text = str_slice(s);
        VEC_DATA(out, str)[slot] = *s;
        if (is_variant) {
            variant_kind kind = variant_kind_of(text);
            if (LIKELY(kind == VARIANT_NUMBER)) continue;
            if (kind != VARIANT_STRING && !variant_kind_is_number(kind)) {
                TRY(convert_reject(c, in, slot, out));
                continue;
            }
            if (!variant_get_text(text, c->mem, &text)) return err_nomem(c->err);
        } else {
            int64_t integer;
            bool has_leading_zero = s->size > 1 && s->inlined[s->inlined[0] == '-'] == '0';
            if (!has_leading_zero && str_short_integer(s, &integer)) continue;
        }
        TRY(store_variant_number(c, text, in, slot, out));
    }
    return FLETCH_OK;
}
