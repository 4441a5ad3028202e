/* Adds the columns that come from paths to any source that reads files, one part for each file. */
#pragma once

#include "dataset/partition_keys.h"

/* `inner` itself if there are no keys. */
source *partitions_wrap(builder *b, source *inner, partition_keys keys);
