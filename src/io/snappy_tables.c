#include "io/snappy.h"

/* Each lists X(argument, i) for that many i from `first` on. */
#define LIST_4(X, argument, first)                                                                                     \
    X(argument, first), X(argument, (first) + 1), X(argument, (first) + 2), X(argument, (first) + 3)
#define LIST_16(X, argument, first)                                                                                    \
    LIST_4(X, argument, first), LIST_4(X, argument, (first) + 4), LIST_4(X, argument, (first) + 8),                    \
        LIST_4(X, argument, (first) + 12)
#define LIST_64(X, argument)                                                                                           \
    LIST_16(X, argument, 0), LIST_16(X, argument, 16), LIST_16(X, argument, 32), LIST_16(X, argument, 48)

#define IS(kind, tag) ((tag) % 4 == SNAPPY_##kind)
#define LENGTH(tag) (IS(COPY_1, tag) ? (tag) / 4 % 8 + 4 : (tag) / 4 + 1)
#define OFFSET_MASK(tag) (IS(LITERAL, tag) ? 0 : IS(COPY_1, tag) ? UINT8_MAX : UINT16_MAX)
#define OFFSET_HIGH(tag) (IS(COPY_1, tag) ? (tag) / 32 * 256 : 0)
#define LEAST_OFFSET(tag)                                                                                              \
    (IS(COPY_4, tag) || LENGTH(tag) > SNAPPY_MOVE_BYTES ? UINT32_MAX : IS(LITERAL, tag) ? 0 : LENGTH(tag))
#define TAG(base, i)                                                                                                   \
    { OFFSET_MASK((base) + (i)), OFFSET_HIGH((base) + (i)), LEAST_OFFSET((base) + (i)), LENGTH((base) + (i)) }

const snappy_tag snappy_tags[256] = {LIST_64(TAG, 0), LIST_64(TAG, 64), LIST_64(TAG, 128), LIST_64(TAG, 192)};

#define SUM(base, i) ((base) + (i))
#define SOURCE(offset, i) (64 - (offset) + (i) % (offset))
#define ROW(offset)                                                                                                    \
    { LIST_64(SUM, 0), LIST_64(SOURCE, offset) }
#define ROWS_4(first) ROW(first), ROW((first) + 1), ROW((first) + 2), ROW((first) + 3)
#define ROWS_16(first) ROWS_4(first), ROWS_4((first) + 4), ROWS_4((first) + 8), ROWS_4((first) + 12)

_Alignas(64) const uint8_t snappy_sources[SNAPPY_MAX_COPY + 1][2 * SNAPPY_MAX_COPY] = {
    {LIST_64(SUM, 0), LIST_64(SUM, 64)}, ROWS_16(1), ROWS_16(17), ROWS_16(33), ROWS_16(49)};
