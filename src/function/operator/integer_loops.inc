/* Arithmetic on one integer type. The includer defines T (int32_t), U (uint32_t), FN(name) (name##_i32) and, if there
 * is a fast type of twice the width, WIDE (int64_t). */

#define BITS (8 * sizeof(T))
#define IS_SIGNED ((T)-1 < (T)1)

ALWAYS_INLINE bool FN(is_negative)(T value) { return IS_SIGNED && (U)value >> (BITS - 1); }

/* Stores the result, and returns a word that is not zero if it is wrong. A word, since loops that gather them with no
 * branch vectorize. */
ALWAYS_INLINE U FN(apply)(arithmetic_op op, T a, T b, T *out) {
    const T max = (T)((U) ~(U)0 >> IS_SIGNED), min = (T)~max;
    switch (op) {
    case OP_ADD: *out = (T)((U)a + (U)b); return IS_SIGNED ? (U)((a ^ *out) & (b ^ *out)) >> (BITS - 1) : (U)(*out < a);
    case OP_SUBTRACT: *out = (T)((U)a - (U)b); return IS_SIGNED ? (U)((a ^ b) & (a ^ *out)) >> (BITS - 1) : (U)(a < b);
    case OP_MULTIPLY: {
#ifdef WIDE
        WIDE product = (WIDE)((WIDE)a * (WIDE)b);
        *out = (T)product;
        return product != *out;
#else
        return __builtin_mul_overflow(a, b, out);
#endif
    }
    case OP_INTEGER_DIVIDE:
    case OP_MODULO: {
        bool wraps = IS_SIGNED && a == min && b == (T)-1;
        T divisor = b == 0 || wraps ? 1 : b;
        *out = (T)(op == OP_MODULO ? a % divisor : a / divisor);
        return b == 0 || (wraps && op == OP_INTEGER_DIVIDE);
    }
    case OP_NEGATE: *out = (T)(0 - (U)a); return IS_SIGNED ? a == min : a != 0;
    case OP_ABS: *out = FN(is_negative)(a) ? (T)(0 - (U)a) : a; return FN(is_negative)(*out);
    case OP_AND: *out = a & b; return 0;
    case OP_OR: *out = a | b; return 0;
    case OP_XOR: *out = a ^ b; return 0;
    case OP_SHIFT_LEFT: {
        bool is_far = (U)b >= BITS;
        unsigned distance = is_far ? 0 : (unsigned)b;
        *out = (T)((U)a << distance);
        return FN(is_negative)(a | b) || a > (is_far ? 0 : max >> distance);
    }
    case OP_SHIFT_RIGHT: *out = (T)((U)b >= BITS ? 0 : a >> (unsigned)b); return 0;
    default: *out = (T)~a; return 0;
    }
}

ALWAYS_INLINE bool FN(run)(arithmetic_op op, const T *a, const T *b, size_t count, T *restrict out) {
    U failed = 0;
    for (size_t i = 0; i < count; i++) failed |= FN(apply)(op, a[i], b[i], &out[i]);
    return failed;
}

static bool FN(add)(const void *a, const void *b, size_t count, void *out) { return FN(run)(OP_ADD, a, b, count, out); }
static bool FN(subtract)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_SUBTRACT, a, b, count, out);
}
static bool FN(multiply)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_MULTIPLY, a, b, count, out);
}
static bool FN(integer_divide)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_INTEGER_DIVIDE, a, b, count, out);
}
static bool FN(modulo)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_MODULO, a, b, count, out);
}
static bool FN(negate)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_NEGATE, a, b, count, out);
}
static bool FN(absolute)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_ABS, a, b, count, out);
}
static bool FN(bit_and)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_AND, a, b, count, out);
}
static bool FN(bit_or)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_OR, a, b, count, out);
}
static bool FN(bit_xor)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_XOR, a, b, count, out);
}
static bool FN(shift_left)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_SHIFT_LEFT, a, b, count, out);
}
static bool FN(shift_right)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_SHIFT_RIGHT, a, b, count, out);
}
static bool FN(complement)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_COMPLEMENT, a, b, count, out);
}

ALWAYS_INLINE void FN(run_fixed)(const T *in, fixed_divisor divisor, size_t count, bool wants_remainder,
                                 T *restrict out) {
    for (size_t i = 0; i < count; i++) {
        uint64_t sign = 0 - (uint64_t)FN(is_negative)(in[i]), magnitude = ((uint64_t)in[i] ^ sign) - sign;
        uint64_t quotient = divide_magnitude(magnitude, divisor);
        if (!wants_remainder) sign ^= 0 - (uint64_t)divisor.is_negative;
        out[i] = (T)(((wants_remainder ? magnitude - quotient * divisor.magnitude : quotient) ^ sign) - sign);
    }
}

static void FN(divide_by_fixed)(const void *in, fixed_divisor divisor, size_t count, bool wants_remainder, void *out) {
    if (wants_remainder)
        FN(run_fixed)(in, divisor, count, true, out);
    else
        FN(run_fixed)(in, divisor, count, false, out);
}

static const arithmetic_loop_set FN(loops) = {{[OP_ADD] = FN(add),
                                               [OP_SUBTRACT] = FN(subtract),
                                               [OP_MULTIPLY] = FN(multiply),
                                               [OP_INTEGER_DIVIDE] = FN(integer_divide),
                                               [OP_MODULO] = FN(modulo),
                                               [OP_NEGATE] = FN(negate),
                                               [OP_ABS] = FN(absolute),
                                               [OP_AND] = FN(bit_and),
                                               [OP_OR] = FN(bit_or),
                                               [OP_XOR] = FN(bit_xor),
                                               [OP_SHIFT_LEFT] = FN(shift_left),
                                               [OP_SHIFT_RIGHT] = FN(shift_right),
                                               [OP_COMPLEMENT] = FN(complement)},
                                              sizeof(T) <= 8 ? FN(divide_by_fixed) : NULL};

#undef BITS
#undef IS_SIGNED
#undef T
#undef U
#undef WIDE
#undef FN
