/* What must hold across fork(). */
#pragma once

#include "base/base.h"

/* One lock for the whole process, which fork() waits for, so that a child never finds it taken. It is for swapping
 * pointers and the like: it does not nest, and nothing that may take long runs under it. */
void process_lock(void);
void process_unlock(void);
/* Differs between a process and its forked children, in which no other thread lives on. */
uint64_t process_generation(void);
