/* The engine's only C++. Both libraries are headers alone, so it needs no C++ runtime. */
#include "base/float_shim.h"

#include <dragonbox/dragonbox.h>
#include <fast_float/fast_float.h>

namespace {

template <typename Float> shortest_digits shortest(Float value) {
    auto decimal = jkj::dragonbox::to_decimal(value, jkj::dragonbox::policy::sign::ignore);
    return {decimal.significand, decimal.exponent};
}

} // namespace

const char *shim_parse_double(const char *start, const char *end, double *out) {
    return fast_float::from_chars(start, end, *out).ptr;
}

const char *shim_parse_float(const char *start, const char *end, float *out) {
    return fast_float::from_chars(start, end, *out).ptr;
}

shortest_digits shim_shortest_double(double value) { return shortest(value); }
shortest_digits shim_shortest_float(float value) { return shortest(value); }
