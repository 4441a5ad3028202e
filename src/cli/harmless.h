/* Telling the characters that may reach a terminal from those that would command it or reorder the text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int32_t code; /* Negative for a byte that is not UTF-8. */
    size_t size;
    int columns;
    bool is_harmless;
} character;

/* The first character of text that is not empty. */
character character_at(const char *at, const char *end);
/* How many columns the text takes, or -1 if not all of it is harmless. */
int harmless_width(const char *text);
