/* IEEE 754 binary16, every value of which a float holds. */
#pragma once

#include "base/base.h"

ALWAYS_INLINE float half_to_float(uint16_t half) {
    uint32_t bits = (uint32_t)(half & 0x7FFF) << 13;
    float value;
    memcpy(&value, &bits, sizeof value);
    value *= 0x1p112F; /* The difference of the exponents' biases. This normalizes the subnormal numbers too. */
    bits = (half & 0x7C00) == 0x7C00 ? bits | 0x7F800000 : load_u32(&value);
    bits |= (uint32_t)(half & 0x8000) << 16;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* False unless it is exactly that value. */
ALWAYS_INLINE bool half_from_float(float value, uint16_t *half) {
    uint32_t bits = load_u32(&value);
    float scaled = value * 0x1p-112F;
    uint32_t magnitude = (bits & 0x7F800000) == 0x7F800000 ? bits : load_u32(&scaled);
    *half = (uint16_t)((bits >> 16 & 0x8000) | (magnitude >> 13 & 0x7FFF));
    float back = half_to_float(*half);
    return load_u32(&back) == bits;
}
