/* The toy format: a record ends in an LF outside quotes, a ! outside quotes is malformed, and the state is the parity
 * of the # signs so far. Its guess minds neither quotes nor the text before its look-behind, so it is often wrong. */
#include "scan/text_chunks.h"

#include "input_fixture.h"

#define MAX_MORSELS 40000

typedef struct {
    text_cursor *cursor;
    text_cut cut;
    const char *malformed;
    size_t indexed_bytes;
    arena mem;
} toy_reader;

static uint64_t parity(uint64_t state, slice text) {
    for (size_t i = 0; i < text.size; i++) state ^= text.data[i] == '#';
    return state;
}

static bool toy_guess_cut(UNUSED void *reader, UNUSED uint32_t file, slice before, text_cut *out) {
    const char *feed = memrchr(before.data, '\n', before.size);
    if (feed) *out = (text_cut){(size_t)(feed + 1 - before.data), parity(0, slice_between(before.data, feed))};
    return feed != NULL;
}

static fletch_status toy_index(void *context, const text_window *window, text_cut *out, UNUSED fletch_error *error) {
    toy_reader *reader = context;
    slice text = window->text;
    (void)*(const volatile char *)(slice_end(text) + PADDING_BYTES - 1);
    reader->malformed = NULL;
    reader->indexed_bytes += text.size;
    size_t used = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < text.size && !reader->malformed; i++) {
        is_quoted ^= text.data[i] == '"';
        if (!is_quoted && text.data[i] == '\n') used = i + 1;
        if (!is_quoted && text.data[i] == '!') reader->malformed = text.data + i;
    }
    if (window->is_last && !reader->malformed) used = text.size;
    *out = reader->cut = (text_cut){used, parity(window->state, (slice){text.data, used}), reader->malformed != NULL};
    return FLETCH_OK;
}

static const text_format toy_format = {toy_guess_cut, toy_index};

typedef struct {
    morsel_id id;
    slice records;
    uint64_t offset, state;
    const char *message; /* Of its error, or NULL. */
} seen_morsel;

/* The latest pass. */
static struct {
    toy_reader readers[MAX_THREADS];
    seen_morsel morsels[MAX_MORSELS];
    atomic_size_t morsel_count;
    size_t indexed_bytes;
} pass;

static fletch_status take_morsel(UNUSED void *context, unsigned worker, bool *is_done, fletch_error *error) {
    toy_reader *reader = &pass.readers[worker];
    morsel_id id;
    claim_outcome outcome;
    fletch_status status = text_claim(reader->cursor, UINT32_MAX, &id, &outcome, error);
    *is_done = outcome != CLAIM_GRANTED;
    if (*is_done || status == FLETCH_NOMEM) return status;
    seen_morsel *seen = &pass.morsels[pass.morsel_count++];
    *seen = (seen_morsel){id, SLICE("")};
    if (status == FLETCH_OK) {
        const text_window *window = text_cursor_window(reader->cursor);
        slice records = {window->text.data, reader->cut.used_bytes};
        *seen = (seen_morsel){id, {arena_copy(&reader->mem, records), records.size}, window->offset, window->state};
        if (!reader->malformed) return FLETCH_OK;
        err_fill(error, FLETCH_DATA, "malformed");
        text_cursor_locate(reader->cursor, reader->malformed, error);
    }
    seen->message = arena_copy(&reader->mem, slice_of(error->message));
    return FLETCH_OK;
}

static int compare_morsels(const void *a, const void *b) {
    morsel_id x = ((const seen_morsel *)a)->id, y = ((const seen_morsel *)b)->id;
    return x.part != y.part ? (x.part > y.part) - (x.part < y.part) : (x.index > y.index) - (x.index < y.index);
}

static fletch_status open_and_read(const text_files *input, arena *pass_mem) {
    text_chunks *chunks;
    TRY(text_chunks_open(&env, input, &toy_format, pass_mem, &chunks, &err));
    for (toy_reader *reader = pass.readers; reader < pass.readers + env.settings.thread_count; reader++)
        TRY(text_cursor_open(chunks, reader, pass_mem, &reader->cursor, &err));
    return pool_repeat(&env, MAX_THREADS, take_morsel, NULL, &err);
}

/* Reads all files, going on after one fails. What the readers keep is outside the budget that is under test. */
static fletch_status run_pass(const text_files *input) {
    mem_budget *own_budget = mem_budget_new();
    for (size_t i = 0; i < MAX_THREADS; i++) {
        arena_release(&pass.readers[i].mem);
        pass.readers[i] = (toy_reader){.mem = {own_budget}};
        arena_alloc(&pass.readers[i].mem, 1);
    }
    mem_budget_close(own_budget);
    pass.morsel_count = pass.indexed_bytes = 0;
    arena pass_mem = {env.budget};
    fletch_status status = open_and_read(input, &pass_mem);
    arena_release(&pass_mem);
    for (size_t i = 0; i < MAX_THREADS; i++) pass.indexed_bytes += pass.readers[i].indexed_bytes;
    qsort(pass.morsels, pass.morsel_count, sizeof(seen_morsel), compare_morsels);
    return status;
}

typedef struct {
    slice records;
    const char *message;
} expected_file;

static void assert_pass(const text_files *input, const expected_file *expected) {
    assert_int_equal(run_pass(input), FLETCH_OK);
    const seen_morsel *seen = pass.morsels;
    for (uint32_t part = 0; part < input->files.count; part++, seen++) {
        slice rest = expected[part].records;
        uint64_t state = 0;
        for (uint32_t index = 0;; index++, seen++) {
            assert_true(seen < pass.morsels + pass.morsel_count && seen->id.part == part && seen->id.index == index);
            assert_true(slice_starts_with(rest, seen->records));
            assert_true(seen->message ||
                        (seen->offset == expected[part].records.size - rest.size && seen->state == state));
            rest = slice_after(rest, seen->records.size);
            state = parity(state, seen->records);
            if (seen->id.is_last) break;
            assert_null(seen->message);
        }
        assert_string_equal(seen->message ? seen->message : "", expected[part].message ? expected[part].message : "");
        assert_int_equal(rest.size, 0);
    }
    assert_ptr_equal(seen, pass.morsels + pass.morsel_count);
}

/* With every chunk size up to 20 and then a spread of them, on one, three and many threads, read and mapped. */
static void assert_every_way(const text_files *input, const expected_file *expected) {
    static const unsigned thread_counts[] = {1, 3, MAX_THREADS};
    size_t run_count = 0;
    for (size_t size = 1; size < 8 * KIB; size = size < 20 ? size + 1 : size * 2) {
        for (size_t i = 0; i < COUNT_OF(thread_counts); i++) {
            env.settings = (settings){thread_counts[i], .chunk_bytes = size, .maps_files = run_count++ % 2};
            assert_pass(input, expected);
        }
    }
}

static slice random_records(uint64_t seed, size_t count) {
    static const char *const pieces[] = {"a", "word ", "#", "\"q\n!\n\"", "\"\n\"", "0123456789012345678901234567"};
    const char *text = "";
    while (count--) {
        for (uint32_t left = next_random(&seed, 5); left > 0; left--)
            text = arena_format(&mem, "%s%s", text, pieces[next_random(&seed, COUNT_OF(pieces))]);
        text = arena_format(&mem, "%s\n", text);
    }
    return slice_of(text);
}

static slice repeated(slice piece, size_t count) {
    char *text = arena_alloc(&mem, piece.size * count);
    for (size_t i = 0; i < count; i++) memcpy(text + i * piece.size, piece.data, piece.size);
    return (slice){text, piece.size * count};
}

static slice as_utf16(slice ascii) {
    char *text = ARENA_NEW(&mem, char, 2 * ascii.size);
    for (size_t i = 0; i < ascii.size; i++) text[2 * i] = ascii.data[i];
    return concat(SLICE("\xFF\xFE"), (slice){text, 2 * ascii.size});
}

enum { FORM_COUNT = 5 };

/* Files "0" to "4" hold the same text, each stored in its own way. */
static text_files write_forms(slice text) {
    write_file("0", text);
    write_file("1", gzipped(text));
    write_file("2", concat(SLICE("\xEF\xBB\xBF"), text));
    write_file("3", zstd_compressed(text));
    write_file("4", as_utf16(text));
    return (text_files){list("?")};
}

/* `message` is NULL, or has a %d for the file's name. */
static const expected_file *expect_forms(slice records, const char *message) {
    expected_file *expected = ARENA_NEW(&mem, expected_file, FORM_COUNT);
    for (int i = 0; i < FORM_COUNT; i++)
        expected[i] = (expected_file){records, message ? arena_format(&mem, message, i) : NULL};
    return expected;
}

static void chunks_add_up_to_the_text(UNUSED void **state) {
    slice long_record = concat(concat(SLICE("\""), repeated(SLICE("long\n"), 130)), SLICE("\"\n"));
    slice texts[] = {SLICE(""), SLICE("x"), concat(concat(random_records(1, 20), long_record), SLICE("#\nno end"))};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        text_files input = write_forms(texts[i]);
        assert_every_way(&input, expect_forms(texts[i], NULL));
        assert_int_equal(env.work_done, env.work_total);
    }
}

static void a_mapped_file_may_end_with_its_page(UNUSED void **state) {
    slice text = repeated(SLICE("fifteen letters\n"), 20 * MIB / 16);
    write_file("input", text);
    env.settings = (settings){3, .chunk_bytes = 256 * KIB, .maps_files = true};
    assert_pass(&(text_files){list("input")}, &(expected_file){text});
    assert_int_equal(env.work_done, text.size);
}

static void a_malformed_record_ends_its_file_and_has_a_line(UNUSED void **state) {
    slice good = repeated(SLICE("a\r\n\"b\nc\"\rd\n"), 30);
    text_files input = write_forms(concat(good, concat(SLICE("x\ry!\n"), good)));
    assert_every_way(&input, expect_forms(good, "malformed in \"%d\", line 122"));
}

static void a_decoding_error_follows_the_records_before_it(UNUSED void **state) {
    slice good = concat(repeated(SLICE("x"), 70), SLICE("\r\nb\n")), stored = gzipped(concat(good, SLICE("c")));
    write_file("a.gz", (slice){stored.data, stored.size - 1});
    write_file("b.txt", concat(as_utf16(good), SLICE("\0\xDC")));
    write_file("c.xz", SLICE("\xFD\x37zXZ\0"));
    write_file("d.txt", good);
    text_files input = {list("*")};
    unlink("d.txt");
    const expected_file expected[] = {
        {good, "gzip data is cut off in \"a.gz\", line 3"},
        {good, "text is not valid UTF-16LE (byte 0x00) in \"b.txt\", line 3"},
        {SLICE(""), "cannot read \"c.xz\": xz compression is not supported"},
        {SLICE(""), "cannot open \"d.txt\": no such file or directory"},
    };
    assert_every_way(&input, expected);
}

static void a_shrunk_file_is_an_error(UNUSED void **state) {
    slice text = repeated(SLICE("123456789\n"), 1000);
    write_file("log", text);
    text_files input = {list("log")};
    text.size = 500;
    write_file("log", text);
    env.settings = (settings){4, .chunk_bytes = 100, .maps_files = true};
    assert_pass(&input, &(expected_file){text, "cannot read \"log\": it has shrunk from 10000 bytes while being read"});
}

static void a_long_record_takes_linear_time_up_to_a_limit(UNUSED void **state) {
    slice text = concat(SLICE("first\n"), concat(repeated(SLICE("x"), 200 * KIB), SLICE("\nlast\n")));
    text_files input = write_forms(text);
    for (unsigned thread_count = 1; thread_count <= 4; thread_count += 3) {
        env.settings = (settings){thread_count, .chunk_bytes = 500};
        input.max_record_bytes = 0;
        assert_pass(&input, expect_forms(text, NULL));
        assert_in_range(pass.indexed_bytes, FORM_COUNT * text.size, 4 * FORM_COUNT * text.size);
        input.max_record_bytes = 100000;
        assert_pass(&input, expect_forms(SLICE("first\n"), "record is longer than 100000 bytes in \"%d\", line 2"));
    }
}

static void small_files_cost_no_memory_each(UNUSED void **state) {
    enum { FILE_COUNT = 300 };
    expected_file expected[FILE_COUNT];
    for (size_t i = 0; i < FILE_COUNT; i++) {
        expected[i] = (expected_file){random_records(i, i % 4)};
        write_file(arena_format(&mem, "%03zu", i), expected[i].records);
    }
    text_files input = {list("*")};
    env.settings = (settings){4, .chunk_bytes = 256 * KIB};
    mem_fail_allocation(env.budget, 30);
    assert_pass(&input, expected);
    assert_int_equal(pass.morsel_count, FILE_COUNT);
}

static void any_allocation_may_fail(UNUSED void **state) {
    slice text = concat(random_records(2, 30), repeated(SLICE("x"), 2 * KIB));
    text_files input = write_forms(text);
    env.settings = (settings){3, .chunk_bytes = 100};
    size_t used_bytes = mem_used_bytes(env.budget), failure_count = 0;
    for (uint64_t nth = 1; nth < 80; nth++) {
        mem_fail_allocation(env.budget, nth);
        fletch_status status = run_pass(&input);
        assert_true(status == FLETCH_OK || status == FLETCH_NOMEM);
        assert_int_equal(mem_used_bytes(env.budget), used_bytes);
        failure_count += status == FLETCH_NOMEM;
    }
    assert_true(failure_count > 10);
}

static void open_one_cursor(const char *path, toy_reader *reader) {
    text_chunks *chunks;
    assert_int_equal(text_chunks_open(&env, &(text_files){list(path)}, &toy_format, &mem, &chunks, &err), FLETCH_OK);
    assert_int_equal(text_cursor_open(chunks, reader, &mem, &reader->cursor, &err), FLETCH_OK);
}

static claim_outcome claim(toy_reader *reader, uint32_t last_part, morsel_id *id) {
    claim_outcome outcome;
    assert_int_equal(text_claim(reader->cursor, last_part, id, &outcome, &err), FLETCH_OK);
    return outcome;
}

static void later_parts_can_be_held_back(UNUSED void **state) {
    write_file("a", SLICE("1\n"));
    write_file("b", SLICE("2\n"));
    env.settings.chunk_bytes = KIB;
    toy_reader reader = {0};
    open_one_cursor("*", &reader);
    morsel_id id;
    assert_int_equal(claim(&reader, 0, &id), CLAIM_GRANTED);
    assert_int_equal(claim(&reader, 0, &id), CLAIM_REFUSED);
    assert_int_equal(claim(&reader, 1, &id), CLAIM_GRANTED);
    assert_true(id.part == 1 && id.is_last);
    assert_int_equal(claim(&reader, 1, &id), CLAIM_NONE_LEFT);
}

/* The test is its own writer, so a claim that waited for more input would hang. */
static void a_live_pipe_hands_over_what_has_arrived(UNUSED void **state) {
    mkfifo("pipe", 0600);
    int writer = open("pipe", O_RDWR);
    env.settings.chunk_bytes = KIB;
    toy_reader reader = {0};
    open_one_cursor("pipe", &reader);
    static const char *const steps[][2] = {
        {"\n", "\n"}, {"a long start", ""}, {"\nb", "a long start\n"}, {"\n", "b\n"}};
    morsel_id id;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_int_equal(write(writer, steps[i][0], strlen(steps[i][0])), strlen(steps[i][0]));
        do assert_int_equal(claim(&reader, 0, &id), CLAIM_GRANTED);
        while (text_cursor_window(reader.cursor)->text.size == 0);
        assert_text((slice){text_cursor_window(reader.cursor)->text.data, reader.cut.used_bytes},
                    slice_of(steps[i][1]));
        assert_false(id.is_last);
    }
    close(writer);
    assert_int_equal(claim(&reader, 0, &id), CLAIM_GRANTED);
    assert_true(id.is_last);
}

static void *feed_pipe(void *text) {
    int fd = open("pipe", O_WRONLY);
    slice rest = *(slice *)text;
    for (ssize_t size; rest.size && (size = write(fd, rest.data, MIN(rest.size, 37))) > 0;)
        rest = slice_after(rest, (size_t)size);
    close(fd);
    return NULL;
}

static void several_workers_can_share_a_pipe(UNUSED void **state) {
    slice text = random_records(3, 200);
    mkfifo("pipe", 0600);
    env.settings = (settings){4, .chunk_bytes = 16};
    pthread_t writer;
    pthread_create(&writer, NULL, feed_pipe, &text);
    assert_pass(&(text_files){list("pipe")}, &(expected_file){text});
    pthread_join(writer, NULL);
}

static void pieces_are_read_for_sampling(UNUSED void **state) {
    text_files input = write_forms(SLICE("one\ntwo\n"));
    buf piece = {env.budget};
    bool is_last;
    for (size_t file = 0; file < FORM_COUNT; file++) {
        for (size_t size = 7; size <= 9; size++) {
            assert_int_equal(text_read_piece(&env, &input, file, 0, size, &piece, &is_last, &err), FLETCH_OK);
            assert_text(buf_slice(&piece), (slice){"one\ntwo\n", MIN(size, 8)});
            assert_int_equal(is_last, size >= 8);
        }
        assert_int_equal(text_read_piece(&env, &input, file, 4, 9, &piece, &is_last, &err), FLETCH_OK);
        assert_text(buf_slice(&piece), file == 0 || file == 2 ? SLICE("two\n") : SLICE(""));
    }
    input.files.entries[1].size_bytes--;
    assert_int_equal(text_read_piece(&env, &input, 1, 0, KIB, &piece, &is_last, &err), FLETCH_DATA);
    assert_string_equal(err.message, "gzip data is cut off in \"1\", line 3");
    buf_release(&piece);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        INPUT_TEST(chunks_add_up_to_the_text),
        INPUT_TEST(a_mapped_file_may_end_with_its_page),
        INPUT_TEST(a_malformed_record_ends_its_file_and_has_a_line),
        INPUT_TEST(a_decoding_error_follows_the_records_before_it),
        INPUT_TEST(a_shrunk_file_is_an_error),
        INPUT_TEST(a_long_record_takes_linear_time_up_to_a_limit),
        INPUT_TEST(small_files_cost_no_memory_each),
        INPUT_TEST(any_allocation_may_fail),
        INPUT_TEST(later_parts_can_be_held_back),
        INPUT_TEST(a_live_pipe_hands_over_what_has_arrived),
        INPUT_TEST(several_workers_can_share_a_pipe),
        INPUT_TEST(pieces_are_read_for_sampling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
