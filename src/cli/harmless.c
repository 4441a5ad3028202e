#include "cli/harmless.h"

#include <string.h>
#include <utf8proc.h>

character character_at(const char *at, const char *end) {
    if (*at >= ' ' && *at <= '~') return (character){*at, 1, 1, true};
    utf8proc_int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)at, end - at, &code);
    if (size < 0) return (character){-1, 1};
    bool is_separator_or_embedding = code >= 0x2028 && code <= 0x202E, is_isolate = code >= 0x2066 && code <= 0x2069;
    return (character){code, (size_t)size, utf8proc_charwidth(code),
                       code >= 0xA0 && !is_separator_or_embedding && !is_isolate};
}

int harmless_width(const char *text) {
    int columns = 0;
    for (const char *end = text + strlen(text); text < end;) {
        character c = character_at(text, end);
        if (!c.is_harmless) return -1;
        columns += c.columns;
        text += c.size;
    }
    return columns;
}
