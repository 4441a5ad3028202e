/* From a batch's nested vectors to each leaf's levels and dense values, a whole vector at a time. */
#include "format/parquet/variant_write.h"
#include "format/parquet/write_rows.h"
#include "vector/value_text.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)

typedef struct {
    const output_schema *schema;
    uint32_t row_count;
    arena *scratch;
    buf *out;
    fletch_error *err;
} shredder;

/* The entries of every leaf below a node, with the levels that the node's ancestors give them. Those whose definition
 * level reaches `slot_level` are the slots of the node's vector, in order; the others stand for a missing or empty list
 * further up. */
typedef struct {
    uint32_t entry_count, slot_count;
    uint8_t slot_level;
    const uint8_t *repetitions, *definitions; /* Padded. Outside lists there are no repetitions. */
} levels;

/* Bit i becomes byte i. */
ALWAYS_INLINE uint64_t spread_bits(uint8_t bits) {
    uint64_t apart = bits * EACH_BYTE & UINT64_C(0x8040201008040201);
    return (apart + 0x7F * EACH_BYTE) >> 7 & EACH_BYTE;
}

/* One more level for each slot that is not NULL, which implies that no struct above it is. `out` is padded. */
static void define(const output_node *node, const vec *v, const levels *above, uint8_t *restrict out) {
    const uint8_t *in = above->definitions, *validity = (const uint8_t *)v->validity, slot_level = above->slot_level;
    size_t count = above->entry_count;
    if (!node->is_optional || v->type->id == TYPE_NULL) {
        memcpy(out, in, count);
    } else if (!v->has_nulls) {
        for (size_t i = 0; i < count; i++) out[i] = in[i] + (in[i] >= slot_level);
    } else if (above->slot_count == count) {
        for (size_t i = 0; i < count; i += 8) store_u64(out + i, load_u64(in + i) + spread_bits(validity[i / 8]));
    } else {
        for (size_t i = 0, slot = 0; i < count; i++)
            out[i] = in[i] + (in[i] >= slot_level && bitmap_get(v->validity, slot++));
    }
}

ALWAYS_INLINE uint32_t compact(const vec *v, uint32_t slot_count, size_t width, char *restrict out) {
    const char *in = v->data;
    size_t count = 0;
    for (size_t start = 0; start < slot_count; start += 64) {
        for (uint64_t bits = v->validity[start / 64] & low_bits(slot_count - start); bits; bits &= bits - 1)
            memcpy(out + width * count++, in + width * (start + lowest_bit(bits)), width);
    }
    return (uint32_t)count;
}

static fletch_status drop_nulls(const shredder *s, const vec *v, uint32_t slot_count, vec *out) {
    *out = (vec){v->type, .count = v->type->id == TYPE_NULL ? 0 : slot_count, .data = v->data};
    if (!v->has_nulls || !out->count) return FLETCH_OK;
    size_t width = v->type->width_bytes;
    if (!(out->data = arena_alloc(s->scratch, slot_count * width))) return err_nomem(s->err);
    switch (width) {
    case 1: out->count = compact(v, slot_count, 1, out->data); break;
    case 4: out->count = compact(v, slot_count, 4, out->data); break;
    case 8: out->count = compact(v, slot_count, 8, out->data); break;
    case 16: out->count = compact(v, slot_count, 16, out->data); break;
    default: out->count = compact(v, slot_count, width, out->data);
    }
    return FLETCH_OK;
}

static fletch_status in_column(const output_node *node, fletch_status status, fletch_error *err) {
    if (status == FLETCH_OK || status == FLETCH_NOMEM) return status;
    return err_append(err, ", in column \"%s\"", EXCERPT(node->label));
}

static fletch_status shred_leaf(const shredder *s, const output_node *node, const vec *v, const levels *above) {
    const output_leaf *leaf = &s->schema->leaves.items[node->first_leaf];
    size_t repetition_bytes = above->repetitions ? above->entry_count : 0, header_at = s->out->size;
    char *at = buf_reserve(s->out, sizeof(leaf_header) + repetition_bytes + above->entry_count);
    if (!at) return err_nomem(s->err);
    at += sizeof(leaf_header);
    if (repetition_bytes) memcpy(at, above->repetitions, repetition_bytes);
    define(node, v, above, (uint8_t *)at + repetition_bytes);
    buf_commit(s->out, at + repetition_bytes + above->entry_count);

    vec values;
    size_t values_at = s->out->size;
    TRY(drop_nulls(s, v, above->slot_count, &values));
    if (values.count) TRY(in_column(node, pq_store_values(leaf, &values, s->out, s->err), s->err));
    size_t value_bytes = (size_t)values.count * leaf->slot_bytes;
    leaf_header header = {s->row_count,
                          {repetition_bytes, above->entry_count, value_bytes, s->out->size - values_at - value_bytes}};
    memcpy(s->out->data + header_at, &header, sizeof header);
    return FLETCH_OK;
}

static fletch_status shred_as_json(const shredder *s, const output_node *node, const vec *v, const levels *above) {
    vec texts = {type_of(TYPE_JSON), .has_nulls = v->has_nulls, .count = above->slot_count, .validity = v->validity};
    if (!(texts.data = arena_alloc(s->scratch, texts.count * sizeof(str)))) return err_nomem(s->err);
    value_writer append = value_json_writer(v->type);
    size_t end = s->out->size; /* The room after it holds each text for a moment. */
    FOR_EACH_VALID (&texts, slot) {
        append(v, slot, s->out);
        TRY(buf_status(s->out, s->err));
        TRY(vec_set_text(&texts, slot, slice_after(buf_slice(s->out), end), s->scratch, s->err));
        s->out->size = end;
    }
    return shred_leaf(s, node, &texts, above);
}

static fletch_status shred(const shredder *s, const output_node *node, const vec *v, const levels *above);

/* Makes `*elements` the elements of all the lists, in order, and counts the entries that they make. */
static fletch_status line_up(const shredder *s, const output_node *node, const vec *lists, const levels *own,
                             vec *elements, levels *below) {
    const list_range *ranges = lists->data;
    uint64_t element_count = 0, entry_count = own->entry_count;
    bool is_in_order = true;
    for (uint32_t slot = 0; slot < own->slot_count; slot++) {
        if (vec_slot_is_null(lists, slot) || !ranges[slot].count) continue;
        is_in_order &= ranges[slot].offset == element_count;
        element_count += ranges[slot].count;
        entry_count += ranges[slot].count - 1;
    }
    if (entry_count > INT32_MAX)
        return in_column(node, err_set(s->err, FLETCH_VALUE, "lists are too long to be written as Parquet"), s->err);
    *below = (levels){(uint32_t)entry_count, (uint32_t)element_count, node->definition_level + 1};
    *elements = *lists->children;
    if (is_in_order) return FLETCH_OK;
    uint32_t *slots = arena_alloc(s->scratch, element_count * sizeof *slots), *next = slots;
    if (!slots) return err_nomem(s->err);
    for (uint32_t slot = 0; slot < own->slot_count; slot++)
        if (!vec_slot_is_null(lists, slot))
            for (uint32_t i = 0; i < ranges[slot].count; i++) *next++ = ranges[slot].offset + i;
    TRY(vec_alloc(elements->type, below->slot_count, s->scratch, elements, s->err));
    return vec_copy(lists->children, slots, below->slot_count, elements, NULL, 0, s->scratch, s->err);
}

static bool has_null(const vec *v, uint32_t slot_count) {
    for (uint32_t slot = 0; v->has_nulls && slot < slot_count; slot++)
        if (vec_slot_is_null(v, slot)) return true;
    return false;
}

static fletch_status shred_list(const shredder *s, const output_node *node, const vec *lists, const levels *own) {
    vec elements;
    levels below = {0};
    TRY(line_up(s, node, lists, own, &elements, &below));
    if (lists->type->id == TYPE_MAP && has_null(&elements.children[0], below.slot_count))
        return in_column(node, err_set(s->err, FLETCH_VALUE, "cannot write a map's NULL key as Parquet"), s->err);
    uint8_t *repetitions = arena_alloc_padded(s->scratch, below.entry_count);
    uint8_t *definitions = arena_alloc_padded(s->scratch, below.entry_count);
    if (!repetitions || !definitions) return err_nomem(s->err);
    /* Every entry starts as a further element of its list, so only each list's first one is left to set. */
    memset(repetitions, node->repetition_level + 1, below.entry_count);
    memset(definitions, below.slot_level, below.entry_count);
    const list_range *range = lists->data;
    for (size_t i = 0, at = 0; i < own->entry_count; i++) {
        uint8_t level = own->definitions[i];
        uint32_t count = level == node->definition_level ? range->count : 0;
        range += level >= own->slot_level;
        repetitions[at] = own->repetitions ? own->repetitions[i] : 0;
        definitions[at] = level + (count > 0);
        at += MAX(count, 1);
    }
    below.repetitions = repetitions;
    below.definitions = definitions;
    return shred(s, node->children, &elements, &below);
}

static fletch_status shred_fields(const shredder *s, const output_node *node, const vec *fields, const levels *own) {
    for (size_t i = 0; i < node->child_count; i++) TRY(shred(s, &node->children[i], &fields[i], own));
    return FLETCH_OK;
}

static fletch_status shred(const shredder *s, const output_node *node, const vec *v, const levels *above) {
    if (!node->child_count) return (pq_is_written_as_json(v->type) ? shred_as_json : shred_leaf)(s, node, v, above);
    levels own = *above;
    uint8_t *definitions = arena_alloc_padded(s->scratch, own.entry_count);
    if (!definitions) return err_nomem(s->err);
    define(node, v, above, definitions);
    own.definitions = definitions;
    if (v->type->layout == LAYOUT_LIST) return shred_list(s, node, v, &own);
    if (v->type->layout == LAYOUT_STRUCT) return shred_fields(s, node, v->children, &own);
    vec parts[2];
    TRY(in_column(node, pq_variant_write(v, own.slot_count, s->scratch, &parts[0], &parts[1], s->err), s->err));
    return shred_fields(s, node, parts, &own);
}

fletch_status pq_shred_batch(const output_schema *schema, const batch *rows, arena *scratch, buf *out,
                             fletch_error *err) {
    static const uint8_t zeros[DEFAULT_BATCH_ROWS + PADDING_BYTES];
    shredder s = {schema, rows->row_count, scratch, out, err};
    return shred_fields(&s, &schema->root, rows->columns,
                        &(levels){rows->row_count, rows->row_count, .definitions = zeros});
}
