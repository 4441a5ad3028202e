/* Binders of min(value, n) and max(value, n), and of arg_min and arg_max with an n, which give lists. */
#pragma once

#include "function/aggregate.h"

void top_bind_lowest(builder *b, agg_call *call);
void top_bind_highest(builder *b, agg_call *call);
/* These skip no row, and also take calls with no n. */
void top_bind_lowest_nulls_last(builder *b, agg_call *call);
void top_bind_highest_nulls_last(builder *b, agg_call *call);
