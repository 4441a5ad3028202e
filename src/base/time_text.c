/* Dates, times and timestamps. Intervals are in interval_text.c. */
#include "base/time_text.h"

#include "base/number_text.h"

#define NS_PER_SECOND INT64_C(1000000000)
#define FRACTION_DIGITS 9
#define MAX_YEAR_DIGITS 7

/* The parsers below consume the front of `*rest`. */

ALWAYS_INLINE bool take_char(slice *rest, char c) {
    if (rest->size == 0 || rest->data[0] != c) return false;
    *rest = slice_after(*rest, 1);
    return true;
}

static bool take_word(slice *rest, slice word) {
    if (rest->size < word.size || !slice_equal_nocase((slice){rest->data, word.size}, word)) return false;
    *rest = slice_after(*rest, word.size);
    return true;
}

ALWAYS_INLINE bool starts_with_digit(slice text) { return text.size && ascii_is_digit(text.data[0]); }

ALWAYS_INLINE bool take_number(slice *rest, size_t min_digits, size_t max_digits, int32_t *out) {
    size_t count = 0;
    for (*out = 0; count < max_digits && starts_with_digit(*rest); count++, *rest = slice_after(*rest, 1))
        *out = *out * 10 + (rest->data[0] - '0');
    return count >= min_digits;
}

/* Matches eight bytes against a pattern in which 0 stands for any digit. Byte i of `*pairs` then holds the value of
 * the two digits that start at byte i. */
ALWAYS_INLINE bool match_pattern(const char *text, const char pattern[8], uint64_t *pairs) {
    uint64_t headroom = 0; /* What each byte can take on without reaching its top bit. This folds to a constant. */
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) headroom |= (uint64_t)(pattern[i] == '0' ? 0x7F - 9 : 0x7F) << 8 * i;
    uint64_t digits = load_u64(text) ^ load_u64(pattern);
    *pairs = digits * 10 + (digits >> 8);
    return (((digits + headroom) | digits) & UINT64_C(0x8080808080808080)) == 0;
}

ALWAYS_INLINE int32_t pair_at(uint64_t pairs, int index) { return (uint8_t)(pairs >> 8 * index); }

/* YYYY-MM-DD */
ALWAYS_INLINE bool match_canonical_date(const char *text, civil_date *out) {
    uint64_t front, back;
    bool has_front = match_pattern(text, "0000-00-", &front), has_back = match_pattern(text + 2, "00-00-00", &back);
    *out = (civil_date){pair_at(front, 0) * 100 + pair_at(front, 2), pair_at(back, 3), pair_at(back, 6)};
    return has_front && has_back && civil_is_valid(*out);
}

/* HH:MM:SS */
ALWAYS_INLINE bool match_canonical_clock(const char *text, int32_t *seconds) {
    uint64_t pairs;
    bool is_match = match_pattern(text, "00:00:00", &pairs);
    int32_t hour = pair_at(pairs, 0), minute = pair_at(pairs, 3), second = pair_at(pairs, 6);
    *seconds = hour * 3600 + minute * 60 + second;
    return is_match && hour < 24 && minute < 60 && second < 60;
}

/* Up to nine digits after the point, as nanoseconds. */
ALWAYS_INLINE int64_t take_fraction(slice *rest) {
    size_t size = rest->size;
    int32_t digits;
    take_number(rest, 0, FRACTION_DIGITS, &digits);
    return digits * (int64_t)powers_of_ten[FRACTION_DIGITS - (size - rest->size)];
}

/* YYYY-MM-DD[(T| )HH:MM:SS[.fraction][Z]], which nearly all data has. What this declines may still be a moment. */
ALWAYS_INLINE bool parse_canonical_moment(slice text, moment *out) {
    civil_date date;
    if (text.size < 10 || !match_canonical_date(text.data, &date)) return false;
    *out = (moment){.days = days_from_civil(date), .has_time = text.size > 10};
    if (text.size == 10) return true;
    int32_t seconds;
    if (text.size < 19 || (text.data[10] != 'T' && text.data[10] != ' ')) return false;
    if (!match_canonical_clock(text.data + 11, &seconds)) return false;
    slice rest = slice_after(text, 19);
    out->nanos = seconds * NS_PER_SECOND + (take_char(&rest, '.') ? take_fraction(&rest) : 0);
    out->has_offset = take_char(&rest, 'Z');
    return rest.size == 0;
}

static bool take_date(slice *rest, int64_t *days) {
    civil_date date;
    bool is_negative = take_char(rest, '-');
    if (!take_number(rest, 4, MAX_YEAR_DIGITS, &date.year) || rest->size == 0) return false;
    char separator = rest->data[0];
    if (separator != '-' && separator != '/' && separator != ' ') return false;
    if (!take_char(rest, separator) || !take_number(rest, 1, 2, &date.month)) return false;
    if (!take_char(rest, separator) || !take_number(rest, 1, 2, &date.day)) return false;
    if (take_word(rest, SLICE(" (BC)"))) {
        if (is_negative || date.year == 0) return false;
        date.year = 1 - date.year;
    }
    if (is_negative) date.year = -date.year;
    if (!civil_is_valid(date)) return false;
    *days = days_from_civil(date);
    return *days > -DATE_INFINITY && *days < DATE_INFINITY;
}

bool parse_offset(slice text, int32_t *out) {
    bool is_west = take_char(&text, '-');
    if (!is_west && !take_char(&text, '+')) return false;
    int32_t hours, minutes = 0, seconds = 0;
    if (!take_number(&text, 2, 2, &hours)) return false;
    bool has_colon = take_char(&text, ':');
    if ((has_colon || text.size) && !take_number(&text, 2, 2, &minutes)) return false;
    if (has_colon && take_char(&text, ':') && !take_number(&text, 2, 2, &seconds)) return false;
    *out = (hours * 3600 + minutes * 60 + seconds) * (is_west ? -1 : 1);
    return text.size == 0 && hours < 24 && minutes < 60 && seconds < 60;
}

/* Applies AM or PM, if one comes next. False if the hour cannot have one. */
static bool take_half_of_day(slice *rest, int32_t *hour) {
    slice after = *rest;
    take_char(&after, ' ');
    bool is_afternoon = take_word(&after, SLICE("PM"));
    if (!is_afternoon && !take_word(&after, SLICE("AM"))) return true;
    if (*hour < 1 || *hour > 12) return false;
    *hour = *hour % 12 + 12 * is_afternoon;
    *rest = after;
    return true;
}

bool parse_clock(slice text, moment *out) {
    *out = (moment){.days = out->days, .has_time = true};
    int32_t hour, minute, second = 0;
    if (!take_number(&text, 1, 2, &hour) || !take_char(&text, ':') || !take_number(&text, 1, 2, &minute)) return false;
    if (take_char(&text, ':')) {
        if (!take_number(&text, 1, 2, &second)) return false;
        if (take_char(&text, '.') || take_char(&text, ',')) {
            out->nanos = take_fraction(&text);
            for (; starts_with_digit(text); text = slice_after(text, 1)) out->has_lost_digits |= text.data[0] != '0';
        }
    }
    if (!take_half_of_day(&text, &hour)) return false;
    out->nanos += (hour * 3600 + minute * 60 + second) * NS_PER_SECOND;
    if (minute > 59 || second > 59 || out->nanos > SECONDS_PER_DAY * NS_PER_SECOND) return false;
    if (text.size == 0) return true;
    out->has_offset = true;
    take_char(&text, ' ');
    return slice_is(text, "Z") || slice_is(text, "UTC") || slice_is(text, "GMT") ||
           parse_offset(text, &out->offset_seconds);
}

static bool parse_named_moment(slice text, moment *out) {
    if (slice_is(text, "epoch")) return true;
    out->days = take_char(&text, '-') ? -DATE_INFINITY : DATE_INFINITY;
    return slice_is(text, "infinity");
}

static NO_INLINE bool parse_any_moment(slice text, moment *out) {
    *out = (moment){0};
    slice rest = text;
    if (!take_date(&rest, &out->days)) return parse_named_moment(text, out);
    if (rest.size == 0) return true;
    if (rest.data[0] != ' ' && ascii_upper(rest.data[0]) != 'T') return false;
    rest = slice_after(rest, 1);
    while (take_char(&rest, ' ')) continue;
    return parse_clock(rest, out);
}

bool parse_moment(slice text, moment *out) {
    return LIKELY(parse_canonical_moment(text, out)) || parse_any_moment(text, out);
}

bool moment_to_timestamp(const moment *m, int64_t per_second, int64_t *out) {
    if (UNLIKELY(moment_is_infinite(m))) {
        *out = m->days < 0 ? -TIMESTAMP_INFINITY : TIMESTAMP_INFINITY;
        return true;
    }
    int64_t in_day = LIKELY(per_second == US_PER_SECOND) ? m->nanos / 1000 : m->nanos / (NS_PER_SECOND / per_second);
    i128 units = (i128)(m->days * SECONDS_PER_DAY - m->offset_seconds) * per_second + in_day;
    *out = (int64_t)units;
    return units > -TIMESTAMP_INFINITY && units < TIMESTAMP_INFINITY;
}

static char *put_infinity(char *out, bool is_negative) {
    return is_negative ? mempcpy(out, "-infinity", 9) : mempcpy(out, "infinity", 8);
}

/* Three numbers below 100, as two digits each around two separators, which `pattern` has. */
ALWAYS_INLINE char *put_three_pairs(char *out, uint32_t first, uint32_t second, uint32_t third, const char pattern[8]) {
    uint64_t pairs = first | (uint64_t)second << 24 | (uint64_t)third << 48;
    uint64_t tens = (pairs * 103) >> 10 & UINT64_C(0x000F00000F00000F);
    store_u64(out, (tens | (pairs - 10 * tens) << 8) + load_u64(pattern));
    return out + 8;
}

ALWAYS_INLINE char *put_date(char *out, int64_t days) {
    civil_date date = civil_from_days(days);
    uint32_t year = date.year > 0 ? (uint32_t)date.year : 1 - (uint32_t)date.year, century = year / 100;
    if (LIKELY(century < 100)) {
        *out++ = (char)('0' + century / 10);
        *out++ = (char)('0' + century % 10);
    } else {
        out = format_uint64(out, century);
    }
    out = put_three_pairs(out, year % 100, (uint32_t)date.month, (uint32_t)date.day, "00-00-00");
    return LIKELY(date.year > 0) ? out : mempcpy(out, " (BC)", 5);
}

ALWAYS_INLINE char *put_clock(char *out, uint32_t seconds, uint32_t nanos) {
    out = put_three_pairs(out, seconds / 3600, seconds / 60 % 60, seconds % 60, "00:00:00");
    if (nanos == 0) return out;
    uint64_t digits = eight_digits(nanos / 10);
    out[0] = '.';
    store_u64(out + 1, digits + ASCII_ZEROS);
    out[FRACTION_DIGITS] = (char)('0' + nanos % 10);
    return out + 1 + (nanos % 10 ? FRACTION_DIGITS : highest_bit(digits) / 8 + 1);
}

char *format_date(char *out, int32_t days) {
    return UNLIKELY(days == DATE_INFINITY || days == -DATE_INFINITY) ? put_infinity(out, days < 0)
                                                                     : put_date(out, days);
}

char *format_time(char *out, int64_t micros) {
    return put_clock(out, (uint32_t)(micros / US_PER_SECOND), (uint32_t)(micros % US_PER_SECOND) * 1000);
}

char *format_time_ns(char *out, int64_t nanos) {
    return put_clock(out, (uint32_t)(nanos / NS_PER_SECOND), (uint32_t)(nanos % NS_PER_SECOND));
}

char *format_offset(char *out, int32_t seconds) {
    *out++ = seconds < 0 ? '-' : '+';
    put_clock(out, (uint32_t)(seconds < 0 ? -seconds : seconds), 0);
    return out + (seconds % 60 ? 8 : seconds % 3600 ? 5 : 2);
}

ALWAYS_INLINE char *put_timestamp(char *out, int64_t value, int64_t per_second, char separator) {
    int64_t seconds = floor_divide(value, per_second), days = floor_divide(seconds, SECONDS_PER_DAY);
    int64_t nanos = floor_modulo(value, per_second) * (NS_PER_SECOND / per_second);
    out = put_date(out, days);
    *out++ = separator;
    return put_clock(out, (uint32_t)floor_modulo(seconds, SECONDS_PER_DAY), (uint32_t)nanos);
}

char *format_timestamp(char *out, int64_t value, int64_t per_second, char separator) {
    if (UNLIKELY(value == TIMESTAMP_INFINITY || value == -TIMESTAMP_INFINITY)) return put_infinity(out, value < 0);
    /* A constant unit turns the divisions into multiplications. */
    if (per_second == US_PER_SECOND) return put_timestamp(out, value, US_PER_SECOND, separator);
    return put_timestamp(out, value, per_second, separator);
}
