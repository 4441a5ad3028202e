/* VARIANT: a value of any kind.
 *
 * It is held as well-formed JSON text with no outer spaces (inner ones are allowed), so the JSON reader makes one by
 * pointing at its input, and an integer of any length keeps every digit. A kind that JSON lacks is a JSON string
 * behind one tag byte below 0x09, which no JSON text has outside a string. A JSON null at the top is SQL's NULL, so
 * it appears only inside lists and objects. */
#pragma once

#include "vector/vec.h"

/* Appends the variant's sort key (see sort_key.h). Numbers are equal by value, and text that is an integer's one
 * canonical spelling is that integer. Booleans come first, then numbers, text, the tagged kinds, lists and objects. */
void variant_append_key(slice variant, buf *out);
/* Appends it as minified JSON: times in ISO 8601, binary in base64. */
void variant_append_json(slice variant, buf *out);
/* Appends a row, of any type, as a variant. */
void variant_append_value(const vec *v, uint32_t row, buf *out);
