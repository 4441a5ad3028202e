#include "format/parquet/bloom.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define BLOCK_WORDS 8
#define MAX_FILTER_BYTES (128 * MIB)

uint64_t pq_bloom_hash(slice stored) { return XXH64(stored.data ? stored.data : "", stored.size, 0); }

ALWAYS_INLINE uint32_t bit_in_word(uint64_t hash, size_t word) {
    static const uint32_t salts[BLOCK_WORDS] = {0x47B6137B, 0x44974D91, 0x8824AD5B, 0xA2B7289D,
                                                0x705495C7, 0x2DF1424B, 0x9EFC4947, 0x5C6BFB31};
    return UINT32_C(1) << ((uint32_t)hash * salts[word] >> 27);
}

bool pq_bloom_block_may_hold(const char *block, uint64_t hash) {
    uint32_t missing = 0;
    for (size_t word = 0; word < BLOCK_WORDS; word++) missing |= bit_in_word(hash, word) & ~load_u32(block + 4 * word);
    return !missing;
}

size_t pq_bloom_size_bytes(size_t distinct_count, double false_positive_ratio) {
    double bytes = (double)distinct_count / -log1p(-pow(false_positive_ratio, 1.0 / BLOCK_WORDS));
    return (size_t)next_power_of_two((uint64_t)fmin(fmax(ceil(bytes), PQ_BLOOM_BLOCK_BYTES), MAX_FILTER_BYTES));
}

void pq_bloom_append(buf *out, const uint64_t *hashes, size_t hash_count, size_t size_bytes) {
    pq_bloom_header header = {(int32_t)size_bytes, PQ_BLOOM_SPLIT_BLOCK, PQ_BLOOM_XXHASH, PQ_BLOOM_UNCOMPRESSED};
    thrift_encode(&pq_bloom_header_shape, &header, out);
    char *bits = buf_reserve(out, size_bytes);
    if (!bits) return;
    memset(bits, 0, size_bytes);
    for (size_t i = 0; i < hash_count; i++) {
        uint64_t hash = hashes[i];
        char *block = bits + pq_bloom_block_offset(hash, size_bytes);
        for (size_t word = 0; word < BLOCK_WORDS; word++)
            store_u32(block + 4 * word, load_u32(block + 4 * word) | bit_in_word(hash, word));
    }
    buf_commit(out, bits + size_bytes);
}
