/* round, round_even, floor, ceil and trunc: a number of any type, and perhaps a count of digits after the point. */
#pragma once

#include "function/function.h"

expr *rounding_bind_nearest(builder *b, expr *call);
expr *rounding_bind_even(builder *b, expr *call);
expr *rounding_bind_down(builder *b, expr *call);
expr *rounding_bind_up(builder *b, expr *call);
expr *rounding_bind_toward_zero(builder *b, expr *call);
