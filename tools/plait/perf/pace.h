/* The sizes of a sweep, and finding how many iterations fill the measuring time. */
#ifndef PERF_PACE_H
#define PERF_PACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A huge message takes time without anyone being silent. */
#define SLOWEST_BYTES_PER_SECOND 50e6

enum { SWEEP_COUNT = 9 };
extern const size_t sweep[SWEEP_COUNT];

/* Runs that many iterations, and says how long they took. */
typedef bool timed_run(void *subject, uint64_t iterations, double *seconds);

/* Warms up, and gives the seconds per iteration of a run of about `time`. */
bool pace_measure(timed_run *run, void *subject, double time, double *seconds);

#endif
