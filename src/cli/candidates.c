#include "cli/candidates.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/commands.h"
#include "cli/harmless.h"

#define MAX_LISTED_ROWS 20
#define GAP_COLUMNS 2

static void add(void *context, const char *text) {
    candidates *c = context;
    if (harmless_width(text) < 0) return;
    if (c->count == c->capacity) {
        char **items = realloc(c->items, (2 * c->capacity + 16) * sizeof *items);
        if (!items) return;
        c->items = items;
        c->capacity = 2 * c->capacity + 16;
    }
    if ((c->items[c->count] = strdup(text))) c->count++;
}

/* A command's argument is completed as the SQL that it stands for. */
static void find_for_command(fletch_connection *conn, const char *text, size_t cursor, candidates *c) {
    size_t name_start = strspn(text, " \t"), name_end = name_start + strcspn(text + name_start, " \t");
    if (cursor <= name_end) {
        c->start = name_start;
        if (cursor > name_start) command_complete_name(text + name_start, cursor - name_start, add, c);
        return;
    }
    const char *lead = command_argument_lead(text + name_start, name_end - name_start);
    size_t start = name_end + strspn(text + name_end, " \t");
    char *sql;
    fletch_error ignored;
    if (!lead || start > cursor || asprintf(&sql, "%s%.*s", lead, (int)(cursor - start), text + start) < 0) return;
    if (fletch_complete(conn, sql, strlen(sql), &c->start, add, c, &ignored) == FLETCH_OK)
        c->start += start - strlen(lead);
    free(sql);
    for (size_t i = 0; strchr(lead, '\'') && i < c->count; i++) {
        char *out = c->items[i];
        for (const char *at = out; *at && strcmp(at, "'") != 0; at += 1 + (*at == '\'')) *out++ = *at;
        *out = '\0';
    }
}

candidates candidates_find(fletch_connection *conn, const char *text, size_t cursor) {
    candidates c = {0};
    fletch_error ignored;
    if (command_at_start(text) == text + strspn(text, " \t"))
        find_for_command(conn, text, cursor, &c);
    else
        fletch_complete(conn, text, cursor, &c.start, add, &c, &ignored);
    return c;
}

size_t candidates_common_size(const candidates *c, size_t typed_size) {
    const char *first = c->items[0];
    size_t size = strlen(first);
    for (size_t i = 1; i < c->count; i++) {
        size_t same = 0;
        while (same < size && (same < typed_size ? strncasecmp : strncmp)(first + same, c->items[i] + same, 1) == 0)
            same++;
        size = same;
    }
    while (size && (first[size] & 0xC0) == 0x80) size--;
    return size;
}

void candidates_print(const candidates *c, unsigned width_columns) {
    size_t widest = 0;
    for (size_t i = 0; i < c->count; i++)
        if ((size_t)harmless_width(c->items[i]) > widest) widest = (size_t)harmless_width(c->items[i]);
    size_t per_row = widest + GAP_COLUMNS < width_columns ? width_columns / (widest + GAP_COLUMNS) : 1;
    size_t shown = c->count < per_row * MAX_LISTED_ROWS ? c->count : per_row * MAX_LISTED_ROWS;
    for (size_t i = 0; i < shown; i++) {
        fputs(c->items[i], stderr);
        if (i + 1 == shown || (i + 1) % per_row == 0)
            fputc('\n', stderr);
        else
            fprintf(stderr, "%*s", (int)(widest + GAP_COLUMNS) - harmless_width(c->items[i]), "");
    }
    if (shown < c->count) fprintf(stderr, "and %zu more\n", c->count - shown);
}

void candidates_free(candidates *c) {
    for (size_t i = 0; i < c->count; i++) free(c->items[i]);
    free(c->items);
}
