/* For the paths that a source has no quicker way to read. */
#pragma once

#include "scan/source.h"

/* Follows what is left of a field's path through `from`, which is flat. */
fletch_status scan_follow_path(const vec *from, const scan_field *rest, arena *mem, vec *out, fletch_error *err);
/* The slots of `lists`, which nothing shares, become their lengths. */
void scan_ranges_to_lengths(vec *lists);
