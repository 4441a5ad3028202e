#pragma once

#include "function/aggregate.h"

/* approx_count_distinct, for an argument of any type. */
extern const agg_class distinct_sketch_class;
