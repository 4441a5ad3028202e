/* Many files of a format that declares its columns, as one table. README.md tells how. */
#pragma once

#include "scan/file_format.h"

source *dataset_open(builder *b, const file_format *format, const source_args *args);

static inline bool blames_file(fletch_status status) { return status != FLETCH_NOMEM && status != FLETCH_CANCELLED; }
