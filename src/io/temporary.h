/* Files that only this process can reach, and that go when it closes them or ends. */
#pragma once

#include "base/env.h"

/* The `temp_directory` setting, or else TMPDIR, or else /tmp. */
const char *io_temporary_folder(const query_env *env);
/* A descriptor for reading and writing, or -1 with errno set. */
int io_open_temporary(const query_env *env);
