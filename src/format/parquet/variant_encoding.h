/* The constants of Parquet's Variant binary encoding. A value's first byte is its basic type in the two low bits,
 * and six more bits whose meaning depends on that. All numbers but a UUID are little-endian. */
#pragma once

enum { PQ_VARIANT_VERSION = 1, PQ_VARIANT_MAX_SHORT_STRING_BYTES = 63 };

typedef enum { PQ_BASIC_PRIMITIVE, PQ_BASIC_SHORT_STRING, PQ_BASIC_OBJECT, PQ_BASIC_ARRAY } pq_basic_type;

/* In a container's six bits: its count has four bytes, not one. */
enum { PQ_OBJECT_IS_LARGE = 1 << 4, PQ_ARRAY_IS_LARGE = 1 << 2 };

typedef enum {
    PQ_PRIMITIVE_NULL,
    PQ_PRIMITIVE_TRUE,
    PQ_PRIMITIVE_FALSE,
    PQ_PRIMITIVE_INT8,
    PQ_PRIMITIVE_INT16,
    PQ_PRIMITIVE_INT32,
    PQ_PRIMITIVE_INT64,
    PQ_PRIMITIVE_DOUBLE,
    PQ_PRIMITIVE_DECIMAL4, /* A byte of scale, then the digits as an integer. */
    PQ_PRIMITIVE_DECIMAL8,
    PQ_PRIMITIVE_DECIMAL16,
    PQ_PRIMITIVE_DATE,
    PQ_PRIMITIVE_UTC_MICROS,
    PQ_PRIMITIVE_LOCAL_MICROS,
    PQ_PRIMITIVE_FLOAT,
    PQ_PRIMITIVE_BINARY, /* Four bytes of size, then the bytes. */
    PQ_PRIMITIVE_STRING,
    PQ_PRIMITIVE_TIME,
    PQ_PRIMITIVE_UTC_NANOS,
    PQ_PRIMITIVE_LOCAL_NANOS,
    PQ_PRIMITIVE_UUID,
    PQ_PRIMITIVE_COUNT
} pq_primitive_type;
