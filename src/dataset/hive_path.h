/* Hive's folder names, `key=value`, for both the writer and the reader of partitions.
 *
 * Whatever the key and the value, the name is one visible component of a path, and reads back as it was written. */
#pragma once

#include "base/buf.h"

typedef struct {
    slice key, value; /* A NULL value has NULL data. */
} hive_pair;

/* Appends the folder's name, with no slash. The key must not be empty. */
void hive_append_folder(buf *out, hive_pair pair);

/* False if the name is not a partition's. The pair points into `room`, which needs `name.size` bytes. */
bool hive_parse_folder(slice name, char *room, hive_pair *out);
/* The value that one part of a name stands for, in `room`, which needs `written.size` bytes. A % that starts no escape
 * stands for itself, and so does all the text if its escapes do not make UTF-8. */
slice hive_parse_value(slice written, char *room);
