#include "input_fixture.h"

#include <sys/ioctl.h>

#define MAX_TEXT_BYTES MIB

static fletch_status read_entry(const io_entry *entry, const char *encoding, size_t step_bytes, slice *text) {
    static char bytes[MAX_TEXT_BYTES];
    *text = (slice){bytes, 0};
    text_stream *stream;
    TRY(text_stream_open(&env, entry, encoding, &stream, &err));
    fletch_status status;
    size_t size;
    do {
        status = text_stream_read(stream, bytes + text->size, MIN(step_bytes, sizeof bytes - text->size), &size, &err);
        text->size += size;
    } while (size);
    text_stream_close(stream);
    return status;
}

static fletch_status read_stored(slice stored, const char *encoding, size_t step_bytes, slice *text) {
    write_file("input", stored);
    return read_entry(list("input").entries, encoding, step_bytes, text);
}

/* Each byte is written only once the one before has been read, so the reader meets every split. */
static void *drip(void *stored) {
    int fd = open("pipe", O_WRONLY);
    for (slice rest = *(slice *)stored; rest.size && write(fd, rest.data, 1) == 1; rest = slice_after(rest, 1)) {
        unsigned round = 0;
        for (int waiting = 1; ioctl(fd, FIONREAD, &waiting) == 0 && waiting;) pool_pause(&round);
    }
    close(fd);
    return NULL;
}

static void assert_reads(slice stored, const char *encoding, slice expected) {
    static const size_t steps[] = {1, 3, 40, MAX_TEXT_BYTES};
    slice text;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (read_stored(stored, encoding, steps[i], &text) != FLETCH_OK) fail_msg("%s", err.message);
        assert_text(text, expected);
    }
    if (stored.size > KIB) return;
    mkfifo("pipe", 0600);
    pthread_t writer;
    pthread_create(&writer, NULL, drip, &stored);
    if (read_entry(list("pipe").entries, encoding, 100, &text) != FLETCH_OK) fail_msg("%s", err.message);
    pthread_join(writer, NULL);
    assert_text(text, expected);
}

static void assert_fails(slice stored, const char *encoding, slice text_before, const char *message) {
    slice text;
    assert_int_not_equal(read_stored(stored, encoding, KIB, &text), FLETCH_OK);
    assert_string_equal(err.message, message);
    assert_text(text, text_before);
}

static slice random_text(size_t size) {
    char *text = arena_alloc(&mem, size);
    uint64_t seed = size;
    for (size_t i = 0; i < size; i++) text[i] = (char)(' ' + next_random(&seed, 64));
    return (slice){text, size};
}

static void plain_text_loses_only_its_mark(UNUSED void **state) {
    assert_reads(SLICE(""), NULL, SLICE(""));
    assert_reads(SLICE("BZh9 and PK are ordinary text"), NULL, SLICE("BZh9 and PK are ordinary text"));
    assert_reads(SLICE("\xEF\xBB"), NULL, SLICE("\xEF\xBB"));
    assert_reads(SLICE("\xEF\xBB\xBFx\n"), "UTF8", SLICE("x\n"));
    assert_reads(gzipped(SLICE("\xEF\xBB\xBFx\n")), NULL, SLICE("x\n"));
}

static void gzip_has_members_headers_and_padding(UNUSED void **state) {
    slice first = gzipped(SLICE("one one one one\n")), second = gzipped(SLICE("two\n"));
    assert_reads(concat(concat(first, gzipped(SLICE(""))), concat(second, SLICE("\0\0\0"))), NULL,
                 SLICE("one one one one\ntwo\n"));
    slice full_header = SLICE("\x1F\x8B\x08\x1E\0\0\0\0\0\3"
                              "\3\0x\0z"
                              "name\0"
                              "comment\0"
                              "??");
    assert_reads(concat(concat(full_header, slice_after(second, 10)), second), NULL, SLICE("two\ntwo\n"));
    slice text = random_text(300 * KIB);
    assert_reads(gzipped(text), NULL, text);
    assert_fails(concat(second, SLICE("junk")), NULL, SLICE("two\n"),
                 "gzip data is damaged (a member has no valid header) in \"input\"");
}

static void zstd_has_frames_and_long_windows(UNUSED void **state) {
    slice skipped = SLICE("\x5A\x2A\x4D\x18\3\0\0\0abc"), frame = zstd_compressed(SLICE("one one one one\n"));
    assert_reads(concat(concat(skipped, frame), concat(frame, skipped)), NULL,
                 SLICE("one one one one\none one one one\n"));
    slice text = random_text(300 * KIB);
    assert_reads(zstd_compressed(text), NULL, text);

    slice window_of_256_mib = SLICE("\x28\xB5\x2F\xFD\0\x90\x11\0\0hi");
    assert_int_equal(read_stored(window_of_256_mib, NULL, KIB, &text), FLETCH_OK);
    assert_text(text, SLICE("hi"));
    mem_set_limit(env.budget, 100 * MIB);
    assert_int_equal(read_stored(window_of_256_mib, NULL, KIB, &text), FLETCH_NOMEM);
}

static void every_cut_is_an_error_after_good_text(UNUSED void **state) {
    slice whole = random_text(200), text = {0};
    slice forms[] = {gzipped(whole), zstd_compressed(whole)};
    const char *messages[] = {"gzip data is cut off in \"input\"", "zstd data is cut off in \"input\""};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        for (size_t size = 4; size < forms[i].size; size++) {
            assert_int_equal(read_stored((slice){forms[i].data, size}, NULL, 7, &text), FLETCH_DATA);
            assert_string_equal(err.message, messages[i]);
            assert_true(slice_starts_with(whole, text));
        }
        assert_text(text, whole);
    }
}

static void damage_never_passes_for_text(UNUSED void **state) {
    slice whole = concat(random_text(150), random_text(150)), text = {0};
    slice forms[] = {gzipped(whole), zstd_compressed(whole)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        for (size_t at = 4; at < forms[i].size; at++) {
            char *damaged = arena_copy(&mem, forms[i]);
            damaged[at] ^= 0x15;
            fletch_status status = read_stored((slice){damaged, forms[i].size}, NULL, KIB, &text);
            assert_true(status == FLETCH_DATA || (status == FLETCH_OK && slice_equal(text, whole)));
        }
        assert_text(text, whole); /* The last byte is part of the check, which comes after the text. */
        assert_non_null(strstr(err.message, "wrong checksum"));
    }
}

static void other_compressions_are_refused_by_name(UNUSED void **state) {
    assert_fails(SLICE("BZh91AY&SY..."), NULL, SLICE(""), "cannot read \"input\": bzip2 compression is not supported");
    assert_fails(SLICE("\xFD\x37zXZ\0."), NULL, SLICE(""), "cannot read \"input\": xz compression is not supported");
    assert_fails(SLICE("PK\3\4..."), NULL, SLICE(""), "cannot read \"input\": zip compression is not supported");
    assert_fails(SLICE("\4\x22\x4D\x18."), NULL, SLICE(""), "cannot read \"input\": lz4 compression is not supported");
}

static void encodings_are_marked_or_named(UNUSED void **state) {
    assert_reads(SLICE("\xFF\xFEh\0\xE9\0\x3D\xD8\x42\xDE"), NULL, SLICE("hé🙂"));
    assert_reads(gzipped(SLICE("\xFE\xFF\0h\0\xE9\xD8\x3D\xDE\x42")), "utf-16", SLICE("hé🙂"));
    assert_reads(SLICE("\xFF\xFE\0\0h\0\0\0"), NULL, SLICE("h"));
    assert_reads(SLICE("h\0\xE9\0"), "UTF_16", SLICE("hé"));
    assert_reads(SLICE("caf\xE9"), "latin-1", SLICE("café"));
    assert_reads(SLICE("\x80"), "windows_1252", SLICE("€"));
    assert_reads(SLICE("\x93\xFA\x96\x7B"), "shift_jis", SLICE("日本"));
    assert_reads(SLICE("Viet"), "cp1258", SLICE("Viet"));
    assert_fails(SLICE("ab\x81z"), "cp1252", SLICE("ab"), "text is not valid cp1252 (byte 0x81) in \"input\"");
    assert_fails(SLICE("\xFF\xFEh\0i"), NULL, SLICE("h"), "UTF-16LE text is cut off inside a character in \"input\"");
    assert_fails(SLICE("a"), "klingon", SLICE(""), "unknown encoding \"klingon\"");
    assert_fails(SLICE("a"), "ascii//IGNORE", SLICE(""), "unknown encoding \"ascii//IGNORE\"");
}

static void sizes_are_pinned(UNUSED void **state) {
    write_file("log", SLICE("one\n"));
    const io_entry *entry = list("log").entries;
    write_file("log", SLICE("one\ntwo\n"));
    slice text;
    assert_int_equal(read_entry(entry, NULL, KIB, &text), FLETCH_OK);
    assert_text(text, SLICE("one\n"));
    write_file("log", SLICE("o"));
    assert_int_equal(read_entry(entry, NULL, KIB, &text), FLETCH_IO);
    assert_string_equal(err.message, "cannot read \"log\": it has shrunk from 4 bytes while being read");
}

static void a_spooled_pipe_can_be_read_again(UNUSED void **state) {
    slice stored = gzipped(SLICE("one\n")), text;
    mkfifo("pipe", 0600);
    pthread_t writer;
    pthread_create(&writer, NULL, drip, &stored);
    io_entry *entry = list("pipe").entries;
    assert_int_equal(io_spool(&env, entry, &mem, &err), FLETCH_OK);
    pthread_join(writer, NULL);
    assert_int_equal(entry->size_bytes, stored.size);
    for (int pass = 0; pass < 2; pass++) {
        assert_int_equal(read_entry(entry, NULL, KIB, &text), FLETCH_OK);
        assert_text(text, SLICE("one\n"));
    }
}

static void *cancel_soon(UNUSED void *nothing) {
    usleep(30000);
    env.is_cancelled = true;
    return NULL;
}

static void waiting_for_a_pipe_can_be_cancelled(UNUSED void **state) {
    mkfifo("pipe", 0600);
    io_entry *entry = list("pipe").entries;
    pthread_t canceller;
    pthread_create(&canceller, NULL, cancel_soon, NULL);
    assert_int_equal(io_spool(&env, entry, &mem, &err), FLETCH_CANCELLED);
    pthread_join(canceller, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        INPUT_TEST(plain_text_loses_only_its_mark),   INPUT_TEST(gzip_has_members_headers_and_padding),
        INPUT_TEST(zstd_has_frames_and_long_windows), INPUT_TEST(every_cut_is_an_error_after_good_text),
        INPUT_TEST(damage_never_passes_for_text),     INPUT_TEST(other_compressions_are_refused_by_name),
        INPUT_TEST(encodings_are_marked_or_named),    INPUT_TEST(sizes_are_pinned),
        INPUT_TEST(a_spooled_pipe_can_be_read_again), INPUT_TEST(waiting_for_a_pipe_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
