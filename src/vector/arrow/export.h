/* Types and batches through Arrow's C data interface. What is exported is self-contained: it is charged to `budget`,
 * and lives until its consumer releases it, on any thread. `columns` is a STRUCT type. */
#pragma once

#include "vector/arrow/field.h"
#include "vector/vec.h"

fletch_status arrow_export_schema(const type *columns, mem_budget *budget, struct ArrowSchema *out, fletch_error *err);
/* `table` is from arrow_tree_for_export. `*size_bytes` is about what the result holds. */
fletch_status arrow_export_batch(const arrow_field *table, const batch *rows, mem_budget *budget,
                                 struct ArrowArray *out, size_t *size_bytes, fletch_error *err);

/* For arrays that are laid out in some other way. */
typedef struct {
    atomic_size_t node_count;
    arena mem;
} arrow_owner;

/* NULL if out of memory. */
arrow_owner *arrow_owner_new(mem_budget *budget);
/* Gives each node of a tree in `owner->mem` its `release`; or, if making it has failed with `status`, frees it. */
fletch_status arrow_owner_adopt(arrow_owner *owner, fletch_status status, struct ArrowArray *tree);
