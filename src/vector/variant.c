/* A variant's text and members. Numbers are in variant_number.c, order in variant_key.c, making one in value_json.c. */
#include "vector/variant.h"

#include "base/binary_text.h"
#include "base/json_text.h"
#include "base/time_text.h"
#include "vector/encoded.h"

static bool has_escapes(slice escaped) { return memchr(escaped.data, '\\', escaped.size) != NULL; }

/* A variant has no bad escape; were there one, its text would come out as written. */
static char *put_unescaped(char *out, slice escaped) {
    char *end = json_unescape(escaped, out);
    return end ? end : mempcpy(out, escaped.data, escaped.size);
}

bool variant_get_text(slice variant, arena *mem, slice *out) {
    *out = variant_escaped_text(variant);
    if (!has_escapes(*out)) return true;
    char *text = arena_alloc(mem, out->size);
    if (!text) return false;
    *out = slice_between(text, put_unescaped(text, *out));
    return true;
}

void variant_append_text(slice variant, buf *out) {
    if (!variant_kind_has_text(variant_kind_of(variant))) {
        variant_append_json(variant, out);
        return;
    }
    slice escaped = variant_escaped_text(variant);
    char *at = buf_reserve(out, escaped.size);
    if (at) buf_commit(out, put_unescaped(at, escaped));
}

/* `at` rests on the bracket or comma before the next member, or on the closing bracket. */
bool variant_next_member(variant_members *members) {
    const char *at = members->at, *end = members->end;
    if (end - at < 2) return false;
    at = json_skip_space(at + 1, end);
    if (members->is_object) {
        const char *key_end = json_skip_value(at, end);
        if (!key_end) return false;
        members->key = slice_between(at, key_end);
        at = json_skip_space(key_end, end);
        at = json_skip_space(at + (at < end), end);
    }
    const char *value_end = json_skip_value(at + (at < end && variant_is_tag(*at)), end);
    if (!value_end) return false;
    members->value = slice_between(at, value_end);
    members->at = json_skip_space(value_end, end);
    return true;
}

size_t variant_member_count(slice container) {
    size_t count = 0;
    for (variant_members each = variant_members_of(container); variant_next_member(&each);) count++;
    return count;
}

static void append_base64(slice escaped, buf *out) {
    size_t room = base64_text_bytes(escaped.size) + 2;
    char *at = buf_reserve(out, room + escaped.size);
    if (!at) return;
    char *bytes = at + room, *bytes_end = parse_blob(slice_between(bytes, put_unescaped(bytes, escaped)), bytes);
    *at++ = '"';
    if (bytes_end) at = format_base64(at, slice_between(bytes, bytes_end));
    *at++ = '"';
    buf_commit(out, at);
}

/* ISO 8601 has no "(BC)", so such a timestamp stays as it is, like the infinities. */
static void append_iso_timestamp(slice text, buf *out) {
    const char *space = memchr(text.data, ' ', text.size);
    buf_append_char(out, '"');
    if (space && ascii_is_digit(space[1])) {
        buf_append_slice(out, slice_between(text.data, space));
        buf_append_char(out, 'T');
        text = slice_between(space + 1, slice_end(text));
    }
    buf_append_slice(out, text);
    buf_append_text(out, slice_ends_with(text, SLICE("+00")) ? ":00\"" : "\"");
}

/* One that an INTERVAL cannot hold stays as it is. */
static void append_iso_interval(slice text, buf *out) {
    interval duration;
    span exact;
    char iso[TIME_TEXT_BYTES];
    bool fits = parse_interval(text, &duration) && parse_span(text, &exact) && exact.nanos % 1000 == 0;
    json_append_string(out, fits ? slice_between(iso, format_iso_interval(iso, duration)) : text);
}

static void append_tagged_as_json(slice variant, buf *out) {
    slice text = variant_escaped_text(variant);
    variant_number number;
    switch (variant_kind_of(variant)) {
    case VARIANT_DECIMAL:
    case VARIANT_FLOAT:
        if (variant_get_number(variant, &number)) variant_append_number(&number, out);
        break;
    case VARIANT_TIMESTAMP:
    case VARIANT_TIMESTAMPTZ:
    case VARIANT_TIMESTAMPTZ_NS:
    case VARIANT_TIMESTAMP_NS: append_iso_timestamp(text, out); break;
    case VARIANT_INTERVAL: append_iso_interval(text, out); break;
    case VARIANT_BINARY: append_base64(text, out); break;
    default: buf_append_slice(out, slice_after(variant, 1));
    }
}

/* A tag cannot lie inside a string, so what lies between tagged values is plain JSON. */
void variant_append_json(slice variant, buf *out) {
    const char *plain = variant.data, *end = slice_end(variant);
    for (const char *at = plain; at < end; at++) {
        const char *tagged_end = UNLIKELY(variant_is_tag(*at)) ? json_skip_value(at + 1, end) : NULL;
        if (!tagged_end || at[1] != '"') continue;
        json_append_minified(out, slice_between(plain, at));
        append_tagged_as_json(slice_between(at, tagged_end), out);
        plain = tagged_end;
        at = tagged_end - 1;
    }
    json_append_minified(out, slice_between(plain, end));
}
