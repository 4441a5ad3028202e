/* How SQL columns are stored: the file's schema, and a tree that guides the shredding of batches. */
#pragma once

#include "base/builder.h"
#include "format/parquet/metadata.h"
#include "vector/vec.h"

/* The order of a leaf's stored values, as its statistics must follow it. */
typedef enum {
    STORED_UNORDERED,
    STORED_SIGNED,
    STORED_UNSIGNED, /* BOOLEAN too. */
    STORED_FLOATING,
    STORED_BYTEWISE,
    STORED_BIG_ENDIAN
} stored_order;

typedef struct {
    const type *type;
    pq_physical_type physical;
    uint32_t slot_bytes; /* Of one stored value: 1 for BOOLEAN, and for BYTE_ARRAY the 4 of its size. */
    uint8_t max_definition, max_repetition;
    stored_order order;
    int64_t nanos_per_unit; /* Of a duration. */
    slice *path;
    size_t path_length;
    slice label; /* The SQL names down to it, joined by dots. */
} output_leaf;

typedef struct output_node {
    const type *type;
    bool is_optional;
    uint8_t definition_level; /* Where it is not NULL. */
    uint8_t repetition_level; /* How many lists and maps are above it. */
    /* A struct's fields, a list's element, a map's struct of key and value, or a VARIANT's metadata and value. */
    struct output_node *children;
    size_t child_count;
    size_t first_leaf;
    slice label;
} output_node;

typedef struct {
    output_node root;
    bool has_variants_as_json;
    LIST_OF(output_leaf) leaves;
    LIST_OF(pq_schema_element) elements;
    slice arrow_schema; /* The value for the key ARROW:schema, or empty if Parquet's own types say it all. */
} output_schema;

const output_schema *pq_output_schema(builder *b, const type *columns, bool has_variants_as_json);

/* For a node with no children. A group needs a field, so a struct that has none is the text {}. */
static inline bool pq_is_written_as_json(const type *t) { return t->id == TYPE_STRUCT || t->id == TYPE_VARIANT; }
