/* The second pass over JSON text: from tokens to records, and to where in each the wanted values start.
 *
 * It checks that every record's quotes and brackets close and match. It reads no value, and visits no key that the
 * tokenizer has passed over, so its cost does not depend on how many fields a record has or on their order. */
#pragma once

#include "format/json/key_tree.h"
#include "scan/text_chunks.h"

typedef enum {
    JSON_LAYOUT_AUTO,   /* The elements of a top-level array are the records, unless each line holds an array. */
    JSON_LAYOUT_VALUES, /* Each top-level value is a record. */
    JSON_LAYOUT_ARRAY
} json_layout;

typedef struct {
    json_layout layout;
    bool ignores_errors;
    /* What stands between one record's end and the inside of the next, and the state there, going by the first file. */
    slice boundary;
    uint64_t boundary_state;
} json_syntax;

typedef enum {
    JSON_FAULT_NONE,
    JSON_FAULT_BYTE,
    JSON_FAULT_OPEN_STRING,
    JSON_FAULT_CUT_OFF,
    JSON_FAULT_DEPTH,
    JSON_FAULT_UTF8
} json_fault_kind;

typedef struct {
    json_fault_kind kind;
    const char *record, *at;
} json_fault;

typedef struct {
    const json_syntax *syntax;
    const key_tree *keys;
    buf positions; /* `keys->slot_count` for each record. */
    slice text;
    size_t count;
    uint64_t skipped_count; /* Of malformed records, with `ignores_errors`. */
    json_fault fault;       /* What follows the records. */
    const char *first_end;  /* Of the first record. */
    uint64_t first_state;
} json_records;

/* For a reader whose first member is its json_records. */
extern const text_format json_text_format;

/* A position is twice one more than the value's offset, plus one if it was reached through a flat key; or 0. */
ALWAYS_INLINE const uint32_t *json_record_positions(const json_records *r, size_t record) {
    return (const uint32_t *)r->positions.data + record * r->keys->slot_count;
}
ALWAYS_INLINE const char *json_value_at(const json_records *r, uint32_t position) {
    return r->text.data + (position / 2 - 1);
}

/* Learns the boundary from the head of a file that has just been indexed. False if out of memory. */
bool json_learn_boundary(const json_records *r, arena *mem, json_syntax *out);
/* Words a fault, with its file and line. */
COLD fletch_status json_report_fault(const json_records *r, json_fault fault, const text_cursor *cursor,
                                     fletch_error *err);
