/* The one judgement of which type a JSON number needs, shared by discovery and the scan so that they cannot disagree.
 */
#pragma once

#include "base/json_text.h"
#include "base/number_text.h"
#include "format/json/shape.h"

typedef struct {
    const char *end; /* NULL if it is no number. */
    unsigned kind;
    i128 integer;
    double fraction;
} json_number;

ALWAYS_INLINE unsigned kind_of_int64(int64_t value) {
    return (uint64_t)value + MAX_EXACT_DOUBLE <= 2 * MAX_EXACT_DOUBLE ? KIND_INTEGER : KIND_LONG_INTEGER;
}

static inline json_number json_read_number(const char *at, const char *end) {
    bool is_integer;
    json_number number = {json_scan_number(at, end, &is_integer), KIND_OTHER_NUMBER};
    if (!number.end) return number;
    slice text = slice_between(at, number.end);
    if (!is_integer && json_number_to_double(text, &number.fraction)) number.kind = KIND_FRACTION;
    if (is_integer && text.size - (*at == '-') <= MAX_DECIMAL_DIGITS && parse_int128(text, &number.integer))
        number.kind =
            number.integer == (int64_t)number.integer ? kind_of_int64((int64_t)number.integer) : KIND_HUGE_INTEGER;
    return number;
}
