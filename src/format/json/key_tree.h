/* The paths that a scan looks for, as a tree of keys.
 *
 * A path such as a.b.c can be written nested, or with any run of its names as one flat key ("a.b"). So each node has
 * an edge to every node below it, named by the names between them. */
#pragma once

#include "scan/source.h"

typedef struct key_node key_node;

typedef struct {
    /* The eight bytes that stand before the colon, under `mask`, when the key is written with no escape or space. */
    uint64_t tail, mask;
    slice name;
    const key_node *target;
    bool is_flat, has_dot;
} key_edge;

struct key_node {
    uint32_t slot; /* Its place among a record's positions. The root's is 0. */
    LIST_OF(key_edge) edges;
    LIST_OF(key_node *) children;
    slice name;
};

/* Lets the tokenizer pass over the keys that no edge can match: a key may be wanted only if the entries for the low
 * four bits of its last two bytes, counting the opening quote, have a bit in common. */
typedef struct {
    uint8_t second_last[16], last[16];
} key_sieve;

typedef struct {
    key_node root;
    uint32_t slot_count;
    size_t longest_name;
    key_sieve sieve;
    size_t sieved_count;
    uint32_t value_slot; /* Of the path "json", which is what a record that is not an object has; or 0. */
} key_tree;

#define JSON_VALUE_COLUMN SLICE("json")

key_tree *key_tree_new(builder *b);
/* Returns the path's slot. */
uint32_t key_tree_add(builder *b, key_tree *tree, field_path path);
