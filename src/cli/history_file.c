#include "cli/history_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool find_path(char path[PATH_MAX]) {
    const char *chosen = getenv("FLETCH_HISTORY"), *home = getenv("HOME");
    if (chosen) return *chosen && snprintf(path, PATH_MAX, "%s", chosen) < PATH_MAX;
    return home && snprintf(path, PATH_MAX, "%s/.fletch_history", home) < PATH_MAX;
}

/* Statements may hold secrets, so another's file is not used, and one's own is made private. */
static FILE *open_private(const char *path, int flags, const char *mode) {
    int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
    if (fd < 0) return NULL;
    struct stat status;
    bool is_private = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
                      (!(status.st_mode & 077) || fchmod(fd, 0600) == 0);
    FILE *file = is_private ? fdopen(fd, mode) : NULL;
    if (!file) close(fd);
    return file;
}

static void unescape(char *line) {
    char *out = line;
    for (; *line && *line != '\n'; line++) {
        bool is_escape = *line == '\\' && (line[1] == 'n' || line[1] == '\\');
        line += is_escape;
        *out++ = is_escape && *line == 'n' ? '\n' : *line;
    }
    *out = '\0';
}

/* Replaces the file by what is left to read of it. */
static void keep_rest(const char *path, FILE *old) {
    char *target = realpath(path, NULL), temporary[PATH_MAX];
    bool has_name = target && snprintf(temporary, sizeof temporary, "%s.%ld", target, (long)getpid()) < PATH_MAX;
    FILE *file = has_name ? open_private(temporary, O_WRONLY | O_CREAT | O_EXCL, "w") : NULL;
    if (file) {
        for (int c; (c = getc(old)) != EOF;) putc(c, file);
        bool is_whole = !ferror(old) && !ferror(file);
        if (fclose(file) != 0 || !is_whole || rename(temporary, target) != 0) unlink(temporary);
    }
    free(target);
}

void history_file_read(void (*take)(void *context, const char *entry), void *context) {
    char path[PATH_MAX], *line = NULL;
    FILE *file = find_path(path) ? open_private(path, O_RDONLY, "r") : NULL;
    if (!file) return;
    size_t capacity = 0, count = 0;
    while (getline(&line, &capacity, file) > 0) count++;
    off_t kept_offset = 0;
    bool is_rewound = fseeko(file, 0, SEEK_SET) == 0;
    for (size_t i = 0; is_rewound && getline(&line, &capacity, file) > 0; i++) {
        if (i + HISTORY_ENTRY_COUNT < count) {
            kept_offset = ftello(file);
            continue;
        }
        unescape(line);
        take(context, line);
    }
    if (count / 2 > HISTORY_ENTRY_COUNT && fseeko(file, kept_offset, SEEK_SET) == 0) keep_rest(path, file);
    free(line);
    fclose(file);
}

void history_file_append(const char *entry) {
    char path[PATH_MAX];
    size_t capacity = 2 * strlen(entry) + 2;
    char *line = malloc(capacity); /* So that it goes out in one write. */
    FILE *file = line && find_path(path) ? open_private(path, O_WRONLY | O_APPEND | O_CREAT, "a") : NULL;
    if (file) {
        setvbuf(file, line, _IOFBF, capacity);
        for (; *entry; entry++) {
            if (*entry == '\n' || *entry == '\\') putc('\\', file);
            putc(*entry == '\n' ? 'n' : *entry, file);
        }
        putc('\n', file);
        fclose(file);
    }
    free(line);
}
