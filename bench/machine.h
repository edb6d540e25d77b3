/* What the timed programs share: the clock, the CPUs and the length of a run. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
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

/* Under mpirun. It comes before the library opens, so that its threads share the rank's CPU. */
static inline bool pin_launched_rank(void)
{
    const char *rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    return rank && pin_rank(strtoul(rank, NULL, 10));
}

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Finds how many steps last a given time. A run is the last only if the one before was long enough
 * to size it, so that one stall in a short run cannot end the search. */
struct pace {
    double seconds;
    bool is_sized;
};

/* How many steps to run next, after `count` took so long. It is 0 if that run is the result. */
static inline size_t next_count(struct pace *pace, size_t count, double took)
{
    if (pace->is_sized && took >= pace->seconds / 2)
        return 0;
    pace->is_sized = took >= pace->seconds / 32;
    return pace->is_sized ? (size_t)((double)count * pace->seconds / took) + 2 : count * 4;
}

#endif
