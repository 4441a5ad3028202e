/* Linked into a copy of the command, whose allocations python/memory_sweep.py then fails, one place in the code after
 * another. The two share the file that FLETCH_FAULTS names. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mem_faults.h"
#include "unit/call_places.h"

enum { IDLE, LEARNING, ARMED };

static struct {
    _Atomic uint32_t mode; /* A failure makes it IDLE. */
    uint32_t one_in;       /* Of the new places, that fails. */
    _Atomic uint64_t seen[PLACE_SLOTS];
} * control;

static _Thread_local bool is_judged; /* The next call of malloc is the engine's, and has been through the hook. */

ALWAYS_INLINE bool judge(void) {
    if (!control || control->mode == IDLE) return true;
    uint64_t place = place_of_call(0);
    uint32_t armed = ARMED;
    return !note_place(control->seen, place) || (place >> 16) % control->one_in ||
           !atomic_compare_exchange_strong(&control->mode, &armed, IDLE);
}

static bool may_allocate(void) { return is_judged = judge(); }

static bool may_call_malloc(void) {
    bool was_judged = is_judged;
    is_judged = false;
    return was_judged || judge();
}

void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size), *__real_realloc(void *block, size_t size);
void *__wrap_malloc(size_t size) { return may_call_malloc() ? __real_malloc(size) : NULL; }
void *__wrap_calloc(size_t count, size_t size) { return may_call_malloc() ? __real_calloc(count, size) : NULL; }
void *__wrap_realloc(void *block, size_t size) { return may_call_malloc() ? __real_realloc(block, size) : NULL; }

__attribute__((constructor)) static void attach(void) {
    int fd = open(getenv("FLETCH_FAULTS"), O_RDWR | O_CLOEXEC);
    if (fd < 0 || ftruncate(fd, sizeof *control) != 0) abort();
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED) abort();
    close(fd);
    mem_fault_hook = may_allocate;
}
