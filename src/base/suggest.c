#include "base/suggest.h"

#include <stdio.h>

#include "base/error.h"

#define MAX_NAME_BYTES 64

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(slice a, slice b) {
    uint8_t cost[MAX_NAME_BYTES + 1][MAX_NAME_BYTES + 1];
    for (size_t i = 0; i <= a.size; i++) cost[i][0] = (uint8_t)i;
    for (size_t j = 0; j <= b.size; j++) cost[0][j] = (uint8_t)j;
    for (size_t i = 1; i <= a.size; i++) {
        for (size_t j = 1; j <= b.size; j++) {
            char x = ascii_lower(a.data[i - 1]), y = ascii_lower(b.data[j - 1]);
            int best = MIN(cost[i - 1][j - 1] + (x != y), MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && x == ascii_lower(b.data[j - 2]) && y == ascii_lower(a.data[i - 2]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a.size][b.size];
}

void suggestion_offer(suggestion *s, slice candidate) {
    if (s->wanted.size > MAX_NAME_BYTES || candidate.size > MAX_NAME_BYTES || candidate.size == 0) return;
    size_t cost = edit_distance(s->wanted, candidate);
    size_t longer = MAX(s->wanted.size, candidate.size), shorter = MIN(s->wanted.size, candidate.size);
    bool only_extends = shorter >= 3 && cost == longer - shorter && 3 * shorter >= longer;
    if ((2 * cost > longer && !only_extends) || (s->best.data && cost >= s->best_cost)) return;
    s->best = candidate;
    s->best_cost = cost;
}

suggestion_text suggestion_advice(const suggestion *s) {
    suggestion_text advice = {""};
    if (s->best.data) snprintf(advice.text, sizeof advice.text, "did you mean \"%s\"?", EXCERPT(s->best));
    return advice;
}
