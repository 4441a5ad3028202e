#include "io/snappy.h"

/* Each lists X(argument, i) for that many i from `first` on. */
#define LIST_4(X, argument, first)                                                                                     \
    X(argument, first), X(argument, (first) + 1), X(argument, (first) + 2), X(argument, (first) + 3)
#define LIST_16(X, argument, first)                                                                                    \
    LIST_4(X, argument, first), LIST_4(X, argument, (first) + 4), LIST_4(X, argument, (first) + 8),                    \
        LIST_4(X, argument, (first) + 12)
#define LIST_64(X, argument)                                                                                           \
    LIST_16(X, argument, 0), LIST_16(X, argument, 16), LIST_16(X, argument, 32), LIST_16(X, argument, 48)

#define SUM(base, i) ((base) + (i))
#define SOURCE(offset, i) (64 - (offset) + (i) % (offset))
#define ROW(offset)                                                                                                    \
    { LIST_64(SUM, 0), LIST_64(SOURCE, offset) }
#define ROWS_4(first) ROW(first), ROW((first) + 1), ROW((first) + 2), ROW((first) + 3)
#define ROWS_16(first) ROWS_4(first), ROWS_4((first) + 4), ROWS_4((first) + 8), ROWS_4((first) + 12)

_Alignas(64) const uint8_t snappy_sources[SNAPPY_MAX_COPY + 1][2 * SNAPPY_MAX_COPY] = {
    {LIST_64(SUM, 0), LIST_64(SUM, 64)}, ROWS_16(1), ROWS_16(17), ROWS_16(33), ROWS_16(49)};
