#include "store/segment_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process.h"
#include "io/checksums.h"
#include "store/cold/cold.h"
#include "store/disk/bytes.h"

static void release_members(void *self) {
    segment_file *file = self;
    for (segment_part part = 0; part < SEGMENT_PART_COUNT; part++)
        if (file->unsynced_fds[part] >= 0) close(file->unsynced_fds[part]);
    if (file->owner == process_generation() + 1) folder_remove_file(file->folder, file->id);
    opened_file *opened = file->opened;
    for (size_t i = 0; opened && i < opened->parquet->table.columns->field_count; i++)
        hot_columns_forget(folder_hot_columns(file->folder), &opened->hot_places[i]);
    shared_release(opened);
    shared_release(file->folder);
}

segment_file *segment_file_new(database_folder *home, uint64_t id, const id_run *runs, size_t run_count,
                               mem_budget *budget) {
    segment_file *file = shared_new(budget, sizeof *file + run_count * sizeof *runs, release_members);
    if (!file) return NULL;
    file->folder = shared_retain(home);
    file->id = id;
    file->unsynced_fds[SEGMENT_DATA] = file->unsynced_fds[SEGMENT_INDEX] = -1;
    file->run_count = run_count;
    memcpy(file->runs, runs, run_count * sizeof *runs);
    return file;
}

file_writer segment_file_create(builder *b, segment_file *file, segment_part part) {
    const char *path = bld_need(b, folder_file_path(file->folder, file->id, part, b->mem));
    int fd = file->unsynced_fds[part] = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) bld_check(b, io_fail("create", path, errno, b->err));
    file->owner = process_generation() + 1;
    return (file_writer){b->env, path, fd, .writes_back = true};
}

static void release_opened_members(void *self) {
    opened_file *opened = self;
    for (size_t i = 0; i < opened->section_count; i++) shared_release(opened->sections[i].kept);
    shared_release(opened->path_tree);
    arena_release(&opened->mem);
}

io_file *opened_file_part(builder *b, const opened_file *opened, segment_part part) {
    io_file *io = BLD_NEW(b, io_file, 1);
    io_own(b, io);
    fletch_status status = io_open(b->env, &opened->entries[part], io, b->err);
    if (status != FLETCH_OK && part == SEGMENT_DATA && cold_has_moved(opened->file))
        status = io_open(b->env, cold_entry(b, opened->file, opened), io, b->err);
    bld_check(b, status);
    return io;
}

static slice read_index(builder *b, const io_entry *index, uint64_t offset, uint64_t size_bytes) {
    char *bytes = bld_need(b, arena_alloc(b->mem, (size_t)size_bytes));
    bld_check(b, io_read_once(b->env, index, offset, bytes, (size_t)size_bytes, b->err));
    return (slice){bytes, (size_t)size_bytes};
}

static io_entry describe_part(builder *b, const segment_file *file, segment_part part) {
    io_entry entry = {bld_need(b, folder_file_path(file->folder, file->id, part, b->mem)), file->facts.size_bytes[part],
                      .spool_fd = -1};
    struct stat info;
    int code = folder_stat_file(file->folder, file->id, part, &info);
    if (code == ENOENT && part == SEGMENT_DATA) return entry; /* It may be cold. */
    if (code) {
        io_fail("open", entry.path, code, b->err);
        bld_raise(b);
    }
    if ((uint64_t)info.st_size != entry.size_bytes) bytes_fail(&(byte_reader){b, entry.path});
    return entry;
}

static void read_trailer(builder *b, void *context) {
    opened_file *opened = context;
    const segment_file *file = opened->file;
    for (segment_part part = 0; part < SEGMENT_PART_COUNT; part++) opened->entries[part] = describe_part(b, file, part);
    io_entry *index = &opened->entries[SEGMENT_INDEX];
    byte_reader in = bytes_unseal(
        b, index->path, read_index(b, index, index->size_bytes - file->facts.trailer_bytes, file->facts.trailer_bytes));
    if (bytes_take_number(&in, UINT64_MAX) != file->id) bytes_fail(&in);
    index->size_bytes -= file->facts.trailer_bytes;
    for (io_entry *entry = opened->entries; entry < opened->entries + SEGMENT_PART_COUNT; entry++) {
        size_t count = (size_t)checksum_count(entry->size_bytes);
        io_checksums *checks = BLD_NEW(b, io_checksums, 1);
        *checks = (io_checksums){bytes_take(&in, count * sizeof(uint32_t)).data,
                                 BLD_NEW(b, _Atomic uint64_t, bitmap_words(count))};
        entry->checksums = checks;
    }
    size_t count = (size_t)bytes_take_number(&in, in.rest.size);
    opened->sections = BLD_NEW(b, index_section, count);
    for (uint64_t offset = 0; opened->section_count < count;) {
        index_section *section = &opened->sections[opened->section_count++];
        section->name = bytes_take_text(&in);
        section->offset = offset;
        offset += section->size_bytes = bytes_take_number(&in, index->size_bytes - offset);
    }
}

typedef struct {
    opened_file *opened;
    const io_file *data;
} footer_reading;

static void read_footer(builder *b, void *context) {
    const footer_reading *job = context;
    opened_file *opened = job->opened;
    /* Through what is open already, since the file may go cold at any moment. */
    io_entry *entry = BLD_NEW(b, io_entry, 1);
    *entry = *job->data->entry;
    entry->spool_fd = job->data->fd;
    opened->parquet = (parquet_file *)parquet_open(b, entry, NULL);
    *entry = opened->entries[SEGMENT_DATA];
    opened->hot_places = BLD_NEW(b, hot_place, opened->parquet->table.columns->field_count);
    if (opened->parquet->metadata.row_groups.count != 1 ||
        opened->parquet->first_rows[1] != opened->file->facts.row_count)
        bytes_fail(&(byte_reader){b, entry->path});
}

static void read_metadata(builder *b, void *context) {
    opened_file *opened = context;
    bld_check(b, bld_run(&opened->mem, b->env, read_trailer, opened, b->err));
    footer_reading job = {opened, opened_file_part(b, opened, SEGMENT_DATA)};
    bld_check(b, bld_run(&opened->mem, b->env, read_footer, &job, b->err));
}

void *segment_file_keep(void *_Atomic *slot, void *made) {
    void *earlier = NULL;
    if (atomic_compare_exchange_strong(slot, &earlier, made)) return made;
    shared_release(made);
    return earlier;
}

const opened_file *segment_file_open(builder *b, const segment_file *file) {
    opened_file *opened = file->opened;
    if (opened) return opened;
    bld_check(b, env_check_cancel(b->env, b->err));
    opened = bld_need(b, shared_new(b->env->budget, sizeof *opened, release_opened_members));
    bld_own(b, shared_release, opened);
    opened->mem.budget = b->env->budget;
    opened->file = file;
    bld_check(b, bld_run_in_scratch(b->env, read_metadata, opened, b->err));
    return segment_file_keep(&((segment_file *)file)->opened, shared_retain(opened));
}

index_section *opened_file_section(const opened_file *opened, slice name) {
    for (size_t i = 0; i < opened->section_count; i++)
        if (slice_equal(opened->sections[i].name, name)) return &opened->sections[i];
    return NULL;
}

index_section *opened_file_need_section(builder *b, const opened_file *opened, slice name) {
    index_section *section = opened_file_section(opened, name);
    if (!section) bytes_fail(&(byte_reader){b, opened->entries[SEGMENT_INDEX].path});
    return section;
}

slice opened_file_read_section(builder *b, const opened_file *opened, const index_section *section) {
    return read_index(b, &opened->entries[SEGMENT_INDEX], section->offset, section->size_bytes);
}

fletch_status segment_file_sync(segment_file *file, fletch_error *err) {
    for (int *fd = file->unsynced_fds; fd < file->unsynced_fds + SEGMENT_PART_COUNT; fd++) {
        if (*fd < 0) continue;
        if (fdatasync(*fd) != 0) return io_fail("sync a new segment of", folder_path(file->folder), errno, err);
        close(*fd);
        *fd = -1;
    }
    return FLETCH_OK;
}

const id_run *segment_file_run_at(const segment_file *file, uint32_t row) {
    const id_run *run = file->runs;
    for (size_t count = file->run_count; count > 1; count -= count / 2)
        if (run[count / 2].first_row <= row) run += count / 2;
    return run;
}

bool segment_file_find_row(const segment_file *file, uint64_t id, uint32_t *row) {
    const id_run *run = file->runs;
    for (size_t count = file->run_count; count > 1; count -= count / 2)
        if (run[count / 2].first_id <= id) run += count / 2;
    uint64_t end_row = run + 1 < file->runs + file->run_count ? run[1].first_row : file->facts.row_count;
    *row = (uint32_t)(run->first_row + (id - run->first_id));
    return id - run->first_id < end_row - run->first_row;
}
