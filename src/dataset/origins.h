/* What Arrow says of a column (`type.origin`), when the column lies in many files. */
#pragma once

#include "vector/type.h"

/* At every depth. False if the types themselves differ. */
bool origins_equal(const type *a, const type *b);
/* Whether a file that lacks the column is in keeping with its origin. */
bool origin_allows_null(const type *t);
/* Whether two files' columns come with the same metadata about the whole table. */
bool table_metadata_equal(const type *a, const type *b);
/* The type for a column that has this one, origins and all, in each of many files. */
const type *origins_for_many_files(builder *b, const type *t, bool keeps_table_metadata);
