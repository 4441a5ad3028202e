/* Empty cells, signs and lengths vary at random from row to row, so short values take no branch on any of them. */
#include "format/csv/csv_fast.h"

#include "base/number_scan.h"
#include "base/number_text.h"

#define ZEROS UINT64_C(0x3030303030303030)

typedef enum { KIND_INTEGER, KIND_BIGINT, KIND_DOUBLE, KIND_DATE, KIND_TIMESTAMP } cell_kind;

/* The high bit of each byte of `offsets` that is above its limit. `room` holds 0x7F minus each limit. */
ALWAYS_INLINE uint64_t bytes_over(uint64_t offsets, uint64_t room) {
    return ((offsets + room) | offsets) & UINT64_C(0x8080808080808080);
}
ALWAYS_INLINE uint64_t non_digits(uint64_t offsets) { return bytes_over(offsets, UINT64_C(0x7676767676767676)); }

/* The first `count` (1 to 8) bytes as digit values at the top of a word, with zeros before them. */
ALWAYS_INLINE uint64_t aligned_digits(const char *at, size_t count) {
    return (load_u64(at) ^ ZEROS) << ((0 - 8 * count) & 63);
}

ALWAYS_INLINE bool read_integer(slice cell, size_t digit_limit, int64_t *out) {
    uint64_t is_negative = cell.data[0] == '-';
    const char *digits = cell.data + is_negative;
    size_t count = cell.size - is_negative;
    if (UNLIKELY((ptrdiff_t)count > 8)) return count <= digit_limit && scan_integer(cell.data, out) == slice_end(cell);
    uint64_t word = aligned_digits(digits, count);
    *out = (int64_t)((digits_value(word, 8) ^ (0 - is_negative)) + is_negative);
    return !non_digits(word) & (count != 0) & ((*digits != '0') | (count == 1));
}

static bool read_long_double(slice cell, char mark, double *out) {
    if (cell.size <= 17 && scan_double(cell.data, mark, out) == slice_end(cell)) return true;
    /* More digits than one division handles, as programs print them. */
    const char *digits = cell.data + (cell.data[0] == '-');
    unsigned whole_count = leading_digit_count(load_u64(digits));
    bool is_plain = whole_count > 0 && digits[whole_count] == '.' && (*digits != '0' || whole_count == 1);
    return mark == '.' && is_plain && parse_double(cell, out);
}

ALWAYS_INLINE bool read_double(slice cell, char mark, double *out) {
    static const double scales[2][8] = {{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7},
                                        {-1e0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7}};
    uint64_t is_negative = cell.data[0] == '-';
    const char *digits = cell.data + is_negative;
    size_t size = cell.size - is_negative;
    if (UNLIKELY((ptrdiff_t)size > 8)) return read_long_double(cell, mark, out);
    uint64_t word = aligned_digits(digits, size);
    /* The first byte that is no digit must be the mark; the digits before it move up into its place. */
    uint64_t others = non_digits(word), mark_bit = (others & (0 - others)) >> 7, has_mark = others != 0;
    uint64_t before_mark = mark_bit - has_mark, mark_byte = mark_bit * 0xFF;
    uint64_t joined = (word & before_mark) << 8 | (word & ~(before_mark | mark_byte));
    size_t fraction_count = 7 - lowest_bit(others | UINT64_C(1) << 63) / 8;
    size_t whole_count = size - fraction_count - has_mark;
    *out = (double)(int64_t)digits_value(joined, 8) / scales[is_negative][fraction_count];
    return !non_digits(joined) & ((word & mark_byte) == mark_bit * (uint8_t)(mark ^ '0')) &
           ((ptrdiff_t)whole_count > 0) & ((*digits != '0') | (whole_count == 1));
}

/* Byte i is the value of the two digits from byte i. */
ALWAYS_INLINE uint64_t digit_pairs(uint64_t offsets) { return offsets * 10 + (offsets >> 8); }

/* From 1901 to 2099 every fourth year is a leap year. February 29 is declined. */
ALWAYS_INLINE bool read_date(const char *at, int64_t *days) {
    static const uint8_t month_days[16] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    static const uint16_t days_before[16] = {0, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    uint64_t head = load_u64(at) ^ load_u64("0000-00-"), tail = (load_u32(at + 8) ^ ZEROS) & 0xFFFF;
    uint64_t pairs = digit_pairs(head);
    uint32_t years = (uint32_t)(uint8_t)pairs * 100 + (uint8_t)(pairs >> 16) - 1901, month = (uint8_t)(pairs >> 40);
    uint32_t day = (uint8_t)digit_pairs(tail) - 1U;
    *days = (int64_t)years * 365 + (years + (month > 2)) / 4 + days_before[month & 15] + day - 25202;
    return !(bytes_over(head, UINT64_C(0x7F76767F76767676)) | non_digits(tail)) & (years < 199) & (month <= 12) &
           (day < month_days[month & 15]);
}

/* What follows the seconds: a fraction, an offset, or both. */
static bool read_time_suffix(slice rest, bool allows_offset, int64_t *micros) {
    if (rest.data[0] == '.') {
        uint64_t word = load_u64(rest.data + 1);
        unsigned count = leading_digit_count(word);
        if (count == 0 || count > 6 || count >= rest.size) return false;
        *micros += (int64_t)(digits_value(word, count) * (uint64_t)powers_of_ten[6 - count]);
        rest = slice_after(rest, 1 + count);
    }
    if (rest.size == 0) return true;
    if (!allows_offset) return false;
    if (rest.size == 1) return rest.data[0] == 'Z';
    if ((rest.size != 3 && rest.size != 6) || (rest.data[0] != '+' && rest.data[0] != '-')) return false;
    uint64_t offset = (load_u64(rest.data + 1) ^ load_u64("00:00   ")) & low_bits(8 * (rest.size - 1));
    int64_t hours = (uint8_t)digit_pairs(offset), minutes = (uint8_t)(digit_pairs(offset) >> 24);
    *micros += (rest.data[0] == '-' ? 1 : -1) * (hours * US_PER_HOUR + minutes * US_PER_MINUTE);
    return !bytes_over(offset, UINT64_C(0x767A7F7676)) && hours < 15;
}

ALWAYS_INLINE bool read_timestamp(slice cell, bool allows_offset, int64_t *out) {
    int64_t days;
    bool is_valid = read_date(cell.data, &days) & ((cell.data[10] == ' ') | (cell.data[10] == 'T'));
    uint64_t clock = load_u64(cell.data + 11) ^ load_u64("00:00:00"), pairs = digit_pairs(clock);
    int64_t hours = (uint8_t)pairs, minutes = (uint8_t)(pairs >> 24), seconds = (uint8_t)(pairs >> 48);
    is_valid &= !bytes_over(clock, UINT64_C(0x767A7F767A7F7676)) & (hours < 24);
    *out = (int64_t)((uint64_t)(days * SECONDS_PER_DAY + hours * 3600 + minutes * 60 + seconds) * US_PER_SECOND);
    if (cell.size > 19) return is_valid && read_time_suffix(slice_after(cell, 19), allows_offset, out);
    return is_valid & (cell.size == 19);
}

ALWAYS_INLINE bool read_cell(cell_kind kind, const csv_fast_input *input, slice cell, void *values, uint32_t slot) {
    switch (kind) {
    case KIND_INTEGER: return read_integer(cell, 15, (int64_t *)values + slot);
    case KIND_BIGINT: return read_integer(cell, 18, (int64_t *)values + slot);
    case KIND_DOUBLE: return read_double(cell, input->decimal_mark, (double *)values + slot);
    case KIND_TIMESTAMP: return read_timestamp(cell, input->allows_offset, (int64_t *)values + slot);
    default: {
        int64_t days;
        bool is_valid = read_date(cell.data, &days);
        ((int32_t *)values)[slot] = (int32_t)days;
        return is_valid & (cell.size == 10);
    }
    }
}

/* Stores the validity of `count` slots from `first`, whose bits were shifted in from the top. */
ALWAYS_INLINE void store_validity(vec *out, uint32_t first, uint32_t count, uint64_t empties) {
    out->validity[first / 64] = ~(empties >> (64 - count));
    out->has_nulls |= empties != 0;
}

ALWAYS_INLINE uint32_t convert_cells(cell_kind kind, bool strips, const csv_fast_input *shared, vec *out,
                                     uint32_t *declined) {
    const csv_fast_input input = *shared;
    void *values = out->data;
    uint32_t declined_count = 0;
    for (uint32_t first = 0; first < input.count; first += 64) {
        uint32_t end = MIN(first + 64, input.count);
        uint64_t empties = 0;
        for (uint32_t slot = first; slot < end; slot++) {
            csv_span span = csv_cell_span(&input.cells, input.records[slot]);
            uint32_t start = span.before + 1;
            bool is_quoted;
            slice cell = strips ? csv_cell_text(&input.cells, input.records[slot], &is_quoted)
                                : (slice){input.cells.text + start, span.end - start};
            bool is_empty = cell.size == 0, is_done = read_cell(kind, &input, cell, values, slot) | is_empty;
            empties = empties >> 1 | (uint64_t)is_empty << 63;
            declined[declined_count] = slot;
            declined_count += !is_done;
        }
        store_validity(out, first, end - first, empties);
    }
    return declined_count;
}

/* Writers quote all of a column's numbers or none, so one cell tells which loop suits. The other is right too. */
ALWAYS_INLINE uint32_t convert(cell_kind kind, const csv_fast_input *input, vec *out, uint32_t *declined) {
    bool is_quoted = false;
    if (input->count) csv_cell_text(&input->cells, input->records[0], &is_quoted);
    return is_quoted || input->cells.may_start_with_feed ? convert_cells(kind, true, input, out, declined)
                                                         : convert_cells(kind, false, input, out, declined);
}

static uint32_t integers(const csv_fast_input *input, vec *out, uint32_t *declined) {
    return convert(KIND_INTEGER, input, out, declined);
}
static uint32_t bigints(const csv_fast_input *input, vec *out, uint32_t *declined) {
    return convert(KIND_BIGINT, input, out, declined);
}
static uint32_t doubles(const csv_fast_input *input, vec *out, uint32_t *declined) {
    return convert(KIND_DOUBLE, input, out, declined);
}
static uint32_t dates(const csv_fast_input *input, vec *out, uint32_t *declined) {
    return convert(KIND_DATE, input, out, declined);
}
static uint32_t timestamps(const csv_fast_input *input, vec *out, uint32_t *declined) {
    return convert(KIND_TIMESTAMP, input, out, declined);
}

static uint32_t texts(const csv_fast_input *shared, vec *out, uint32_t *quoted) {
    const csv_fast_input input = *shared;
    str *values = out->data;
    uint32_t quoted_count = 0;
    for (uint32_t first = 0; first < input.count; first += 64) {
        uint32_t end = MIN(first + 64, input.count);
        uint64_t empties = 0;
        for (uint32_t slot = first; slot < end; slot++) {
            bool is_quoted;
            slice cell = csv_cell_text(&input.cells, input.records[slot], &is_quoted);
            values[slot] = str_of_padded(cell.data, cell.size);
            empties = empties >> 1 | (uint64_t)(cell.size == 0) << 63;
            quoted[quoted_count] = slot;
            quoted_count += is_quoted;
        }
        store_validity(out, first, end - first, empties);
    }
    return quoted_count;
}

const csv_fast_table SIMD_NAME(csv_fast) = {integers, bigints, doubles, dates, timestamps, texts};
