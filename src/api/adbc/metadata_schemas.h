/* The schemas that ADBC prescribes for metadata. */
#pragma once

#include "fletch.h"

extern const struct ArrowSchema *const adbc_info_schema,
    *const adbc_table_types_schema, *const adbc_objects_schema, *const adbc_statistics_schema,
                                                                    *const adbc_statistic_names_schema;
