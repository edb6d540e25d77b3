/* Hearing, through userfaultfd, when memory loses its pages. A mapping can have only one such
 * listener, so a process has one monitor, which runs while any context follows it. */
#ifndef PLAIT_TRANSPORT_VERBS_MONITOR_H
#define PLAIT_TRANSPORT_VERBS_MONITOR_H

#include "base/ranges.h"

/* How many losses a follower may be behind before it is told that everything is lost. */
enum { MONITOR_LOSSES_MAX = 1024 };

/* Its owner makes one call on it at a time. */
struct follower {
    uint64_t heard; /* how many losses */
    unsigned forks; /* tells a child that the monitor was its parent's */
};

/* Returns 0, or the errno value for why this process can have no monitor. */
int pl_monitor_join(struct follower *follower);
void pl_monitor_leave(const struct follower *follower);

/* For any thread of a follower's. Starts watching memory, and tells whether it may be written.
 * False unless all of it is private and anonymous: a file can lose its pages unheard. */
bool pl_monitor_watch(struct span span, bool *is_writable);

/* False while some thread is in a call that unmaps watched memory: its addresses may be in use
 * again before the loss is known. After true, pl_monitor_next gives every loss from before this
 * call. */
bool pl_monitor_is_settled(const struct follower *follower);
/* Gives the next span that has lost its pages, or returns false. */
bool pl_monitor_next(struct follower *follower, struct span *lost);

#endif
