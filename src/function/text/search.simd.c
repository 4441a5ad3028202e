#include "function/text/search.h"

#include "base/simd.h"

#define GROUP_ROWS 128      /* So few that their bytes stay in the first cache from one round to the next. */
#define PREFETCH_BYTES 2048 /* Strings mostly lie in order, but the rounds hop about, which the CPU cannot foresee. */
#define MAX_SHORT_BYTES 512 /* Longer strings are searched one by one. */

typedef struct {
    size_t offsets[2];
    char bytes[2];
} probe_pair;

ALWAYS_INLINE probe_pair probes_of(const needle *wanted) {
    const size_t *at = wanted->probes;
    return (probe_pair){{at[0], at[1]}, {wanted->text.data[at[0]], wanted->text.data[at[1]]}};
}

/* Of the first 64 of `start_count` places where the needle could start, those where both probes fit. */
ALWAYS_INLINE uint64_t candidates(probe_pair probes, const char *at, size_t start_count) {
    size_t count = MIN(start_count, 64);
    return simd_equal(simd_load_first(at + probes.offsets[0], count), probes.bytes[0]) &
           simd_equal(simd_load_first(at + probes.offsets[1], count), probes.bytes[1]) & (~UINT64_C(0) >> (64 - count));
}

ALWAYS_INLINE bool is_match(slice wanted, const char *at) {
    size_t size = wanted.size;
    if (size < 4) return size < 3 || !((at[0] ^ wanted.data[0]) | (at[1] ^ wanted.data[1]) | (at[2] ^ wanted.data[2]));
    if (load_u32(at) != load_u32(wanted.data)) return false;
    if (size <= 8) return load_u32(at + size - 4) == load_u32(wanted.data + size - 4);
    return long_bytes_equal(at, wanted.data, size);
}

static const char *find(const needle *wanted, slice text) {
    size_t size = wanted->text.size;
    if (size > text.size) return NULL;
    if (size == 0) return text.data;
    probe_pair probes = probes_of(wanted);
    size_t start_count = text.size - size + 1;
    uint64_t wasted_bytes = 0;
    for (size_t at = 0; at < start_count; at += 64) {
        for (uint64_t bits = candidates(probes, text.data + at, start_count - at); bits; bits &= bits - 1) {
            const char *start = text.data + at + lowest_bit(bits);
            if (is_match(wanted->text, start)) return start;
            /* Repetitive text can make every place a candidate. The C library's two-way search stays linear. */
            wasted_bytes += size;
            if (UNLIKELY(wasted_bytes / 16 > at + 256))
                return memmem(start, (size_t)(slice_end(text) - start), wanted->text.data, size);
        }
    }
    return NULL;
}

/* The part of a row that is still to be searched. */
typedef struct {
    const char *at;
    uint32_t start_count, row;
} pending_row;

typedef struct {
    const char *at;
    uint64_t candidates;
    uint32_t row;
} promising_block;

/* Searches one block of each pending row, and returns how many rows go on to the next round. A loop over each row's
 * blocks would mispredict its end for nearly every row; this has no branch that depends on a length. */
ALWAYS_INLINE size_t search_round(const needle *wanted, pending_row *pending, size_t count, uint8_t *found) {
    probe_pair probes = probes_of(wanted);
    promising_block promising[GROUP_ROWS];
    size_t promising_count = 0, kept = 0;
    for (size_t i = 0; i < count; i++) {
        pending_row item = pending[i];
        uint64_t bits = candidates(probes, item.at, item.start_count);
        promising[promising_count] = (promising_block){item.at, bits, item.row};
        promising_count += bits != 0;
        pending[kept] = (pending_row){item.at + 64, item.start_count - 64, item.row};
        kept += (item.start_count > 64) & !found[item.row];
    }
    for (size_t i = 0; i < promising_count; i++) {
        uint64_t bits = promising[i].candidates;
        while (bits && !is_match(wanted->text, promising[i].at + lowest_bit(bits))) bits &= bits - 1;
        found[promising[i].row] |= bits != 0;
    }
    return kept;
}

ALWAYS_INLINE uint32_t size_or_zero(const vec *strings, uint32_t slot) {
    return VEC_DATA(strings, str)[slot].size & (0 - (uint32_t)!vec_slot_is_null(strings, slot));
}

static void contains_each(const needle *wanted, const vec *strings, uint32_t count, uint8_t *found) {
    const vec source = *strings; /* A copy, which stores to `found` cannot alias. */
    const str *values = source.data;
    uint32_t wanted_size = (uint32_t)wanted->text.size;
    if (wanted_size == 0) {
        for (uint32_t row = 0; row < count; row++) found[row] = !vec_slot_is_null(&source, row);
        return;
    }
    memset(found, 0, count);
    for (uint32_t first = 0; first < count; first += GROUP_ROWS) {
        pending_row pending[GROUP_ROWS];
        size_t pending_count = 0;
        for (uint32_t start = first; start < MIN(count, first + GROUP_ROWS); start += 64) {
            uint64_t valid = (source.has_nulls ? source.validity[start / 64] : ~UINT64_C(0)) & low_bits(count - start);
            for (; valid; valid &= valid - 1) {
                uint32_t row = start + lowest_bit(valid), size = values[row].size;
                if (UNLIKELY(size > MAX_SHORT_BYTES)) {
                    found[row] = find(wanted, str_slice(&values[row])) != NULL;
                    continue;
                }
                const char *text = str_slice_unbranched(&values[row]).data;
                __builtin_prefetch(text + PREFETCH_BYTES);
                __builtin_prefetch(text + PREFETCH_BYTES + size / 2);
                pending[pending_count] = (pending_row){text, size - wanted_size + 1, row};
                pending_count += size >= wanted_size;
            }
        }
        while (pending_count) pending_count = search_round(wanted, pending, pending_count, found);
    }
}

static void length_each(const vec *strings, uint32_t count, int64_t *character_counts) {
    for (uint32_t row = 0; row < count; row++) {
        const char *data = str_slice_unbranched(&VEC_DATA(strings, str)[row]).data;
        size_t size = size_or_zero(strings, row), length = size;
        for (size_t at = 0; at < size; at += 64) {
            size_t taken = MIN(size - at, 64);
            simd_block block = simd_load_first(data + at, taken);
            length -= count_bits(simd_non_ascii(block) & simd_at_most(block, 0xBF) & (~UINT64_C(0) >> (64 - taken)));
        }
        character_counts[row] = (int64_t)length;
    }
}

static bool flip_case(const vec *strings, uint32_t count, char first_letter, char *room) {
    const vec source = *strings;
    uint64_t non_ascii = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        slice text = {str_slice_unbranched(&VEC_DATA(&source, str)[slot]).data, size_or_zero(&source, slot)};
        for (size_t at = 0; at < text.size; at += 64) {
            simd_block block = simd_load_first(text.data + at, MIN(text.size - at, 64));
            non_ascii |= simd_non_ascii(block) & low_bits(text.size - at);
            uint8_t bytes[64];
            memcpy(bytes, &block, sizeof bytes);
            for (size_t i = 0; i < sizeof bytes; i++)
                room[at + i] = (char)(bytes[i] ^ ((uint8_t)(bytes[i] - first_letter) < 26 ? 0x20 : 0));
        }
        room += text.size;
    }
    return !non_ascii;
}

static uint32_t *list_wide_characters(slice text, uint32_t *out) {
    for (uint32_t at = 0; at < text.size; at += 64)
        out =
            simd_many_positions(~simd_at_most(simd_load(text.data + at), 0xBF) & low_bits(text.size - at), at, 8, out);
    return out;
}

const search_kernel_table SIMD_NAME(search_kernels) = {find, contains_each, length_each, flip_case,
                                                       list_wide_characters};
