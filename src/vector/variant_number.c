/* The numbers of variant.h: reading them, comparing them exactly and writing them. */
#include <math.h>

#include "base/json_text.h"
#include "base/number_text.h"
#include "vector/variant.h"

static bool parse_named_number(slice text, variant_number *out) {
    bool is_negative = slice_starts_with(text, SLICE("-"));
    text = slice_after(text, is_negative || slice_starts_with(text, SLICE("+")));
    bool is_nan = slice_is(text, "nan");
    *out = variant_number_of_double(is_nan ? NAN : is_negative ? -INFINITY : INFINITY);
    return is_nan || slice_is(text, "inf") || slice_is(text, "infinity");
}

bool variant_parse_number(slice text, variant_number *out) {
    *out = (variant_number){.text = text};
    if (parse_int128(text, &out->integer)) {
        int64_t narrow = (int64_t)out->integer;
        out->is_integer = true;
        out->real = narrow == out->integer ? (double)narrow : (double)out->integer; /* The second is a call. */
        return true;
    }
    if (parse_double(text, &out->real)) return true;
    significant_digits digits;
    if (!parse_significant_digits(text, &digits)) return parse_named_number(text, out);
    out->real = digits.is_negative ? -INFINITY : INFINITY;
    return true;
}

bool variant_get_number(slice variant, variant_number *out) {
    variant_kind kind = variant_kind_of(variant);
    return variant_kind_is_number(kind) &&
           variant_parse_number(kind == VARIANT_NUMBER ? variant : variant_escaped_text(variant), out);
}

/* The digits of a number, as JSON writes them if they have to be made; `room` then holds them. */
static slice text_of(const variant_number *number, char room[NUMBER_TEXT_BYTES]) {
    if (number->text.size) return number->text;
    if (number->is_integer) return slice_between(room, format_int128(room, number->integer));
    return slice_between(room, (isfinite(number->real) ? format_double : format_json_double)(room, number->real));
}

static int sign_of(const significant_digits *digits) {
    return significant_digit_count(digits) == 0 ? 0 : digits->is_negative ? -1 : 1;
}

static int compare_digits(const significant_digits *a, const significant_digits *b) {
    int sign = sign_of(a);
    if (sign != sign_of(b) || sign == 0) return sign - sign_of(b);
    if (a->exponent != b->exponent) return a->exponent < b->exponent ? -sign : sign;
    size_t count = MAX(significant_digit_count(a), significant_digit_count(b));
    for (size_t i = 0; i < count; i++) {
        int difference = (int)significant_digit_at(a, i) - (int)significant_digit_at(b, i);
        if (difference) return difference * sign;
    }
    return 0;
}

int variant_number_compare(const variant_number *a, const variant_number *b) {
    if (a->is_integer && b->is_integer) return (a->integer > b->integer) - (a->integer < b->integer);
    if (isnan(a->real) || isnan(b->real)) return !isnan(b->real) - !isnan(a->real);
    /* Rounding keeps order, so only numbers with the same nearest double need their digits. */
    if (a->real != b->real) return a->real < b->real ? -1 : 1;
    char a_room[NUMBER_TEXT_BYTES], b_room[NUMBER_TEXT_BYTES];
    significant_digits a_digits, b_digits;
    bool is_a_finite = parse_significant_digits(text_of(a, a_room), &a_digits);
    bool is_b_finite = parse_significant_digits(text_of(b, b_room), &b_digits);
    if (is_a_finite && is_b_finite) return compare_digits(&a_digits, &b_digits);
    return (is_b_finite - is_a_finite) * (a->real < 0 ? -1 : 1);
}

int variant_compare_numbers(slice a, slice b) {
    variant_number first = {0}, second = {0};
    variant_get_number(a, &first);
    variant_get_number(b, &second);
    return variant_number_compare(&first, &second);
}

/* Drops what JSON does not allow, a plus sign, leading zeros and a point with no digit after it; adds a 0 before a
 * point that has no digit there. */
static void append_respelled(slice text, buf *out) {
    const char *at = text.data, *end = slice_end(text);
    if (*at == '-') buf_append_char(out, '-');
    at += *at == '-' || *at == '+';
    while (at < end && *at == '0') at++;
    if (at == end || !ascii_is_digit(*at)) buf_append_char(out, '0');
    for (; at < end; at++)
        if (*at != '.' || (at + 1 < end && ascii_is_digit(at[1]))) buf_append_char(out, *at);
}

void variant_append_number(const variant_number *number, buf *out) {
    char room[NUMBER_TEXT_BYTES];
    slice text = text_of(number, room);
    bool is_integer;
    if (!number->text.size || json_scan_number(text.data, slice_end(text), &is_integer) == slice_end(text))
        buf_append_slice(out, text);
    else
        append_respelled(text, out);
}
