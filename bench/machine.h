/* The clock and the CPUs, as every timed program uses them. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Pins the caller to one of the CPUs that it may use. Ranks take them in turn. */
static inline bool pin_rank(size_t rank)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return false;
    size_t place = rank % (size_t)CPU_COUNT(&cpus);
    for (size_t cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && seen++ != place)
            CPU_CLR(cpu, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

/* How many steps to run next, or 0 if `count` of them in `took` seconds were a long enough run. */
static inline size_t next_count(size_t count, double took, double seconds)
{
    if (took >= seconds / 2 && count > 1)
        return 0;
    return took < seconds / 16 ? count * 8 : (size_t)((double)count * seconds / took) + 2;
}

#endif
