/* Giving the processes that `plait perf` starts a CPU each. */
#ifndef PERF_CPUS_H
#define PERF_CPUS_H

#include <stdbool.h>
#include <sys/types.h>

/* Pins a process, or with 0 the calling thread, to the `index`th of the CPUs that were allowed at
 * the first call. The count goes round if there are too few. */
bool cpus_pin(pid_t process, unsigned index);

#endif
