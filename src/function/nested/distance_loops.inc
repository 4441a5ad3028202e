/* The includer defines T (float) and FN(name) (name##_floats). */
ALWAYS_INLINE T FN(term_of)(pair_sum kind, T a, T b) { return kind == SUM_OF_PRODUCTS ? a * b : (a - b) * (a - b); }

ALWAYS_INLINE T FN(add_up)(pair_sum kind, const T *a, const T *b, size_t count) {
    T total = 0;
    size_t i = 0;
    if (count >= LANES) {
        T lanes[LANES] = {0};
        for (; i + LANES <= count; i += LANES)
            for (size_t k = 0; k < LANES; k++) lanes[k] += FN(term_of)(kind, a[i + k], b[i + k]);
        for (size_t k = 0; k < LANES; k++) total += lanes[k];
    }
    for (; i < count; i++) total += FN(term_of)(kind, a[i], b[i]);
    return total;
}

static T FN(sum)(pair_sum kind, const T *a, const T *b, size_t count) {
    return kind == SUM_OF_PRODUCTS ? FN(add_up)(SUM_OF_PRODUCTS, a, b, count)
                                   : FN(add_up)(SUM_OF_SQUARED_GAPS, a, b, count);
}
#undef T
#undef FN
