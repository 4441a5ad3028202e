/* A folder of new files that appears whole or not at all.
 *
 * The files are written below a hidden folder. That then takes the target's name in one step; or, if the target keeps
 * what it holds, its entries are moved in one by one, and moved back if one of them fails. */
#pragma once

#include "io/atomic_file.h"

/* What to do about a folder that holds data, which is any entry whose name does not start with a dot. */
typedef enum {
    FOLDER_REFUSE,
    FOLDER_REPLACE,
    FOLDER_APPEND, /* Adds files, and fails if a name is taken. */
    FOLDER_MERGE   /* Adds files, which replace those of the same names. */
} folder_mode;

typedef struct atomic_folder atomic_folder;

/* Only looks at `path`, and fails if `mode` does not allow what is there. Releasing `b->mem` removes whatever was not
 * committed, and whatever was replaced. */
atomic_folder *atomic_folder_new(builder *b, slice path, folder_mode mode);
fletch_status atomic_folder_begin(atomic_folder *folder, fletch_error *err);

/* A writer, still closed, for the file at this path below the folder. It lives in `b->mem`. */
file_writer atomic_folder_add(const atomic_folder *folder, builder *b, const char *relative_path);
/* Opens it to append, making the file and its folders if nothing was written yet. Any thread. */
fletch_status atomic_folder_open(const atomic_folder *folder, file_writer *w, fletch_error *err);

/* Every writer must be closed. If anything is replaced, the new files are on the disk first. */
fletch_status atomic_folder_commit(atomic_folder *folder, fletch_error *err);
