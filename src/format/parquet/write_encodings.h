/* Parquet's encodings of integers. Each function appends to `out`, and takes padded input. */
#pragma once

#include "base/buf.h"

/* As a version 1 page has them: their size, then runs and bit-packed groups. */
void pq_append_levels(slice levels, uint8_t max_level, buf *out);
/* RLE_DICTIONARY: the bit width, then runs and bit-packed groups. */
void pq_append_codes(const uint32_t *codes, size_t count, size_t dictionary_size, buf *out);
/* PLAIN, from a byte for each. */
void pq_append_booleans(slice booleans, buf *out);
/* DELTA_BINARY_PACKED, of integers that are 4 or 8 bytes wide. */
void pq_append_deltas(slice integers, size_t width_bytes, buf *out);

static inline unsigned pq_bits_needed(uint64_t highest) { return highest ? highest_bit(highest) + 1 : 0; }
