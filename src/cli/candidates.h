/* What Tab offers. */
#pragma once

#include "fletch.h"

typedef struct {
    char **items; /* In order. None has a character that is not harmless. */
    size_t count, capacity;
    size_t start; /* They replace the text from here to the cursor. */
} candidates;

/* There are none after a failure. */
candidates candidates_find(fletch_connection *conn, const char *text, size_t cursor);
/* The bytes that all start with, as whole characters. Those that are typed already may differ in case. */
size_t candidates_common_size(const candidates *c, size_t typed_size);
/* In columns, on standard error. */
void candidates_print(const candidates *c, unsigned width_columns);
void candidates_free(candidates *c);
