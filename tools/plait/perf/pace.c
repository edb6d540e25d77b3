/* The sweep and the measurement of pace.h. */
#include "perf/pace.h"

const size_t sweep[] = {8, 64, 512, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20};

/* Warming up ends with the first run that takes this share of the measuring time. */
#define WARM_UP_SHARE (1.0 / 16)

/* Runs of doubling length warm all sides up and give a pace. A stall in one of them makes the pace
 * too slow, so a measurement that ends in under half its time is made again. */
bool pace_measure(timed_run *run, void *subject, double time, double *seconds)
{
    uint64_t iterations = 1;
    for (;; iterations *= 2) {
        if (!run(subject, iterations, seconds))
            return false;
        if (*seconds >= time * WARM_UP_SHARE)
            break;
    }
    do {
        iterations = (uint64_t)((double)iterations * time / *seconds) + 1;
        if (!run(subject, iterations, seconds))
            return false;
    } while (*seconds < time / 2);
    *seconds /= (double)iterations;
    return true;
}
