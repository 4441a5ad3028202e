#include "base/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static bool read_small_file(const char *path, char *text, size_t capacity) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    ssize_t size = read(fd, text, capacity - 1);
    close(fd);
    text[MAX(size, 0)] = '\0';
    return size > 0;
}

/* "max" and -1 mean no limit. "200000 100000" is a quota over a period. */
static uint64_t read_limit(const char *folder, const char *file) {
    char path[PATH_MAX + 64], text[64], *end;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", folder, file);
    if (!read_small_file(path, text, sizeof text)) return UINT64_MAX;
    long long limit = strtoll(text, &end, 10), period = strtoll(end, NULL, 10);
    if (limit <= 0) return UINT64_MAX;
    return (uint64_t)(period > 0 ? (limit + period - 1) / period : limit);
}

/* The lowest limit that this process's cgroup (version 2) or one above it sets. */
static uint64_t cgroup_limit(const char *file) {
    char groups[PATH_MAX];
    char *folder = read_small_file("/proc/self/cgroup", groups, sizeof groups) ? strstr(groups, "0::/") : NULL;
    uint64_t lowest = read_limit("", file);
    if (!folder) return lowest;
    folder += strlen("0::");
    folder[strcspn(folder, "\n")] = '\0';
    for (; strlen(folder) > 1; *strrchr(folder, '/') = '\0') {
        uint64_t limit = read_limit(folder, file);
        lowest = MIN(lowest, limit);
    }
    return lowest;
}

/* They are read once, since that takes longer than opening a database and running a small query. */
static pthread_once_t limits_once = PTHREAD_ONCE_INIT;
static uint64_t memory_limit_bytes, cpu_quota;

static void read_limits(void) {
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t version_2 = cgroup_limit("memory.max"), version_1 = read_limit("/memory", "memory.limit_in_bytes");
    memory_limit_bytes = MIN(physical, MIN(version_1, version_2));
    cpu_quota = cgroup_limit("cpu.max");
}

uint64_t machine_memory_bytes(void) {
    pthread_once(&limits_once, read_limits);
    return memory_limit_bytes;
}

unsigned machine_cpu_count(void) {
    cpu_set_t allowed;
    long count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    pthread_once(&limits_once, read_limits);
    return (unsigned)MIN((uint64_t)MAX(count, 1), cpu_quota);
}

uint64_t machine_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int64_t machine_time_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}
