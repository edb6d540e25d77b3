/* Time for measurements and deadlines, in seconds. */
#ifndef PERF_CLOCK_H
#define PERF_CLOCK_H

#include <time.h>

static inline double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Rounds up, so that a wait never ends before its deadline. */
static inline int milliseconds(double seconds)
{
    return seconds > 0 ? (int)(seconds * 1000) + 1 : 0;
}

#endif
