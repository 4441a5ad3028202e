/* The conversions behind casts, shared by the files of this folder. They work on whole flat vectors. */
#pragma once

#include "base/time_zone.h"
#include "function/cast.h"

typedef struct {
    cast_mode mode;
    arena *mem;
    buf *text; /* Scratch. */
    fletch_error *err;
    uint64_t rejected_count; /* Values that became NULL. */
    const time_zone *zone;   /* Of times that have no offset. */
    int32_t offset_seconds;  /* The zone's at present, for times that have no date either. */
} conversion;

static inline bool conversion_is_exact(const conversion *c) { return c->mode == CAST_EXACT || c->mode == CAST_LENIENT; }

static inline bool is_instant(const type *t) { return t->id == TYPE_DATE || type_is_timestamp(t); }

bool conversion_exists(const type *from, const type *to);
bool bit_conversion_exists(const type *other);
fletch_status convert_enums_to_text(conversion *c, const vec *in, vec *out); /* Makes `out`. */
/* Makes `out`, which is flat and may share bytes with `in`. */
fletch_status convert_vector(conversion *c, const vec *in, const type *to, vec *out);
/* For a value that does not convert: fails, or makes the slot NULL, as the mode says. */
fletch_status convert_reject(conversion *c, const vec *in, uint32_t slot, vec *out);

/* In these, `out` comes from vec_alloc and has the NULLs of `in`. */
fletch_status convert_numbers(conversion *c, const vec *in, vec *out); /* BOOLEAN too. */
fletch_status convert_times(conversion *c, const vec *in, vec *out);
fletch_status convert_bits(conversion *c, const vec *in, vec *out); /* On either side. */
fletch_status convert_spans(conversion *c, const vec *in, vec *out);
fletch_status convert_wide_decimals(conversion *c, const vec *in, vec *out); /* On either side. */
fletch_status convert_text_to_scalars(conversion *c, const vec *in, vec *out);
fletch_status convert_variants_to_scalars(conversion *c, const vec *in, vec *out);
/* Text or variants to variants that hold only numbers. */
fletch_status convert_to_variant_numbers(conversion *c, const vec *in, vec *out);
fletch_status convert_nested(conversion *c, const vec *in, vec *out);
/* Text or variants to lists, maps or structs. */
fletch_status convert_members(conversion *c, const vec *in, vec *out);

/* Rejects each list of `out` whose length is not the one that its type fixes, if that fixes one. */
fletch_status convert_check_lengths(conversion *c, const vec *in, vec *out);
/* Rejects each map of `out` that has a NULL key, or one key twice. */
fletch_status convert_check_map_keys(conversion *c, const vec *in, vec *out);

/* Reads text into a slot of any type that is neither a string nor nested. */
bool parse_scalar(const conversion *c, slice text, vec *out, uint32_t slot);
/* The same for BLOB too. It rejects `in`'s slot if the text does not parse. */
fletch_status convert_one_text(conversion *c, slice text, const vec *in, uint32_t slot, vec *out);
/* Its part for WIDE_DECIMAL and INTERVAL_NS. */
fletch_status convert_text_to_encoded(conversion *c, slice text, const vec *in, uint32_t slot, vec *out);
/* And for BIT and INET. */
fletch_status convert_text_to_special(conversion *c, slice text, const vec *in, uint32_t slot, vec *out);
/* Whether a constant string reads as exactly a value of this type, which is neither a string nor nested. */
bool constant_parses_as(const expr *text, const type *t);

typedef struct {
    i128 min, max;
} integer_range;
/* Of BOOLEAN, an integer type, or a DECIMAL's scaled integers. */
integer_range integer_range_of(const type *t);
static inline bool integer_fits(i128 value, const type *t) {
    integer_range range = integer_range_of(t);
    return value >= range.min && value <= range.max;
}

/* Changes the unit of a timestamp, rounding half away from zero. False on overflow. */
bool rescale_timestamp(int64_t value, int64_t from_per_second, int64_t to_per_second, int64_t *out);

/* Fields match by name; or by position if they have none, and then their counts must agree. */
bool structs_can_match(const type *first, const type *second);
/* The field of `from` that gives field `index` of `to` its values, or -1. */
ptrdiff_t find_source_field(const type *from, const type *to, size_t index);
