/* Spares a top-N the making of keys for rows that cannot be among the first N. It compares with the Nth row so far,
 * one key column at a time, so that most rows are settled by one comparison of integers. */
#pragma once

#include "vector/sort_key.h"

/* Of `count` rows of a flat `key`, sets `is_kept[rows[i]]` for those that come before row 0 of `bound`, or may. Leaves
 * in `rows` those that tie with it, for the next column to settle, and returns how many. */
uint32_t top_filter_column(const vec *key, const vec *bound, sort_order order, uint32_t *rows, uint32_t count,
                           uint8_t *is_kept);
