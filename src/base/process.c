#include "base/process.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t generation;

void process_lock(void) { pthread_mutex_lock(&lock); }
void process_unlock(void) { pthread_mutex_unlock(&lock); }
uint64_t process_generation(void) { return generation; }

static void enter_child(void) {
    generation++;
    process_unlock();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(process_lock, process_unlock, enter_child);
}
