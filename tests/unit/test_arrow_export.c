/* What no query can show of the Arrow export: junk in NULL slots, ownership, sizes past 2 GiB and failed allocations.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "vector/arrow/export.h"

enum { NUMBERS, FLAGS, TEXTS, LISTS, VARIANTS, COLUMN_COUNT };
#define ROW_COUNT 3
#define NULL_ROW 1

typedef struct {
    arena mem;
    mem_budget *export_budget;
    const type *columns;
    const arrow_field *table;
    vec vectors[COLUMN_COUNT];
    batch rows;
    fletch_error err;
} fixture;

static void build_rows(builder *b, void *context) {
    fixture *f = context;
    const type *types[] = {type_of(TYPE_INTEGER), type_of(TYPE_BOOLEAN), type_of(TYPE_VARCHAR),
                           type_list(b, type_of(TYPE_INTEGER)), type_of(TYPE_VARIANT)};
    field *fields = BLD_NEW(b, field, COLUMN_COUNT);
    vec *v = f->vectors;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        fields[i] = (field){bld_format(b, "c%zu", i), types[i]};
        bld_check(b, vec_alloc(types[i], ROW_COUNT, b->mem, &v[i], b->err));
        memset(v[i].data, 0xFF, (size_t)ROW_COUNT * types[i]->width_bytes);
        vec_set_null(&v[i], NULL_ROW);
    }
    bld_check(b, vec_extend(v[LISTS].children, 3, b->mem, b->err));
    for (int32_t i = 0; i < 3; i++) VEC_DATA(v[LISTS].children, int32_t)[i] = 10 * i;
    for (uint32_t row = 0; row < ROW_COUNT; row += 2) {
        VEC_DATA(&v[NUMBERS], int32_t)[row] = 7;
        VEC_DATA(&v[FLAGS], uint8_t)[row] = row == 0;
        VEC_DATA(&v[TEXTS], str)[row] = str_of(row ? SLICE("b") : SLICE("more than twelve"));
        VEC_DATA(&v[LISTS], list_range)[row] = (list_range){row ? 0 : 1, 2};
        VEC_DATA(&v[VARIANTS], str)[row] = str_of(SLICE("[1, 2]"));
    }
    f->columns = type_struct(b, fields, COLUMN_COUNT);
    f->table = &arrow_tree_for_export(b, f->columns, BLD_NEW(b, struct ArrowSchema, 1))->root;
    f->rows = (batch){ROW_COUNT, COLUMN_COUNT, v};
}

static int set_up(void **state) {
    static fixture f;
    f = (fixture){.mem = {mem_budget_new()}, .export_budget = mem_budget_new()};
    *state = &f;
    return (int)bld_run(&f.mem, NULL, build_rows, &f, &f.err);
}

static int tear_down(void **state) {
    fixture *f = *state;
    assert_int_equal(mem_used_bytes(f->export_budget), 0);
    mem_budget_close(f->export_budget);
    arena_release(&f->mem);
    mem_budget_close(f->mem.budget);
    return 0;
}

static fletch_status export_rows(fixture *f, struct ArrowArray *out) {
    size_t size_bytes;
    return arrow_export_batch(f->table, &f->rows, f->export_budget, out, &size_bytes, &f->err);
}

static void assert_buffer(const struct ArrowArray *array, int index, const void *expected, size_t size_bytes) {
    char padded[64] = {0};
    memcpy(padded, expected, size_bytes);
    assert_memory_equal(array->buffers[index], padded, sizeof padded);
}

static void no_junk_leaves_and_nothing_is_borrowed(void **state) {
    fixture *f = *state;
    struct ArrowArray rows;
    assert_int_equal(export_rows(f, &rows), FLETCH_OK);
    arena_release(&f->mem);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        assert_int_equal(rows.children[i]->null_count, 1);
        assert_buffer(rows.children[i], 0, "\5", 1);
    }
    assert_buffer(rows.children[NUMBERS], 1, (int32_t[]){7, 0, 7}, 12);
    assert_buffer(rows.children[FLAGS], 1, "\1", 1);
    assert_buffer(rows.children[TEXTS], 1, (int32_t[]){0, 16, 16, 17}, 16);
    assert_buffer(rows.children[TEXTS], 2, "more than twelveb", 17);
    assert_buffer(rows.children[LISTS], 1, (int32_t[]){0, 2, 2, 4}, 16);
    assert_buffer(rows.children[LISTS]->children[0], 1, (int32_t[]){10, 20, 0, 10}, 16);
    assert_buffer(rows.children[VARIANTS], 2, "[1,2][1,2]", 10);
    rows.release(&rows);
    assert_null(rows.release);
}

static void a_moved_child_outlives_its_parent(void **state) {
    fixture *f = *state;
    struct ArrowArray rows;
    assert_int_equal(export_rows(f, &rows), FLETCH_OK);
    struct ArrowArray lists = *rows.children[LISTS];
    rows.children[LISTS]->release = NULL;
    rows.release(&rows);
    assert_int_not_equal(mem_used_bytes(f->export_budget), 0);
    assert_buffer(lists.children[0], 1, (int32_t[]){10, 20, 0, 10}, 16);
    lists.release(&lists);

    struct ArrowSchema schema;
    assert_int_equal(arrow_export_schema(f->columns, f->export_budget, &schema, &f->err), FLETCH_OK);
    struct ArrowSchema list_type = *schema.children[LISTS];
    schema.children[LISTS]->release = NULL;
    schema.release(&schema);
    assert_string_equal(list_type.name, "c3");
    assert_string_equal(list_type.children[0]->format, "i");
    list_type.release(&list_type);
}

static void too_many_string_bytes_are_an_error(void **state) {
    fixture *f = *state;
    str *texts = f->vectors[TEXTS].data;
    texts[0].size = 1U << 30; /* The bytes are never read. */
    texts[2] = texts[0];
    struct ArrowArray rows;
    assert_int_equal(export_rows(f, &rows), FLETCH_VALUE);
    assert_non_null(strstr(f->err.message, "2 GiB"));
    assert_null(rows.release);
}

static void any_allocation_may_fail(void **state) {
    fixture *f = *state;
    struct ArrowSchema schema = {0};
    struct ArrowArray rows = {0};
    for (uint64_t nth = 1; !rows.release; nth++) {
        assert_int_equal(mem_used_bytes(f->export_budget), 0);
        mem_fail_allocation(f->export_budget, nth);
        fletch_status status = arrow_export_schema(f->columns, f->export_budget, &schema, &f->err);
        if (status == FLETCH_OK) {
            schema.release(&schema);
            status = export_rows(f, &rows);
        }
        assert_int_equal(status, rows.release ? FLETCH_OK : FLETCH_NOMEM);
    }
    rows.release(&rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(no_junk_leaves_and_nothing_is_borrowed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_moved_child_outlives_its_parent, set_up, tear_down),
        cmocka_unit_test_setup_teardown(too_many_string_bytes_are_an_error, set_up, tear_down),
        cmocka_unit_test_setup_teardown(any_allocation_may_fail, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
