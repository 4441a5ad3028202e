/* The snappy decoder's loop for AVX-512, whose byte permutes have no counterpart among the primitives of simd.h.
 *
 * Where an element starts depends on the one before, so a scalar loop waits for a load at each. Here every byte of a
 * 64-byte window is read as if it were a tag, which gives a table of jumps; composing that with itself five times
 * finds all the real tags at once. They are gathered into a batch of steps, which a second loop carries out. */
#pragma once

#include "io/snappy_cursor.h"

enum { BATCH_STEPS = 256, WINDOW_BYTES = 64, MAX_WINDOW_STEPS = WINDOW_BYTES / 2, PREFETCH_BYTES = 1024 };
enum { STEP_OVERLAPS = 0x80, STEP_IS_LITERAL = 0x100 };
/* A batch goes through a register if one step in NEAR_SHARE copies from this near, and else by narrow moves unless one
 * in LONG_SHARE is too long for those. */
enum { NEAR_BYTES = 32, NEAR_SHARE = 3, NARROW_MOVE_BYTES = 16, LONG_SHARE = 24 };
_Static_assert(BATCH_STEPS % MAX_WINDOW_STEPS == 0, "batches are read in whole vectors");

typedef struct {
    /* How far before the output a copy starts, or before `literal_base` a literal. */
    uint16_t distances[BATCH_STEPS + MAX_WINDOW_STEPS];
    /* The length, and flags. */
    uint16_t shapes[BATCH_STEPS + MAX_WINDOW_STEPS];
    size_t count;
    const uint8_t *literal_base;
} step_batch;

/* What checking a batch and choosing its loop take. The vectors have a word for each place in a window's steps. */
typedef struct {
    __m512i lengths;  /* Their sum. */
    __m512i furthest; /* The largest offset less one, so that an offset of 0 is the worst. */
    size_t near_count, long_count;
} batch_summary;

ALWAYS_INLINE __m512i bytes_of(size_t value) { return _mm512_set1_epi8((char)value); }
ALWAYS_INLINE __m512i words_of(size_t value) { return _mm512_set1_epi16((short)value); }
ALWAYS_INLINE __m512i follow(__m512i places, __m512i jumps) { return _mm512_permutexvar_epi8(places, jumps); }

enum { RARE_JUMP = UINT8_MAX };

/* The places of a window's tags from `entry` on, each in both bytes of a word; the last one fills the rest. Sets
 * `*last` to its place, and `*exit` to the place after that last element, or to RARE_JUMP if it is a rare one. */
ALWAYS_INLINE __m512i find_tags(__m512i bytes, size_t entry, size_t *last, size_t *exit) {
    __m512i places = _mm512_loadu_si512(snappy_sources[0]); /* 0 to 63 */
    __m512i kinds = _mm512_and_si512(bytes, bytes_of(3));
    __m512i literal_lengths = _mm512_and_si512(_mm512_srli_epi16(bytes, 2), bytes_of(63));
    __m512i sizes =
        _mm512_mask_add_epi8(kinds, _mm512_testn_epi8_mask(bytes, bytes_of(3)), literal_lengths, bytes_of(1));
    __mmask64 is_rare = _mm512_cmpeq_epi8_mask(kinds, bytes_of(SNAPPY_COPY_4)) |
                        _mm512_cmpgt_epu8_mask(sizes, bytes_of(SNAPPY_MAX_SHORT_LITERAL));
    __m512i next = _mm512_mask_mov_epi8(_mm512_add_epi8(sizes, _mm512_add_epi8(places, bytes_of(1))), is_rare,
                                        bytes_of(RARE_JUMP));
    /* An element that leaves the window jumps to itself. */
    __m512i by_1 = _mm512_mask_mov_epi8(next, _mm512_cmpge_epu8_mask(next, bytes_of(WINDOW_BYTES)), places);
    __m512i by_2 = follow(by_1, by_1), by_4 = follow(by_2, by_2), by_8 = follow(by_4, by_4), by_16 = follow(by_8, by_8);
    /* These do not depend on `entry`, so one window waits for another only as long as a load takes. */
    __m512i by_32 = follow(by_16, by_16);
    uint8_t lasts[WINDOW_BYTES], exits[WINDOW_BYTES];
    _mm512_storeu_si512(lasts, by_32);
    _mm512_storeu_si512(exits, follow(by_32, next));
    *last = lasts[entry];
    *exit = exits[entry];
    /* Word i makes i jumps: one for each bit of i. */
    __m512i tags = bytes_of(entry);
    tags = _mm512_mask_permutexvar_epi8(tags, 0xCCCCCCCCCCCCCCCC, tags, by_1);
    tags = _mm512_mask_permutexvar_epi8(tags, 0xF0F0F0F0F0F0F0F0, tags, by_2);
    tags = _mm512_mask_permutexvar_epi8(tags, 0xFF00FF00FF00FF00, tags, by_4);
    tags = _mm512_mask_permutexvar_epi8(tags, 0xFFFF0000FFFF0000, tags, by_8);
    return _mm512_mask_permutexvar_epi8(tags, 0xFFFFFFFF00000000, tags, by_16);
}

ALWAYS_INLINE void add_steps(step_batch *batch, batch_summary *summary, const uint8_t *window, __m512i places,
                             __mmask32 is_step) {
    const __mmask64 low_bytes = 0x5555555555555555;
    __m512i tags = _mm512_maskz_permutexvar_epi8(low_bytes, places, _mm512_loadu_si512(window));
    __m512i after = _mm512_permutex2var_epi8(_mm512_loadu_si512(window), _mm512_add_epi8(places, words_of(0x0201)),
                                             _mm512_loadu_si512(window + WINDOW_BYTES));
    __mmask32 is_literal = _mm512_testn_epi16_mask(tags, words_of(3));
    __mmask32 is_copy_1 = _mm512_test_epi16_mask(tags, words_of(SNAPPY_COPY_1));
    __m512i upper = _mm512_srli_epi16(tags, 2);
    __m512i lengths = _mm512_mask_add_epi16(_mm512_add_epi16(upper, words_of(1)), is_copy_1,
                                            _mm512_and_si512(upper, words_of(7)), words_of(4));
    __m512i short_offsets = _mm512_mask_mov_epi8(_mm512_slli_epi16(tags, 3), low_bytes, after);
    __m512i distances = _mm512_mask_mov_epi16(after, is_copy_1, short_offsets);
    distances = _mm512_mask_sub_epi16(distances, is_literal, words_of((size_t)(batch->literal_base - window - 1)),
                                      _mm512_srli_epi16(places, 8));
    __mmask32 overlaps = _mm512_cmplt_epu16_mask(distances, lengths);
    __m512i shapes = _mm512_mask_add_epi16(lengths, overlaps, lengths, words_of(STEP_OVERLAPS));
    shapes = _mm512_mask_add_epi16(shapes, is_literal, shapes, words_of(STEP_IS_LITERAL));
    _mm512_storeu_si512(batch->distances + batch->count, distances);
    _mm512_storeu_si512(batch->shapes + batch->count, shapes);
    batch->count += count_bits(is_step);
    summary->near_count += count_bits(_mm512_mask_cmple_epu16_mask(is_step, distances, words_of(NEAR_BYTES)));
    summary->long_count += count_bits(_mm512_mask_cmpgt_epu16_mask(is_step, lengths, words_of(NARROW_MOVE_BYTES)));
    summary->lengths = _mm512_mask_add_epi16(summary->lengths, is_step, summary->lengths, lengths);
    summary->furthest = _mm512_mask_max_epu16(summary->furthest, is_step & ~is_literal, summary->furthest,
                                              _mm512_sub_epi16(distances, words_of(1)));
}

/* Returns where it stopped: with a full batch, before a rare element, or near the end. */
ALWAYS_INLINE const uint8_t *gather_steps(const snappy_cursor *c, step_batch *batch, batch_summary *summary) {
    const uint8_t *window = c->in;
    size_t entry = 0;
    batch->count = 0;
    batch->literal_base = window + UINT16_MAX;
    while (batch->count < BATCH_STEPS && c->in_end - window >= 2 * WINDOW_BYTES) {
        size_t last, exit;
        __builtin_prefetch(window + PREFETCH_BYTES);
        __m512i places = find_tags(_mm512_loadu_si512(window), entry, &last, &exit);
        __mmask32 is_before_last = _mm512_cmpneq_epi16_mask(places, bytes_of(last));
        if (UNLIKELY(exit == RARE_JUMP)) {
            add_steps(batch, summary, window, places, is_before_last);
            return window + last;
        }
        add_steps(batch, summary, window, places, is_before_last << 1 | 1);
        window += WINDOW_BYTES;
        entry = exit - WINDOW_BYTES;
    }
    return window + entry;
}

ALWAYS_INLINE bool is_in_bounds(const snappy_cursor *c, const step_batch *batch, const batch_summary *summary) {
    size_t written_bytes = (size_t)(c->out - c->out_start);
    ptrdiff_t batch_bytes = _mm512_reduce_add_epi32(_mm512_madd_epi16(summary->lengths, words_of(1)));
    /* Signed, since the element before may have run on into the padding. */
    if (batch_bytes > c->out_end - c->out) return false;
    /* Only near the start of a block does it matter where in the batch a copy stands. */
    if (!_mm512_cmpge_epu16_mask(summary->furthest, words_of(MIN(written_bytes, UINT16_MAX)))) return true;
    size_t faults = 0;
    for (size_t i = 0; i < batch->count; i++) {
        faults |= (batch->distances[i] - (size_t)1 >= written_bytes) & (batch->shapes[i] < STEP_IS_LITERAL);
        written_bytes += batch->shapes[i] % STEP_OVERLAPS;
    }
    return !faults;
}

/* `literal_base` comes apart from the batch, so that it stays in a register. */
ALWAYS_INLINE uint8_t *run_step(const snappy_cursor *c, const step_batch *batch, size_t index,
                                const uint8_t *literal_base, size_t move_size, uint8_t *out) {
    const uint8_t *shape = (const uint8_t *)&batch->shapes[index];
    size_t distance = batch->distances[index], length = shape[0];
    const uint8_t *from = choose(shape[1], literal_base, out) - distance;
    if (LIKELY(length <= move_size)) {
        move_bytes(out, from, move_size);
    } else if (length & STEP_OVERLAPS) {
        length -= STEP_OVERLAPS;
        copy_back(c, out, distance, length);
    } else {
        move_bytes(out, from, SNAPPY_MAX_COPY);
    }
    return out + length;
}

ALWAYS_INLINE uint8_t *run_through_memory(const snappy_cursor *c, const step_batch *batch, size_t move_size) {
    uint8_t *out = c->out;
    const uint8_t *literal_base = batch->literal_base;
    size_t done = 0, count = batch->count;
    for (; done + 4 <= count; done += 4) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) out = run_step(c, batch, done + i, literal_base, move_size, out);
    }
    for (; done < count; done++) out = run_step(c, batch, done, literal_base, move_size, out);
    return out;
}

/* A load of bytes that were just stored waits until they reach the cache, and sorted numbers are all such copies. So
 * this keeps the last 64 bytes of output in a register. One shuffle carries out any step, with no branch. */
ALWAYS_INLINE uint8_t *run_through_register(const snappy_cursor *c, step_batch *batch) {
    uint16_t shuffles[COUNT_OF(batch->shapes)];
    size_t count = batch->count;
    for (size_t i = 0; i < round_up(count, MAX_WINDOW_STEPS); i += MAX_WINDOW_STEPS) {
        __m512i distances = _mm512_loadu_si512(batch->distances + i), shapes = _mm512_loadu_si512(batch->shapes + i);
        __mmask32 is_near = _mm512_cmple_epu16_mask(distances, words_of(SNAPPY_MAX_COPY));
        __m512i rows = _mm512_maskz_mullo_epi16(is_near, distances, words_of(sizeof snappy_sources[0]));
        _mm512_storeu_si512(shuffles + i,
                            _mm512_add_epi16(rows, _mm512_and_si512(shapes, words_of(STEP_OVERLAPS - 1))));
        /* A near copy needs nothing from memory, so it loads the batch's first bytes of input. */
        _mm512_storeu_si512(batch->distances + i, _mm512_mask_mov_epi16(distances, is_near, words_of(UINT16_MAX)));
        _mm512_storeu_si512(batch->shapes + i, _mm512_mask_mov_epi16(shapes, is_near, words_of(STEP_IS_LITERAL)));
    }
    uint8_t *out = c->out;
    const uint8_t *literal_base = batch->literal_base;
    __m512i recent = _mm512_loadu_si512(out - sizeof recent);
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++) {
        const uint8_t *from = choose(batch->shapes[i] & STEP_IS_LITERAL, literal_base, out) - batch->distances[i];
        size_t shuffle = shuffles[i];
        recent = _mm512_permutex2var_epi8(recent, _mm512_loadu_si512((const uint8_t *)snappy_sources + shuffle),
                                          _mm512_loadu_si512(from));
        out += shuffle % sizeof snappy_sources[0];
        _mm512_storeu_si512(out - sizeof recent, recent);
    }
    return out;
}

/* Goes on until a rare element, or near the end. False if the block is damaged. Needs 64 bytes of output. */
ALWAYS_INLINE bool take_batches(snappy_cursor *c) {
    step_batch batch;
    do {
        batch_summary summary = {0};
        const uint8_t *end = gather_steps(c, &batch, &summary);
        if (!is_in_bounds(c, &batch, &summary)) return false;
        c->in = end;
        if (summary.near_count * NEAR_SHARE > batch.count)
            c->out = run_through_register(c, &batch);
        else if (summary.long_count * LONG_SHARE > batch.count)
            c->out = run_through_memory(c, &batch, SNAPPY_MOVE_BYTES);
        else
            c->out = run_through_memory(c, &batch, NARROW_MOVE_BYTES);
    } while (batch.count >= BATCH_STEPS);
    return true;
}
