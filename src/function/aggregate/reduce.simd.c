#include "function/aggregate/reduce.h"

#include "base/simd.h"

/* Independent sums of doubles: enough to fill the widest registers twice over. Divides 64. */
#define LANES 16

ALWAYS_INLINE uint64_t mask_of_bit(uint64_t bits, uint64_t i) { return 0 - (uint64_t)((bits & block_bits[i]) != 0); }

static int64_t sum_i32(const int32_t *values, const uint64_t *validity, size_t count) {
    int64_t sum = 0;
    if (!validity) {
        for (size_t i = 0; i < count; i++) sum += values[i];
        return sum;
    }
    for (size_t start = 0; start < count; start += 32) {
        uint32_t valid = (uint32_t)(validity[start / 64] >> start % 64), size = (uint32_t)MIN(32, count - start);
        for (uint32_t i = 0; i < size; i++) sum += values[start + i] & -(int32_t)(valid >> i & 1);
    }
    return sum;
}

ALWAYS_INLINE void add_valid_halves(const int64_t *values, uint64_t valid, size_t count, uint64_t *wrapped,
                                    uint64_t *upper) {
    for (size_t i = 0; i < count; i++) {
        uint64_t biased = ((uint64_t)values[i] & mask_of_bit(valid, i)) ^ UINT64_C(1) << 63;
        *wrapped += biased;
        *upper += biased >> 32;
    }
}

/* With no carries to wait for: each value is made unsigned, and its upper half is summed apart. */
static i128 sum_i64(const int64_t *values, const uint64_t *validity, size_t count) {
    const uint64_t bias = UINT64_C(1) << 63;
    uint64_t wrapped = 0, upper = 0;
    size_t biased_count = count;
    for (size_t i = 0; !validity && i < count; i++) {
        uint64_t biased = (uint64_t)values[i] ^ bias;
        wrapped += biased;
        upper += biased >> 32;
    }
    for (size_t start = 0; validity && start < count; start += 64) {
        if (!validity[start / 64])
            biased_count -= MIN(64, count - start);
        else if (count - start >= 64)
            add_valid_halves(values + start, validity[start / 64], 64, &wrapped, &upper);
        else
            add_valid_halves(values + start, validity[start / 64], count - start, &wrapped, &upper);
    }
    uint64_t lower = wrapped - (upper << 32);
    return ((i128)upper << 32) + lower - (i128)biased_count * bias;
}

ALWAYS_INLINE double sum_of_lanes(const double *lanes) {
    double sum = 0;
    for (size_t lane = 0; lane < LANES; lane++) sum += lanes[lane];
    return sum;
}

static double sum_doubles(const double *values, const uint64_t *validity, size_t count) {
    double lanes[LANES] = {0}, masked[64];
    for (size_t start = 0; start < count; start += 64) {
        const double *block = values + start;
        if (validity || count - start < 64) {
            uint64_t valid = validity ? validity[start / 64] : UINT64_MAX, size = MIN(64, count - start);
            for (uint64_t i = 0; i < size; i++) store_u64(&masked[i], load_u64(&block[i]) & mask_of_bit(valid, i));
            for (uint64_t i = size; i < 64; i++) masked[i] = 0;
            block = masked;
        }
        for (size_t i = 0; i < 64; i += LANES)
            for (size_t lane = 0; lane < LANES; lane++) lanes[lane] += block[i + lane];
    }
    return sum_of_lanes(lanes);
}

static double sum_products(const double *x, double x_center, const double *y, double y_center, size_t count) {
    double lanes[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++) lanes[lane] += (x[i + lane] - x_center) * (y[i + lane] - y_center);
    double sum = sum_of_lanes(lanes);
    for (; i < count; i++) sum += (x[i] - x_center) * (y[i] - y_center);
    return sum;
}

static uint64_t max_words(const uint64_t *words, size_t count) {
    uint64_t result = 0;
    for (size_t i = 0; i < count; i++) result = MAX(result, words[i]);
    return result;
}

static uint64_t or_words(const uint64_t *words, size_t count) {
    uint64_t result = 0;
    for (size_t i = 0; i < count; i++) result |= words[i];
    return result;
}

static uint64_t xor_words(const uint64_t *words, size_t count) {
    uint64_t result = 0;
    for (size_t i = 0; i < count; i++) result ^= words[i];
    return result;
}

const reduce_kernel_table SIMD_NAME(reduce_kernels) = {sum_i32,   sum_i64,  sum_doubles, sum_products,
                                                       max_words, or_words, xor_words};
