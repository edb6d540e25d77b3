/* Exchanging addresses with the other processes of a job, through its launcher's PMIx server. */
#ifndef PLAIT_COLLECTIVE_PMIX_H
#define PLAIT_COLLECTIVE_PMIX_H

#include "base/error.h"

#include <stdlib.h>

/* The processes' addresses, by rank. Each is an allocation of its own, as is the list. */
struct job {
    void **addresses;
    unsigned count;
};

static inline void pl_job_free(struct job *job)
{
    for (unsigned rank = 0; rank < job->count; rank++)
        free(job->addresses[rank]);
    free(job->addresses);
    *job = (struct job){0};
}

/* Blocks for at most the timeout. After PLAIT_OK the job is the caller's. */
plait_status pl_pmix_exchange(const void *own, size_t size, int timeout_ms, struct job *job);

#endif
