/* Encodings here are worked out from the specification. */
#include "base/binary_text.h"
#include "base/json_text.h"
#include "format/parquet/variant_read.h"
#include "format/parquet/variant_write.h"
#include "value_fixture.h"
#include "vector/variant.h"

#define NO_KEYS "010000"
#define KEYS_A_B "01020001026162"

static arena mem;
static fletch_error err;

static int open_arena(UNUSED void **state) {
    mem = (arena){scratch.budget};
    return 0;
}

static int close_arena(UNUSED void **state) {
    arena_release(&mem);
    return 0;
}

/* Vectors of one row. */

static vec column_of(type_id id, slice bytes) {
    vec v;
    assert_int_equal(vec_alloc(type_of(id), 1, &mem, &v, &err), FLETCH_OK);
    if (bytes.data)
        assert_int_equal(vec_set_text(&v, 0, bytes, &mem, &err), FLETCH_OK);
    else
        vec_set_null(&v, 0);
    return v;
}

/* From hexadecimal digits, or NULL. */
static vec blob(const char *hex) {
    if (!hex) return column_of(TYPE_BLOB, (slice){0});
    char *bytes = arena_copy(&mem, slice_of(hex));
    return column_of(TYPE_BLOB, slice_between(bytes, parse_hex(slice_of(hex), bytes)));
}

static vec text(const char *value) { return column_of(TYPE_VARCHAR, value ? slice_of(value) : (slice){0}); }

static vec record(size_t count, const char *const *names, const vec *columns) {
    field *fields = ARENA_NEW(&mem, field, count);
    vec *children = ARENA_NEW(&mem, vec, count);
    for (size_t i = 0; i < count; i++) {
        fields[i] = (field){slice_of(names[i]), columns[i].type};
        children[i] = columns[i];
    }
    type *t = ARENA_NEW(&mem, type, 1);
    *t = (type){TYPE_STRUCT, LAYOUT_STRUCT, .fields = fields, .field_count = count};
    return (vec){t, .count = 1, .validity = ARENA_NEW(&mem, uint64_t, 1), .children = children};
}

static const char *const group_names[] = {"metadata", "value", "typed_value"};

static vec unshredded(vec metadata, vec value) { return record(2, group_names, (vec[]){metadata, value}); }
static vec shredded(const char *value, vec typed) {
    return record(3, group_names, (vec[]){blob(KEYS_A_B), blob(value), typed});
}

/* An object shredded into the one field `name`, as text. */
static vec object_of(const char *name, const char *value, const char *typed) {
    vec group = record(2, group_names + 1, (vec[]){blob(value), text(typed)});
    return record(1, &name, &group);
}

static void expect_read(vec group, const char *expected) {
    vec out;
    if (pq_variant_read(&group, &mem, &out, &err) != FLETCH_OK) fail_msg("%s", err.message);
    assert_int_equal(vec_is_null(&out, 0), expected == NULL);
    if (expected) expect_text(vec_text(&out, 0), expected);
}

static void expect_error(fletch_status status, const char *part) {
    assert_int_equal(status, FLETCH_DATA);
    if (!strstr(err.message, part)) fail_msg("\"%s\" lacks \"%s\"", err.message, part);
}

static void expect_read_error(vec group, const char *part) {
    expect_error(pq_variant_read(&group, &mem, &group, &err), part);
}

static fletch_status write_one(slice variant, vec *group) {
    vec variants = column_of(TYPE_VARIANT, variant), metadata, value;
    TRY(pq_variant_write(&variants, 1, &mem, &metadata, &value, &err));
    *group = unshredded(metadata, value);
    return FLETCH_OK;
}

static vec written(slice variant) {
    vec group = {0};
    if (write_one(variant, &group) != FLETCH_OK) fail_msg("%s", err.message);
    return group;
}

static const struct {
    const char *variant, *metadata, *value;
} encodings[] = {
    {"true", NO_KEYS, "04"},
    {"false", NO_KEYS, "08"},
    {"-128", NO_KEYS, "0c80"},
    {"128", NO_KEYS, "108000"},
    {"-32769", NO_KEYS, "14ff7fffff"},
    {"9223372036854775807", NO_KEYS, "18ffffffffffffff7f"},
    {"1.5", NO_KEYS, "1c000000000000f83f"},
    {"-0.0", NO_KEYS, "1c0000000000000080"},
    {"Infinity", NO_KEYS, "1c000000000000f07f"},
    {"\x10\"-1.50\"", NO_KEYS, "20026affffff"},
    {"\x10\"429496729.6\"", NO_KEYS, "24010000000001000000"},
    {"\x10\"18446744073709551616\"", NO_KEYS, "280000000000000000000100000000000000"},
    {"\x11\"1.5\"", NO_KEYS, "380000c03f"},
    {"\x11\"-inf\"", NO_KEYS, "38000080ff"},
    {"\x12\"1969-12-31\"", NO_KEYS, "2cffffffff"},
    {"\x12\"infinity\"", NO_KEYS, "2cffffff7f"},
    {"\x13\"00:00:00.000001\"", NO_KEYS, "440100000000000000"},
    {"\x14\"1970-01-01 00:00:00.000001\"", NO_KEYS, "340100000000000000"},
    {"\x15\"1970-01-01 00:00:00.000001+00\"", NO_KEYS, "300100000000000000"},
    {"\x16\"1969-12-31 23:59:59.999999999\"", NO_KEYS, "4cffffffffffffffff"},
    {"\x1a\"1970-01-01 00:00:00.000000001+00\"", NO_KEYS, "480100000000000000"},
    {"\x18\"a\\\\xFF\"", NO_KEYS, "3c0200000061ff"},
    {"\x19\"f24f9b64-81fa-49d1-b74e-8c09a6e31c56\"", NO_KEYS, "50f24f9b6481fa49d1b74e8c09a6e31c56"},
    {"\"a\\n\"", NO_KEYS, "09610a"},
    {"[]", NO_KEYS, "030000"},
    {"{}", NO_KEYS, "020000"},
    {"[null,1]", NO_KEYS, "0302000103000c01"},
    {"{\"a\":true,\"b\":{\"a\":null}}", KEYS_A_B, "0202000100010704020100000100"},
};

static void keeps_every_kind(UNUSED void **state) {
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        vec expected = unshredded(blob(encodings[i].metadata), blob(encodings[i].value));
        expect_read(expected, encodings[i].variant);
        vec group = written(slice_of(encodings[i].variant));
        for (size_t column = 0; column < 2; column++)
            if (!slice_equal(vec_text(&group.children[column], 0), vec_text(&expected.children[column], 0)))
                fail_msg("%s has another %s", encodings[i].variant, group_names[column]);
    }
}

static void reads_what_other_writers_choose(UNUSED void **state) {
    expect_read(unshredded(blob("0100"), blob("00")), NULL);
    expect_read(unshredded(blob(NO_KEYS), blob("400100000078")), "\"x\"");
    /* Wide counts, ids and offsets; then values out of order; then keys out of order. */
    expect_read(unshredded(blob("c101000000000000000100000061"), blob("5a01000000000000000001000004")), "{\"a\":true}");
    expect_read(unshredded(blob(KEYS_A_B), blob("020200010100020408")), "{\"a\":false,\"b\":true}");
    expect_read(unshredded(blob(KEYS_A_B), blob("020201000001020408")), "{\"a\":false,\"b\":true}");
}

static void writes_numbers_exactly_or_not_at_all(UNUSED void **state) {
    expect_read(written(SLICE("0.30000000000000004")), "0.30000000000000004");
    expect_read(written(SLICE("1.0000000000000000000000E300")), "1e+300");
    expect_read(written(SLICE("0.10000000000000000001")), "\x10\"0.10000000000000000001\"");
    expect_read(written(SLICE("9007199254740993.0")), "\x10\"9007199254740993\"");
    expect_read(written(SLICE("-99999999999999999999999999999999999999")),
                "\x10\"-99999999999999999999999999999999999999\"");
    static const char *const refused[] = {"100000000000000000000000000000000000000",
                                          "1e999",
                                          "1e-999",
                                          "3e-324",
                                          "1.00000000000000000000000000000000000001",
                                          "\x17\"1 day\"",
                                          "\x13\"00:00:00.000000001\""};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        expect_error(write_one(slice_of(refused[i]), &(vec){0}), "no type of");
}

static void writes_objects_of_any_size(UNUSED void **state) {
    expect_read(written(SLICE("{ \"b\" : 1, \"\\u0061\": [ ], \"b\": 2, \"\": 3, \"a\": 4 }")),
                "{\"\":3,\"a\":[],\"b\":1}");
    static const size_t counts[] = {255, 256, 257, 70000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        buf_clear(&scratch);
        for (size_t key = 0; key < counts[i]; key++)
            buf_format(&scratch, "%c\"%05zu\":[\"%0*d\"]", key ? ',' : '{', key, (int)key % 70, 1);
        buf_append_char(&scratch, '}');
        expect_read(written(buf_slice(&scratch)), arena_copy(&mem, buf_slice(&scratch)));
    }
}

static void gives_each_row_its_own_keys(UNUSED void **state) {
    static const char *const rows[] = {"{\"x\":1,\"y\":2}", NULL, "{\"y\":3}", "{\"y\":4}", "5", "{\"z\":{\"x\":6}}"};
    vec variants, metadata, value, back;
    assert_int_equal(vec_alloc(type_of(TYPE_VARIANT), COUNT_OF(rows), &mem, &variants, &err), FLETCH_OK);
    for (uint32_t row = 0; row < COUNT_OF(rows); row++)
        VEC_DATA(&variants, str)[row] = str_of(slice_of(rows[row] ? rows[row] : ""));
    vec_set_null(&variants, 1);
    assert_int_equal(pq_variant_write(&variants, COUNT_OF(rows), &mem, &metadata, &value, &err), FLETCH_OK);
    assert_true(vec_is_null(&metadata, 1) && vec_is_null(&value, 1));
    assert_true(slice_equal(vec_text(&metadata, 3), SLICE("\1\1\0\1y")));
    vec group = {unshredded(metadata, value).type,    VEC_FLAT, true, COUNT_OF(rows), .validity = value.validity,
                 .children = (vec[]){metadata, value}};
    assert_int_equal(pq_variant_read(&group, &mem, &back, &err), FLETCH_OK);
    assert_true(vec_is_null(&back, 1));
    FOR_EACH_VALID (&variants, row) expect_text(vec_text(&back, row), rows[row]);
}

static void merges_shredded_fields(UNUSED void **state) {
    expect_read(shredded(NULL, text("x")), "\"x\"");
    expect_read(shredded("04", text(NULL)), "true");
    expect_read(shredded(NULL, text(NULL)), NULL);
    expect_read(shredded(NULL, object_of("a", NULL, NULL)), "{}");
    expect_read(shredded(NULL, object_of("a", "00", NULL)), "{\"a\":null}");
    expect_read(shredded("020101000104", object_of("a", "0c07", NULL)), "{\"a\":7,\"b\":true}");
    expect_read(shredded("020100000104", object_of("b", NULL, "x")), "{\"a\":true,\"b\":\"x\"}");
}

static void refuses_invalid_shreddings(UNUSED void **state) {
    expect_read_error(shredded("04", text("x")), "both value and typed_value");
    expect_read_error(shredded(NULL, object_of("a", "04", "x")), "both value and typed_value");
    expect_read_error(shredded("020100000104", object_of("a", NULL, "x")), "key \"a\" is in value too");
    expect_read_error(shredded("020100000104", object_of("a", NULL, NULL)), "key \"a\" is in value too");
    expect_read_error(shredded("04", object_of("a", NULL, NULL)), "and value is not");
    vec missing = object_of("a", NULL, NULL);
    vec_set_null(&missing, 0);
    expect_read_error(shredded("020000", missing), "typed_value is NULL for an object");
    expect_read_error(shredded("04", column_of(TYPE_UINTEGER, (slice){0})), "typed_value is UINTEGER");
    expect_read_error(shredded(NULL, record(1, (const char *[]){"a"}, (vec[]){text("x")})), "neither value nor");
}

static void refuses_damage(UNUSED void **state) {
    static const char *const faults[][3] = {
        {"020000", "04", "unknown version 2"},
        {"", "04", "metadata is missing"},
        {"010200", "04", "metadata is cut off"},
        {"0101000261", "020100000104", "outside its metadata"},
        {NO_KEYS, "020100000104", "not in its metadata"},
        {"01020001026161", "020200010001020408", "key \"a\" twice"},
        {"01010001ff", "020100000104", "not UTF-8"},
        {NO_KEYS, "05ff", "not UTF-8"},
        {NO_KEYS, "54", "unknown type 21"},
        {NO_KEYS, "202701000000", "more than 38 digits"},
        {NO_KEYS, "2800ffffffffffffffffffffffffffffff7f", "more than 38 digits"},
        {NO_KEYS, "44ffffffffffffffff", "time of -1 microseconds"},
        {NO_KEYS, "13ffffffff00", "cut off"},
        {NO_KEYS, "0301010104", "outside its list"},
        {NO_KEYS, "030200000104", "values overlap"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        expect_read_error(unshredded(blob(faults[i][0]), blob(faults[i][1])), faults[i][2]);
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        for (size_t digits = 0; encodings[i].value[digits]; digits += 2)
            expect_read_error(
                unshredded(blob(encodings[i].metadata), blob(arena_copy(&mem, (slice){encodings[i].value, digits}))),
                "cut off");
}

static void bounds_depth(UNUSED void **state) {
    buf_clear(&scratch);
    buf_append_repeated(&scratch, '[', JSON_MAX_DEPTH + 1);
    buf_append_repeated(&scratch, ']', JSON_MAX_DEPTH + 1);
    expect_error(write_one(buf_slice(&scratch), &(vec){0}), "nested more than");
    slice deepest = {scratch.data + 1, scratch.size - 2};
    vec group = written(deepest);
    expect_read(group, arena_copy(&mem, deepest));
    slice inner = vec_text(&group.children[1], 0);
    buf_clear(&scratch);
    buf_append_slice(&scratch, SLICE("\7\1\0\0"));
    buf_append(&scratch, &inner.size, 2);
    buf_append_slice(&scratch, inner);
    expect_read_error(unshredded(group.children[0], column_of(TYPE_BLOB, buf_slice(&scratch))), "nested more than");
}

static slice every_kind(void) {
    buf_clear(&scratch);
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        buf_format(&scratch, "%c\"k%02zu\":[%s]", i ? ',' : '{', i, encodings[i].variant);
    buf_append_char(&scratch, '}');
    return slice_of(arena_copy(&mem, buf_slice(&scratch)));
}

static void reads_damage_as_an_error_or_as_well_formed_text(UNUSED void **state) {
    vec group = written(every_kind());
    for (int round = 0; round < 20000; round++) {
        slice stored = vec_text(&group.children[round % 8 != 0], 0);
        char *byte = (char *)stored.data + random_below(stored.size), kept = *byte;
        *byte = (char)random_bits();
        vec out;
        fletch_status status = pq_variant_read(&group, &mem, &out, &err);
        *byte = kept;
        assert_true(status == FLETCH_OK || status == FLETCH_DATA);
        if (status != FLETCH_OK || vec_is_null(&out, 0)) continue;
        buf_clear(&scratch);
        variant_append_json(vec_text(&out, 0), &scratch);
        const char *end = scratch.data + scratch.size, *fault;
        assert_ptr_equal(json_check_value(scratch.data, end, &fault), end);
    }
}

static void reports_each_failed_allocation(UNUSED void **state) {
    vec variants = column_of(TYPE_VARIANT, every_kind()), group = written(SLICE("1")), back;
    fletch_status status = FLETCH_NOMEM;
    for (uint64_t nth = 1; status == FLETCH_NOMEM; nth++) {
        arena own = {scratch.budget};
        mem_fail_allocation(scratch.budget, nth);
        status = pq_variant_write(&variants, 1, &own, &group.children[0], &group.children[1], &err);
        if (status == FLETCH_OK) status = pq_variant_read(&group, &own, &back, &err);
        if (status == FLETCH_OK) assert_true(slice_equal(vec_text(&back, 0), vec_text(&variants, 0)));
        arena_release(&own);
    }
    mem_fail_allocation(scratch.budget, 0);
    assert_int_equal(status, FLETCH_OK);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_arena, close_arena)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(keeps_every_kind),
                                       TEST(reads_what_other_writers_choose),
                                       TEST(writes_numbers_exactly_or_not_at_all),
                                       TEST(writes_objects_of_any_size),
                                       TEST(gives_each_row_its_own_keys),
                                       TEST(merges_shredded_fields),
                                       TEST(refuses_invalid_shreddings),
                                       TEST(refuses_damage),
                                       TEST(bounds_depth),
                                       TEST(reads_damage_as_an_error_or_as_well_formed_text),
                                       TEST(reports_each_failed_allocation)};
    return cmocka_run_group_tests(tests, open_scratch, close_scratch);
}
