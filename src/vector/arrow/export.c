/* Gives Arrow trees their ownership. A consumer may move any node out of its parent and release it later, on another
 * thread, so each node holds a reference to the arena that the whole tree lies in. */
#include "vector/arrow/export.h"

#include "vector/arrow/layout.h"

arrow_owner *arrow_owner_new(mem_budget *budget) {
    arrow_owner *owner = mem_alloc(budget, sizeof *owner);
    if (owner) *owner = (arrow_owner){.mem = {budget}};
    return owner;
}

static void owner_free(arrow_owner *owner) {
    arena_release(&owner->mem);
    mem_free(owner);
}

static void drop_node(arrow_owner *owner) {
    if (atomic_fetch_sub(&owner->node_count, 1) == 1) owner_free(owner);
}

static void release_schema(struct ArrowSchema *node) {
    for (int64_t i = 0; i < node->n_children; i++)
        if (node->children[i]->release) release_schema(node->children[i]);
    if (node->dictionary && node->dictionary->release) release_schema(node->dictionary);
    node->release = NULL;
    drop_node(node->private_data);
}

static void release_array(struct ArrowArray *node) {
    for (int64_t i = 0; i < node->n_children; i++)
        if (node->children[i]->release) release_array(node->children[i]);
    if (node->dictionary && node->dictionary->release) release_array(node->dictionary);
    node->release = NULL;
    drop_node(node->private_data);
}

static void own_schema(arrow_owner *owner, struct ArrowSchema *node) {
    owner->node_count++;
    node->private_data = owner;
    node->release = release_schema;
    for (int64_t i = 0; i < node->n_children; i++) own_schema(owner, node->children[i]);
    if (node->dictionary) own_schema(owner, node->dictionary);
}

static void own_array(arrow_owner *owner, struct ArrowArray *node) {
    owner->node_count++;
    node->private_data = owner;
    node->release = release_array;
    for (int64_t i = 0; i < node->n_children; i++) own_array(owner, node->children[i]);
    if (node->dictionary) own_array(owner, node->dictionary);
}

fletch_status arrow_owner_adopt(arrow_owner *owner, fletch_status status, struct ArrowArray *tree) {
    if (status == FLETCH_OK)
        own_array(owner, tree);
    else
        owner_free(owner);
    return status;
}

fletch_status arrow_export_schema(const type *columns, mem_budget *budget, struct ArrowSchema *out, fletch_error *err) {
    out->release = NULL;
    arrow_owner *owner = arrow_owner_new(budget);
    if (!owner) return err_nomem(err);
    fletch_status status = arrow_lay_out_schema(columns, &owner->mem, out, err);
    if (status == FLETCH_OK)
        own_schema(owner, out);
    else
        owner_free(owner);
    return status;
}

fletch_status arrow_export_batch(const arrow_field *table, const batch *rows, mem_budget *budget,
                                 struct ArrowArray *out, size_t *size_bytes, fletch_error *err) {
    out->release = NULL;
    arrow_owner *owner = arrow_owner_new(budget);
    if (!owner) return err_nomem(err);
    arena scratch = {budget};
    buf text = {budget};
    fletch_status status = arrow_lay_out_batch(table, rows, &(arrow_workspace){&owner->mem, &scratch, &text}, out, err);
    arena_release(&scratch);
    buf_release(&text);
    *size_bytes = owner->mem.size_bytes;
    return arrow_owner_adopt(owner, status, out);
}
