/* Parquet's split-block Bloom filter. A value sets one bit in each of the eight words of one block. */
#pragma once

#include "format/parquet/metadata.h"

#define PQ_BLOOM_BLOCK_BYTES 32

/* Of a value's PLAIN bytes, with no length before a byte array. */
uint64_t pq_bloom_hash(slice stored);

/* Where a hash's block starts, in a filter of this size. */
static inline size_t pq_bloom_block_offset(uint64_t hash, size_t size_bytes) {
    return (size_t)((hash >> 32) * (size_bytes / PQ_BLOOM_BLOCK_BYTES) >> 32) * PQ_BLOOM_BLOCK_BYTES;
}
bool pq_bloom_block_may_hold(const char *block, uint64_t hash);

/* The size, a power of two, at which this many distinct values give at most this share of false positives. */
size_t pq_bloom_size_bytes(size_t distinct_count, double false_positive_ratio);
/* Appends a filter of that size that holds these hashes, with its header, as a file stores it. */
void pq_bloom_append(buf *out, const uint64_t *hashes, size_t hash_count, size_t size_bytes);
