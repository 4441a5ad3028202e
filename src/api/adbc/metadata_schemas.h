/* The schemas that ADBC prescribes for metadata. */
#pragma once

#include "fletch.h"

extern const struct ArrowSchema adbc_info_schema, adbc_table_types_schema, adbc_objects_schema, adbc_statistics_schema,
    adbc_statistic_names_schema;
