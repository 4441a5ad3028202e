/* Finding the name that a user most likely meant. Start with `(suggestion){wanted}` and offer each candidate. */
#pragma once

#include "base/slice.h"

typedef struct {
    slice wanted;
    slice best;
    size_t best_cost;
} suggestion;

void suggestion_offer(suggestion *s, slice candidate);

typedef struct {
    char text[128];
} suggestion_text;
/* `did you mean "name"?`, or empty if nothing was near. */
suggestion_text suggestion_advice(const suggestion *s);
