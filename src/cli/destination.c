#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/signals.h"

#define DEFAULT_TERMINAL_COLUMNS 80
#define MAX_LINKS 40
#define MAX_NAME_ATTEMPTS 100
#define SMALL_PIPE_BYTES (64 << 10)
#define LARGE_PIPE_BYTES (1 << 20)

static bool report_errno(const char *path) {
    return report_failure(NULL, "cannot write \"%s\": %s", path, strerror(errno));
}

/* Sets `out` to `name`, taken as relative to the folder of `neighbour`. Like the helpers below, fails with errno. */
static bool path_beside(const char *neighbour, const char *name, char out[PATH_MAX]) {
    const char *slash = name[0] == '/' ? NULL : strrchr(neighbour, '/');
    size_t folder_bytes = slash ? (size_t)(slash + 1 - neighbour) : 0, name_bytes = strlen(name) + 1;
    if (folder_bytes + name_bytes > PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memmove(out, neighbour, folder_bytes);
    memcpy(out + folder_bytes, name, name_bytes);
    return true;
}

/* Unlike realpath, this follows a link whose target does not exist yet. */
static bool follow_links(const char *path, char out[PATH_MAX]) {
    if (!path_beside("", path, out)) return false;
    for (int i = 0; i < MAX_LINKS; i++) {
        char link[PATH_MAX];
        ssize_t size = readlink(out, link, sizeof link - 1);
        if (size < 0) return errno == EINVAL || errno == ENOENT;
        link[size] = '\0';
        if (!path_beside(out, link, out)) return false;
    }
    errno = ELOOP;
    return false;
}

/* The name is hidden and has no data extension, so a query over the same folder does not read it. */
static bool create_temporary(destination *d, mode_t mode) {
    for (int attempt = 0; attempt < MAX_NAME_ATTEMPTS; attempt++) {
        char name[64];
        snprintf(name, sizeof name, ".fletch-%ld-%d.tmp", (long)getpid(), attempt);
        if (!path_beside(d->target_path, name, d->temporary_path)) return false;
        d->fd = open(d->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (d->fd >= 0 || errno != EEXIST) break;
    }
    if (d->fd >= 0) signals_set_unfinished_file(d->temporary_path);
    return d->fd >= 0;
}

static bool open_replacement(destination *d, const struct stat *old) {
    if (access(d->target_path, W_OK) != 0 || !create_temporary(d, 0600)) return false;
    /* Only root may give a file away, and some file systems have no modes: neither is a reason to fail. */
    bool has_old_group = fchown(d->fd, old->st_uid, old->st_gid) == 0 || fchown(d->fd, (uid_t)-1, old->st_gid) == 0;
    fchmod(d->fd, old->st_mode & (has_old_group ? 0777 : 0707));
    return true;
}

static bool is_standard_output(const struct stat *file) {
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file->st_dev && output.st_ino == file->st_ino;
}

static bool open_path(const char *path, destination *d) {
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT && follow_links(path, d->target_path) && create_temporary(d, 0666);
    if (is_standard_output(&old)) return true; /* As /dev/stdout is; a rename would undo the shell's >>. */
    if (S_ISREG(old.st_mode)) return follow_links(path, d->target_path) && open_replacement(d, &old);
    d->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return d->fd >= 0;
}

bool destination_open(const char *path, destination *out) {
    *out = (destination){.fd = STDOUT_FILENO};
    if (path && strcmp(path, "-") != 0 && !open_path(path, out)) return report_errno(path);
    struct stat file;
    if (fstat(out->fd, &file) != 0) return report_errno(path ? path : "standard output");
    out->is_file = S_ISREG(file.st_mode);
    out->is_small_pipe = S_ISFIFO(file.st_mode);
    out->is_terminal = S_ISCHR(file.st_mode) && isatty(out->fd);
    return true;
}

/* A large pipe saves most switches between writer and reader, but counts against the user's quota of pipe memory. */
static void enlarge_pipe(destination *d) {
#ifdef F_SETPIPE_SZ
    if (fcntl(d->fd, F_GETPIPE_SZ) < LARGE_PIPE_BYTES) fcntl(d->fd, F_SETPIPE_SZ, LARGE_PIPE_BYTES);
#endif
    d->is_small_pipe = false;
}

int destination_write(destination *d, const void *data, size_t size_bytes) {
    d->written_bytes += size_bytes;
    if (d->is_small_pipe && d->written_bytes > SMALL_PIPE_BYTES) enlarge_pipe(d);
    for (const char *at = data, *end = at + size_bytes; at < end;) {
        if (signals_was_interrupted()) return EINTR;
        ssize_t written = write(d->fd, at, (size_t)(end - at));
        if (written >= 0)
            at += written;
        else if (errno == EPIPE)
            signals_die(SIGPIPE);
        else if (errno == EAGAIN) /* The parent made the descriptor non-blocking. */
            poll(&(struct pollfd){.fd = d->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

bool destination_close(destination *d, bool is_complete) {
    bool is_closed = d->fd == STDOUT_FILENO || close(d->fd) == 0;
    if (!d->temporary_path[0]) return true;
    bool is_in_place = is_complete && is_closed && rename(d->temporary_path, d->target_path) == 0;
    if (is_complete && !is_in_place) report_errno(d->target_path);
    if (!is_in_place) unlink(d->temporary_path);
    signals_set_unfinished_file(NULL);
    return is_in_place || !is_complete;
}

unsigned terminal_columns(int fd) {
    struct winsize window;
    return ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : DEFAULT_TERMINAL_COLUMNS;
}
