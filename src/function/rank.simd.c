#include "function/rank.h"

#define NAN_BITS UINT64_C(0x7FF8000000000000)

ALWAYS_INLINE uint64_t word_of_double(double value) {
    uint64_t bits = load_u64(&value);
    return flip_negative_double(value != value ? NAN_BITS : bits);
}

ALWAYS_INLINE uint64_t word_at(const void *data, size_t i, layout kind) {
    switch (kind) {
    case LAYOUT_I8: return (uint64_t)((const int8_t *)data)[i]; /* NOLINT(bugprone-signed-char-misuse): a number. */
    case LAYOUT_I16: return (uint64_t)((const int16_t *)data)[i];
    case LAYOUT_I32: return (uint64_t)((const int32_t *)data)[i];
    case LAYOUT_U8: return ((const uint8_t *)data)[i];
    case LAYOUT_U16: return ((const uint16_t *)data)[i];
    case LAYOUT_U32: return ((const uint32_t *)data)[i];
    case LAYOUT_F32: return word_of_double(((const float *)data)[i]);
    case LAYOUT_F64: return word_of_double(((const double *)data)[i]);
    default: return ((const uint64_t *)data)[i];
    }
}

ALWAYS_INLINE void extend(const void *data, size_t count, layout kind, uint64_t flip, uint64_t *restrict out) {
    for (size_t i = 0; i < count; i++) out[i] = word_at(data, i, kind) ^ flip;
}

static void words_of(const vec *v, uint32_t count, uint64_t flip, uint64_t *out) {
    switch (v->type->layout) {
    case LAYOUT_I8: extend(v->data, count, LAYOUT_I8, flip, out); break;
    case LAYOUT_I16: extend(v->data, count, LAYOUT_I16, flip, out); break;
    case LAYOUT_I32: extend(v->data, count, LAYOUT_I32, flip, out); break;
    case LAYOUT_U8: extend(v->data, count, LAYOUT_U8, flip, out); break;
    case LAYOUT_U16: extend(v->data, count, LAYOUT_U16, flip, out); break;
    case LAYOUT_U32: extend(v->data, count, LAYOUT_U32, flip, out); break;
    case LAYOUT_F32: extend(v->data, count, LAYOUT_F32, flip, out); break;
    case LAYOUT_F64: extend(v->data, count, LAYOUT_F64, flip, out); break;
    default: extend(v->data, count, LAYOUT_I64, flip, out);
    }
    for (size_t start = 0; v->has_nulls && start < count; start += 64) {
        uint64_t valid = v->validity[start / 64], size = MIN(64, count - start);
        for (uint64_t i = 0; i < size; i++) out[start + i] &= 0 - (valid >> i & 1);
    }
}

const rank_kernel_table SIMD_NAME(rank_kernels) = {words_of};
