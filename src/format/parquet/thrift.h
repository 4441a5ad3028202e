/* Thrift's compact protocol, driven by tables: one description of a C struct serves both to decode and to encode it.
 * Decoding reads no byte outside its input, bounds nesting, and takes memory only in proportion to that input. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

typedef enum {
    THRIFT_BOOL = 1, /* bool */
    THRIFT_I8,       /* int8_t */
    THRIFT_I16,      /* int16_t */
    THRIFT_I32,      /* int32_t, enums too */
    THRIFT_I64,      /* int64_t */
    THRIFT_BINARY,   /* slice, pointing into the input */
    THRIFT_STRUCT
} thrift_kind;

#define THRIFT_LIST_OF(T)                                                                                              \
    struct {                                                                                                           \
        T *items;                                                                                                      \
        size_t count;                                                                                                  \
    }

typedef struct thrift_struct thrift_struct;

typedef struct {
    uint8_t kind; /* A thrift_kind, or 0 for a field that is skipped. */
    bool is_list; /* A THRIFT_LIST_OF that kind. */
    uint16_t offset;
    /* Of the bool that says whether an optional field is there. If 0, such a field is there when it has items (list),
     * a pointer (binary) or a tag (union). */
    uint16_t flag_offset;
    const thrift_struct *nested;
} thrift_field;

struct thrift_struct {
    const char *name;
    size_t size_bytes;
    const thrift_field *fields; /* By id. */
    unsigned field_count;
    uint32_t required; /* Bit i stands for id i. */
    /* It starts with an int32_t tag: the id of its one field, known or not. A field with no kind is an empty struct. */
    bool is_union;
};

/* Decodes one struct from the front of `*input`, and moves past it. `mem` holds its lists, and may be NULL if it has
 * none. A failure is FLETCH_DATA, to which the caller appends the place. `*is_cut_off` (optional) then says whether
 * more input might have helped. */
fletch_status thrift_decode(const thrift_struct *shape, slice *input, arena *mem, void *out, bool *is_cut_off,
                            fletch_error *err);
/* Appends the struct. */
void thrift_encode(const thrift_struct *shape, const void *value, buf *out);
