/* The search kernels of every instruction set against memmem, on strings that touch unreadable pages. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <unistd.h>

#include "function/text/search.h"
#include "function/text/text.h"

#define ROW_COUNT 300
#define MAX_TEXT_BYTES 700

static size_t random_below(size_t limit) {
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(state >> 33) % limit;
}

/* A row lies at the start of the page, at its end, or anywhere. A NULL one points at the unreadable page. */
static void fill_rows(slice page, vec *strings) {
    for (uint32_t row = 0; row < ROW_COUNT; row++) {
        size_t size = random_below(row % 2 ? MAX_TEXT_BYTES : 80), last = page.size - size;
        size_t start = row % 3 == 0 ? 0 : row % 3 == 1 ? last : random_below(last);
        str *value = &VEC_DATA(strings, str)[row];
        *value = str_of((slice){page.data + start, size});
        bitmap_set(strings->validity, row);
        if (random_below(10)) continue;
        bitmap_clear(strings->validity, row);
        value->pointer = slice_end(page);
    }
}

static void check_kernels(const search_kernel_table *kernels, const vec *strings, slice wanted) {
    needle prepared = needle_of(wanted);
    uint8_t found[ROW_COUNT];
    int64_t lengths[ROW_COUNT];
    kernels->contains_each(&prepared, strings, ROW_COUNT, found);
    kernels->length_each(strings, ROW_COUNT, lengths);
    for (uint32_t row = 0; row < ROW_COUNT; row++) {
        if (vec_is_null(strings, row)) {
            assert_int_equal(found[row], 0);
            continue;
        }
        slice text = vec_text(strings, row);
        const char *expected = memmem(text.data, text.size, wanted.data, wanted.size);
        assert_ptr_equal(kernels->find(&prepared, text), expected);
        assert_int_equal(found[row], expected != NULL);
        assert_int_equal(lengths[row], text_length(text));
    }
}

static void kernels_agree_with_memmem(UNUSED void **state) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    char *page = pages + page_bytes;
    assert_int_equal(mprotect(page, page_bytes, PROT_READ | PROT_WRITE), 0);
    str values[ROW_COUNT];
    uint64_t validity[(ROW_COUNT + 63) / 64] = {0};
    vec strings = {.has_nulls = true, .count = ROW_COUNT, .data = values, .validity = validity};
    for (size_t round = 0; round < 300; round++) {
        /* From varied text to text that is nearly all one byte, where most places are candidates. */
        static const char others[] = {'b', 'c', '\0', (char)0xA9, (char)0xC3};
        size_t rarity = (size_t)1 << round % 7, size = random_below(round % 4 ? 16 : 150);
        for (size_t i = 0; i < page_bytes; i++)
            page[i] = (char)(random_below(rarity) ? 'a' : others[random_below(sizeof others)]);
        fill_rows((slice){page, page_bytes}, &strings);
        slice wanted = {page + (round % 5 ? random_below(page_bytes - size) : page_bytes - size), size};
        for (int level = CPU_PORTABLE; level <= (int)cpu_best_level(); level++)
            check_kernels(SIMD_AT(search_kernels, level), &strings, wanted);
    }
    assert_int_equal(munmap(pages, 3 * page_bytes), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_agree_with_memmem)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
