/* The snappy decoder's loop for AVX-512.
 *
 * Where an element starts depends on the one before, so a scalar loop waits for a load at each. Here every byte of a
 * 64-byte window is read as if it were a tag, which gives a table of jumps; composing that with itself five times
 * finds all the real tags at once. They are gathered into a batch of steps, which a second loop carries out. */
#pragma once

#include "base/simd_lanes.h"
#include "io/snappy_cursor.h"

enum { BATCH_WINDOWS = 16, WINDOW_BYTES = 64, MAX_WINDOW_STEPS = WINDOW_BYTES / 2, PREFETCH_BYTES = 1024 };
enum { BATCH_STEPS = BATCH_WINDOWS * MAX_WINDOW_STEPS };
enum { STEP_OVERLAPS = 0x80, STEP_IS_LITERAL = 0x100 };
/* A batch goes through a register if one step in NEAR_SHARE copies from this near, and else by narrow moves unless one
 * in LONG_SHARE is too long for those. */
enum { NEAR_BYTES = 32, NEAR_SHARE = 3, LONG_SHARE = 24 };

typedef struct {
    /* How far before the output a copy starts, or before `literal_base` a literal. */
    uint16_t distances[BATCH_STEPS + MAX_WINDOW_STEPS];
    /* The length, and flags. */
    uint16_t shapes[BATCH_STEPS + MAX_WINDOW_STEPS];
    size_t count;
    const uint8_t *literal_base;
    bool is_full;
} step_batch;

/* What checking a batch and choosing its loop take. The vectors have a word for each place in a window's steps. */
typedef struct {
    simd_words lengths;  /* Their sum. */
    simd_words furthest; /* The largest offset less one, so that an offset of 0 is the worst. */
    size_t near_count, long_count;
} batch_summary;

enum { RARE_JUMP = UINT8_MAX };

/* The places of a window's tags from `entry` on, each in both bytes of a word; the last one fills the rest. Sets
 * `*last` to its place, and `*exit` to the place after that last element, or to RARE_JUMP if it is a rare one. */
ALWAYS_INLINE simd_words find_tags(simd_bytes bytes, size_t entry, size_t *last, size_t *exit) {
    simd_bytes places = simd_bytes_at(snappy_sources[0]); /* 0 to 63 */
    simd_bytes upper = (simd_bytes)((simd_words)bytes >> 2) & 63;
    simd_bytes sizes = simd_choose_bytes(simd_bytes_lacking(bytes, 3), upper + 1, bytes & 3);
    uint64_t is_rare =
        simd_bytes_lacking(~bytes, SNAPPY_COPY_4) | simd_bytes_below(simd_bytes_of(SNAPPY_MAX_SHORT_LITERAL), sizes);
    simd_bytes next = simd_choose_bytes(is_rare, simd_bytes_of(RARE_JUMP), places + 1 + sizes);
    /* An element that leaves the window jumps to itself. */
    simd_bytes by_1 = simd_choose_bytes(simd_bytes_below(next, simd_bytes_of(WINDOW_BYTES)), next, places);
    simd_bytes by_2 = simd_permute(by_1, by_1), by_4 = simd_permute(by_2, by_2), by_8 = simd_permute(by_4, by_4);
    simd_bytes by_16 = simd_permute(by_8, by_8), by_32 = simd_permute(by_16, by_16);
    /* These do not depend on `entry`, so one window waits for another only as long as a load takes. */
    uint8_t lasts[WINDOW_BYTES], exits[WINDOW_BYTES];
    simd_store_bytes(lasts, by_32);
    simd_store_bytes(exits, simd_permute(next, by_32));
    *last = lasts[entry];
    *exit = exits[entry];
    /* Word i makes i jumps, by the bits of i. */
    simd_bytes tags = simd_permute_some(0xCCCCCCCCCCCCCCCC, by_1, simd_bytes_of(entry));
    tags = simd_permute_some(0xF0F0F0F0F0F0F0F0, by_2, tags);
    tags = simd_permute_some(0xFF00FF00FF00FF00, by_4, tags);
    tags = simd_permute_some(0xFFFF0000FFFF0000, by_8, tags);
    return (simd_words)simd_permute_some(0xFFFFFFFF00000000, by_16, tags);
}

ALWAYS_INLINE void add_steps(step_batch *batch, batch_summary *summary, const uint8_t *window, simd_words places,
                             uint32_t is_step) {
    simd_bytes bytes = simd_bytes_at(window), following = simd_bytes_at(window + WINDOW_BYTES);
    simd_words tags = (simd_words)simd_permute(bytes, (simd_bytes)places) >> 8;
    simd_words after = (simd_words)simd_permute_pair(bytes, following, (simd_bytes)(places + 0x0201));
    uint32_t is_literal = simd_words_lacking(tags, 3), is_not_copy_1 = simd_words_lacking(tags, SNAPPY_COPY_1);
    simd_words lengths = simd_choose_words(is_not_copy_1, (tags >> 2) + 1, (tags >> 2 & 7) + 4);
    simd_words offsets = simd_choose_words(is_not_copy_1, after, (tags << 3 & 0x700) | (after & 0xFF));
    simd_words literals = simd_words_of((size_t)(batch->literal_base - window - 1)) - (places >> 8);
    simd_words distances = simd_choose_words(is_literal, literals, offsets);
    simd_words shapes = simd_choose_words(simd_words_below(offsets, lengths), lengths + STEP_OVERLAPS, lengths);
    simd_store_words(batch->distances + batch->count, distances);
    simd_store_words(batch->shapes + batch->count, simd_choose_words(is_literal, lengths + STEP_IS_LITERAL, shapes));
    batch->count += count_bits(is_step);
    summary->near_count += count_bits(is_step & simd_words_below(distances, simd_words_of(NEAR_BYTES + 1)));
    summary->long_count += count_bits(is_step & simd_words_below(simd_words_of(SNAPPY_NARROW_MOVE_BYTES), lengths));
    summary->lengths = simd_choose_words(is_step, summary->lengths + lengths, summary->lengths);
    summary->furthest =
        simd_choose_words(is_step & ~is_literal, simd_larger_words(summary->furthest, offsets - 1), summary->furthest);
}

/* Returns where it stopped: with a full batch, before a rare element, or near the end. Each of its loops is one long
 * chain of permutes, and the processor overlaps more rounds of two short ones than of both together. */
ALWAYS_INLINE const uint8_t *gather_steps(const snappy_cursor *c, step_batch *batch, batch_summary *summary) {
    simd_words places[BATCH_WINDOWS];
    uint8_t lasts[BATCH_WINDOWS];
    size_t count = 0, exit = WINDOW_BYTES;
    ptrdiff_t fitting_count = MIN((c->in_end - c->in) / WINDOW_BYTES - 1, BATCH_WINDOWS);
    for (; (ptrdiff_t)count < fitting_count && exit != RARE_JUMP; count++) {
        const uint8_t *window = c->in + count * WINDOW_BYTES;
        size_t last;
        __builtin_prefetch(window + PREFETCH_BYTES);
        places[count] = find_tags(simd_bytes_at(window), exit - WINDOW_BYTES, &last, &exit);
        lasts[count] = (uint8_t)last;
    }
    batch->count = 0;
    batch->literal_base = c->in + UINT16_MAX;
    batch->is_full = count == BATCH_WINDOWS && exit != RARE_JUMP;
    for (size_t i = 0; i < count; i++) {
        uint32_t is_before_last = simd_words_below(places[i], (simd_words)simd_bytes_of(lasts[i]));
        add_steps(batch, summary, c->in + i * WINDOW_BYTES, places[i],
                  exit == RARE_JUMP && i + 1 == count ? is_before_last : is_before_last << 1 | 1);
    }
    return c->in + count * WINDOW_BYTES - WINDOW_BYTES + (exit == RARE_JUMP ? lasts[count - 1] : exit);
}

ALWAYS_INLINE bool is_in_bounds(const snappy_cursor *c, const step_batch *batch, const batch_summary *summary) {
    size_t written_bytes = (size_t)(c->out - c->out_start);
    /* Signed, since the element before may have run on into the padding. */
    if (simd_sum_words(summary->lengths) > c->out_end - c->out) return false;
    /* Only near the start of a block does it matter where in the batch a copy stands. */
    if (simd_words_below(summary->furthest, simd_words_of(MIN(written_bytes, UINT16_MAX))) == UINT32_MAX) return true;
    size_t faults = 0;
    for (size_t i = 0; i < batch->count; i++) {
        faults |= (batch->distances[i] - (size_t)1 >= written_bytes) & (batch->shapes[i] < STEP_IS_LITERAL);
        written_bytes += batch->shapes[i] % STEP_OVERLAPS;
    }
    return !faults;
}

/* Where each step goes and comes from is worked out in vectors, which leaves a step two loads and one move. */
typedef struct {
    const uint8_t *sources[BATCH_STEPS + MAX_WINDOW_STEPS];
    uint16_t targets[BATCH_STEPS + MAX_WINDOW_STEPS]; /* From where the batch's output starts. */
} step_places;

ALWAYS_INLINE void place_steps(const snappy_cursor *c, const step_batch *batch, step_places *places) {
    simd_words total = {0};
    for (size_t i = 0; i < batch->count; i += MAX_WINDOW_STEPS) {
        simd_words shapes = simd_words_at(batch->shapes + i), lengths = shapes & (STEP_OVERLAPS - 1);
        simd_words ends = simd_running_sums(lengths) + total;
        total = simd_last_word(ends);
        simd_store_words(places->targets + i, ends - lengths);
        uint32_t is_copy = simd_words_lacking(shapes, STEP_IS_LITERAL);
        for (size_t k = i; k < i + MAX_WINDOW_STEPS; k += 8, is_copy >>= 8) {
            simd_longs bases =
                simd_choose_longs((uint8_t)is_copy, simd_widen_words(places->targets + k) + (uintptr_t)c->out,
                                  (simd_longs){0} + (uintptr_t)batch->literal_base);
            *(simd_longs *)(places->sources + k) = bases - simd_widen_words(batch->distances + k);
        }
    }
}

ALWAYS_INLINE void run_plain_steps(const step_places *places, size_t first, size_t end, size_t move_size,
                                   uint8_t *out) {
#pragma GCC unroll 8
    for (size_t i = first; i < end; i++) move_bytes(out + places->targets[i], places->sources[i], move_size);
}

ALWAYS_INLINE void run_through_memory(const snappy_cursor *c, const step_batch *batch, size_t move_size) {
    step_places places;
    place_steps(c, batch, &places);
    uint8_t *out = c->out;
    for (size_t first = 0; first < batch->count; first += MAX_WINDOW_STEPS) {
        size_t count = MIN(batch->count - first, MAX_WINDOW_STEPS), done = first;
        uint32_t is_odd = simd_words_below(simd_words_of(move_size), simd_words_at(batch->shapes + first) & UINT8_MAX);
        for (is_odd &= (uint32_t)low_bits(count); is_odd; is_odd &= is_odd - 1, done++) {
            run_plain_steps(&places, done, first + lowest_bit(is_odd), move_size, out);
            done = first + lowest_bit(is_odd);
            if (batch->shapes[done] & STEP_OVERLAPS)
                copy_back(c, out + places.targets[done], batch->distances[done], batch->shapes[done] - STEP_OVERLAPS);
            else
                move_bytes(out + places.targets[done], places.sources[done], SNAPPY_MAX_COPY);
        }
        run_plain_steps(&places, done, first + count, move_size, out);
    }
}

/* A load of bytes that were just stored waits until they reach the cache, and sorted numbers are all such copies. So
 * this keeps the last 64 bytes of output in a register. One shuffle carries out any step, with no branch. */
ALWAYS_INLINE void run_through_register(const snappy_cursor *c, step_batch *batch) {
    uint16_t shuffles[COUNT_OF(batch->shapes)] = {0};
    size_t count = batch->count;
    for (size_t i = 0; i < count; i += MAX_WINDOW_STEPS) {
        simd_words distances = simd_words_at(batch->distances + i), shapes = simd_words_at(batch->shapes + i);
        uint32_t is_near = simd_words_below(distances, simd_words_of(SNAPPY_MAX_COPY + 1));
        simd_words lengths = shapes & (STEP_OVERLAPS - 1), rows = distances * (uint16_t)sizeof snappy_sources[0];
        simd_store_words(shuffles + i, simd_choose_words(is_near, rows + lengths, lengths));
        /* A near copy needs nothing from memory, so it loads the batch's first bytes of input. */
        simd_store_words(batch->distances + i, simd_choose_words(is_near, simd_words_of(UINT16_MAX), distances));
        simd_store_words(batch->shapes + i, simd_choose_words(is_near, simd_words_of(STEP_IS_LITERAL), shapes));
    }
    uint8_t *out = c->out;
    const uint8_t *literal_base = batch->literal_base;
    simd_bytes recent = simd_bytes_at(out - sizeof recent);
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i++) {
        const uint8_t *from = choose(batch->shapes[i] & STEP_IS_LITERAL, literal_base, out) - batch->distances[i];
        size_t shuffle = shuffles[i];
        recent =
            simd_permute_pair(recent, simd_bytes_at(from), simd_bytes_at((const uint8_t *)snappy_sources + shuffle));
        out += shuffle % sizeof snappy_sources[0];
        simd_store_bytes(out - sizeof recent, recent);
    }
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
            run_through_register(c, &batch);
        else if (summary.long_count * LONG_SHARE > batch.count)
            run_through_memory(c, &batch, SNAPPY_MOVE_BYTES);
        else
            run_through_memory(c, &batch, SNAPPY_NARROW_MOVE_BYTES);
        c->out += simd_sum_words(summary.lengths);
    } while (batch.is_full);
    return true;
}
