/* The syntax of globs. Nothing here touches a file. */
#pragma once

#include "base/slice.h"

/* Whether the text has any of * ? [ or a backslash. */
bool glob_has_wildcard(slice pattern);
/* Matches one name against * ? [...] [!...] and backslash escapes, by code point. A leading dot must be spelled out. */
bool glob_matches(slice pattern, slice name);

typedef struct {
    slice before, choices, after; /* Around and inside the braces. */
} glob_braces;

/* Finds the first {a,b}. Braces with no comma between them are ordinary characters. */
bool glob_find_braces(slice pattern, glob_braces *out);
/* The size of the first choice: up to a comma outside any inner braces, or all of them. */
size_t glob_choice_size(slice choices);
