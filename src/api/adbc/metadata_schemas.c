#include "api/adbc/metadata_schemas.h"

#include "api/adbc/arrow_tree.h"

#define NULLABLE ARROW_FLAG_NULLABLE
#define ROWS(...) NESTED_FIELD("", "+s", 0, __VA_ARGS__)
#define LIST(name, flags, item) (&(struct ArrowSchema){"+l", name, NULL, flags, 1, (struct ArrowSchema *[]){item}})
#define ITEM(...) NESTED_FIELD("item", "+s", NULLABLE, __VA_ARGS__)

/* clang-format off */
const struct ArrowSchema *const adbc_info_schema = ROWS(
    REQUIRED_FIELD("info_name", "I"),
    NESTED_FIELD("info_value", "+ud:0,1,2,3,4,5", NULLABLE,
        FIELD("string_value", "u"),
        FIELD("bool_value", "b"),
        FIELD("int64_value", "l"),
        FIELD("int32_bitmask", "i"),
        LIST("string_list", NULLABLE, FIELD("item", "u")),
        NESTED_FIELD("int32_to_int32_list_map", "+m", NULLABLE,
            NESTED_FIELD("entries", "+s", 0, REQUIRED_FIELD("key", "i"), LIST("value", NULLABLE, FIELD("item", "i"))))));

const struct ArrowSchema *const adbc_table_types_schema = ROWS(REQUIRED_FIELD("table_type", "u"));

const struct ArrowSchema *const adbc_objects_schema = ROWS(
    FIELD("catalog_name", "u"),
    LIST("catalog_db_schemas", NULLABLE, ITEM(
        FIELD("db_schema_name", "u"),
        LIST("db_schema_tables", NULLABLE, ITEM(
            REQUIRED_FIELD("table_name", "u"),
            REQUIRED_FIELD("table_type", "u"),
            LIST("table_columns", NULLABLE, ITEM(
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
                FIELD("xdbc_is_generatedcolumn", "b"))),
            LIST("table_constraints", NULLABLE, ITEM(
                FIELD("constraint_name", "u"),
                REQUIRED_FIELD("constraint_type", "u"),
                LIST("constraint_column_names", 0, FIELD("item", "u")),
                LIST("constraint_column_usage", NULLABLE, ITEM(
                    FIELD("fk_catalog", "u"),
                    FIELD("fk_db_schema", "u"),
                    REQUIRED_FIELD("fk_table", "u"),
                    REQUIRED_FIELD("fk_column_name", "u"))))))))));

const struct ArrowSchema *const adbc_statistics_schema = ROWS(
    FIELD("catalog_name", "u"),
    LIST("catalog_db_schemas", 0, ITEM(
        FIELD("db_schema_name", "u"),
        LIST("db_schema_statistics", 0, ITEM(
            REQUIRED_FIELD("table_name", "u"),
            FIELD("column_name", "u"),
            REQUIRED_FIELD("statistic_key", "s"),
            NESTED_FIELD("statistic_value", "+ud:0,1,2,3", 0,
                FIELD("int64", "l"), FIELD("uint64", "L"), FIELD("float64", "g"), FIELD("binary", "z")),
            REQUIRED_FIELD("statistic_is_approximate", "b"))))));

const struct ArrowSchema *const adbc_statistic_names_schema = ROWS(
    REQUIRED_FIELD("statistic_name", "u"),
    REQUIRED_FIELD("statistic_key", "s"));
/* clang-format on */
