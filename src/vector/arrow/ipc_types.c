#include "vector/arrow/ipc_types.h"

#include <stdlib.h>

/* Values of the enums in Schema.fbs. */
enum { PRECISION_SINGLE = 1, PRECISION_DOUBLE };
enum { DATE_UNIT_DAY };
enum { UNIT_SECOND, UNIT_MILLISECOND, UNIT_MICROSECOND, UNIT_NANOSECOND };
enum { INTERVAL_MONTH_DAY_NANO = 2 };

/* The sizes of a parameter. */
enum { BOOL = 1, ENUM = 2, INT = 4 };

/* A format that ends in a colon takes arguments. */
static const struct {
    const char *format;
    ipc_type type;
} known_types[] = {
    {"u", {IPC_UTF8, 32}},
    {"l", {IPC_INT, 64, {{INT, 64}, {BOOL, true}}}},
    {"g", {IPC_FLOATING_POINT, 64, {{ENUM, PRECISION_DOUBLE}}}},
    {"f", {IPC_FLOATING_POINT, 32, {{ENUM, PRECISION_SINGLE}}}},
    {"n", {IPC_NULL}},
    {"b", {IPC_BOOL, 1}},
    {"z", {IPC_BINARY, 32}},
    {"c", {IPC_INT, 8, {{INT, 8}, {BOOL, true}}}},
    {"s", {IPC_INT, 16, {{INT, 16}, {BOOL, true}}}},
    {"i", {IPC_INT, 32, {{INT, 32}, {BOOL, true}}}},
    {"C", {IPC_INT, 8, {{INT, 8}, {BOOL, false}}}},
    {"S", {IPC_INT, 16, {{INT, 16}, {BOOL, false}}}},
    {"I", {IPC_INT, 32, {{INT, 32}, {BOOL, false}}}},
    {"L", {IPC_INT, 64, {{INT, 64}, {BOOL, false}}}},
    {"d:", {IPC_DECIMAL, 128, {{INT}, {INT}}}},
    {"w:", {IPC_FIXED_SIZE_BINARY, 0, {{INT}}}},
    {"tdD", {IPC_DATE, 32, {{ENUM, DATE_UNIT_DAY}}}},
    {"ttu", {IPC_TIME, 64, {{ENUM, UNIT_MICROSECOND}, {INT, 64}}}},
    {"tss:", {IPC_TIMESTAMP, 64, {{ENUM, UNIT_SECOND}}}},
    {"tsm:", {IPC_TIMESTAMP, 64, {{ENUM, UNIT_MILLISECOND}}}},
    {"tsu:", {IPC_TIMESTAMP, 64, {{ENUM, UNIT_MICROSECOND}}}},
    {"tsn:", {IPC_TIMESTAMP, 64, {{ENUM, UNIT_NANOSECOND}}}},
    {"tin", {IPC_INTERVAL, 128, {{ENUM, INTERVAL_MONTH_DAY_NANO}}}},
    {"+l", {IPC_LIST, 32}},
    {"+m", {IPC_MAP, 32}},
    {"+s", {IPC_STRUCT}},
};

/* `arguments` is what follows the colon: a time zone, or the type's parameters with commas between them. */
static bool take_arguments(const char *arguments, ipc_type *t) {
    if (t->id == IPC_TIMESTAMP) {
        t->time_zone = slice_of(arguments);
        return true;
    }
    for (size_t i = 0; i < IPC_MAX_PARAMETERS && t->parameters[i].size_bytes; i++) {
        if (i > 0 && *arguments++ != ',') return false;
        char *end;
        t->parameters[i].value = (int32_t)strtol(arguments, &end, 10);
        arguments = end;
    }
    if (t->id == IPC_FIXED_SIZE_BINARY) t->slot_bits = 8 * (uint32_t)t->parameters[0].value;
    return *arguments == '\0';
}

bool ipc_type_of(const char *format, ipc_type *out) {
    const char *colon = strchr(format, ':');
    slice name = colon ? slice_between(format, colon + 1) : slice_of(format);
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        if (!slice_equal(name, slice_of(known_types[i].format))) continue;
        *out = known_types[i].type;
        return !colon || take_arguments(colon + 1, out);
    }
    return false;
}
