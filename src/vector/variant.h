/* VARIANT: a value of any kind.
 *
 * It is held as well-formed JSON text with no outer spaces (inner ones are allowed), so the JSON reader makes one by
 * pointing at its input, and an integer of any length keeps every digit. A kind that JSON lacks is a JSON string
 * behind one tag byte, a control character that no JSON text has; the string holds what CAST(value AS VARCHAR) gives.
 * A JSON null at the top is SQL's NULL, so it appears only inside lists and objects. */
#pragma once

#include "vector/vec.h"

typedef enum {
    VARIANT_NULL,
    VARIANT_BOOLEAN,
    VARIANT_NUMBER, /* As JSON writes it, or NaN, Infinity or -Infinity. */
    VARIANT_STRING,
    VARIANT_LIST,
    VARIANT_OBJECT,
    /* The tagged kinds. Each one's value is its tag byte. */
    VARIANT_DECIMAL = 0x10,
    VARIANT_FLOAT,
    VARIANT_DATE,
    VARIANT_TIME,
    VARIANT_TIMESTAMP,
    VARIANT_TIMESTAMPTZ,
    VARIANT_TIMESTAMP_NS,
    VARIANT_INTERVAL,
    VARIANT_BINARY,
    VARIANT_UUID,
    VARIANT_TIMESTAMPTZ_NS
} variant_kind;

ALWAYS_INLINE bool variant_is_tag(char c) { return c >= VARIANT_DECIMAL && c <= VARIANT_TIMESTAMPTZ_NS; }

ALWAYS_INLINE variant_kind variant_kind_of(slice variant) {
    switch (variant.data[0]) {
    case '"': return VARIANT_STRING;
    case '{': return VARIANT_OBJECT;
    case '[': return VARIANT_LIST;
    case 'n': return VARIANT_NULL;
    case 't':
    case 'f': return VARIANT_BOOLEAN;
    default: return variant_is_tag(variant.data[0]) ? (variant_kind)variant.data[0] : VARIANT_NUMBER;
    }
}
ALWAYS_INLINE bool variant_kind_is_number(variant_kind kind) {
    return kind == VARIANT_NUMBER || kind == VARIANT_DECIMAL || kind == VARIANT_FLOAT;
}
/* A string or a tagged kind. */
ALWAYS_INLINE bool variant_kind_has_text(variant_kind kind) {
    return kind == VARIANT_STRING || kind >= VARIANT_DECIMAL;
}
/* Of a boolean. */
ALWAYS_INLINE bool variant_is_true(slice variant) { return variant.data[0] == 't'; }

/* Text. */

/* What lies between the quotes of a string or a tagged kind. Only a string or binary can have escapes there. */
ALWAYS_INLINE slice variant_escaped_text(slice variant) {
    return slice_between(variant.data + (variant.data[0] == '"' ? 1 : 2), slice_end(variant) - 1);
}
/* The text of a string or a tagged kind. It points into `variant`, or into `mem` if it had escapes. False if out of
 * memory. */
bool variant_get_text(slice variant, arena *mem, slice *out);
/* Appends what CAST(variant AS VARCHAR) gives: that text, or for any other kind its JSON. */
void variant_append_text(slice variant, buf *out);

/* Lists and objects. These walk well-formed JSON text too.
 *
 *     for (variant_members each = variant_members_of(list); variant_next_member(&each);) use(each.value); */
typedef struct {
    slice key; /* In an object: a variant of the string kind. A repeated key comes each time; the first counts. */
    slice value;
    const char *at, *end;
    bool is_object;
} variant_members;

ALWAYS_INLINE variant_members variant_members_of(slice container) {
    return (variant_members){.at = container.data, .end = slice_end(container), .is_object = container.data[0] == '{'};
}
bool variant_next_member(variant_members *members);
size_t variant_member_count(slice container);

/* Numbers. A number's value is exactly what its digits say, however many there are. */
typedef struct {
    bool is_integer; /* Written with no point or exponent, and within HUGEINT. */
    i128 integer;    /* If so. */
    double real;     /* Always: the nearest double, which is infinite past DOUBLE's range. */
    slice text;      /* The digits, as parse_decimal takes them; empty for NaN, the infinities and computed numbers. */
} variant_number;

ALWAYS_INLINE variant_number variant_number_of_integer(i128 value) {
    return (variant_number){.is_integer = true, .integer = value, .real = (double)value};
}
/* It stands for the shortest digits that read back as `value`, so 0.1 equals the decimal 0.1. */
ALWAYS_INLINE variant_number variant_number_of_double(double value) { return (variant_number){.real = value}; }

/* False unless the kind is a number, a decimal or a float. `out->text` points into `variant`. */
bool variant_get_number(slice variant, variant_number *out);
/* The same for plain text with no outer spaces: "+1", "007", ".5", "1e3", "nan", "inf", "-Infinity". */
bool variant_parse_number(slice text, variant_number *out);
/* Negative, zero or positive, by exact value. NaN equals itself and lies above all others. */
int variant_number_compare(const variant_number *a, const variant_number *b);
/* The same for two variants whose kinds are numbers. */
int variant_compare_numbers(slice a, slice b);
/* Appends it as a variant of the number kind, with every digit. */
void variant_append_number(const variant_number *number, buf *out);

/* Any kind. */

/* Appends the variant's sort key (see sort_key.h). Numbers are equal by value, and text that is an integer's one
 * canonical spelling is that integer. Booleans come first, then numbers, text, the tagged kinds, lists and objects.
 * Dates and timestamps compare as instants. The order of an object's keys does not matter. */
void variant_append_key(slice variant, buf *out);
/* Negative, zero or positive, as their keys compare. It may work past the end of `scratch`, whose size it restores;
 * check `buf_status` after the last call. */
int variant_compare(slice a, slice b, buf *scratch);
/* Appends it as minified JSON: times in ISO 8601, binary in base64. */
void variant_append_json(slice variant, buf *out);
/* Appends a row, of any type, as a variant. Text is not parsed, but JSON is taken as it is. A NULL gives `null`, as a
 * JSON null does, which the caller turns into SQL's NULL at the top. */
void variant_append_value(const vec *v, uint32_t row, buf *out);
