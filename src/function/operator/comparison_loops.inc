/* Comparisons of one number type. The includer defines T (int32_t) and FN(name) (name##_i32). */

/* The compiler drops this for integers. */
ALWAYS_INLINE bool FN(is_nan)(T value) { return __builtin_isnan((double)value); }

ALWAYS_INLINE bool FN(run)(const T *a, const T *b, size_t count, bool is_less, bool is_negated, uint8_t *restrict out) {
    for (size_t i = 0; i < count; i++) {
        bool is_nan = FN(is_nan)(a[i]), other_is_nan = FN(is_nan)(b[i]);
        bool holds = is_less ? (a[i] < b[i]) | (other_is_nan & !is_nan) : (a[i] == b[i]) | (is_nan & other_is_nan);
        out[i] = holds ^ is_negated;
    }
    return false;
}

static bool FN(equal)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(a, b, count, false, false, out);
}
static bool FN(not_equal)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(a, b, count, false, true, out);
}
static bool FN(less)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(a, b, count, true, false, out);
}
static bool FN(less_or_equal)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(b, a, count, true, true, out);
}

static const comparison_loop_set FN(loops) = {FN(equal), FN(not_equal), FN(less), FN(less_or_equal)};

#undef T
#undef FN
