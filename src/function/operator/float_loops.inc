/* Arithmetic on one floating-point type. The includer defines T (double) and FN(name) (name##_f64). */

ALWAYS_INLINE T FN(apply)(arithmetic_op op, T a, T b) {
    switch (op) {
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_MODULO: return (T)fmod((double)a, (double)b);
    case OP_POWER: return (T)pow((double)a, (double)b);
    case OP_NEGATE: return -a;
    case OP_ABS: return (T)fabs((double)a);
    default: return a / b;
    }
}

/* As in DuckDB, only // fails on a zero; the others follow IEEE 754. */
ALWAYS_INLINE bool FN(run)(arithmetic_op op, const T *a, const T *b, size_t count, T *restrict out) {
    bool failed = false;
    for (size_t i = 0; i < count; i++) {
        out[i] = FN(apply)(op, a[i], b[i]);
        failed |= op == OP_INTEGER_DIVIDE && b[i] == 0;
    }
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
static bool FN(divide)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_DIVIDE, a, b, count, out);
}
static bool FN(power)(const void *a, const void *b, size_t count, void *out) {
    return FN(run)(OP_POWER, a, b, count, out);
}

static const arithmetic_loop_set FN(loops) = {{[OP_ADD] = FN(add),
                                               [OP_SUBTRACT] = FN(subtract),
                                               [OP_MULTIPLY] = FN(multiply),
                                               [OP_INTEGER_DIVIDE] = FN(integer_divide),
                                               [OP_MODULO] = FN(modulo),
                                               [OP_NEGATE] = FN(negate),
                                               [OP_ABS] = FN(absolute),
                                               [OP_DIVIDE] = FN(divide),
                                               [OP_POWER] = FN(power)}};

#undef T
#undef FN
