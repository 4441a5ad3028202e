/* Reading the options of a table function. Each fails with a message that names the option. */
#pragma once

#include "scan/source.h"

/* Every format that reads rows from files accepts these, and leaves them to src/dataset. */
#define PARTITION_OPTIONS                                                                                              \
    "filename hive_partitioning hive_types hive_types_autocast directory_partitions filename_partitions"

/* Fails, with a suggestion, on a positional argument, a repeated option or one that `known` (names separated by
 * spaces) lacks. */
void options_check(builder *b, const source_args *args, const char *function, const char *known);
/* The option that has any of `names`, or NULL. */
const source_option *option_find(const source_args *args, const char *names);

bool option_boolean(builder *b, const source_args *args, const char *names, bool otherwise);
int64_t option_integer(builder *b, const source_args *args, const char *names, int64_t lowest, int64_t otherwise);
/* A NUL-terminated copy, or a slice whose `data` is NULL. */
slice option_text(builder *b, const source_args *args, const char *names);
/* A list of strings, or one string, as copies. */
slice *option_texts(builder *b, const source_option *option, size_t *count);
/* The places in `columns` of those that the option names: one, a list, or all for '*'. */
size_t *option_column_indexes(builder *b, const source_option *option, const type *columns, size_t *count);
/* `{name: 'TYPE', ...}` as a STRUCT, or NULL. */
const type *option_columns(builder *b, const source_args *args, const char *names);

/* With the options copied to `b->mem`, for files that are opened after the binding that gave them has ended. */
source_args options_keep(builder *b, const source_args *args);
