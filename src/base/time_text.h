/* Dates, times and intervals to and from text. The parsers take the whole text, with no outer spaces, or fail. */
#pragma once

#include "base/time_zone.h"

/* Room for whatever a `format_*` function here writes. */
#define TIME_TEXT_BYTES 96

/* A point in time as it was written. */
typedef struct {
    int64_t days;           /* Since 1970, before the offset is applied; ±DATE_INFINITY for the infinities. */
    int64_t nanos;          /* Since midnight. */
    int32_t offset_seconds; /* East of UTC. */
    bool has_time, has_offset;
    bool has_lost_digits; /* The fraction had nonzero digits past the ninth. */
} moment;

/* Year first, as ISO 8601, RFC 3339 and DuckDB write it: 2026-01-02 or 2026/1/2; then, after a T or a space, what
 * parse_clock takes. Also "infinity", "-infinity", "epoch" and a "(BC)" after the date. The year has at least four
 * digits, since 10/11/12 could be read three ways. */
bool parse_moment(slice text, moment *out);
/* H:MM[:SS[.fraction or ,fraction]][ AM or PM], then Z, UTC, GMT or an offset (+01, +0100, +01:00), after a space or
 * not. Fills all of `out` but `days`. */
bool parse_clock(slice text, moment *out);
/* +01, +0100, +01:00 or +01:00:00, as seconds east of UTC. */
bool parse_offset(slice text, int32_t *out);
ALWAYS_INLINE bool moment_is_infinite(const moment *m) { return m->days == DATE_INFINITY || m->days == -DATE_INFINITY; }
/* Since 1970, before the offset is applied. */
ALWAYS_INLINE int64_t moment_seconds(const moment *m) { return m->days * SECONDS_PER_DAY + m->nanos / 1000000000; }
/* Makes the offset lead to UTC, for a moment that has none and is meant in `zone`; or, if it is not `for_instant`, to
 * what the zone's clocks show, for one that has. */
ALWAYS_INLINE void moment_place_in_zone(moment *m, const time_zone *zone, bool for_instant) {
    if (LIKELY(!zone) || for_instant == m->has_offset || moment_is_infinite(m)) return;
    if (for_instant)
        m->offset_seconds = zone_offset_of_local(zone, moment_seconds(m));
    else
        m->offset_seconds -= zone_offset_at(zone, moment_seconds(m) - m->offset_seconds);
}
/* The UTC instant in units of which a second has `per_second`; finer digits are cut off. False on overflow. */
bool moment_to_timestamp(const moment *m, int64_t per_second, int64_t *out);
/* DuckDB's spellings: '1 day 2 hours', '3 months ago', '01:30:00', and ISO 8601's P1DT2H. */
bool parse_interval(slice text, interval *out);

/* These write as DuckDB does, and return the end of what they wrote, with no NUL. They may scribble past it,
 * within TIME_TEXT_BYTES. */
char *format_date(char *out, int32_t days);
char *format_time(char *out, int64_t micros);
char *format_time_ns(char *out, int64_t nanos);
/* `separator` goes between date and time. The fraction has no trailing zeros; there is no offset. */
char *format_timestamp(char *out, int64_t value, int64_t per_second, char separator);
/* +01, +05:30 or -04:56:02. */
char *format_offset(char *out, int32_t seconds);
char *format_interval(char *out, interval value);
/* As ISO 8601 writes a duration: P1Y2M3DT4H5M6.7S. Each negative part has its own sign. */
char *format_iso_interval(char *out, interval value);
