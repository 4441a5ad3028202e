/* The small Arrow schemas and arrays that the driver makes itself. ADBC's metadata has unions and fields that cannot
 * be NULL, which no query gives. */
#pragma once

#include "api/adbc/driver.h"

/* Constant schemas. */
#define FIELD(name, format) (&(struct ArrowSchema){format, name, .flags = ARROW_FLAG_NULLABLE})
#define REQUIRED_FIELD(name, format) (&(struct ArrowSchema){format, name})
#define NESTED(name, format, flags, ...)                                                                               \
    {                                                                                                                  \
        format, name, NULL, flags, COUNT_OF(((struct ArrowSchema *[]){__VA_ARGS__})), (struct ArrowSchema *[]) {       \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }

/* A copy that owns all that it points to. */
fletch_status adbc_schema_copy(const struct ArrowSchema *schema, struct ArrowSchema *out, fletch_error *err);
/* Whether arrays of one can be read as the other's. Names do not count. */
bool adbc_same_layout(const struct ArrowSchema *a, const struct ArrowSchema *b);

/* An array that grows by rows. It may be of text, a boolean, an integer, a list, a struct or a dense union. */
typedef struct adbc_column {
    const struct ArrowSchema *field;
    int64_t length, null_count;
    buf *validity, *offsets, *values;
    struct adbc_column *children;
} adbc_column;

#define NO_VALUE ((slice){0})

adbc_column *adbc_column_new(builder *b, const struct ArrowSchema *field);
/* Adds a value as SQL spells it, or NO_VALUE for NULL. */
void adbc_column_add(adbc_column *column, slice value);
/* Ends a list, of what was added to its child since the last one; or a struct, with NULL for the fields not added. */
void adbc_column_end_row(adbc_column *column);
/* Adds a row to a union, and returns the member to add its value to. */
adbc_column *adbc_column_choose(adbc_column *column, int8_t member);
fletch_status adbc_column_export(const adbc_column *column, struct ArrowArray *out, fletch_error *err);

static inline void release_schema(struct ArrowSchema *schema) {
    if (schema && schema->release) schema->release(schema);
}
static inline void release_array(struct ArrowArray *array) {
    if (array && array->release) array->release(array);
}
static inline void release_stream(struct ArrowArrayStream *stream) {
    if (stream && stream->release) stream->release(stream);
}
