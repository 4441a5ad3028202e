#include "format/parquet/write_statistics.h"

#include "base/utf8.h"

#define MAX_BOUND_BYTES 64

/* Bounds of numbers. */

/* Unsigned keys in the order of the numbers. Floats come in IEEE 754's total order, with NaN at both ends. */
ALWAYS_INLINE uint64_t order_key(uint64_t bits, stored_order order, size_t width_bytes) {
    uint64_t sign = UINT64_C(1) << (8 * width_bytes - 1);
    if (order == STORED_FLOATING) return bits ^ (sign | (bits & sign ? sign - 1 : 0));
    return order == STORED_SIGNED ? bits ^ sign : bits;
}

ALWAYS_INLINE uint64_t from_order_key(uint64_t key, stored_order order, size_t width_bytes) {
    uint64_t sign = UINT64_C(1) << (8 * width_bytes - 1);
    if (order == STORED_FLOATING) return key ^ (sign | (key & sign ? 0 : sign - 1));
    return order_key(key, order, width_bytes);
}

ALWAYS_INLINE void bound_numbers(const char *values, stored_order order, size_t width_bytes, value_summary *out) {
    uint64_t lowest = UINT64_MAX, highest = 0, sign = UINT64_C(1) << (8 * width_bytes - 1);
    uint64_t infinity = width_bytes == sizeof(float) ? 0x7F800000 : 0x7FF0000000000000;
    size_t nan_count = 0;
    for (size_t i = 0, count = out->value_count; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, values + i * width_bytes, width_bytes);
        uint64_t key = order_key(bits, order, width_bytes);
        lowest = MIN(lowest, key);
        highest = MAX(highest, key);
        nan_count += order == STORED_FLOATING && (bits & ~sign) > infinity;
    }
    out->nan_count = nan_count;
    out->min_number = from_order_key(lowest, order, width_bytes);
    out->max_number = from_order_key(highest, order, width_bytes);
    /* The two zeros are equal to readers, so a bound at zero must take in both. */
    if (order == STORED_FLOATING && out->min_number == 0) out->min_number = sign;
    if (order == STORED_FLOATING && out->max_number == sign) out->max_number = 0;
}

ALWAYS_INLINE void bound_width(const char *values, stored_order order, size_t width_bytes, value_summary *out) {
    switch (order) {
    case STORED_SIGNED: bound_numbers(values, STORED_SIGNED, width_bytes, out); break;
    case STORED_FLOATING: bound_numbers(values, STORED_FLOATING, width_bytes, out); break;
    default: bound_numbers(values, STORED_UNSIGNED, width_bytes, out);
    }
}

/* Bounds of byte strings. */

static bool is_bytes(const output_leaf *leaf) { return leaf->physical >= PQ_BYTE_ARRAY; }

static int compare(const output_leaf *leaf, slice a, slice b) {
    if (leaf->order == STORED_BIG_ENDIAN && (a.data[0] ^ b.data[0]) & 0x80) return a.data[0] & 0x80 ? -1 : 1;
    if (is_bytes(leaf)) return slice_compare(a, b);
    uint64_t first = 0, second = 0;
    memcpy(&first, a.data, a.size);
    memcpy(&second, b.data, b.size);
    first = order_key(first, leaf->order, leaf->slot_bytes);
    second = order_key(second, leaf->order, leaf->slot_bytes);
    return (first > second) - (first < second);
}

/* The first 16 bytes as a number, which settles most comparisons. */
ALWAYS_INLINE u128 prefix_key(slice padded, stored_order order) {
    const uint8_t *mask = pq_mask_of_bytes(padded.size);
    uint64_t high = __builtin_bswap64(load_u64(padded.data) & load_u64(mask));
    uint64_t low = __builtin_bswap64(load_u64(padded.data + 8) & load_u64(mask + 8));
    return (u128)(high ^ (uint64_t)(order == STORED_BIG_ENDIAN) << 63) << 64 | low;
}

typedef struct {
    slice min, max;
    u128 min_key, max_key;
} byte_bounds;

static byte_bounds bounds_of(slice value, stored_order order) {
    return (byte_bounds){value, value, prefix_key(value, order), prefix_key(value, order)};
}

ALWAYS_INLINE void widen(byte_bounds *bounds, slice value, stored_order order) {
    u128 key = prefix_key(value, order);
    if (UNLIKELY(key <= bounds->min_key) && (key < bounds->min_key || slice_compare(value, bounds->min) < 0)) {
        bounds->min = value;
        bounds->min_key = key;
    }
    if (UNLIKELY(key >= bounds->max_key) && (key > bounds->max_key || slice_compare(value, bounds->max) > 0)) {
        bounds->max = value;
        bounds->max_key = key;
    }
}

static byte_bounds bound_values(const output_leaf *leaf, const leaf_rows *rows, size_t count) {
    size_t fixed_bytes = leaf_fixed_bytes(leaf);
    stored_order order = leaf->order;
    value_cursor at = leaf_first_value(rows);
    byte_bounds bounds = bounds_of(leaf_next_value(&at, fixed_bytes), order);
    for (size_t i = 1; i < count; i++) widen(&bounds, leaf_next_value(&at, fixed_bytes), order);
    return bounds;
}

/* Compares each entry that is used once, however often it is. `is_used` starts as zeros. */
static byte_bounds bound_entries(const output_leaf *leaf, const output_dictionary *dictionary, const uint32_t *codes,
                                 size_t count, bool *restrict is_used) {
    for (size_t i = 0; i < count; i++) is_used[codes[i]] = true;
    byte_bounds bounds = bounds_of(dictionary->entries[codes[0]], leaf->order);
    for (size_t code = 0; code < dictionary->size; code++)
        if (is_used[code]) widen(&bounds, dictionary->entries[code], leaf->order);
    return bounds;
}

fletch_status pq_summarize(const output_leaf *leaf, const leaf_rows *rows, const output_dictionary *dictionary,
                           const uint32_t *codes, arena *scratch, value_summary *out, fletch_error *err) {
    size_t count = leaf_value_count(leaf, rows);
    *out = (value_summary){.null_count = leaf_entry_count(rows) - count, .value_count = count};
    if (!count || leaf->order == STORED_UNORDERED) return FLETCH_OK;
    if (!is_bytes(leaf)) {
        const char *values = rows->streams[STREAM_VALUES].data;
        switch (leaf->slot_bytes) {
        case 1: bound_numbers(values, STORED_UNSIGNED, 1, out); break;
        case 4: bound_width(values, leaf->order, 4, out); break;
        default: bound_width(values, leaf->order, 8, out);
        }
        return FLETCH_OK;
    }
    bool goes_by_codes = dictionary->size && dictionary->size < count;
    bool *is_used = goes_by_codes ? ARENA_NEW(scratch, bool, dictionary->size) : NULL;
    if (goes_by_codes && !is_used) return err_nomem(err);
    byte_bounds bounds =
        goes_by_codes ? bound_entries(leaf, dictionary, codes, count, is_used) : bound_values(leaf, rows, count);
    out->min_bytes = bounds.min;
    out->max_bytes = bounds.max;
    return FLETCH_OK;
}

/* Bounds as they are stored. */

static slice min_of(const output_leaf *leaf, const value_summary *page) {
    return is_bytes(leaf) ? page->min_bytes : (slice){(const char *)&page->min_number, leaf->slot_bytes};
}

static slice max_of(const output_leaf *leaf, const value_summary *page) {
    return is_bytes(leaf) ? page->max_bytes : (slice){(const char *)&page->max_number, leaf->slot_bytes};
}

/* The size of the prefix that stands for a long value. Text is cut between characters. */
static size_t prefix_bytes(slice value, bool is_text) {
    size_t size = MAX_BOUND_BYTES;
    while (is_text && size && utf8_is_continuation(value.data[size])) size--;
    return size;
}

/* Makes a prefix greater than all that starts with it, and returns its new size; 0 if nothing is. */
static size_t raise_prefix(char *prefix, size_t size, bool is_text) {
    enum { LAST_CODE_POINT = 0x10FFFF, BEFORE_SURROGATES = 0xD7FF, AFTER_SURROGATES = 0xE000 };
    while (size--) {
        if (!is_text) {
            prefix[size] = (char)((uint8_t)prefix[size] + 1);
            if (prefix[size]) return size + 1;
        } else if (!utf8_is_continuation(prefix[size])) {
            const char *last = prefix + size;
            uint32_t code = utf8_decode(&last);
            if (code < LAST_CODE_POINT)
                return (size_t)(utf8_encode(prefix + size, code == BEFORE_SURROGATES ? AFTER_SURROGATES : code + 1) -
                                prefix);
        }
    }
    return 0;
}

/* A short copy of a bound, which stays a value of the leaf's type. Its `data` is NULL if there is none. */
static fletch_status shorten(const output_leaf *leaf, slice value, bool is_max, arena *mem, slice *out,
                             fletch_error *err) {
    *out = (slice){0};
    bool is_long = value.size > MAX_BOUND_BYTES, is_text = leaf->type->id == TYPE_VARCHAR;
    if (is_long && leaf->type->id == TYPE_JSON) return FLETCH_OK;
    size_t size = is_long ? prefix_bytes(value, is_text) : value.size;
    char *copy = arena_alloc(mem, size + 1); /* The next character may be a byte longer. */
    if (!copy) return err_nomem(err);
    memcpy(copy, value.data, size);
    if (is_long && is_max && !(size = raise_prefix(copy, size, is_text))) return FLETCH_OK;
    *out = (slice){copy, size};
    return FLETCH_OK;
}

static pq_boundary_order boundary_order(const output_leaf *leaf, const pq_column_index *index) {
    const slice *mins = index->min_values.items, *maxes = index->max_values.items;
    bool rises = false, falls = false;
    for (size_t page = 0, before = SIZE_MAX; page < index->null_pages.count; page++) {
        if (index->null_pages.items[page]) continue;
        if (before != SIZE_MAX) {
            int min_order = compare(leaf, mins[before], mins[page]);
            int max_order = compare(leaf, maxes[before], maxes[page]);
            rises |= min_order < 0 || max_order < 0;
            falls |= min_order > 0 || max_order > 0;
        }
        before = page;
    }
    return !falls ? PQ_ASCENDING : !rises ? PQ_DESCENDING : PQ_UNORDERED;
}

static fletch_status append_column_index(const output_leaf *leaf, const value_summary *pages, size_t count,
                                         arena *scratch, buf *out, fletch_error *err) {
    bool *null_pages = ARENA_NEW(scratch, bool, count);
    slice *mins = ARENA_NEW(scratch, slice, count), *maxes = ARENA_NEW(scratch, slice, count);
    int64_t *null_counts = ARENA_NEW(scratch, int64_t, count), *nan_counts = ARENA_NEW(scratch, int64_t, count);
    if (!null_pages || !mins || !maxes || !null_counts || !nan_counts) return err_nomem(err);
    for (size_t i = 0; i < count; i++) {
        null_counts[i] = (int64_t)pages[i].null_count;
        null_pages[i] = !pages[i].value_count;
        if (null_pages[i]) continue;
        TRY(shorten(leaf, min_of(leaf, &pages[i]), false, scratch, &mins[i], err));
        TRY(shorten(leaf, max_of(leaf, &pages[i]), true, scratch, &maxes[i], err));
        if (!mins[i].data || !maxes[i].data) return FLETCH_OK;
    }
    pq_column_index index = {.null_pages = {null_pages, count},
                             .min_values = {mins, count},
                             .max_values = {maxes, count},
                             .null_counts = {null_counts, count},
                             .nan_counts = {nan_counts, leaf->order == STORED_FLOATING ? count : 0}};
    index.boundary_order = (int32_t)boundary_order(leaf, &index);
    thrift_encode(&pq_column_index_shape, &index, out);
    return buf_status(out, err);
}

fletch_status pq_describe_pages(const output_leaf *leaf, const value_summary *pages, size_t page_count, arena *mem,
                                arena *scratch, pq_statistics *out, buf *column_index, fletch_error *err) {
    *out = (pq_statistics){.has_null_count = true, .has_nan_count = leaf->order == STORED_FLOATING};
    slice min = {0}, max = {0};
    for (const value_summary *page = pages; page < pages + page_count; page++) {
        out->null_count += (int64_t)page->null_count;
        out->nan_count += (int64_t)page->nan_count;
        if (!page->value_count || leaf->order == STORED_UNORDERED) continue;
        if (!min.data || compare(leaf, min_of(leaf, page), min) < 0) min = min_of(leaf, page);
        if (!max.data || compare(leaf, max_of(leaf, page), max) > 0) max = max_of(leaf, page);
    }
    /* Bounds must leave NaN out, yet readers to whom it is the greatest number skip rows by them: so there are none. */
    if (leaf->order == STORED_UNORDERED || out->nan_count) return FLETCH_OK;
    TRY(append_column_index(leaf, pages, page_count, scratch, column_index, err));
    if (!min.data) return FLETCH_OK;
    slice short_min, short_max;
    TRY(shorten(leaf, min, false, mem, &short_min, err));
    TRY(shorten(leaf, max, true, mem, &short_max, err));
    if (!short_min.data || !short_max.data) return FLETCH_OK;
    out->min_value = short_min;
    out->max_value = short_max;
    out->is_min_value_exact = min.size <= MAX_BOUND_BYTES;
    out->is_max_value_exact = max.size <= MAX_BOUND_BYTES;
    out->has_is_min_value_exact = out->has_is_max_value_exact = true;
    return FLETCH_OK;
}
