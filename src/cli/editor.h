/* Line editing by libedit, which is loaded only here. An entry is edited as a whole, however many lines it has. */
#pragma once

#include "fletch.h"

#define PROMPT "fletch> "

/* There is one editor at most. False if the terminal cannot edit, or the library or a UTF-8 locale is missing. Enter
 * ends an entry if `is_complete` says so, and otherwise adds a line to it. */
bool editor_open(fletch_connection *conn, bool (*is_complete)(const char *text));
/* The next entry, which the caller frees. It is empty after Ctrl-C, and NULL at the end of the input. */
char *editor_read(void);
void editor_close(void);
