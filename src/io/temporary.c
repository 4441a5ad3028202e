#include "io/temporary.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *io_temporary_folder(const query_env *env) {
    const char *folder = env->settings.temp_directory[0] ? env->settings.temp_directory : getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int io_open_temporary(const query_env *env) {
    int fd;
#ifdef O_TMPFILE
    /* It never has a name, and O_EXCL keeps it from getting one. Not every file system can do this. */
    if ((fd = open(io_temporary_folder(env), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)) >= 0) return fd;
#endif
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/fletch-XXXXXX", io_temporary_folder(env));
    if ((fd = mkostemp(path, O_CLOEXEC)) >= 0) unlink(path);
    return fd;
}
