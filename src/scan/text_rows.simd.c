/* The loops of text_rows.c. Each runs over the set bits of a strip's validity, so NULLs cost no branch. */
#include "scan/text_rows.h"

#include "base/number_text.h"
#include "base/simd.h"
#include "base/time_text.h"

#define TEN_TO_8 UINT64_C(100000000)
#define MAX_GROUPS 3 /* Of eight digits, in an integer. */
#define DATE_TEXT_BYTES 24
#define SHORT_STRETCH_BYTES 32 /* Most are copied as this many, which takes no call. */

ALWAYS_INLINE char *put_stretch(const char *from, const char *end, char *at) {
    memcpy(at, from, SHORT_STRETCH_BYTES);
    if (end - from > SHORT_STRETCH_BYTES) memcpy(at, from, (size_t)(end - from));
    return at + (end - from);
}

/* Writes what comes before the value of row `i`, and returns where that goes. */
ALWAYS_INLINE char *begin_cell(const cell_strip *cells, line_strip *lines, size_t i) {
    const char *from = lines->stretches[i];
    lines->stretches[i] = cells->null_end;
    return put_stretch(from, cells->lead_end, lines->ends[i]);
}

ALWAYS_INLINE char *put_quote(bool is_json, char *at) {
    *at = '"';
    return at + is_json;
}

/* Halves the digits that a lane holds three times, in loops that the compiler vectorizes. */
static void spell_groups(const uint32_t *restrict groups, size_t count, uint16_t *restrict digits) {
    union {
        uint32_t wholes[MAX_GROUPS * STRIP_ROWS];
        uint16_t halves[2 * MAX_GROUPS * STRIP_ROWS];
        uint8_t quarters[4 * MAX_GROUPS * STRIP_ROWS];
    } lanes;
    for (size_t i = 0; i < count; i++) lanes.wholes[i] = groups[i] / 10000 | groups[i] % 10000 << 16;
    for (size_t i = 0; i < 2 * count; i++)
        lanes.halves[i] = (uint16_t)(lanes.halves[i] / 100 | lanes.halves[i] % 100 << 8);
    for (size_t i = 0; i < 4 * count; i++) {
        uint16_t tens = (uint16_t)(lanes.quarters[i] * 103) >> 10;
        digits[i] = (uint16_t)(tens | (lanes.quarters[i] - 10 * tens) << 8 | 0x3030);
    }
}

ALWAYS_INLINE size_t digit_count(uint64_t magnitude) {
    size_t estimate = (highest_bit(magnitude | 1) + 1) * 1233 >> 12; /* 1233 / 4096 is about log10(2). */
    return estimate + ((magnitude | 1) >= (uint64_t)powers_of_ten[estimate]);
}

ALWAYS_INLINE void append_magnitudes(const cell_strip *cells, const uint64_t *magnitudes, const uint8_t *signs,
                                     size_t group_count, line_strip *lines) {
    uint32_t groups[MAX_GROUPS * STRIP_ROWS];
    uint16_t digits[4 * MAX_GROUPS * (STRIP_ROWS + 1)];
    for (size_t i = 0; i < STRIP_ROWS; i++) {
        uint64_t rest = magnitudes[i];
        for (size_t k = group_count - 1; k > 0; k--, rest /= TEN_TO_8)
            groups[i * group_count + k] = (uint32_t)(rest % TEN_TO_8);
        groups[i * group_count] = (uint32_t)rest;
    }
    spell_groups(groups, group_count * STRIP_ROWS, digits);
    for (uint64_t bits = cells->valid; bits; bits &= bits - 1) {
        size_t i = lowest_bit(bits), size = digit_count(magnitudes[i]);
        char *at = begin_cell(cells, lines, i);
        *at = '-';
        at += signs[i];
        memcpy(at, (const char *)digits + (i + 1) * 8 * group_count - size, 8 * group_count);
        lines->ends[i] = at + size;
    }
}

ALWAYS_INLINE int64_t integer_at(const void *values, size_t i, layout kind) {
    switch (kind) {
    case LAYOUT_I8: return ((const int8_t *)values)[i];
    case LAYOUT_I16: return ((const int16_t *)values)[i];
    case LAYOUT_I32: return ((const int32_t *)values)[i];
    case LAYOUT_U8: return ((const uint8_t *)values)[i];
    case LAYOUT_U16: return ((const uint16_t *)values)[i];
    case LAYOUT_U32: return ((const uint32_t *)values)[i];
    default: return ((const int64_t *)values)[i];
    }
}

/* Returns a number that has the bits of all the magnitudes. That of a NULL is 0. */
ALWAYS_INLINE uint64_t split_signs(const cell_strip *cells, layout kind, uint64_t *restrict magnitudes,
                                   uint8_t *restrict signs) {
    uint64_t all = 0, valid = cells->valid;
    const void *values = cells->values;
    for (size_t i = 0, count = cells->count; i < count; i++) {
        uint64_t value = (uint64_t)integer_at(values, i, kind) & (0 - (uint64_t)((valid & block_bits[i]) != 0));
        uint64_t sign = kind == LAYOUT_U64 ? 0 : value >> 63;
        signs[i] = (uint8_t)sign;
        all |= magnitudes[i] = (value ^ (0 - sign)) + sign;
    }
    return all;
}

static void append_integers(const cell_strip *cells, line_strip *lines) {
    uint64_t magnitudes[STRIP_ROWS], all;
    uint8_t signs[STRIP_ROWS];
    for (size_t i = cells->count; i < STRIP_ROWS; i++) magnitudes[i] = 0;
    switch (cells->type->layout) {
    case LAYOUT_I16: all = split_signs(cells, LAYOUT_I16, magnitudes, signs); break;
    case LAYOUT_I32: all = split_signs(cells, LAYOUT_I32, magnitudes, signs); break;
    case LAYOUT_I64: all = split_signs(cells, LAYOUT_I64, magnitudes, signs); break;
    default: all = split_signs(cells, cells->type->layout, magnitudes, signs);
    }
    if (all < TEN_TO_8)
        append_magnitudes(cells, magnitudes, signs, 1, lines);
    else if (all < TEN_TO_8 * TEN_TO_8)
        append_magnitudes(cells, magnitudes, signs, 2, lines);
    else
        append_magnitudes(cells, magnitudes, signs, MAX_GROUPS, lines);
}

static void append_doubles(const cell_strip *cells, bool is_json, line_strip *lines) {
    for (uint64_t bits = cells->valid; bits; bits &= bits - 1) {
        size_t i = lowest_bit(bits);
        char *at = begin_cell(cells, lines, i);
        lines->ends[i] = (is_json ? format_json_double : format_double)(at, ((const double *)cells->values)[i]);
    }
}

/* Neighbouring rows tend to share their day, so its text is kept. */
ALWAYS_INLINE void append_times(const cell_strip *cells, bool has_clock, bool is_json, line_strip *lines) {
    int64_t known_day = INT64_MIN;
    size_t date_size = 0;
    char date[TIME_TEXT_BYTES];
    for (uint64_t bits = cells->valid; bits; bits &= bits - 1) {
        size_t i = lowest_bit(bits);
        char *at = put_quote(is_json, begin_cell(cells, lines, i));
        int64_t value = integer_at(cells->values, i, has_clock ? LAYOUT_I64 : LAYOUT_I32);
        int64_t day = has_clock ? value / US_PER_DAY : value;
        if (has_clock && UNLIKELY(value < 0 || value == TIMESTAMP_INFINITY)) {
            at = format_timestamp(at, value, US_PER_SECOND, ' ');
        } else {
            if (day != known_day) date_size = (size_t)(format_date(date, (int32_t)day) - date);
            known_day = day;
            at = (char *)memcpy(at, date, DATE_TEXT_BYTES) + date_size;
            *at = ' ';
            if (has_clock) at = format_time(at + 1, value % US_PER_DAY);
        }
        lines->ends[i] = put_quote(is_json, at);
    }
}

/* GCC would make a branch of str_data, and short and long strings come in any mix. */
ALWAYS_INLINE const char *bytes_of(const str *s) {
    uintptr_t is_long = 0 - (uintptr_t)(s->size > STR_INLINE_BYTES);
    return (const char *)(((uintptr_t)s->pointer & is_long) | ((uintptr_t)s->inlined & ~is_long));
}

static void measure_texts(const cell_strip *cells, size_t growth, size_t *restrict sizes) {
    const str *views = cells->values;
    for (uint64_t bits = cells->valid; bits; bits &= bits - 1) {
        const str *view = &views[lowest_bit(bits)];
        sizes[lowest_bit(bits)] += growth * view->size;
        __builtin_prefetch(bytes_of(view));
        __builtin_prefetch(bytes_of(view) + view->size);
    }
}

typedef enum { FINDS_NOTHING, FINDS_JSON, FINDS_DELIMITED } finding;

/* Copies up to 64 bytes, and returns a mask of the special ones. */
ALWAYS_INLINE uint64_t copy_block(const char *from, size_t size, finding finds, const char special[3], char *to) {
    simd_block block = simd_load_first(from, size + (size == 0));
    memcpy(to, &block, sizeof block);
    if (finds == FINDS_NOTHING) return 0;
    uint64_t found = finds == FINDS_JSON
                         ? simd_at_most(block, 0x1F) | simd_equal(block, '"') | simd_equal(block, '\\')
                         : simd_equal(block, special[0]) | simd_equal(block, special[1]) |
                               simd_equal(block, special[2]) | simd_equal(block, '\n') | simd_equal(block, '\r');
    return found & low_bits(size);
}

/* Special text is put off, so that the common loop has no call and no branch on it. */
ALWAYS_INLINE fletch_status append_texts(const text_layout *format, const cell_strip *cells, finding finds,
                                         line_strip *lines, fletch_error *err) {
    const str *views = cells->values;
    const char special[3] = {format->special[0], format->special[1], format->special[2]};
    slice null_text = format->null_text;
    bool is_json = finds == FINDS_JSON, is_delimited = finds == FINDS_DELIMITED;
    size_t empty_bytes = is_delimited && format->quote && !null_text.size ? 2 : 0;
    uint32_t quotes = (uint8_t)format->quote * 0x101U;
    uint64_t put_off = cells->column->is_always_special ? cells->valid : 0;
    char *starts[STRIP_ROWS];
    for (uint64_t bits = cells->valid; bits; bits &= bits - 1) {
        size_t i = lowest_bit(bits), size = views[i].size, done = 0;
        const char *from = bytes_of(&views[i]);
        char *at = put_quote(is_json, starts[i] = begin_cell(cells, lines, i));
        uint64_t found = 0;
        for (; size - done > 64; done += 64) found |= copy_block(from + done, 64, finds, special, at + done);
        found |= copy_block(from + done, size - done, finds, special, at + done);
        if (is_delimited && null_text.size && size == null_text.size) found |= memcmp(from, null_text.data, size) == 0;
        lines->ends[i] = put_quote(is_json, at + size) + (empty_bytes & (0 - (size_t)(size == 0)));
        if (is_delimited) store_u32(at + size, quotes);
        put_off |= (uint64_t)(found != 0) << i;
    }
    for (; put_off; put_off &= put_off - 1) {
        size_t i = lowest_bit(put_off);
        lines->ends[i] = format->put_special(format, str_slice(&views[i]), starts[i], err);
        if (!lines->ends[i]) return err->status;
    }
    return FLETCH_OK;
}

static fletch_status append_cells(const text_layout *format, const cell_strip *cells, line_strip *lines,
                                  fletch_error *err) {
    switch (cells->column->kind) {
    case CELL_INTEGER: append_integers(cells, lines); return FLETCH_OK;
    case CELL_DOUBLE: append_doubles(cells, format->is_json, lines); return FLETCH_OK;
    case CELL_DATE: append_times(cells, false, format->is_json, lines); return FLETCH_OK;
    case CELL_TIMESTAMP: append_times(cells, true, format->is_json, lines); return FLETCH_OK;
    case CELL_WRITTEN: return append_texts(format, cells, FINDS_NOTHING, lines, err);
    default:
        return format->is_json ? append_texts(format, cells, FINDS_JSON, lines, err)
                               : append_texts(format, cells, FINDS_DELIMITED, lines, err);
    }
}

static char *join_lines(const line_strip *lines, uint32_t count, const char *null_row_end, char *out) {
    for (uint32_t i = 0; i < count; i++) {
        const char *from = lines->starts[i];
        size_t size = (size_t)(lines->ends[i] - from);
        /* Long steps, so that most lines take as many as the last. */
        for (size_t done = 0; done < size; done += 128) {
            for (size_t half = done; half < done + 128; half += 64) {
                simd_block block = simd_load(from + half);
                memcpy(out + half, &block, sizeof block);
            }
        }
        out = put_stretch(lines->stretches[i], null_row_end, out + size);
    }
    return out;
}

const text_row_kernels SIMD_NAME(text_row_loops) = {measure_texts, append_cells, join_lines};
