#include "engine/settings.h"

#include "base/machine.h"
#include "base/number_text.h"
#include "base/suggest.h"
#include "base/words.h"

#define MAX_THREADS 1024

settings settings_default(void) {
    unsigned cpu_count = machine_cpu_count();
    return (settings){MIN(cpu_count, MAX_THREADS), DEFAULT_BATCH_ROWS, .chunk_bytes = 256 * KIB,
                      .sample_bytes = 512 * KIB, .optimizes = true};
}

static bool parse_switch(slice text, int64_t *out) {
    *out = words_contain("true on 1", text);
    return *out || words_contain("false off 0", text);
}

enum { THREADS, MEMORY_LIMIT, MAP_FILES, OPTIMIZER, BATCH_ROWS, CHUNK_BYTES, SAMPLE_BYTES };

static const struct {
    const char *name;
    bool (*parse)(slice text, int64_t *out);
    int64_t lowest, highest;
    const char *expected;
} definitions[] = {
    [THREADS] = {"threads", parse_int64, 1, MAX_THREADS, "a number from 1 to 1024"},
    [MEMORY_LIMIT] = {"memory_limit", parse_size, 1000000, INT64_MAX, "a size of 1MB or more, such as 4GB"},
    [MAP_FILES] = {"map_files", parse_switch, 0, 1, "true or false"},
    [OPTIMIZER] = {"optimizer", parse_switch, 0, 1, "true or false"},
    [BATCH_ROWS] = {"batch_rows", parse_int64, 1, DEFAULT_BATCH_ROWS, "a number from 1 to 2048"},
    [CHUNK_BYTES] = {"chunk_bytes", parse_size, 1, 64 * MIB, "a size from 1 byte to 64MiB"},
    [SAMPLE_BYTES] = {"sample_bytes", parse_size, 1, 1024 * MIB, "a size from 1 byte to 1GiB"},
};

fletch_status settings_change(settings *s, mem_budget *budget, slice name, slice value, fletch_error *err) {
    suggestion nearest = {name};
    size_t which = 0;
    for (; which < COUNT_OF(definitions) && !slice_is(name, definitions[which].name); which++)
        suggestion_offer(&nearest, slice_of(definitions[which].name));
    if (which == COUNT_OF(definitions)) {
        err_fill(err, FLETCH_MISUSE, "there is no setting named \"%s\"", EXCERPT(name));
        return err_hint(err, "%s", suggestion_advice(&nearest).text);
    }
    int64_t number;
    if (!definitions[which].parse(slice_trim(value), &number) || number < definitions[which].lowest ||
        number > definitions[which].highest)
        return err_set(err, FLETCH_MISUSE, "%s must be %s, not \"%s\"", definitions[which].name,
                       definitions[which].expected, EXCERPT(value));
    switch (which) {
    case THREADS: s->thread_count = (unsigned)number; break;
    case MEMORY_LIMIT: mem_set_limit(budget, (size_t)MIN((uint64_t)number, SIZE_MAX)); break;
    case MAP_FILES: s->maps_files = number; break;
    case OPTIMIZER: s->optimizes = number; break;
    case BATCH_ROWS: s->batch_rows = (uint32_t)number; break;
    case CHUNK_BYTES: s->chunk_bytes = (size_t)number; break;
    default: s->sample_bytes = (size_t)number;
    }
    return FLETCH_OK;
}
