/* The interactive shell: reads entries, each a command or complete statements, and runs them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/editor.h"
#include "cli/signals.h"

/* People bring these from other shells. */
static bool asks_to_leave(const char *text) {
    static const char *const words[] = {"quit", "exit", "\\q"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strncmp(text, words[i], strlen(words[i])) == 0 &&
            !text[strlen(words[i]) + strspn(text + strlen(words[i]), " ;\n")])
            return true;
    return false;
}

/* Whether nothing but spaces and comments follows the last semicolon or command. */
static bool is_complete(const char *text) {
    if (asks_to_leave(text)) return true;
    for (const char *end = text + strlen(text);;) {
        const char *command = command_at_start(text);
        if (command) {
            text = command + strcspn(command, "\n");
            continue;
        }
        fletch_statement_span span = fletch_split(text, (size_t)(end - text));
        if (!span.is_closed) return span.is_blank;
        text += span.size_bytes;
    }
}

/* As editor_read, with only the terminal's own editing. The end of the input ends an entry too. */
static char *read_plainly(void) {
    char *entry = NULL, *line = NULL;
    size_t size = 0, capacity = 0;
    while (!feof(stdin) && !(entry && is_complete(entry))) {
        fputs(entry ? "   ...> " : PROMPT, stderr);
        fflush(stderr);
        if (getline(&line, &capacity, stdin) < 0 || signals_was_interrupted()) {
            if (entry || !feof(stdin)) fputc('\n', stderr);
            break;
        }
        char *longer = realloc(entry, size + strlen(line) + 1);
        if (!longer) break;
        entry = longer;
        size = (size_t)(stpcpy(entry + size, line) - entry);
    }
    free(line);
    if (!signals_was_interrupted()) return entry;
    clearerr(stdin);
    free(entry);
    return strdup("");
}

int session_run_shell(session *s) {
    fprintf(stderr, "fletch %s. End a statement with a semicolon, type .help for commands, or leave with Ctrl-D.\n",
            fletch_version());
    signals_cancel_on_interrupt(s->conn);
    signals_survive_interrupts();
    bool has_editor = editor_open(s->conn, is_complete);
    while (!s->has_quit) {
        char *entry = has_editor ? editor_read() : read_plainly();
        if (!entry) fputc('\n', stderr);
        s->has_quit = !entry || asks_to_leave(entry);
        if (!s->has_quit) session_run_script(s, entry);
        free(entry);
        signals_forget_interrupt();
    }
    editor_close();
    return EXIT_SUCCESS;
}
