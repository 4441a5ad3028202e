/* Finds zones by name. The folder is listed once, and each zone is read when it is first asked for. Threads that race
 * to do either each do the work, and all but one discard theirs; so no lock is held while a file is read. */
#include "base/time_zone.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/suggest.h"
#include "base/time_text.h"
#include "base/words.h"

#define MAX_ZONES 2048
#define MAX_FOLDER_DEPTH 2 /* America/Argentina/Cordoba */
#define MAX_FILE_BYTES (64 * KIB)
#define MAX_PATH_BYTES 1024
#define MINUTES_PER_DAY (24 * 60)

typedef _Atomic(time_zone *) zone_slot;

typedef struct {
    char name[TIME_ZONE_NAME_BYTES];
    zone_slot zone;
} zone_entry;

typedef struct {
    mem_budget *budget; /* Its own, since zones outlive databases. */
    char folder[MAX_PATH_BYTES];
    size_t count;
    zone_entry entries[MAX_ZONES]; /* By name, ignoring case. */
    zone_slot fixed[2 * MINUTES_PER_DAY];
} zone_list;

static int compare_name(const void *wanted, const void *entry) {
    slice name = *(const slice *)wanted;
    const char *listed = ((const zone_entry *)entry)->name;
    size_t i = 0;
    while (i < name.size && listed[i] && ascii_lower(name.data[i]) == ascii_lower(listed[i])) i++;
    return (i < name.size ? (uint8_t)ascii_lower(name.data[i]) + 1 : 0) -
           (listed[i] ? (uint8_t)ascii_lower(listed[i]) + 1 : 0);
}

static int compare_entries(const void *first, const void *second) {
    slice name = slice_of(((const zone_entry *)first)->name);
    return compare_name(&name, second);
}

/* Zones start with a capital. That leaves out the tables, the copies under posix/ and right/, and localtime. */
static void list_folder(zone_list *list, const char *prefix, int depth) {
    char path[MAX_PATH_BYTES + TIME_ZONE_NAME_BYTES], name[TIME_ZONE_NAME_BYTES];
    snprintf(path, sizeof path, "%s/%s", list->folder, prefix);
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const struct dirent *item; list->count < MAX_ZONES && (item = readdir(folder));) {
        if (item->d_name[0] == ascii_lower(item->d_name[0])) continue;
        int size = snprintf(name, sizeof name, "%s%s%s", prefix, depth ? "/" : "", item->d_name);
        if (size < 0 || size >= (int)sizeof name) continue;
        struct stat about;
        bool is_folder = item->d_type == DT_UNKNOWN
                             ? fstatat(dirfd(folder), item->d_name, &about, 0) == 0 && S_ISDIR(about.st_mode)
                             : item->d_type == DT_DIR;
        if (!is_folder) memcpy(list->entries[list->count++].name, name, (size_t)size);
        if (is_folder && depth < MAX_FOLDER_DEPTH) list_folder(list, name, depth + 1);
    }
    closedir(folder);
}

/* NULL if out of memory. */
static zone_list *all_zones(void) {
    static _Atomic(zone_list *) published;
    zone_list *known = published;
    if (known) return known;
    mem_budget *budget = mem_budget_new();
    if (!budget) return NULL;
    zone_list *list = mem_alloc_zeroed(budget, sizeof *list);
    if (list) {
        const char *folder = getenv("TZDIR");
        list->budget = budget;
        snprintf(list->folder, sizeof list->folder, "%s", folder && *folder ? folder : "/usr/share/zoneinfo");
        list_folder(list, "", 0);
        qsort(list->entries, list->count, sizeof *list->entries, compare_entries);
        if (atomic_compare_exchange_strong(&published, &known, list)) return list;
    }
    mem_free(list);
    mem_budget_close(budget);
    return known;
}

static void publish(zone_slot *slot, time_zone *zone, const char *name) {
    snprintf(zone->name, sizeof zone->name, "%s", name);
    time_zone *none = NULL;
    if (!atomic_compare_exchange_strong(slot, &none, zone)) mem_free(zone);
}

static fletch_status load_zone(const zone_list *list, zone_entry *entry, fletch_error *err) {
    char path[MAX_PATH_BYTES + TIME_ZONE_NAME_BYTES], *bytes = mem_alloc(list->budget, MAX_FILE_BYTES);
    if (!bytes) return err_nomem(err);
    snprintf(path, sizeof path, "%s/%s", list->folder, entry->name);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = file < 0 ? -1 : read(file, bytes, MAX_FILE_BYTES);
    if (file >= 0) close(file);
    time_zone *zone;
    fletch_status status = size < 0 ? err_set(err, FLETCH_IO, "cannot read the file")
                                    : time_zone_parse((slice){bytes, (size_t)size}, list->budget, &zone, err);
    mem_free(bytes);
    if (status != FLETCH_OK) return err_append(err, " of the time zone \"%s\"", entry->name);
    publish(&entry->zone, zone, entry->name);
    return FLETCH_OK;
}

/* [UTC or GMT]+H[H][[:]MM], eastward. */
static bool parse_fixed_name(slice name, int32_t *minutes) {
    if (name.size > 3 && words_contain("UTC GMT", (slice){name.data, 3})) name = slice_after(name, 3);
    char padded[8];
    if (name.size < 2 || name.size >= sizeof padded) return false;
    if (name.size == 2 || name.data[2] == ':') {
        memcpy(mempcpy(padded, (char[]){name.data[0], '0'}, 2), name.data + 1, name.size - 1);
        name = (slice){padded, name.size + 1};
    }
    int32_t seconds = 0;
    bool is_offset = parse_offset(name, &seconds);
    *minutes = seconds / 60;
    return is_offset && seconds % 60 == 0;
}

/* `*is_known` says whether there is such a zone. */
static fletch_status look_up(slice name, const time_zone **out, bool *is_known, fletch_error *err) {
    *out = NULL;
    *is_known = true;
    if (words_contain("UTC GMT Z UCT Zulu Universal Etc/UTC Etc/GMT", name)) return FLETCH_OK;
    zone_list *list = all_zones();
    if (!list) return err_nomem(err);
    int32_t minutes;
    if (parse_fixed_name(name, &minutes)) {
        zone_slot *slot = &list->fixed[MINUTES_PER_DAY + minutes];
        if (minutes && !*slot) {
            time_zone *zone;
            char spelled[TIME_ZONE_NAME_BYTES];
            snprintf(spelled, sizeof spelled, "%c%02d:%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60,
                     abs(minutes) % 60);
            TRY(time_zone_fixed(minutes * 60, list->budget, &zone, err));
            publish(slot, zone, spelled);
        }
        *out = *slot;
        return FLETCH_OK;
    }
    zone_entry *entry = bsearch(&name, list->entries, list->count, sizeof *entry, compare_name);
    *is_known = entry != NULL;
    if (entry && !entry->zone) TRY(load_zone(list, entry, err));
    if (entry) *out = entry->zone;
    return FLETCH_OK;
}

bool time_zone_try(slice name, const time_zone **out) {
    fletch_error ignored;
    bool is_known;
    return look_up(name, out, &is_known, &ignored) == FLETCH_OK && is_known;
}

fletch_status time_zone_find(slice name, const time_zone **out, fletch_error *err) {
    bool is_known;
    TRY(look_up(name, out, &is_known, err));
    if (is_known) return FLETCH_OK;
    const zone_list *list = all_zones();
    suggestion nearest = {name};
    for (size_t i = 0; i < list->count; i++) suggestion_offer(&nearest, slice_of(list->entries[i].name));
    err_fill(err, FLETCH_VALUE, "there is no time zone named \"%s\"", EXCERPT(name));
    err_hint(err, "%s",
             !list->count        ? "install the tzdata package, or set TZDIR to a zoneinfo folder"
             : nearest.best.data ? suggestion_advice(&nearest).text
                                 : "a zone is a name such as 'Europe/Berlin', or an offset such as '+05:30'");
    return FLETCH_VALUE;
}
