#include "vector/arrow/import_loops.h"

ALWAYS_INLINE uint64_t unsigned_at(const void *integers, size_t width, size_t i) {
    return width == 1   ? ((const uint8_t *)integers)[i]
           : width == 2 ? ((const uint16_t *)integers)[i]
           : width == 4 ? ((const uint32_t *)integers)[i]
                        : ((const uint64_t *)integers)[i];
}

ALWAYS_INLINE void widen_as(const void *integers, size_t width, size_t count, uint64_t *restrict out) {
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    for (size_t i = 0; i < count; i++) out[i] = (unsigned_at(integers, width, i) ^ sign) - sign;
}

static void widen(const void *integers, size_t width, size_t count, uint64_t *out) {
    switch (width) {
    case 1: widen_as(integers, 1, count, out); break;
    case 2: widen_as(integers, 2, count, out); break;
    case 4: widen_as(integers, 4, count, out); break;
    default: widen_as(integers, 8, count, out);
    }
}

static range_summary summarize_ranges(const uint64_t *starts, const uint64_t *ends, size_t count) {
    int64_t lowest = INT64_MAX, highest = 0;
    uint64_t total = 0, bounds = 0, sizes = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = MIN(lowest, (int64_t)starts[i]);
        highest = MAX(highest, (int64_t)ends[i]);
        total += ends[i] - starts[i];
        sizes |= ends[i] - starts[i];
        bounds |= starts[i] | ends[i];
    }
    return (range_summary){(uint64_t)MIN(lowest, highest), (uint64_t)highest, total, bounds >> 63 || sizes >> 31};
}

ALWAYS_INLINE uint64_t make_codes_as(const void *integers, size_t width, size_t count, uint32_t *restrict out) {
    uint32_t largest = 0, high_halves = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t code = unsigned_at(integers, width, i);
        largest = MAX(largest, (uint32_t)code);
        high_halves |= (uint32_t)(code >> 32);
        out[i] = (uint32_t)code + 1;
    }
    return high_halves ? UINT64_MAX : largest;
}

static uint64_t make_codes(const void *integers, size_t width, size_t count, uint32_t *out) {
    switch (width) {
    case 1: return make_codes_as(integers, 1, count, out);
    case 2: return make_codes_as(integers, 2, count, out);
    case 4: return make_codes_as(integers, 4, count, out);
    default: return make_codes_as(integers, 8, count, out);
    }
}

static bool make_strings(const char *bytes, uint64_t base, const uint64_t *starts, const uint64_t *ends, size_t count,
                         str *restrict out) {
    uint64_t continuations = 0;
    for (size_t i = 0; i < count; i++) {
        str s = str_of_padded(bytes + (starts[i] - base), (size_t)(ends[i] - starts[i]));
        continuations |= s.head & ~(s.head << 1);
        out[i].head = s.head;
        out[i].tail = s.tail;
    }
    return continuations >> 39 & 1; /* The top bit of the first byte. */
}

static void spread_bits(const uint64_t *bits, size_t word_count, uint8_t *restrict out) {
    for (size_t i = 0; i < 8 * word_count; i++) {
        uint64_t own_bits = ((const uint8_t *)bits)[i] * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
        store_u64(out + 8 * i, (own_bits + UINT64_C(0x7F7F7F7F7F7F7F7F)) >> 7 & UINT64_C(0x0101010101010101));
    }
}

const import_loop_table SIMD_NAME(import_loops) = {widen, summarize_ranges, make_codes, make_strings, spread_bits};
