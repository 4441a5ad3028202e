/* Data frames have no 128-bit integer, and no interval with months. So a column of either becomes 64-bit integers or
 * durations, if those hold all of its values. */
#include "module.h"

#define NS_PER_DAY (INT64_C(86400) * 1000000000)

typedef struct {
    const char *from_format, *to_format;
    bool (*narrow)(const char *value, int64_t *out);
} narrowing;

static bool narrow_hugeint(const char *value, int64_t *out) {
    __int128 wide;
    memcpy(&wide, value, sizeof wide);
    return (*out = (int64_t)wide) == wide;
}

static bool narrow_interval(const char *value, int64_t unit_ns, int64_t *out) {
    month_day_nano span;
    memcpy(&span, value, sizeof span);
    /* The lowest integer is pandas' NaT. */
    return !span.months && span.nanos % unit_ns == 0 &&
           !__builtin_add_overflow((__int128)span.days * (NS_PER_DAY / unit_ns), span.nanos / unit_ns, out) &&
           *out != INT64_MIN;
}

static bool narrow_to_micros(const char *value, int64_t *out) { return narrow_interval(value, 1000, out); }

static bool narrow_to_nanos(const char *value, int64_t *out) { return narrow_interval(value, 1, out); }

static const narrowing narrowings[] = {
    {"d:38,0", "l", narrow_hugeint}, {"tin", "tDu", narrow_to_micros}, {"tin", "tDn", narrow_to_nanos}};

/* With NULL for `out`, it only checks. */
static bool narrow_values(const narrowing *how, const struct ArrowArray *column, int64_t *out, uint8_t *out_validity) {
    const uint8_t *validity = column->null_count ? column->buffers[0] : NULL;
    for (int64_t i = 0, value; i < column->length; i++) {
        int64_t slot = column->offset + i;
        if (validity && !(validity[slot / 8] >> slot % 8 & 1)) continue;
        if (!how->narrow((const char *)column->buffers[1] + 16 * slot, &value)) return false;
        if (!out) continue;
        out[i] = value;
        out_validity[i / 8] |= 1 << i % 8;
    }
    return true;
}

static const narrowing *choose(const batch_queue *queue, int64_t index) {
    const struct ArrowSchema *node = queue->schema.children[index];
    if (node->format[0] == 'd' && !schema_has_metadata(node, SQL_TYPE_KEY, "HUGEINT")) return NULL;
    for (const narrowing *how = narrowings; how < narrowings + COUNT_OF(narrowings); how++) {
        bool fits = strcmp(node->format, how->from_format) == 0;
        for (size_t i = queue->first; fits && i < queue->end; i++)
            fits = narrow_values(how, queue->batches[i].children[index], NULL, NULL);
        if (fits) return how;
    }
    return NULL;
}

static bool narrow_column(const narrowing *how, const struct ArrowArray *column, struct ArrowArray *out) {
    if (!array_init(out, column->length, 2, 0)) return false;
    uint8_t *validity = calloc((size_t)column->length / 8 + 1, 1);
    int64_t *values = calloc((size_t)column->length + 1, sizeof *values);
    out->buffers[0] = validity;
    out->buffers[1] = values;
    out->null_count = column->null_count;
    return validity && values && narrow_values(how, column, values, validity);
}

static bool narrow_batch(const narrowing *how, int64_t index, struct ArrowArray *batch) {
    struct ArrowArray own;
    if (!array_init(&own, batch->length, 1, batch->n_children)) return false;
    if (!narrow_column(how, batch->children[index], own.children[index])) {
        release_array(&own);
        return false;
    }
    own.offset = batch->offset;
    for (int64_t i = 0; i < batch->n_children; i++) {
        if (i == index) continue;
        *own.children[i] = *batch->children[i];
        batch->children[i]->release = NULL;
    }
    release_array(batch);
    *batch = own;
    return true;
}

bool queue_narrow(batch_queue *queue) {
    for (int64_t index = 0; index < queue->schema.n_children; index++) {
        const narrowing *how = choose(queue, index);
        if (!how) continue;
        for (size_t i = queue->first; i < queue->end; i++)
            if (!narrow_batch(how, index, &queue->batches[i])) return false;
        queue->schema.children[index]->format = how->to_format;
        queue->schema.children[index]->metadata = NULL;
    }
    return true;
}
