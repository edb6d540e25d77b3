/* Counts that wrap. */
#ifndef SIM_WRAP_H
#define SIM_WRAP_H

#include <plait/types.h>

/* Moves those of a new worker close to their ends. */
void wrap_soon(plait_worker *worker);

#endif
