/* Importing arrays of the C data interface, whose buffers have offsets and no padding. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "vector/arrow/half_float.h"
#include "vector/arrow/import.h"
#include "vector/value_text.h"

typedef struct ArrowSchema schema;
typedef struct ArrowArray array;

typedef struct {
    const schema *node;
    const array *values;
    arrow_rows rows;
    buf *shown;
} example;

static void show_rows(builder *b, void *context) {
    const example *e = context;
    const arrow_field *f = &arrow_tree_of(b, e->node)->root;
    arrow_importer im = {b->mem, bld_buf(b), b->err};
    arrow_array sized;
    vec v;
    bld_check(b, arrow_array_of(&im, f, e->values, &sized));
    bld_check(b, arrow_import(&im, f, &sized, e->rows, &v));
    for (uint32_t row = 0; row < e->rows.count; row++) {
        if (row) buf_append_char(e->shown, '|');
        value_append_text(&v, row, e->shown);
    }
    buf_append_char(e->shown, '\0');
    bld_check(b, buf_status(e->shown, b->err));
}

/* `expected` is the rows, or the error. Each allocation fails in turn first. */
static void check(const schema *node, const array *values, arrow_rows rows, const char *expected) {
    fletch_status status = FLETCH_NOMEM;
    for (uint64_t nth = 1; status == FLETCH_NOMEM; nth++) {
        arena mem = {mem_budget_new()};
        buf shown = {mem.budget};
        fletch_error err;
        mem_fail_allocation(mem.budget, nth);
        status = bld_run(&mem, NULL, show_rows, &(example){node, values, rows, &shown}, &err);
        if (status != FLETCH_NOMEM) assert_string_equal(status == FLETCH_OK ? shown.data : err.message, expected);
        buf_release(&shown);
        arena_release(&mem);
        assert_int_equal(mem_used_bytes(mem.budget), 0);
        mem_budget_close(mem.budget);
    }
}

static const uint8_t all_but_the_fourth[] = {0xF7, 0x03};
static const int16_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
static const int32_t offsets[] = {0, 1, 3, 17};
static const char letters[17] = "abcdefghijklmnopq";

static schema number_type = {"s", "n"}, text_type = {"u", "t"};
static array number_array = {8, -1, 2, 2, .buffers = (const void *[]){all_but_the_fourth, numbers}};
static array text_array = {2, 0, 1, 3, .buffers = (const void *[]){NULL, offsets, letters}};

static void offsets_add_up(UNUSED void **state) {
    check(&number_type, &number_array, (arrow_rows){0, 8, 8}, "2|NULL|4|5|6|7|8|9");
    check(&number_type, &number_array, (arrow_rows){1, 7, 3, (uint32_t[]){0, 2, 6}}, "NULL|5|9");
    check(&text_type, &text_array, (arrow_rows){0, 2, 2}, "bc|defghijklmnopq");
    array flags = {7, 0, 3, 2, .buffers = (const void *[]){NULL, all_but_the_fourth}};
    check(&(schema){"b"}, &flags, (arrow_rows){0, 7, 7}, "false|true|true|true|true|true|true");
}

static void children_have_their_own_offsets(UNUSED void **state) {
    schema record_type = {"+s", .n_children = 1, .children = (schema *[]){&number_type}};
    array records = {3, 1, 1, 1, 1, (const void *[]){all_but_the_fourth}, (array *[]){&number_array}};
    check(&record_type, &records, (arrow_rows){0, 3, 3}, "{'n': NULL}|{'n': 4}|NULL");
    schema pair_type = {"+w:2", .n_children = 1, .children = (schema *[]){&number_type}};
    array pairs = {2, 0, 2, 1, 1, (const void *[]){NULL}, (array *[]){&number_array}};
    check(&pair_type, &pairs, (arrow_rows){0, 2, 2}, "[6, 7]|[8, 9]");
    pairs.offset = 3;
    check(&pair_type, &pairs, (arrow_rows){0, 2, 2}, "damaged Arrow data: a list reaches past its elements");
}

static void dictionaries_are_looked_up(UNUSED void **state) {
    schema coded_type = {"s", .dictionary = &text_type};
    array codes = {4, 1, 0, 2, .buffers = (const void *[]){all_but_the_fourth, numbers}, .dictionary = &text_array};
    check(&coded_type, &codes, (arrow_rows){0, 4, 3, (uint32_t[]){0, 1, 3}}, "bc|defghijklmnopq|NULL");
    check(&coded_type, &codes, (arrow_rows){0, 4, 4}, "damaged Arrow data: a code lies outside its dictionary");
}

static void every_half_float_comes_back(UNUSED void **state) {
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        uint16_t back;
        assert_true(half_from_float(half_to_float((uint16_t)bits), &back));
        assert_int_equal(back, bits);
    }
    assert_true(half_to_float(0xC100) == -2.5F && half_to_float(1) == 0x1p-24F);
    assert_false(half_from_float(0.1F, &(uint16_t){0}));
    assert_false(half_from_float(65536.0F, &(uint16_t){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offsets_add_up),
        cmocka_unit_test(children_have_their_own_offsets),
        cmocka_unit_test(dictionaries_are_looked_up),
        cmocka_unit_test(every_half_float_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
