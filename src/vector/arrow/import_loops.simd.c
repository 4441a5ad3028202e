#include "vector/arrow/import_loops.h"

#include "base/simd.h"

#define STRING_GROUP 128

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

/* As str_of_padded, but only the loads go string by string, and the rest is done in wide registers. */
static uint64_t make_string_group(const char *bytes, uint64_t base, const uint64_t *starts, const uint64_t *ends,
                                  size_t count, uint64_t *restrict out) {
    uint32_t firsts[STRING_GROUP];
    uint64_t rests[STRING_GROUP], continuations = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const char *text = bytes + (starts[i] - base);
        __asm__("" : "+r"(text)); /* Scalar loads beat gathers. */
        firsts[i] = load_u32(text);
        rests[i] = load_u64(text + 4);
    }
    for (size_t i = 0; i < count; i++) {
        int64_t size = (int64_t)(ends[i] - starts[i]);
        uint64_t ones = ~(uint64_t)(size >> 63); /* A shift of a constant is not vectorized. */
        uint64_t first_bits = (uint64_t)MIN(size, 4) * 8, rest_bits = (uint64_t)MIN(size, 12) * 8 - first_bits;
        uint64_t first = firsts[i] & ~(ones << first_bits), rest = rests[i] & ~(ones << rest_bits / 2 << rest_bits / 2);
        continuations |= first & ~(first << 1);
        out[2 * i] = (uint64_t)size | first << 32;
        out[2 * i + 1] = size > STR_INLINE_BYTES ? (uintptr_t)bytes - base + starts[i] : rest;
    }
    return continuations;
}

static bool make_strings(const char *bytes, uint64_t base, const uint64_t *starts, const uint64_t *ends, size_t count,
                         str *out) {
    uint64_t continuations = 0;
    for (size_t i = 0; i < count; i += STRING_GROUP)
        continuations |=
            make_string_group(bytes, base, starts + i, ends + i, MIN(count - i, STRING_GROUP), &out[i].head);
    return continuations >> 7 & 1;
}

static bool is_ascii(slice text) {
    simd_block seen = simd_load((const char[64]){0});
    size_t at = 0;
    for (; at + 64 <= text.size; at += 64) {
        __builtin_prefetch(text.data + at + IMPORT_PREFETCH_BYTES);
        seen = simd_or(seen, simd_load(text.data + at));
    }
    return !simd_non_ascii(seen) && !(simd_non_ascii(simd_load(text.data + at)) & low_bits(text.size - at));
}

static void spread_bits(const uint64_t *bits, size_t word_count, uint8_t *restrict out) {
    for (size_t i = 0; i < 8 * word_count; i++) {
        uint64_t own_bits = ((const uint8_t *)bits)[i] * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
        store_u64(out + 8 * i, (own_bits + UINT64_C(0x7F7F7F7F7F7F7F7F)) >> 7 & UINT64_C(0x0101010101010101));
    }
}

const import_loop_table SIMD_NAME(import_loops) = {widen,        summarize_ranges, make_codes,
                                                   make_strings, is_ascii,         spread_bits};
