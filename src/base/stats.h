/* The PLAIT_STATS_DIR file: the sum of the counters of a process's workers, written whenever one
 * closes and at exit. Any thread may call. */
#ifndef PLAIT_BASE_STATS_H
#define PLAIT_BASE_STATS_H

#include "base/counters.h"
#include "base/list.h"
#include "base/log.h"

#include <plait/status.h>

struct stats_source {
    struct list node;
    struct stats_file *file; /* NULL unless it has joined */
    const struct counters *counters;
};

/* Makes the directory if need be, checks that it can be written, and gives its absolute path, which
 * the caller frees. */
plait_status pl_stats_prepare(const char *directory, char **absolute);
plait_status pl_stats_join(struct stats_source *source, const char *directory,
                           const struct counters *counters);
/* Harmless on a zeroed source. */
void pl_stats_leave(struct stats_source *source, const struct log *log);

#endif
