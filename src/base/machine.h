/* What this process may use of the machine, and its clocks. */
#pragma once

#include "base/base.h"

/* Physical memory, or the cgroup's limit if that is lower. */
uint64_t machine_memory_bytes(void);
/* The CPUs that the process may run on, or the cgroup's quota if that is lower. */
unsigned machine_cpu_count(void);
uint64_t machine_monotonic_ns(void);
/* Microseconds since 1970, UTC. */
int64_t machine_time_us(void);
