/* Text and variants to lists, maps and structs. Each value is split into its members, which stay text or variants;
 * those are then converted as whole vectors, so the recursion is only as deep as the target type. */
#include "function/cast/convert.h"
#include "function/key_set.h"
#include "vector/variant.h"

typedef struct {
    slice key, value;
    bool is_null, has_key;
} member;

typedef struct {
    conversion *conversion;
    bool is_variant, has_keys, is_malformed, is_out_of_memory;
    variant_members variant;
    /* Text, as a cast to VARCHAR writes it: [a, 'b,'], {'x': 1}, {k=v}, or (1, 2) for a struct. */
    const char *at, *end;
    char key_separator;
    bool has_more;
} splitter;

static splitter split(conversion *c, const vec *in, uint32_t slot, const type *to) {
    slice text = slice_trim(vec_text(in, slot));
    splitter s = {c, .is_variant = in->type->id == TYPE_VARIANT, .is_malformed = true};
    if (text.size < 2) return s;
    bool is_tuple = !s.is_variant && to->id == TYPE_STRUCT && text.data[0] == '(';
    const char *brackets = is_tuple ? "()" : to->id == TYPE_LIST ? "[]" : "{}";
    if (text.data[0] != brackets[0] || text.data[text.size - 1] != brackets[1]) return s;
    slice inside = slice_trim((slice){text.data + 1, text.size - 2});
    if (is_tuple && to->field_count == 1 && inside.size && inside.data[inside.size - 1] == ',') inside.size--;
    s.is_malformed = false;
    s.has_keys = brackets[0] == '{';
    s.variant = variant_members_of(text);
    s.at = inside.data;
    s.end = slice_end(inside);
    s.key_separator = to->id == TYPE_MAP ? '=' : ':';
    s.has_more = inside.size > 0;
    return s;
}

/* Outside quotes, a backslash escapes only a quote. */
static bool is_escape(const char *at, const char *end, char quote) {
    return *at == '\\' && at + 1 < end && (quote || at[1] == '\'' || at[1] == '"');
}

/* The first `stop` outside quotes and brackets, or the end; NULL if those do not close. */
static const char *find_item_end(const char *at, const char *end, char stop) {
    size_t depth = 0;
    char quote = 0;
    for (; at < end && (quote || depth || *at != stop); at++) {
        if (is_escape(at, end, quote))
            at++;
        else if (quote)
            quote = (char)(*at == quote ? 0 : quote);
        else if (*at == '\'' || *at == '"')
            quote = *at;
        else if (*at == '[' || *at == '{' || *at == '(')
            depth++;
        else if ((*at == ']' || *at == '}' || *at == ')') && depth-- == 0)
            return NULL;
    }
    return quote || depth ? NULL : at;
}

/* Takes off the quotes of an item, unless it is a nested value, which keeps them for its own turn. */
static slice unquote(splitter *s, slice item) {
    if (item.size == 0 || item.data[0] == '[' || item.data[0] == '{' || item.data[0] == '(') return item;
    if (!memchr(item.data, '\'', item.size) && !memchr(item.data, '"', item.size)) return item;
    char *plain = arena_alloc(s->conversion->mem, item.size), quote = 0;
    s->is_out_of_memory |= !plain;
    if (!plain) return item;
    size_t size = 0;
    for (size_t i = 0; i < item.size; i++) {
        char byte = item.data[i];
        if (quote ? byte == quote : byte == '\'' || byte == '"')
            quote = (char)(quote ? 0 : byte);
        else if (is_escape(item.data + i, slice_end(item), quote))
            plain[size++] = item.data[++i];
        else
            plain[size++] = byte;
    }
    return (slice){plain, size};
}

static bool next_text_member(splitter *s, member *out) {
    if (!s->has_more) return false;
    const char *end = find_item_end(s->at, s->end, ','), *value = s->at;
    const char *key_end = end && s->has_keys ? find_item_end(s->at, end, s->key_separator) : NULL;
    s->is_malformed = !end || (s->has_keys && (!key_end || key_end == end));
    if (s->is_malformed) return false;
    if (s->has_keys) {
        out->key = unquote(s, slice_trim(slice_between(s->at, key_end)));
        value = key_end + 1;
    }
    slice item = slice_trim(slice_between(value, end));
    out->is_null = slice_is(item, "null");
    out->value = unquote(s, item);
    s->has_more = end < s->end;
    s->at = end + s->has_more;
    return true;
}

static bool next_member(splitter *s, member *out) {
    *out = (member){.key = SLICE(""), .has_key = s->has_keys};
    if (s->is_malformed || s->is_out_of_memory) return false;
    if (!s->is_variant) return next_text_member(s, out);
    if (!variant_next_member(&s->variant)) return false;
    out->value = s->variant.value;
    out->is_null = variant_kind_of(out->value) == VARIANT_NULL;
    if (s->has_keys) s->is_out_of_memory = !variant_get_text(s->variant.key, s->conversion->mem, &out->key);
    return !s->is_out_of_memory;
}

static fletch_status append_member(conversion *c, vec *members, slice text, bool is_null) {
    TRY(vec_extend(members, 1, c->mem, c->err));
    VEC_DATA(members, str)[members->count - 1] = str_of(text);
    if (is_null) vec_set_null(members, members->count - 1);
    return FLETCH_OK;
}

static fletch_status gather_elements(splitter *s, vec *keys, vec *values) {
    conversion *c = s->conversion;
    key_set seen = {0};
    if (s->is_variant && s->has_keys) {
        size_t count = variant_member_count(slice_between(s->variant.at, s->variant.end));
        if (!key_set_init(&seen, count, c->mem)) return err_nomem(c->err);
    }
    for (member each; next_member(s, &each);) {
        str key = str_of(each.key);
        if (seen.entries && !key_set_add(&seen, &key)) continue; /* Of a repeated key the first counts. */
        if (s->has_keys) TRY(append_member(c, keys, each.key, false));
        TRY(append_member(c, values, each.value, each.is_null));
    }
    return s->is_out_of_memory ? err_nomem(c->err) : FLETCH_OK;
}

static fletch_status convert_to_lists(conversion *c, const vec *in, vec *out) {
    vec keys, values;
    TRY(vec_alloc(type_of(TYPE_VARCHAR), 0, c->mem, &keys, c->err));
    TRY(vec_alloc(in->type, 0, c->mem, &values, c->err));
    FOR_EACH_VALID (in, slot) {
        splitter s = split(c, in, slot, out->type);
        uint32_t first = values.count;
        TRY(gather_elements(&s, &keys, &values));
        VEC_DATA(out, list_range)[slot] = (list_range){first, values.count - first};
        if (s.is_malformed) TRY(convert_reject(c, in, slot, out));
    }
    vec *elements = out->children;
    TRY(convert_check_lengths(c, in, out));
    if (out->type->id == TYPE_LIST) return convert_vector(c, &values, elements->type, elements);
    TRY(vec_extend(elements, values.count, c->mem, c->err));
    TRY(convert_vector(c, &keys, elements->children[0].type, &elements->children[0]));
    TRY(convert_vector(c, &values, elements->children[1].type, &elements->children[1]));
    return convert_check_map_keys(c, in, out);
}

typedef enum { MATCH_NONE, MATCH_BY_CASE, MATCH_EXACT } key_match;

/* `matches` is scratch with an entry for each field. */
static void gather_fields(splitter *s, const type *record, uint32_t slot, key_match *matches, vec *fields) {
    for (size_t i = 0; i < record->field_count; i++) matches[i] = MATCH_NONE;
    size_t position = 0;
    for (member each; next_member(s, &each); position++) {
        bool is_in_place =
            position < record->field_count && (!each.has_key || slice_equal(record->fields[position].name, each.key));
        ptrdiff_t i = is_in_place ? (ptrdiff_t)position : each.has_key ? type_find_field(record, each.key) : -1;
        if (i < 0) {
            s->is_malformed |= !s->is_variant;
            continue;
        }
        key_match match = is_in_place || slice_equal(record->fields[i].name, each.key) ? MATCH_EXACT : MATCH_BY_CASE;
        if (match <= matches[i]) continue;
        matches[i] = match;
        VEC_DATA(&fields[i], str)[slot] = str_of(each.value);
        bitmap_set(fields[i].validity, slot);
        if (each.is_null) vec_set_null(&fields[i], slot);
    }
    for (size_t i = 0; s->is_malformed && i < record->field_count; i++) vec_set_null(&fields[i], slot);
}

static fletch_status convert_to_structs(conversion *c, const vec *in, vec *out) {
    const type *record = out->type;
    vec *fields = ARENA_NEW(c->mem, vec, record->field_count);
    key_match *matches = ARENA_NEW(c->mem, key_match, record->field_count);
    if (!fields || !matches) return err_nomem(c->err);
    for (size_t i = 0; i < record->field_count; i++) {
        TRY(vec_alloc(in->type, in->count, c->mem, &fields[i], c->err));
        for (uint32_t slot = 0; slot < in->count; slot++) vec_set_null(&fields[i], slot);
    }
    FOR_EACH_VALID (in, slot) {
        splitter s = split(c, in, slot, record);
        gather_fields(&s, record, slot, matches, fields);
        if (s.is_out_of_memory) return err_nomem(c->err);
        if (s.is_malformed) TRY(convert_reject(c, in, slot, out));
    }
    for (size_t i = 0; i < record->field_count; i++)
        TRY(convert_vector(c, &fields[i], record->fields[i].type, &out->children[i]));
    return FLETCH_OK;
}

fletch_status convert_members(conversion *c, const vec *in, vec *out) {
    return out->type->id == TYPE_STRUCT ? convert_to_structs(c, in, out) : convert_to_lists(c, in, out);
}
