/* Runs statements on one connection, writes their results and reports their errors. */
#pragma once

#include "cli/destination.h"
#include "cli/progress.h"

typedef struct {
    fletch_connection *conn;
    destination *destination;
    const char *format;
    progress_bar progress;
} session;

/* These return the exit status. */

/* Stops at the first failure. `script` is changed meanwhile, and restored. */
int session_run_script(session *s, char *script);
/* "-" is standard input. */
int session_run_file(session *s, const char *path);
/* Prompts for statements until the input ends, whatever becomes of each. */
int session_run_shell(session *s);
