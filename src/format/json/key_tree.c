#include "format/json/key_tree.h"

key_tree *key_tree_new(builder *b) {
    key_tree *tree = BLD_NEW(b, key_tree, 1);
    tree->slot_count = 1;
    return tree;
}

static void add_to_sieve(key_tree *tree, slice name) {
    uint8_t bit = (uint8_t)(1U << tree->sieved_count++ % 8);
    tree->sieve.last[(name.size ? name.data[name.size - 1] : '"') & 15] |= bit;
    for (int nibble = 0; nibble < 16; nibble++)
        if (name.size == 0 || nibble == ((name.size > 1 ? name.data[name.size - 2] : '"') & 15))
            tree->sieve.second_last[nibble] |= bit;
}

static void add_edge(builder *b, key_tree *tree, key_node *from, slice name, const key_node *target, bool is_flat) {
    key_edge edge = {
        .name = name, .target = target, .is_flat = is_flat, .has_dot = name.size && memchr(name.data, '.', name.size)};
    size_t quoted_size = MIN(name.size + 2, 8);
    for (size_t i = 0; i < quoted_size; i++) {
        uint8_t byte = i == 0 || i > name.size ? '"' : (uint8_t)name.data[name.size - i];
        edge.tail |= (uint64_t)byte << (56 - 8 * i);
        edge.mask |= UINT64_C(0xFF) << (56 - 8 * i);
    }
    /* Such a name is always written with an escape, so its own bytes must never match. */
    if (name.size && (memchr(name.data, '"', name.size) || memchr(name.data, '\\', name.size))) edge.mask = 0;
    LIST_PUSH(b, &from->edges, edge);
    tree->longest_name = MAX(tree->longest_name, name.size);
    if (!is_flat) add_to_sieve(tree, name);
    /* A flat key ends as its last name does, unless that has under two bytes. */
    if (is_flat && target->name.size < 2) add_to_sieve(tree, name);
}

static key_node *find_child(const key_node *node, slice name) {
    for (size_t i = 0; i < node->children.count; i++)
        if (slice_equal(node->children.items[i]->name, name)) return node->children.items[i];
    return NULL;
}

uint32_t key_tree_add(builder *b, key_tree *tree, field_path path) {
    key_node **nodes = BLD_NEW(b, key_node *, path.depth + 1);
    nodes[0] = &tree->root;
    for (size_t depth = 0; depth < path.depth; depth++) {
        if ((nodes[depth + 1] = find_child(nodes[depth], path.names[depth]))) continue;
        key_node *node = nodes[depth + 1] = BLD_NEW(b, key_node, 1);
        *node = (key_node){tree->slot_count++, .name = path.names[depth]};
        LIST_PUSH(b, &nodes[depth]->children, node);
        for (size_t from = 0; from <= depth; from++)
            add_edge(b, tree, nodes[from], field_path_text(b, (field_path){path.names + from, depth + 1 - from}), node,
                     from < depth);
    }
    if (path.depth == 1 && slice_equal(path.names[0], JSON_VALUE_COLUMN)) tree->value_slot = nodes[1]->slot;
    return nodes[path.depth]->slot;
}
