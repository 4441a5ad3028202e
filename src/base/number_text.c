#include "base/number_text.h"

#include <math.h>

#include "base/float_shim.h"
#include "base/words.h"

#define E8 UINT64_C(100000000)
#define E16 (E8 * E8)
/* An exponent is cut off here, so that adding a count of digits to it cannot overflow. */
#define MAX_EXPONENT (INT64_C(1) << 59)

#define THREE_POWERS(first) (first), (first)*10, (first)*100
#define NINE_POWERS(first) THREE_POWERS(first), THREE_POWERS((first)*1000), THREE_POWERS((first)*1000000)
#define E9 ((i128)1000000000)
#define E18 (E9 * E9)
const i128 powers_of_ten[MAX_DECIMAL_DIGITS + 1] = {NINE_POWERS((i128)1), NINE_POWERS(E9), NINE_POWERS(E18),
                                                    NINE_POWERS((E18 * E9)), THREE_POWERS((E18 * E18))};

/* Removes a leading sign, and says whether it was a minus. */
ALWAYS_INLINE bool take_sign(slice *text) {
    if (text->size == 0 || (text->data[0] != '-' && text->data[0] != '+')) return false;
    bool is_negative = text->data[0] == '-';
    *text = slice_after(*text, 1);
    return is_negative;
}

ALWAYS_INLINE slice take_digits(slice *text) {
    slice digits = {text->data, 0};
    while (digits.size < text->size && ascii_is_digit(text->data[digits.size])) digits.size++;
    *text = slice_after(*text, digits.size);
    return digits;
}

/* Up to 18 digits cannot overflow, so nothing checks for it. */
ALWAYS_INLINE bool parse_short_integer(slice text, int64_t *out) {
    bool is_negative = take_sign(&text);
    int64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!ascii_is_digit(text.data[i])) return false;
        value = value * 10 + (text.data[i] - '0');
    }
    *out = is_negative ? -value : value;
    return text.size > 0;
}

static bool parse_long_integer(slice text, i128 *out) {
    bool is_negative = take_sign(&text);
    u128 magnitude = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!ascii_is_digit(text.data[i]) || magnitude > (u128)I128_MAX / 10) return false;
        magnitude = magnitude * 10 + (unsigned)(text.data[i] - '0');
    }
    *out = (i128)(is_negative ? 0 - magnitude : magnitude);
    return magnitude <= (u128)I128_MAX + is_negative;
}

bool parse_int64(slice text, int64_t *out) {
    if (text.size <= 18) return parse_short_integer(text, out);
    i128 wide;
    if (!parse_long_integer(text, &wide)) return false;
    *out = (int64_t)wide;
    return *out == wide;
}

bool parse_int128(slice text, i128 *out) {
    if (text.size > 18) return parse_long_integer(text, out);
    int64_t narrow;
    if (!parse_short_integer(text, &narrow)) return false;
    *out = narrow;
    return true;
}

/* fast_float would take "inf", "nan" and a second sign. */
ALWAYS_INLINE bool starts_as_magnitude(slice text) {
    return text.size && (ascii_is_digit(text.data[0]) || text.data[0] == '.');
}

bool parse_double(slice text, double *out) {
    bool is_negative = take_sign(&text);
    if (!starts_as_magnitude(text) || shim_parse_double(text.data, slice_end(text), out) != slice_end(text))
        return false;
    if (is_negative) *out = -*out;
    return isfinite(*out);
}

bool parse_float(slice text, float *out) {
    bool is_negative = take_sign(&text);
    if (!starts_as_magnitude(text) || shim_parse_float(text.data, slice_end(text), out) != slice_end(text))
        return false;
    if (is_negative) *out = -*out;
    return isfinite(*out);
}

static bool parse_exponent(slice text, int64_t *out) {
    if (ascii_lower(text.data[0]) != 'e') return false;
    text = slice_after(text, 1);
    bool is_negative = take_sign(&text);
    slice digits = take_digits(&text);
    int64_t magnitude = 0;
    for (size_t i = 0; i < digits.size; i++) magnitude = MIN(magnitude * 10 + (digits.data[i] - '0'), MAX_EXPONENT);
    *out = is_negative ? -magnitude : magnitude;
    return digits.size > 0 && text.size == 0;
}

ALWAYS_INLINE slice without_leading_zeros(slice digits) {
    while (digits.size && digits.data[0] == '0') digits = slice_after(digits, 1);
    return digits;
}

ALWAYS_INLINE slice without_trailing_zeros(slice digits) {
    while (digits.size && digits.data[digits.size - 1] == '0') digits.size--;
    return digits;
}

bool parse_significant_digits(slice text, significant_digits *out) {
    bool is_negative = take_sign(&text);
    slice whole = take_digits(&text), fraction = {text.data, 0};
    if (text.size && text.data[0] == '.') {
        text = slice_after(text, 1);
        fraction = take_digits(&text);
    }
    int64_t exponent = 0;
    if (whole.size + fraction.size == 0 || (text.size && !parse_exponent(text, &exponent))) return false;

    whole = without_leading_zeros(whole);
    slice tail = whole.size ? fraction : without_leading_zeros(fraction);
    exponent += (int64_t)whole.size - (int64_t)(fraction.size - tail.size);
    tail = without_trailing_zeros(tail);
    *out = (significant_digits){tail.size ? whole : without_trailing_zeros(whole), tail, exponent, is_negative};
    return true;
}

bool parse_decimal(slice text, unsigned scale, i128 *out, bool *is_exact) {
    significant_digits digits;
    if (!parse_significant_digits(text, &digits)) return false;
    int64_t digit_count = (int64_t)significant_digit_count(&digits);
    int64_t kept_count = digit_count ? digits.exponent + scale : 0;
    if (kept_count > MAX_DECIMAL_DIGITS) return false;
    i128 magnitude = 0;
    for (int64_t i = 0; i < kept_count; i++) magnitude = magnitude * 10 + significant_digit_at(&digits, (size_t)i);
    magnitude += kept_count >= 0 && significant_digit_at(&digits, (size_t)kept_count) >= 5;
    *is_exact = kept_count >= digit_count;
    *out = digits.is_negative ? -magnitude : magnitude;
    return magnitude < powers_of_ten[MAX_DECIMAL_DIGITS];
}

ALWAYS_INLINE char *put_eight_digits(char *out, uint64_t value) {
    store_u64(out, eight_digits((uint32_t)value) + ASCII_ZEROS);
    return out + 8;
}

ALWAYS_INLINE char *put_sixteen_digits(char *out, uint64_t value) {
    return put_eight_digits(put_eight_digits(out, value / E8), value % E8);
}

/* Up to eight digits, with no leading zeros and no branch. */
ALWAYS_INLINE char *put_leading_digits(char *out, uint64_t value) {
    uint64_t digits = eight_digits((uint32_t)value);
    unsigned zero_count = lowest_bit(digits | UINT64_C(1) << 56) / 8;
    store_u64(out, (digits + ASCII_ZEROS) >> 8 * zero_count);
    return out + 8 - zero_count;
}

ALWAYS_INLINE char *put_uint64(char *out, uint64_t value) {
    if (value < E8) return put_leading_digits(out, value);
    if (value < E16) return put_eight_digits(put_leading_digits(out, value / E8), value % E8);
    return put_sixteen_digits(put_leading_digits(out, value / E16), value % E16);
}

ALWAYS_INLINE char *put_sign(char *out, bool is_negative) {
    *out = '-';
    return out + is_negative;
}

char *format_uint64(char *out, uint64_t value) { return put_uint64(out, value); }

char *format_int64(char *out, int64_t value) {
    return put_uint64(put_sign(out, value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static char *put_magnitude(char *out, u128 magnitude) {
    if (magnitude <= UINT64_MAX) return format_uint64(out, (uint64_t)magnitude);
    return put_sixteen_digits(put_magnitude(out, magnitude / E16), (uint64_t)(magnitude % E16));
}

ALWAYS_INLINE u128 magnitude_of(i128 value) { return value < 0 ? 0 - (u128)value : (u128)value; }

char *format_int128(char *out, i128 value) { return put_magnitude(put_sign(out, value < 0), magnitude_of(value)); }

char *format_decimal(char *out, i128 value, unsigned scale) {
    if (scale == 0) return format_int128(out, value);
    if (scale < 8 && magnitude_of(value) < E8) { /* One word of digits, which needs no trip through memory. */
        uint64_t digits = eight_digits((uint32_t)magnitude_of(value)), text = digits + ASCII_ZEROS;
        unsigned zero_count = lowest_bit(digits | UINT64_C(1) << 8 * (7 - scale)) / 8;
        out = put_sign(out, value < 0);
        store_u64(out, text >> 8 * zero_count);
        out += 8 - scale - zero_count;
        store_u64(out, text >> 8 * (8 - scale) << 8 | '.');
        return out + 1 + scale;
    }
    char padded[2 * NUMBER_TEXT_BYTES];
    char *digits = (char *)memset(padded, '0', NUMBER_TEXT_BYTES) + NUMBER_TEXT_BYTES;
    const char *fraction = put_magnitude(digits, magnitude_of(value)) - scale;
    const char *whole = MIN(digits, fraction - 1);
    out = mempcpy(put_sign(out, value < 0), whole, (size_t)(fraction - whole));
    *out++ = '.';
    return mempcpy(out, fraction, scale);
}

/* SQL text and JSON spell the same digits a little differently. */
typedef struct {
    int lowest_plain_exponent, highest_plain_exponent;
    bool pads_exponent; /* With a sign and to two digits. */
    slice nan, infinity;
} float_style;

static const float_style sql_style = {-4, 15, true, {"nan", 3}, {"inf", 3}};
static const float_style json_style = {-6, 20, false, {"NaN", 3}, {"Infinity", 8}};

/* A significand has up to 17 digits. Copying a fixed count is a few moves, where the exact one would be a call. */
#define COPIED_DIGITS 24

static char *put_scientific(char *out, const char *digits, int count, int exponent, const float_style *style) {
    out[0] = digits[0];
    out[1] = '.';
    memcpy(out + 2, digits + 1, COPIED_DIGITS);
    out += count + (count > 1);
    *out++ = 'e';
    if (exponent < 0 || style->pads_exponent) *out++ = exponent < 0 ? '-' : '+';
    unsigned magnitude = (unsigned)(exponent < 0 ? -exponent : exponent);
    if (style->pads_exponent && magnitude < 10) *out++ = '0';
    return put_leading_digits(out, magnitude);
}

ALWAYS_INLINE char *put_shortest(char *out, shortest_digits shortest, const float_style *style) {
    char digits[2 * COPIED_DIGITS];
    memset(digits, '0', sizeof digits);
    int count = (int)(put_uint64(digits, shortest.significand) - digits);
    store_u64(digits + count, ASCII_ZEROS);
    int whole_count = count + shortest.exponent;
    if (whole_count - 1 < style->lowest_plain_exponent || whole_count - 1 > style->highest_plain_exponent)
        return put_scientific(out, digits, count, whole_count - 1, style);
    if (whole_count <= 0) {
        store_u64(out, load_u64("0.000000"));
        memcpy(out + 2 - whole_count, digits, COPIED_DIGITS);
        return out + 2 - whole_count + count;
    }
    memcpy(out, digits, COPIED_DIGITS);
    out[whole_count] = '.';
    memcpy(out + whole_count + 1, digits + whole_count, COPIED_DIGITS);
    return out + 1 + MAX(count, whole_count + 1);
}

/* Prices and measurements have few decimals. If such a number of up to 15 digits reads back as the value, no other one
 * does, so it is the shortest. NULL if there is none. */
ALWAYS_INLINE char *put_few_decimals(char *out, double magnitude) {
    if (!(magnitude < 1e11)) return NULL;
    int64_t scaled = (int64_t)(magnitude * 1e4 + 0.5);
    if ((double)scaled / 1e4 != magnitude) return NULL;
    uint64_t decimals = eight_digits((uint32_t)((uint64_t)scaled % 10000)) >> 32;
    out = put_uint64(out, (uint64_t)scaled / 10000);
    store_u64(out, (decimals + ASCII_ZEROS) << 8 | '.');
    return out + 2 + highest_bit(decimals | 1) / 8;
}

ALWAYS_INLINE char *put_real(char *out, double value, bool is_float, const float_style *style) {
    if (isnan(value)) return mempcpy(out, style->nan.data, style->nan.size);
    out = put_sign(out, signbit(value));
    if (isinf(value)) return mempcpy(out, style->infinity.data, style->infinity.size);
    if (value == 0) return mempcpy(out, "0.0", 3);
    char *end = is_float ? NULL : put_few_decimals(out, fabs(value));
    if (end) return end;
    return put_shortest(out, is_float ? shim_shortest_float((float)value) : shim_shortest_double(value), style);
}

char *format_double(char *out, double value) { return put_real(out, value, false, &sql_style); }
char *format_float(char *out, float value) { return put_real(out, value, true, &sql_style); }
char *format_json_double(char *out, double value) { return put_real(out, value, false, &json_style); }
char *format_json_float(char *out, float value) { return put_real(out, value, true, &json_style); }

bool parse_size(slice text, int64_t *out) {
    static const char *const units[] = {"b byte bytes", "k kb kib", "m mb mib", "g gb gib", "t tb tib"};
    size_t digit_count = text.size;
    while (digit_count && ascii_is_letter(text.data[digit_count - 1])) digit_count--;
    slice unit = slice_after(text, digit_count);
    double amount;
    if (!parse_double(slice_trim((slice){text.data, digit_count}), &amount)) return false;
    size_t power = 0;
    for (; unit.size && power < COUNT_OF(units) && !words_contain(units[power], unit); power++)
        amount *= unit.size == 3 ? 1024 : 1000;
    if (power == COUNT_OF(units) || !(amount >= 0 && amount < 0x1p62)) return false;
    *out = (int64_t)amount;
    return true;
}
