/* The inner source's estimate, scaled up to the files that it lacks since the filters are applied to it again. */
#include "dataset/partitions_internal.h"
#include "function/key_set.h"
#include "scan/estimates.h"

static void estimate_key(builder *b, const partition_key *key, field_estimate *out) {
    key_set seen;
    if (!key_set_init(&seen, key->texts.count, b->mem)) bld_need(b, NULL);
    FOR_EACH_VALID (&key->texts, file) out->distinct_count += key_set_add(&seen, &VEC_AT(&key->texts, str, file));
    if (key->values.type->layout >= LAYOUT_INTERVAL) return;
    FOR_EACH_VALID (&key->values, file) {
        double value = estimate_number(&key->values, file);
        estimate_enclose(out, value, value);
    }
}

double partitions_estimate(source *src, builder *b, const scan_field *fields, size_t field_count,
                           field_estimate *estimates) {
    const partitioned *p = (const partitioned *)src;
    const field_source *origins = partitions_find_origins(b, p, &(scan_request){fields, field_count});
    LIST_OF(scan_field) inner_fields = {0};
    for (size_t i = 0; i < field_count; i++)
        if (!origins[i].key) LIST_PUSH(b, &inner_fields, fields[i]);
    field_estimate *inner = BLD_NEW(b, field_estimate, inner_fields.count);
    double inner_rows = p->inner->class->estimate(p->inner, b, inner_fields.items, inner_fields.count, inner);
    for (size_t i = 0; i < field_count; i++) {
        if (!origins[i].key) {
            estimates[i] = *inner++;
            continue;
        }
        estimate_key(b, origins[i].key, &estimates[i]);
        estimates[i].has_range &= type_equal(origins[i].key->values.type, fields[i].type);
    }
    return inner_rows * p->file_count / p->inner_count;
}
