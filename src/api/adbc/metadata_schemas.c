/* Each level has a name of its own: clang-tidy takes time exponential in the depth of an initializer. */
#include "api/adbc/metadata_schemas.h"

#include "api/adbc/arrow_tree.h"

#define NULLABLE ARROW_FLAG_NULLABLE
#define ROWS(...) NESTED("", "+s", 0, __VA_ARGS__)
#define ITEM(...) NESTED("item", "+s", NULLABLE, __VA_ARGS__)
#define LIST(name, flags, item) (&(struct ArrowSchema)NESTED(name, "+l", flags, item))

/* clang-format off */
static struct ArrowSchema map_entry = NESTED("entries", "+s", 0,
    REQUIRED_FIELD("key", "i"),
    LIST("value", NULLABLE, FIELD("item", "i")));
static struct ArrowSchema map = NESTED("int32_to_int32_list_map", "+m", NULLABLE, &map_entry);
static struct ArrowSchema info_value = NESTED("info_value", "+ud:0,1,2,3,4,5", NULLABLE,
    FIELD("string_value", "u"),
    FIELD("bool_value", "b"),
    FIELD("int64_value", "l"),
    FIELD("int32_bitmask", "i"),
    LIST("string_list", NULLABLE, FIELD("item", "u")),
    &map);
const struct ArrowSchema adbc_info_schema = ROWS(REQUIRED_FIELD("info_name", "I"), &info_value);

const struct ArrowSchema adbc_table_types_schema = ROWS(REQUIRED_FIELD("table_type", "u"));

static struct ArrowSchema column = ITEM(
    REQUIRED_FIELD("column_name", "u"),
    FIELD("ordinal_position", "i"),
    FIELD("remarks", "u"),
    FIELD("xdbc_data_type", "s"),
    FIELD("xdbc_type_name", "u"),
    FIELD("xdbc_column_size", "i"),
    FIELD("xdbc_decimal_digits", "s"),
    FIELD("xdbc_num_prec_radix", "s"),
    FIELD("xdbc_nullable", "s"),
    FIELD("xdbc_column_def", "u"),
    FIELD("xdbc_sql_data_type", "s"),
    FIELD("xdbc_datetime_sub", "s"),
    FIELD("xdbc_char_octet_length", "i"),
    FIELD("xdbc_is_nullable", "u"),
    FIELD("xdbc_scope_catalog", "u"),
    FIELD("xdbc_scope_schema", "u"),
    FIELD("xdbc_scope_table", "u"),
    FIELD("xdbc_is_autoincrement", "b"),
    FIELD("xdbc_is_generatedcolumn", "b"));
static struct ArrowSchema usage = ITEM(
    FIELD("fk_catalog", "u"),
    FIELD("fk_db_schema", "u"),
    REQUIRED_FIELD("fk_table", "u"),
    REQUIRED_FIELD("fk_column_name", "u"));
static struct ArrowSchema constraint = ITEM(
    FIELD("constraint_name", "u"),
    REQUIRED_FIELD("constraint_type", "u"),
    LIST("constraint_column_names", 0, FIELD("item", "u")),
    LIST("constraint_column_usage", NULLABLE, &usage));
static struct ArrowSchema table = ITEM(
    REQUIRED_FIELD("table_name", "u"),
    REQUIRED_FIELD("table_type", "u"),
    LIST("table_columns", NULLABLE, &column),
    LIST("table_constraints", NULLABLE, &constraint));
static struct ArrowSchema schema_of_tables = ITEM(
    FIELD("db_schema_name", "u"),
    LIST("db_schema_tables", NULLABLE, &table));
const struct ArrowSchema adbc_objects_schema = ROWS(
    FIELD("catalog_name", "u"),
    LIST("catalog_db_schemas", NULLABLE, &schema_of_tables));

static struct ArrowSchema statistic_value = NESTED("statistic_value", "+ud:0,1,2,3", 0,
    FIELD("int64", "l"),
    FIELD("uint64", "L"),
    FIELD("float64", "g"),
    FIELD("binary", "z"));
static struct ArrowSchema statistic = ITEM(
    REQUIRED_FIELD("table_name", "u"),
    FIELD("column_name", "u"),
    REQUIRED_FIELD("statistic_key", "s"),
    &statistic_value,
    REQUIRED_FIELD("statistic_is_approximate", "b"));
static struct ArrowSchema schema_of_statistics = ITEM(
    FIELD("db_schema_name", "u"),
    LIST("db_schema_statistics", 0, &statistic));
const struct ArrowSchema adbc_statistics_schema = ROWS(
    FIELD("catalog_name", "u"),
    LIST("catalog_db_schemas", 0, &schema_of_statistics));

const struct ArrowSchema adbc_statistic_names_schema = ROWS(
    REQUIRED_FIELD("statistic_name", "u"),
    REQUIRED_FIELD("statistic_key", "s"));
/* clang-format on */
