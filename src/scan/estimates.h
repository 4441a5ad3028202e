/* What the sources' `estimate` functions share. */
#pragma once

#include "scan/source.h"

#define UNKNOWN_ROW_COUNT 100000.0
#define GUESSED_ROW_BYTES 64.0

/* A row of a vector of numbers or times, as `field_estimate` has it. */
double estimate_number(const vec *values, uint32_t row);
/* Widens the range to hold these bounds. False, with no change, if they are not finite and in order. */
bool estimate_enclose(field_estimate *estimate, double lowest, double highest);
/* Turns what holds for a stretch of `seen_rows` into a guess for all rows. */
void estimate_extrapolate(field_estimate *estimate, const type *t, double seen_rows, double row_count);
