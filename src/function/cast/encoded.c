/* Conversions of wide decimals, which go through their digits, and among the three kinds of span. */
#include "vector/encoded.h"

#include "function/cast/convert.h"
#include "vector/value_text.h"

static fletch_status store_span(conversion *c, span value, const vec *in, uint32_t slot, vec *out) {
    if (out->type->id == TYPE_INTERVAL_NS)
        return span_encode(value, c->mem, &VEC_DATA(out, str)[slot]) ? FLETCH_OK : err_nomem(c->err);
    if (out->type->id == TYPE_DURATION) {
        VEC_DATA(out, i128)[slot] = span_length(value);
        return FLETCH_OK;
    }
    i128 micros = (value.nanos + (value.nanos < 0 ? -500 : 500)) / 1000;
    VEC_DATA(out, interval)[slot] = (interval){value.months, value.days, (int64_t)micros};
    return micros == (int64_t)micros ? FLETCH_OK : convert_reject(c, in, slot, out);
}

fletch_status convert_spans(conversion *c, const vec *in, vec *out) {
    FOR_EACH_VALID (in, slot) TRY(store_span(c, span_at(in, slot), in, slot, out));
    return FLETCH_OK;
}

static fletch_status store_wide_decimal(conversion *c, slice text, bool is_exact, const vec *in, uint32_t slot,
                                        vec *out) {
    char value[WIDE_DECIMAL_BYTES];
    bool is_unrounded;
    if (!parse_wide_decimal(text, out->type, value, &is_unrounded) || (is_exact && !is_unrounded))
        return convert_reject(c, in, slot, out);
    return vec_set_text(out, slot, (slice){value, sizeof value}, c->mem, c->err);
}

fletch_status convert_text_to_encoded(conversion *c, slice text, const vec *in, uint32_t slot, vec *out) {
    text = slice_trim(text);
    if (out->type->id == TYPE_WIDE_DECIMAL) return store_wide_decimal(c, text, conversion_is_exact(c), in, slot, out);
    span value;
    return parse_span(text, &value) ? store_span(c, value, in, slot, out) : convert_reject(c, in, slot, out);
}

fletch_status convert_wide_decimals(conversion *c, const vec *in, vec *out) {
    FOR_EACH_VALID (in, slot) {
        c->text->size = 0;
        value_append_text(in, slot, c->text);
        TRY(buf_status(c->text, c->err));
        if (out->type->id == TYPE_WIDE_DECIMAL)
            TRY(store_wide_decimal(c, buf_slice(c->text), false, in, slot, out));
        else if (!parse_scalar(&(conversion){CAST_EXPLICIT}, buf_slice(c->text), out, slot))
            TRY(convert_reject(c, in, slot, out));
    }
    return FLETCH_OK;
}
