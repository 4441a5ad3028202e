/* Dot commands. Each takes the rest of its line, where a statement could start. */
#pragma once

#include "cli/session.h"

/* The dot of the command that the text starts with, after any spaces and line comments; or NULL. */
const char *command_at_start(const char *text);
/* Returns the exit status. `line` starts with the dot, and is changed. */
int command_run(session *s, char *line);

void command_complete_name(const char *prefix, size_t size, fletch_completion_handler handler, void *context);
/* The SQL after which the command's argument is completed rightly, or NULL. */
const char *command_argument_lead(const char *name, size_t size);
