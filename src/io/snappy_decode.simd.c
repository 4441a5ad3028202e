/* Decodes snappy in three gears: one element of any kind; a span of the common kinds, with no branch on the kind; and,
 * with AVX-512, batches of those. Rare elements are long literals and copies with four bytes of offset. */
#include "io/snappy_cursor.h"

#ifdef SIMD_AVX512
#include "io/snappy_avx512.h"
#endif

/* A place in a span, and the place after an element that starts there, fit in a byte. */
enum { SPAN_BYTES = 192 };
enum { SPANS_BEFORE_BATCHES = 2, MAX_SIZE_BYTES = 5 };

ALWAYS_INLINE bool is_rare(uint8_t tag) {
    return tag % 4 == SNAPPY_COPY_4 || (tag % 4 == SNAPPY_LITERAL && tag / 4 >= SNAPPY_MAX_SHORT_LITERAL);
}

ALWAYS_INLINE bool take_long_literal(snappy_cursor *c, size_t width_bytes) {
    uint64_t length = (load_u32(c->in) & low_bits(8 * width_bytes)) + 1;
    if (width_bytes + length > (size_t)(c->in_end - c->in) || length > (size_t)(c->out_end - c->out)) return false;
    memcpy(c->out, c->in + width_bytes, (size_t)length);
    c->in += width_bytes + length;
    c->out += length;
    return true;
}

ALWAYS_INLINE bool take_element(snappy_cursor *c) {
    const snappy_tag *tag = &snappy_tags[*c->in];
    snappy_kind kind = *c->in++ % 4;
    size_t length = (size_t)tag->length;
    if (kind == SNAPPY_LITERAL) {
        if (length > SNAPPY_MAX_SHORT_LITERAL) return take_long_literal(c, length - SNAPPY_MAX_SHORT_LITERAL);
        move_bytes(c->out, c->in, SNAPPY_MAX_COPY);
        c->in += length;
    } else {
        size_t offset = load_u32(c->in);
        if (kind != SNAPPY_COPY_4) offset = (offset & tag->offset_mask) + tag->offset_high;
        if (offset == 0 || offset > (size_t)(c->out - c->out_start)) return false;
        copy_back(c, c->out, offset, length);
        c->in += kind == SNAPPY_COPY_4 ? 4 : kind;
    }
    c->out += length;
    return true;
}

/* Returns false if it stopped early: before an element that is rare or wrong, or near the end. */
ALWAYS_INLINE bool take_span(snappy_cursor *c) {
    if (c->in_end - c->in < SPAN_BYTES) return false;
    const uint8_t *in = c->in;
    uint8_t *out = c->out;
    /* Worked out for every byte, in vectors, so that one load leads from a tag to the next. */
    uint8_t next[SPAN_BYTES];
    for (uint8_t i = 0; i < (uint8_t)SPAN_BYTES; i++) {
        uint8_t kind = in[i] % 4, literal_length = (uint8_t)(in[i] / 4 + 1);
        next[i] = (uint8_t)(i + 1 + (kind == SNAPPY_LITERAL ? literal_length : kind));
    }
    size_t at = 0;
    for (; at < SPAN_BYTES && LIKELY(out < c->out_end); at = next[at]) {
        const snappy_tag *tag = &snappy_tags[in[at]];
        size_t offset = (load_u32(in + at + 1) & tag->offset_mask) + tag->offset_high;
        if (UNLIKELY(offset > (size_t)(out - c->out_start))) break;
        if (LIKELY(offset >= tag->least_offset))
            move_bytes(out, choose(offset, out - offset, in + at + 1), SNAPPY_MOVE_BYTES);
        else if (is_rare(in[at]) || (tag->offset_mask && !offset))
            break;
        else if (offset)
            copy_back(c, out, offset, (size_t)tag->length);
        else
            move_bytes(out, in + at + 1, SNAPPY_MAX_COPY);
        out += tag->length;
    }
    c->in = in + at;
    c->out = out;
    return at >= SPAN_BYTES;
}

ALWAYS_INLINE bool take_common_elements(snappy_cursor *c) {
#ifdef SIMD_AVX512
    /* A batch takes long to start, which does not pay where rare elements are close together. */
    for (int i = 0; i < SPANS_BEFORE_BATCHES; i++)
        if (!take_span(c)) return true;
    return take_batches(c);
#else
    while (take_span(c)) continue;
    return true;
#endif
}

ALWAYS_INLINE bool take_size(snappy_cursor *c, size_t expected_bytes) {
    uint64_t size_bytes = 0;
    for (unsigned i = 0; i < MAX_SIZE_BYTES && c->in < c->in_end; i++) {
        size_bytes |= (uint64_t)(*c->in & 0x7F) << 7 * i;
        if (*c->in++ < 0x80) return size_bytes == expected_bytes && size_bytes <= UINT32_MAX;
    }
    return false;
}

static bool decode(slice block, char *out, size_t size_bytes) {
    const uint8_t *in = (const uint8_t *)block.data;
    snappy_cursor c = {in, in + block.size, (uint8_t *)out, (uint8_t *)out, (uint8_t *)out + size_bytes};
    if (!take_size(&c, size_bytes)) return false;
    while (c.in < c.in_end && c.out < c.out_end)
        if (!take_element(&c) || !take_common_elements(&c)) return false;
    return c.in == c.in_end && c.out == c.out_end;
}

static bool decode_start(slice block, char *out, size_t size_bytes, size_t wanted_bytes) {
    const uint8_t *in = (const uint8_t *)block.data;
    snappy_cursor c = {in, in + block.size, (uint8_t *)out, (uint8_t *)out, (uint8_t *)out + size_bytes};
    if (!take_size(&c, size_bytes) || wanted_bytes > size_bytes) return false;
    const uint8_t *wanted_end = c.out + wanted_bytes;
    while (c.in < c.in_end && c.out < wanted_end) {
        if (!take_element(&c)) return false;
        while (c.out < wanted_end && take_span(&c)) continue;
    }
    return c.in <= c.in_end && c.out >= wanted_end;
}

const snappy_decoder_table SIMD_NAME(snappy_decoder) = {decode, decode_start};
