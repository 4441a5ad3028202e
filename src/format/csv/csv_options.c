#include "format/csv/csv_options.h"

#include "scan/options.h"

static const char known_options[] =
    "delim sep delimiter quote escape comment header skip columns names column_names types dtypes column_types "
    "all_varchar nullstr allow_quoted_nulls decimal_separator thousands dateformat date_format timestampformat "
    "timestamp_format encoding null_padding ignore_errors normalize_names auto_detect " PARTITION_OPTIONS " "
    /* Accepted so that queries carry over. None of these could change an answer here. */
    "new_line union_by_name sample_size files_to_sniff compression parallel buffer_size max_line_size "
    "maximum_line_size strict_mode";

char csv_character_option(builder *b, const source_args *args, const char *name) {
    slice text = option_text(b, args, name);
    if (!text.data) return 0;
    if (text.size == 0) return CSV_NO_BYTE;
    if (text.size > 1 || text.data[0] == 0 || csv_is_line_end(text.data[0]))
        bld_fail(b, "the option \"%s\" must be one ASCII character, not \"%s\"", name, EXCERPT(text));
    return text.data[0];
}

static csv_dialect read_dialect(builder *b, const source_args *args) {
    csv_dialect dialect = {option_text(b, args, "delim sep delimiter")};
    dialect.quote = csv_character_option(b, args, "quote");
    dialect.escape = csv_character_option(b, args, "escape");
    dialect.comment = csv_character_option(b, args, "comment");
    if (!dialect.comment) dialect.comment = CSV_NO_BYTE;
    if (slice_equal(dialect.separator, SLICE("\\t"))) dialect.separator = SLICE("\t");
    if (dialect.separator.data && dialect.separator.size == 0) dialect.separator = CSV_NO_SEPARATOR;
    for (size_t i = 0; dialect.separator.data && i < dialect.separator.size; i++) {
        char c = dialect.separator.data[i];
        if (csv_is_line_end(c) || c == dialect.quote || c == dialect.comment)
            bld_fail(b, "the separator \"%s\" must not hold a line end, the quote or the comment character",
                     EXCERPT(dialect.separator));
    }
    if (dialect.comment != CSV_NO_BYTE && dialect.comment == (dialect.quote ? dialect.quote : '"'))
        bld_fail(b, "the options \"quote\" and \"comment\" must differ");
    return dialect;
}

static const time_pattern *pattern_option(builder *b, const source_args *args, const char *names) {
    slice text = option_text(b, args, names);
    const time_pattern *pattern = NULL;
    if (text.size && !slice_is(text, "auto") && !time_pattern_compile(text, b->mem, &pattern, b->err)) bld_raise(b);
    return pattern;
}

static csv_notation read_notation(builder *b, const source_args *args) {
    char decimal = csv_character_option(b, args, "decimal_separator"),
         thousands = csv_character_option(b, args, "thousands");
    if (decimal && decimal != '.' && decimal != ',') bld_fail(b, "the option \"decimal_separator\" must be '.' or ','");
    if (thousands && (thousands == decimal || ascii_is_digit(thousands)))
        bld_fail(b, "the option \"thousands\" must not be a digit or the decimal separator");
    if (!decimal && thousands == '.') decimal = ',';
    if (!decimal && thousands == ',') decimal = '.';
    return (csv_notation){decimal, thousands, pattern_option(b, args, "dateformat date_format"),
                          pattern_option(b, args, "timestampformat timestamp_format")};
}

static void read_types(builder *b, const source_args *args, csv_options *out) {
    static const char names[] = "types dtypes column_types";
    const source_option *option = option_find(args, names);
    if (!option) return;
    if (option->value->type->id == TYPE_STRUCT) {
        const type *record = option_columns(b, args, names);
        out->types = record->fields;
        out->type_count = record->field_count;
        return;
    }
    const slice *texts = option_texts(b, option, &out->type_count);
    field *types = BLD_NEW(b, field, out->type_count);
    for (size_t i = 0; i < out->type_count; i++) types[i].type = args->parse_type(b, texts[i]);
    out->types = types;
}

csv_options csv_read_options(builder *b, const source_args *args) {
    options_check(b, args, "read_csv", known_options);
    csv_options options = {.dialect = read_dialect(b, args)};
    options.notation = read_notation(b, args);
    if (option_find(args, "header"))
        options.header = option_boolean(b, args, "header", true) ? HEADER_PRESENT : HEADER_ABSENT;
    options.skipped_lines = option_integer(b, args, "skip", 0, -1);
    options.detects = option_boolean(b, args, "auto_detect", true);
    options.is_all_text = option_boolean(b, args, "all_varchar", false);
    options.pads_short_rows = option_boolean(b, args, "null_padding", false);
    options.skips_faults = option_boolean(b, args, "ignore_errors", false);
    options.normalizes_names = option_boolean(b, args, "normalize_names", false);
    options.allows_quoted_nulls = option_boolean(b, args, "allow_quoted_nulls", true);
    options.encoding = option_text(b, args, "encoding").data;

    options.columns = option_columns(b, args, "columns");
    read_types(b, args, &options);
    const source_option *names = option_find(args, "names column_names"), *null_texts = option_find(args, "nullstr");
    if (names) options.names = option_texts(b, names, &options.name_count);
    if (null_texts) options.null_texts = option_texts(b, null_texts, &options.null_text_count);
    if (options.columns && (names || options.types))
        bld_fail(b, "the option \"columns\" cannot be given together with \"names\" or \"types\"");
    if (!options.detects && !options.columns)
        bld_fail_hint(b, "list them, as in columns = {id: 'BIGINT', name: 'VARCHAR'}",
                      "read_csv needs to be told the columns when auto_detect is false");
    return options;
}
