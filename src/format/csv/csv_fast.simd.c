/* Cells go 64 at a time. One loop fetches the first bytes of each; a second, with no branch and no load but from those
 * arrays, is one that the compiler runs on many cells at once; and the cells that are too long for it go one by one. */
#include "format/csv/csv_fast.h"

#include "base/number_scan.h"
#include "base/number_text.h"
#include "base/simd.h"

#define GROUP_CELLS 64
#define TIMESTAMP_BYTES 19

typedef enum { KIND_BOOLEAN, KIND_INTEGER, KIND_BIGINT, KIND_DOUBLE, KIND_DATE, KIND_TIMESTAMP, KIND_TEXT } cell_kind;

/* In a cell's state, which is 0 once it is converted. */
enum { CELL_EMPTY = 1, CELL_LONG = 2, CELL_DECLINED = 4 };

typedef struct {
    uint64_t sizes[GROUP_CELLS];
    uint64_t heads[GROUP_CELLS]; /* The first eight bytes. */
    /* Of a timestamp, the bytes from its day and from its hour. Of text, those from the fifth, and its address. */
    uint64_t middles[GROUP_CELLS], tails[GROUP_CELLS];
    uint64_t wide_states[GROUP_CELLS];
    uint8_t states[GROUP_CELLS];
} cell_group;

/* The high bit of each byte of `offsets` that is above its limit. `room` holds 0x7F minus each limit. */
ALWAYS_INLINE uint64_t bytes_over(uint64_t offsets, uint64_t room) {
    return ((offsets + room) | offsets) & UINT64_C(0x8080808080808080);
}
ALWAYS_INLINE uint64_t filled_bytes(uint64_t high_bits) { return high_bits | (high_bits - (high_bits >> 7)); }
/* Byte i is the value of the two digits from byte i. */
ALWAYS_INLINE uint64_t digit_pairs(uint64_t offsets) { return offsets * 10 + (offsets >> 8); }
ALWAYS_INLINE uint64_t byte_at(uint64_t word, unsigned index) { return word >> 8 * index & 0xFF; }
ALWAYS_INLINE uint64_t all_if(bool condition) { return condition ? UINT64_MAX : 0; }

ALWAYS_INLINE uint64_t bits_of_double(double value) { return load_u64(&value); }
ALWAYS_INLINE double double_of_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
ALWAYS_INLINE double one_unless(uint64_t flags, double value) {
    return double_of_bits(bits_of_double(value) ^ (all_if(flags == 0) & (bits_of_double(value) ^ bits_of_double(1))));
}

/* A number of up to eight bytes. */
typedef struct {
    uint64_t minus;        /* All ones or all zeros. */
    uint64_t size;         /* Without the sign. */
    uint64_t digits;       /* Their values, at the top of the word, with zeros before them. */
    uint64_t leading_zero; /* All ones or all zeros. */
} short_number;

ALWAYS_INLINE short_number align_number(uint64_t head, uint64_t size) {
    uint64_t minus = all_if(byte_at(head, 0) == '-'), offsets = (head ^ ASCII_ZEROS) >> (minus & 8);
    size += minus;
    return (short_number){minus, size, offsets << ((0 - 8 * size) & 63), all_if(byte_at(offsets, 0) == 0)};
}

/* These return bits that are set if the cell is not what they read. */

ALWAYS_INLINE uint64_t read_boolean(uint64_t head, uint64_t size, uint8_t *out) {
    uint64_t lower = head | EVERY_BYTE * 0x20, is_short = all_if(size == 4);
    *out = is_short & 1;
    return (is_short & (lower ^ load_u64("true    ")) << 32) |
           (~is_short & ((lower ^ load_u64("false   ")) << 24 | (size ^ 5)));
}

ALWAYS_INLINE uint64_t read_integer(uint64_t head, uint64_t size, int64_t *out) {
    short_number n = align_number(head, size);
    *out = (int64_t)((digits_value(n.digits, 8) ^ n.minus) - n.minus);
    return non_digits(n.digits) | all_if(n.size == 0) | (n.leading_zero & (n.size - 1));
}

ALWAYS_INLINE uint64_t read_double(uint64_t head, uint64_t size, char mark, double *out) {
    short_number n = align_number(head, size);
    /* The first byte that is no digit must be the mark. The digits before it move up into its place. */
    uint64_t others = non_digits(n.digits), mark_bit = (others & (0 - others)) >> 7, mark_byte = mark_bit * 0xFF;
    uint64_t before_mark = (mark_bit - 1) & all_if(others != 0);
    uint64_t joined = (n.digits & before_mark) << 8 | (n.digits & ~(before_mark | mark_byte));
    /* Ten to the number of decimals, by that number's bits. */
    double scale = one_unless(mark_bit & UINT64_C(0x0001000100010001), 1e1) *
                   one_unless(mark_bit & UINT64_C(0x0000010100000101), 1e2) * one_unless(mark_bit & 0x01010101, 1e4);
    /* Under 2^52 a double's last bit counts ones. Few vector units can convert from 64 bits. */
    double magnitude = (double_of_bits(digits_value(joined, 8) | bits_of_double(0x1p52)) - 0x1p52) / scale;
    *out = double_of_bits(bits_of_double(magnitude) | n.minus << 63);
    uint64_t mark_place = mark_bit >> ((0 - 8 * n.size) & 63), marks = EVERY_BYTE * (uint8_t)(mark ^ '0');
    return non_digits(joined) | ((n.digits ^ marks) & mark_byte) | all_if(n.size == 0) | (mark_place & 1) |
           (n.leading_zero & (n.size - 1) & all_if(mark_place != 1 << 8));
}

/* From 1901 to 2099 every fourth year is a leap year. February 29 is declined. */
ALWAYS_INLINE uint64_t read_date(uint64_t head, uint64_t from_day, uint64_t *days) {

    const uint64_t march_1900_to_1970 = 25508;
    uint64_t year_month = head ^ UINT64_C(0x2D30302D30303030), day_digits = (from_day ^ ASCII_ZEROS) & 0xFFFF;
    uint64_t pairs = digit_pairs(year_month), day = byte_at(digit_pairs(day_digits), 0);
    uint64_t year = byte_at(pairs, 0) * 100 + byte_at(pairs, 2), month = byte_at(pairs, 5);
    uint64_t is_early = all_if(month < 3), years = year - 1900 + is_early, months = month - 3 + (is_early & 12);
    uint64_t is_february = all_if(month == 2), last_day = 30 + ((month + month / 8) & 1) - (is_february & 2);
    *days = years * 365 + years / 4 + (months * 979 + 15) / 32 + day - 1 - march_1900_to_1970;
    return bytes_over(year_month, UINT64_C(0x7F76767F76767676)) | non_digits(day_digits) | all_if(year - 1901 > 198) |
           all_if(month - 1 > 11) | all_if(day - 1 >= last_day);
}

ALWAYS_INLINE uint64_t read_timestamp(uint64_t head, uint64_t from_day, uint64_t clock_text, int64_t *out) {
    uint64_t days, faults = read_date(head, from_day, &days);
    uint64_t clock = clock_text ^ UINT64_C(0x30303A30303A3030), pairs = digit_pairs(clock);
    uint64_t seconds = byte_at(pairs, 0) * 3600 + byte_at(pairs, 3) * 60 + byte_at(pairs, 6);
    *out = (int64_t)((days * SECONDS_PER_DAY + seconds) * US_PER_SECOND);
    return faults | bytes_over(clock, UINT64_C(0x767A7F767A7F7676)) | all_if(byte_at(pairs, 0) > 23) |
           (all_if(byte_at(from_day, 2) != ' ') & all_if(byte_at(from_day, 2) != 'T'));
}

/* Respells the dates that end with their year as YYYY-MM-DD, which is as long. */
ALWAYS_INLINE void put_years_first(csv_date_order order, size_t count, cell_group *g) {
    uint64_t is_day_first = all_if(order == ORDER_DAY_FIRST);
    for (size_t i = 0; i < count; i++) {
        uint64_t head = g->heads[i], middle = g->middles[i], mark = byte_at(head, 2);
        uint64_t ends_with_year = all_if(mark - '-' <= '/' - '-') & all_if(mark == byte_at(head, 5));
        uint64_t first = head & 0xFFFF, second = head >> 24 & 0xFFFF, swap = (first ^ second) & is_day_first;
        uint64_t year_month = head >> 48 | (middle & 0xFFFF) << 16 | (first ^ swap) << 40 | load_u64("\0\0\0\0-\0\0-");
        g->heads[i] ^= (head ^ year_month) & ends_with_year;
        g->middles[i] ^= (middle ^ second ^ swap) & 0xFFFF & ends_with_year;
    }
}

/* A loop of its own, since a loop is unrolled until its narrowest values fill a register. */
ALWAYS_INLINE void narrow_states(size_t count, cell_group *g) {
    for (size_t i = 0; i < count; i++) g->states[i] = (uint8_t)g->wide_states[i];
}

ALWAYS_INLINE void read_group(cell_kind kind, char mark, size_t count, cell_group *restrict g, void *restrict values) {
    for (size_t i = 0; i < count; i++) {
        uint64_t size = g->sizes[i], faults, is_long = all_if(size > 8), days;
        if (kind == KIND_BOOLEAN) {
            faults = read_boolean(g->heads[i], size, (uint8_t *)values + i);
            is_long = 0;
        } else if (kind == KIND_DATE) {
            faults = read_date(g->heads[i], g->middles[i], &days) | (size ^ 10);
            ((int32_t *)values)[i] = (int32_t)days;
            is_long = 0;
        } else if (kind == KIND_TIMESTAMP) {
            faults = read_timestamp(g->heads[i], g->middles[i], g->tails[i], (int64_t *)values + i);
            faults |= all_if(size < TIMESTAMP_BYTES);
            is_long = all_if(size > TIMESTAMP_BYTES) & all_if(faults == 0);
        } else if (kind == KIND_DOUBLE) {
            faults = read_double(g->heads[i], size, mark, (double *)values + i);
        } else {
            faults = read_integer(g->heads[i], size, (int64_t *)values + i);
        }
        uint64_t is_empty = all_if(size == 0), is_declined = all_if(faults != 0) & ~(is_empty | is_long);
        g->wide_states[i] = (is_empty & CELL_EMPTY) | (is_long & CELL_LONG) | (is_declined & CELL_DECLINED);
    }
    narrow_states(count, g);
}

static bool read_long_double(slice cell, char mark, double *out) {
    if (cell.size <= 17 && scan_double(cell.data, mark, out) == slice_end(cell)) return true;
    /* More digits than one division handles, as programs print them. */
    const char *digits = cell.data + (cell.data[0] == '-');
    unsigned whole_count = leading_digit_count(load_u64(digits));
    bool is_plain = whole_count > 0 && digits[whole_count] == '.' && (*digits != '0' || whole_count == 1);
    return mark == '.' && is_plain && parse_double(cell, out);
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

ALWAYS_INLINE bool read_long_cell(cell_kind kind, const csv_fast_input *input, slice cell, void *value) {
    if (kind == KIND_DOUBLE) return read_long_double(cell, input->decimal_mark, value);
    if (kind == KIND_TIMESTAMP)
        return read_time_suffix(slice_after(cell, TIMESTAMP_BYTES), input->allows_offset, value);
    if (kind != KIND_INTEGER && kind != KIND_BIGINT) return false;
    return (kind == KIND_BIGINT || cell.size <= 15) && scan_integer(cell.data, value) == slice_end(cell);
}

ALWAYS_INLINE void fetch_group(cell_kind kind, bool strips, csv_cells cells, const uint32_t *records, size_t count,
                               cell_group *restrict g) {
    for (size_t i = 0; i < count; i++) {
        csv_span span = csv_cell_span(&cells, records[i]);
        uint32_t start = span.before + 1;
        bool is_quoted;
        slice cell =
            strips ? csv_cell_text(&cells, records[i], &is_quoted) : (slice){cells.text + start, span.end - start};
        g->sizes[i] = cell.size;
        g->heads[i] = load_u64(cell.data);
        if (kind >= KIND_DATE) g->middles[i] = load_u64(cell.data + (kind == KIND_TEXT ? 4 : 8));
        if (kind == KIND_TEXT) g->tails[i] = (uintptr_t)cell.data;
        if (kind == KIND_TIMESTAMP) g->tails[i] = load_u64(cell.data + 11);
    }
}

ALWAYS_INLINE uint64_t cells_in_state(const uint8_t *states, size_t count, char state) {
    return simd_equal(simd_load(states), state) & low_bits(count);
}

/* Makes the empty cells of a group NULL, and lists those of `left`. */
ALWAYS_INLINE uint32_t *finish_group(vec *out, uint32_t first, uint64_t empties, uint64_t left, uint32_t *listed) {
    out->validity[first / 64] = ~empties;
    out->has_nulls |= empties != 0;
    return left ? simd_positions(left, first, listed) : listed;
}

ALWAYS_INLINE uint32_t convert(cell_kind kind, const csv_fast_input *input, vec *out, uint32_t *declined) {
    /* Writers quote all of a column's numbers or none, so one cell tells whether to look for quotes. */
    bool strips = false, is_quoted;
    if (input->count) csv_cell_text(&input->cells, input->records[0], &strips);
    strips |= input->cells.may_start_with_feed;
    size_t width = out->type->width_bytes;
    uint32_t *listed = declined;
    cell_group g;
    memset(g.states, 0, sizeof g.states);
    for (uint32_t first = 0; first < input->count; first += GROUP_CELLS) {
        size_t count = MIN(input->count - first, GROUP_CELLS);
        const uint32_t *records = input->records + first;
        char *values = (char *)out->data + first * width;
        if (strips)
            fetch_group(kind, true, input->cells, records, count, &g);
        else
            fetch_group(kind, false, input->cells, records, count, &g);
        if (kind >= KIND_DATE && input->date_order != ORDER_UNSETTLED) put_years_first(input->date_order, count, &g);
        read_group(kind, input->decimal_mark, count, &g, values);
        uint64_t left = cells_in_state(g.states, count, CELL_DECLINED);
        for (uint64_t rest = cells_in_state(g.states, count, CELL_LONG); rest; rest &= rest - 1) {
            unsigned i = lowest_bit(rest);
            slice cell = csv_cell_text(&input->cells, records[i], &is_quoted);
            left |= (uint64_t)!read_long_cell(kind, input, cell, values + i * width) << i;
        }
        listed = finish_group(out, first, cells_in_state(g.states, count, CELL_EMPTY), left, listed);
    }
    return (uint32_t)(listed - declined);
}

static uint32_t booleans(const csv_fast_input *input, vec *out, uint32_t *declined) {
    return convert(KIND_BOOLEAN, input, out, declined);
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

/* Makes views as str_of_padded does, of cells as they are written. Those that need stripping are left as CELL_LONG. */
ALWAYS_INLINE void view_group(char quote, size_t count, cell_group *restrict g, uint64_t *restrict words) {
    for (size_t i = 0; i < count; i++) {
        uint64_t size = g->sizes[i], is_long = all_if(size > STR_INLINE_BYTES), is_empty = all_if(size == 0);
        uint64_t sizes = MIN(size, STR_INLINE_BYTES) * EVERY_BYTE;
        uint64_t prefix = g->heads[i] & filled_bytes(bytes_over(sizes, UINT64_C(0x7C7D7E7F)));
        uint64_t rest = g->middles[i] & filled_bytes(bytes_over(sizes, UINT64_C(0x7475767778797A7B))) & ~is_long;
        words[2 * i] = size | prefix << 32;
        words[2 * i + 1] = rest | (g->tails[i] & is_long);
        uint64_t first = byte_at(g->heads[i], 0), is_wrapped = all_if(first == (uint8_t)quote) | all_if(first == '\n');
        g->wide_states[i] = (is_empty & CELL_EMPTY) | (is_wrapped & ~is_empty & CELL_LONG);
    }
    narrow_states(count, g);
}

static uint32_t texts(const csv_fast_input *input, vec *out, uint32_t *quoted) {
    uint32_t *listed = quoted;
    cell_group g;
    memset(g.states, 0, sizeof g.states);
    for (uint32_t first = 0; first < input->count; first += GROUP_CELLS) {
        size_t count = MIN(input->count - first, GROUP_CELLS);
        const uint32_t *records = input->records + first;
        str *values = VEC_DATA(out, str) + first;
        fetch_group(KIND_TEXT, false, input->cells, records, count, &g);
        view_group(input->cells.quote, count, &g, &values->head);
        uint64_t empties = cells_in_state(g.states, count, CELL_EMPTY), quotes = 0;
        for (uint64_t rest = cells_in_state(g.states, count, CELL_LONG); rest; rest &= rest - 1) {
            unsigned i = lowest_bit(rest);
            bool is_quoted;
            slice cell = csv_cell_text(&input->cells, records[i], &is_quoted);
            values[i] = str_of_padded(cell.data, cell.size);
            empties |= (uint64_t)(cell.size == 0) << i;
            quotes |= (uint64_t)is_quoted << i;
        }
        listed = finish_group(out, first, empties, quotes, listed);
    }
    return (uint32_t)(listed - quoted);
}

const csv_fast_table SIMD_NAME(csv_fast) = {booleans, integers, bigints, doubles, dates, timestamps, texts};
