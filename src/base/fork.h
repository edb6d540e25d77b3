/* What a fork has to leave behind. The child loses its copies of the library's sockets, or peers
 * would not see the parent die; and it finds the process-wide locks free. */
#ifndef PLAIT_BASE_FORK_H
#define PLAIT_BASE_FORK_H

#include "base/common.h"

#include <pthread.h>

/* The process-wide locks. No thread takes one while it holds a later one. A fork waits for those
 * before CUDA's. These are held in calls to the driver, which may take long or have a fork handler
 * of its own, and a child cannot use the devices that they guard. */
enum process_lock {
    LOCK_STATS,
    LOCK_MAPPINGS,
    LOCK_CUDA_IMPORTS,
    LOCK_CUDA_DEVICES,
    LOCK_CUDA_COPIERS,
    PROCESS_LOCK_COUNT
};

/* Before any other call here. Returns false when memory has run out. */
bool pl_fork_prepare(void);

void pl_process_lock(enum process_lock lock);
void pl_process_unlock(enum process_lock lock);

/* No fork happens between these two, which go around opening or closing a socket and noting that.
 */
void pl_fork_delay(void);
void pl_fork_allow(void);
void pl_fork_note_socket(int fd, bool is_open);

/* How many forks lie between the first process and this one. What carries another number was
 * opened by an ancestor. */
unsigned pl_fork_generation(void);

#endif
