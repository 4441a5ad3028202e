/* Histograms over given bins. Values that fit none are counted under one more key, if there are any. */
#pragma once

#include "function/aggregate.h"

extern const agg_class bins_class;
void bins_bind_ranges(builder *b, agg_call *call);
void bins_bind_exact(builder *b, agg_call *call);
/* That key: the highest number or time, empty text, an empty list, a struct of NULLs. NULL for other types. */
expr *bins_other_key(builder *b, const type *t);
