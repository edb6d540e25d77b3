/* The receiving end of the active-message tests. The handler checks a message that has its data and
 * counts it. It keeps one whose data is with the sender, for the measuring loop to fetch. */
#ifndef PERF_AM_H
#define PERF_AM_H

#include "perf/side.h"

enum { AM_DATA = 1 };

/* The handler for AM_DATA, whose user data is the side. */
void am_arrived(plait_worker *worker, const plait_am *am, void *user_data);

/* Waits for the next message. `kept` is NULL if the handler has dealt with it. */
bool am_next(struct side *side, const plait_am **kept);

#endif
