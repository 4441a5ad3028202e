#pragma once

#include "function/aggregate.h"

/* mode, for an argument of any type. */
extern const agg_class mode_class;
