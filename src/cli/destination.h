/* Where results go: standard output, a device or pipe, or a temporary file that replaces its target on success. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int fd;
    bool is_terminal;
    bool is_file; /* A regular one, so nothing that is written can end up on the screen. */
    bool is_small_pipe;
    uint64_t written_bytes;
    char target_path[PATH_MAX];
    char temporary_path[PATH_MAX]; /* Empty when writing directly. */
} destination;

/* NULL and "-" are standard output. This and destination_close report what is wrong before they return false. */
bool destination_open(const char *path, destination *out);
/* Returns 0 or an errno. A closed pipe ends the process. */
int destination_write(destination *d, const void *data, size_t size_bytes);
/* Puts the new file in place if `is_complete`, and otherwise leaves the target as it was. */
bool destination_close(destination *d, bool is_complete);

/* The width of a terminal, or a usual one if it does not tell. */
unsigned terminal_columns(int fd);
