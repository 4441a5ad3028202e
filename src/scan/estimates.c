#include "scan/estimates.h"

#include <math.h>

double estimate_number(const vec *values, uint32_t row) {
    switch (values->type->layout) {
    case LAYOUT_F64: return VEC_AT(values, double, row);
    case LAYOUT_F32: return VEC_AT(values, float, row);
    default: return (double)vec_integer(values, row);
    }
}

bool estimate_enclose(field_estimate *estimate, double lowest, double highest) {
    if (!isfinite(highest - lowest) || lowest > highest) return false;
    estimate->lowest = estimate->has_range ? fmin(estimate->lowest, lowest) : lowest;
    estimate->highest = estimate->has_range ? fmax(estimate->highest, highest) : highest;
    return estimate->has_range = true;
}

/* Unique values grow with the rows, and those that repeat often hardly do. The range is dropped, since data is
 * commonly cut into files by time or by key. */
void estimate_extrapolate(field_estimate *estimate, const type *t, double seen_rows, double row_count) {
    double seen = estimate->distinct_count;
    if (seen == 0 && estimate->has_range && !type_is_float(t)) seen = estimate->highest - estimate->lowest + 1;
    seen = fmin(seen, seen_rows);
    *estimate = (field_estimate){seen * pow(row_count / seen_rows, seen / seen_rows)};
}
