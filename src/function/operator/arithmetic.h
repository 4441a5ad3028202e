/* The kernels of the arithmetic operators. A call's `option` is its arithmetic_op. */
#pragma once

#include "function/function.h"
#include "function/operator/loops.h"

/* The operands have the result's layout. */
fletch_status arithmetic_kernel(const fn_call *call, vec *out);
/* The operands come from expr_as_number. Integers give exact integers; anything else goes through DOUBLE. */
fletch_status variant_arithmetic_kernel(const fn_call *call, vec *out);
