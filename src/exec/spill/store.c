#include "exec/spill/store.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/temporary.h"

/* The kernel lets one thread at a time write to a file, so another is opened when all are busy. */
#define MAX_FILE_COUNT 8
/* Spilling takes buffers, so it cannot help an operator that holds less than this. */
#define MIN_ALLOWANCE_BYTES (256 * KIB)

typedef struct {
    pthread_mutex_t lock;
    int fd; /* -1 until it is needed. */
    uint64_t size_bytes;
} spill_file;

struct spill_store {
    const query_env *env;
    const plan *node;
    atomic_size_t held_bytes;
    atomic_uint next_wait;
    spill_file files[MAX_FILE_COUNT];
};

static void close_store(void *context) {
    spill_store *store = context;
    for (spill_file *file = store->files; file < store->files + MAX_FILE_COUNT; file++) {
        if (file->fd >= 0) close(file->fd);
        pthread_mutex_destroy(&file->lock);
    }
}

spill_store *spill_store_new(builder *b, const plan *node) {
    spill_store *store = BLD_NEW(b, spill_store, 1);
    store->env = b->env;
    store->node = node;
    for (spill_file *file = store->files; file < store->files + MAX_FILE_COUNT; file++) {
        pthread_mutex_init(&file->lock, NULL);
        file->fd = -1;
    }
    bld_own(b, close_store, store);
    return store;
}

void spill_hold(spill_store *store, size_t *share, size_t held_bytes) {
    if (held_bytes != *share) store->held_bytes += held_bytes - *share;
    *share = held_bytes;
}

/* An eighth of the budget is kept for what cannot spill: the batches in flight, and the buffers of readers. */
size_t spill_allowance_bytes(const spill_store *store) {
    size_t usable_bytes = mem_limit_bytes(store->env->budget) / 8 * 7, used_bytes = mem_used_bytes(store->env->budget);
    size_t own_bytes = store->held_bytes, others_bytes = used_bytes - MIN(used_bytes, own_bytes);
    return MAX((usable_bytes - MIN(usable_bytes, others_bytes)) / 2, MIN_ALLOWANCE_BYTES);
}

bool spill_is_due(spill_store *store, size_t *share, size_t held_bytes) {
    spill_hold(store, share, held_bytes);
    if (store->env->settings.forces_spill) return held_bytes > 0;
    size_t total_bytes = store->held_bytes;
    return total_bytes > MIN_ALLOWANCE_BYTES && total_bytes > spill_allowance_bytes(store) &&
           held_bytes >= total_bytes / 2 / store->env->settings.thread_count;
}

static COLD fletch_status fail(const spill_store *store, const char *verb, int code, fletch_error *err) {
    bool is_full = code == ENOSPC || code == EDQUOT;
    err_fill(err, FLETCH_IO, "cannot %s a temporary file in \"%s\": %s", verb,
             EXCERPT(slice_of(io_temporary_folder(store->env))), is_full ? "the disk is full" : strerror(code));
    return err_hint(err, "the query needs more than its memory limit; raise that, or set temp_directory to a folder "
                         "that has room");
}

static spill_file *lock_file(spill_store *store) {
    for (spill_file *file = store->files; file < store->files + MAX_FILE_COUNT; file++)
        if (pthread_mutex_trylock(&file->lock) == 0) return file;
    spill_file *file = &store->files[store->next_wait++ % MAX_FILE_COUNT];
    pthread_mutex_lock(&file->lock);
    return file;
}

static fletch_status append(spill_store *store, spill_file *file, slice bytes, spill_block *out, fletch_error *err) {
    if (file->fd < 0 && (file->fd = io_open_temporary(store->env)) < 0) return fail(store, "create", errno, err);
    *out = (spill_block){file->size_bytes, bytes.size, .file = (uint32_t)(file - store->files)};
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = pwrite(file->fd, bytes.data + done, bytes.size - done, (off_t)(out->offset + done));
        if (size < 0 && errno != EINTR) return fail(store, "write", errno, err);
        if (size > 0) done += (size_t)size;
    }
    file->size_bytes += bytes.size;
    return FLETCH_OK;
}

fletch_status spill_write(spill_store *store, slice bytes, spill_block *out, fletch_error *err) {
    TRY(env_check_cancel(store->env, err));
    spill_file *file = lock_file(store);
    fletch_status status = append(store, file, bytes, out, err);
    pthread_mutex_unlock(&file->lock);
    if (store->node) store->node->counters->spilled_bytes += bytes.size;
    return status;
}

fletch_status spill_read(const spill_store *store, spill_block block, char *out, fletch_error *err) {
    TRY(env_check_cancel(store->env, err));
    for (size_t done = 0; done < block.size_bytes;) {
        ssize_t size =
            pread(store->files[block.file].fd, out + done, block.size_bytes - done, (off_t)(block.offset + done));
        if (size == 0 || (size < 0 && errno != EINTR)) return fail(store, "read", size ? errno : EIO, err);
        if (size > 0) done += (size_t)size;
    }
    return FLETCH_OK;
}
