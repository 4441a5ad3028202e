/* Reads TZif files. The rule in a file's footer is unrolled over the 400 years after which the calendar repeats, so
 * that every time, however late, is one look-up. */
#include "base/buf.h"
#include "base/calendar_week.h"
#include "base/time_zone.h"

#define HEADER_BYTES 44
#define TYPE_BYTES 6
#define CYCLE_YEARS 400
#define CYCLE_SECONDS (INT64_C(146097) * SECONDS_PER_DAY)
/* About 2,000 years either way. Files may open with a change at the Big Bang, which must not size the index. */
#define MAX_CHANGE_SECONDS (INT64_C(1) << 36)

typedef struct {
    int64_t at;
    int32_t offset;
} change;

typedef struct {
    int32_t first_offset;
    buf changes;
    int64_t cycle_end; /* 0 if the last offset holds for good. */
} history;

static size_t change_count(const history *h) { return h->changes.size / sizeof(change); }
static change *last_change(const history *h) {
    return change_count(h) ? (change *)h->changes.data + change_count(h) - 1 : NULL;
}

static bool is_offset(int64_t seconds) { return seconds > -SECONDS_PER_DAY && seconds < SECONDS_PER_DAY; }

/* ---- The footer, such as CET-1CEST,M3.5.0,M10.5.0/3 ---- */

typedef struct {
    char form; /* M: a weekday of a month; J: a day from 1, never February 29; else a day from 0. */
    int32_t month, week, day;
    int32_t seconds; /* Since that day's local midnight. */
} yearly_date;

static bool take(slice *rest, char c) {
    if (!rest->size || rest->data[0] != c) return false;
    *rest = slice_after(*rest, 1);
    return true;
}

static bool take_number(slice *rest, int32_t lowest, int32_t highest, int32_t *out) {
    size_t count = 0;
    for (*out = 0; count < MIN(rest->size, 3) && ascii_is_digit(rest->data[count]); count++)
        *out = *out * 10 + rest->data[count] - '0';
    *rest = slice_after(*rest, count);
    return count && *out >= lowest && *out <= highest;
}

static bool take_abbreviation(slice *rest) {
    bool is_bracketed = take(rest, '<');
    size_t size = 0;
    while (size < rest->size && (is_bracketed ? rest->data[size] != '>' : ascii_is_letter(rest->data[size]))) size++;
    *rest = slice_after(*rest, size);
    return size && (!is_bracketed || take(rest, '>'));
}

static bool take_seconds(slice *rest, int32_t *out) {
    int32_t sign = take(rest, '-') ? -1 : 1, hours, minutes = 0, seconds = 0;
    if (sign > 0) take(rest, '+');
    if (!take_number(rest, 0, 167, &hours)) return false;
    if (take(rest, ':') && !take_number(rest, 0, 59, &minutes)) return false;
    if (take(rest, ':') && !take_number(rest, 0, 59, &seconds)) return false;
    *out = sign * (hours * 3600 + minutes * 60 + seconds);
    return true;
}

static bool take_yearly_date(slice *rest, yearly_date *out) {
    if (!take(rest, ',')) return false;
    *out = (yearly_date){(char)(take(rest, 'M') ? 'M' : take(rest, 'J') ? 'J' : 0), .seconds = 2 * 3600};
    bool is_read = out->form != 'M' ? take_number(rest, out->form == 'J', 365, &out->day)
                                    : take_number(rest, 1, 12, &out->month) && take(rest, '.') &&
                                          take_number(rest, 1, 5, &out->week) && take(rest, '.') &&
                                          take_number(rest, 0, 6, &out->day);
    return is_read && (!take(rest, '/') || take_seconds(rest, &out->seconds));
}

static int64_t local_seconds_in(int32_t year, const yearly_date *date) {
    int64_t day = first_day_of_year(year) + date->day;
    if (date->form == 'J') day -= date->day < 60 || !is_leap_year(year);
    if (date->form == 'M') {
        int64_t first = days_from_civil((civil_date){year, date->month, 1});
        int64_t later = floor_modulo(date->day - weekday_of(first), 7) + INT64_C(7) * (date->week - 1);
        day = first + (later < days_in_month(year, date->month) ? later : later - 7);
    }
    return day * SECONDS_PER_DAY + date->seconds;
}

/* Summer time all year round ends at the very moment that it starts again. */
static void add_ruled_change(history *h, int64_t listed_until, change next) {
    change *last = last_change(h);
    if (next.at <= listed_until) return;
    if (last && next.at <= last->at)
        last->offset = next.offset;
    else
        buf_append(&h->changes, &next, sizeof next);
}

/* POSIX counts offsets westward. */
static bool unroll_rule(slice rule, history *h) {
    int32_t winter_west, summer_west;
    if (!rule.size) return true;
    if (!take_abbreviation(&rule) || !take_seconds(&rule, &winter_west) || !is_offset(winter_west)) return false;
    if (!rule.size) return true;
    if (!take_abbreviation(&rule)) return false;
    summer_west = winter_west - 3600;
    if (!slice_starts_with(rule, SLICE(",")) && !take_seconds(&rule, &summer_west)) return false;
    yearly_date start, end;
    if (!is_offset(summer_west) || !take_yearly_date(&rule, &start) || !take_yearly_date(&rule, &end) || rule.size)
        return false;
    int64_t listed_until = change_count(h) ? last_change(h)->at : 0;
    int32_t first_year = civil_from_days(floor_divide(listed_until, SECONDS_PER_DAY)).year;
    int32_t end_year = first_year + CYCLE_YEARS + 2;
    for (int32_t year = first_year; year <= end_year; year++) {
        change summer = {local_seconds_in(year, &start) + winter_west, -summer_west};
        change winter = {local_seconds_in(year, &end) + summer_west, -winter_west};
        add_ruled_change(h, listed_until, summer.at < winter.at ? summer : winter);
        add_ruled_change(h, listed_until, summer.at < winter.at ? winter : summer);
    }
    h->cycle_end = first_day_of_year(end_year) * SECONDS_PER_DAY;
    return true;
}

/* ---- The listed changes ---- */

static int64_t load_big_endian(const char *at, size_t size_bytes) {
    return size_bytes == 8 ? (int64_t)__builtin_bswap64(load_u64(at)) : (int32_t)__builtin_bswap32(load_u32(at));
}

typedef struct {
    size_t time_bytes, change_count, type_count;
    const char *times, *type_numbers, *types;
} data_block;

static bool take_block(slice *rest, size_t time_bytes, data_block *out) {
    enum { UTC_FLAGS, STANDARD_FLAGS, LEAP_SECONDS, CHANGES, TYPES, LETTERS, COUNT_COUNT };
    if (rest->size < HEADER_BYTES || !slice_starts_with(*rest, SLICE("TZif"))) return false;
    uint64_t counts[COUNT_COUNT];
    for (size_t i = 0; i < COUNT_COUNT; i++) counts[i] = (uint32_t)load_big_endian(rest->data + 20 + 4 * i, 4);
    uint64_t size = HEADER_BYTES + counts[CHANGES] * (time_bytes + 1) + counts[TYPES] * TYPE_BYTES + counts[LETTERS] +
                    counts[STANDARD_FLAGS] + counts[UTC_FLAGS];
    /* A file with leap seconds counts time in another way than timestamps do. */
    if (size > rest->size || !counts[TYPES] || counts[LEAP_SECONDS]) return false;
    *out = (data_block){time_bytes, counts[CHANGES], counts[TYPES], rest->data + HEADER_BYTES};
    out->type_numbers = out->times + out->change_count * time_bytes;
    out->types = out->type_numbers + out->change_count;
    *rest = slice_after(*rest, size);
    return true;
}

static bool read_changes(const data_block *block, history *h) {
    for (size_t i = 0; i < block->type_count; i++)
        if (!is_offset(load_big_endian(block->types + i * TYPE_BYTES, 4))) return false;
    h->first_offset = (int32_t)load_big_endian(block->types, 4);
    for (size_t i = 0; i < block->change_count; i++) {
        size_t type_number = (uint8_t)block->type_numbers[i];
        if (type_number >= block->type_count) return false;
        change next = {load_big_endian(block->times + i * block->time_bytes, block->time_bytes),
                       (int32_t)load_big_endian(block->types + type_number * TYPE_BYTES, 4)};
        if (next.at > MAX_CHANGE_SECONDS || (change_count(h) && next.at <= last_change(h)->at)) return false;
        if (next.at < -MAX_CHANGE_SECONDS)
            h->first_offset = next.offset;
        else
            buf_append(&h->changes, &next, sizeof next);
    }
    return true;
}

/* From version 2 on, the data comes again with 64-bit times, and then the rule between newlines. */
static bool read_history(slice file, history *h) {
    data_block block;
    slice rest = file;
    if (!take_block(&rest, 4, &block)) return false;
    if (file.data[4] == 0) return read_changes(&block, h);
    if (!take_block(&rest, 8, &block) || !read_changes(&block, h) || !take(&rest, '\n')) return false;
    const char *rule_end = memchr(rest.data, '\n', rest.size);
    return rule_end && unroll_rule(slice_between(rest.data, rule_end), h);
}

static fletch_status build_zone(const history *h, mem_budget *budget, time_zone **out, fletch_error *err) {
    const change *changes = (const change *)h->changes.data;
    size_t count = change_count(h);
    int64_t first = count ? changes[0].at - 1 : 0, end = count ? changes[count - 1].at + 1 : 1;
    if (h->cycle_end) end = h->cycle_end;
    size_t slot_count = (size_t)((end - first) >> TIME_ZONE_INDEX_SHIFT) + 1;
    time_zone *zone = *out = mem_alloc(budget, sizeof *zone + (count + 1) * (sizeof(int64_t) + sizeof(int32_t)) +
                                                   slot_count * sizeof(uint16_t));
    if (!zone) return err_nomem(err);
    int64_t *ends = (int64_t *)(zone + 1);
    int32_t *offsets = (int32_t *)(ends + count + 1);
    uint16_t *index = (uint16_t *)(offsets + count + 1);
    *zone = (time_zone){"", first, end, h->cycle_end ? CYCLE_SECONDS : 1, ends, offsets, index};
    for (size_t i = 0; i <= count; i++) {
        ends[i] = i < count ? changes[i].at : INT64_MAX;
        offsets[i] = i ? changes[i - 1].offset : h->first_offset;
    }
    for (size_t slot = 0, period = 0; slot < slot_count; slot++) {
        while (period < count && first + (int64_t)(slot << TIME_ZONE_INDEX_SHIFT) >= ends[period]) period++;
        index[slot] = (uint16_t)period;
    }
    return FLETCH_OK;
}

fletch_status time_zone_parse(slice file, mem_budget *budget, time_zone **out, fletch_error *err) {
    history h = {.changes = {budget}};
    bool is_valid = read_history(file, &h) && change_count(&h) <= UINT16_MAX;
    fletch_status status = buf_status(&h.changes, err);
    if (status == FLETCH_OK)
        status = is_valid ? build_zone(&h, budget, out, err) : err_set(err, FLETCH_DATA, "not a valid TZif file");
    buf_release(&h.changes);
    return status;
}

fletch_status time_zone_fixed(int32_t offset_seconds, mem_budget *budget, time_zone **out, fletch_error *err) {
    return build_zone(&(history){offset_seconds}, budget, out, err);
}
