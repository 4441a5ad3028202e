/* Reaching into a VARIANT by the rules for fields of data, and telling its kind. */
#include "base/json_text.h"
#include "function/cast.h"
#include "function/json/json.h"
#include "function/json/path.h"
#include "function/nested/struct.h"

/* The key spelled exactly so, or else the only spelling that differs just by case. */
static bool find_field(slice object, slice name, buf *scratch, slice *out) {
    slice spelling = {0};
    bool is_ambiguous = false;
    for (variant_members each = variant_members_of(object); variant_next_member(&each);) {
        slice key = variant_escaped_text(each.key);
        if (!json_string_equals(key, name, true)) continue;
        bool is_exact = json_string_equals(key, name, false);
        if (is_exact || !spelling.size) *out = each.value;
        if (is_exact) return true;
        is_ambiguous |= spelling.size && variant_compare(spelling, each.key, scratch) != 0;
        spelling = each.key;
    }
    return spelling.size && !is_ambiguous;
}

/* Tries the first key alone, then joined with those after it. Each value is visited at most once, since only one way
 * of joining leads to it; and each call goes one level down, so the depth of the variant bounds the recursion. */
static bool find_value(slice value, const json_step *step, const json_step *end, buf *scratch, slice *out) {
    for (; step < end && step->kind == STEP_INDEX; step++)
        if (!json_step_follow(step, &value)) return false;
    if (step == end) {
        *out = value;
        return variant_kind_of(value) != VARIANT_NULL;
    }
    if (variant_kind_of(value) != VARIANT_OBJECT) return false;
    for (const json_step *last = step; last < end && last->kind == STEP_KEY; last++) {
        slice member;
        if (find_field(value, slice_between(step->key.data, slice_end(last->key)), scratch, &member) &&
            find_value(member, last + 1, end, scratch, out))
            return true;
    }
    return false;
}

/* The keys are copied next to each other with dots between, so that any run of them is a slice too. */
static fletch_status read_steps(const fn_call *call, uint32_t row, json_step *steps) {
    size_t size = 0;
    for (size_t i = 1; i < call->arg_count; i++)
        if (call->args[i].type->id == TYPE_VARCHAR) size += vec_text(&call->args[i], row).size + 1;
    char *keys = arena_alloc(call->mem, size + 1);
    if (!keys) return err_nomem(call->err);
    for (size_t i = 1; i < call->arg_count; i++) {
        if (call->args[i].type->id == TYPE_VARCHAR) {
            slice key = vec_text(&call->args[i], row);
            steps[i - 1] = (json_step){STEP_KEY, {keys, key.size}};
            keys = mempcpy(keys, key.data, key.size);
            *keys++ = '.';
            continue;
        }
        int64_t index = VEC_AT(&call->args[i], int64_t, row);
        bool counts_from_one = call->expr->type->id == TYPE_VARIANT;
        if (counts_from_one && index >= 0) index = index ? index - 1 : INT64_MAX;
        steps[i - 1] = (json_step){STEP_INDEX, .index = index};
    }
    return FLETCH_OK;
}

static fletch_status extract(const fn_call *call, vec *out) {
    json_path path = {ARENA_NEW(call->mem, json_step, call->arg_count - 1), call->arg_count - 1};
    if (!path.steps) return err_nomem(call->err);
    bool is_json = out->type->id == TYPE_JSON, steps_vary = false, has_steps = false;
    for (size_t i = 1; i < call->arg_count; i++) steps_vary |= call->args[i].form != VEC_CONSTANT;
    FOR_EACH_VALID (out, row) {
        if (steps_vary || !has_steps) TRY(read_steps(call, row, path.steps));
        has_steps = true;
        slice value = json_document_at(&call->args[0], row);
        if (is_json && json_path_follow(&path, &value))
            TRY(json_store(call, value, out, row));
        else if (!is_json && find_value(value, path.steps, path.steps + path.count, &call->eval->text, &value))
            VEC_DATA(out, str)[row] = str_of(value);
        else
            vec_set_null(out, row);
    }
    return buf_status(&call->eval->text, call->err);
}

/* The field that the one key spells, of a struct that was cast to VARIANT; or NULL. */
static expr *field_before_cast(builder *b, const expr *call) {
    expr *record = call->args[0], *key = call->args[1];
    if (record->type->id == TYPE_VARIANT && expr_is_call_of(record, "cast")) record = record->args[0];
    if (call->arg_count != 2 || record->type->id != TYPE_STRUCT || type_is_tuple(record->type) ||
        !expr_is_constant(key) || expr_is_null(key) || key->type->id != TYPE_VARCHAR)
        return NULL;
    ptrdiff_t index = type_find_field(record->type, vec_text(&key->value, 0));
    if (index < 0 || !slice_equal(record->type->fields[index].name, vec_text(&key->value, 0))) return NULL;
    /* JSON's null would have to become NULL. */
    return record->type->fields[index].type->id == TYPE_JSON ? NULL : expr_struct_field(b, record, (size_t)index);
}

static expr *bind_extract(builder *b, expr *call) {
    expr *member = field_before_cast(b, call);
    if (member) return expr_cast(b, member, type_of(TYPE_VARIANT), CAST_EXPLICIT);
    call->type = type_of(call->args[0]->type->id == TYPE_JSON ? TYPE_JSON : TYPE_VARIANT);
    call->args[0] = expr_cast(b, call->args[0], call->type, CAST_EXPLICIT);
    for (size_t i = 1; i < call->arg_count; i++) {
        type_id wanted = type_is_integer(call->args[i]->type) ? TYPE_BIGINT : TYPE_VARCHAR;
        call->args[i] = expr_coerce(b, call->args[i], type_of(wanted));
    }
    return call;
}

static const char *number_kind_name(slice number) {
    bool is_integer;
    json_scan_number(number.data, slice_end(number), &is_integer);
    if (!is_integer) return "DOUBLE";
    variant_number value;
    if (!variant_get_number(number, &value) || !value.is_integer) return "BIGNUM";
    return value.integer == (int64_t)value.integer ? "INT64" : "INT128";
}

static void append_decimal_kind(slice text, buf *out) {
    const char *point = memchr(text.data, '.', text.size);
    size_t digit_count = text.size - (text.data[0] == '-') - (point != NULL);
    buf_format(out, "DECIMAL(%zu, %zu)", digit_count, point ? (size_t)(slice_end(text) - point - 1) : 0);
}

static void append_object_kind(slice object, buf *out) {
    buf_append_text(out, "OBJECT(");
    const char *separator = "";
    for (variant_members each = variant_members_of(object); variant_next_member(&each); separator = ", ") {
        buf_append_text(out, separator);
        variant_append_text(each.key, out);
    }
    buf_append_char(out, ')');
}

static void append_kind(slice value, buf *out) {
    static const char *const names[] = {
        [VARIANT_NULL] = "VARIANT_NULL",
        [VARIANT_STRING] = "VARCHAR",
        [VARIANT_FLOAT] = "FLOAT",
        [VARIANT_DATE] = "DATE",
        [VARIANT_TIME] = "TIME_MICROS",
        [VARIANT_TIMESTAMP] = "TIMESTAMP_MICROS",
        [VARIANT_TIMESTAMPTZ] = "TIMESTAMP_MICROS_TZ",
        [VARIANT_TIMESTAMP_NS] = "TIMESTAMP_NANOS",
        [VARIANT_TIMESTAMPTZ_NS] = "TIMESTAMP_NANOS_TZ",
        [VARIANT_INTERVAL] = "INTERVAL",
        [VARIANT_BINARY] = "BLOB",
        [VARIANT_UUID] = "UUID",
    };
    switch (variant_kind_of(value)) {
    case VARIANT_BOOLEAN: buf_append_text(out, variant_is_true(value) ? "BOOL_TRUE" : "BOOL_FALSE"); break;
    case VARIANT_NUMBER: buf_append_text(out, number_kind_name(value)); break;
    case VARIANT_DECIMAL: append_decimal_kind(variant_escaped_text(value), out); break;
    case VARIANT_LIST: buf_format(out, "ARRAY(%zu)", variant_member_count(value)); break;
    case VARIANT_OBJECT: append_object_kind(value, out); break;
    default: buf_append_text(out, names[variant_kind_of(value)]);
    }
}

static fletch_status name_kinds(const fn_call *call, vec *out) {
    const vec *values = &call->args[0];
    for (uint32_t row = 0; row < call->row_count; row++) {
        append_kind(vec_is_null(values, row) ? SLICE("null") : vec_text(values, row), &call->eval->text);
        TRY(fn_take_text(call, out, row));
    }
    return FLETCH_OK;
}

static expr *bind_typeof(builder *b, expr *call) {
    call->args[0] = expr_cast(b, call->args[0], type_of(TYPE_VARIANT), CAST_EXPLICIT);
    return call;
}

static const fn_def functions[] = {
    {"variant_extract",
     {TYPE_ANY, TYPE_ANY},
     TYPE_ANY,
     extract,
     .bind = bind_extract,
     .flags = FN_VARIADIC,
     .usage = "variant_extract(variant, step, ...)",
     .about = "The value that keys and indexes (from 1, or negative from the end) lead to, or NULL; also written "
              "`v.a.b`, `v['a']` and `v[1]`.",
     .example = "variant_extract({'a': [10, 20]}::VARIANT, 'a', 2)",
     .example_result = "20"},
    {"variant_typeof",
     {TYPE_ANY},
     TYPE_VARCHAR,
     name_kinds,
     .bind = bind_typeof,
     .flags = FN_HANDLES_NULLS,
     .usage = "variant_typeof(variant)",
     .about = "The kind of a value, such as INT64, DOUBLE, VARCHAR, BOOL_TRUE, DATE, ARRAY(2) or OBJECT(a, b).",
     .example = "variant_typeof([1, 2]::VARIANT)",
     .example_result = "ARRAY(2)"},
};

const fn_family variant_functions = {"Variants", functions, COUNT_OF(functions)};
