/* Our snappy against libsnappy, at every instruction set. FLETCH_FUZZ_ROUNDS makes it run for longer. */
#include <snappy-c.h>

#include "io/snappy.h"
#include "value_fixture.h"

static size_t round_count(void) {
    const char *setting = getenv("FLETCH_FUZZ_ROUNDS");
    return setting ? strtoul(setting, NULL, 10) : 600;
}

/* Exactly so long, for the sanitizers. */
static char *exact_copy(slice bytes, size_t padding_bytes) {
    char *copy = malloc(MAX(bytes.size + padding_bytes, 1));
    assert_non_null(copy);
    memcpy(copy, bytes.data, bytes.size);
    for (size_t i = 0; i < padding_bytes; i++) copy[bytes.size + i] = (char)random_bits();
    return copy;
}

/* Returns whether the block is good. */
static bool expect_same_verdict(slice block, size_t size_bytes) {
    char *in = exact_copy(block, PADDING_BYTES), *expected = malloc(size_bytes + 1);
    size_t expected_bytes = size_bytes;
    bool is_good =
        snappy_uncompress(in, block.size, expected, &expected_bytes) == SNAPPY_OK && expected_bytes == size_bytes;
    for (cpu_level level = CPU_PORTABLE; level <= cpu_best_level(); level++) {
        char *out = calloc(size_bytes + PADDING_BYTES, 1);
        assert_int_equal(SIMD_AT(snappy_decoder, level)->decode((slice){in, block.size}, out, size_bytes), is_good);
        assert_true(!is_good || memcmp(out, expected, size_bytes) == 0);
        free(out);
    }
    free(in);
    free(expected);
    return is_good;
}

/* A stretch of elements has one style, so that each of the decoder's loops gets its turn. */
typedef struct {
    size_t max_length, max_offset, literal_percent, rare_one_in, word_percent;
} style;

static style random_style(void) {
    static const size_t lengths[] = {1, 8, 16, 17, 33, 64}, offsets[] = {1, 8, 17, 40, 70, 2047, 65535, 65535};
    static const size_t percents[] = {0, 10, 50, 100}, rarities[] = {3, 200, 100000, 100000};
    static const size_t word_percents[] = {0, 0, 0, 80, 97, 100};
    return (style){lengths[random_below(COUNT_OF(lengths))], offsets[random_below(COUNT_OF(offsets))],
                   percents[random_below(COUNT_OF(percents))], rarities[random_below(COUNT_OF(rarities))],
                   word_percents[random_below(COUNT_OF(word_percents))]};
}

static void append_number(uint64_t value, size_t width_bytes, buf *out) { buf_append(out, &value, width_bytes); }

static size_t append_literal(size_t length, size_t width_bytes, buf *out) {
    append_number((width_bytes ? SNAPPY_MAX_SHORT_LITERAL - 1 + width_bytes : length - 1) << 2, 1, out);
    append_number(length - 1, width_bytes, out);
    for (size_t i = 0; i < length; i++) append_number(random_bits(), 1, out);
    return length;
}

static size_t append_copy(size_t offset, size_t length, bool is_widest, buf *out) {
    if (is_widest || offset > UINT16_MAX)
        append_number((uint64_t)offset << 8 | (length - 1) << 2 | SNAPPY_COPY_4, 5, out);
    else if (length >= 4 && length <= 11 && offset < 2048 && random_below(4))
        append_number(offset << 8 | offset >> 8 << 5 | (length - 4) << 2 | SNAPPY_COPY_1, 2, out);
    else
        append_number(offset << 8 | (length - 1) << 2 | SNAPPY_COPY_2, 3, out);
    return length;
}

/* As in a column of 8-byte numbers: a few new bytes, and the rest of an earlier number, which may be repeated. */
static size_t append_words(style s, size_t written_bytes, buf *out) {
    size_t new_count = random_below(2) ? 1 : random_below(6), length = 8;
    size_t offset = 8 + 8 * random_below(MIN(written_bytes, MAX(s.max_offset, 8)) / 8);
    if (!random_below(offset == 8 ? 3 : 50)) length += 8 * random_below(8);
    if (!random_below(50)) offset -= random_below(8);
    if (new_count) append_literal(new_count, 0, out);
    append_copy(offset, length - new_count, false, out);
    return length;
}

/* Returns the bytes that it gives. */
static size_t append_element(style s, size_t written_bytes, buf *out) {
    if (written_bytes >= 8 && random_below(100) < s.word_percent) return append_words(s, written_bytes, out);
    bool is_rare = !random_below(s.rare_one_in);
    size_t length = 1 + random_below(s.max_length);
    if (!written_bytes || random_below(100) < s.literal_percent)
        return is_rare ? append_literal(1 + random_below(256), 1 + random_below(4), out)
                       : append_literal(MIN(length, SNAPPY_MAX_SHORT_LITERAL), 0, out);
    size_t furthest = is_rare ? written_bytes : MIN(written_bytes, s.max_offset);
    return append_copy(random_below(50) ? 1 + random_below(furthest) : furthest, length, is_rare, out);
}

static void begin_block(size_t size_bytes, slice elements) {
    buf_clear(&scratch);
    for (; size_bytes >= 0x80; size_bytes >>= 7) append_number(size_bytes | 0x80, 1, &scratch);
    append_number(size_bytes, 1, &scratch);
    buf_append_slice(&scratch, elements);
}

/* Leaves it in `scratch`, and returns its plain size. Element number `faulty` is a copy whose offset is just wrong. */
static size_t make_block(size_t element_count, size_t faulty) {
    buf elements = {scratch.budget};
    size_t size_bytes = 0;
    style s = random_style();
    for (size_t i = 0; i < element_count; i++) {
        if (!random_below(1000)) s = random_style();
        size_bytes += i == faulty
                          ? append_copy(random_below(2) ? 0 : size_bytes + 1 + random_below(2) * (7 - size_bytes % 8),
                                        4 + 4 * random_below(2), false, &elements)
                          : append_element(s, size_bytes, &elements);
    }
    begin_block(size_bytes, buf_slice(&elements));
    buf_release(&elements);
    return size_bytes;
}

static size_t random_element_count(void) { return random_below((size_t)4 << random_below(13)); }

static void decodes_any_elements(UNUSED void **state) {
    for (size_t round = 0; round < round_count(); round++) {
        size_t size_bytes = make_block(random_element_count(), SIZE_MAX);
        assert_true(expect_same_verdict(buf_slice(&scratch), size_bytes));
    }
}

static void refuses_offsets_that_are_just_wrong(UNUSED void **state) {
    for (size_t round = 0; round < round_count(); round++) {
        size_t count = 1 + random_element_count(), size_bytes = make_block(count, random_below(count));
        char *in = exact_copy(buf_slice(&scratch), PADDING_BYTES), *out = malloc(size_bytes + PADDING_BYTES);
        for (cpu_level level = CPU_PORTABLE; level <= cpu_best_level(); level++)
            assert_false(SIMD_AT(snappy_decoder, level)->decode((slice){in, scratch.size}, out, size_bytes));
        free(in);
        free(out);
    }
}

static void refuses_wrong_sizes(UNUSED void **state) {
    for (size_t round = 0; round < round_count(); round++) {
        size_t size_bytes = make_block(1 + random_element_count(), SIZE_MAX),
               prefix_bytes = highest_bit(size_bytes) / 7 + 1;
        assert_false(expect_same_verdict((slice){scratch.data, random_below(scratch.size)}, size_bytes));
        assert_false(expect_same_verdict(buf_slice(&scratch), size_bytes + 1));
        slice elements = slice_after(buf_slice(&scratch), prefix_bytes);
        char *kept = exact_copy(elements, 0);
        const size_t claims[] = {size_bytes - 1, size_bytes + 1, random_below(size_bytes)};
        for (size_t i = 0; i < COUNT_OF(claims); i++) {
            begin_block(claims[i], (slice){kept, elements.size});
            assert_false(expect_same_verdict(buf_slice(&scratch), claims[i]));
        }
        free(kept);
    }
}

/* The output runs out at each place in turn, such as just where one loop hands over to the next. */
static void expect_no_overrun(size_t offset, size_t length) {
    enum { CANARY_BYTES = 4096 };
    buf elements = {scratch.budget};
    size_t size_bytes = append_literal(offset, 1, &elements);
    while (elements.size < 1500) size_bytes += append_copy(offset, length, false, &elements);
    for (size_t claim = 0; claim < size_bytes; claim++) {
        begin_block(claim, buf_slice(&elements));
        char *out = calloc(claim + PADDING_BYTES + CANARY_BYTES, 1);
        for (cpu_level level = CPU_PORTABLE; level <= cpu_best_level(); level++)
            assert_false(SIMD_AT(snappy_decoder, level)->decode(buf_slice(&scratch), out, claim));
        assert_memory_equal(out + claim + PADDING_BYTES, (char[CANARY_BYTES]){0}, CANARY_BYTES);
        free(out);
    }
    buf_release(&elements);
}

static void stays_within_any_claimed_size(UNUSED void **state) {
    expect_no_overrun(8, 3);
    expect_no_overrun(8, 8);
    expect_no_overrun(128, 8);
}

static void agrees_on_damaged_blocks(UNUSED void **state) {
    for (size_t round = 0; round < round_count(); round++) {
        size_t size_bytes = make_block(random_element_count(), SIZE_MAX);
        for (int i = 0; i < 4; i++) {
            char *byte = &scratch.data[random_below(scratch.size)], kept = *byte;
            *byte = (char)(i % 2 ? random_bits() : (uint8_t)kept ^ 1U << random_below(8));
            expect_same_verdict(buf_slice(&scratch), size_bytes);
            *byte = kept;
        }
    }
}

/* Returns the size of the block. */
static size_t expect_round_trip(slice plain) {
    char *in = exact_copy(plain, 0), *block = malloc(snappy_max_encoded_bytes(plain.size)),
         *back = malloc(plain.size + 1);
    size_t block_bytes = (size_t)(snappy_encode((slice){in, plain.size}, block) - block), back_bytes = plain.size;
    assert_int_equal(snappy_uncompress(block, block_bytes, back, &back_bytes), SNAPPY_OK);
    assert_true(slice_equal((slice){back, back_bytes}, plain));
    assert_true(expect_same_verdict((slice){block, block_bytes}, plain.size));
    free(in);
    free(block);
    free(back);
    return block_bytes;
}

static void encodes_as_small_as_libsnappy(UNUSED void **state) {
    size_t our_bytes = 0, their_bytes = 0;
    for (size_t round = 0; round < round_count(); round++) {
        size_t size_bytes = make_block(random_element_count(), SIZE_MAX),
               block_bytes = snappy_max_compressed_length(size_bytes);
        char *plain = malloc(size_bytes + 1), *block = malloc(block_bytes);
        assert_int_equal(snappy_uncompress(scratch.data, scratch.size, plain, &size_bytes), SNAPPY_OK);
        assert_int_equal(snappy_compress(plain, size_bytes, block, &block_bytes), SNAPPY_OK);
        assert_true(expect_same_verdict((slice){block, block_bytes}, size_bytes));
        our_bytes += expect_round_trip((slice){plain, size_bytes});
        their_bytes += block_bytes;
        free(plain);
        free(block);
    }
    assert_in_range(our_bytes, 0, their_bytes);
}

static void encodes_long_literals_and_runs(UNUSED void **state) {
    static const size_t sizes[] = {60, 61, 256, 257, 65536, 65537, (1 << 24) + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        buf_clear(&scratch);
        while (scratch.size < sizes[i]) append_number(random_bits(), MIN(8, sizes[i] - scratch.size), &scratch);
        assert_true(expect_round_trip(buf_slice(&scratch)) <= sizes[i] + 16);
    }
    buf_clear(&scratch);
    buf_append_repeated(&scratch, 0, 200000);
    for (size_t size_bytes = 0; size_bytes < 300; size_bytes++) expect_round_trip((slice){scratch.data, size_bytes});
    assert_true(expect_round_trip(buf_slice(&scratch)) < scratch.size / 21);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodes_any_elements),          cmocka_unit_test(refuses_offsets_that_are_just_wrong),
        cmocka_unit_test(refuses_wrong_sizes),           cmocka_unit_test(stays_within_any_claimed_size),
        cmocka_unit_test(agrees_on_damaged_blocks),      cmocka_unit_test(encodes_as_small_as_libsnappy),
        cmocka_unit_test(encodes_long_literals_and_runs)};
    return cmocka_run_group_tests(tests, open_scratch, close_scratch);
}
