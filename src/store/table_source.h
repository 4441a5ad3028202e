/* A version of a table as a source. */
#pragma once

#include "scan/source.h"
#include "store/table.h"

/* The caller holds `t` for as long as `b->mem` lasts. The row id is a hidden column. */
source *table_source(builder *b, const table *t);
/* "rowid", with underscores after it if a column has that name. */
slice table_row_id_name(builder *b, const definition *d);
