/* The columns that files have by their paths alone: partitions, and the file's name. */
#pragma once

#include "scan/source.h"

typedef struct {
    slice name;
    vec texts, values; /* Flat, with a slot for each file: as the paths spell them, and at the column's type. */
    bool is_filename;
} partition_key;

typedef LIST_OF(partition_key) partition_keys;

partition_keys partition_keys_of(builder *b, const source_args *args);
