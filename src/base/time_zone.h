/* Time zones, from the system's zoneinfo folder (or $TZDIR). A zone is read once, is immutable, and lasts as long as
 * the process, so any thread may use it. Where a zone is optional, NULL stands for UTC. */
#pragma once

#include "base/calendar.h"
#include "base/error.h"
#include "base/mem.h"

#define TIME_ZONE_NAME_BYTES 48
/* The index has an entry for each 97 days, in which a zone seldom changes twice. */
#define TIME_ZONE_INDEX_SHIFT 23

/* Periods, each with one offset in seconds east of UTC, which is less than a day. Times are in seconds since 1970. */
typedef struct time_zone {
    char name[TIME_ZONE_NAME_BYTES];
    int64_t first, end; /* What the index covers. */
    int64_t cycle;      /* After `end`, offsets repeat those of the last so many seconds. */
    const int64_t *ends;
    const int32_t *offsets;
    const uint16_t *index;
} time_zone;

/* Takes a name in any case, such as Europe/Berlin, or a fixed offset: +05:30, UTC-8. Fails with FLETCH_VALUE if there
 * is no such zone. The name is only compared with those in the folder, and never becomes part of a path. */
fletch_status time_zone_find(slice name, const time_zone **out, fletch_error *err);
/* The same for data, where a miss must be cheap. */
bool time_zone_try(slice name, const time_zone **out);
static inline const char *time_zone_name(const time_zone *zone) { return zone ? zone->name : "UTC"; }

/* A nameless zone from a file in the format of RFC 9636, or with one offset. The caller frees it with mem_free. */
fletch_status time_zone_parse(slice file, mem_budget *budget, time_zone **out, fletch_error *err);
fletch_status time_zone_fixed(int32_t offset_seconds, mem_budget *budget, time_zone **out, fletch_error *err);

/* These two are safe on any bits. */

ALWAYS_INLINE int32_t zone_offset_at(const time_zone *zone, int64_t utc_seconds) {
    int64_t at = MAX(utc_seconds, zone->first);
    if (at >= zone->end)
        at = zone->end - zone->cycle + (zone->cycle > 1 ? (int64_t)(((uint64_t)at - zone->end) % zone->cycle) : 0);
    size_t period = zone->index[(at - zone->first) >> TIME_ZONE_INDEX_SHIFT];
    period += at >= zone->ends[period];
    while (UNLIKELY(at >= zone->ends[period])) period++;
    return zone->offsets[period];
}

/* For what a clock in the zone shows. As in DuckDB and PostgreSQL, a time that it shows twice is the later one, and a
 * time that it skips has the offset from before the gap. */
ALWAYS_INLINE int32_t zone_offset_of_local(const time_zone *zone, int64_t local_seconds) {
    int64_t local = MAX(MIN(local_seconds, INT64_MAX / 2), INT64_MIN / 2);
    return zone_offset_at(zone, local - zone_offset_at(zone, local + SECONDS_PER_DAY));
}

/* For timestamps in microseconds. The infinities stay what they are, and so does the day next to each. */

ALWAYS_INLINE int64_t zone_shift(int64_t timestamp, int64_t seconds) {
    bool has_room = timestamp > US_PER_DAY - TIMESTAMP_INFINITY && timestamp < TIMESTAMP_INFINITY - US_PER_DAY;
    return LIKELY(has_room) ? timestamp + seconds * US_PER_SECOND : timestamp;
}
ALWAYS_INLINE int32_t zone_offset_of_timestamp(const time_zone *zone, int64_t utc) {
    return zone ? zone_offset_at(zone, floor_divide(utc, US_PER_SECOND)) : 0;
}
ALWAYS_INLINE int64_t zone_to_local(const time_zone *zone, int64_t utc) {
    return zone ? zone_shift(utc, zone_offset_of_timestamp(zone, utc)) : utc;
}
ALWAYS_INLINE int64_t zone_to_utc(const time_zone *zone, int64_t local) {
    return zone ? zone_shift(local, -zone_offset_of_local(zone, floor_divide(local, US_PER_SECOND))) : local;
}

/* A TIMETZ is a time of day and an offset in one integer, which sorts by the time in UTC and then from east to west. */
#define TIMETZ_OFFSET_BITS 18
ALWAYS_INLINE int64_t timetz_pack(int64_t micros, int32_t offset_seconds) {
    uint64_t utc = (uint64_t)micros + (uint64_t)(US_PER_DAY - offset_seconds * US_PER_SECOND);
    return (int64_t)(utc << TIMETZ_OFFSET_BITS | (uint64_t)(SECONDS_PER_DAY - offset_seconds));
}
ALWAYS_INLINE int32_t timetz_offset(int64_t packed) {
    return SECONDS_PER_DAY - (int32_t)((uint64_t)packed & low_bits(TIMETZ_OFFSET_BITS));
}
ALWAYS_INLINE int64_t timetz_utc_micros(int64_t packed) { return (packed >> TIMETZ_OFFSET_BITS) - US_PER_DAY; }
ALWAYS_INLINE int64_t timetz_micros(int64_t packed) {
    return timetz_utc_micros(packed) + timetz_offset(packed) * US_PER_SECOND;
}
