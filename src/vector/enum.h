/* ENUM types. A value is the position of its label, so comparing, grouping and sorting treat it as an integer. */
#pragma once

#include "vector/type.h"

typedef struct enum_labels {
    uint32_t count, slot_mask;
    const slice *texts;
    const uint32_t *slots; /* Positions plus one, by the hash of the text. */
} enum_labels;

/* Copies the labels. Fails if one comes twice. */
const type *type_enum(builder *b, const slice *labels, size_t count);
bool enum_find(const enum_labels *labels, slice text, uint32_t *position);
bool enum_labels_equal(const enum_labels *a, const enum_labels *b);
