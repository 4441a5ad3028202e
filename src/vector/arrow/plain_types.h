/* The Arrow types that its libraries in every language read. */
#pragma once

#include "vector/type.h"

/* `t`, without those origins that are views, run ends, large lists or narrow decimals. Its vectors are the same. */
const type *arrow_plain_type(builder *b, const type *t, bool allows_dictionaries);
