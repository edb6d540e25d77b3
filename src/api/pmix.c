/* A team of the processes that a launcher has started. The worker is not held while they meet. */
#include "collective/pmix.h"
#include "api/handles.h"

plait_status plait_team_open_pmix(plait_worker *worker, int timeout_ms,
                                  const plait_team_options *options, plait_team **team)
{
    if (!worker || !team)
        return pl_fail_null(__func__, worker ? "the team" : "the worker");
    *team = NULL;
    size_t size;
    const void *own = plait_worker_address(worker, &size);
    struct job job;
    plait_status status = pl_pmix_exchange(own, size, timeout_ms, &job);
    if (status != PLAIT_OK)
        return status;
    status = plait_team_open(worker, (const void *const *)job.addresses, job.count, options, team);
    pl_job_free(&job);
    return status;
}
