#include "base/library.h"
#include "io/block_codec.h"
#include "value_fixture.h"

#define FOR_EACH_CODEC(kind) for (codec kind = CODEC_NONE; kind <= CODEC_BROTLI; kind++)

static arena mem;
static codec_state *codecs;
static buf packed, unpacked;
static fletch_error err;

static int open_codecs(UNUSED void **state) {
    mem = (arena){scratch.budget};
    packed = unpacked = (buf){scratch.budget};
    return !(codecs = codec_state_new(&mem));
}

static int close_codecs(UNUSED void **state) {
    arena_release(&mem);
    buf_release(&packed);
    buf_release(&unpacked);
    return 0;
}

static slice make_text(size_t size_bytes) {
    buf_clear(&scratch);
    while (scratch.size < size_bytes) buf_format(&scratch, "row %zu,", random_below(500));
    scratch.size = size_bytes;
    return buf_slice(&scratch);
}

static void pack(codec kind, int level, slice plain) {
    buf_clear(&packed);
    assert_int_equal(codec_compress(codecs, kind, level, plain, &packed, &err), FLETCH_OK);
}

static fletch_status unpack(codec kind, size_t size_bytes) {
    return codec_decompress(codecs, kind, buf_slice(&packed), size_bytes, &unpacked, &err);
}

static void expect_unpacked(codec kind, slice plain) {
    if (unpack(kind, plain.size) != FLETCH_OK) fail_msg("%s", err.message);
    assert_true(slice_equal(buf_slice(&unpacked), plain));
}

static void round_trips(UNUSED void **state) {
    static const size_t sizes[] = {0, 1, 100, 70000};
    FOR_EACH_CODEC(kind) {
        for (int level = 0; level <= 9; level += 3) {
            for (size_t i = 0; i < COUNT_OF(sizes); i++) {
                pack(kind, level, make_text(sizes[i]));
                expect_unpacked(kind, buf_slice(&scratch));
            }
            assert_true(kind == CODEC_NONE || packed.size < scratch.size * 2 / 3);
            for (size_t i = 0; i < scratch.size; i++) scratch.data[i] = (char)random_bits();
            pack(kind, level, buf_slice(&scratch));
            expect_unpacked(kind, buf_slice(&scratch));
        }
        buf_clear(&packed);
        expect_unpacked(kind, SLICE(""));
    }
}

static void reads_concatenated_blocks(UNUSED void **state) {
    static const codec kinds[] = {CODEC_GZIP, CODEC_ZSTD, CODEC_LZ4_FRAME, CODEC_LZ4_HADOOP};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        pack(kinds[i], 0, SLICE("one, "));
        assert_int_equal(codec_compress(codecs, kinds[i], 0, SLICE(""), &packed, &err), FLETCH_OK);
        assert_int_equal(codec_compress(codecs, kinds[i], 0, SLICE("two"), &packed, &err), FLETCH_OK);
        expect_unpacked(kinds[i], SLICE("one, two"));
    }
}

static void reads_every_form_of_the_deprecated_lz4(UNUSED void **state) {
    slice text = make_text(5000);
    pack(CODEC_LZ4_BLOCK, 0, text);
    expect_unpacked(CODEC_LZ4_HADOOP, text);
    pack(CODEC_LZ4_FRAME, 0, text);
    expect_unpacked(CODEC_LZ4_HADOOP, text);
    /* One part of two blocks, each a literal. */
    buf_clear(&packed);
    buf_append_slice(&packed, SLICE("\0\0\0\5\0\0\0\3\x20hi\0\0\0\4\x30you"));
    expect_unpacked(CODEC_LZ4_HADOOP, SLICE("hiyou"));
}

static void refuses_wrong_sizes_and_stays_usable(UNUSED void **state) {
    slice text = make_text(3000);
    FOR_EACH_CODEC(kind) {
        pack(kind, 0, text);
        assert_int_equal(unpack(kind, text.size - 1), FLETCH_DATA);
        assert_int_equal(unpack(kind, text.size + 1), FLETCH_DATA);
        assert_int_equal(unpack(kind, 0), FLETCH_DATA);
        size_t whole_bytes = packed.size;
        for (packed.size = 0; packed.size < whole_bytes; packed.size += packed.size + 20 < whole_bytes ? 19 : 1)
            assert_int_equal(unpack(kind, text.size), FLETCH_DATA);
        assert_non_null(strstr(err.message, codec_name(kind)));
        expect_unpacked(kind, text);
    }
}

static void survives_damage(UNUSED void **state) {
    slice text = make_text(3000);
    FOR_EACH_CODEC(kind) {
        pack(kind, 0, text);
        for (int round = 0; round < 300; round++) {
            char *byte = &packed.data[random_below(packed.size)], kept = *byte;
            *byte = (char)random_bits();
            fletch_status status = unpack(kind, text.size);
            assert_true(status == FLETCH_DATA || (status == FLETCH_OK && unpacked.size == text.size));
            *byte = kept;
        }
        expect_unpacked(kind, text);
    }
}

static void takes_memory_only_for_real_bytes(UNUSED void **state) {
    FOR_EACH_CODEC(kind) {
        pack(kind, 0, make_text(3000));
        mem_reset_peak(scratch.budget);
        size_t used_bytes = mem_used_bytes(scratch.budget);
        assert_int_equal(unpack(kind, INT32_MAX), FLETCH_DATA);
        assert_true(mem_peak_bytes(scratch.budget) < used_bytes + 16 * MIB);
    }
    buf_clear(&scratch);
    buf_append_repeated(&scratch, 'x', 20 * MIB);
    FOR_EACH_CODEC(kind) {
        pack(kind, 1, buf_slice(&scratch));
        buf_release(&unpacked);
        expect_unpacked(kind, buf_slice(&scratch));
    }
}

static void reports_each_failed_allocation(UNUSED void **state) {
    slice text = make_text(3000);
    FOR_EACH_CODEC(kind) {
        fletch_status status = FLETCH_NOMEM;
        for (uint64_t nth = 1; status == FLETCH_NOMEM; nth++) {
            close_codecs(NULL);
            open_codecs(NULL);
            mem_fail_allocation(scratch.budget, nth);
            status = codec_compress(codecs, kind, 0, text, &packed, &err);
            if (status == FLETCH_OK) status = unpack(kind, text.size);
        }
        mem_fail_allocation(scratch.budget, 0);
        assert_int_equal(status, FLETCH_OK);
        assert_true(slice_equal(buf_slice(&unpacked), text));
    }
}

#define ABSENT_FUNCTIONS(X) X(abs)
LIBRARY(absent, "libfletch-absent.so.1", "libabsent1", ABSENT_FUNCTIONS);

static void names_the_package_of_a_missing_library(UNUSED void **state) {
    assert_int_equal(library_load(&absent_library, &err), FLETCH_IO);
    assert_non_null(strstr(err.message, "libfletch-absent.so.1"));
    assert_non_null(strstr(err.hint, "libabsent1"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_codecs, close_codecs)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(round_trips),
                                       TEST(reads_concatenated_blocks),
                                       TEST(reads_every_form_of_the_deprecated_lz4),
                                       TEST(refuses_wrong_sizes_and_stays_usable),
                                       TEST(survives_damage),
                                       TEST(takes_memory_only_for_real_bytes),
                                       TEST(reports_each_failed_allocation),
                                       TEST(names_the_package_of_a_missing_library)};
    return cmocka_run_group_tests(tests, open_scratch, close_scratch);
}
