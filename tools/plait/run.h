/* The parts of `plait run`. Those that return false have recorded a failure. */
#ifndef RUN_H
#define RUN_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* Changes this process's environment so that its children load the drop-in and choose it. */
bool run_choose_drop_in(void);

/* Runs the command until it ends, and gives its status as waitpid does. */
bool run_child(char **command, int *status);

/* Ends this process as a child with that status ended. */
_Noreturn void run_end_like(int status);

/* Where a job leaves its counters. */
struct traffic {
    char directory[PATH_MAX];
    bool temporary;
    uint64_t earlier; /* what the directory showed before the job, from other jobs */
};

/* Makes sure that PLAIT_STATS_DIR is set: the user's own directory, or else a temporary one. */
bool run_watch_traffic(struct traffic *traffic);
bool run_saw_traffic(const struct traffic *traffic);
void run_stop_watching(const struct traffic *traffic);

#endif
