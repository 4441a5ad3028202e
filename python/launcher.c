/* The `fletch` that pip puts on the PATH. The command itself lies in the package, beside the library that it shares
 * with the module. A wheel cannot know the way there, which depends on the Python that installs it, and a script would
 * take longer to start than most queries take to run. */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* From the folder of this program: in a virtual environment, a user's or a system's prefix; and after --target. */
static const char *const package_folders[] = {"../lib*/python3*/*-packages", ".."};

/* So that no character of it is a wildcard. */
static void escape(const char *path, char *out) {
    for (; *path; *out++ = *path++)
        if (strchr("*?[\\", *path)) *out++ = '\\';
    *out = '\0';
}

int main(int argc __attribute__((unused)), char **argv) {
    char self[PATH_MAX] = "", folder[2 * PATH_MAX], pattern[3 * PATH_MAX];
    char *name = readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? strrchr(self, '/') : NULL;
    if (name) *name = '\0';
    escape(self, folder);
    for (size_t i = 0; name && i < sizeof package_folders / sizeof *package_folders; i++) {
        glob_t found;
        snprintf(pattern, sizeof pattern, "%s/%s/fletchdb/fletch-" FLETCH_VERSION, folder, package_folders[i]);
        if (glob(pattern, 0, NULL, &found) != 0) continue;
        execv(found.gl_pathv[0], argv);
        fprintf(stderr, "error: cannot run \"%s\": %s\n", found.gl_pathv[0], strerror(errno));
        return 1;
    }
    fputs("error: cannot find the fletchdb package that this command belongs to\nhint: install it again\n", stderr);
    return 1;
}
