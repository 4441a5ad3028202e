/* repeat(value, count) and repeat_row(value, ..., num_rows = count) as tables. */
#include "function/cast.h"
#include "scan/generated.h"
#include "scan/options.h"
#include "vector/value_text.h"

static source *repeated(builder *b, const source_class *class, const source_option *values, field *columns,
                        size_t column_count, int64_t row_count) {
    if (row_count < 0) bld_fail(b, "%s cannot make a negative number of rows", class->names);
    vec *constants = BLD_NEW(b, vec, column_count);
    for (size_t i = 0; i < column_count; i++) {
        constants[i] = expr_constant_at(b, &values[i].value->value, 0)->value;
        columns[i].type = constants[i].type;
    }
    generated_table *table = BLD_NEW(b, generated_table, 1);
    *table =
        (generated_table){{class}, type_struct(b, columns, column_count), (uint64_t)row_count, .values = constants};
    return &table->source;
}

extern const source_class repeat_source, repeat_row_source;

static source *open_repeat(builder *b, const source_args *args) {
    if (args->option_count != 2 || args->options[0].name.size || args->options[1].name.size)
        bld_fail(b, "repeat takes (value, count)");
    buf *name = bld_buf(b);
    value_append_text(&args->options[0].value->value, 0, name);
    bld_check(b, buf_status(name, b->err));
    field *column = BLD_NEW(b, field, 1);
    column->name = name->size ? buf_slice(name) : SLICE("repeat");
    const vec *count =
        expr_require_constant(b, expr_coerce(b, args->options[1].value, type_of(TYPE_BIGINT)), "the count");
    return repeated(b, &repeat_source, args->options, column, 1, VEC_AT(count, int64_t, 0));
}

static source *open_repeat_row(builder *b, const source_args *args) {
    size_t count = 0;
    while (count < args->option_count && !args->options[count].name.size) count++;
    source_args named = {args->options + count, args->option_count - count};
    options_check(b, &named, repeat_row_source.names, "num_rows");
    if (count == 0 || named.option_count == 0) bld_fail(b, "repeat_row takes (value, ..., num_rows = count)");
    field *columns = BLD_NEW(b, field, count);
    for (size_t i = 0; i < count; i++) columns[i].name = bld_format(b, "column%zu", i);
    return repeated(b, &repeat_row_source, args->options, columns, count, option_integer(b, &named, "num_rows", 0, 0));
}

const source_class repeat_source = {"repeat", .open = open_repeat, GENERATED_SCAN};
const source_class repeat_row_source = {"repeat_row", .open = open_repeat_row, GENERATED_SCAN};
