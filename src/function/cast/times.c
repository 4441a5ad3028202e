/* Conversions among dates, timestamps in every unit, and times of day. The infinities stay what they are. */
#include "function/cast/convert.h"

ALWAYS_INLINE bool is_infinite(int64_t timestamp) {
    return timestamp == TIMESTAMP_INFINITY || timestamp == -TIMESTAMP_INFINITY;
}

ALWAYS_INLINE bool scale_up(int64_t value, int64_t factor, int64_t *out) {
    return !__builtin_mul_overflow(value, factor, out) && *out != INT64_MIN && !is_infinite(*out);
}

bool rescale_timestamp(int64_t value, int64_t from_per_second, int64_t to_per_second, int64_t *out) {
    *out = value;
    if (is_infinite(value)) return true;
    if (to_per_second >= from_per_second) return scale_up(value, to_per_second / from_per_second, out);
    int64_t divisor = from_per_second / to_per_second, rest = value % divisor;
    *out = value / divisor + (2 * rest >= divisor) - (2 * rest <= -divisor);
    return true;
}

static fletch_status dates_to_timestamps(conversion *c, const vec *in, vec *out) {
    int64_t per_day = type_units_per_second(out->type) * SECONDS_PER_DAY;
    FOR_EACH_VALID (in, slot) {
        int32_t days = VEC_DATA(in, int32_t)[slot];
        int64_t *timestamp = &VEC_DATA(out, int64_t)[slot];
        if (UNLIKELY(days == DATE_INFINITY || days == -DATE_INFINITY))
            *timestamp = days < 0 ? -TIMESTAMP_INFINITY : TIMESTAMP_INFINITY;
        else if (UNLIKELY(!scale_up(days, per_day, timestamp)))
            TRY(convert_reject(c, in, slot, out));
    }
    return FLETCH_OK;
}

ALWAYS_INLINE fletch_status timestamps_to_dates(conversion *c, const vec *in, int64_t per_day, vec *out) {
    FOR_EACH_VALID (in, slot) {
        int64_t timestamp = VEC_DATA(in, int64_t)[slot], days = floor_divide(timestamp, per_day);
        VEC_DATA(out, int32_t)[slot] = (int32_t)days;
        if (UNLIKELY(is_infinite(timestamp)))
            VEC_DATA(out, int32_t)[slot] = timestamp < 0 ? -DATE_INFINITY : DATE_INFINITY;
        else if (UNLIKELY(days >= DATE_INFINITY || days <= -DATE_INFINITY))
            TRY(convert_reject(c, in, slot, out));
    }
    return FLETCH_OK;
}

static fletch_status convert_in_one_zone(conversion *c, const vec *in, vec *out) {
    if (in->type->id == TYPE_DATE) return dates_to_timestamps(c, in, out);
    int64_t per_second = type_units_per_second(in->type);
    if (out->type->id == TYPE_DATE) /* The common divisor is spelled out, so that it compiles to a multiplication. */
        return per_second == US_PER_SECOND ? timestamps_to_dates(c, in, US_PER_DAY, out)
                                           : timestamps_to_dates(c, in, per_second * SECONDS_PER_DAY, out);
    bool is_time = type_is_time(out->type) && !type_is_time(in->type);
    int64_t to_per_second = type_units_per_second(out->type);
    /* For a function that takes microseconds, the last nanosecond of a year must not be rounded into the next. */
    bool cuts_off = conversion_is_exact(c) && per_second > US_PER_SECOND && to_per_second == US_PER_SECOND;
    FOR_EACH_VALID (in, slot) {
        int64_t value = VEC_DATA(in, int64_t)[slot];
        if (is_time && to_per_second > per_second && !is_infinite(value))
            value = floor_modulo(value, per_second * SECONDS_PER_DAY);
        if (cuts_off && !is_infinite(value)) value = floor_divide(value, per_second / US_PER_SECOND);
        bool fits = rescale_timestamp(value, cuts_off ? US_PER_SECOND : per_second, to_per_second, &value);
        VEC_DATA(out, int64_t)[slot] = is_time ? floor_modulo(value, to_per_second * SECONDS_PER_DAY) : value;
        if (!fits || (is_time && is_infinite(value))) TRY(convert_reject(c, in, slot, out));
    }
    return FLETCH_OK;
}

/* `in` and `out` are timestamps with this many units in a second, and may be the same vector. */
ALWAYS_INLINE fletch_status shift_each(conversion *c, const vec *in, int64_t per_second, bool is_to_utc, vec *out) {
    const time_zone *zone = c->zone;
    FOR_EACH_VALID (in, slot) {
        int64_t value = VEC_DATA(in, int64_t)[slot], seconds = floor_divide(value, per_second), shifted = value;
        int64_t shift = is_to_utc ? -zone_offset_of_local(zone, seconds) : zone_offset_at(zone, seconds);
        if (!is_infinite(value) && UNLIKELY(__builtin_add_overflow(value, shift * per_second, &shifted) ||
                                            shifted == INT64_MIN || is_infinite(shifted)))
            TRY(convert_reject(c, in, slot, out));
        VEC_DATA(out, int64_t)[slot] = shifted;
    }
    return FLETCH_OK;
}

static fletch_status shift_zone(conversion *c, const vec *in, bool is_to_utc, vec *out) {
    int64_t per_second = type_units_per_second(in->type);
    if (per_second != US_PER_SECOND) return shift_each(c, in, per_second, is_to_utc, out);
    return is_to_utc ? shift_each(c, in, US_PER_SECOND, true, out) : shift_each(c, in, US_PER_SECOND, false, out);
}

/* As in DuckDB, a TIME is in the session's zone and a TIMESTAMP in UTC. */
static fletch_status to_timetz(conversion *c, const vec *in, vec *out) {
    vec clocks;
    TRY(convert_vector(c, in, type_of(TYPE_TIME), &clocks));
    vec_inherit_nulls(out, &clocks);
    int64_t per_second = type_units_per_second(in->type);
    FOR_EACH_VALID (out, slot) {
        int32_t offset = type_is_time(in->type) ? c->offset_seconds : 0;
        if (c->zone && type_is_zoned(in->type))
            offset = zone_offset_at(c->zone, floor_divide(VEC_DATA(in, int64_t)[slot], per_second));
        VEC_DATA(out, int64_t)[slot] = timetz_pack(VEC_DATA(&clocks, int64_t)[slot], offset);
    }
    return FLETCH_OK;
}

fletch_status convert_times(conversion *c, const vec *in, vec *out) {
    if (out->type->id == TYPE_TIMETZ) return to_timetz(c, in, out);
    if (in->type->id == TYPE_TIMETZ) {
        int64_t factor = type_units_per_second(out->type) / US_PER_SECOND;
        FOR_EACH_VALID (in, slot) VEC_DATA(out, int64_t)[slot] = timetz_micros(VEC_DATA(in, int64_t)[slot]) * factor;
        return FLETCH_OK;
    }
    if (!c->zone || type_is_zoned(in->type) == type_is_zoned(out->type)) return convert_in_one_zone(c, in, out);
    bool is_to_utc = type_is_zoned(out->type);
    if (type_is_timestamp(in->type) && type_is_timestamp(out->type) &&
        type_units_per_second(in->type) == type_units_per_second(out->type))
        return shift_zone(c, in, is_to_utc, out);
    if (is_to_utc) {
        TRY(convert_in_one_zone(c, in, out));
        return shift_zone(c, out, true, out);
    }
    vec local;
    TRY(vec_alloc(in->type, in->count, c->mem, &local, c->err));
    vec_inherit_nulls(&local, in);
    TRY(shift_zone(c, in, false, &local));
    vec_inherit_nulls(out, &local);
    return convert_in_one_zone(c, &local, out);
}
