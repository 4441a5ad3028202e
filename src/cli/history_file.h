/* The shell's history: a file that only its owner may read, with an entry on each line. Shells that run at once each
 * append to it. A file that cannot be used only means that nothing is remembered. */
#pragma once

#define HISTORY_ENTRY_COUNT 1000

/* Gives `take` the latest entries, the oldest first. */
void history_file_read(void (*take)(void *context, const char *entry), void *context);
void history_file_append(const char *entry);
