/* The interactive shell: gathers lines until they end in a complete statement. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/session.h"
#include "cli/signals.h"

#define LINE_BYTES 4096

typedef struct {
    char *text;
    size_t size, capacity;
} entry;

static bool make_room_for_line(entry *e) {
    if (e->capacity - e->size >= LINE_BYTES) return true;
    size_t capacity = 2 * e->capacity + LINE_BYTES;
    char *text = realloc(e->text, capacity);
    if (!text) return false;
    e->text = text;
    e->capacity = capacity;
    return true;
}

/* Whether nothing but spaces and comments follows the last semicolon. */
static bool is_complete(const char *script) {
    for (const char *end = script + strlen(script);;) {
        fletch_statement_span span = fletch_split(script, (size_t)(end - script));
        if (!span.is_closed) return span.is_blank;
        script += span.size_bytes;
    }
}

/* People bring these from other shells. */
static bool asks_to_leave(const char *text) {
    static const char *const commands[] = {".quit\n", ".exit\n", "quit\n", "exit\n", "\\q\n"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(text, commands[i]) == 0) return true;
    return false;
}

static int converse(session *s, entry *e) {
    while (make_room_for_line(e)) {
        signals_forget_interrupt();
        if (e->size == 0 || e->text[e->size - 1] == '\n') fputs(e->size ? "   ...> " : "fletch> ", stderr);
        fflush(stderr);
        if (!fgets(e->text + e->size, LINE_BYTES, stdin)) {
            fputc('\n', stderr);
            e->text[e->size] = '\0';
            if (!signals_was_interrupted()) {
                session_run_script(s, e->text);
                return EXIT_SUCCESS;
            }
            clearerr(stdin);
            e->size = 0;
            continue;
        }
        e->size += strlen(e->text + e->size);
        if (asks_to_leave(e->text)) return EXIT_SUCCESS;
        if (!is_complete(e->text)) continue;
        session_run_script(s, e->text);
        e->size = 0;
    }
    report_failure(NULL, "out of memory");
    return EXIT_FAILED;
}

int session_run_shell(session *s) {
    fprintf(stderr, "fletch %s. End a statement with a semicolon; leave with Ctrl-D.\n", fletch_version());
    signals_cancel_on_interrupt(s->conn);
    entry e = {0};
    int status = converse(s, &e);
    free(e.text);
    signals_forget_interrupt();
    return status;
}
