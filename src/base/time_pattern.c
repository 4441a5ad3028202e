#include "base/time_pattern.h"

#include "base/calendar_week.h"
#include "base/number_text.h"

#define NANOS_PER_SECOND INT64_C(1000000000)
#define ABBREVIATION_BYTES 3
#define MAX_FIELD_BYTES 10    /* "Wednesday", nine digits, or a year with its sign. */
#define MAX_EXPANDED_STEPS 11 /* Of %c. */

const char *const weekday_names[7] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
const char *const month_names[12] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};

/* A pattern is a row of steps, each of which reads or writes one field in one style. */
typedef enum {
    FIELD_YEAR,
    FIELD_SHORT_YEAR,
    FIELD_MONTH,
    FIELD_DAY,
    FIELD_HOUR,
    FIELD_HALF_DAY_HOUR,
    FIELD_IS_AFTERNOON,
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_NANOS,
    FIELD_OFFSET,
    FIELD_ZONE,
    FIELD_WEEKDAY,
    FIELD_ISO_WEEKDAY,
    FIELD_DAY_OF_YEAR,
    FIELD_SUNDAY_WEEK,
    FIELD_MONDAY_WEEK,
    FIELD_ISO_WEEK,
    FIELD_ISO_YEAR,
    FIELD_NONE
} time_field;

#define BIT(field) (UINT32_C(1) << (field))
#define CLOCK_FIELDS (BIT(FIELD_OFFSET) - BIT(FIELD_HOUR))
/* The fields that can give the day in place of a month and a day of it. */
#define ORDINAL_FIELDS (BIT(FIELD_NONE) - BIT(FIELD_DAY_OF_YEAR))

typedef enum {
    STYLE_LITERAL,
    STYLE_SPACE,
    STYLE_NUMBER,
    STYLE_FRACTION,
    STYLE_NAME,
    STYLE_ABBREVIATION,
    STYLE_AM_PM,
    STYLE_OFFSET,
    STYLE_ZONE
} step_style;

typedef struct {
    char letter; /* The specifier, or the byte of a literal or a space. */
    uint8_t field, style;
    uint8_t digit_count;
    uint16_t low, high;
    char padding; /* Or NUL. */
} step;

struct time_pattern {
    uint32_t fields; /* One bit each. */
    bool has_nanos;
    size_t max_bytes, step_count;
    step steps[];
};

static const step specifiers[] = {
    {'Y', FIELD_YEAR, STYLE_NUMBER, 4, 0, 9999, '0'},
    {'y', FIELD_SHORT_YEAR, STYLE_NUMBER, 2, 0, 99, '0'},
    {'m', FIELD_MONTH, STYLE_NUMBER, 2, 1, 12, '0'},
    {'B', FIELD_MONTH, STYLE_NAME, 0, 1, 12},
    {'b', FIELD_MONTH, STYLE_ABBREVIATION, 0, 1, 12},
    {'h', FIELD_MONTH, STYLE_ABBREVIATION, 0, 1, 12},
    {'d', FIELD_DAY, STYLE_NUMBER, 2, 1, 31, '0'},
    {'e', FIELD_DAY, STYLE_NUMBER, 2, 1, 31, ' '},
    {'H', FIELD_HOUR, STYLE_NUMBER, 2, 0, 23, '0'},
    {'I', FIELD_HALF_DAY_HOUR, STYLE_NUMBER, 2, 1, 12, '0'},
    {'p', FIELD_IS_AFTERNOON, STYLE_AM_PM},
    {'M', FIELD_MINUTE, STYLE_NUMBER, 2, 0, 59, '0'},
    {'S', FIELD_SECOND, STYLE_NUMBER, 2, 0, 59, '0'},
    {'g', FIELD_NANOS, STYLE_FRACTION, 3, .padding = '0'},
    {'f', FIELD_NANOS, STYLE_FRACTION, 6, .padding = '0'},
    {'n', FIELD_NANOS, STYLE_FRACTION, 9, .padding = '0'},
    {'z', FIELD_OFFSET, STYLE_OFFSET},
    {'Z', FIELD_ZONE, STYLE_ZONE},
    {'A', FIELD_WEEKDAY, STYLE_NAME, 0, 0, 6},
    {'a', FIELD_WEEKDAY, STYLE_ABBREVIATION, 0, 0, 6},
    {'w', FIELD_WEEKDAY, STYLE_NUMBER, 1, 0, 6},
    {'u', FIELD_ISO_WEEKDAY, STYLE_NUMBER, 1, 1, 7},
    {'j', FIELD_DAY_OF_YEAR, STYLE_NUMBER, 3, 1, 366, '0'},
    {'U', FIELD_SUNDAY_WEEK, STYLE_NUMBER, 2, 0, 53, '0'},
    {'W', FIELD_MONDAY_WEEK, STYLE_NUMBER, 2, 0, 53, '0'},
    {'V', FIELD_ISO_WEEK, STYLE_NUMBER, 2, 1, 53, '0'},
    {'G', FIELD_ISO_YEAR, STYLE_NUMBER, 4, 0, 9999, '0'},
    {'%', FIELD_NONE, STYLE_LITERAL},
};

/* ---- Compiling ---- */

static const char *expansion_of(char letter) {
    switch (letter) {
    case 'c': return "%Y-%m-%d %H:%M:%S";
    case 'x':
    case 'F': return "%Y-%m-%d";
    case 'X':
    case 'T': return "%H:%M:%S";
    default: return NULL;
    }
}

static const step *find_specifier(char letter) {
    for (size_t i = 0; i < COUNT_OF(specifiers); i++)
        if (specifiers[i].letter == letter) return &specifiers[i];
    return NULL;
}

static void add_step(time_pattern *pattern, step next) {
    pattern->steps[pattern->step_count++] = next;
    pattern->fields |= BIT(next.field);
    pattern->has_nanos |= next.style == STYLE_FRACTION && next.letter == 'n';
    pattern->max_bytes += next.field == FIELD_NONE   ? 1
                          : next.field == FIELD_ZONE ? TIME_ZONE_NAME_BYTES
                                                     : MAX_FIELD_BYTES;
}

static bool add_steps(time_pattern *pattern, slice text, fletch_error *err) {
    for (size_t at = 0; at < text.size;) {
        size_t start = at;
        char letter = text.data[at++];
        if (letter != '%') {
            add_step(pattern, (step){letter, FIELD_NONE, ascii_is_space(letter) ? STYLE_SPACE : STYLE_LITERAL});
            continue;
        }
        bool is_unpadded = at < text.size && text.data[at] == '-';
        at += is_unpadded;
        letter = at < text.size ? text.data[at++] : '\0';
        const step *known = find_specifier(letter);
        if (known && (!is_unpadded || known->style == STYLE_NUMBER)) {
            step next = *known;
            if (is_unpadded) next.padding = '\0';
            add_step(pattern, next);
        } else if (expansion_of(letter) && !is_unpadded) {
            add_steps(pattern, slice_of(expansion_of(letter)), err);
        } else {
            err_fill(err, FLETCH_SQL, "unknown specifier \"%s\" in the time format \"%s\"",
                     EXCERPT(((slice){text.data + start, at - start})), EXCERPT(text));
            err_hint(err, "a format looks like '%%Y-%%m-%%d %%H:%%M:%%S'; a percent sign is %%%%");
            return false;
        }
    }
    return true;
}

bool time_pattern_compile(slice pattern, arena *mem, const time_pattern **out, fletch_error *err) {
    size_t max_steps = 0;
    for (size_t i = 0; i < pattern.size; i++)
        max_steps += i && pattern.data[i - 1] == '%' && expansion_of(pattern.data[i]) ? MAX_EXPANDED_STEPS : 1;
    time_pattern *compiled = arena_alloc_zeroed(mem, 1, sizeof *compiled + max_steps * sizeof(step));
    if (!compiled) {
        (void)err_nomem(err);
        return false;
    }
    *out = compiled;
    return add_steps(compiled, pattern, err);
}

bool time_pattern_has_zone(const time_pattern *pattern) {
    return pattern->fields & (BIT(FIELD_OFFSET) | BIT(FIELD_ZONE));
}
bool time_pattern_has_nanos(const time_pattern *pattern) { return pattern->has_nanos; }
size_t time_pattern_max_bytes(const time_pattern *pattern) { return pattern->max_bytes; }

static slice name_of(const step *s, int32_t value) {
    const char *name = (s->field == FIELD_MONTH ? month_names : weekday_names)[value - s->low];
    return s->style == STYLE_NAME ? slice_of(name) : (slice){name, ABBREVIATION_BYTES};
}

/* ---- Reading. Each reader returns the end of what it read, or NULL. ---- */

ALWAYS_INLINE const char *read_digits(const char *at, const char *end, size_t max_count, int32_t *out) {
    const char *start = at, *limit = at + MIN(max_count, (size_t)(end - at));
    int32_t value = 0;
    for (; at < limit && ascii_is_digit(*at); at++) value = value * 10 + (*at - '0');
    *out = value;
    return at > start ? at : NULL;
}

ALWAYS_INLINE const char *read_word(const char *at, const char *end, slice word) {
    return (size_t)(end - at) >= word.size && slice_equal_nocase((slice){at, word.size}, word) ? at + word.size : NULL;
}

static const char *read_name(const step *s, const char *at, const char *end, int32_t *out) {
    for (*out = s->low; *out <= s->high; ++*out) {
        const char *after = read_word(at, end, name_of(s, *out));
        if (after) return after;
    }
    return NULL;
}

/* Z, +01, +0100, +01:00 or +01:00:00 */
static const char *read_offset(const char *at, const char *end, int32_t *seconds) {
    *seconds = 0;
    if (at == end || (*at != '+' && *at != '-')) return read_word(at, end, SLICE("Z"));
    int32_t sign = *at++ == '-' ? -1 : 1;
    for (int32_t unit = 3600; unit; unit /= 60) {
        const char *digits = at + (unit < 3600 && at < end && *at == ':');
        int32_t count;
        const char *after = read_digits(digits, end, 2, &count);
        if (!after || after - digits < 2) return unit < 3600 ? at : NULL;
        if (count >= (unit < 3600 ? 60 : 24)) return NULL;
        *seconds += sign * count * unit;
        at = after;
    }
    return at;
}

/* A sign belongs to the name only before a digit (Etc/GMT+5) or after a slash (America/Port-au-Prince). */
static const char *read_zone_name(const char *at, const char *end) {
    const char *start = at;
    for (bool has_slash = false; at < end; has_slash |= *at++ == '/') {
        bool is_sign = *at == '+' || *at == '-';
        if (is_sign ? !has_slash && !(at + 1 < end && ascii_is_digit(at[1]))
                    : !ascii_is_letter(*at) && !ascii_is_digit(*at) && *at != '/' && *at != '_')
            break;
    }
    return at > start ? at : NULL;
}

ALWAYS_INLINE const char *read_step(const step *s, const char *at, const char *end, int32_t *value) {
    if (s->style == STYLE_LITERAL) return at < end && *at == s->letter ? at + 1 : NULL;
    if (s->style == STYLE_NUMBER) {
        at = read_digits(at + (s->padding == ' ' && at < end && *at == ' '), end, s->digit_count, value);
        return *value >= s->low && *value <= s->high ? at : NULL;
    }
    const char *start = at;
    switch (s->style) {
    case STYLE_FRACTION:
        at = read_digits(at, end, s->digit_count, value);
        if (at) *value *= (int32_t)powers_of_ten[9 - (at - start)];
        return at;
    case STYLE_AM_PM:
        *value = at < end && ascii_lower(*at) == 'p';
        return read_word(at, end, *value ? SLICE("PM") : SLICE("AM"));
    case STYLE_OFFSET: return read_offset(at, end, value);
    case STYLE_ZONE: return read_zone_name(at, end);
    default: return read_name(s, at, end, value);
    }
}

static bool day_from_ordinals(uint32_t fields, const int32_t *values, int64_t *days) {
    int64_t new_year = first_day_of_year(values[FIELD_YEAR]);
    if (fields & BIT(FIELD_DAY_OF_YEAR)) {
        *days = new_year + values[FIELD_DAY_OF_YEAR] - 1;
        return values[FIELD_DAY_OF_YEAR] <= 365 + is_leap_year(values[FIELD_YEAR]);
    }
    int32_t first_weekday = fields & BIT(FIELD_SUNDAY_WEEK) ? 0 : 1;
    int32_t weekday = fields & BIT(FIELD_ISO_WEEKDAY) ? values[FIELD_ISO_WEEKDAY]
                      : fields & BIT(FIELD_WEEKDAY)   ? values[FIELD_WEEKDAY]
                                                      : first_weekday;
    int64_t in_week = floor_modulo(weekday - first_weekday, 7);
    if (fields & (BIT(FIELD_ISO_WEEK) | BIT(FIELD_ISO_YEAR))) {
        /* Around New Year, an ISO week of a calendar year could be either of two. */
        if (!(fields & BIT(FIELD_ISO_YEAR)) && fields & (BIT(FIELD_YEAR) | BIT(FIELD_SHORT_YEAR))) return false;
        *days = first_day_of_iso_year(values[FIELD_ISO_YEAR]) + INT64_C(7) * (values[FIELD_ISO_WEEK] - 1) + in_week;
        return iso_year_of(*days) == values[FIELD_ISO_YEAR];
    }
    int64_t week = values[first_weekday ? FIELD_MONDAY_WEEK : FIELD_SUNDAY_WEEK];
    *days = new_year + floor_modulo(first_weekday - weekday_of(new_year), 7) + 7 * (week - 1) + in_week;
    return true;
}

ALWAYS_INLINE bool assemble(uint32_t fields, int32_t *values, moment *out) {
    if (fields & BIT(FIELD_SHORT_YEAR) && !(fields & BIT(FIELD_YEAR)))
        values[FIELD_YEAR] = values[FIELD_SHORT_YEAR] + (values[FIELD_SHORT_YEAR] < 69 ? 2000 : 1900);
    int64_t hour = values[fields & BIT(FIELD_HOUR) ? FIELD_HOUR : FIELD_HALF_DAY_HOUR];
    if (fields & BIT(FIELD_IS_AFTERNOON)) {
        if (hour > 12) return false;
        hour = hour % 12 + (values[FIELD_IS_AFTERNOON] ? 12 : 0);
    }
    *out = (moment){.nanos = ((hour * 60 + values[FIELD_MINUTE]) * 60 + values[FIELD_SECOND]) * NANOS_PER_SECOND +
                             values[FIELD_NANOS],
                    .offset_seconds = values[FIELD_OFFSET],
                    .has_time = fields & CLOCK_FIELDS,
                    .has_offset = fields & BIT(FIELD_OFFSET)};
    if (fields & ORDINAL_FIELDS && !(fields & BIT(FIELD_DAY))) return day_from_ordinals(fields, values, &out->days);
    civil_date date = {values[FIELD_YEAR], values[FIELD_MONTH], values[FIELD_DAY]};
    out->days = days_from_civil(date);
    /* An ISO year says nothing certain of a month's year. */
    return civil_is_valid(date) && (fields & (BIT(FIELD_YEAR) | BIT(FIELD_ISO_YEAR))) != BIT(FIELD_ISO_YEAR);
}

static bool place_in_zone(slice name, moment *m) {
    const time_zone *zone;
    if (!time_zone_try(name, &zone)) return false;
    moment_place_in_zone(m, zone, true);
    m->has_offset = true;
    return true;
}

bool time_pattern_parse(const time_pattern *pattern, slice text, moment *out) {
    int32_t values[FIELD_NONE + 1] = {
        [FIELD_YEAR] = 1900, [FIELD_MONTH] = 1, [FIELD_DAY] = 1, [FIELD_ISO_WEEK] = 1, [FIELD_ISO_YEAR] = 1900};
    text = slice_trim(text);
    const char *at = text.data, *end = slice_end(text);
    slice zone_name = {0};
    for (size_t i = 0; at && i < pattern->step_count; i++) {
        const step *s = &pattern->steps[i];
        if (s->style != STYLE_SPACE) {
            const char *start = at;
            at = read_step(s, at, end, &values[s->field]);
            if (s->style == STYLE_ZONE && at) zone_name = slice_between(start, at);
            continue;
        }
        while (at < end && ascii_is_space(*at)) at++;
        if (at > text.data && at < end && !ascii_is_space(at[-1])) at = NULL;
    }
    if (LIKELY(at == end))
        return assemble(pattern->fields, values, out) &&
               (!zone_name.size || out->has_offset || place_in_zone(zone_name, out));
    return (slice_is(text, "infinity") || slice_is(text, "-infinity") || slice_is(text, "epoch")) &&
           parse_moment(text, out);
}

/* ---- Writing ---- */

static void split_ordinals(int64_t days, int32_t *values) {
    values[FIELD_DAY_OF_YEAR] = day_of_year(days);
    values[FIELD_SUNDAY_WEEK] = (values[FIELD_DAY_OF_YEAR] + 6 - weekday_of(days)) / 7;
    values[FIELD_MONDAY_WEEK] = (values[FIELD_DAY_OF_YEAR] + 7 - iso_weekday_of(days)) / 7;
    values[FIELD_ISO_WEEK] = iso_week_of(days);
    values[FIELD_ISO_YEAR] = iso_year_of(days);
}

ALWAYS_INLINE char *write_number(const step *s, int32_t value, char *out) {
    if (!s->padding || value < 0 || value >= (int32_t)powers_of_ten[s->digit_count]) {
        char digits[NUMBER_TEXT_BYTES];
        return mempcpy(out, digits, (size_t)(format_int64(digits, value) - digits));
    }
    uint32_t rest = (uint32_t)value;
    for (size_t i = s->digit_count; i--; rest /= 10) out[i] = (char)('0' + rest % 10);
    if (out[0] == '0') out[0] = s->padding;
    return out + s->digit_count;
}

char *time_pattern_format(const time_pattern *pattern, const moment *m, slice zone_name, char *out) {
    civil_date date = civil_from_days(m->days);
    int32_t seconds = (int32_t)(m->nanos / NANOS_PER_SECOND), hour = seconds / 3600, weekday = weekday_of(m->days);
    int32_t values[FIELD_NONE + 1] = {[FIELD_YEAR] = date.year,
                                      [FIELD_SHORT_YEAR] = (date.year < 0 ? -date.year : date.year) % 100,
                                      [FIELD_MONTH] = date.month,
                                      [FIELD_DAY] = date.day,
                                      [FIELD_HOUR] = hour,
                                      [FIELD_HALF_DAY_HOUR] = (hour + 11) % 12 + 1,
                                      [FIELD_IS_AFTERNOON] = hour >= 12,
                                      [FIELD_MINUTE] = seconds / 60 % 60,
                                      [FIELD_SECOND] = seconds % 60,
                                      [FIELD_NANOS] = (int32_t)(m->nanos % NANOS_PER_SECOND),
                                      [FIELD_WEEKDAY] = weekday,
                                      [FIELD_ISO_WEEKDAY] = weekday ? weekday : 7};
    if (pattern->fields & ORDINAL_FIELDS) split_ordinals(m->days, values);
    for (const step *s = pattern->steps, *end = s + pattern->step_count; s < end; s++) {
        int32_t value = values[s->field];
        switch (s->style) {
        case STYLE_LITERAL:
        case STYLE_SPACE: *out++ = s->letter; break;
        case STYLE_NUMBER: out = write_number(s, value, out); break;
        case STYLE_FRACTION: out = write_number(s, value / (int32_t)powers_of_ten[9 - s->digit_count], out); break;
        case STYLE_AM_PM: out = mempcpy(out, value ? "PM" : "AM", 2); break;
        case STYLE_OFFSET: out = format_offset(out, m->offset_seconds); break;
        case STYLE_ZONE: out = mempcpy(out, zone_name.data, zone_name.size); break;
        default: {
            slice name = name_of(s, value);
            out = mempcpy(out, name.data, name.size);
        }
        }
    }
    return out;
}
