/* Functions that are defined by an expression over their arguments. Each argument is still computed only once, however
 * often the formula reads it. */
#pragma once

#include "function/function.h"

/* What stands for an argument of `call` in its formula. */
expr *formula_arg(builder *b, const expr *call, size_t index);
/* Completes a call of a function that is FN_BUILDS_RESULT. The formula must follow from the arguments alone. */
expr *formula_bind(expr *call, const expr *formula);
