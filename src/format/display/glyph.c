#include "format/display/glyph.h"

#include <stdio.h>
#include <utf8proc.h>

#include "base/utf8.h"

static bool is_control(uint32_t code) {
    bool is_separator_or_embedding = code >= 0x2028 && code <= 0x202E, is_isolate = code >= 0x2066 && code <= 0x2069;
    return code < ' ' || (code >= 0x7F && code < 0xA0) || is_separator_or_embedding || is_isolate;
}

static glyph escape(uint16_t code, bool is_byte) {
    glyph g;
    const char *named = code == '\n' ? "\\n" : code == '\t' ? "\\t" : code == '\r' ? "\\r" : NULL;
    int size = named ? snprintf(g.text, sizeof g.text, "%s", named)
                     : snprintf(g.text, sizeof g.text, is_byte ? "\\x%02X" : "\\u%04X", code);
    g.size = g.columns = (uint8_t)size;
    return g;
}

glyph glyph_take(slice *text) {
    const char *start = text->data, *at = start;
    size_t size = utf8_sequence_size(*text);
    *text = slice_after(*text, MAX(size, 1));
    if (size == 0) return escape((uint8_t)*start, true);
    uint32_t code = utf8_decode(&at);
    if (is_control(code)) return escape((uint16_t)code, size == 1);
    glyph g = {.size = (uint8_t)size, .columns = size == 1 ? 1 : (uint8_t)utf8proc_charwidth((utf8proc_int32_t)code)};
    memcpy(g.text, start, size);
    return g;
}
