#include "vector/arrow/ipc_types.h"

#include "base/number_text.h"

/* A format that ends in a colon takes arguments. */
static const struct {
    const char *format;
    ipc_type type;
} known_types[] = {
    {"u", {IPC_UTF8, ARROW_STRINGS, 4}},
    {"l", {IPC_INT, ARROW_VALUES, 8, {{64, true}}}},
    {"i", {IPC_INT, ARROW_VALUES, 4, {{32, true}}}},
    {"s", {IPC_INT, ARROW_VALUES, 2, {{16, true}}}},
    {"c", {IPC_INT, ARROW_VALUES, 1, {{8, true}}}},
    {"L", {IPC_INT, ARROW_VALUES, 8, {{64, false}}}},
    {"I", {IPC_INT, ARROW_VALUES, 4, {{32, false}}}},
    {"S", {IPC_INT, ARROW_VALUES, 2, {{16, false}}}},
    {"C", {IPC_INT, ARROW_VALUES, 1, {{8, false}}}},
    {"g", {IPC_FLOATING_POINT, ARROW_VALUES, 8, {{2}}}},
    {"f", {IPC_FLOATING_POINT, ARROW_VALUES, 4, {{1}}}},
    {"e", {IPC_FLOATING_POINT, ARROW_VALUES, 2, {{0}}}},
    {"n", {IPC_NULL, ARROW_NOTHING}},
    {"b", {IPC_BOOL, ARROW_BITS}},
    {"z", {IPC_BINARY, ARROW_STRINGS, 4}},
    {"Z", {IPC_LARGE_BINARY, ARROW_STRINGS, 8}},
    {"U", {IPC_LARGE_UTF8, ARROW_STRINGS, 8}},
    {"vz", {IPC_BINARY_VIEW, ARROW_VIEWS, 16}},
    {"vu", {IPC_UTF8_VIEW, ARROW_VIEWS, 16}},
    {"d:", {IPC_DECIMAL, ARROW_VALUES, 0, {{0, 0, 128}}}},
    {"w:", {IPC_FIXED_SIZE_BINARY, ARROW_VALUES}},
    {"tdD", {IPC_DATE, ARROW_VALUES, 4, {{IPC_DAY}}}},
    {"tdm", {IPC_DATE, ARROW_VALUES, 8, {{IPC_DATE_MILLISECOND}}}},
    {"tts", {IPC_TIME, ARROW_VALUES, 4, {{IPC_SECOND, 32}}}},
    {"ttm", {IPC_TIME, ARROW_VALUES, 4, {{IPC_MILLISECOND, 32}}}},
    {"ttu", {IPC_TIME, ARROW_VALUES, 8, {{IPC_MICROSECOND, 64}}}},
    {"ttn", {IPC_TIME, ARROW_VALUES, 8, {{IPC_NANOSECOND, 64}}}},
    {"tss:", {IPC_TIMESTAMP, ARROW_VALUES, 8, {{IPC_SECOND}}}},
    {"tsm:", {IPC_TIMESTAMP, ARROW_VALUES, 8, {{IPC_MILLISECOND}}}},
    {"tsu:", {IPC_TIMESTAMP, ARROW_VALUES, 8, {{IPC_MICROSECOND}}}},
    {"tsn:", {IPC_TIMESTAMP, ARROW_VALUES, 8, {{IPC_NANOSECOND}}}},
    {"tDs", {IPC_DURATION, ARROW_VALUES, 8, {{IPC_SECOND}}}},
    {"tDm", {IPC_DURATION, ARROW_VALUES, 8, {{IPC_MILLISECOND}}}},
    {"tDu", {IPC_DURATION, ARROW_VALUES, 8, {{IPC_MICROSECOND}}}},
    {"tDn", {IPC_DURATION, ARROW_VALUES, 8, {{IPC_NANOSECOND}}}},
    {"tiM", {IPC_INTERVAL, ARROW_VALUES, 4, {{IPC_YEAR_MONTH}}}},
    {"tiD", {IPC_INTERVAL, ARROW_VALUES, 8, {{IPC_DAY_TIME}}}},
    {"tin", {IPC_INTERVAL, ARROW_VALUES, 16, {{IPC_MONTH_DAY_NANO}}}},
    {"+l", {IPC_LIST, ARROW_LIST, 4}},
    {"+L", {IPC_LARGE_LIST, ARROW_LIST, 8}},
    {"+vl", {IPC_LIST_VIEW, ARROW_LIST_VIEW, 4}},
    {"+vL", {IPC_LARGE_LIST_VIEW, ARROW_LIST_VIEW, 8}},
    {"+w:", {IPC_FIXED_SIZE_LIST, ARROW_FIXED_LIST}},
    {"+m", {IPC_MAP, ARROW_LIST, 4}},
    {"+s", {IPC_STRUCT, ARROW_STRUCT}},
    {"+us:", {IPC_UNION, ARROW_SPARSE_UNION, 0, {{0}}}},
    {"+ud:", {IPC_UNION, ARROW_DENSE_UNION, 4, {{1}}}},
    {"+r", {IPC_RUN_END_ENCODED, ARROW_RUNS}},
};

const ipc_parameter *ipc_parameters_of(ipc_type_id id) {
    enum { BOOL = 1, ENUM = 2, INT = 4 };
    static const ipc_parameter parameters[IPC_TYPE_END][IPC_MAX_PARAMETERS] = {
        [IPC_INT] = {{INT}, {BOOL}},
        [IPC_FLOATING_POINT] = {{ENUM}},
        [IPC_DECIMAL] = {{INT}, {INT}, {INT, 128}},
        [IPC_DATE] = {{ENUM, IPC_DATE_MILLISECOND}},
        [IPC_TIME] = {{ENUM, IPC_MILLISECOND}, {INT, 32}},
        [IPC_TIMESTAMP] = {{ENUM}},
        [IPC_INTERVAL] = {{ENUM}},
        [IPC_UNION] = {{ENUM}},
        [IPC_FIXED_SIZE_BINARY] = {{INT}},
        [IPC_FIXED_SIZE_LIST] = {{INT}},
        [IPC_DURATION] = {{ENUM, IPC_MILLISECOND}},
    };
    return parameters[id];
}

static bool has_sizes_in_format(ipc_type_id id) {
    return id == IPC_DECIMAL || id == IPC_FIXED_SIZE_BINARY || id == IPC_FIXED_SIZE_LIST;
}

/* Returns how many there are, or -1. */
static int parse_numbers(const char *text, int32_t *numbers, int capacity) {
    int count = 0;
    while (*text) {
        if (count) text++;
        slice digits = {text, strcspn(text, ",")};
        int64_t number;
        if (count == capacity || !parse_int64(digits, &number) || number != (int32_t)number) return -1;
        numbers[count++] = (int32_t)number;
        text = slice_end(digits);
    }
    return count;
}

static bool take_sizes(ipc_type *t) {
    int count = parse_numbers(t->arguments, t->parameters, IPC_MAX_PARAMETERS);
    t->arguments = "";
    if (t->id != IPC_DECIMAL) {
        t->slot_bytes = t->id == IPC_FIXED_SIZE_BINARY ? (uint32_t)t->fixed_size : 0;
        return count == 1 && t->fixed_size >= 0;
    }
    int32_t bits = t->decimal_bits, most_digits = bits == 32    ? 9
                                                  : bits == 64  ? 18
                                                  : bits == 128 ? 38
                                                  : bits == 256 ? 76
                                                                : 0;
    t->slot_bytes = (uint32_t)bits / 8;
    return count >= 2 && t->precision >= 1 && t->precision <= most_digits;
}

bool ipc_type_of(const char *format, ipc_type *out) {
    const char *colon = strchr(format, ':');
    slice name = colon ? slice_between(format, colon + 1) : slice_of(format);
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        if (known_types[i].format[0] != format[0] || !slice_equal(name, slice_of(known_types[i].format))) continue;
        *out = known_types[i].type;
        out->arguments = slice_end(name);
        return !has_sizes_in_format(out->id) || take_sizes(out);
    }
    return false;
}

const char *ipc_type_format(const ipc_type *t, arena *mem) {
    if (t->id == IPC_DECIMAL) return arena_format(mem, "d:%d,%d,%d", t->precision, t->scale, t->decimal_bits);
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        const char *format = known_types[i].format;
        if (known_types[i].type.id != t->id) continue;
        if (has_sizes_in_format(t->id)) return arena_format(mem, "%s%d", format, t->fixed_size);
        if (memcmp(known_types[i].type.parameters, t->parameters, sizeof t->parameters) == 0)
            return *t->arguments ? arena_format(mem, "%s%s", format, t->arguments) : format;
    }
    return "";
}

int ipc_union_codes(const ipc_type *t, uint8_t codes[ARROW_MAX_MEMBERS]) {
    int32_t numbers[ARROW_MAX_MEMBERS];
    int count = parse_numbers(t->arguments, numbers, ARROW_MAX_MEMBERS);
    for (int i = 0; i < count; i++) {
        if (numbers[i] < 0 || numbers[i] >= ARROW_MAX_MEMBERS || memchr(codes, numbers[i], (size_t)i)) return -1;
        codes[i] = (uint8_t)numbers[i];
    }
    return count;
}
