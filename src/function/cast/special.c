/* Conversions of BIT, INET and ENUM. */
#include "base/binary_text.h"
#include "base/ip_address.h"
#include "function/cast/convert.h"
#include "vector/enum.h"

static bool is_bit_pattern(const type *t) {
    return t->id == TYPE_BOOLEAN || (type_is_number(t) && t->id != TYPE_DECIMAL);
}

bool bit_conversion_exists(const type *other) { return is_bit_pattern(other) || other->id == TYPE_BLOB; }

/* Binary digits, or x and hexadecimal ones. */
static fletch_status text_to_bits(conversion *c, slice text, const vec *in, uint32_t slot, vec *out) {
    bool is_hex = slice_starts_with(text, SLICE("x"));
    unsigned digit_bits = is_hex ? 4 : 1;
    text = slice_after(text, is_hex);
    c->text->size = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = hex_digit_value(text.data[i]);
        if (digit < 0 || digit >> digit_bits) return convert_reject(c, in, slot, out);
        for (unsigned bit = digit_bits; bit--;) buf_append_char(c->text, (char)('0' + (digit >> bit & 1)));
    }
    if (!text.size) return convert_reject(c, in, slot, out);
    TRY(buf_status(c->text, c->err));
    return vec_set_text(out, slot, buf_slice(c->text), c->mem, c->err);
}

fletch_status convert_text_to_special(conversion *c, slice text, const vec *in, uint32_t slot, vec *out) {
    if (out->type->id == TYPE_BIT) return text_to_bits(c, text, in, slot, out);
    ip_address address;
    char packed[IP_PACKED_BYTES];
    if (!parse_ip_address(slice_trim(text), &address)) return convert_reject(c, in, slot, out);
    return vec_set_text(out, slot, slice_between(packed, ip_pack(packed, address)), c->mem, c->err);
}

/* A number's highest byte is its last, and comes first among its bits. */
static void copy_reversed(char *to, slice from) {
    for (size_t i = 0; i < from.size; i++) to[i] = from.data[from.size - 1 - i];
}

static fletch_status bytes_to_bits(conversion *c, const vec *in, vec *out) {
    size_t width = in->type->width_bytes;
    FOR_EACH_VALID (in, slot) {
        char number[sizeof(i128)];
        copy_reversed(number, (slice){VEC_DATA(in, char) + slot * width, width});
        slice bytes = in->type->id == TYPE_BLOB ? vec_text(in, slot) : (slice){number, width};
        if (!bytes.size || bytes.size > STR_MAX_BYTES / 8) {
            TRY(convert_reject(c, in, slot, out));
            continue;
        }
        char *digits = arena_alloc(c->mem, 8 * bytes.size);
        if (!digits) return err_nomem(c->err);
        VEC_DATA(out, str)[slot] = str_of(slice_between(digits, format_bits(digits, bytes)));
    }
    return FLETCH_OK;
}

static fletch_status bits_to_bytes(conversion *c, const vec *in, vec *out) {
    size_t width = out->type->width_bytes;
    FOR_EACH_VALID (in, slot) {
        slice digits = vec_text(in, slot);
        char *room = arena_alloc(c->mem, digits.size / 8 + 1), *number = VEC_DATA(out, char) + slot * width;
        if (!room) return err_nomem(c->err);
        slice bytes = slice_between(room, parse_bits(digits, room));
        if (out->type->id == TYPE_BLOB)
            VEC_DATA(out, str)[slot] = str_of(bytes);
        else if (bytes.size > width)
            TRY(convert_reject(c, in, slot, out));
        else if (out->type->id == TYPE_BOOLEAN)
            *number = (char)(bytes.data[0] != 0);
        else
            copy_reversed(memset(number, 0, width), bytes);
    }
    return FLETCH_OK;
}

fletch_status convert_bits(conversion *c, const vec *in, vec *out) {
    return (in->type->id == TYPE_BIT ? bits_to_bytes : bytes_to_bits)(c, in, out);
}

fletch_status convert_enums_to_text(conversion *c, const vec *in, vec *out) {
    TRY(vec_alloc(type_of(TYPE_VARCHAR), in->count, c->mem, out, c->err));
    vec_inherit_nulls(out, in);
    const slice *labels = in->type->labels->texts;
    FOR_EACH_VALID (in, slot) VEC_DATA(out, str)[slot] = str_of(labels[VEC_DATA(in, uint32_t)[slot]]);
    return FLETCH_OK;
}
