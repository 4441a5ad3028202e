/* The intervals of time_text.h. */
#include "base/number_text.h"
#include "base/time_text.h"

/* An amount is read as an integer with nine decimal places. */
#define AMOUNT_SCALE 9
#define AMOUNT_ONE INT64_C(1000000000)
#define DAYS_PER_MONTH 30

typedef enum { IN_YEARS, IN_MONTHS, IN_DAYS, IN_MICROS } unit_base;

typedef struct {
    const char *names[7];
    unit_base base;
    int64_t count;
} interval_unit;

static const interval_unit units[] = {
    {{"microsecond", "microseconds", "us", "usec", "usecs", "usecond", "useconds"}, IN_MICROS, 1},
    {{"millisecond", "milliseconds", "ms", "msec", "msecs", "msecond", "mseconds"}, IN_MICROS, 1000},
    {{"second", "seconds", "s", "sec", "secs"}, IN_MICROS, US_PER_SECOND},
    {{"minute", "minutes", "m", "min", "mins"}, IN_MICROS, US_PER_MINUTE},
    {{"hour", "hours", "h", "hr", "hrs"}, IN_MICROS, US_PER_HOUR},
    {{"day", "days", "d"}, IN_DAYS, 1},
    {{"week", "weeks", "w"}, IN_DAYS, 7},
    {{"month", "months", "mon", "mons"}, IN_MONTHS, 1},
    {{"quarter", "quarters"}, IN_MONTHS, 3},
    {{"year", "years", "y", "yr", "yrs"}, IN_YEARS, 1},
    {{"decade", "decades", "dec", "decs"}, IN_YEARS, 10},
    {{"century", "centuries", "c", "cent"}, IN_YEARS, 100},
    {{"millennium", "millennia", "millenniums", "mil", "mils"}, IN_YEARS, 1000},
};

static const interval_unit *unit_named(slice name) {
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++)
            if (slice_is(name, units[i].names[j])) return &units[i];
    return NULL;
}

static i128 round_amount(i128 amount) { return (amount + (amount < 0 ? -AMOUNT_ONE : AMOUNT_ONE) / 2) / AMOUNT_ONE; }

/* A fraction of a year is rounded to months; that of a month or a day is carried down. False on overflow. */
static bool add_amount(interval *sum, i128 amount, unit_base base, int64_t count) {
    if (amount / AMOUNT_ONE > INT64_MAX || amount / AMOUNT_ONE < INT64_MIN) return false;
    amount *= count;
    if (base == IN_YEARS) return !__builtin_add_overflow(sum->months, round_amount(amount * 12), &sum->months);
    if (base == IN_MICROS) return !__builtin_add_overflow(sum->micros, round_amount(amount), &sum->micros);
    int32_t *part = base == IN_MONTHS ? &sum->months : &sum->days;
    if (__builtin_add_overflow(*part, amount / AMOUNT_ONE, part)) return false;
    return base == IN_MONTHS ? add_amount(sum, amount % AMOUNT_ONE, IN_DAYS, DAYS_PER_MONTH)
                             : add_amount(sum, amount % AMOUNT_ONE, IN_MICROS, US_PER_DAY);
}

static bool is_in_amount(char c) { return ascii_is_digit(c) || c == '.'; }

/* Takes the first `known_count` bytes and the run of bytes that pass `test` after them. */
static slice take_run(slice *rest, size_t known_count, bool (*test)(char)) {
    slice run = {rest->data, known_count};
    while (run.size < rest->size && test(rest->data[run.size])) run.size++;
    *rest = slice_after(*rest, run.size);
    return run;
}

static bool is_letter(char c) { return ascii_is_letter(c); }

static bool take_amount(slice *rest, i128 *amount) {
    bool is_exact, has_sign = rest->size && (rest->data[0] == '-' || rest->data[0] == '+');
    return parse_decimal(take_run(rest, has_sign, is_in_amount), AMOUNT_SCALE, amount, &is_exact);
}

/* What follows the hours in H:MM[:SS[.fraction]]. */
static bool add_clock(interval *sum, i128 hours, bool is_negative, slice *rest) {
    if (hours % AMOUNT_ONE || !add_amount(sum, hours, IN_MICROS, US_PER_HOUR)) return false;
    for (int64_t unit = US_PER_MINUTE; unit >= US_PER_SECOND && slice_starts_with(*rest, SLICE(":")); unit /= 60) {
        *rest = slice_after(*rest, 1);
        i128 amount;
        if (!rest->size || !ascii_is_digit(rest->data[0]) || !take_amount(rest, &amount)) return false;
        if (amount >= (i128)60 * AMOUNT_ONE || (unit == US_PER_MINUTE && amount % AMOUNT_ONE)) return false;
        if (!add_amount(sum, is_negative ? -amount : amount, IN_MICROS, unit)) return false;
    }
    return true;
}

static bool negate(interval *value) {
    return !__builtin_sub_overflow(0, value->months, &value->months) &&
           !__builtin_sub_overflow(0, value->days, &value->days) &&
           !__builtin_sub_overflow(0, value->micros, &value->micros);
}

static bool parse_worded_interval(slice rest, interval *out) {
    for (bool is_first = true;; is_first = false) {
        rest = slice_trim(rest);
        if (rest.size == 0) return !is_first;
        if (slice_is(rest, "ago")) return !is_first && negate(out);
        bool is_negative = rest.data[0] == '-';
        i128 amount;
        if (!take_amount(&rest, &amount)) return false;
        if (rest.size == 0) return is_first && add_amount(out, amount, IN_MICROS, US_PER_SECOND);
        if (rest.data[0] == ':') {
            if (!add_clock(out, amount, is_negative, &rest)) return false;
            continue;
        }
        rest = slice_trim(rest);
        const interval_unit *unit = unit_named(take_run(&rest, 0, is_letter));
        if (!unit || !add_amount(out, amount, unit->base, unit->count)) return false;
    }
}

/* What follows the P. An M means months before the T and minutes after it. */
static bool parse_iso_interval(slice rest, interval *out) {
    bool is_in_time = false;
    do {
        if (!is_in_time && slice_starts_with(rest, SLICE("T"))) {
            is_in_time = true;
            rest = slice_after(rest, 1);
        }
        i128 amount;
        if (!take_amount(&rest, &amount) || rest.size == 0) return false;
        if (!rest.data[0] || !strchr(is_in_time ? "HMS" : "YMWD", rest.data[0])) return false;
        const interval_unit *unit =
            unit_named(rest.data[0] == 'M' && !is_in_time ? SLICE("month") : (slice){rest.data, 1});
        if (!unit || !add_amount(out, amount, unit->base, unit->count)) return false;
        rest = slice_after(rest, 1);
    } while (rest.size);
    return true;
}

bool parse_interval(slice text, interval *out) {
    *out = (interval){0};
    if (slice_starts_with(text, SLICE("P"))) return parse_iso_interval(slice_after(text, 1), out);
    if (slice_starts_with(text, SLICE("-P"))) return parse_iso_interval(slice_after(text, 2), out) && negate(out);
    return parse_worded_interval(slice_after(text, slice_starts_with(text, SLICE("@"))), out);
}

static char *put_worded_part(char *out, int32_t count, slice unit) {
    if (count == 0) return out;
    out = mempcpy(format_int64(out, count), unit.data, unit.size);
    if (count != 1 && count != -1) *out++ = 's';
    *out++ = ' ';
    return out;
}

char *format_interval(char *out, interval value) {
    out = put_worded_part(out, value.months / 12, SLICE(" year"));
    out = put_worded_part(out, value.months % 12, SLICE(" month"));
    out = put_worded_part(out, value.days, SLICE(" day"));
    if (value.micros == 0 && (value.months || value.days)) return out - 1;
    if (value.micros < 0) *out++ = '-';
    uint64_t micros = value.micros < 0 ? 0 - (uint64_t)value.micros : (uint64_t)value.micros;
    const uint64_t hundred_hours = 100 * US_PER_HOUR; /* format_time writes the last two digits of the hours. */
    if (micros >= hundred_hours) out = format_uint64(out, micros / hundred_hours);
    return format_time(out, (int64_t)(micros % hundred_hours));
}

static char *put_iso_part(char *out, int64_t count, char unit) {
    if (count == 0) return out;
    out = format_int64(out, count);
    *out++ = unit;
    return out;
}

char *format_iso_interval(char *out, interval value) {
    *out++ = 'P';
    out = put_iso_part(out, value.months / 12, 'Y');
    out = put_iso_part(out, value.months % 12, 'M');
    out = put_iso_part(out, value.days, 'D');
    if (value.micros == 0 && (value.months || value.days)) return out;
    *out++ = 'T';
    out = put_iso_part(out, value.micros / US_PER_HOUR, 'H');
    out = put_iso_part(out, value.micros % US_PER_HOUR / US_PER_MINUTE, 'M');
    int64_t seconds = value.micros % US_PER_MINUTE;
    if (seconds == 0 && value.micros) return out;
    unsigned scale = 6;
    for (; scale && seconds % 10 == 0; scale--) seconds /= 10;
    out = format_decimal(out, seconds, scale);
    *out++ = 'S';
    return out;
}
