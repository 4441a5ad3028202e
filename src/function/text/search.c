#include "function/text/search.h"

/* Roughly how often a byte occurs in prose, logs and URLs: higher is more often. */
static unsigned commonness(char c) {
    static const uint8_t letters[26] = {28, 12, 19, 20, 31, 14, 15, 21, 26, 7,  10, 22, 17,
                                        25, 27, 16, 5,  23, 24, 29, 18, 9,  13, 6,  11, 5};
    if (c >= 'a' && c <= 'z') return letters[c - 'a'];
    /* All the letters of a script share a few lead bytes; the bytes after those tell them apart. */
    if ((uint8_t)c >= 0xC0 || c == ' ') return 32;
    if ((uint8_t)c >= 0x80 || ascii_is_digit(c)) return 12;
    return c == '/' || c == '.' || c == '"' || c == '-' || c == ',' || c == ':' ? 16 : 4;
}

needle needle_of(slice text) {
    size_t rarest = 0;
    for (size_t i = 1; i < text.size; i++)
        if (commonness(text.data[i]) < commonness(text.data[rarest])) rarest = i;
    size_t second = rarest;
    unsigned lowest = UINT32_MAX;
    for (size_t i = 0; i < text.size; i++) {
        /* A neighbour says less than its rarity suggests, and so does the same byte again. */
        bool is_neighbour = i + 1 == rarest || i == rarest + 1, is_same = text.data[i] == text.data[rarest];
        unsigned score = commonness(text.data[i]) + (is_neighbour ? 6 : 0) + (is_same ? 12 : 0);
        if (i == rarest || score >= lowest) continue;
        lowest = score;
        second = i;
    }
    return (needle){text, {rarest, second}};
}
