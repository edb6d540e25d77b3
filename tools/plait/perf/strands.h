/* --threads: a side that has a pool runs a test once in each of its workers. Each such *strand* is
 * a side of its own, with a thread, windows and a region, and its partner is the other side's
 * strand with the same index. */
#ifndef PERF_STRANDS_H
#define PERF_STRANDS_H

#include "perf/control.h"

typedef bool run_step(struct side *side, const struct run *run);

/* Does the step on every strand at once, or on the side itself if it has no pool. */
bool strands_do(struct side *side, run_step *step, const struct run *run);

#endif
