/* Arrow's types as IPC states them (Schema.fbs), found from the format strings of the C data interface. */
#pragma once

#include "base/slice.h"

/* Members of the union `Type`. */
typedef enum {
    IPC_NULL = 1,
    IPC_INT,
    IPC_FLOATING_POINT,
    IPC_BINARY,
    IPC_UTF8,
    IPC_BOOL,
    IPC_DECIMAL,
    IPC_DATE,
    IPC_TIME,
    IPC_TIMESTAMP,
    IPC_INTERVAL,
    IPC_LIST,
    IPC_STRUCT,
    IPC_FIXED_SIZE_BINARY = 15,
    IPC_MAP = 17
} ipc_type_id;

#define IPC_MAX_PARAMETERS 2

typedef struct {
    ipc_type_id id;
    uint32_t slot_bits; /* Of one value, or of one offset; 0 if validity is the only buffer. */
    struct {
        uint8_t size_bytes; /* 0 past the last one. */
        int32_t value;
    } parameters[IPC_MAX_PARAMETERS]; /* The first fields of the type's table. */
    slice time_zone;                  /* A timestamp's second field, unless it is empty. */
} ipc_type;

/* False for a type that cannot be written. `out->time_zone` points into `format`. */
bool ipc_type_of(const char *format, ipc_type *out);

static inline bool ipc_type_has_offsets(const ipc_type *t) {
    return t->id == IPC_BINARY || t->id == IPC_UTF8 || t->id == IPC_LIST || t->id == IPC_MAP;
}
