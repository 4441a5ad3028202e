/* The patterns of strptime and strftime, such as "%d/%m/%Y %H:%M", with DuckDB's specifiers, and %e and %F.
 * A compiled pattern is read-only, so threads may share it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/time_text.h"

typedef struct time_pattern time_pattern;

/* In English. The days start with Sunday. */
extern const char *const weekday_names[7], *const month_names[12];

/* Fills `err` and returns false for an unknown specifier, or when out of memory. `pattern` is copied. */
bool time_pattern_compile(slice pattern, arena *mem, const time_pattern **out, fletch_error *err);

/* Takes the whole text, outer spaces aside, or fails. What the pattern lacks is as in 1900-01-01 00:00:00. A space
 * stands for one or more. %Z takes a zone's name; or, beside a %z, any word. */
bool time_pattern_parse(const time_pattern *pattern, slice text, moment *out);

/* Whether it has %z or %Z; and %n. */
bool time_pattern_has_zone(const time_pattern *pattern);
bool time_pattern_has_nanos(const time_pattern *pattern);

/* Writes a finite moment in at most time_pattern_max_bytes, and returns the end, with no NUL. */
char *time_pattern_format(const time_pattern *pattern, const moment *m, slice zone_name, char *out);
size_t time_pattern_max_bytes(const time_pattern *pattern);
