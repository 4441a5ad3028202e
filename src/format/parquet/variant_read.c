/* Rebuilds each row as our text, from its shredded columns and from what is left in the binary encoding. An object's
 * keys come out sorted, so the text does not depend on how the value was shredded. */
#include "format/parquet/variant_read.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json_text.h"
#include "base/number_text.h"
#include "base/text_kernels.h"
#include "format/parquet/variant_encoding.h"
#include "vector/variant.h"

/* A group of `value` and `typed_value`: the column itself, a list's elements, or an object's field. */
typedef struct shredding {
    slice name;
    const vec *value, *typed;   /* Either may be NULL. */
    struct shredding *children; /* Of `typed`: its elements, or its fields in order of name. */
    size_t child_count;
} shredding;

/* Unsigned integers of one to four bytes each. */
typedef struct {
    const char *data;
    unsigned width_bytes;
} packed_integers;

/* The names in a row's metadata. Each one is checked when it is used. */
typedef struct {
    uint32_t count;
    packed_integers offsets;
    slice text;
} key_dictionary;

typedef struct {
    uint32_t count;
    packed_integers key_ids, offsets;
    slice values;
} container;

typedef struct {
    slice name;
    slice value; /* Runs on to the end of the object. */
} member;

typedef struct {
    key_dictionary keys;
    /* Of the `value` in hand. Offsets could name one value many times over, at every level; this stops that. */
    size_t unread_bytes;
    buf text;
    buf members; /* A stack: those of each open object. */
    const text_kernel_table *text_kernels;
    fletch_error *err;
} reader;

static fletch_status damaged(reader *r, const char *fault) {
    return err_set(r->err, FLETCH_DATA, "a VARIANT is damaged (%s)", fault);
}
static fletch_status cut_off(reader *r) { return damaged(r, "a value is cut off"); }
static fletch_status too_long(reader *r) {
    return err_set(r->err, FLETCH_DATA, "a VARIANT is longer than 2 GiB as text");
}

static uint32_t packed_at(packed_integers integers, size_t index) {
    const uint8_t *bytes = (const uint8_t *)integers.data + index * integers.width_bytes;
    uint32_t value = bytes[0];
    for (unsigned i = 1; i < integers.width_bytes; i++) value |= (uint32_t)bytes[i] << 8 * i;
    return value;
}

static bool take_integers(slice *in, uint64_t count, unsigned width_bytes, packed_integers *out) {
    if (count * width_bytes > in->size) return false;
    *out = (packed_integers){in->data, width_bytes};
    *in = slice_after(*in, (size_t)count * width_bytes);
    return true;
}

static bool take_integer(slice *in, unsigned width_bytes, uint32_t *out) {
    packed_integers one;
    if (!take_integers(in, 1, width_bytes, &one)) return false;
    *out = packed_at(one, 0);
    return true;
}

static fletch_status open_metadata(reader *r, slice in) {
    uint32_t header;
    if (!take_integer(&in, 1, &header)) return damaged(r, "its metadata is missing");
    if ((header & 0x0F) != PQ_VARIANT_VERSION)
        return err_set(r->err, FLETCH_DATA, "a VARIANT has the unknown version %u", header & 0x0F);
    unsigned width_bytes = (header >> 6) + 1;
    /* The specification's own examples give an empty dictionary no offset. */
    if (!take_integer(&in, width_bytes, &r->keys.count) ||
        !take_integers(&in, r->keys.count ? r->keys.count + UINT64_C(1) : 0, width_bytes, &r->keys.offsets))
        return damaged(r, "its metadata is cut off");
    r->keys.text = in;
    return FLETCH_OK;
}

static fletch_status find_key(reader *r, uint32_t id, slice *out) {
    if (id >= r->keys.count) return damaged(r, "a key is not in its metadata");
    uint32_t start = packed_at(r->keys.offsets, id), end = packed_at(r->keys.offsets, id + (size_t)1);
    if (start > end || end > r->keys.text.size) return damaged(r, "a key lies outside its metadata");
    *out = (slice){r->keys.text.data + start, end - start};
    return FLETCH_OK;
}

/* Primitives. */

/* Those that their first byte says all about have the NULL type here. */
static const struct {
    type_id id;
    uint8_t size_bytes;
} primitives[PQ_PRIMITIVE_COUNT] = {[PQ_PRIMITIVE_INT8] = {TYPE_TINYINT, 1},
                                    [PQ_PRIMITIVE_INT16] = {TYPE_SMALLINT, 2},
                                    [PQ_PRIMITIVE_INT32] = {TYPE_INTEGER, 4},
                                    [PQ_PRIMITIVE_INT64] = {TYPE_BIGINT, 8},
                                    [PQ_PRIMITIVE_FLOAT] = {TYPE_FLOAT, 4},
                                    [PQ_PRIMITIVE_DOUBLE] = {TYPE_DOUBLE, 8},
                                    [PQ_PRIMITIVE_DECIMAL4] = {TYPE_DECIMAL, 5},
                                    [PQ_PRIMITIVE_DECIMAL8] = {TYPE_DECIMAL, 9},
                                    [PQ_PRIMITIVE_DECIMAL16] = {TYPE_DECIMAL, 17},
                                    [PQ_PRIMITIVE_DATE] = {TYPE_DATE, 4},
                                    [PQ_PRIMITIVE_TIME] = {TYPE_TIME, 8},
                                    [PQ_PRIMITIVE_UTC_MICROS] = {TYPE_TIMESTAMPTZ, 8},
                                    [PQ_PRIMITIVE_LOCAL_MICROS] = {TYPE_TIMESTAMP, 8},
                                    [PQ_PRIMITIVE_UTC_NANOS] = {TYPE_TIMESTAMPTZ_NS, 8},
                                    [PQ_PRIMITIVE_LOCAL_NANOS] = {TYPE_TIMESTAMP_NS, 8},
                                    [PQ_PRIMITIVE_UUID] = {TYPE_UUID, 16},
                                    [PQ_PRIMITIVE_BINARY] = {TYPE_BLOB},
                                    [PQ_PRIMITIVE_STRING] = {TYPE_VARCHAR}};

static fletch_status append_string(reader *r, slice text) {
    if (r->text_kernels->valid_utf8_bytes(text) != text.size)
        return err_set(r->err, FLETCH_DATA, "a VARIANT holds the text \"%s\", which is not UTF-8", EXCERPT(text));
    json_append_string(&r->text, text);
    return FLETCH_OK;
}

static fletch_status append_scalar(reader *r, const vec *v, uint32_t slot) {
    if (v->type->id == TYPE_TIME && (uint64_t)VEC_DATA(v, int64_t)[slot] > US_PER_DAY)
        return err_set(r->err, FLETCH_DATA, "a VARIANT holds a time of %" PRId64 " microseconds, which no day has",
                       VEC_DATA(v, int64_t)[slot]);
    variant_append_value(v, slot, &r->text);
    return FLETCH_OK;
}

static fletch_status append_one(reader *r, const type *t, void *value) {
    return append_scalar(r, &(vec){t, .count = 1, .data = value}, 0);
}

static fletch_status append_decimal(reader *r, slice bytes) {
    unsigned scale = (uint8_t)bytes.data[0];
    i128 digits = (int8_t)slice_end(bytes)[-1] < 0 ? -1 : 0;
    memcpy(&digits, bytes.data + 1, bytes.size - 1);
    i128 limit = powers_of_ten[MAX_DECIMAL_DIGITS];
    if (scale > MAX_DECIMAL_DIGITS || digits >= limit || digits <= -limit)
        return damaged(r, "a decimal has more than 38 digits");
    return append_one(r, type_decimal(MAX_DECIMAL_DIGITS, scale), &digits);
}

static fletch_status count_as_read(reader *r, size_t size_bytes) {
    if (size_bytes > r->unread_bytes) return damaged(r, "its values overlap");
    r->unread_bytes -= size_bytes;
    return FLETCH_OK;
}

/* `in` follows the first byte. */
static fletch_status append_primitive(reader *r, unsigned primitive, slice in) {
    if (primitive >= PQ_PRIMITIVE_COUNT)
        return err_set(r->err, FLETCH_DATA, "a VARIANT holds a value of the unknown type %u", primitive);
    type_id id = primitives[primitive].id;
    uint32_t size_bytes = primitives[primitive].size_bytes;
    if ((id == TYPE_BLOB || id == TYPE_VARCHAR) && !take_integer(&in, sizeof(uint32_t), &size_bytes)) return cut_off(r);
    if (size_bytes > in.size) return cut_off(r);
    TRY(count_as_read(r, size_bytes));
    in.size = size_bytes;

    union {
        i128 fixed;
        str bytes;
    } value;
    switch (id) {
    case TYPE_NULL:
        buf_append_text(&r->text, primitive == PQ_PRIMITIVE_NULL   ? "null"
                                  : primitive == PQ_PRIMITIVE_TRUE ? "true"
                                                                   : "false");
        return FLETCH_OK;
    case TYPE_VARCHAR: return append_string(r, in);
    case TYPE_DECIMAL: return append_decimal(r, in);
    case TYPE_BLOB: value.bytes = str_of(in); break;
    case TYPE_UUID:
        value.fixed =
            (i128)((u128)__builtin_bswap64(load_u64(in.data)) << 64 | __builtin_bswap64(load_u64(in.data + 8))) ^
            I128_MIN;
        break;
    default: memcpy(&value, in.data, in.size);
    }
    return append_one(r, type_of(id), &value);
}

/* Lists and objects. */

static fletch_status append_encoded(reader *r, slice in, unsigned depth);
static fletch_status append_shredded(reader *r, const shredding *s, uint32_t slot, unsigned depth);

static bool is_encoded_object(slice in) { return in.size && (in.data[0] & 3) == PQ_BASIC_OBJECT; }

/* `in` is not empty. */
static fletch_status open_container(reader *r, slice in, unsigned depth, container *out) {
    if (depth >= JSON_MAX_DEPTH)
        return err_set(r->err, FLETCH_DATA, "a VARIANT is nested more than %d levels deep", JSON_MAX_DEPTH);
    bool is_object = is_encoded_object(in);
    unsigned bits = (uint8_t)in.data[0] >> 2;
    bool is_large = bits & (is_object ? PQ_OBJECT_IS_LARGE : PQ_ARRAY_IS_LARGE);
    slice rest = slice_after(in, 1);
    if (!take_integer(&rest, is_large ? 4 : 1, &out->count) ||
        !take_integers(&rest, is_object ? out->count : 0, (bits >> 2 & 3) + 1, &out->key_ids) ||
        !take_integers(&rest, out->count + UINT64_C(1), (bits & 3) + 1, &out->offsets))
        return cut_off(r);
    out->values = (slice){rest.data, packed_at(out->offsets, out->count)};
    return out->values.size > rest.size ? cut_off(r) : count_as_read(r, in.size - rest.size);
}

static fletch_status find_value(reader *r, const container *c, uint32_t index, slice *out) {
    uint32_t offset = packed_at(c->offsets, index);
    if (offset >= c->values.size) return damaged(r, "a value lies outside its list or object");
    *out = slice_after(c->values, offset);
    return FLETCH_OK;
}

/* Keys and dictionary-encoded columns repeat long text at little cost to a file, so the size is checked as it grows. */
static fletch_status check_room(reader *r) {
    return r->text.size > STR_MAX_BYTES ? too_long(r) : buf_status(&r->text, r->err);
}

static fletch_status append_encoded_list(reader *r, slice in, unsigned depth) {
    container list;
    TRY(open_container(r, in, depth, &list));
    buf_append_char(&r->text, '[');
    for (uint32_t i = 0; i < list.count; i++) {
        slice element;
        if (i) buf_append_char(&r->text, ',');
        TRY(find_value(r, &list, i, &element));
        TRY(append_encoded(r, element, depth + 1));
        TRY(check_room(r));
    }
    buf_append_char(&r->text, ']');
    return FLETCH_OK;
}

/* For anything that starts with its name. */
static int compare_names(const void *a, const void *b) { return slice_compare(*(const slice *)a, *(const slice *)b); }

/* Pushes an encoded object's members in order of name. They should be stored so, but not every writer does that. */
static fletch_status push_members(reader *r, slice in, unsigned depth) {
    container object;
    TRY(open_container(r, in, depth, &object));
    member *members = (member *)buf_reserve(&r->members, object.count * sizeof *members);
    if (!members) return err_nomem(r->err);
    r->members.size += object.count * sizeof *members;
    bool is_sorted = true;
    uint64_t name_bytes = 0;
    for (uint32_t i = 0; i < object.count; i++) {
        TRY(find_key(r, packed_at(object.key_ids, i), &members[i].name));
        TRY(find_value(r, &object, i, &members[i].value));
        name_bytes += members[i].name.size;
        if (name_bytes > STR_MAX_BYTES) return too_long(r);
        is_sorted = is_sorted && (i == 0 || compare_names(&members[i - 1], &members[i]) < 0);
    }
    if (is_sorted) return FLETCH_OK;
    qsort(members, object.count, sizeof *members, compare_names);
    for (uint32_t i = 1; i < object.count; i++)
        if (slice_equal(members[i - 1].name, members[i].name))
            return err_set(r->err, FLETCH_DATA, "a VARIANT has the key \"%s\" twice in one object",
                           EXCERPT(members[i].name));
    return FLETCH_OK;
}

static fletch_status begin_member(reader *r, slice name) {
    TRY(check_room(r));
    if (r->text.data[r->text.size - 1] != '{') buf_append_char(&r->text, ',');
    TRY(append_string(r, name));
    buf_append_char(&r->text, ':');
    return FLETCH_OK;
}

static bool has_slot(const vec *v, uint32_t slot) { return v && !vec_slot_is_null(v, slot); }

static fletch_status append_field(reader *r, const shredding *s, uint32_t slot, unsigned depth) {
    if (!has_slot(s->value, slot) && !has_slot(s->typed, slot)) return FLETCH_OK;
    TRY(begin_member(r, s->name));
    size_t unread_bytes = r->unread_bytes; /* The object's own `value` goes on afterwards. */
    TRY(append_shredded(r, s, slot, depth));
    r->unread_bytes = unread_bytes;
    return FLETCH_OK;
}

/* Merges the members of `encoded`, if it is not empty, with the shredded fields of `s`, if it is not NULL. */
static fletch_status append_object(reader *r, slice encoded, const shredding *s, uint32_t slot, unsigned depth) {
    size_t start = r->members.size, next_field = 0, field_count = s ? s->child_count : 0;
    if (encoded.size) TRY(push_members(r, encoded, depth));
    buf_append_char(&r->text, '{');
    for (size_t at = start, end = r->members.size; at < end; at += sizeof(member)) {
        member each = *(const member *)(r->members.data + at); /* Copied, since the stack may move. */
        for (int order; next_field < field_count && (order = compare_names(&s->children[next_field], &each)) <= 0;) {
            if (order == 0)
                return err_set(r->err, FLETCH_DATA,
                               "a VARIANT is wrongly shredded (the shredded key \"%s\" is in value too)",
                               EXCERPT(each.name));
            TRY(append_field(r, &s->children[next_field++], slot, depth + 1));
        }
        TRY(begin_member(r, each.name));
        TRY(append_encoded(r, each.value, depth + 1));
    }
    while (next_field < field_count) TRY(append_field(r, &s->children[next_field++], slot, depth + 1));
    buf_append_char(&r->text, '}');
    r->members.size = start;
    return FLETCH_OK;
}

static fletch_status append_encoded(reader *r, slice in, unsigned depth) {
    if (!in.size) return cut_off(r);
    unsigned bits = (uint8_t)in.data[0] >> 2;
    switch ((pq_basic_type)(in.data[0] & 3)) {
    case PQ_BASIC_OBJECT: return append_object(r, in, NULL, 0, depth);
    case PQ_BASIC_ARRAY: return append_encoded_list(r, in, depth);
    case PQ_BASIC_SHORT_STRING:
        if (bits >= in.size) return cut_off(r);
        TRY(count_as_read(r, 1 + bits));
        return append_string(r, (slice){in.data + 1, bits});
    default: TRY(count_as_read(r, 1)); return append_primitive(r, bits, slice_after(in, 1));
    }
}

/* Shredding. Its depth is the schema's, which is bounded. */

static fletch_status wrongly_shredded(reader *r, const char *fault) {
    return err_set(r->err, FLETCH_DATA, "a VARIANT is wrongly shredded (%s)", fault);
}

static fletch_status append_shredded_list(reader *r, const shredding *s, uint32_t slot, unsigned depth) {
    assert(s->children);
    list_range range = VEC_DATA(s->typed, list_range)[slot];
    buf_append_char(&r->text, '[');
    for (uint32_t i = 0; i < range.count; i++) {
        if (i) buf_append_char(&r->text, ',');
        TRY(append_shredded(r, s->children, range.offset + i, depth + 1));
        TRY(check_room(r));
    }
    buf_append_char(&r->text, ']');
    return FLETCH_OK;
}

static fletch_status append_shredded(reader *r, const shredding *s, uint32_t slot, unsigned depth) {
    bool has_value = has_slot(s->value, slot), is_object_shape = s->typed && s->typed->type->id == TYPE_STRUCT;
    slice encoded = has_value ? vec_slot_text(s->value, slot) : SLICE("");
    r->unread_bytes = encoded.size;
    if (!has_slot(s->typed, slot)) {
        if (is_object_shape && is_encoded_object(encoded))
            return wrongly_shredded(r, "typed_value is NULL for an object");
        if (has_value) return append_encoded(r, encoded, depth);
        buf_append_slice(&r->text, SLICE("null"));
        return FLETCH_OK;
    }
    if (is_object_shape) {
        if (has_value && !is_encoded_object(encoded))
            return wrongly_shredded(r, "typed_value is an object and value is not");
        return append_object(r, encoded, s, slot, depth);
    }
    if (has_value) return wrongly_shredded(r, "both value and typed_value are set");
    return s->typed->type->id == TYPE_LIST ? append_shredded_list(r, s, slot, depth) : append_scalar(r, s->typed, slot);
}

static const vec *field_named(const vec *group, const char *name) {
    for (size_t i = 0; i < group->type->field_count; i++)
        if (slice_equal(group->type->fields[i].name, slice_of(name))) return &group->children[i];
    return NULL;
}

static bool holds_bytes(const vec *v) { return v->type->id == TYPE_BLOB || v->type->id == TYPE_VARCHAR; }

static bool is_shredded_scalar(const type *t) {
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (primitives[i].id == t->id) return true;
    return t->id == TYPE_BOOLEAN;
}

static fletch_status plan_shredding(reader *r, const vec *group, arena *mem, shredding *out) {
    out->value = field_named(group, "value");
    out->typed = field_named(group, "typed_value");
    if (!out->value && !out->typed) return wrongly_shredded(r, "a group has neither value nor typed_value");
    if (out->value && !holds_bytes(out->value)) return wrongly_shredded(r, "value is not binary");
    if (!out->typed || is_shredded_scalar(out->typed->type)) return FLETCH_OK;
    const type *t = out->typed->type;
    if (t->id != TYPE_STRUCT && t->id != TYPE_LIST)
        return err_set(r->err, FLETCH_DATA, "a VARIANT is wrongly shredded (typed_value is %s)", TYPE_NAME(t));
    out->child_count = t->id == TYPE_LIST ? 1 : t->field_count;
    if (!(out->children = ARENA_NEW(mem, shredding, out->child_count))) return err_nomem(r->err);
    for (size_t i = 0; i < out->child_count; i++) {
        if (t->id == TYPE_STRUCT) out->children[i].name = t->fields[i].name;
        TRY(plan_shredding(r, &out->typed->children[i], mem, &out->children[i]));
    }
    qsort(out->children, out->child_count, sizeof *out->children, compare_names);
    return FLETCH_OK;
}

static fletch_status read_rows(reader *r, const vec *group, arena *mem, vec *out) {
    shredding root = {0};
    const vec *metadata = field_named(group, "metadata");
    if (!metadata || !holds_bytes(metadata)) return damaged(r, "it has no binary column of metadata");
    TRY(plan_shredding(r, group, mem, &root));
    TRY(vec_alloc(type_of(TYPE_VARIANT), group->count, mem, out, r->err));
    vec_inherit_nulls(out, group);
    FOR_EACH_VALID (group, slot) {
        buf_clear(&r->text);
        TRY(open_metadata(r, has_slot(metadata, slot) ? vec_slot_text(metadata, slot) : SLICE("")));
        TRY(append_shredded(r, &root, slot, 0));
        TRY(check_room(r));
        if (variant_kind_of(buf_slice(&r->text)) == VARIANT_NULL)
            vec_set_null(out, slot);
        else
            TRY(vec_set_text(out, slot, buf_slice(&r->text), mem, r->err));
    }
    return FLETCH_OK;
}

fletch_status pq_variant_read(const vec *group, arena *mem, vec *out, fletch_error *err) {
    reader r = {.text = {mem->budget}, .members = {mem->budget}, .text_kernels = SIMD_PICK(text_kernels), .err = err};
    vec stored = *group;
    fletch_status status = read_rows(&r, &stored, mem, out);
    buf_release(&r.text);
    buf_release(&r.members);
    return status;
}
