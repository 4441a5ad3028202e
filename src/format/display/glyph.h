/* Text as it can safely be shown to a person, one character at a time. */
#pragma once

#include "base/slice.h"

/* A character, or an escape such as \n, \x1B or \u202E in place of a bad byte or of a character that would move the
 * cursor, command the terminal or reverse the text around it. */
typedef struct {
    char text[8];
    uint8_t size;
    uint8_t columns; /* On a terminal. */
} glyph;

/* Takes the first character off `*text`, which is not empty. */
glyph glyph_take(slice *text);
