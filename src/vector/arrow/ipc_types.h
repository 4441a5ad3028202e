/* Arrow's types as IPC states them (Schema.fbs), to and from the format strings of the C data interface. */
#pragma once

#include "base/arena.h"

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
    IPC_UNION,
    IPC_FIXED_SIZE_BINARY,
    IPC_FIXED_SIZE_LIST,
    IPC_MAP,
    IPC_DURATION,
    IPC_LARGE_BINARY,
    IPC_LARGE_UTF8,
    IPC_LARGE_LIST,
    IPC_RUN_END_ENCODED,
    IPC_BINARY_VIEW,
    IPC_UTF8_VIEW,
    IPC_LIST_VIEW,
    IPC_LARGE_LIST_VIEW,
    IPC_TYPE_END
} ipc_type_id;

enum { IPC_DAY, IPC_DATE_MILLISECOND };
enum { IPC_SECOND, IPC_MILLISECOND, IPC_MICROSECOND, IPC_NANOSECOND };
enum { IPC_YEAR_MONTH, IPC_DAY_TIME, IPC_MONTH_DAY_NANO };

/* What the buffers of an array are. Those from ARROW_STRUCT on start with the validity bitmap. */
typedef enum {
    ARROW_NOTHING,
    ARROW_RUNS,
    ARROW_SPARSE_UNION, /* Type codes. */
    ARROW_DENSE_UNION,  /* Type codes and offsets. */
    ARROW_STRUCT,
    ARROW_FIXED_LIST,
    ARROW_BITS,
    ARROW_VALUES,
    ARROW_LIST,      /* Offsets. */
    ARROW_LIST_VIEW, /* Offsets and sizes. */
    ARROW_STRINGS,   /* Offsets and bytes. */
    ARROW_VIEWS      /* Views, and any number of buffers of bytes. */
} arrow_shape;

enum {
    ARROW_CODES_BUFFER,
    ARROW_VALIDITY_BUFFER = 0,
    ARROW_VALUES_BUFFER,
    ARROW_OFFSETS_BUFFER = 1,
    ARROW_BYTES_BUFFER,
    ARROW_SIZES_BUFFER = 2
};

#define IPC_MAX_PARAMETERS 3
#define ARROW_MAX_MEMBERS 128

typedef struct {
    ipc_type_id id;
    arrow_shape shape;
    uint32_t slot_bytes; /* Of one value, offset or view. */
    union {              /* The first fields of the type's table. */
        int32_t parameters[IPC_MAX_PARAMETERS];
        int32_t unit, fixed_size;
        struct {
            int32_t bit_width, is_signed;
        };
        struct {
            int32_t precision, scale, decimal_bits;
        };
    };
    const char *arguments; /* A timestamp's zone, or a union's type codes with commas between them; or "". */
} ipc_type;

/* A field of a type's table. */
typedef struct {
    uint8_t size_bytes; /* 0 if it is no parameter. */
    int32_t otherwise;
} ipc_parameter;

const ipc_parameter *ipc_parameters_of(ipc_type_id id);
/* False for a format that Arrow does not have. `out->arguments` points into `format`. */
bool ipc_type_of(const char *format, ipc_type *out);
/* From `id`, `parameters` and `arguments`. It is "" for a type that Arrow does not have, and NULL if out of memory. */
const char *ipc_type_format(const ipc_type *t, arena *mem);
/* Returns how many codes a union has, or -1 if they are malformed or repeated. */
int ipc_union_codes(const ipc_type *t, uint8_t codes[ARROW_MAX_MEMBERS]);

static inline bool arrow_has_validity(arrow_shape shape) { return shape >= ARROW_STRUCT; }
/* Without the buffers of bytes that views have. */
static inline size_t arrow_buffer_count(arrow_shape shape) {
    if (shape <= ARROW_RUNS) return 0;
    if (shape == ARROW_SPARSE_UNION || shape == ARROW_STRUCT || shape == ARROW_FIXED_LIST) return 1;
    return shape == ARROW_LIST_VIEW || shape == ARROW_STRINGS ? 3 : 2;
}
